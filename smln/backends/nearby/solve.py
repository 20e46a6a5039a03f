"""Query-driven sampling. Chains hold a region's rim in different states, so they agree only if it is far enough."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from smln.arrays import Floats, Ints, owners
from smln.backends.auto import Answer
from smln.backends.nearby.region import Region, beside_slots, regions
from smln.backends.protocol import Request, Sampling, Solution
from smln.graph.problem import Problem

_CHAINS = 4
_BATCHES = 12  # for each chain, after one of burn-in
_STANDARD_ERROR = 0.0025
_RIM_EFFECT = 0.004  # beyond what chance explains, the chains may differ by this much
_MOST_STEPS = 40_000_000  # of one chain in one region
_MOST_ARITY = 8


def solve_near(problem: Problem, asked: Ints, request: Request, solve_all: Callable[[Problem], Answer]) -> Answer:
    """Only the slots of the `asked` variables get values. What cannot be settled nearby goes to `solve_all`."""
    variables = None
    for region in regions(problem, asked) if problem.equivalence is None else ():
        variables = region.variables if region.is_closed else None
        if region.is_closed or not _suits_sampling(region, problem):
            break
        if found := _sampled(region, request):
            return Answer(_spread(found, region.variables, asked, problem), {"metropolis": len(region.inner)})
    if variables is None:
        variables = np.flatnonzero(np.isin(problem.components, problem.components[asked]))
    answer = solve_all(problem.select(variables))
    return replace(answer, solution=_spread(answer.solution, variables, asked, problem))


def _suits_sampling(region: Region, whole: Problem) -> bool:
    """Single moves cannot be trusted under hard rules, and most of the graph is better swept whole."""
    parts = region.problem
    is_soft = np.isfinite(parts.unary).all() and all(np.isfinite(terms.weights).all() for terms in parts.terms)
    return bool(is_soft) and parts.terms[-1].arity <= _MOST_ARITY and 4 * parts.count <= whole.count


def _spread(solution: Solution, variables: Ints, asked: Ints, problem: Problem) -> Solution:
    values = np.zeros(len(problem.unary))
    values[problem.slots_in(variables)] = solution.values
    return replace(solution, values=values, unsettled=np.intersect1d(variables[solution.unsettled], asked))


def _chain(region: Region, seed: int, number: int) -> Callable[[int], Floats]:
    """The first two chains start with every variable in its first and its last state, and the others at random."""
    from smln.backends.nearby.metropolis import walk

    problem, inner, random = region.problem, region.inner, np.random.default_rng([seed, number])
    states = [np.zeros(problem.count, np.int64), problem.sizes - 1, random.integers(problem.sizes)][min(number, 2)]
    chosen = np.zeros(len(problem.unary), np.uint8)
    chosen[problem.offsets[:-1] + states] = 1
    by_literal = np.concatenate([chosen, [1, 0], 1 - chosen[::-1]]).astype(np.uint8)
    proposals = inner[owners(8 * region.steps.max() // (1 + region.steps[inner]))]
    bits = random.integers(2**63, size=1, dtype=np.uint64)
    asked, terms = np.flatnonzero(region.steps == 0), beside_slots(problem)
    return lambda steps: walk(proposals, asked, steps, bits, states, by_literal, problem.offsets, problem.unary, *terms)


def _sampled(region: Region, request: Request) -> Solution | None:
    """None if the rim still matters, or the chains do not mix."""
    chains = list(map(partial(_chain, region, request.seed), range(_CHAINS)))
    slots = region.problem.slots_in(np.flatnonzero(region.steps == 0))
    steps, updates, began = 200 * len(region.inner) + 10_000, 0, time.perf_counter()
    with ThreadPoolExecutor(request.threads) as pool:
        while steps * _BATCHES <= _MOST_STEPS:
            runs = [list(pool.map(lambda chain, n: chain(n), chains, [steps] * _CHAINS)) for _ in range(_BATCHES + 1)]
            updates += steps * _CHAINS * len(runs)
            batches = np.array(runs[1:])[:, :, slots]
            means, within = batches.mean(axis=0), batches.var(axis=0, ddof=1).mean(axis=0)
            error = np.sqrt(within / _BATCHES / _CHAINS)
            if (np.ptp(means, axis=0) > _RIM_EFFECT + 11 * error).any():  # 5.5 errors of one chain
                return None
            if error.max() <= _STANDARD_ERROR:
                values = np.zeros(len(region.problem.unary))
                values[slots] = means.mean(axis=0)
                r_hat = np.sqrt(1 + means.var(axis=0, ddof=1) / np.maximum(values[slots] * (1 - values[slots]), 1e-6))
                quality = Sampling(updates, time.perf_counter() - began, float(r_hat.max()), float(error.max()))
                return Solution(values, sampling=quality)
            steps = int(steps * min(8, 1.3 * (error.max() / _STANDARD_ERROR) ** 2))
    return None
