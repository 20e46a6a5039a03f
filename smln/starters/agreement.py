"""How well rows that share a left side agree on another column. Values are codes, and null is a negative one.

Only groups of two rows or more are looked at, so a nearly unique left side proves nothing.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from smln.arrays import Floats, Ints
from smln.repair.keys import best, packed, run_starts, unpacked

_SCREENED_PAIRS = 1500
_LEAST_SAMPLED_GROUPS = 200
_LEAST_SLICE = 8
_COINCIDENCE_NATS = 5.0  # the most surprise that one group may give by chance


@dataclass(frozen=True)
class Groups:
    """A sample of the groups of two rows or more, in order of group."""

    rows: Ints
    numbers: Ints
    repeating: float  # the share of all rows that are in such a group


@dataclass(frozen=True)
class Agreement:
    support: float  # the share of rows that have their group's commonest value
    observed: float  # how often two rows of a group agree, which unlike `support` does not favour small groups
    chance: float  # how often any two rows do
    gain: float  # Cohen's kappa without the strays, which would hide the pattern in a lopsided column
    nats: float  # the evidence that the agreement is more than chance
    strays: float  # the share of exceptions whose value leads no group, as with a typo
    seconded: float  # the share of exceptions that another row of the group agrees with
    blocs: float  # the share of exceptions that come in larger blocs than independent errors would
    spared: float  # the share of rows in groups that independent errors would not have left so clean

    @property
    def errors(self) -> float:
        """The rate of independent errors that would give this agreement."""
        return float(1 - self.observed**0.5)


def sampled_groups(rows: Ints, keys: Ints, most: int) -> Groups:
    """About `most` of the `rows`: whole groups, thinned only where there are few large ones."""
    sizes = np.bincount(keys[keys >= 0], minlength=1)
    repeated = np.random.default_rng(0).permutation(np.flatnonzero(sizes > 1))
    taken = np.zeros(len(sizes) + 1, bool)  # null is the last
    taken[repeated[: max(_LEAST_SAMPLED_GROUPS, int(np.searchsorted(np.cumsum(sizes[repeated]), most)))]] = True
    at = np.flatnonzero(taken[keys])[: 2 * most]
    at = at[np.argsort(keys[at], kind="stable")]
    return Groups(rows[at], np.cumsum(run_starts(keys[at])) - 1, float(sizes[repeated].sum() / max(1, len(rows))))


def rough_gains(groups: Groups, table: Ints) -> Floats:
    """Kappa for every column at once, from a few pairs of rows."""
    at = np.flatnonzero(groups.numbers[1:] == groups.numbers[:-1])
    at = np.random.default_rng(0).permutation(at)[:_SCREENED_PAIRS]
    first, second = table[groups.rows[at]], table[groups.rows[at + 1]]
    observed, chance = _share_equal(first, second), _share_equal(first, np.roll(second, 1, axis=0))
    return (observed - chance) / np.maximum(1 - chance, 1e-9)


def _share_equal(first: Ints, second: Ints) -> Floats:
    known = (first >= 0) & (second >= 0)
    shares: Floats = (known & (first == second)).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    return shares


def commonest(groups: Ints, values: Ints) -> Ints:
    """For each group, the value that most of its rows have, or null if none is seen twice."""
    pairs, counts = np.unique(packed(groups[values >= 0], values[values >= 0]), return_counts=True)
    group, value = unpacked(pairs[counts > 1])
    leaders = best(group, counts[counts > 1].astype(float), 1)
    modes = np.full(groups.max(initial=-1) + 1, -1)
    modes[group[leaders]] = value[leaders]
    return modes


def _surprise(seen: Floats, expected: float) -> Floats:
    """For each trial, the nats against a rate of `expected`, given a higher one."""
    expected = min(max(expected, 1e-9), 1 - 2e-9)
    seen = np.clip(seen, expected, 1 - 1e-9)
    nats: Floats = seen * np.log(seen / expected) + (1 - seen) * np.log((1 - seen) / (1 - expected))
    return nats


def _pairwise(group: Ints, value: Ints, counts: Ints) -> tuple[float, float]:
    """How often two rows agree: within a group, and at large."""
    sizes = np.bincount(group, counts)[group]
    observed = (counts * (counts - 1) / np.maximum(sizes - 1, 1)).sum() / counts[sizes > 1].sum()
    return float(observed), float(((np.bincount(value, counts) / counts.sum()) ** 2).sum())


def _blocs(exceptions: Ints, sizes: Ints, rate: float) -> float:
    """Given how often each exceptional value occurs in its group. A few large blocs count, and so do many small."""
    large = (exceptions > 1) & (sizes * _surprise(exceptions / sizes, rate) > _COINCIDENCE_NATS)
    beyond_chance = (exceptions > 1) - (1 - (1 - rate) ** (sizes - 2.0))
    return float(max(exceptions @ large, exceptions @ beyond_chance) / max(1, exceptions.sum()))


def agreement(groups: Ints, values: Ints) -> Agreement | None:
    """None unless two groups agree on different values."""
    groups, values = groups[values >= 0], values[values >= 0]
    sizes = np.bincount(groups)
    pairs, counts = np.unique(packed(groups, values)[sizes[groups] > 1], return_counts=True)
    group, value = unpacked(pairs)
    value = np.unique(value, return_inverse=True)[1]
    leads = np.zeros(len(pairs), bool)
    leads[best(group, counts.astype(float), 1)] = True
    is_usual = np.bincount(value, leads & (counts > 1)) > 0
    if is_usual.sum() < 2:
        return None
    usual, exceptions = is_usual[value], counts * ~leads
    observed, chance = _pairwise(group, value, counts)
    usual_observed, usual_chance = _pairwise(group[usual], value[usual], counts[usual])
    gain = (usual_observed - usual_chance) / (1 - usual_chance)
    witnesses = counts[usual].sum() - run_starts(group[usual]).sum()
    # In a lopsided column most swaps change nothing, so a group with a rare value sees more than the average.
    errors = 1 - observed**0.5
    rate = max(errors, min(1 - max(gain, 0) ** 0.5, 0.5))
    expected = sizes[group] * errors
    is_spared = (expected > _COINCIDENCE_NATS) & (np.bincount(group, exceptions)[group] < expected / 5)
    return Agreement(
        support=float(1 - exceptions.sum() / counts.sum()),
        observed=observed,
        chance=chance,
        gain=gain,
        nats=float(witnesses * _surprise(np.array(usual_observed), usual_chance)),
        strays=float(exceptions[~usual].sum() / max(1, exceptions.sum())),
        seconded=float(exceptions[counts > 1].sum() / max(1, exceptions.sum())),
        blocs=_blocs(exceptions, sizes[group], rate),
        spared=float(counts[is_spared].sum() / counts.sum()),
    )


def sliced_share(groups: Ints, values: Ints, slices: Ints) -> float:
    """The share of exceptions that lie in slices of the table where next to every row is one."""
    modes = commonest(groups, values)[groups]
    known = (modes >= 0) & (values >= 0) & (slices >= 0)
    slices = np.unique(slices[known], return_inverse=True)[1]
    sizes, exceptions = np.bincount(slices), np.bincount(slices, (values != modes)[known])
    return float(exceptions[(sizes >= _LEAST_SLICE) & (exceptions >= 0.9 * sizes)].sum() / max(1, exceptions.sum()))
