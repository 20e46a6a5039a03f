"""Solve a problem with a named backend, or give each component to the backend that suits it."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace

import numpy as np

from smln.arrays import Floats, Ints
from smln.backends.partition.expansion import expanded
from smln.backends.protocol import Request, Solution, Unsolved
from smln.backends.registry import BUILT_IN, load_backend
from smln.graph.problem import Problem

# Enumeration gets the cheapest components for this many seconds, whatever the others would cost. For MAP that is
# about the time to load a solver. For marginals it is longer, because the alternative is an estimate.
_FREE_MAP_SECONDS = 0.05
_FREE_MARGINAL_SECONDS = 1.0


@dataclass(frozen=True)
class Answer:
    """A solution, and how many variables each backend answered."""

    solution: Solution
    backends: dict[str, int]


@dataclass(frozen=True)
class _Share:
    backend: str
    variables: Ints
    seconds: float


def solve(problem: Problem, request: Request, backend: str = "auto", *, approximate: bool = False) -> Answer:
    """Raises `Infeasible`, `Unsolved`, or `InputError` for an unknown backend."""
    named = None if backend == "auto" else load_backend(backend)
    if not problem.count:
        return Answer(Solution(np.zeros(0), gap=0.0 if request.map else None), {})
    if problem.equivalence is not None:
        expansion = expanded(problem, problem.equivalence)
        answer = solve(expansion.problem, request, backend)
        return replace(answer, solution=expansion.restored(answer.solution))
    if named is not None:
        return Answer(named.solve(problem, request), {backend: problem.count})
    began = time.monotonic()
    shares = _shares(problem, request)
    solutions = []
    for index, share in enumerate(shares):
        part, limit = problem.select(share.variables), None
        # Enumeration has no partial answer, and its share was chosen to fit the limit.
        if request.time_limit is not None and share.backend != "exact":
            left = max(0.0, request.time_limit - (time.monotonic() - began))
            limit = left * share.seconds / sum(later.seconds for later in shares[index:])
        solutions.append(load_backend(share.backend).solve(part, replace(request, time_limit=limit)))
    return Answer(_joined(problem, shares, solutions), {share.backend: len(share.variables) for share in shares})


def _costs(problem: Problem, request: Request) -> dict[str, Floats]:
    """Each component's cost on each backend worth asking."""
    exact = load_backend("exact").costs(problem, request)
    allowance = _FREE_MAP_SECONDS if request.map else _FREE_MARGINAL_SECONDS
    if request.time_limit is not None:
        allowance = min(allowance, max(request.time_limit / 2, _FREE_MAP_SECONDS))
    order = np.argsort(exact, kind="stable")
    free = np.empty(len(exact), bool)
    free[order] = np.cumsum(exact[order]) <= allowance
    if free.all():
        return {"exact": exact}
    others = (name for name in BUILT_IN if name != "exact")
    return {"exact": exact} | {
        name: np.where(free, np.inf, load_backend(name).costs(problem, request)) for name in others
    }


def _shares(problem: Problem, request: Request) -> list[_Share]:
    costs = _costs(problem, request)
    table = np.stack(list(costs.values()))
    least, choice = table.min(axis=0), table.argmin(axis=0)
    if np.isinf(least).any():
        size = np.bincount(problem.components)[np.isinf(least)].max()
        raise Unsolved(f"no backend can give a trustworthy answer for a component of {size:,} variables")
    return [
        _Share(name, np.flatnonzero(mine[problem.components]), max(float(least[mine].sum()), 1e-9))
        for index, name in enumerate(costs)
        if (mine := choice == index).any()
    ]


def _joined(problem: Problem, shares: list[_Share], solutions: list[Solution]) -> Solution:
    if len(solutions) == 1:
        return solutions[0]
    values, unsettled = np.zeros(len(problem.unary)), []
    for share, solution in zip(shares, solutions, strict=True):
        values[problem.slots_in(share.variables)] = solution.values
        unsettled.append(share.variables[solution.unsettled])
    gaps = [solution.gap for solution in solutions if solution.gap is not None]
    # One built-in backend samples, so there is one account of sampling at most.
    sampling = next((solution.sampling for solution in solutions if solution.sampling is not None), None)
    return Solution(
        values, sum(gaps) if len(gaps) == len(solutions) else None, sampling, np.sort(np.concatenate(unsettled))
    )
