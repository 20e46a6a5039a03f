"""The pairs of rows for which one `-> Same` rule fires."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smln.arrays import Floats, Ints
from smln.errors import Diagnostic, NoAnswerError
from smln.quality import Strength
from smln.repair.cells import Field, PairRule
from smln.repair.keys import numbered, run_starts
from smln.repair.matching.blocking import TooManyPairs, matching_pairs
from smln.repair.matching.evidence import Column
from smln.repair.matching.neighbours import MAX_PAIRS, pairs_in_runs

_CROWD = 300  # more rows than this with the same values have a placeholder, such as "000-0000"
_CROWD_WINDOW = 4


@dataclass(frozen=True)
class Firing:
    strength: Strength
    keys: Ints  # each pair as `left * right rows + right`, ascending; in one table, left < right
    closeness: Floats


def fired(rule: PairRule, fields: Sequence[Field], columns: Sequence[Column]) -> Firing:
    first = rule.comparisons[0]
    left, right = fields[first.left], fields[first.right]
    rows = [_taking_part(rule, fields, side) for side in (left, right)]
    one_table = left.table == right.table
    try:
        a, b, closeness = _pairs(rule, fields, columns, rows[0], rows[1])
    except TooManyPairs as refusal:
        message = f"{rule.origin} pairs too many rows: {refusal.count:,} pairs, and the limit is {MAX_PAIRS:,}"
        hint = "add a comparison that few rows pass, such as `=` on a postcode or a date"
        raise NoAnswerError(Diagnostic("too-many-pairs", message, (rule.origin.span,), hint)) from None
    if one_table:
        apart = a != b
        a, b, closeness = np.minimum(a, b)[apart], np.maximum(a, b)[apart], closeness[apart]
    keys = a.astype(np.int64) * len(right.codes) + b
    order = np.argsort(keys)
    firsts = np.flatnonzero(run_starts(keys[order]))
    return Firing(rule.strength, keys[order[firsts]], np.maximum.reduceat(closeness[order], firsts))


def _taking_part(rule: PairRule, fields: Sequence[Field], side: Field) -> Ints:
    inside = np.ones(len(side.codes), bool)
    for field, code in rule.constants:
        if fields[field].table == side.table:
            inside &= (fields[field].codes == code) & (code >= 0)
    return np.flatnonzero(inside)


def _pairs(
    rule: PairRule, fields: Sequence[Field], others: Sequence[Column], left: Ints, right: Ints
) -> tuple[Ints, Ints, Floats]:
    """The rows of a crowd meet only those that sort next to them. A crowd meets other rows through one member."""
    rows, is_left = np.append(left, right), np.arange(len(left) + len(right)) < len(left)
    a = b = rows[:0]
    if _may_thin(rule):
        keys = [np.append(fields[c.left].codes[left], fields[c.right].codes[right]) for c in rule.comparisons]
        groups = numbered(keys, len(rows))
        sizes = [np.bincount(groups, side) for side in (is_left, ~is_left)]
        crowd = np.flatnonzero((sizes[0] * sizes[1] > _CROWD**2)[groups] & (np.min(keys, axis=0) >= 0))
        if len(crowd):
            columns = [np.append(c.left.codes[left], c.right.codes[right])[crowd] for c in others]
            first, second = (crowd[at] for at in _sorted_together(groups[crowd], rows[crowd], columns))
            first, second = (side[is_left[first] != is_left[second]] for side in (first, second))
            a, b = rows[np.minimum(first, second)], rows[np.maximum(first, second)]
            kept = np.ones(len(rows), bool)
            kept[crowd] = False
            kept[crowd[np.unique(2 * groups[crowd] + is_left[crowd], return_index=True)[1]]] = True
            left, right = rows[kept & is_left], rows[kept & ~is_left]
    pairs = matching_pairs(rule.comparisons, fields, left, right)
    return np.append(left[pairs.left], a), np.append(right[pairs.right], b), np.append(pairs.closeness, np.ones(len(a)))


def _may_thin(rule: PairRule) -> bool:
    """A weight or a hard rule's verdict is owed to every pair."""
    equals_pass = all(each.operator != "!=" for each in rule.comparisons)
    return equals_pass and rule.strength.weight is None and not rule.strength.hard


def _sorted_together(groups: Ints, rows: Ints, columns: Sequence[Ints]) -> tuple[Ints, Ints]:
    """Pairs within a group that are close when it is sorted with each column first in turn."""
    firsts, seconds = [], []
    for lead in range(len(columns)):
        order = np.lexsort((rows, *columns[lead + 1 :], *columns[: lead + 1], groups))
        first, second = pairs_in_runs(groups[order], _CROWD_WINDOW)
        firsts.append(order[first])
        seconds.append(order[second])
    return np.concatenate(firsts), np.concatenate(seconds)
