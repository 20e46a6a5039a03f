"""Run chains until each component's estimates settle, and say which did not."""

from __future__ import annotations

import time
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.backends.gibbs.diagnostics import (
    BATCHES,
    Batch,
    Estimate,
    accepted_error,
    aimed_error,
    estimate,
    imprecise,
    kept_few,
)
from smln.backends.protocol import Request, Sampling
from smln.backends.shares import cheapest
from smln.progress import current_progress

_FIRST_BATCH_SWEEPS = 8
_PILOT_BATCHES = 5
_PILOT_BATCH_SWEEPS = 4
# Work is in entries read, by all chains together.
_STEP_WORK = 50_000_000  # a deadline or Ctrl-C is heard after this much
_LEAST_WORK = 200_000_000
_MOST_WORK = 2_000_000_000  # after this, only the components that promise to settle go on
_MOST_PROMISING_WORK = 20_000_000_000
_FEWEST_SWEEPS = (48, 2_000)
_SWEEP_CAPS = (240, 1_000_000)


class Chains(Protocol):
    owners: Ints  # each cell's component
    work: Floats  # for one sweep of each component

    def focus(self, cells: Bools) -> None:
        """Spend more of each later sweep on these cells, if that is possible."""

    def advance(self, chain: int, sweeps: int, active: Bools) -> Floats:
        """Sweep the active components, and return the sum over the sweeps of each cell's estimate."""


@dataclass(frozen=True)
class Sampled:
    means: Floats
    unsettled: Bools
    sampling: Sampling


def generators(request: Request, chains: int) -> list[np.random.Generator]:
    return [np.random.default_rng([request.seed % 2**64, chain]) for chain in range(request.chains or chains)]


def _batch(chains: Chains, count: int, sweeps: int, active: Bools, pool: Executor, deadline: float) -> Batch:
    """At least one sweep, and no more than these."""
    step, cells = max(2, int(_STEP_WORK / (count * chains.work[active].sum()))), active[chains.owners]
    sums, done = np.zeros((count, np.count_nonzero(cells)), np.float32), 0
    while not done or (done < sweeps and time.monotonic() < deadline):
        length = min(step, sweeps - done)
        for chain, tally in enumerate(pool.map(chains.advance, range(count), [length] * count, [active] * count)):
            sums[chain] += tally[cells]
        done += length
    return Batch(sums, done)


def sample(chains: Chains, count: int, request: Request, pool: Executor, deadline: float) -> Sampled:
    """Sweep `count` chains. Without a number of sweeps, a component drops out as soon as it is precise."""
    began, owners, active = time.monotonic(), chains.owners, np.ones(len(chains.work), bool)
    means, errors, r_hats = np.zeros(len(owners)), np.full(len(owners), np.inf), np.full(len(owners), np.inf)
    fewest = request.sweeps or np.clip(_LEAST_WORK / (count * chains.work.sum()), *_FEWEST_SWEEPS)
    batches: list[Batch] = []
    length, done, work, updates = min(_FIRST_BATCH_SWEEPS, max(1, int(fewest) // BATCHES)), 0, 0.0, 0
    unlimited = request.sweeps is None and request.time_limit is None
    if request.sweeps is None:
        pilot = [_batch(chains, count, _PILOT_BATCH_SWEEPS, active, pool, deadline) for _ in range(_PILOT_BATCHES)]
        chains.focus(imprecise(estimate(pilot), accepted_error(len(owners))))
    while active.any():
        batches, length = kept_few(batches, length)
        sweeps = length if request.sweeps is None else min(length, request.sweeps - done)
        batches.append(_batch(chains, count, sweeps, active, pool, deadline))
        cells, sweeps = np.flatnonzero(active[owners]), batches[-1].sweeps
        done, updates = done + sweeps, updates + count * sweeps * len(cells)
        work += count * sweeps * chains.work[active].sum()
        current_progress().advance(int(min(work, _MOST_WORK)), _MOST_WORK)
        last = done == request.sweeps or time.monotonic() >= deadline
        last |= unlimited and done >= _SWEEP_CAPS[1]
        if done < fewest and not last:
            continue
        found = estimate(batches)
        means[cells] = found.mean
        if found.std_error is not None and found.r_hat is not None:
            errors[cells], r_hats[cells] = found.std_error, found.r_hat
        if last:
            break
        chains.focus(errors > accepted_error(len(owners)))
        active = np.bincount(owners[cells], imprecise(found, aimed_error(len(owners))), len(active)) > 0
        if unlimited and done >= _SWEEP_CAPS[0] and work >= _MOST_WORK:
            needed = count * done * chains.work * _shortfalls(errors, r_hats, owners, len(active))
            active = cheapest(np.where(active, needed, np.inf), _MOST_PROMISING_WORK - work)
        if not (kept := active[owners[cells]]).all():
            batches = [Batch(batch.sums[:, kept], batch.sweeps) for batch in batches]
    return _verdict(Estimate(means, r_hats, errors), owners, updates, time.monotonic() - began)


def _shortfalls(errors: Floats, r_hats: Floats, owners: Ints, components: int) -> Floats:
    """How many times as long again each component must run to settle; inf if its chains disagree."""
    stuck, worst = imprecise(Estimate(errors, r_hats, errors), np.inf), np.zeros(components)
    np.maximum.at(worst, owners, np.where(stuck, np.inf, errors))
    return np.asarray(np.maximum((worst / accepted_error(len(owners))) ** 2 - 1, 1 / BATCHES))


def _verdict(found: Estimate, owners: Ints, updates: int, seconds: float) -> Sampled:
    # A cell that is stuck misleads all those that depend on it.
    stuck = np.bincount(owners, imprecise(found, np.inf)) > 0
    sampling = Sampling(updates, seconds, _largest(found.r_hat), _largest(found.std_error))
    return Sampled(found.mean, stuck[owners] | imprecise(found, accepted_error(len(owners))), sampling)


def _largest(values: Floats | None) -> float | None:
    return float(values.max()) if values is not None and np.isfinite(values).all() else None
