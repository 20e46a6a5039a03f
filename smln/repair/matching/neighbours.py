"""Which distinct texts may be alike, without comparing them all when there are many.

Among few texts, nothing is missed. Among many, nothing is missed that is an abbreviation, the same words in another
order, one edit away (up to 100 characters) or two edits away (up to 24). Texts further apart are found if they lie
close together in one of several sorted orders.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist

from smln.arrays import Ints, owners, ranges
from smln.repair.keys import distinct, joined, run_starts
from smln.repair.matching.similarity import ABBREVIATED, REORDERED, SLACK, Spellings, Texts

MAX_PAIRS = 50_000_000
_MOST_COMPARED = 30_000_000  # pairs of texts that are simply all compared
_LONGEST = (100, 100, 24)  # of the texts that lose no, one and two characters
_WINDOW = 4
_BASE = np.uint64(0x9E3779B97F4A7C15)


class TooManyPairs(Exception):
    def __init__(self, count: int) -> None:
        super().__init__(f"{count:,} pairs")
        self.count = count


def refuse_if_many(count: int) -> None:
    if count > MAX_PAIRS:
        raise TooManyPairs(count)


def neighbours(spellings: Spellings, left: Ints, right: Ints, floor: float) -> tuple[Ints, Ints]:
    """The pairs of a left and a right text that may reach the floor, in order. Each set is distinct."""
    count = len(spellings.letters)
    search = _compared if len(left) * len(right) <= _MOST_COMPARED else _blocked
    parts = [*search(spellings, left, right, floor)]
    if floor <= ABBREVIATED:
        parts += [_abbreviated(spellings, left, right), _abbreviated(spellings, right, left)[::-1]]
    return np.divmod(distinct(np.concatenate([a.astype(np.int64) * count + b for a, b in parts])), count)


def pairs_in_runs(keys: Ints, most: float = np.inf) -> tuple[Ints, Ints]:
    """Each place in a sorted array, with up to `most` later places that have the same key."""
    firsts = np.flatnonzero(run_starts(keys))
    sizes = np.diff(firsts, append=len(keys))
    firsts, sizes = firsts[sizes > 1], sizes[sizes > 1]
    places = ranges(firsts, sizes)
    later = np.minimum(np.repeat(firsts + sizes, sizes) - places - 1, most).astype(np.int64)
    refuse_if_many(int(later.sum()))
    return places[owners(later)], ranges(places + 1, later)


def _compared(spellings: Spellings, left: Ints, right: Ints, floor: float) -> Iterator[tuple[Ints, Ints]]:
    searches = [(spellings.letters, floor)]
    if floor <= REORDERED and spellings.is_unsorted.any():
        searches.append((spellings.sorted_words, floor / REORDERED))
    for texts, least in searches:
        cutoff = max(0, least - SLACK)
        grades = cdist(texts[left], texts[right], scorer=OSA.normalized_similarity, score_cutoff=cutoff)
        a, b = np.nonzero(grades)
        yield left[a], right[b]


def _abbreviated(spellings: Spellings, long: Ints, short: Ints) -> tuple[Ints, Ints]:
    short = short[np.argsort(spellings.numbers[short])]
    forms = spellings.abbreviations[:, long].ravel()
    at = np.flatnonzero(forms >= 0)
    form, partner = joined(spellings.numbers[short], forms[at])
    return long[at[form] % len(long)], short[partner]


def _blocked(spellings: Spellings, left: Ints, right: Ints, floor: float) -> Iterator[tuple[Ints, Ints]]:
    is_left, is_right = np.zeros((2, len(spellings.letters)), bool)
    is_left[left] = is_right[right] = True
    codes, total = np.flatnonzero(is_left | is_right), 0
    yield (both := np.flatnonzero(is_left & is_right)), both
    letters, words = spellings.letters[codes], spellings.sorted_words[codes]
    for search in (_sharing_a_remainder(letters, spellings.lengths[codes], floor), _sorted_together(letters, words)):
        for first, second in search:
            a, b = codes[first], codes[second]
            refuse_if_many(total := total + len(a))
            alike = spellings.similarity(a, b, floor) >= floor
            for x, y in ((a, b), (b, a)):
                wanted = alike & is_left[x] & is_right[y]
                yield x[wanted], y[wanted]


def _sharing_a_remainder(texts: Texts, lengths: Ints, floor: float) -> Iterator[tuple[Ints, Ints]]:
    """Texts k edits apart become equal when each loses at most k characters. One length is taken at a time."""
    bits = len(texts).bit_length()
    for kept in range(1, min(lengths.max(), _LONGEST[0]) + 1):
        entries: list[NDArray[np.integer[Any]]] = [np.zeros(0, np.uint64)]
        for lost, longest in enumerate(_LONGEST):
            at = np.flatnonzero(lengths == kept + lost)
            if len(at) and kept + lost <= longest and kept >= floor * (kept + lost) - SLACK:
                labels: NDArray[np.uint64] = at.astype(np.uint64)
                characters = texts[at].astype(f"U{kept + lost}").view(np.uint32).reshape(len(at), -1)
                entries += [(hashes >> bits << bits | labels).ravel() for hashes in _hashes(characters, lost)]
        ordered = distinct(np.concatenate(entries).view(np.int64))
        first, second = pairs_in_runs(ordered >> bits)
        mask = (1 << bits) - 1
        yield np.divmod(distinct((ordered[first] & mask) * len(texts) + (ordered[second] & mask)), len(texts))


def _hashes(characters: NDArray[np.uint32], lost: int) -> Iterator[NDArray[np.uint64]]:
    """A polynomial hash of every way to delete `lost` characters, with a column for each text."""
    count, length = characters.shape
    powers = np.cumprod(np.full(length, _BASE))
    # sums[s][i] covers the first i characters, as they count once s earlier ones are gone.
    sums = np.zeros((lost + 1, length + 1, count), np.uint64)
    for shift in range(lost + 1):
        np.cumsum(characters.T * np.roll(powers, shift)[:, None], axis=0, out=sums[shift, 1:])
    gaps = sums[:-1, :-1] - sums[1:, 1:]  # what the first or second deletion adds, for each place
    whole = sums[lost, -1]
    if lost < 2:
        yield whole + gaps[0] if lost else whole
    else:
        for place in range(length - 1):
            yield whole + gaps[0, place] + gaps[1, place + 1 :]


def _sorted_together(letters: Texts, words: Texts) -> Iterator[tuple[Ints, Ints]]:
    backwards = np.fromiter(map("".join, map(reversed, letters)), object, len(letters))
    for texts in (letters, backwards, words):
        order = np.array(sorted(range(len(texts)), key=texts.tolist().__getitem__))
        first, second = pairs_in_runs(np.zeros(len(order), np.int64), _WINDOW)
        yield order[first], order[second]
