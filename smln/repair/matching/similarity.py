"""What `~` means: how alike two texts are, from 0 to 1.

Case, accents, punctuation and spacing do not count. The grade is the best of three: the share of characters that need
no edit, a little less for the same with the words in sorted order, and a fixed grade if one text abbreviates the other.
"""

from __future__ import annotations

import re
import unicodedata
from functools import cached_property
from itertools import repeat
from typing import TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist

from smln.arrays import Bools, Floats, Ints, starts_of
from smln.repair.cells import Dictionary

Texts: TypeAlias = NDArray[np.object_]

DEFAULT_FLOOR = 0.75  # one edit in four characters
ABBREVIATED = 0.78
REORDERED = 0.95
SLACK = 1e-6  # keeps rounding from making a filter lose a pair that is exactly at the floor

_LETTER = r"[^\W\d]"
# Deleting the matches of one pattern abbreviates every line of a text.
_ABBREVIATIONS = tuple(
    re.compile(pattern.replace("L", _LETTER), re.MULTILINE)
    for pattern in (
        r"(?<=L)L+",  # L. A.
        r"(?<=^L)L+",  # J. Ronald Tolkien
        r"(?<=L)L++(?= )",  # J. R. Tolkien
        r"(?<= L)L++$",  # Smith, J.
        r"(?<= LL)L++$",  # Hay St.
        r"(?<= L)L+(?=L$)",  # Hay Rd.
        r"(?<=\bLLL)L++$",  # Ron, Fifth Ave.
        r"(?<=\bLLLL)L++$",  # Alex, Acme Corp.
    )
)
# Unicode does not take these apart into a letter and an accent.
_STROKED = {"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "\N{LATIN SMALL LETTER DOTLESS I}": "i", "æ": "ae", "œ": "oe"}


def similarity(left: Texts, right: Texts) -> Floats:
    """Element by element."""
    places = np.arange(len(left))
    return Spellings(np.concatenate([left, right])).similarity(places, places + len(left))


class Spellings:
    """Texts made ready for many comparisons, which name them by index."""

    def __init__(self, texts: Texts) -> None:
        self._lines = _folded(texts)
        letters = _letters(self._lines, len(texts))
        # A text that is all punctuation is compared as it stands.
        self.letters: Texts = np.where(letters == "", texts, letters)

    def similarity(self, left: Ints, right: Ints, floor: float = 0) -> Floats:
        """A grade below the floor may come out lower still, which saves working it out."""
        grades = (self.numbers[left] == self.numbers[right]).astype(float)
        at = np.flatnonzero((grades == 0) & (self._may_reach(left, right, floor) if floor else True))
        grades[at] = _unedited_share(self.letters[left[at]], self.letters[right[at]])
        at = at[(grades[at] < REORDERED) & (self.is_unsorted[left[at]] | self.is_unsorted[right[at]])]
        reordered = _unedited_share(self.sorted_words[left[at]], self.sorted_words[right[at]])
        grades[at] = np.maximum(grades[at], REORDERED * reordered)
        at = np.flatnonzero((grades < ABBREVIATED) & (self._initials[left] == self._initials[right]))
        if len(at) and floor <= ABBREVIATED:
            a, b = left[at], right[at]
            short = (self.abbreviations[:, a] == self.numbers[b]) | (self.abbreviations[:, b] == self.numbers[a])
            grades[at[short.any(axis=0)]] = ABBREVIATED
        return np.asarray(grades.round(9))  # so that 1 - 1/10 passes a floor of 0.9

    def _may_reach(self, left: Ints, right: Ints, floor: float) -> Bools:
        """Whatever the order of the words, each character that only one text has takes an edit."""
        a, b, gap = self._alphabets[left], self._alphabets[right], self.lengths[left] - self.lengths[right]
        edits = np.maximum(np.bitwise_count(a & ~b) - np.minimum(gap, 0), np.bitwise_count(b & ~a) + np.maximum(gap, 0))
        return np.asarray(edits <= (1 - floor + SLACK) * np.maximum(self.lengths[left], self.lengths[right]))

    @cached_property
    def lengths(self) -> Ints:
        return np.fromiter(map(len, self.letters), np.int32, len(self.letters))

    @cached_property
    def _alphabets(self) -> Ints:
        """For each text, a bit for each of its characters. Under this modulus, no two of a-z and 0-9 share one."""
        characters = np.frombuffer("".join(self.letters).encode("utf-32-le", "surrogatepass"), np.uint32)
        bits = np.append(1 << (characters % 39).astype(np.int64), 0)
        return np.asarray(np.bitwise_or.reduceat(bits, starts_of(self.lengths)[:-1]) * (self.lengths > 0))

    @cached_property
    def sorted_words(self) -> Texts:
        words = map(sorted, map(str.split, self._lines.split("\n")))
        joined = np.fromiter(map("".join, words), object, len(self.letters))
        return np.where(joined == "", self.letters, joined)

    @cached_property
    def is_unsorted(self) -> Bools:
        return np.asarray(self.sorted_words != self.letters)

    @cached_property
    def numbers(self) -> Ints:
        """For each text, the index of one text that stands for all those with its letters."""
        return self._numbered(self.letters)

    @cached_property
    def abbreviations(self) -> Ints:
        """For each way to abbreviate and each text, the number of the result, or -1 if no text is spelled so."""
        shortened = (pattern.sub("", self._lines) for pattern in _ABBREVIATIONS)
        return np.stack([self._numbered(_letters(lines, len(self.letters))) for lines in shortened])

    @cached_property
    def hashes(self) -> Ints:
        """To compare letters with those of other spellings."""
        return np.fromiter(map(hash, self.letters), np.int64, len(self.letters))

    @cached_property
    def _initials(self) -> Ints:
        return self.letters.astype("U1").view(np.int32)

    @cached_property
    def _index(self) -> dict[str, int]:
        return dict(zip(self.letters.tolist(), range(len(self.letters)), strict=True)) | {"": -1}

    def _numbered(self, letters: Texts) -> Ints:
        return np.fromiter(map(self._index.get, letters.tolist(), repeat(-1)), np.int32, len(letters))


_prepared: WeakKeyDictionary[Dictionary, Spellings] = WeakKeyDictionary()


def spellings_of(values: Dictionary) -> Spellings:
    """Made once for each dictionary, however many rules compare it."""
    if values not in _prepared:
        _prepared[values] = Spellings(values.texts)
    return _prepared[values]


def _folded(texts: Texts) -> str:
    """A line of plain words for each text. One long string lets each step be a single call."""
    lines = "\n".join(map(str.replace, texts.tolist(), repeat("\n"), repeat(" ")))
    lines = unicodedata.normalize("NFKD", lines).casefold()
    lines = lines.translate({ord(character): _plain(character) for character in set(lines) - {"\n"}})
    return re.sub("  +", " ", lines).replace(" \n", "\n").replace("\n ", "\n").strip(" ")


def _plain(character: str) -> str:
    if "\u0300" <= character <= "\u036f":  # accents; the marks of other scripts are vowels, and stay
        return ""
    return " " if unicodedata.category(character)[0] in "PZC" else _STROKED.get(character, character)


def _letters(lines: str, count: int) -> Texts:
    return np.fromiter(lines.replace(" ", "").split("\n"), object, count)


def _unedited_share(left: Texts, right: Texts) -> Floats:
    return np.asarray(cpdist(left.tolist(), right.tolist(), scorer=OSA.normalized_similarity, dtype=np.float64))
