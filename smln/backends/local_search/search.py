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
_ANNEALING_FOR_A_LITERAL, _MOST_ANNEALING = 4000, 600_000_000
_HOT, _COLD = 0.7, 0.05
_ROUNDING = 1e-14  # relative to the weights around a variable


def _finite(weights: Floats) -> Floats:
    return np.where(np.isfinite(weights), np.abs(weights), 0)


def softened(problem: Problem) -> Problem:
    """The problem in which to break a hard term only costs more than its whole component can gain."""
    if not any(np.isneginf(weights).any() for weights in [problem.unary, *(terms.weights for terms in problem.terms)]):
        return problem
    of_slot = problem.components[problem.variable_of_slot]
    owned = [(terms, of_slot[slots_of(terms.literals[:, 0])]) for terms in problem.terms]
    totals = np.bincount(of_slot, _finite(problem.unary))
    penalties = -1 - 2 * sum((np.bincount(own, _finite(terms.weights), len(totals)) for terms, own in owned), totals)
    soft = tuple(terms.with_weights(np.maximum(terms.weights, penalties[own])) for terms, own in owned)
    return Problem(problem.offsets, np.maximum(problem.unary, penalties[of_slot]), soft)


def graph_of(problem: Problem) -> moves.Graph:
    """The flat form of a problem that has terms."""
    literals = np.concatenate([terms.literals.ravel() for terms in problem.terms])
    weights, count = np.concatenate([terms.weights for terms in problem.terms]), len(problem.unary)
    lengths = np.repeat([terms.arity for terms in problem.terms], [len(terms) for terms in problem.terms])
    term_of, slots = owners(lengths), slots_of(literals)
    use_starts, positions = moves.inverted(slots, count)
    around = np.abs(problem.unary) + np.bincount(slots, np.abs(weights)[term_of], count)
    margins = _ROUNDING * np.bincount(problem.variable_of_slot, around)
    uses = (term_of ^ (literals >> 31))[positions]
    return moves.Graph(
        problem.offsets, problem.variable_of_slot, starts_of(lengths), literals, weights, use_starts, uses, margins
    )


def _anneal(graph: moves.Graph, world: moves.World, weights: Floats, seed: int, expired: Callable[[], bool]) -> None:
    """Cool from about the size of a typical weight. The clock is the work done, so the result is always the same."""
    sizes, random = _finite(weights), np.random.default_rng(seed)
    scale = float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0
    work = min(_ANNEALING_FOR_A_LITERAL * len(graph.literals), _MOST_ANNEALING)
    while world.counters[2] < work and not expired():
        temperature = scale * (_HOT + (_COLD - _HOT) * world.counters[2] / work)
        moves.shake(graph, world, temperature, random.random(len(world.chosen)))


def improve(problem: Problem, states: Ints, expired: Callable[[], bool] = bool, anneal_with: int | None = None) -> Ints:
    """A world that scores no less, with hard terms `softened`. It stops early once `expired()`.

    With a seed to `anneal_with`, it first wanders far, and may end up worse.
    """
    offsets, count = problem.offsets, problem.count
    if not problem.terms:
        return first_maxima(problem.unary, offsets) - offsets[:-1]
    soft = softened(problem)
    graph = graph_of(soft)
    world = moves.World(
        chosen=offsets[:-1] + states,
        fields=soft.unary.astype(np.float64),
        unmet=np.zeros((len(graph.weights), 2), np.int32),
        queue=np.zeros(1 << count.bit_length(), np.int64),
        queued=np.zeros(count, bool),
        stale=np.zeros(count, bool),
        counters=np.zeros(3, np.int64),
        trail=np.zeros((moves.FOLLOWERS + 1, 2), np.int64),
    )
    moves.begin(graph, world)
    if anneal_with is not None:
        _anneal(graph, world, np.concatenate([terms.weights for terms in problem.terms]), anneal_with, expired)
    moves.descend(graph, world)
    allowed, order = np.isfinite(problem.unary), np.zeros(0, np.int64)
    limit = world.counters[2] + _LEAST_WORK + _WORK_FOR_A_LITERAL * len(graph.literals)
    while world.counters[2] < limit and not expired():
        if not len(order) and not len(order := np.flatnonzero(world.stale)):
            break
        order = order[moves.force_all(graph, world, order, allowed, world.counters[2] + _WORK_AT_A_TIME) :]
    return world.chosen - offsets[:-1]
