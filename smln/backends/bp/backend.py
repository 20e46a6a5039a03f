"""Marginals and MAP by belief propagation."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from smln.arrays import Floats
from smln.backends.bp.schedule import Schedule
from smln.backends.protocol import Request, Solution, Unsolved
from smln.graph.problem import Problem

_PRECISE = Schedule(tolerance=1e-11)
_SWEEPS = 2000
_WORK = 3e8  # entries of messages, if no number of sweeps is asked for
_WATCHED_SWEEPS = 2  # one each way


@dataclass(frozen=True)
class Bp:
    """Exact on trees of factors, and with no bound on its error elsewhere."""

    schedule: Schedule = _PRECISE

    def costs(self, problem: Problem, request: Request) -> Floats:
        return np.full(problem.components.max() + 1, np.inf)

    def solve(self, problem: Problem, request: Request) -> Solution:
        from smln.backends.bp.network import Network, until  # loads numba, which `costs` does not need
        from smln.backends.local_search.search import improve

        expired = until(request.time_limit)
        network = Network(problem, self.schedule, maximise=request.map)
        limit, work = (_SWEEPS, _WORK) if request.sweeps is None else (request.sweeps, np.inf)
        if request.map:
            network.run(limit, work, expired)
            states = improve(problem, network.decode(), expired)
            if np.isneginf(problem.score(states)):
                raise Unsolved("the bp backend found no world that keeps every hard rule")
            values = np.zeros(len(problem.unary))
            values[problem.offsets[:-1] + states] = 1
            return Solution(values)
        watched = min(_WATCHED_SWEEPS, limit)
        if network.run(limit - watched, work, expired):
            return Solution(network.probabilities())
        before, moving = network.probabilities(), np.zeros(0, np.int64)
        for _ in range(watched):
            network.run(1)
            moving = np.union1d(moving, network.moving(before))
        return Solution(network.probabilities(), unsettled=moving)
