"""Exact expectations on one structure, again and again as the weights change."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from smln.arrays import Floats, starts_of
from smln.backends.exact.factors import shortened
from smln.backends.exact.ordering import find_order
from smln.backends.exact.tree import MOST_ENTRIES, JunctionTree, below_best
from smln.backends.moments import Moments
from smln.backends.protocol import Unsolved
from smln.graph.problem import Problem

_TYPICAL_CALLS = 50
_SECONDS_A_SLOT = 2e-8
_SECONDS_A_TERM = 1e-8


class _Linked:
    """A problem in which every variable is in some term."""

    def __init__(self, problem: Problem, threads: int) -> None:
        self._short = short = shortened(problem)
        order = find_order(short)
        if order.entries.sum() > MOST_ENTRIES:
            size = np.count_nonzero(problem.components == order.entries.argmax())
            raise Unsolved(f"the model is too wide for exact learning; its widest component has {size:,} variables")
        self.tree = JunctionTree(short, order, np.arange(short.count), threads, _TYPICAL_CALLS)
        self._tags = np.concatenate([terms.tags for terms in short.terms if terms.tags is not None])
        self._starts = starts_of(np.array([len(terms) for terms in problem.terms]))

    def moments(self, unary: Floats, weights: Sequence[Floats]) -> Moments:
        padded = np.pad(unary, (0, len(self._short.unary) - len(unary)))
        beliefs = self.tree.beliefs(padded, np.concatenate([*weights, [-np.inf]])[self._tags])
        terms = np.empty(self._starts[-1] + 1)
        terms[self._tags] = beliefs.terms
        return Moments(beliefs.slots[: len(unary)], tuple(np.split(terms, self._starts[1:])[:-1]), beliefs.log_z)


class ExactMoments:
    """A `MomentSource`. Raises `Unsolved` if the problem is too wide. `seconds` is an estimate for one call."""

    def __init__(self, problem: Problem, threads: int = 1) -> None:
        linked = np.zeros(problem.count, bool)
        for terms in problem.terms:
            linked[problem.variables_of(terms.literals)] = True
        self._lone = Problem(starts_of(problem.sizes[~linked]), np.zeros(0))
        self._lone_slots, self._linked_slots = (problem.slots_in(np.flatnonzero(mask)) for mask in (~linked, linked))
        self._linked = _Linked(problem.select(np.flatnonzero(linked)), threads) if linked.any() else None
        self.seconds = len(problem.unary) * _SECONDS_A_SLOT + sum(map(len, problem.terms)) * _SECONDS_A_TERM
        if self._linked is not None:
            self.seconds += self._linked.tree.seconds

    def moments(self, unary: Floats, weights: Sequence[Floats]) -> Moments:
        """Raises `Infeasible` if no world is allowed."""
        scores, log_z = below_best(unary[self._lone_slots], self._lone)
        masses = np.exp(scores)
        totals = np.add.reduceat(masses, self._lone.offsets[:-1])
        log_z += float(np.log(totals).sum())
        slots = np.empty(len(unary))
        slots[self._lone_slots] = masses / np.repeat(totals, self._lone.sizes)
        if self._linked is None:
            return Moments(slots, (), log_z)
        linked = self._linked.moments(unary[self._linked_slots], weights)
        assert linked.log_z is not None
        slots[self._linked_slots] = linked.slots
        return Moments(slots, linked.terms, log_z + linked.log_z)
