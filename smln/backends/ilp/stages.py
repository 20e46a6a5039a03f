"""The two stages of solving a batch. Every world that HiGHS offers is scored on the problem itself."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from smln.arrays import Bools, Floats, Ints, first_maxima
from smln.backends.ilp import highs
from smln.backends.ilp.encoding import encode
from smln.graph.problem import Problem

_TOLERANCE = 1e-6
_ROUNDING = 4 * np.finfo(float).eps  # relative to the weights that are added up


@dataclass(frozen=True)
class Found:
    """A world, with for each variable its part of the gap, and whether its component is worth a search."""

    states: Ints
    gaps: Floats  # inf in a component whose hard terms are broken
    pending: Bools


def _by_component(problem: Problem, parts: Floats) -> Floats:
    return np.asarray(np.bincount(problem.components, parts), float)


def _scores(problem: Problem, states: Ints) -> Floats:
    """Each component's score."""
    parts = problem.unary[problem.offsets[:-1] + states]
    for terms in problem.terms:
        held = terms.take(problem.holds(terms.literals, states))
        parts = parts + np.bincount(problem.variables_of(held.literals[:, 0]), held.weights, problem.count)
    return _by_component(problem, parts)


def _gaps(bounds: Floats, scores: Floats) -> Floats:
    """How far the bounds are above the scores; 0 where rounding explains the difference."""
    gaps = bounds - scores
    return np.where(gaps <= _TOLERANCE + _ROUNDING * np.abs(bounds), 0, gaps)


def _spread(problem: Problem, gaps: Floats) -> Floats:
    """Each component's gap in equal parts over its variables."""
    return (gaps / np.bincount(problem.components))[problem.components]


def _better(problem: Problem, states: Ints, others: Ints) -> Ints:
    """The better of two worlds, component by component."""
    return np.where((_scores(problem, others) > _scores(problem, states))[problem.components], others, states)


def relaxed(problem: Problem, budget: highs.Budget) -> Found:
    """Round the linear relaxation, which proves the components on which it is integral."""
    program = encode(problem)
    relaxation = highs.relax(program, budget) if budget.seconds else highs.Relaxation(None, None, cut_short=True)
    states = first_maxima(problem.unary, problem.offsets) - problem.offsets[:-1]
    if relaxation.x is not None:
        states = _better(problem, states, program.rounded(relaxation.x, problem))
    bounds = _by_component(problem, program.bounds(np.zeros(len(program.upper))))
    if relaxation.duals is not None:
        bounds = np.fmin(bounds, _by_component(problem, program.bounds(relaxation.duals)))
    gaps = _spread(problem, _gaps(bounds, _scores(problem, states)))
    # A search starts with the same relaxation, so if that was too much it can only help to find an allowed world.
    return Found(states, gaps, np.isinf(gaps) if relaxation.cut_short else gaps > 0)


def searched(problem: Problem, start: Found, budget: highs.Budget) -> Found:
    """Improve on a world and its gap by branch and bound."""
    if not budget.seconds:
        return start
    program = encode(problem)
    states, gap = start.states, start.gaps.sum()
    known = problem.score(states) + gap if np.isfinite(gap) else program.bounds(np.zeros(len(program.upper))).sum()
    for careful in (False, True):
        search = highs.search(program, budget, careful=careful)
        if search.x is not None:
            states = _better(problem, states, program.rounded(search.x, problem))
        score = problem.score(states)
        refuted = score > search.bound + _TOLERANCE + _ROUNDING * np.abs(program.gains).sum()
        gap = _gaps(np.array(known if refuted else min(known, search.bound)), np.array(score))
        if not gap or search.cut_short:
            break
    return Found(states, np.full(problem.count, gap / problem.count), np.zeros(problem.count, bool))
