"""What learning needs of a backend: expectations on one structure, again and again as the weights change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from smln.arrays import Floats


@dataclass(frozen=True)
class Moments:
    slots: Floats  # the probability of each slot
    terms: tuple[Floats, ...]  # the probability that each term holds, in the shape of `Problem.terms`
    log_z: float | None = None  # the log of the sum of exp(score) over all worlds; a sampler has none


class MomentSource(Protocol):
    """Made from a problem, whose variables and literals then stay fixed. It may go on from its last call's state."""

    def moments(self, unary: Floats, weights: Sequence[Floats]) -> Moments:
        """`weights` replaces those of each entry of `Problem.terms`. Whatever was -inf stays so; others may be 0."""
