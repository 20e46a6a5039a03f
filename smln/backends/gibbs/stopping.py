"""How long to run single-site sweeps, and what is still in doubt at the end."""

from __future__ import annotations

import numpy as np

from smln.arrays import Bools, Floats
from smln.backends.gibbs import diagnostics
from smln.backends.gibbs.chain import Chain
from smln.backends.gibbs.diagnostics import BATCHES, Batch, Estimate, accepted_error, estimate, imprecise
from smln.backends.gibbs.findings import Findings, in_components, nothing_found
from smln.backends.gibbs.starts import allowed_chains, start_chains
from smln.backends.gibbs.sweeper import Sweeper
from smln.graph.problem import Problem
from smln.progress import current_progress

_FIRST_BATCH_SWEEPS = 8
_FEWEST_SWEEPS = 500

_WORK_CAP = 20_000_000_000  # cells and entries read, by all chains together
_LOWEST_SWEEP_CAP = 10_000
_HIGHEST_SWEEP_CAP = 150_000
_HOPELESS = 2.0  # times the cap: the sweeps that a component seems to need, for it to be given up early

# A scout is a short chain from a fresh start. Once the main chains have settled, a scout that sees what they saw has
# a standard error of 0.03 at most, so one that is this far off has found a region that they never entered.
_SCOUT_DISTANCE = 0.25
_SCOUT_SHARE = 128  # it burns in for, and then samples, one sweep for this many of all the main chains
_SCOUT_WORK = 100_000_000
_FEWEST_SCOUT_SWEEPS = 32
_FEWEST_SCOUTS = 16
_MOST_SCOUTS = 128


class Run:
    """Chains on one problem, sampled once by either public method."""

    def __init__(self, problem: Problem, sweeper: Sweeper, seed: int, chains: int) -> None:
        self._problem, self._sweeper, self._layout, self._seed = problem, sweeper, sweeper.layout, seed
        self._chains = allowed_chains(problem, sweeper, seed, chains)
        self._planned = 0

    def for_sweeps(self, sweeps: int) -> Findings:
        """Exactly this many sweeps of each chain unless time runs out, of which a fifth is burn-in."""
        self._planned = sweeps
        ends = np.unique(np.r_[0, np.linspace(sweeps // 5, sweeps, BATCHES - 1).round().astype(int)])
        batches = []
        for length in np.diff(ends).tolist():
            batches.append(self._sample(self._chains, length))
            if self._sweeper.out_of_time:
                break
        found = estimate(batches)
        return self._findings(found, self._frozen(found))

    def until_settled(self) -> tuple[Findings, Bools]:
        """Sample until most of the problem is settled or hopeless. Also gives the variables worth more sweeps."""
        problem, aim = self._problem, diagnostics.aimed_error(self._problem.count)
        cap = _WORK_CAP // (self._layout.work * len(self._chains))
        self._planned = min(max(cap, _LOWEST_SWEEP_CAP), _HIGHEST_SWEEP_CAP)
        batches: list[Batch] = []
        length, done = _FIRST_BATCH_SWEEPS, 0
        while True:
            batches, length = diagnostics.kept_few(batches, length)
            batches.append(self._sample(self._chains, length))
            done += batches[-1].sweeps
            last = self._sweeper.out_of_time or done >= self._planned
            if done < _FEWEST_SWEEPS and not last:
                continue
            found = estimate(batches)
            rough = self._with_their_components(self._owners(imprecise(found, aim)))
            reachable = accepted_error(problem.count) * np.sqrt(_HOPELESS * self._planned / done)
            hopeless = self._with_their_components(self._owners(imprecise(found, reachable, np.inf)))
            unfinished = rough & ~hopeless & (not last)
            # Starting again on the rest costs less than carrying the others along.
            if 4 * unfinished.sum() <= problem.count:
                stuck = self._owners(imprecise(found, np.inf))
                if not (hopeless | unfinished).all():
                    stuck |= self._disputed(found, done)
                # A variable that is stuck misleads all those that depend on it.
                return self._findings(found, hopeless | unfinished | self._with_their_components(stuck)), unfinished

    def _disputed(self, found: Estimate, sweeps: int) -> Bools:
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
        return self._owners(disputed) | (self._frozen(found) if returned < _FEWEST_SCOUTS else False)

    def _sample(self, chains: list[Chain], sweeps: int) -> Batch:
        total = self._planned * len(self._chains)

        def report() -> None:
            current_progress().advance(min(self._sweeper.sweeps, total), total)

        return Batch(*self._sweeper.sample(chains, sweeps, report))

    def _findings(self, found: Estimate, doubted: Bools) -> Findings:
        findings, cells = nothing_found(self._problem), self._layout.code_of_slot >> 1

        def of_slots(values: Floats | None) -> Floats | None:
            return None if values is None else values[cells]

        by_slot = Estimate(self._layout.slot_values(found.mean), of_slots(found.r_hat), of_slots(found.std_error))
        rough = self._owners(imprecise(found, accepted_error(len(doubted))))
        findings.record(np.ones(len(doubted), bool), by_slot, doubted | rough)
        findings.updates, findings.seconds = self._sweeper.sweeps * self._problem.count, self._sweeper.seconds
        return findings

    def _frozen(self, found: Estimate) -> Bools:
        return self._slot_owners(diagnostics.frozen_slots(self._problem, self._layout.slot_values(found.mean)))

    def _owners(self, cells: Bools) -> Bools:
        return self._slot_owners(cells[self._layout.code_of_slot >> 1])

    def _slot_owners(self, slots: Bools) -> Bools:
        marked = np.zeros(self._problem.count, bool)
        marked[self._problem.variable_of_slot[slots]] = True
        return marked

    def _with_their_components(self, variables: Bools) -> Bools:
        return in_components(self._problem, variables)[self._problem.components]
