"""MAP by integer programming, on HiGHS."""

from __future__ import annotations

import numpy as np

from smln.arrays import Floats
from smln.backends.batches import literal_counts
from smln.backends.protocol import Request, Solution, Unsolved
from smln.graph.problem import Problem

_SECONDS_A_SLOT = 1e-6
_SECONDS_A_LITERAL = 3e-5  # between a component whose relaxation is integral and one that needs a search
_SECONDS_A_CONFLICT = 4e-5
_MOST_SECONDS = 1000.0


def _frustration(problem: Problem) -> Floats:
    """Seconds for each component's repelling pairs of Booleans: none on a tree, and steeply more where it is dense."""
    variables = np.bincount(problem.components)
    if not problem.terms or problem.terms[0].arity != 2:
        return np.zeros(len(variables))
    ends, weights = problem.variables_of(problem.terms[0].literals), problem.terms[0].weights
    boolean, owner = (problem.sizes[ends] == 2).all(axis=1) & np.isfinite(weights), problem.components[ends[:, 0]]
    pairs, repelling = (
        np.bincount(owner[rows], minlength=len(variables)) for rows in (boolean, boolean & (weights < 0))
    )
    conflicts = np.clip(pairs - variables + 1, 0, repelling)
    return np.asarray(np.minimum(_SECONDS_A_CONFLICT * conflicts * (pairs / variables) ** 4, _MOST_SECONDS))


class Ilp:
    """Finds the best world and proves it, or says how much better a world could be."""

    def costs(self, problem: Problem, request: Request) -> Floats:
        slots = np.bincount(problem.components, problem.sizes)
        if not request.map:
            return np.full(len(slots), np.inf)
        return np.asarray(
            slots * _SECONDS_A_SLOT + literal_counts(problem) * _SECONDS_A_LITERAL + _frustration(problem)
        )

    def solve(self, problem: Problem, request: Request) -> Solution:
        if not request.map:
            raise Unsolved("the ilp backend finds the most probable world (MAP), and cannot give marginals")
        from smln.backends.ilp.plan import best_world  # loads HiGHS, which `costs` does not need

        found = best_world(problem, request)
        if np.isneginf(problem.score(found.states)):
            limit = "its limit of work" if request.time_limit is None else "the time limit"
            raise Unsolved(f"the ilp backend found no world that keeps every hard rule within {limit}")
        values = np.zeros(len(problem.unary))
        values[problem.offsets[:-1] + found.states] = 1
        return Solution(values, gap=float(found.gaps.sum()))
