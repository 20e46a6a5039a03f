"""Which method answers each component of a problem that has an equivalence."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.backends.batches import literal_counts
from smln.backends.partition import methods, small
from smln.backends.partition.expansion import expanded
from smln.backends.protocol import Request, Solution, Unsolved
from smln.backends.registry import load_backend
from smln.backends.shares import Answer, Share, cheapest
from smln.graph.problem import APART, Problem

_EXACT_MAP_SECONDS = 2.0
_EXACT_MARGINAL_SECONDS = 15.0
_NAMED_EXACT_SECONDS = 120.0
_MOST_ELIMINATED_ITEMS = 7  # written out, more are too wide for the exact backend
_MOST_EXPANDED_ITEMS = 60

Dispatch = Callable[[Problem, Request, str], Answer]  # solves a problem without an equivalence on a named backend


def _most_items(problem: Problem) -> Ints:
    """For each component, the most items that are partitioned together."""
    pairs, most = methods.pairs_of(problem), np.zeros(problem.components.max() + 1, np.int64)
    live = pairs.slots != APART
    sizes = np.bincount(pairs.components)[pairs.components[pairs.left[live]]]
    np.maximum.at(most, problem.components[problem.variable_of_slot[pairs.slots[live]]], sizes)
    return most


def _written_out(problem: Problem, request: Request, dispatch: Dispatch, backend: str) -> Answer:
    expansion = expanded(problem, methods.pairs_of(problem))
    answer = dispatch(expansion.problem, request, backend)
    return Answer(expansion.restored(answer.solution), {backend: problem.count})


def _written_out_seconds(problem: Problem, request: Request, candidates: Bools) -> Floats:
    """What the exact backend would take for each of these components, and inf for the others."""
    seconds = np.where(candidates, 0.0, np.inf)
    if candidates.any():
        variables = np.flatnonzero(candidates[problem.components])
        part = problem.select(variables)
        expansion = expanded(part, methods.pairs_of(part))
        if expansion.problem.count:
            costs, owners = load_backend("exact").costs(expansion.problem, request), expansion.problem.components
            slots = np.flatnonzero(expansion.reduction.open)[expansion.problem.offsets[:-1]]
            own = slots < len(part.unary)
            shares = costs[owners[own]] / np.bincount(owners[own])[owners[own]]
            np.add.at(seconds, problem.components[variables[part.variable_of_slot[slots[own]]]], shares)
    return seconds


def _allowance(request: Request, backend: str) -> float:
    """The seconds to spend on exact answers."""
    if backend not in ("auto", "exact"):
        return 0.0
    usual = _EXACT_MAP_SECONDS if request.map else _EXACT_MARGINAL_SECONDS
    seconds = _NAMED_EXACT_SECONDS if backend == "exact" else usual
    return seconds if request.time_limit is None else min(seconds, max(request.time_limit / 2, 0.05))


def shares(problem: Problem, request: Request, backend: str, dispatch: Dispatch) -> list[Share]:
    """Raises `Unsolved` if the named backend cannot answer every component."""
    items, sizes = _most_items(problem), np.bincount(problem.components)

    def share(components: Bools, solve: Callable[[Problem, Request], Answer]) -> Share:
        return Share(components, solve, float(sizes[components].sum()))

    def solver(part: Problem, asked: Request) -> Solution:
        return dispatch(part, asked, backend).solution

    without = share(items == 0, lambda part, asked: dispatch(part, asked, backend))
    if backend not in ("auto", "exact", "ilp", "gibbs"):
        if items.max() > _MOST_EXPANDED_ITEMS:
            raise methods.too_large(int(items.max()), backend)
        return [without, share(items > 0, partial(_written_out, dispatch=dispatch, backend=backend))]
    if backend == ("gibbs" if request.map else "ilp"):
        raise Unsolved(f"the {backend} backend cannot give {'the most probable world' if request.map else 'marginals'}")

    allowance, has_terms = _allowance(request, backend), literal_counts(problem) > 0
    plain, coupled = (items > 0) & ~has_terms, (items > 0) & has_terms
    narrow = coupled & (items <= _MOST_ELIMINATED_ITEMS) & (allowance > 0)
    written = cheapest(_written_out_seconds(problem, replace(request, time_limit=None), narrow), allowance)
    listed = plain if request.map else cheapest(np.where(plain, small.seconds(items), np.inf), allowance)
    if backend == "exact" and (left := (items > 0) & ~written & ~listed).any():
        raise methods.too_large(int(items[left].max()), backend)
    exact = Share(written, partial(_written_out, dispatch=dispatch, backend="exact"), 0)
    if request.map:
        best = partial(methods.best_plain, seconds=allowance, solver=None if backend == "exact" else solver)
        return [
            exact,
            without,
            share(plain, best),
            share(coupled & ~written, partial(methods.best_coupled, solver=solver)),
        ]
    sampled = share(plain & ~listed, methods.sampled_plain), share(coupled & ~written, methods.sampled_coupled)
    return [exact, Share(listed, methods.exact_plain, 0), without, *sampled]
