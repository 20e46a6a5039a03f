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
from smln.repair.matching.candidates import Firing, fired
from smln.repair.matching.evidence import Column, columns_of, levels_of
from smln.repair.matching.neighbours import pairs_in_runs
from smln.repair.matching.scoring import Compared, Scorer, probability
from smln.repair.matching.swaps import swapped, swaps_seen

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
    """What the rules say of some pairs, numbered as in `Firing`."""

    keys: Ints
    closeness: Floats  # the best under a rule whose strength is learned, or 0
    weights: Floats
    certain: Bools

    @staticmethod
    def about(keys: Ints, firings: Sequence[Firing]) -> _Said:
        closeness, weights, certain = np.zeros(len(keys)), np.zeros(len(keys)), np.zeros(len(keys), bool)
        for firing in firings:
            at = found(keys, firing.keys)
            at, grades = at[at >= 0], firing.closeness[at >= 0]
            if firing.strength.hard:
                certain[at] = True
            elif firing.strength.weight is not None:
                weights[at] += firing.strength.weight * grades
            else:
                closeness[at] = np.maximum(closeness[at], grades)
        return _Said(keys, closeness, weights, certain)


def match(rules: Sequence[PairRule], fields: Sequence[Field], *, closed: bool, threads: int) -> Matches:
    """With `closed`, hopeless pairs are left out, and all the pairs inside each small linked group are scored."""
    first, second = fields[rules[0].comparisons[0].left], fields[rules[0].comparisons[0].right]
    columns, width = columns_of(rules, fields), max(1, len(second.codes))
    firings = _firings([(rule, fields) for rule in rules], columns, threads)
    said = _Said.about(_all_keys(firings), firings)
    scores = said.weights
    if said.closeness.any():
        pairs = _compared(columns, said.keys, width)
        swaps = swaps_seen(columns, pairs.levels)
        if variants := [variant for rule in rules for variant in swapped(rule, fields, swaps)]:
            firings += _firings(variants, columns, threads)
            said = _Said.about(_all_keys(firings), firings)
            pairs = _compared(columns, said.keys, width, pairs)
        scorer = Scorer(columns, (len(first.codes), width), first.table == second.table)
        learned, count = scorer.scores(pairs), len(said.keys)
        scores = _blended(learned, said, count, inside_groups=False)
        if closed and first.table == second.table:
            keys = _completed(said.keys[(scores > _HOPELESS) | said.certain | (said.weights != 0)], width)
            known = found(said.keys, keys)
            learned = scorer.scores(_compared(columns, keys, width, pairs), probability(learned[known]) * (known >= 0))
            said = _Said.about(keys, firings)
            scores = _blended(learned, said, count, inside_groups=True)
    left, right = np.divmod(said.keys, width)
    return Matches(left, right, scores, said.certain)


def _firings(
    rules: Sequence[tuple[PairRule, Sequence[Field]]], columns: Sequence[Column], threads: int
) -> list[Firing]:
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda each: fired(each[0], each[1], columns), rules))


def _all_keys(firings: Sequence[Firing]) -> Ints:
    return distinct(np.concatenate([firing.keys for firing in firings]))


def _compared(columns: Sequence[Column], keys: Ints, width: int, earlier: Compared | None = None) -> Compared:
    left, right = np.divmod(keys, width)
    if earlier is None:
        return Compared(left, right, levels_of(columns, left, right))
    known = found(earlier.left * width + earlier.right, keys)
    levels = earlier.levels.take(known, axis=1)
    levels[:, known < 0] = levels_of(columns, left[known < 0], right[known < 0])
    return Compared(left, right, levels)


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
