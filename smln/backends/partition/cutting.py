"""MAP by cutting planes: solve without the equivalence, forbid the cycles that the answer breaks, and solve again."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from smln.arrays import Floats, Ints
from smln.backends.partition.expansion import forbidding, with_terms
from smln.backends.partition.graph import pair_graph
from smln.backends.protocol import Request, Solution
from smln.backends.shares import remaining
from smln.graph.problem import APART, Equivalence, Problem, Terms, renumbered, slots_of

# Without a time limit the work is counted, so that the answer is the same on every run.
_MOST_ROUNDS = 60
_FEWEST_ROUNDS = 4
_MOST_LITERALS = 1_000_000  # of cuts, summed over the rounds

Solver = Callable[[Problem, Request], Solution]


@dataclass(frozen=True)
class Relaxed:
    """A world that keeps every term, a score that no allowed world exceeds, and the variables that break a cycle."""

    values: Floats
    bound: float
    broken: Ints


def score(problem: Problem, values: Floats) -> float:
    return problem.score(np.flatnonzero(values > 0.5) - problem.offsets[:-1])


def _cuts(problem: Problem, pairs: Equivalence, values: Floats) -> list[Terms]:
    graph, true = pair_graph(problem, pairs), (values[pairs.slots] > 0.5) & (pairs.slots != APART)
    false = np.flatnonzero(graph.together(graph.joined_by(true)) & ~true)
    if not len(false):
        return []
    from smln.backends.partition.cycles import broken_cycles  # loads numba

    cuts = []
    for cycles in broken_cycles(graph, true, false):
        slots = pairs.slots[cycles]
        apart = slots[:, -1] == APART
        slots[:, -1] = ~slots[:, -1]
        cuts += [forbidding(slots[apart, :-1]), forbidding(slots[~apart])]
    return cuts


def _solved(problem: Problem, cuts: list[Terms], variables: Ints, request: Request, solver: Solver) -> Solution:
    new_slot, slots = np.full(len(problem.unary), -1, np.int32), problem.slots_in(variables)
    new_slot[slots] = np.arange(len(slots))
    inside = (terms.take(new_slot[slots_of(terms.literals[:, 0])] >= 0) for terms in cuts)
    moved = [terms.with_literals(renumbered(terms.literals, new_slot)) for terms in inside]
    expansion = with_terms(problem.select(variables), moved)
    return expansion.restored(solver(expansion.problem, request))


def relaxed(problem: Problem, pairs: Equivalence, request: Request, solver: Solver) -> Relaxed:
    """Each round solves again only the components that broke a cycle. Raises `Infeasible` or `Unsolved`."""
    began, values, variables = time.monotonic(), np.zeros(len(problem.unary)), np.arange(problem.count)
    cuts: list[Terms] = []
    gap, work = 0.0, 0
    for done in range(1, _MOST_ROUNDS + 1):
        found = _solved(problem, cuts, variables, remaining(request, began, 0.5), solver)
        values[problem.slots_in(variables)] = found.values
        gap += np.inf if found.gap is None else found.gap
        fresh = _cuts(problem, pairs, values)
        cuts += fresh
        pending = np.zeros(problem.count, bool)
        for terms in fresh:
            pending[problem.components[problem.variables_of(terms.literals[:, 0])]] = True
        variables = np.flatnonzero(pending[problem.components])
        work += sum(terms.literals.size for terms in cuts)
        spent = done >= _FEWEST_ROUNDS and (gap > 0 or work > _MOST_LITERALS)
        if not fresh or (spent if request.time_limit is None else not remaining(request, began).time_limit):
            break
    return Relaxed(values, score(problem, values) + gap, variables)
