"""What the chains have seen, kept as a few batches of sweeps, and how far it can be trusted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from smln.arrays import Bools, Floats
from smln.graph.problem import Problem

ACCEPTED_ERROR = 0.004
BATCHES = 10

_ACCEPTED_ERROR_OF_MANY = 0.005
_AIMED_ERROR = 0.0025
_AIMED_SLOW_ERROR = 0.0033
_ACCEPTED_R_HAT = 1.05
_MANY_VARIABLES = 1_000
_NEVER_SEEN = 1e-3
_OUTWEIGHED = 5.0  # in log odds: a state this far behind in every world has a probability below 0.007


@dataclass(frozen=True)
class Batch:
    sums: Floats  # of each cell's chances, with a row for each chain
    sweeps: int

    def __add__(self, other: Batch) -> Batch:
        return Batch(self.sums + other.sums, self.sweeps + other.sweeps)

    @property
    def means(self) -> Floats:
        return self.sums / np.float32(self.sweeps)


@dataclass(frozen=True)
class Estimate:
    """For each cell. The last two are None if there were too few sweeps to tell."""

    mean: Floats
    r_hat: Floats | None = None
    std_error: Floats | None = None


def kept_few(batches: list[Batch], length: int) -> tuple[list[Batch], int]:
    """(the batches, joined in pairs if there are too many; the length of the next)."""
    if len(batches) < BATCHES:
        return batches, length
    return [early + late for early, late in zip(batches[::2], batches[1::2], strict=True)], 2 * length


def accepted_error(variables: int) -> float:
    """The largest of many noisy estimates is well above the true error, so it needs less of a margin."""
    return _ACCEPTED_ERROR_OF_MANY if variables >= _MANY_VARIABLES else ACCEPTED_ERROR


def aimed_error(variables: int, slow: bool = False) -> float:
    """The largest estimated standard error at which to stop early."""
    if variables >= _MANY_VARIABLES:
        return _ACCEPTED_ERROR_OF_MANY
    return _AIMED_SLOW_ERROR if slow else _AIMED_ERROR


def imprecise(found: Estimate, error: float, r_hat: float = _ACCEPTED_R_HAT) -> Bools:
    if found.r_hat is None or found.std_error is None:
        return np.ones(len(found.mean), bool)
    return (found.r_hat > r_hat) | (found.std_error > error)


def _squared_error(batches: list[Batch], mean: Floats) -> Floats:
    """Of the overall mean, if each chain's batches were independent of each other."""
    squares = np.zeros_like(mean)
    for batch in batches:
        deviations = batch.means - mean
        squares += batch.sweeps * np.einsum("ij,ij->j", deviations, deviations)
    chains = len(batches[0].sums)
    return squares / ((chains * len(batches) - 1) * chains * sum(batch.sweeps for batch in batches))


def estimate(batches: list[Batch]) -> Estimate:
    """Means, split R-hat and batch-means standard errors. The first batch is burn-in, unless little came after it."""
    kept = batches[1:] if sum(batch.sweeps for batch in batches[1:]) >= batches[0].sweeps else batches
    if len(kept) < 4:
        return Estimate(sum(kept[1:], kept[0]).means.mean(axis=0).clip(0, 1))
    halves = [sum(half[1:], half[0]) for half in (kept[: len(kept) // 2], kept[len(kept) // 2 :])]
    mean = (halves[0] + halves[1]).means.mean(axis=0).clip(0, 1)
    half_means = np.concatenate([half.means for half in halves])
    between = half_means.var(axis=0, ddof=1)
    # A cell is 0 or 1, so its mean gives its variance. One flip's worth more keeps frozen chains finite.
    within = np.abs(half_means * (1 - half_means)).mean(axis=0) + 1 / halves[0].sweeps
    # Short batches understate the error of slow chains, and the halves show it.
    # Among many cells, chance alone spreads some halves widely.
    by_halves = between / len(half_means) / (2 if len(mean) >= _MANY_VARIABLES else 1)
    squared_error = np.maximum(_squared_error(kept, mean), by_halves)
    return Estimate(mean, np.sqrt(1 + between / within), np.sqrt(squared_error))


def frozen_slots(problem: Problem, values: Floats) -> Bools:
    """Slots that were hardly ever in reach, though their own scores do not rule them out whatever the neighbours do."""
    unseen = values < _NEVER_SEEN
    if not unseen.any():
        return unseen
    pull = np.zeros(problem.count)
    for terms in problem.terms:
        variables = problem.variables_of(terms.literals).ravel()
        pull += np.bincount(variables, np.repeat(np.abs(terms.weights), terms.arity), problem.count)
    rival = np.maximum.reduceat(problem.unary, problem.offsets[:-1]) - pull
    possible = (problem.unary > rival[problem.variable_of_slot] - _OUTWEIGHED) & (pull > 0)[problem.variable_of_slot]
    return np.asarray(unseen & possible)
