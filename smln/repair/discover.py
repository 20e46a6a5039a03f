"""Finds the functional dependencies that a dirty table all but satisfies.

A dependency is judged only on the rows whose left side repeats, so a nearly unique left side proves nothing. Its
exceptions must look like errors: scattered, and about as rare as under the best rule for the same column.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from smln.arrays import Ints
from smln.repair.keys import numbered, packed, run_starts, unpacked

_MOST_ROWS = 20_000  # of whole groups, for judging one left side
_MOST_PAIRED_COLUMNS = 30
_LEAST_REPEATING = 0.2
_LEAST_GROUPS = 3
_LEAST_WITNESSES = 10
_LEAST_GAIN = 0.6  # of the agreement that chance leaves room for
_MOST_CLUSTERED = 0.01


@dataclass(frozen=True)
class Found:
    left: tuple[int, ...]
    right: int
    support: float  # of the rows whose left side repeats, the share that has its group's commonest value
    repeating: float  # the share of all rows whose left side repeats
    groups: int


def _repeats(columns: Sequence[Ints]) -> tuple[Ints, Ints, float]:
    """Some whole groups of two rows or more: their rows and numbers. And the share of rows that are in any."""
    known = np.flatnonzero(np.min(columns, axis=0) >= 0)
    groups = numbered([column[known] for column in columns], len(known))
    sizes = np.bincount(groups)
    share = float(np.count_nonzero(sizes[groups] > 1) / max(1, len(columns[0])))
    order = np.random.default_rng(0).permutation(np.flatnonzero(sizes > 1))
    taken = np.zeros(len(sizes), bool)
    taken[order[: max(100, np.searchsorted(np.cumsum(sizes[order]), _MOST_ROWS))]] = True
    rows = np.flatnonzero(taken[groups])
    rows = rows[:: len(rows) // (2 * _MOST_ROWS) + 1]
    return known[rows], np.unique(groups[rows], return_inverse=True)[1], share


def _support(groups: Ints, values: Ints) -> float | None:
    """None unless the groups explain the values, and what they leave unexplained looks like errors."""
    groups, values = groups[values >= 0], values[values >= 0]
    sizes = np.bincount(groups)
    groups, values = groups[sizes[groups] > 1], values[sizes[groups] > 1]
    pairs, counts = np.unique(packed(groups, values), return_counts=True)
    group = unpacked(pairs)[0]
    starts = np.flatnonzero(run_starts(group))
    if len(starts) < _LEAST_GROUPS or len(values) - len(starts) < _LEAST_WITNESSES:
        return None
    agreement = (counts * (counts - 1) / (sizes[group] - 1)).sum() / len(values)
    chance = ((np.unique(values, return_counts=True)[1] / len(values)) ** 2).sum()
    if agreement - chance <= _LEAST_GAIN * (1 - chance) or (1 - chance) * (len(values) - len(starts)) < 5:
        return None
    leading = np.maximum.reduceat(counts, starts)
    blocs = np.add.reduceat(counts * ((counts > 1) & (counts >= 0.15 * sizes[group])), starts)
    clustered = np.maximum(blocs - leading, 0).sum() / len(values)
    return float(leading.sum() / len(values)) if clustered <= _MOST_CLUSTERED else None


def _from(left: tuple[int, ...], targets: Sequence[int], columns: Sequence[Ints]) -> Iterator[Found]:
    rows, groups, repeating = _repeats([columns[each] for each in left])
    for right in targets if repeating >= _LEAST_REPEATING else ():
        if right not in left and (support := _support(groups, columns[right][rows])):
            yield Found(left, right, support, repeating, int(groups.max()) + 1)


def _plausible(found: list[Found]) -> list[Found]:
    """A wrong left cell makes an exception too, so a true rule may have a few times those of the best."""
    best = {each.right: max(other.support for other in found if other.right == each.right) for each in found}
    return [each for each in found if 1 - each.support <= 2.5 * (1 - best[each.right]) + 0.005]


def _without_echoes(found: list[Found]) -> list[Found]:
    """Of left sides that determine one another, the best speaks for all, and the next best guards it."""
    holds = {(each.left, (each.right,)) for each in found}
    lefts = list(dict.fromkeys(each.left for each in found))
    merit = {left: sum(each.support for each in found if each.left == left) for left in lefts}
    kept = []
    for each in found:
        alike = [left for left in lefts if left == each.left or {(left, each.left), (each.left, left)} <= holds]
        first, *others = sorted(alike, key=lambda left: -merit[left])
        unsaid = (first, (each.right,)) not in holds and (each.right,) != first
        if each.left == first or (each.left == others[0] and (unsaid or (each.right,) == first)):
            kept.append(each)
    return kept


def discover(columns: Sequence[Ints]) -> list[Found]:
    """Left sides of one column, and of two for the columns that no single one determines. Null is a negative code."""
    every = range(len(columns))
    singles = _plausible([each for left in every for each in _from((left,), every, columns)])
    unexplained = [right for right in every if all(each.right != right for each in singles)]
    step = len(columns[0]) // (10 * _MOST_ROWS) + 1
    thinned = [column[::step] for column in columns]
    useful = (
        [left for left in every if _repeats([thinned[left]])[2] > 0.5][:_MOST_PAIRED_COLUMNS] if unexplained else []
    )
    doubles = _plausible([each for left in combinations(useful, 2) for each in _from(left, unexplained, thinned)])
    simplest = {each.right: each for each in sorted(doubles, key=lambda each: (each.repeating, each.support))}
    return _without_echoes(singles) + list(simplest.values())
