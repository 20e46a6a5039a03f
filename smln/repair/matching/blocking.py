"""The pairs of rows that pass a rule's comparisons.

Rows are kept in groups that no comparison so far tells apart, and pairs are pairs of groups. Each comparison splits
the groups by one more value, so a common name costs one entry, and rows are listed only at the end.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from smln.arrays import Floats, Ints, owners, ranges, starts_of
from smln.repair.cells import Comparison, Dictionary, Field
from smln.repair.keys import distinct, found, numbered, packed, unpacked
from smln.repair.matching.neighbours import MAX_PAIRS, TooManyPairs, neighbours, refuse_if_many
from smln.repair.matching.similarity import DEFAULT_FLOOR, spellings_of
from smln.space.joins.places import TooManyPairs as TooManyNear

__all__ = ["Pairs", "TooManyPairs", "matching_pairs"]

_BATCH = 1_000_000
_DIRECT_PAIRS = 20_000  # with _DIRECT_PER_VALUE, the pairs that cost less to compare than to search for
_DIRECT_PER_VALUE = 30
_SAMPLE = 2000
_ROUNDING = 4 * np.finfo(float).eps


@dataclass(frozen=True)
class Pairs:
    left: Ints
    right: Ints
    closeness: Floats  # the product of the similarities


@dataclass(frozen=True)
class _Parts:
    """One side's groups, split by a value. The parts of a group lie together, in order of value."""

    keys: Ints
    values: Ints
    starts: Ints
    of_rows: Ints

    @staticmethod
    def split(groups: Ints, values: Ints, count: int) -> _Parts:
        keys, of_rows = np.unique(packed(groups, values), return_inverse=True)
        parents, values = unpacked(keys)
        return _Parts(keys, values, starts_of(np.bincount(parents, minlength=count)), of_rows)

    def sizes(self, groups: Ints) -> Ints:
        return self.starts[groups + 1] - self.starts[groups]


# Given left parts, and the right group that each is paired with: batches of an index into those, a right part, a grade.
_Search: TypeAlias = Callable[[Ints, Ints], Iterator[Pairs]]


def matching_pairs(
    comparisons: Sequence[Comparison], fields: Sequence[Field], left_rows: Ints, right_rows: Ints
) -> Pairs:
    """The pairs, as indexes into `left_rows` and `right_rows`. `neighbours` says what `~` can miss on a large table."""
    left = _comparable([(each, fields[each.left]) for each in comparisons], left_rows)
    right = _comparable([(each, fields[each.right]) for each in comparisons], right_rows)
    if not len(left) or not len(right):
        return Pairs(left[:0], right[:0], np.zeros(0))
    codes = {c: (fields[c.left].codes[left_rows[left]], fields[c.right].codes[right_rows[right]]) for c in comparisons}
    keys = numbered([np.concatenate(codes[c]) for c in codes if c.operator == "="], len(left) + len(right))
    mine, theirs, count = keys[: len(left)], keys[len(left) :], int(keys.max()) + 1
    pairs = Pairs(shared := distinct(mine), shared, np.ones(len(shared)))
    others = [each for each in codes if each.operator != "="]
    for each in sorted(others, key=lambda c: _passing_share(c, fields[c.left].values, *codes[c])):
        values = fields[each.left].values
        own, other = (
            _Parts.split(
                groups, _ranks(values)[column] if each.operator == "within" and not values.spots else column, count
            )
            for groups, column in zip((mine, theirs), codes[each], strict=True)
        )
        pairs = _refined(pairs, own, _search(each, values, own, other, pairs))
        mine, theirs, count = own.of_rows, other.of_rows, max(len(own.keys), len(other.keys))
    return _listed(pairs, _Parts.split(mine, left, count), _Parts.split(theirs, right, count))


def _comparable(columns: Sequence[tuple[Comparison, Field]], rows: Ints) -> Ints:
    usable = np.ones(len(rows), bool)
    for comparison, field in columns:
        usable &= field.codes[rows] >= 0
        if comparison.operator == "within":
            measurable = field.values.fits if field.values.spots else np.isfinite(_numbers(field.values))
            usable[usable] = measurable[field.codes[rows[usable]]]
    return np.flatnonzero(usable)


def _passing_share(comparison: Comparison, values: Dictionary, left: Ints, right: Ints) -> float:
    random = np.random.default_rng(0)
    a, b = random.choice(left, _SAMPLE), random.choice(right, _SAMPLE)
    if comparison.operator == "~":
        return float(np.mean(spellings_of(values).similarity(a, b) >= _floor(comparison)))
    if comparison.operator == "within":
        return float(np.mean(values.gaps(a, b) <= (comparison.amount or 0)))
    return np.inf  # `!=` has no index, so it comes when the fewest pairs are left


def _floor(comparison: Comparison) -> float:
    return DEFAULT_FLOOR if comparison.amount is None else comparison.amount


def _numbers(values: Dictionary) -> Floats:
    assert values.numbers is not None
    return values.numbers


def _ranks(values: Dictionary) -> Ints:
    return np.searchsorted(np.sort(_numbers(values)), _numbers(values))


def _search(comparison: Comparison, values: Dictionary, own: _Parts, other: _Parts, pairs: Pairs) -> _Search:
    if comparison.operator == "within":
        return (_nearby if values.spots else _within)(comparison.amount or 0, values, own, other)
    direct = int(own.sizes(pairs.left) @ other.sizes(pairs.right))
    if comparison.operator == "~":
        return _similar(_floor(comparison), values, own, other, direct)
    refuse_if_many(direct - int(own.sizes(pairs.left).sum()))

    def different(parts: Ints, groups: Ints) -> Iterator[Pairs]:
        for at, partners in _batches(other.starts[groups], other.sizes(groups)):
            differs = own.values[parts[at]] != other.values[partners]
            yield Pairs(at[differs], partners[differs], np.ones(differs.sum()))

    return different


def _within(reach: float, values: Dictionary, own: _Parts, other: _Parts) -> _Search:
    """Parts are in order of number, so those in reach are a run."""
    ascending = np.sort(_numbers(values))
    centres = ascending[own.values]
    reaches = reach + _ROUNDING * (np.abs(centres) + reach)  # 0.4 is within 0.1 of 0.3
    lows, highs = np.searchsorted(ascending, centres - reaches), np.searchsorted(ascending, centres + reaches, "right")

    def search(parts: Ints, groups: Ints) -> Iterator[Pairs]:
        firsts, ends = (np.searchsorted(other.keys, packed(groups, bound[parts])) for bound in (lows, highs))
        refuse_if_many(int((ends - firsts).sum()))
        for at, partners in _batches(firsts, ends - firsts):
            yield Pairs(at, partners, np.ones(len(at)))

    return search


def _nearby(reach: float, values: Dictionary, own: _Parts, other: _Parts) -> _Search:
    """Shapes go to a spatial index, unless the groups leave few pairs to measure."""

    def search(parts: Ints, groups: Ints) -> Iterator[Pairs]:
        assert values.spots
        sizes = other.sizes(groups)
        if sizes.sum() <= _DIRECT_PAIRS + len(parts):
            for at, partners in _batches(other.starts[groups], sizes):
                close = values.gaps(own.values[parts[at]], other.values[partners]) <= reach
                yield Pairs(at[close], partners[close], np.ones(close.sum()))
            return
        theirs = other.values, unpacked(other.keys)[0]
        try:
            near = values.spots.within(reach, (own.values[parts], groups), theirs, MAX_PAIRS)
        except TooManyNear as refusal:
            raise TooManyPairs(round(refusal.estimate)) from None
        yield Pairs(near.left, near.right, np.ones(len(near.left)))

    return search


def _similar(floor: float, values: Dictionary, own: _Parts, other: _Parts, direct: int) -> _Search:
    """Each part tries either all the parts of the other group or all the texts like its own, whichever are fewer."""
    spellings, left, right = spellings_of(values), distinct(own.values), distinct(other.values)
    near, degrees = right[:0], np.full(len(values.texts), len(other.keys))
    if floor > 0 and direct > _DIRECT_PAIRS + _DIRECT_PER_VALUE * (len(left) + len(right)):
        try:
            texts, near = neighbours(spellings, left, right, floor)
            degrees = np.bincount(texts, minlength=len(values.texts))
        except TooManyPairs:  # texts such as dates are all alike, but the groups may still be small
            refuse_if_many(direct)
    starts = starts_of(degrees)

    def candidates(texts: Ints, groups: Ints) -> Iterator[tuple[Ints, Ints]]:
        sizes = other.sizes(groups)
        indexed = degrees[texts] < sizes
        if (work := int(np.minimum(sizes, degrees[texts]).sum())) > 4 * MAX_PAIRS:
            raise TooManyPairs(work)
        yield from _batches(other.starts[groups], sizes * ~indexed)
        for at, places in _batches(starts[texts], degrees[texts] * indexed):
            partners = found(other.keys, packed(groups[at], near[places]))
            yield at[partners >= 0], partners[partners >= 0]

    def search(parts: Ints, groups: Ints) -> Iterator[Pairs]:
        for at, partners in candidates(own.values[parts], groups):
            grades = spellings.similarity(own.values[parts[at]], other.values[partners], floor)
            yield Pairs(at[grades >= floor], partners[grades >= floor], grades[grades >= floor])

    return search


def _refined(pairs: Pairs, own: _Parts, search: _Search) -> Pairs:
    sizes = own.sizes(pairs.left)
    refuse_if_many(int(sizes.sum()))
    parents, parts = owners(sizes), ranges(own.starts[pairs.left], sizes)
    left, right, closeness, total = [parts[:0]], [parts[:0]], [np.zeros(0)], 0
    for batch in search(parts, pairs.right[parents]):
        refuse_if_many(total := total + len(batch.left))
        left.append(parts[batch.left])
        right.append(batch.right)
        closeness.append(pairs.closeness[parents[batch.left]] * batch.closeness)
    return Pairs(np.concatenate(left), np.concatenate(right), np.concatenate(closeness))


def _listed(pairs: Pairs, own: _Parts, other: _Parts) -> Pairs:
    """From groups to their members, which are the parts' values."""
    heights, widths = own.sizes(pairs.left), other.sizes(pairs.right)
    refuse_if_many(int(heights @ widths))
    parents, left = owners(heights), own.values[ranges(own.starts[pairs.left], heights)]
    widths = widths[parents]
    right = other.values[ranges(other.starts[pairs.right[parents]], widths)]
    return Pairs(np.repeat(left, widths), right, np.repeat(pairs.closeness[parents], widths))


def _batches(firsts: Ints, lengths: Ints) -> Iterator[tuple[Ints, Ints]]:
    """The run that each element of these ranges is in, and the element, about _BATCH at a time."""
    starts = starts_of(lengths)
    cuts = distinct(np.searchsorted(starts, np.append(np.arange(0, starts[-1], _BATCH), starts[-1])))
    for begin, end in pairwise(cuts):
        yield begin + owners(lengths[begin:end]), ranges(firsts[begin:end], lengths[begin:end])
