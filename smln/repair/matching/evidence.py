"""How far two rows agree in each column, and how often rows agree that far by chance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.repair.cells import Comparison, Field, PairRule
from smln.repair.keys import distinct, packed, unpacked
from smln.repair.matching.similarity import DEFAULT_FLOOR, spellings_of

_STEPS = (0.35, 0.55, DEFAULT_FLOOR, 0.85, 1.0)  # the similarities at which a level begins
ALIKE = _STEPS.index(DEFAULT_FLOOR) + 1
EQUAL = len(_STEPS)
MOVED = EQUAL + 1  # the value is in another column of the other row
MISSING = MOVED + 1
LEVELS = MISSING + 1

_SAMPLE = 20_000
_DEPENDENCE_SAMPLE = 1000
_DEPENDENT_SHARE = 0.2
_PRIOR_PAIRS = 20
_USUAL = 0.9


@dataclass(frozen=True)
class Column:
    """A field of the left row and one of the right, which some rule compares."""

    left: Field
    right: Field
    reach: float | None

    def levels(self, left: Ints, right: Ints) -> Ints:
        a, b = self.left.codes[left], self.right.codes[right]
        levels = np.where((a < 0) | (b < 0), np.int8(MISSING), np.int8(EQUAL))
        at = np.flatnonzero((a != b) & (levels == EQUAL))
        pairs, inverse = np.unique(packed(a[at], b[at]), return_inverse=True)
        levels[at] = np.searchsorted(_STEPS, self._grades(*unpacked(pairs)), side="right")[inverse]
        return levels

    def _grades(self, a: Ints, b: Ints) -> Floats:
        if self.reach is None:
            return spellings_of(self.left.values).similarity(a, b)
        return (self.left.values.gaps(a, b) <= self.reach) * DEFAULT_FLOOR


def columns_of(rules: Sequence[PairRule], fields: Sequence[Field]) -> list[Column]:
    """In an order that does not depend on that of the rules."""
    comparisons: list[Comparison] = [each for rule in rules for each in rule.comparisons if each.operator != "!="]
    columns: dict[frozenset[int], Column] = {}
    for each in sorted(comparisons, key=lambda c: (c.operator == "within", c.amount or 0, fields[c.left].name)):
        reach = each.amount if each.operator == "within" else None
        columns[frozenset((each.left, each.right))] = Column(fields[each.left], fields[each.right], reach)
    return sorted(columns.values(), key=lambda column: (column.left.name, column.right.name))


def levels_of(columns: Sequence[Column], left: Ints, right: Ints) -> Ints:
    """A row for each column."""
    levels = np.array([column.levels(left, right) for column in columns], np.int8).reshape(len(columns), len(left))
    unlike = levels < ALIKE
    for (i, first), (j, second) in permutations(enumerate(columns), 2):
        if first.left.values.numbers is None and second.left.values.numbers is None:
            at = np.flatnonzero(unlike[i] & unlike[j])
            mine = spellings_of(first.left.values).hashes[first.left.codes[left[at]]]
            at = at[mine == spellings_of(second.right.values).hashes[second.right.codes[right[at]]]]
            levels[i, at] = levels[j, at] = MOVED
    return levels


def agrees(levels: Ints) -> Bools:
    return (levels >= ALIKE) & (levels <= EQUAL)


def chance_counts(columns: Sequence[Column], sizes: tuple[int, int], one_table: bool) -> Floats:
    """For each column, how many of a sample of all pairs are at each level. No rule has selected these."""
    total = sizes[0] * sizes[1]
    pairs = np.arange(total) if total <= _SAMPLE else distinct(np.random.default_rng(0).integers(total, size=_SAMPLE))
    left, right = np.divmod(pairs, sizes[1])
    apart = (left != right) | (not one_table)
    counts = [np.bincount(row, minlength=LEVELS) for row in levels_of(columns, left[apart], right[apart])]
    return np.array(counts, float).reshape(len(columns), LEVELS)


def chance_levels(counts: Floats) -> Ints:
    """For each column, the highest level short of ALIKE that is usual by chance. Any two dates look a little alike."""
    shares = np.cumsum(counts[:, : ALIKE - 1], axis=1)
    return np.asarray((shares < _USUAL * counts[:, :ALIKE].sum(axis=1, keepdims=True)).sum(axis=1, keepdims=True))


def dependences(columns: Sequence[Column], usual: Ints, *, exact: bool, one_table: bool) -> Floats:
    """[i, j] is the chance that different things that agree in column i agree in j, or 0 if it is nothing special.

    Neighbours share a city because they share a postcode, and that must not count twice. Here, two rows are different
    things if they are unlike in two other columns. Without `exact`, they are alike in column i but not equal: two firms
    with like names have like web addresses.
    """
    chances = np.zeros((len(columns), len(columns)))
    for i, column in enumerate(columns):
        left, right = _with_values_apart(column, 0 if exact else 1)
        wanted = agrees(column.levels(left, right)) & ((left != right) | (not one_table))
        levels = levels_of(columns, left[wanted], right[wanted])
        different = (levels <= usual).sum(axis=0) >= min(2, max(1, len(columns) - 2))
        both = (agrees(levels) & different).sum(axis=1)
        dependent = both > _DEPENDENT_SHARE * (levels.shape[1] + _PRIOR_PAIRS)
        chances[i] = dependent * both / max(1, different.sum())
    np.fill_diagonal(chances, 0)
    return chances


def _with_values_apart(column: Column, distance: int) -> tuple[Ints, Ints]:
    """Some left rows, each with a random right row whose value comes this much later in the dictionary."""
    random = np.random.default_rng(0)
    order = np.argsort(column.right.codes, kind="stable")
    ascending, codes = column.right.codes[order], column.left.codes + distance
    counts = np.bincount(ascending[ascending >= 0], minlength=len(column.left.values.texts) + distance + 1)
    alone = column.left is column.right and not distance
    rows = random.permutation(np.flatnonzero((column.left.codes >= 0) & (counts[codes] > alone)))[:_DEPENDENCE_SAMPLE]
    return rows, order[np.searchsorted(ascending, codes[rows]) + random.integers(counts[codes[rows]])]
