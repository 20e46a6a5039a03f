"""Solve a problem with a named backend, or give each component to the backend that suits it."""

from __future__ import annotations

from functools import partial

import numpy as np

from smln.arrays import Floats
from smln.backends.batches import literal_counts
from smln.backends.protocol import Request, Solution, Unsolved
from smln.backends.registry import BUILT_IN, load_backend
from smln.backends.shares import Answer, Share, cheapest, solve_shares
from smln.graph.problem import Problem

__all__ = ["Answer", "solve"]

# How much longer an exact answer may take than the alternative. For marginals that is an estimate. For MAP it is a
# search, which often proves its answer too.
_MARGINAL_PREMIUM_SECONDS = 8.0
_MAP_PREMIUM_SECONDS = 2.0
_LEAST_EXACT_SECONDS = 0.05  # no time limit refuses this much
_BP_SECONDS_A_LITERAL = 2e-6


def solve(problem: Problem, request: Request, backend: str = "auto", *, approximate: bool = False) -> Answer:
    """Raises `Infeasible`, `Unsolved`, or `InputError` for an unknown backend.

    With `approximate`, what `exact` cannot do cheaply goes to `bp`, which has no bound on its error.
    """
    named = None if backend == "auto" else load_backend(backend)
    if not problem.count:
        return Answer(Solution(np.zeros(0), gap=0.0 if request.map else None), {})
    if problem.equivalence is not None:
        from smln.backends.partition.choice import shares  # most runs need none of that package

        dispatch = partial(solve, approximate=approximate)
        return solve_shares(problem, request, shares(problem, request, backend, dispatch))
    if named is not None:
        return Answer(named.solve(problem, request), {backend: problem.count})
    return solve_shares(problem, request, _shares(problem, _costs(problem, request, approximate)))


def _alternatives(problem: Problem, request: Request, approximate: bool) -> dict[str, Floats]:
    if approximate:
        return {
            "bp": (literal_counts(problem) + np.bincount(problem.components, problem.sizes)) * _BP_SECONDS_A_LITERAL
        }
    return {name: load_backend(name).costs(problem, request) for name in BUILT_IN if name != "exact"}


def _costs(problem: Problem, request: Request, approximate: bool) -> dict[str, Floats]:
    """Each component's cost on each backend that may take it."""
    exact = load_backend("exact").costs(problem, request)
    premium = _MAP_PREMIUM_SECONDS if request.map or approximate else _MARGINAL_PREMIUM_SECONDS
    most = np.inf if request.time_limit is None else max(request.time_limit / 2, _LEAST_EXACT_SECONDS)
    if exact.sum() <= min(premium, most):
        return {"exact": exact}
    others = _alternatives(problem, request, approximate)
    rival = np.min(list(others.values()), axis=0)
    worthwhile = cheapest(exact - np.minimum(np.where(np.isinf(exact), 0, exact), rival), premium)
    chosen = cheapest(np.where(worthwhile, exact, np.inf), most) | np.isinf(rival)
    rest = {name: np.where(chosen, np.inf, costs) for name, costs in others.items()}
    return {"exact": np.where(chosen, exact, np.inf)} | rest


def _shares(problem: Problem, costs: dict[str, Floats]) -> list[Share]:
    table = np.stack(list(costs.values()))
    least, choice = table.min(axis=0), table.argmin(axis=0)
    if np.isinf(least).any():
        size = np.bincount(problem.components)[np.isinf(least)].max()
        raise Unsolved(f"no backend can give a trustworthy answer for a component of {size:,} variables")
    seconds = np.bincount(choice, least, len(costs))
    return [
        Share(choice == index, partial(solve, backend=name), 0.0 if name == "exact" else float(seconds[index]))
        for index, name in enumerate(costs)
    ]
