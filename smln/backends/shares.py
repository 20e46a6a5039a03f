"""Sharing a problem's components, and its time, among several ways of solving them."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from smln.arrays import Bools, Floats
from smln.backends.protocol import Request, Sampling, Solution
from smln.graph.problem import Problem


@dataclass(frozen=True)
class Answer:
    """A solution, and how many variables each backend answered."""

    solution: Solution
    backends: dict[str, int]


@dataclass(frozen=True)
class Share:
    components: Bools
    solve: Callable[[Problem, Request], Answer]
    seconds: float  # its claim on a time limit; 0 for a method with no partial answer, whose share was cut to fit


def cheapest(costs: Floats, allowance: float) -> Bools:
    """As many as the allowance pays for."""
    order = np.argsort(costs, kind="stable")
    chosen = np.empty(len(costs), bool)
    chosen[order] = np.cumsum(costs[order]) <= allowance
    return np.asarray(chosen & np.isfinite(costs))


def remaining(request: Request, began: float, share: float = 1.0) -> Request:
    """The request with this share of what is left of its time limit."""
    if request.time_limit is None:
        return request
    return replace(request, time_limit=share * max(0.0, request.time_limit - (time.monotonic() - began)))


def deadline_of(request: Request) -> float:
    return np.inf if request.time_limit is None else time.monotonic() + request.time_limit


def solve_shares(problem: Problem, request: Request, shares: Sequence[Share]) -> Answer:
    """Each component is in one share."""
    began, shares = time.monotonic(), [share for share in shares if share.components.any()]
    values, unsettled, solutions, backends = np.zeros(len(problem.unary)), [], [], Counter[str]()
    for index, share in enumerate(shares):
        own = replace(request, time_limit=None)
        if share.seconds:
            own = remaining(request, began, share.seconds / sum(later.seconds for later in shares[index:]))
        variables = np.flatnonzero(share.components[problem.components])
        answer = share.solve(problem.select(variables), own)
        if len(shares) == 1:
            return answer
        values[problem.slots_in(variables)] = answer.solution.values
        unsettled.append(variables[answer.solution.unsettled])
        solutions.append(answer.solution)
        backends.update(answer.backends)
    gaps = [solution.gap for solution in solutions if solution.gap is not None]
    gap = sum(gaps) if len(gaps) == len(solutions) else None
    sampling = _overall([solution.sampling for solution in solutions if solution.sampling is not None])
    return Answer(Solution(values, gap, sampling, np.sort(np.concatenate(unsettled))), dict(backends))


def _worst(values: list[float | None]) -> float | None:
    return None if None in values else max(value or 0.0 for value in values)


def _overall(runs: list[Sampling]) -> Sampling | None:
    if not runs:
        return None
    return replace(
        runs[0],
        updates=sum(run.updates for run in runs),
        sweep_seconds=sum(run.sweep_seconds for run in runs),
        max_r_hat=_worst([run.max_r_hat for run in runs]),
        max_std_error=_worst([run.max_std_error for run in runs]),
    )
