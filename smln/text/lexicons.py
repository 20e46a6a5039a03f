"""Runs of tokens that resemble an entry of a list, by the cosine of their TF-IDF vectors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from smln.arrays import Bools, Floats, Ints, owners, starts_of
from smln.jit import kernel
from smln.text.characters import Texts, from_strings
from smln.text.keys import Index, numbered
from smln.text.tokens import Split, split
from smln.text.words import letters

LEVELS = (0.3, 0.7, 0.999)
_MOST_CANDIDATES = 16  # for a word: the entries in which it weighs most. Each entry is also a candidate of its rarest.
_MOST_WORDS = 60


class _Entries(NamedTuple):
    words: Ints  # end to end
    shares: Floats  # of the entry's squared length
    starts: Ints
    candidates: Ints  # entries, by word
    candidate_starts: Ints


@kernel
def _match(entries: _Entries, words: Ints, starts: Ints, found: Floats) -> None:
    """Grow a run from each token in both directions, while a candidate has the next word to spare."""
    for text in range(len(starts) - 1):
        for token in range(starts[text], starts[text + 1]):
            if words[token] < 0:
                continue
            for place in range(entries.candidate_starts[words[token]], entries.candidate_starts[words[token] + 1]):
                begin, stop = entries.starts[entries.candidates[place]], entries.starts[entries.candidates[place] + 1]
                used, share, first, last = 0, 0.0, token, token
                for step in (1, -1):
                    at, grown = token - (step < 0), True
                    while grown and starts[text] <= at < starts[text + 1]:
                        grown = False
                        for own in range(min(stop - begin, _MOST_WORDS)):
                            if entries.words[begin + own] == words[at] and not used >> own & 1:
                                used, share, grown = used | 1 << own, share + entries.shares[begin + own], True
                                first, last = min(first, at), max(last, at)
                                break
                        at += step
                cosine = np.sqrt(share)
                found[first, 1], found[last, 2] = max(found[first, 1], cosine), max(found[last, 2], cosine)
                for at in range(first, last + 1):
                    found[at, 0] = max(found[at, 0], cosine)
                    found[at, 3] = max(found[at, 3], cosine * (at > first))


class Lexicon:
    def __init__(self, entries: Sequence[str], cuts: Bools) -> None:
        texts = from_strings(sorted(set(entries)))
        tokens = split(texts, cuts)
        spellings, sizes = letters(texts, tokens.edges)[0], np.diff(tokens.starts)
        firsts, words = numbered(spellings)
        entry, counts = owners(sizes), np.bincount(words)
        shares = np.log1p(len(sizes) / counts[words]) ** 2
        shares /= np.bincount(entry, shares)[entry]
        order = np.lexsort((-shares, words))
        kept = np.arange(len(order)) - starts_of(counts)[words[order]] < _MOST_CANDIDATES
        rarest = np.zeros(len(words), bool)
        rarest[np.lexsort((-shares, entry))[tokens.starts[:-1][sizes > 0]]] = True
        order = order[kept | rarest[order]]
        self._index = Index(spellings[firsts])
        self._entries = _Entries(words, shares, tokens.starts, entry[order], starts_of(np.bincount(words[order])))

    def similarities(self, texts: Texts, tokens: Split) -> Floats:
        """For each token, that of the best run which holds it, starts at it, ends at it, and goes on through it."""
        found = np.zeros((len(tokens.edges), 4))
        _match(self._entries, self._index.find(letters(texts, tokens.edges)[0]), tokens.starts, found)
        return found
