"""Finds where the right values of an example's fields lie in its text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import islice

import numpy as np

from smln.arrays import Ints
from smln.text.data import Spans

_MOST_PLACES = 20  # that are tried for one value
_MOST_STEPS = 2000

_Place = tuple[int, int, int]  # start, end, label


def _occurrences(value: str, text: str) -> list[tuple[int, int]]:
    """As whole words if it stands so anywhere. Letter case and the amount of white space do not count."""
    words = r"\s+".join(map(re.escape, value.split()))
    for pattern in (rf"(?<!\w){words}(?!\w)", rf"(?<![^\W\d]){words}(?![^\W\d])", words):
        if found := [match.span() for match in islice(re.finditer(pattern, text, re.IGNORECASE), _MOST_PLACES)]:
            return found
    return []


def _ways(value: str, label: int, text: str) -> list[list[_Place]]:
    """A value is one segment, or failing that two, since a field joins its segments by a space."""
    if whole := _occurrences(value, text):
        return [[(*place, label)] for place in whole]
    words = value.split()
    return [
        [(*first, label), (*second, label)]
        for cut in range(1, len(words))
        for first in _occurrences(" ".join(words[:cut]), text)
        for second in _occurrences(" ".join(words[cut:]), text)
        if first[1] <= second[0]
    ][:_MOST_PLACES]


def _disorder(places: list[_Place]) -> int:
    labels = [label for *_, label in sorted(places)]
    return sum(later < earlier for index, earlier in enumerate(labels) for later in labels[index + 1 :])


def _placed(choices: list[list[list[_Place]]]) -> list[_Place] | int:
    """Places that do not overlap, as near the order of the fields as can be. Or the label that has no room."""
    partial: list[list[_Place]] = [[]]
    for ways in sorted(choices, key=len):
        longer = (
            taken + way
            for taken in partial
            for way in ways
            if all(end <= other[0] or other[1] <= start for start, end, _ in way for other in taken)
        )
        if not (partial := list(islice(longer, _MOST_STEPS))):
            return ways[0][0][2]
    return sorted(min(partial, key=_disorder))


def align(texts: Sequence[str], values: Sequence[Sequence[str | None]]) -> tuple[Spans, Ints]:
    """The spans of the examples that align; and for each example, a label that does not, or -1."""
    found: list[tuple[int, ...]] = []
    missing = np.full(len(texts), -1)
    for number, (text, row) in enumerate(zip(texts, values, strict=True)):
        choices = {label: _ways(value, label, text) for label, value in enumerate(row) if value and value.strip()}
        absent = [label for label, ways in choices.items() if not ways]
        places = absent[0] if absent else _placed(list(choices.values()))
        if isinstance(places, int):
            missing[number] = places
        else:
            found += [(number, *place) for place in places]
    return Spans(*np.array(found, np.int64).reshape(-1, 4).T), missing
