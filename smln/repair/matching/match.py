"""`md ... -> Same`: the pairs of rows that may be one thing, and the log-odds that they are."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.graph.problem import connected_components
from smln.limits import MAX_CLOSED_ITEMS
from smln.repair.cells import Field, PairRule
from smln.repair.keys import distinct, found
from smln.repair.matching.candidates import fired
from smln.repair.matching.evidence import Column, columns_of, levels_of
from smln.repair.matching.neighbours import pairs_in_runs
from smln.repair.matching.scoring import Compared, Scorer, probability

_RULE_SCORE = 4.0  # of a pair that satisfies a rule exactly, when there is nothing to learn from
_FEW_PAIRS = 30  # with this many candidates, the data counts as much as the rules
_HOPELESS = -5.0
_SURE = 30.0  # no evidence is worth more, either way


@dataclass(frozen=True)
class Matches:
    """In one table, each pair comes once, and no row is paired with itself."""

    left: Ints
    right: Ints
    scores: Floats
    certain: Bools  # a hard rule fires


@dataclass(frozen=True)
class _Said:
    """What the rules say of some pairs, each numbered `left * right rows + right`."""

    keys: Ints
    closeness: Floats  # the best under a rule whose strength is learned, or 0
    weights: Floats
    certain: Bools

    @staticmethod
    def about(keys: Ints, rules: Sequence[PairRule], firings: Sequence[tuple[Ints, Floats]]) -> _Said:
        closeness, weights, certain = np.zeros(len(keys)), np.zeros(len(keys)), np.zeros(len(keys), bool)
        for rule, (pairs, grades) in zip(rules, firings, strict=True):
            at = found(keys, pairs)
            at, grades = at[at >= 0], grades[at >= 0]
            if rule.strength.hard:
                certain[at] = True
            elif rule.strength.weight is not None:
                weights[at] += rule.strength.weight * grades
            else:
                closeness[at] = np.maximum(closeness[at], grades)
        return _Said(keys, closeness, weights, certain)


def match(rules: Sequence[PairRule], fields: Sequence[Field], *, closed: bool, threads: int) -> Matches:
    """With `closed`, hopeless pairs are left out, and all the pairs inside each small linked group are scored."""
    sides = fields[rules[0].comparisons[0].left], fields[rules[0].comparisons[0].right]
    sizes, one_table = (len(sides[0].codes), len(sides[1].codes)), sides[0].table == sides[1].table
    columns = columns_of(rules, fields)
    with ThreadPoolExecutor(threads) as pool:
        firings = list(pool.map(lambda rule: fired(rule, fields, columns), rules))
    said = _Said.about(distinct(np.concatenate([keys for keys, _ in firings])), rules, firings)
    scores = said.weights
    if said.closeness.any():
        scorer, pairs = Scorer(columns, sizes, one_table), _compared(columns, said.keys, sizes[1])
        learned, count = scorer.scores(pairs), len(said.keys)
        scores = _blended(learned, said, count, inside_groups=False)
        if closed and one_table:
            linked = said.keys[(scores > _HOPELESS) | said.certain | (said.weights != 0)]
            keys = _completed(linked, sizes[1])
            known = found(said.keys, keys)
            beliefs = np.where(known >= 0, probability(learned[known]), 0)
            said = _Said.about(keys, rules, firings)
            scores = _blended(
                scorer.scores(_compared(columns, keys, sizes[1]), beliefs), said, count, inside_groups=True
            )
    left, right = np.divmod(said.keys, max(1, sizes[1]))
    return Matches(left, right, scores, said.certain)


def _compared(columns: Sequence[Column], keys: Ints, width: int) -> Compared:
    left, right = np.divmod(keys, width)
    return Compared(left, right, levels_of(columns, left, right))


def _blended(learned: Floats, said: _Said, candidates: int, *, inside_groups: bool) -> Floats:
    """A few candidates teach little, so there the rules are taken at their word."""
    trust = candidates**2 / (candidates**2 + _FEW_PAIRS**2)
    learned = np.clip(learned, -_SURE, _SURE)
    scores = np.maximum(learned, trust * learned + (1 - trust) * _RULE_SCORE * said.closeness)
    judged = (said.closeness > 0) | (inside_groups & (said.weights == 0) & ~said.certain)
    return np.asarray(said.weights + scores * judged)


def _completed(keys: Ints, count: int) -> Ints:
    """These pairs, and every other inside a small group that they link."""
    groups = connected_components(count, *np.divmod(keys, count))
    rows = np.flatnonzero(np.bincount(groups)[groups] <= MAX_CLOSED_ITEMS)
    rows = rows[np.argsort(groups[rows], kind="stable")]
    first, second = pairs_in_runs(groups[rows])
    return distinct(np.append(keys, rows[first] * count + rows[second]))
