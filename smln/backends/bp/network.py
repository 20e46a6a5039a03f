"""The messages on one problem, and what can be read from them."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from smln.arrays import Floats, Ints, first_maxima, owners
from smln.backends.bp import sweeps
from smln.backends.bp.factors import factorise
from smln.backends.bp.passes import LOG_MAX, PLAIN, Scratch, State
from smln.backends.bp.schedule import Schedule
from smln.backends.local_search.moves import inverted
from smln.backends.moments import Moments
from smln.graph.problem import Infeasible, Problem

_SETTLED = 1e-3  # the most that a probability may move in a sweep


def until(time_limit: float | None) -> Callable[[], bool]:
    """A test of whether this many seconds have passed."""
    deadline = np.inf if time_limit is None else time.monotonic() + time_limit
    return lambda: time.monotonic() >= deadline


class Network:
    """Sum-product; or max-product; or with `dual` too, its convergent form, which lowers a bound on the best score."""

    def __init__(self, problem: Problem, schedule: Schedule, *, maximise: bool = False, dual: bool = False) -> None:
        self._problem, self._schedule, self._mode, self._dual = problem, schedule, LOG_MAX if maximise else PLAIN, dual
        self._factors, self._diagrams = factorise(problem)
        self._messages = np.zeros(self._factors.message_starts[-1])
        width, nodes = np.diff(self._factors.message_starts).max(initial=0), self._diagrams.nodes.max(initial=0)
        self._scratch = Scratch(*map(np.zeros, (width, width, 2 * width, 2 * width, nodes, nodes)))
        self.reweigh(problem.unary, [terms.weights for terms in problem.terms])

    def reweigh(self, unary: Floats, weights: Sequence[Floats]) -> None:
        """Go on from the present messages with other weights."""
        flat, vetoed = np.concatenate([np.zeros(0), *weights])[self._factors.terms], np.isneginf(unary)
        self._state = State(flat, self._messages, np.where(vetoed, 0.0, unary), vetoed.astype(np.int32))
        self._floor = -1e3 - float(np.abs(self._state.beliefs).sum() + np.abs(flat).sum(where=np.isfinite(flat)))
        count, self._sweeps = self._problem.count, 0
        updated = np.full(len(self._factors.diagram), -1)
        self._agenda = sweeps.Agenda(updated, np.zeros(count, np.int64), np.ones(len(unary)), np.zeros(count))
        sweeps.prepare(self._factors, self._state, self._agenda.depths)

    def run(self, limit: int, work: float = np.inf, expired: Callable[[], bool] = bool) -> bool:
        """Sweep until nothing moves, and say whether that came within the limits. Work is in entries of messages."""
        schedule = self._schedule
        for _ in range(limit):
            damping = schedule.damping if self._sweeps >= schedule.undamped else 0.0
            step = sweeps.Step(self._mode, self._dual, float(damping), float(schedule.tolerance), self._floor)
            done = sweeps.sweep(
                self._factors, self._diagrams, self._state, self._agenda, self._scratch, step, self._sweeps
            )
            self._sweeps += 1
            work -= done + len(self._factors.scopes) / 20  # looking for the factors that are due is not free
            if not done:
                return True
            if work < 0 or expired():
                break
        return False

    def _beliefs(self) -> tuple[Floats, Floats]:
        """Each slot's log belief less its variable's largest, and those. A veto is a proof, so raises `Infeasible`."""
        beliefs = np.where(self._state.vetoes, -np.inf, self._state.beliefs)
        tops = np.maximum.reduceat(beliefs, self._problem.offsets[:-1])
        if np.isneginf(tops).any():
            raise Infeasible
        return beliefs - tops[self._problem.variable_of_slot], tops

    def _normalised(self) -> tuple[Floats, Floats]:
        beliefs, tops = self._beliefs()
        masses = np.exp(beliefs)
        sums = np.bincount(self._problem.variable_of_slot, masses)
        return masses / sums[self._problem.variable_of_slot], tops + np.log(sums)

    def probabilities(self) -> Floats:
        return self._normalised()[0]

    def leads(self, states: Ints) -> Floats:
        """How far each variable's belief in its state is above its belief in any other."""
        beliefs, chosen = self._beliefs()[0], self._problem.offsets[:-1] + states
        own = np.maximum(beliefs[chosen], self._floor)
        beliefs[chosen] = -np.inf
        return np.asarray(own - np.maximum.reduceat(beliefs, self._problem.offsets[:-1]))

    def moving(self, before: Floats) -> Ints:
        """The variables whose probabilities are no longer these."""
        return np.unique(self._problem.variable_of_slot[np.abs(self.probabilities() - before) > _SETTLED])

    def _totals(self, state: State) -> tuple[Floats, Floats]:
        logs, held = np.zeros(len(self._factors.diagram)), np.zeros(len(self._factors.terms))
        sweeps.totals(self._mode, self._factors, self._diagrams, state, self._scratch, logs, held)
        if np.isneginf(logs).any():
            raise Infeasible
        return logs, held

    def moments(self) -> Moments:
        """For sums: the beliefs, and Bethe's estimate of log Z."""
        slots, own = self._normalised()
        logs, held = self._totals(
            self._state._replace(beliefs=self._state.beliefs - np.repeat(own, self._problem.sizes))
        )
        ends = np.cumsum([len(terms) for terms in self._problem.terms], dtype=np.int64)
        return Moments(slots, tuple(np.split(held, ends)[:-1]), float(own.sum() + logs.sum()))

    def bounds(self) -> Floats:
        """For maxima: a part for each variable, such that no world of a component scores more than their sum.

        The messages move score between factors and variables and change no world's total. So the sum of each one's
        best is a bound, whether or not they have converged.
        """
        tops, firsts = self._beliefs()[1], self._factors.scopes[self._factors.scope_starts[:-1]]
        logs, _ = self._totals(self._state._replace(beliefs=np.zeros_like(self._state.beliefs)))
        return tops + np.bincount(firsts, logs, self._problem.count)

    @cached_property
    def _decoding_order(self) -> Ints:
        factors, count = self._factors, len(self._factors.diagram)
        starts, members = inverted(factors.scopes, self._problem.count)
        around, order = owners(np.diff(factors.scope_starts))[members], np.empty(count, np.int64)
        sweeps.breadth_first(factors, starts, around, np.zeros(count, bool), np.zeros(self._problem.count, bool), order)
        return order

    def decode(self) -> Ints:
        """A world that agrees with the beliefs: the best one, after max-product on a tree."""
        offsets, states = self._problem.offsets, np.full(self._problem.count, -1)
        favourites = first_maxima(self._beliefs()[0], offsets) - offsets[:-1]
        sweeps.decode(self._factors, self._diagrams, self._state, self._scratch, self._decoding_order, states)
        return np.where(states < 0, favourites, states)
