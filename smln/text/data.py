"""What extraction takes and gives. Offsets count characters (code points), and an end is exclusive."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from smln.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Spans:
    """In order of text and start. Each lies inside its text."""

    texts: Ints
    starts: Ints
    ends: Ints
    labels: Ints

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, kept: Bools | Ints | slice) -> Spans:
        return Spans(self.texts[kept], self.starts[kept], self.ends[kept], self.labels[kept])

    def of(self, texts: Ints) -> Spans:
        """Those of these texts, which are ascending, numbered by their place among them."""
        kept = self.take(np.isin(self.texts, texts))
        return Spans(np.searchsorted(texts, kept.texts), kept.starts, kept.ends, kept.labels)


NO_SPANS = Spans(*[np.zeros(0, np.int64)] * 4)


@dataclass(frozen=True)
class Batch:
    """Texts, and what rules say of them."""

    texts: Any  # a `pyarrow.Array` of strings, without nulls
    pinned: Spans = NO_SPANS  # no two overlap
    features: Spans = NO_SPANS  # their labels index `feature_names`
    feature_names: Sequence[str] = ()
    solved: Ints = field(default_factory=lambda: NO_SPANS.texts)  # these have one parse: their spans in `answers`
    answers: Spans = NO_SPANS

    def __len__(self) -> int:
        return len(self.texts)

    def of(self, texts: Ints) -> Batch:
        """These texts, which are ascending."""
        marks = self.pinned.of(texts), self.features.of(texts), self.feature_names
        return Batch(
            self.texts.take(texts), *marks, np.flatnonzero(np.isin(texts, self.solved)), self.answers.of(texts)
        )


@dataclass(frozen=True)
class Design:
    """Labels are numbered by their place in `labels`. Text outside every span has none."""

    labels: tuple[str, ...]
    once: tuple[int, ...] = ()  # these have at most one segment in a text
    max_length: int | None = None  # of a labelled segment, in tokens
    lexicons: Mapping[int, Sequence[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Parses:
    """Each text's rows, best first, and at least one. Segmentations that give the same row are merged.

    A field's value is its segments, without the separators at their edges, joined by a space; null if it has none.
    """

    texts: Ints
    probabilities: Floats  # under the full distribution
    fields: Sequence[Any]  # for each label, a `pyarrow.Array` of strings
    spans: Spans  # of each row's best segmentation; their `texts` index the rows
    span_probabilities: Floats  # that the text has exactly this span


@dataclass(frozen=True)
class Tokens:
    """Each token with its most probable label, which is -1 for none."""

    spans: Spans
    probabilities: Floats
