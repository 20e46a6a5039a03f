"""Expectations for learning, in Bethe's approximation: exact on trees of factors."""

from __future__ import annotations

from collections.abc import Sequence

from smln.arrays import Floats
from smln.backends.bp.network import Network
from smln.backends.bp.schedule import Schedule
from smln.backends.moments import Moments
from smln.graph.problem import Problem


class BetheMoments:
    """A `MomentSource`. Each call starts from the last one's messages; `converged` says how the last one ended."""

    def __init__(self, problem: Problem, tolerance: float = 1e-7, sweeps: int = 200) -> None:
        self._network, self._sweeps = Network(problem, Schedule(tolerance)), sweeps
        self.converged = False

    def moments(self, unary: Floats, weights: Sequence[Floats]) -> Moments:
        self._network.reweigh(unary, weights)
        self.converged = self._network.run(self._sweeps)
        return self._network.moments()
