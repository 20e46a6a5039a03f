"""Tries left sides against columns, on samples, and keeps the dependencies that beat chance."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from smln.arrays import Floats, Ints
from smln.repair.keys import numbered
from smln.starters.agreement import Agreement, Groups, agreement, commonest, rough_gains, sampled_groups, sliced_share

_SAMPLED_ROWS = (1_000, 20_000)  # for one left side: fewer in a wide table
_SAMPLED_CELLS = 40_000_000  # for all pairs of columns together
_MOST_PAIRS = 500
_LEAST_REPEATING = 0.2
_LEAST_GAIN = 0.2
_SPARE_NATS = 4.0  # beyond what the number of rules tried calls for
_LEAST_SLICED = 0.05  # of a rule's exceptions
_MOST_SLICING_COLUMNS = 30


@dataclass(frozen=True)
class Found:
    left: tuple[int, ...]
    right: int
    agreement: Agreement
    repeating: float  # the share of all rows whose left side repeats
    is_doubtful: bool = False  # its exceptions may well be right


class Search:
    """`table` holds codes, with its rows in a shuffled order."""

    def __init__(self, table: Ints, amounts: Collection[int]) -> None:
        self.table, width = table, table.shape[1]
        self.most_rows = int(np.clip(_SAMPLED_CELLS // width**2, *_SAMPLED_ROWS))
        self.least_nats = 2 * math.log(width) + _SPARE_NATS
        rows = np.arange(len(table))
        # An amount names nothing, since two things may well cost the same, so it forms no groups.
        keys = (np.full(len(table), -1) if at in amounts else table[:, at].copy() for at in range(width))
        self.groups = [sampled_groups(rows, each, self.most_rows) for each in keys]
        self.counts = [int(groups.numbers.max(initial=-1)) + 1 for groups in self.groups]  # of sampled groups
        self.gains = np.array([rough_gains(groups, table) for groups in self.groups])

    def _tried(self, left: tuple[int, ...], groups: Groups, gains: Floats, least: float) -> Iterator[Found]:
        if groups.repeating < _LEAST_REPEATING:
            return
        for right in np.flatnonzero(gains >= least).tolist():
            seen = None if right in left else agreement(groups.numbers, self.table[groups.rows, right])
            if seen and min(seen.gain, seen.observed) >= _LEAST_GAIN and seen.nats >= len(left) * self.least_nats:
                yield Found(left, right, seen, groups.repeating)

    def singles(self) -> Iterator[Found]:
        for left, groups in enumerate(self.groups):
            yield from self._tried((left,), groups, self.gains[left], _LEAST_GAIN / 2)

    def doubles(self, rights: Collection[int]) -> Iterator[Found]:
        """Pairs that close most of the gap that each column leaves, trying the most telling columns first."""
        wanted = np.isin(np.arange(len(self.groups)), list(rights))
        gains = np.where(np.eye(len(wanted), dtype=bool) | ~wanted, 0, self.gains).max(axis=1)
        useful = [left for left, groups in enumerate(self.groups) if groups.repeating > 0.5 and self.counts[left] > 1]
        for left in sorted(combinations(useful, 2), key=lambda pair: -gains[list(pair)].sum())[:_MOST_PAIRS]:
            groups, alone = self._paired(*left), self.gains[list(left)].max(axis=0)
            closed = (rough_gains(groups, self.table) - alone) / np.maximum(1 - alone, 1e-9)
            yield from self._tried(left, groups, closed * wanted, 0.5)

    def _paired(self, *left: int) -> Groups:
        finer, coarser = sorted(left, key=lambda each: -self.counts[each])
        groups = self.groups[finer]
        values = self.table[groups.rows, coarser]
        keys = numbered([groups.numbers, values], len(values))
        paired = sampled_groups(groups.rows, np.where(values < 0, -1, keys), self.most_rows)
        return replace(paired, repeating=paired.repeating * groups.repeating)

    def holds_between(self, things: int, rule: Found) -> bool:
        """Whether the rule holds when all the rows about one thing count once: they are one witness, not many."""
        groups = self.groups[things]
        *left, right = (commonest(groups.numbers, self.table[groups.rows, at]) for at in (*rule.left, rule.right))
        known = np.min(left, axis=0) >= 0
        seen = agreement(numbered(left, len(right))[known], right[known])
        if seen is None or seen.nats < len(left) * self.least_nats:
            return False
        return seen.errors <= rule.agreement.errors / 2

    def narrowed(self, rule: Found) -> Found:
        """The rule with a second column on its left, if it fails for all rows with some value of that column."""
        groups = self.groups[rule.left[0]]
        values = self.table[groups.rows, rule.right]
        others = [at for at, count in enumerate(self.counts) if count and at not in (*rule.left, rule.right)]
        # A column that follows the left side would merely single out that side's errors.
        apart = [at for at in others if self.gains[rule.left[0], at] < _LEAST_GAIN]
        for other in sorted(apart, key=self.counts.__getitem__)[:_MOST_SLICING_COLUMNS]:
            if sliced_share(groups.numbers, values, self.table[groups.rows, other]) >= _LEAST_SLICED:
                left, only = tuple(sorted((*rule.left, other))), np.eye(len(self.groups))[rule.right]
                if narrower := next(self._tried(left, self._paired(*left), only, 1), None):
                    return narrower
        return rule
