"""Stronger moves, for the components that single-site sweeps cannot settle."""

from __future__ import annotations

import time
from concurrent.futures import Executor

import numpy as np

from smln.arrays import Bools, Floats
from smln.backends.gibbs import blocks
from smln.backends.gibbs.block_draws import add_marginals, draw_block, scratch_for
from smln.backends.gibbs.covers import elimination_order
from smln.backends.gibbs.diagnostics import Batch, Estimate, accepted_error, aimed_error, estimate, imprecise, kept_few
from smln.backends.gibbs.ensemble import Ensemble
from smln.backends.gibbs.findings import NO_WORLD, Findings, in_components, nothing_found
from smln.backends.gibbs.rung_draws import could_underflow
from smln.backends.gibbs.tables import factors_of
from smln.backends.protocol import Unsolved
from smln.graph.problem import Problem
from smln.progress import current_progress

_WHOLE_BUCKET = 2**21
_WHOLE_ENTRIES = 12_000_000

_TEMPERED_CHAINS = 4
_UNTEMPERED_CHAINS = 16  # nothing but their spread starts shows that these have missed no mode
_TEMPERED_NANOSECONDS = 60e9
_UNTEMPERED_NANOSECONDS = 30e9
_TUNING_SWEEPS = (8, 8, 16, 32, 64, 128)
_HARDENING_SWEEPS = 48
_FIRST_BATCH_SWEEPS = 16
_FEWEST_SWEEPS = 128
_FEWEST_TEMPERED_SWEEPS = 1_000
_FEWEST_ARRIVALS = 40
_CHECKING_ERROR = 0.01  # enough to tell whether an earlier answer missed a mode


def in_one_block(problem: Problem) -> Findings:
    """A component that fits in one block needs no chain: its distribution given the rest is its marginal."""
    factors, found = factors_of(problem), nothing_found(problem)
    best = elimination_order(problem)
    order = blocks.outside_in(factors, np.arange(problem.count)) if best is None else np.argsort(best.steps)
    sizes = blocks.bucket_sizes(factors, order, _WHOLE_BUCKET)
    entries = np.bincount(problem.components, np.where(sizes > 0, sizes, np.inf))
    ranked, fits = np.argsort(entries, kind="stable"), np.empty(len(entries), bool)
    fits[ranked] = np.cumsum(entries[ranked]) <= _WHOLE_ENTRIES + 4 * len(problem.unary)
    if not fits.any():
        return found
    try:
        block = blocks.block_of(factors, order[fits[problem.components[order]]], _WHOLE_BUCKET, 5 * _WHOLE_ENTRIES)
    except blocks.TooLarge:
        return found
    world, scratch, totals = np.zeros(problem.count, np.int32), scratch_for([block]), np.zeros(len(problem.unary))
    draw_block(factors, block, np.full(len(fits), np.inf), fits, world, scratch, 0)
    if np.isneginf(scratch[1, block.entry_starts[:-1][block.separators[:, 0] < 0]]).any():
        raise Unsolved(NO_WORLD)
    add_marginals(factors, block, fits, scratch, totals)
    found.record(block.inside, Estimate(totals, np.ones(len(totals)), np.zeros(len(totals))), ~block.inside)
    return found


class BlockRun:
    """An ensemble on one problem. Each component is sampled until it settles, or the work or the time runs out."""

    def __init__(self, problem: Problem, seed: int, tempered: bool, pool: Executor, deadline: float) -> None:
        """Raises `TooLarge`."""
        self._problem, self._tempered, self._pool, self._deadline = problem, tempered, pool, deadline
        self._chains = _TEMPERED_CHAINS if tempered else _UNTEMPERED_CHAINS
        factors = factors_of(problem)
        if tempered and could_underflow(factors):
            raise blocks.TooLarge
        self._ensemble = Ensemble(problem, factors, seed, self._chains, tempered)
        self._cap = _TEMPERED_NANOSECONDS if tempered else _UNTEMPERED_NANOSECONDS
        self._found, self._spent = nothing_found(problem), 0

    def until_settled(self, capped: bool, earlier: Floats) -> Findings:
        """`earlier` has the slots' settled values, or nan. A component that bears them out is left unanswered."""
        ensemble = self._ensemble
        fewest = _FEWEST_TEMPERED_SWEEPS if self._tempered else _FEWEST_SWEEPS
        if capped and 2 * fewest * ensemble.nanoseconds > self._cap:
            return self._found
        self._warm_up()
        batches: list[Batch] = []
        length, done = _FIRST_BATCH_SWEEPS, 0
        allowed_since = np.full(len(ensemble.active), np.inf)
        while ensemble.active.any():
            batches, length = kept_few(batches, length)
            allowed_since = np.where(ensemble.allowed.all(axis=0), np.minimum(allowed_since, done), np.inf)
            batches.append(self._sample(length))
            done += batches[-1].sweeps
            last = time.monotonic() >= self._deadline or (
                capped and self._spent + length * ensemble.nanoseconds > self._cap
            )
            if last or done >= fewest:
                self._retire(estimate(batches), allowed_since <= batches[0].sweeps, earlier, last)
        return self._found

    def _warm_up(self) -> None:
        if not self._tempered:
            self._ensemble.harden(_HARDENING_SWEEPS, self._pool, self._deadline)
            return
        for sweeps in _TUNING_SWEEPS:
            self._ensemble.retune(self._sample(sweeps).sweeps)

    def _sample(self, sweeps: int) -> Batch:
        started, ensemble = time.perf_counter(), self._ensemble
        batch = ensemble.sample(sweeps, self._pool, self._deadline)
        self._spent += batch.sweeps * ensemble.nanoseconds
        self._found.seconds += time.perf_counter() - started
        self._found.updates += batch.sweeps * self._chains * int(ensemble.active[self._problem.components].sum())
        current_progress().advance(int(min(self._spent, self._cap)), int(self._cap))
        return batch

    def _retire(self, found: Estimate, allowed_early: Bools, earlier: Floats, last: bool) -> None:
        """Record the components that have settled, or all if this is the last chance, and switch them off."""
        problem, ensemble = self._problem, self._ensemble

        def variables(error: float) -> Bools:
            return np.logical_or.reduceat(imprecise(found, error), problem.offsets[:-1])

        stuck = ~allowed_early | in_components(problem, variables(np.inf))
        if self._tempered:
            stuck |= ensemble.arrivals < _FEWEST_ARRIVALS
        rough = in_components(problem, variables(aimed_error(problem.count, slow=True)))
        margin = accepted_error(problem.count) + 4 * (0 if found.std_error is None else found.std_error)
        differs = np.logical_or.reduceat(~(np.abs(found.mean - earlier) <= margin), problem.offsets[:-1])
        checked = last | ~(stuck | in_components(problem, variables(_CHECKING_ERROR)))
        borne_out = checked & ~in_components(problem, differs)
        finished = ensemble.active & (last | borne_out | ~(stuck | rough))
        answered = finished & ~borne_out & ensemble.allowed.all(axis=0)
        unsettled = stuck[problem.components] | variables(accepted_error(problem.count))
        self._found.record(answered[problem.components], found, unsettled)
        ensemble.active[finished] = False
