"""Learns, with no labels, what each column's agreement is worth (Fellegi and Sunter's model, fitted by EM).

The model is of all pairs of rows, with those that no rule proposes taken to be strangers. So chance agreement comes
from all pairs, and only the behaviour of true matches is learned from the candidates. Besides matches and strangers
there may be relatives: different things that share several columns, as the members of a household do.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.repair.keys import totals
from smln.repair.matching.evidence import (
    ALIKE,
    EQUAL,
    LEVELS,
    MISSING,
    Column,
    agrees,
    chance_counts,
    chance_levels,
    dependences,
)

_PRIOR_LEVELS = np.array([0.03, 0.02, 0.03, 0.08, 0.08, 0.75, 0.01])  # how one thing's rows agree, up to MISSING
_PRIOR_MATCHES = 20
_FIRST_BELIEF = 0.9
_MOST_ROUNDS = 20
_SETTLED = 1e-3  # the change in belief, for each match, at which learning stops
_PRIOR_REPEATS = 0.2  # so a column in which no two things are known to share a value is taken for an identifier
_SHARED = 0.15  # relatives share a column if this many of them agree in it


@dataclass(frozen=True)
class Compared:
    """Pairs of rows, and their level in each column."""

    left: Ints
    right: Ints
    levels: Ints


class Scorer:
    def __init__(self, columns: Sequence[Column], sizes: tuple[int, int], one_table: bool) -> None:
        self._columns, self._sizes, self._one_table = columns, sizes, one_table
        self._chance = chance_counts(columns, sizes, one_table)
        self._usual = chance_levels(self._chance)
        exact, near = (dependences(columns, self._usual, exact=each, one_table=one_table) for each in (True, False))
        self._together = exact.any(axis=0) | exact.any(axis=1)
        self._dependences = np.where(exact > 0, exact, np.maximum(near, near.T))
        equal = self._chance[:, EQUAL] / (self._chance[:, :MISSING].sum(axis=1) + 1)
        self._rarest_first = np.argsort(equal, stable=True)

    def scores(self, pairs: Compared, beliefs: Floats | None = None) -> Floats:
        """The log-odds that each pair is one thing, once learning has settled."""
        related, shared = self._first_relatives(pairs)
        if beliefs is None:
            unlike = (pairs.levels < ALIKE).sum(axis=0) / np.maximum(1, (pairs.levels != MISSING).sum(axis=0))
            beliefs = _FIRST_BELIEF * (1 - unlike) ** 2 * (1 - related)
        for _ in range(_MOST_ROUNDS):
            scores, kinship = self._round(pairs, beliefs, related, shared)
            before, beliefs = beliefs, probability(scores)
            related = (1 - beliefs) * probability(kinship)
            if np.abs(beliefs - before).sum() <= _SETTLED * beliefs.sum():
                break
        return scores

    def _first_relatives(self, pairs: Compared) -> tuple[Floats, Bools]:
        """Pairs that agree in columns that go together but are unlike in two others, and the columns that they share.

        Somebody who has moved house is unlike only in columns that go together, and so is no relative of themselves.
        """
        together, agree = self._together, agrees(pairs.levels)
        related = (agree[together].sum(axis=0) >= 2) & ((pairs.levels <= self._usual)[~together].sum(axis=0) >= 2)
        shared = agree[:, related].sum(axis=1) > _SHARED * (related.sum() + _PRIOR_MATCHES)
        return related.astype(float), shared & (not shared.all())

    def _round(self, pairs: Compared, beliefs: Floats, related: Floats, shared: Bools) -> tuple[Floats, Floats]:
        """The log-odds of a match, and of relatives against strangers."""
        all_pairs = self._sizes[0] * self._sizes[1] / (1 + self._one_table)
        same = np.full(len(beliefs), np.log((beliefs.sum() + 1) / (all_pairs + 1)))
        kin = np.full(len(beliefs), np.log((related.sum() + 1) / (all_pairs + 1)) if shared.any() else -np.inf)
        shares, agree = self._shares(pairs, beliefs), agrees(pairs.levels)
        apart = (beliefs < 0.5) & self._one_table
        for place, i in enumerate(self._rarest_first):
            levels, earlier = pairs.levels[i], self._rarest_first[:place]
            matching = _log_shares(levels, beliefs)
            chance = self._by_chance(i, pairs, shares, apart)
            given_agreement = matching - np.logaddexp.reduce(matching[ALIKE : EQUAL + 1])
            parents = earlier[self._dependences[earlier, i] > 0]
            for j in parents:
                at = np.flatnonzero(agree[i] & agree[j])
                chance[at] = np.maximum(chance[at], np.log(self._dependences[j, i]) + given_agreement[levels[at]])
            # One move changes the street, the postcode and the city, and that must not count three times either.
            parted = (pairs.levels[parents] < ALIKE).any(axis=0) & ~agree[parents].any(axis=0)
            same += _log_shares_within(parted, levels, beliefs) - chance
            if shared[i]:
                kin += _log_shares_within(parted, levels, related) - chance
        return same - np.logaddexp(0, kin), kin

    def _shares(self, pairs: Compared, beliefs: Floats) -> Floats:
        """What part of a thing each right row is. A person with five rows has their name once, not five times."""
        count = self._sizes[1]
        if not self._one_table:
            return np.ones(count)
        return 1 / (1 + totals(pairs.left, beliefs, count) + totals(pairs.right, beliefs, count))

    def _by_chance(self, i: int, pairs: Compared, shares: Floats, apart: Bools) -> Floats:
        """The log of the chance that strangers reach each pair's level in a column. Common values agree more often."""
        column, levels = self._columns[i], pairs.levels[i]
        things = np.rint(totals(column.right.codes + 1, shares, len(column.right.values.texts) + 1)[1:])
        # Good and Turing: how often a value that one thing has turns up again.
        once, twice = (np.count_nonzero(things == times) for times in (1, 2))
        unseen, total = min(1, (2 * twice + _PRIOR_REPEATS) / (once + _PRIOR_MATCHES)), things.sum() + 1
        equal = (things @ np.maximum(things - 1, 0) / total + unseen) / total
        sampled = self._chance[i, :MISSING]
        # A level of agreement that the sample is too small to show is taken to be as rare as equality.
        rates = np.maximum((sampled + (np.arange(MISSING) < ALIKE)) / (sampled.sum() + ALIKE), equal)
        rates[EQUAL] = unseen / total
        chance, at = np.append(np.log(rates), 0)[levels], np.flatnonzero(agrees(levels))
        holders = np.maximum(things[column.left.codes[pairs.left[at]]], things[column.right.codes[pairs.right[at]]])
        # A pair is no evidence that its own value is common, whether it now counts as one thing or as two.
        others = np.maximum(holders - 1 - (apart[at] & (levels[at] == EQUAL)), 0)
        chance[at] = np.maximum(chance[at], np.log((others + unseen) / total))
        return np.asarray(chance)


def _log_shares_within(marked: Bools, levels: Ints, weights: Floats) -> Floats:
    """Of each pair's level, among the pairs that are marked as it is."""
    if not marked.any():
        return _log_shares(levels, weights)[levels]
    return np.where(
        marked, _log_shares(levels, weights * marked)[levels], _log_shares(levels, weights * ~marked)[levels]
    )


def _log_shares(levels: Ints, weights: Floats) -> Floats:
    """Of each level among these pairs. A missing value says nothing."""
    counts = totals(levels, weights, LEVELS)[:MISSING] + _PRIOR_MATCHES * _PRIOR_LEVELS
    return np.append(np.log(counts / counts.sum()), 0)


def probability(scores: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(scores / 2))
