"""Local search from a given world, within a limit of work."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from smln.arrays import Floats, Ints, first_maxima, owners, starts_of
from smln.backends.local_search import moves
from smln.graph.problem import Problem, slots_of

# Work is counted in terms visited.
_WORK_FOR_A_LITERAL = 20
_LEAST_WORK = 50_000_000
_WORK_AT_A_TIME = 2_000_000
_ROUNDING = 1e-12  # relative to the weights around a variable


def _finite(weights: Floats) -> Floats:
    return np.where(np.isfinite(weights), np.abs(weights), 0)


def _graph(problem: Problem) -> tuple[moves.Graph, Floats]:
    """The graph and the unary scores, in which to break a hard term costs more than its whole component can gain."""
    literals = np.concatenate([terms.literals.ravel() for terms in problem.terms])
    weights, unary = np.concatenate([terms.weights for terms in problem.terms]), problem.unary
    lengths = np.repeat([terms.arity for terms in problem.terms], [len(terms) for terms in problem.terms])
    term_starts, term_of, slots = starts_of(lengths), owners(lengths), slots_of(literals)
    if np.isneginf(weights).any() or np.isneginf(unary).any():
        of_slot = problem.components[problem.variable_of_slot]
        of_term = of_slot[slots[term_starts[:-1]]]
        totals = np.bincount(of_slot, _finite(unary))
        penalties = -1 - 2 * (totals + np.bincount(of_term, _finite(weights), len(totals)))
        weights, unary = np.maximum(weights, penalties[of_term]), np.maximum(unary, penalties[of_slot])
    use_starts, positions = moves.inverted(slots, len(unary))
    around = np.abs(unary) + np.bincount(slots, np.abs(weights)[term_of], len(unary))
    margins = _ROUNDING * np.bincount(problem.variable_of_slot, around)
    uses = (term_of ^ (literals >> 31))[positions]
    graph = moves.Graph(
        problem.offsets, problem.variable_of_slot, term_starts, literals, weights, use_starts, uses, margins
    )
    return graph, unary.astype(np.float64)


def improve(problem: Problem, states: Ints, expired: Callable[[], bool] = bool) -> Ints:
    """A world that breaks fewer hard terms, or as many and scores no less. It stops early once `expired()`."""
    offsets, count = problem.offsets, problem.count
    if not problem.terms:
        return first_maxima(problem.unary, offsets) - offsets[:-1]
    graph, fields = _graph(problem)
    world = moves.World(
        chosen=offsets[:-1] + states,
        fields=fields,
        unmet=np.zeros((len(graph.weights), 2), np.int32),
        queue=np.zeros(1 << count.bit_length(), np.int64),
        queued=np.zeros(count, bool),
        stale=np.zeros(count, bool),
        counters=np.zeros(3, np.int64),
        trail=np.zeros((moves.FOLLOWERS + 1, 2), np.int64),
    )
    moves.begin(graph, world)
    moves.descend(graph, world)
    allowed, order = np.isfinite(problem.unary), np.zeros(0, np.int64)
    limit = world.counters[2] + _LEAST_WORK + _WORK_FOR_A_LITERAL * len(graph.literals)
    while world.counters[2] < limit and not expired():
        if not len(order) and not len(order := np.flatnonzero(world.stale)):
            break
        order = order[moves.force_all(graph, world, order, allowed, world.counters[2] + _WORK_AT_A_TIME) :]
    return world.chosen - offsets[:-1]
