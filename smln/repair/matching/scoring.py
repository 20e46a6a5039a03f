"""Learns, with no labels, what each column's agreement is worth (Fellegi and Sunter's model, fitted by EM).

The model is of all pairs of rows, with those that no rule proposes taken to be different things. So chance agreement
comes from all pairs, and only the behaviour of true matches is learned from the candidates.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smln.arrays import Floats, Ints
from smln.repair.keys import totals
from smln.repair.matching.evidence import ALIKE, EQUAL, LEVELS, MISSING, Column, chance_counts, dependences

_PRIOR_LEVELS = np.array([0.03, 0.02, 0.03, 0.08, 0.08, 0.75, 0.01])  # how one thing's rows agree, up to MISSING
_PRIOR_MATCHES = 20
_FIRST_BELIEF = 0.9
_MOST_ROUNDS = 20
_SETTLED = 1e-3  # the change in belief, for each match, at which learning stops
_RAREST = 0.01  # the fewest other things that are expected to have a value


@dataclass(frozen=True)
class Compared:
    """Pairs of rows, and their level in each column."""

    left: Ints
    right: Ints
    levels: Ints

    def at(self, places: Ints) -> Compared:
        return Compared(self.left[places], self.right[places], self.levels[:, places])


@dataclass(frozen=True)
class _Worth:
    """The logs of chances in one column."""

    same: Floats  # of each level, for one thing
    different: Floats  # of each level, for two
    shared: Floats  # that another thing has each value


class Scorer:
    def __init__(self, columns: Sequence[Column], sizes: tuple[int, int], one_table: bool) -> None:
        self._columns, self._sizes, self._one_table = columns, sizes, one_table
        self._chance = chance_counts(columns, sizes, one_table)
        self._dependences = dependences(columns, one_table)
        self._rarest_first = np.argsort(
            self._chance[:, EQUAL] / (self._chance[:, :MISSING].sum(axis=1) + 1), stable=True
        )

    def scores(self, pairs: Compared, beliefs: Floats | None = None) -> Floats:
        """The log-odds that each pair is one thing, once learning has settled."""
        if beliefs is None:
            beliefs = self._first_beliefs(pairs)
        for _ in range(_MOST_ROUNDS):
            scores = self._round(pairs, beliefs)
            before, beliefs = beliefs, probability(scores)
            if np.abs(beliefs - before).sum() <= _SETTLED * beliefs.sum():
                break
        return scores

    def _first_beliefs(self, pairs: Compared) -> Floats:
        """The rules are believed, but less for a pair that is unlike in most columns."""
        known = np.maximum(1, (pairs.levels != MISSING).sum(axis=0))
        return np.asarray(_FIRST_BELIEF * (1 - (pairs.levels < ALIKE).sum(axis=0) / known) ** 2)

    def _round(self, pairs: Compared, beliefs: Floats) -> Floats:
        all_pairs = self._sizes[0] * self._sizes[1] / (1 + self._one_table)
        scores = np.full(len(beliefs), np.log((beliefs.sum() + 1) / (all_pairs + 1)))
        # A thing with five rows has its name once, not five times.
        copies = totals(pairs.right, beliefs, self._sizes[1])
        shares = (
            1 / (1 + copies + totals(pairs.left, beliefs, len(copies))) if self._one_table else np.ones(len(copies))
        )
        agree = (pairs.levels >= ALIKE) & (pairs.levels <= EQUAL)
        for place, i in enumerate(self._rarest_first):
            column, levels = self._columns[i], pairs.levels[i]
            worth = self._worth(i, totals(levels, beliefs, LEVELS), shares)
            chance, at = worth.different[levels], np.flatnonzero(agree[i])
            shared = np.maximum(
                worth.shared[column.left.codes[pairs.left[at]]], worth.shared[column.right.codes[pairs.right[at]]]
            )
            chance[at] = np.where(levels[at] == EQUAL, shared, np.maximum(shared, chance[at]))
            for j in self._rarest_first[:place]:
                if dependence := self._dependences[j, i]:
                    at = np.flatnonzero(agree[i] & agree[j])
                    explained = (
                        np.log(dependence) + worth.same[levels[at]] - np.logaddexp.reduce(worth.same[ALIKE : EQUAL + 1])
                    )
                    chance[at] = np.maximum(chance[at], explained)
            scores += worth.same[levels] - chance
        return scores

    def _worth(self, i: int, matches: Floats, shares: Floats) -> _Worth:
        field = self._columns[i].right
        things = totals(field.codes + 1, shares, len(field.values.texts) + 1)[1:]
        # Good and Turing: how often a value that one thing has turns up again.
        once, twice = (np.count_nonzero(np.rint(things) == times) for times in (1, 2))
        unseen = np.clip(2 * twice / (once + _PRIOR_MATCHES), _RAREST, 1)
        shared = (np.maximum(things - 1, 0) + unseen) / (things.sum() + 1)
        typical = (things @ shared + _RAREST) / (things.sum() + 1)
        sampled = self._chance[i, :MISSING]
        # A level that the sample is too small to show is taken to be as rare as equality.
        different = (sampled + 1) / (sampled.sum() + 1 / typical)
        different[:ALIKE] = (sampled[:ALIKE] + 1) / (sampled.sum() + ALIKE)
        same = matches[:MISSING] + _PRIOR_MATCHES * _PRIOR_LEVELS
        return _Worth(np.append(np.log(same / same.sum()), 0), np.append(np.log(different), 0), np.log(shared))


def probability(scores: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(scores / 2))
