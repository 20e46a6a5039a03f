"""Chooses the index for a condition, and the side to build it on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

from smln.arrays import Floats
from smln.space.joins.places import Found, Places
from smln.space.joins.points import PointsNear


class Searcher(Protocol):
    def estimate(self) -> float:
        """The number of pairs, from a sample."""

    def pairs(self, most: int) -> Found:
        """Raises `TooManyPairs` well before there are many more than `most`."""


@dataclass(frozen=True)
class Mirrored:
    inner: Searcher

    def estimate(self) -> float:
        return self.inner.estimate()

    def pairs(self, most: int) -> Found:
        return self.inner.pairs(most).mirrored()


def near(left: Places, right: Places, radii: Floats) -> Searcher:
    """The pairs that lie at most the left one's radius apart. Neither side may be empty."""
    if left.others is None and right.others is None:
        return PointsNear(left, right, radii)
    from smln.space.joins.shapes import ShapesNear

    if _asks_better(right, left) and radii.min() == radii.max():
        return Mirrored(ShapesNear(right, left, radii[:1].repeat(len(right))))
    return ShapesNear(left, right, radii)


def related(left: Places, right: Places, predicate: str) -> Searcher:
    """The pairs for which `predicate(left, right)` holds. Neither side may be empty."""
    from smln.space.joins.shapes import Related

    if _asks_better(right, left):
        return Mirrored(Related(right, left, predicate, converse=True))
    return Related(left, right, predicate, converse=False)


def _asks_better(one: Places, other: Places) -> bool:
    """The shape that asks is prepared once for all its candidates, which does nothing for a point."""
    return (one.others is None, len(one)) < (other.others is None, len(other))
