"""Predicates and radii on any shapes, on an R-tree."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
import shapely

from smln.arrays import Floats, Ints
from smln.space.frames import frame_of
from smln.space.joins.places import LEAST_RADIUS, Found, Places, TooManyPairs, sample_of, together, widened

_CONVERSE = {"within": "contains", "contains": "within", "covers": "covered_by"}
_FIRST_BATCH = 64
_BATCH_PAIRS = 2_000_000
_MARGIN = 1.01  # a geodesic distance to a line is found by approximation


class _Search(ABC):
    """Asks the right side's tree about the left shapes."""

    def __init__(self, left: Places, right: Places) -> None:
        self._left, self._right = left, right

    @abstractmethod
    def _candidates(self, rows: Ints) -> Found: ...

    def of(self, rows: Ints) -> Found:
        found, ours, theirs = self._candidates(rows), self._left.groups, self._right.groups
        return found if ours is None or theirs is None else found.where(ours[found.left] == theirs[found.right])

    def estimate(self) -> float:
        some = sample_of(len(self._left), _FIRST_BATCH)
        return len(self.of(some).left) * len(self._left) / len(some)

    def pairs(self, most: int) -> Found:
        """Growing batches in random order, so that the first few tell the size of the whole."""
        order = np.random.default_rng(0).permutation(len(self._left))
        batches, done, total, size = [], 0, 0, max(1, min(_FIRST_BATCH, most // len(self._right)))
        while done < len(order):
            batches.append(self.of(np.sort(order[done : done + size])))
            done, total = min(done + size, len(order)), total + len(batches[-1].left)
            estimate = total * len(order) / done
            if total > most or (done >= _FIRST_BATCH and estimate > 4 * most):
                raise TooManyPairs(estimate)
            size = max(1, min(4 * size, _BATCH_PAIRS * done // (total + 1)))
        return together(batches)


class Related(_Search):
    """An OGC predicate. With `converse`, its first argument is the right shape."""

    def __init__(self, left: Places, right: Places, predicate: str, *, converse: bool) -> None:
        super().__init__(left, right)
        self._predicate = _CONVERSE.get(predicate, predicate) if converse else predicate

    def _candidates(self, rows: Ints) -> Found:
        shapes, is_equals = self._left.shapes[rows], self._predicate == "equals"
        left, right = self._right.shape_tree.query(shapes, None if is_equals else self._predicate)
        found = Found(rows[left], right, ~(self._left.is_off_map[rows[left]] | self._right.is_off_map[right]))
        return found.where(shapely.equals(shapes[left], self._right.shapes[right])) if is_equals else found


class ShapesNear(_Search):
    """`radii` has an entry for each of the left shapes."""

    def __init__(self, left: Places, right: Places, radii: Floats) -> None:
        super().__init__(left, right)
        self._radii, self._frame = radii, frame_of(left.crs)

    def _candidates(self, rows: Ints) -> Found:
        rows = rows[self._radii[rows] >= 0]
        return self._on_globe(rows) if self._frame.is_geographic else self._on_plane(rows)

    def _on_plane(self, rows: Ints) -> Found:
        shapes, crs = self._left.shapes[rows], self._left.crs
        rounding = 1e-12 * np.abs(shapely.bounds(shapes)).max(axis=1)
        reaches = np.minimum(widened(self._radii[rows], crs) / self._frame.metres + rounding, 1e150)
        left, right = self._right.shape_tree.query(shapes, "dwithin", reaches)
        distances = shapely.distance(shapes[left], self._right.shapes[right]) * self._frame.metres
        return Found(rows[left], right, widened(distances, crs) < self._radii[rows[left]])

    def _on_globe(self, rows: Ints) -> Found:
        """Boxes of longitude and latitude, each tried a turn to the east and to the west too."""
        west, south, east, north = shapely.bounds(self._left.shapes[rows]).T
        rise = np.minimum(np.degrees(_MARGIN * widened(self._radii[rows], self._left.crs) / LEAST_RADIUS), 180)
        furthest = np.maximum(np.abs(south), np.abs(north)) + rise
        run = np.where(furthest < 90, np.minimum(rise / np.cos(np.radians(furthest)), 360), 360)
        found = [
            self._right.shape_tree.query(shapely.box(west - run + turn, south - rise, east + run + turn, north + rise))
            for turn in (-360, 0, 360)
        ]
        left, right = np.hstack(found)
        left, right = np.divmod(np.unique(left * len(self._right) + right), len(self._right))
        return Found(rows[left], right, np.zeros(len(left), bool))
