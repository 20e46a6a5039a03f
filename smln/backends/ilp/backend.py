"""MAP by integer programming, on HiGHS."""

from __future__ import annotations

import numpy as np

from smln.arrays import Floats
from smln.backends.batches import literal_counts
from smln.backends.protocol import Request, Solution, Unsolved
from smln.graph.problem import Problem

_SECONDS_A_SLOT = 1e-6
_SECONDS_A_LITERAL = 1e-4  # between a component whose relaxation is integral and one that needs a search


class Ilp:
    """Finds the best world and proves it, or says how much better a world could be."""

    def costs(self, problem: Problem, request: Request) -> Floats:
        slots = np.bincount(problem.components, problem.sizes)
        if not request.map:
            return np.full(len(slots), np.inf)
        return np.asarray(slots * _SECONDS_A_SLOT + literal_counts(problem) * _SECONDS_A_LITERAL)

    def solve(self, problem: Problem, request: Request) -> Solution:
        if not request.map:
            raise Unsolved("the ilp backend finds the most probable world (MAP), and cannot give marginals")
        from smln.backends.ilp.batching import best_world  # loads HiGHS, which `costs` does not need

        found = best_world(problem, request)
        if np.isneginf(problem.score(found.states)):
            limit = "its limit of work" if request.time_limit is None else "the time limit"
            raise Unsolved(f"the ilp backend found no world that keeps every hard rule within {limit}")
        values = np.zeros(len(problem.unary))
        values[problem.offsets[:-1] + found.states] = 1
        return Solution(values, gap=float(found.gaps.sum()))
