"""One side of a join, and the pairs that a search finds."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smln.arrays import Bools, Floats, Ints
from smln.space.frames import frame_of
from smln.space.neighbours import chord, embed

LEAST_RADIUS = 6_335_439.0  # of the curvature of WGS84, which is greatest along a meridian at the equator
SAMPLE = 512


class TooManyPairs(Exception):
    def __init__(self, estimate: float) -> None:
        self.estimate = estimate


@dataclass(frozen=True, eq=False)
class Places:
    """Shapes, none of them null. Only those in equal `groups` pair up."""

    x: NDArray[np.float64]
    y: NDArray[np.float64]
    crs: str | None
    groups: Ints | None = None
    others: NDArray[np.object_] | None = None  # shapely's shapes, unless all are single points

    def __len__(self) -> int:
        return len(self.x)

    @cached_property
    def coordinates(self) -> Floats:
        return embed(self.x, self.y, self.crs)

    @cached_property
    def shapes(self) -> NDArray[np.object_]:
        import shapely

        shapes = np.asarray(shapely.points(self.x, self.y)) if self.others is None else self.others
        if self.is_off_map.any():
            from smln.space.earth import wrapped_longitudes

            shapes[self.is_off_map] = shapely.points(wrapped_longitudes(self.x), self.y)[self.is_off_map]
        return shapes

    @cached_property
    def is_off_map(self) -> Bools:
        """Only a single point may have a longitude beyond 180, as other shapes are cut at the date line."""
        return (np.abs(self.x) > 180) & frame_of(self.crs).is_geographic

    @cached_property
    def point_tree(self) -> Any:
        return tree_of(self.coordinates)

    @cached_property
    def shape_tree(self) -> Any:
        import shapely

        return shapely.STRtree(self.shapes)


@dataclass(frozen=True)
class Found:
    """Indexes into the two sides. A pair that is not `sure` may or may not hold."""

    left: Ints
    right: Ints
    sure: Bools

    def where(self, kept: Bools) -> Found:
        return self if kept.all() else Found(self.left[kept], self.right[kept], self.sure[kept])

    def mirrored(self) -> Found:
        return Found(self.right, self.left, self.sure)


def together(batches: Iterable[Found]) -> Found:
    every = list(batches) or [Found(np.zeros(0, int), np.zeros(0, int), np.zeros(0, bool))]
    columns = zip(*((each.left, each.right, each.sure) for each in every), strict=True)
    return every[0] if len(every) == 1 else Found(*map(np.concatenate, columns))


def tree_of(coordinates: Floats) -> Any:
    from scipy.spatial import cKDTree

    return cKDTree(coordinates, balanced_tree=False, compact_nodes=False)


def grouped(left: Places, right: Places) -> tuple[Floats, Floats, float]:
    """Coordinates with one more axis, which puts other groups out of reach, and a reach that spans any one group."""
    ours, theirs = left.coordinates, right.coordinates
    if left.groups is None or right.groups is None:
        return ours, theirs, np.inf
    span = 4 * (max(ours.max(), theirs.max()) - min(ours.min(), theirs.min())) + 1
    return np.column_stack([ours, 2 * span * left.groups]), np.column_stack([theirs, 2 * span * right.groups]), span


def widened(lengths: Any, crs: str | None) -> Any:
    return chord(lengths, crs)


def longest(straight: Floats, crs: str | None) -> Any:
    """An upper bound on the distance between points that lie this far apart once embedded."""
    if frame_of(crs).is_geographic:
        arcs = 2 * LEAST_RADIUS * np.arcsin(np.minimum(straight / (2 * LEAST_RADIUS), 1))
        straight = np.where(straight < LEAST_RADIUS, arcs, np.inf)
    return widened(straight, crs)


def sample_of(count: int, size: int = SAMPLE) -> Ints:
    return np.random.default_rng(0).choice(count, min(count, size), replace=False)
