"""A list of shapes that quality rules name by position."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from smln.arrays import Floats, Ints
from smln.space.columns import operand
from smln.space.frames import frame_of
from smln.space.joins.places import Found, Places
from smln.space.joins.search import near
from smln.space.points import on_points


@dataclass(frozen=True, eq=False)
class Spots:
    column: Any  # of Arrow, in the engine's form
    crs: str | None

    def distances(self, left: Ints, right: Ints) -> Floats:
        """Just as the language's `distance` gives them."""
        if not len(left):
            return np.zeros(0)
        one, other, frame = (
            operand(self.column.take(left), {}),
            operand(self.column.take(right), {}),
            frame_of(self.crs),
        )
        if (found := on_points("distance", [one, other], frame)) is not None:
            return np.asarray(found)
        from smln.space.operations import distance

        return distance(one, other, frame)

    def within(self, reach: float, left: tuple[Ints, Ints], right: tuple[Ints, Ints], most: int) -> Found:
        """Each side is positions and their groups. The pairs are of one group, and index the sides."""
        found = near(self._places(*left), self._places(*right), np.full(len(left[0]), reach)).pairs(most)
        holds, doubts = found.sure.copy(), found.where(~found.sure)
        holds[~found.sure] = self.distances(left[0][doubts.left], right[0][doubts.right]) <= reach
        return Found(found.left, found.right, holds).where(holds)

    def _places(self, positions: Ints, groups: Ints) -> Places:
        column = self.column.take(positions)
        taken = operand(column, {})
        if taken.is_points:
            return Places(taken.x, taken.y, self.crs, groups)
        from smln.space.values import to_shapes

        return Places(taken.x, taken.y, self.crs, groups, to_shapes(column))
