"""The two stages of proving a batch. Every world that HiGHS offers is scored on the problem itself."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from smln.arrays import Bools, Floats, Ints, first_maxima
from smln.backends.ilp import highs
from smln.backends.ilp.encoding import encode
from smln.backends.ilp.program import Program
from smln.graph.problem import Problem

_CYCLES_WORTH_CUTTING = 40
_CUTTING_ROUNDS, _CUTTING_WORK = 60, 2e9  # work is iterations times entries
_PROGRESS, _PATIENCE = 0.005, 3  # the share of the gap that a round should close, and how many in a row may fail to
_MOST_SEARCHED_ENTRIES = 100_000
_TOLERANCE = 1e-6
_ROUNDING = 4 * np.finfo(float).eps  # relative to the weights that are added up


@dataclass(frozen=True)
class Found:
    """A world, with for each variable its part of the gap, and whether its component is worth a search."""

    states: Ints
    gaps: Floats  # inf in a component whose hard terms are broken
    pending: Bools

    def take(self, variables: Ints) -> Found:
        return Found(self.states[variables], self.gaps[variables], self.pending[variables])

    def put(self, variables: Ints, part: Found) -> None:
        self.states[variables], self.gaps[variables], self.pending[variables] = part.states, part.gaps, part.pending


def by_component(problem: Problem, parts: Floats) -> Floats:
    return np.asarray(np.bincount(problem.components, parts), float)


def scores_of(problem: Problem, states: Ints) -> Floats:
    """Each component's score."""
    parts = problem.unary[problem.offsets[:-1] + states]
    for terms in problem.terms:
        held = terms.take(problem.holds(terms.literals, states))
        parts = parts + np.bincount(problem.variables_of(held.literals[:, 0]), held.weights, problem.count)
    return by_component(problem, parts)


def gaps_between(bounds: Floats, scores: Floats) -> Floats:
    """How far the bounds are above the scores; 0 where rounding explains the difference."""
    gaps = bounds - scores
    return np.where(gaps <= _TOLERANCE + _ROUNDING * np.abs(bounds), 0, gaps)


def spread(problem: Problem, gaps: Floats) -> Floats:
    """Each component's gap in equal parts over its variables."""
    return (gaps / np.bincount(problem.components))[problem.components]


def better(problem: Problem, states: Ints, others: Ints) -> Ints:
    """The better of two worlds, component by component."""
    return np.where((scores_of(problem, others) > scores_of(problem, states))[problem.components], others, states)


def relaxed(problem: Problem, budget: highs.Budget) -> Found:
    """Round the linear relaxation, which proves the components on which it is integral."""
    program = encode(problem)
    relaxation = highs.relax(program, budget) if budget.seconds else highs.Relaxation(None, None, cut_short=True)
    states = first_maxima(problem.unary, problem.offsets) - problem.offsets[:-1]
    if relaxation.x is not None:
        states = better(problem, states, program.rounded(relaxation.x, problem))
    bounds = by_component(problem, program.bounds(np.zeros(len(program.upper))))
    if relaxation.duals is not None:
        bounds = np.fmin(bounds, by_component(problem, program.bounds(relaxation.duals)))
    gaps = spread(problem, gaps_between(bounds, scores_of(problem, states)))
    # A search starts with the same relaxation, so if that was too much it can only help to find an allowed world.
    return Found(states, gaps, np.isinf(gaps) if relaxation.cut_short else gaps > 0)


def _tightened(
    problem: Problem, program: Program, states: Ints, bound: float, budget: highs.Budget
) -> tuple[Program, Ints, float]:
    """Add cycle inequalities while they help. Returns the program with them, a world and a bound."""
    from smln.backends.ilp.cycles import Cycles, with_rows  # loads scipy

    cycles, relaxation, work, stalled = Cycles(program, problem), None, 0, 0
    rows = cycles.products
    for _ in range(_CUTTING_ROUNDS):
        program = with_rows(program, rows)
        relaxation = highs.relax(program, budget, relaxation)
        if relaxation.x is None or relaxation.duals is None:
            break
        states = better(problem, states, program.rounded(relaxation.x, problem))
        before, bound = bound, min(bound, program.bounds(relaxation.duals).sum())
        gap = bound - problem.score(states)
        stalled = stalled + 1 if before - bound < _PROGRESS * gap else 0
        work += (len(program.gains) // 10 + relaxation.pivots) * len(program.columns)
        if (
            relaxation.cut_short
            or work > _CUTTING_WORK * budget.effort**0.5
            or stalled > _PATIENCE
            or gap <= _TOLERANCE
        ):
            break
        if not (rows := cycles.violated(relaxation.x)).shape[0]:
            break
    return program, states, bound


def searched(problem: Problem, start: Found, budget: highs.Budget) -> Found:
    """Improve on a world and its gap by branch and bound."""
    if not budget.seconds:
        return start
    program = encode(problem)
    states, gap = start.states, start.gaps.sum()
    known = problem.score(states) + gap if np.isfinite(gap) else program.bounds(np.zeros(len(program.upper))).sum()
    if len(program.pairs) >= problem.count + _CYCLES_WORTH_CUTTING:
        program, states, known = _tightened(problem, program, states, known, budget)
    gap = gaps_between(np.array(known), np.array(problem.score(states)))
    # The root of a search cannot be cut short by counting, and on a large program it alone takes minutes.
    hopeless = budget.counted and np.isfinite(gap) and len(program.columns) > _MOST_SEARCHED_ENTRIES
    for careful in (False, True) if gap and not hopeless else ():
        search = highs.search(program, budget, careful=careful)
        if search.x is not None:
            states = better(problem, states, program.rounded(search.x, problem))
        score = problem.score(states)
        refuted = score > search.bound + _TOLERANCE + _ROUNDING * np.abs(program.gains).sum()
        gap = gaps_between(np.array(known if refuted else min(known, search.bound)), np.array(score))
        if not gap or search.cut_short:
            break
    return Found(states, np.full(problem.count, gap / problem.count), np.zeros(problem.count, bool))
