"""Whole-array operations on codes: numbering tuples, joining, and ranking within groups."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from smln.arrays import Bools, Floats, Ints, owners, ranges
from smln.repair.cells import UNSEEN, Side

_SHIFT = 32


def packed(major: Ints, codes: Ints) -> Ints:
    """One number for each pair, which sorts as the pair does."""
    return (major.astype(np.int64) << _SHIFT) + (codes - UNSEEN)


def unpacked(pairs: Ints) -> tuple[Ints, Ints]:
    return pairs >> _SHIFT, (pairs & ((1 << _SHIFT) - 1)) + UNSEEN


def distinct(values: Ints) -> Ints:
    """As `np.unique`, which hashes, and on large arrays takes many times longer than a sort."""
    values = np.sort(values)
    return values[run_starts(values)]


def run_starts(values: Ints) -> Bools:
    return np.concatenate([np.ones(min(len(values), 1), bool), values[1:] != values[:-1]])


def numbered(columns: Sequence[Ints], count: int) -> Ints:
    """A small number for each of `count` tuples of codes, equal exactly where the tuples are."""
    numbers: Ints = columns[0] - UNSEEN if len(columns) else np.zeros(count, np.int64)
    for column in columns[1:]:
        numbers = np.unique(packed(numbers, column), return_inverse=True)[1]
    return numbers


def found(ascending: Ints, wanted: Ints) -> Ints:
    """The index of each wanted value, or -1."""
    if not len(ascending):
        return np.full(len(wanted), -1)
    at = np.minimum(np.searchsorted(ascending, wanted), len(ascending) - 1)
    return np.where(ascending[at] == wanted, at, -1)


def joined(ascending: Ints, wanted: Ints) -> tuple[Ints, Ints]:
    """Indices into `wanted` and `ascending` of the equal pairs."""
    firsts = np.searchsorted(ascending, wanted)
    lengths = np.searchsorted(ascending, wanted, side="right") - firsts
    return owners(lengths), ranges(firsts, lengths)


def best(groups: Ints, scores: Floats, most: int) -> Ints:
    """The indices of each group's `most` highest scores, by group and then best first."""
    order = np.lexsort((-scores, groups))
    places = np.arange(len(order))
    return order[places - np.maximum.accumulate(places * run_starts(groups[order])) < most]


def totals(groups: Ints, weights: Floats | Ints | Bools, count: int) -> Floats:
    return np.bincount(groups, weights, count).astype(np.float64, copy=False)


def members(side: Side, codes: Sequence[Ints]) -> Bools:
    """Which rows have the side's constants and no null key."""
    inside = np.ones(len(codes[side.targets[0]]), bool)
    for field in side.keys:
        inside &= codes[field] >= 0
    for field, code in side.constants:
        inside &= (codes[field] == code) & (code >= 0)
    return inside


def grouped(sides: Sequence[Side], codes: Sequence[Ints]) -> tuple[list[Ints], list[Ints]]:
    """For each side, the rows that take part, and the number of each one's key."""
    rows = [np.flatnonzero(members(side, codes)) for side in sides]
    columns = [
        np.concatenate([codes[field][part] for field, part in zip(fields, rows, strict=True)])
        for fields in zip(*(side.keys for side in sides), strict=True)
    ]
    return rows, np.split(
        numbered(columns, sum(map(len, rows))), np.cumsum([len(part) for part in rows[:-1]], dtype=int)
    )
