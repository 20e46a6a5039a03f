"""The one kind of block that repair needs."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.graph.problem import Terms, slots_of


@dataclass(frozen=True)
class Forbidden:
    """Each factor is satisfied unless all of its literals hold."""

    literals: Ints  # int32, a row for each factor

    def __len__(self) -> int:
        return len(self.literals)

    def values(self, chosen: Bools) -> Floats:
        return np.asarray((chosen[slots_of(self.literals)] == (self.literals < 0)).any(axis=1), np.float64)

    def terms(self) -> Iterator[Terms]:
        yield self._weighing(-1.0)

    def violations(self) -> Iterator[Terms]:
        yield self._weighing(1.0)

    def slots(self, factor: int) -> list[list[int]]:
        return [[slot] for slot in slots_of(self.literals[factor]).tolist()]

    def _weighing(self, weight: float) -> Terms:
        return Terms(self.literals, np.broadcast_to(weight, len(self)), np.arange(len(self), dtype=np.int32))
