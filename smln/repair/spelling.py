"""What the letters of a value say: how likely it is to be new, and how far it is from another."""

from __future__ import annotations

import operator
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import OSA, Prefix
from rapidfuzz.process import cdist, cpdist

from smln.arrays import Floats, Ints, owners, starts_of
from smln.repair.keys import totals
from smln.repair.matching.similarity import Spellings

Texts = NDArray[np.object_]

_LETTERS = 256  # characters beyond ASCII share the upper half
_END = 0
_TYPICAL_ALPHABET = 50
_PRIOR_LETTERS = 6  # so that a few words cannot vouch for a misspelling of themselves
_SHARE_BY_EDITS = np.array([0.8, 0.15, 0.05])  # of typos with one, two and three edits
# A bigram model makes long texts far too surprising, since it knows no words.
_MOST_TYPICAL_COST, _MOST_ODDNESS = 18.0, 7.0
_ODD_BEYOND = 2.5  # nats over the usual cost after that letter
_SHORTENED = re.compile(r"[^\W\d]\.|(?:^| )[^\W\d](?: |$)")
_COMPARISONS, _FEWEST_WORDS, _BATCH = 200_000_000, 1000, 4_000_000

# A slip is the first edit of a typo: a letter written in place of another, a letter added, or one left out or moved.
_ADDED, _DROPPED = _LETTERS, 2 * _LETTERS
# Until the data says otherwise, dropping a letter is as likely as adding it back, so that neither spelling is favoured.
USUAL_SLIPS = np.repeat([0.6, 0.3, 0.3], [_LETTERS, _LETTERS, 1]) / _TYPICAL_ALPHABET


def _letters(text: str) -> Ints:
    points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)
    return np.where(points < _LETTERS // 2, points, points % _LETTERS | _LETTERS // 2)


def _lengths(texts: Texts) -> Ints:
    return np.fromiter(map(len, texts), np.int32, len(texts))


def novelty_costs(texts: Texts, weights: Floats, *, graded: bool) -> Floats:
    """The cost in nats of each text as a new value, by the letter pairs of the others, which count by `weights`.

    Unless `graded`, all texts that look ordinary cost the same, so that chance in their letters breaks no tie.
    """
    if not len(texts):
        return np.zeros(0)
    lengths = _lengths(texts) + 1
    letters = _letters(chr(_END).join(["", *texts, ""]))
    is_digit = (letters >= ord("0")) & (letters <= ord("9"))
    letters[is_digit] = ord("0")  # where one digit can stand, so can any
    bigrams, own = letters[:-1] * _LETTERS + letters[1:], np.repeat(weights, lengths)
    counts = totals(bigrams, own, _LETTERS**2).reshape(_LETTERS, _LETTERS)
    contexts = counts.sum(axis=1, keepdims=True)
    smoothed = counts + _PRIOR_LETTERS * (counts.sum(axis=0) + 1) / (counts.sum() + _TYPICAL_ALPHABET)
    costs = np.log((contexts.ravel()[letters[:-1]] + _PRIOR_LETTERS - own) / (smoothed.ravel()[bigrams] - own))
    starts = starts_of(lengths)[:-1]
    whole = np.add.reduceat(costs + np.log(10) * is_digit[1:], starts)
    if graded:
        return np.asarray(np.minimum(whole, _MOST_TYPICAL_COST + _MOST_ODDNESS))
    entropies = (counts / (contexts + _PRIOR_LETTERS) * np.log((contexts + _PRIOR_LETTERS) / smoothed)).sum(axis=1)
    bounds = np.where(contexts.ravel() < _TYPICAL_ALPHABET, np.inf, entropies + _ODD_BEYOND)
    oddness = np.add.reduceat(np.maximum(costs - bounds[letters[:-1]], 0), starts)
    return np.asarray(min(np.median(whole), _MOST_TYPICAL_COST) + np.minimum(oddness, _MOST_ODDNESS))


@dataclass(frozen=True)
class Typos:
    """The pairs of a list that are near enough for one to be a typo of the other."""

    near: Ints  # indices into the list
    edits: Ints
    lengths: Ints
    slips: Ints

    def chances(self, slip_shares: Floats) -> Floats:
        """The chance that a typo of the meant text comes out as the written one. Later edits are like the first."""
        orders = np.array([1, 2, 6])[self.edits - 1]
        each = slip_shares[self.slips] / self.lengths
        return np.asarray(_SHARE_BY_EDITS[self.edits - 1] * orders * each**self.edits)


def typos(texts: Texts, meant: Ints, written: Ints) -> Typos:
    """Compare pairs of codes. One edit for every three letters is near, and a single letter is near nothing."""
    pairs = np.flatnonzero((meant >= 0) & (written >= 0) & (meant != written))
    source, result = texts[meant[pairs]], texts[written[pairs]]
    edits = cpdist(source, result, scorer=OSA.distance, score_cutoff=len(_SHARE_BY_EDITS), dtype=np.int32)
    before, after = _lengths(source), _lengths(result)
    lengths = np.maximum(before, after)
    near = np.flatnonzero(edits <= np.minimum((lengths + 1) // 3, len(_SHARE_BY_EDITS)))
    slips = _slips(source[near], result[near], (after - before)[near])
    return Typos(pairs[near], edits[near], lengths[near], slips)


def abbreviations(texts: Texts, meant: Ints, written: Ints) -> Ints:
    """The pairs of codes in which the written text is short for the meant one, as indices.

    A full stop or a lone initial must show it: `Ann` is as likely to be her name as `Anna` is.
    """
    pairs = np.flatnonzero((meant >= 0) & (written >= 0) & (meant != written))
    short = np.flatnonzero(np.bincount(written[pairs]))
    is_marked = np.zeros(len(texts), bool)
    is_marked[short] = np.fromiter(map(_SHORTENED.search, texts[short]), bool, len(short))
    pairs = pairs[is_marked[written[pairs]]]
    pairs = pairs[cpdist(texts[meant[pairs]], texts[written[pairs]], scorer=Prefix.similarity, dtype=np.int32) > 0]
    if not len(pairs):
        return pairs
    codes, places = np.unique([meant[pairs], written[pairs]], return_inverse=True)
    spellings, (full, short) = Spellings(texts[codes]), places
    shortens = (spellings.abbreviations[:, full] == spellings.numbers[short]).any(axis=0)
    return np.asarray(pairs[shortens & (spellings.lengths[short] < spellings.lengths[full])])


def _slips(source: Texts, result: Texts, growth: Ints) -> Ints:
    slips, longer = np.full(len(source), _DROPPED), growth >= 0
    places = cpdist(source[longer], result[longer], scorer=Prefix.similarity, dtype=np.int32)
    letters = _letters("".join(map(operator.getitem, result[longer], places.tolist())))
    slips[longer] = letters + _ADDED * (growth[longer] > 0)
    return slips


def neighbours(texts: Texts, words: Ints) -> tuple[Ints, Ints]:
    """Pairs of a code and a word within two edits. `words` come best first: a fixed budget may not reach the last."""
    words = words[: max(_FEWEST_WORDS, _COMPARISONS // max(len(texts), 1))]
    step = _BATCH // max(len(words), 1)
    codes, found = [np.zeros(0, np.int32)], [words[:0]]
    for first in range(0, len(texts) if len(words) else 0, step):
        near = cdist(texts[first : first + step], texts[words], scorer=OSA.distance, score_cutoff=2, dtype=np.int8) <= 2
        codes.append(first + owners(near.sum(axis=1)))
        found.append(words[near.nonzero()[1]])
    return np.concatenate(codes), np.concatenate(found)
