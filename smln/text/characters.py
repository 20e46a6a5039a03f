"""Texts as arrays of characters, each with its kind and its plain form: lower case, without accents."""

from __future__ import annotations

import string
import unicodedata
from typing import Any, NamedTuple

import numpy as np

from smln.arrays import Ints, starts_of

SPACE, MARK, LOWER, UPPER, CASELESS, DIGIT, SYLLABLE, SYMBOL = range(1, 9)  # each punctuation mark follows as a kind
KINDS = SYMBOL + 1 + len(string.punctuation)
KIND, CUT, PLAIN = 63, 64, 8  # a trait is `plain << PLAIN | kind`, plus CUT where a token must begin

_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
_BY_CATEGORY = {"Pd": "-", "Ps": "(", "Pe": ")", "Pi": '"', "Pf": '"'}
_BY_NAME = {"COMMA": ",", "SEMICOLON": ";", "FULL STOP": ".", "DANDA": ".", "SINGLE QUOTATION MARK": "'"}
_TRAITS = np.zeros(0x110000, np.int32)  # filled as characters are met: all of Unicode would take a second


def kind_of(mark: str) -> int:
    return SYMBOL + 1 + string.punctuation.index(mark)


class Texts(NamedTuple):
    """End to end. Places count characters from the start of the first."""

    codes: Ints
    traits: Ints
    starts: Ints  # followed by the number of characters


def _trait(character: str) -> int:
    category, name = unicodedata.category(character), unicodedata.name(character, "")
    plain = unicodedata.normalize("NFKD", character.casefold())[0]
    if character.isspace() or category == "Cc" or name == "ZERO WIDTH SPACE":
        kind = SPACE
    elif category[0] == "M" or category == "Cf":
        kind = MARK
    elif category[0] == "N":
        kind, plain = DIGIT, str(unicodedata.digit(character, 0))
    elif name.startswith(_UNSPACED) and category[0] == "L":
        kind, plain = SYLLABLE, unicodedata.normalize("NFKC", character)[0]
    elif category[0] == "L":
        kind = {"Ll": LOWER, "Lu": UPPER, "Lt": UPPER}.get(category, CASELESS)
        plain = character if name.startswith("HANGUL") else plain
    else:
        if plain not in string.punctuation:
            named = (mark for ending, mark in _BY_NAME.items() if name.endswith(ending))
            plain = next(named, _BY_CATEGORY.get(category, character))
        kind = kind_of(plain) if plain in string.punctuation else SYMBOL
    return ord(plain) << PLAIN | kind


def _texts(codes: Ints, starts: Ints) -> Texts:
    traits = _TRAITS.take(codes)
    if not traits.all():
        for code in np.unique(codes[traits == 0]).tolist():
            _TRAITS[code] = _trait(chr(code))
        traits = _TRAITS.take(codes)
    return Texts(codes, traits, starts)


def _codes(text: str) -> Ints:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)


def from_strings(strings: list[str]) -> Texts:
    return _texts(_codes("".join(strings)), starts_of(np.fromiter(map(len, strings), np.int64, len(strings))))


def from_arrow(strings: Any) -> Texts:
    """From an array of the type `large_string`."""
    if not len(strings):
        return from_strings([])
    _, offsets, data = strings.buffers()
    starts = np.frombuffer(offsets, np.int64)[strings.offset :][: len(strings) + 1]
    data, starts = np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]], starts - starts[0]
    codes = _codes(str(data.data, "utf-8"))
    if len(codes) < len(data):
        starts = starts - np.searchsorted(np.flatnonzero(data >> 6 == 2), starts)  # these bytes continue a character
    return _texts(codes, starts)
