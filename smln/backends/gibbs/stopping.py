"""How long to sample, and what is still in doubt at the end."""

from __future__ import annotations

import itertools
from dataclasses import dataclass

import numpy as np

from smln.arrays import Bools, Ints
from smln.backends.gibbs.chain import Chain
from smln.backends.gibbs.diagnostics import Batch, Estimate, estimate, frozen_slots
from smln.backends.gibbs.starts import start_chains
from smln.backends.gibbs.sweeper import Sweeper
from smln.backends.protocol import Unsolved
from smln.graph.problem import Problem
from smln.progress import current_progress

_AIMED_ERROR = 0.0025
_ACCEPTED_ERROR = 0.005
_ACCEPTED_R_HAT = 1.05

_BATCHES = 10
_FIRST_BATCH_SWEEPS = 8
_FEWEST_SWEEPS = 1_000

_WORK_CAP = 20_000_000_000  # cells and entries read, by all chains together
_LOWEST_SWEEP_CAP = 5_000
_HIGHEST_SWEEP_CAP = 600_000

# A scout is a short chain from a fresh start. Once the main chains have settled, a scout that sees what they saw has
# a standard error of 0.03 at most, so one that is this far off has found a region that they never entered.
_SCOUT_DISTANCE = 0.25
_SCOUT_SHARE = 128  # it burns in for, and then samples, one sweep for this many of all the main chains
_SCOUT_WORK = 100_000_000
_FEWEST_SCOUT_SWEEPS = 32
_FEWEST_SCOUTS = 16
_MOST_SCOUTS = 128


@dataclass(frozen=True)
class Outcome:
    estimate: Estimate
    unsettled: Ints


def _imprecise(found: Estimate, error: float) -> Bools:
    if found.r_hat is None or found.std_error is None:
        return np.ones(len(found.mean), bool)
    return (found.r_hat > _ACCEPTED_R_HAT) | (found.std_error > error)


class Run:
    """Chains on one problem, sampled once by either public method."""

    def __init__(self, problem: Problem, sweeper: Sweeper, seed: int, chains: int) -> None:
        self._problem, self._sweeper, self._layout, self._seed = problem, sweeper, sweeper.layout, seed
        # Hard rules are often easy to meet from a corner, so the corners are tried even for one chain.
        has_counted_terms = bool(self._layout.counted_codes)
        started = start_chains(problem, sweeper, seed, range(max(chains, 3) if has_counted_terms else chains))
        allowed = [chain for chain in started if chain.is_allowed(self._layout)]
        if not allowed:
            raise Unsolved("the sampler found no world that keeps every hard rule")
        self._chains = started[:chains]
        for chain, donor in zip(self._chains, itertools.cycle(allowed)):
            if not chain.is_allowed(self._layout):
                chain.move_to(donor)
        self._planned = 0

    def for_sweeps(self, sweeps: int) -> Outcome:
        """Exactly this many sweeps of each chain unless time runs out, of which a fifth is burn-in."""
        self._planned = sweeps
        ends = np.unique(np.r_[0, np.linspace(sweeps // 5, sweeps, _BATCHES - 1).round().astype(int)])
        batches = []
        for length in np.diff(ends).tolist():
            batches.append(self._sample(self._chains, length))
            if self._sweeper.out_of_time:
                break
        found = estimate(batches)
        return Outcome(found, self._variables(_imprecise(found, _ACCEPTED_ERROR), self._frozen(found)))

    def until_settled(self, capped: bool) -> Outcome:
        """Sample until the errors are small and no scout disagrees, or time runs out, or the cap on work is reached."""
        cap = _WORK_CAP // (self._layout.work * len(self._chains))
        self._planned = min(max(cap, _LOWEST_SWEEP_CAP), _HIGHEST_SWEEP_CAP)
        batches: list[Batch] = []
        length, done, next_check = _FIRST_BATCH_SWEEPS, 0, _FEWEST_SWEEPS
        while True:
            if len(batches) == _BATCHES:
                batches = [early + late for early, late in zip(batches[::2], batches[1::2], strict=True)]
                length *= 2
            batches.append(self._sample(self._chains, length))
            done += batches[-1].sweeps
            last = self._sweeper.out_of_time or (capped and done >= self._planned)
            if done < next_check and not last:
                continue
            found = estimate(batches)
            if last or not _imprecise(found, _AIMED_ERROR).any():
                outcome = self._scouted(found, done)
                if last or not len(outcome.unsettled):
                    return outcome
                next_check = 4 * done

    def _scouted(self, found: Estimate, sweeps: int) -> Outcome:
        """Chains can agree by luck, each held in the same mode, so more starts are tried before they are believed."""
        length = max(sweeps * len(self._chains) // _SCOUT_SHARE, _FEWEST_SCOUT_SWEEPS)
        count = min(max(_SCOUT_WORK // (2 * length * self._layout.work), _FEWEST_SCOUTS), _MOST_SCOUTS)
        disputed, returned = np.zeros(self._layout.cells, bool), 0
        for first in range(len(self._chains), len(self._chains) + count, 4):
            if self._sweeper.out_of_time:
                break
            started = start_chains(self._problem, self._sweeper, self._seed, range(first, first + 4))
            scouts = [chain for chain in started if chain.is_allowed(self._layout)]
            if not scouts:
                break
            self._sample(scouts, length)
            if (seen := self._sample(scouts, length)).sweeps == length:
                disputed |= (np.abs(seen.means - found.mean) > _SCOUT_DISTANCE).any(axis=0)
                returned += len(scouts)
        frozen = self._frozen(found) if returned < _FEWEST_SCOUTS else np.False_
        # A variable that is stuck misleads all those that depend on it.
        stuck = self._variables(disputed | _imprecise(found, np.inf), frozen)
        if len(stuck):
            components = self._problem.components
            stuck = np.flatnonzero(np.isin(components, components[stuck]))
        return Outcome(found, np.union1d(stuck, self._variables(_imprecise(found, _ACCEPTED_ERROR), np.False_)))

    def _sample(self, chains: list[Chain], sweeps: int) -> Batch:
        total = self._planned * len(self._chains)

        def report() -> None:
            current_progress().advance(min(self._sweeper.sweeps, total), total)

        return Batch(*self._sweeper.sample(chains, sweeps, report))

    def _frozen(self, found: Estimate) -> Bools:
        return frozen_slots(self._problem, self._layout.slot_values(found.mean))

    def _variables(self, cells: Bools, slots: Bools | np.bool_) -> Ints:
        """The variables that own any of these cells or slots."""
        marked = np.zeros(self._problem.count, bool)
        marked[self._problem.variable_of_slot[cells[self._layout.code_of_slot >> 1] | slots]] = True
        return np.flatnonzero(marked)
