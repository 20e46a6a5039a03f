"""`extract` in the typed program."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from smln.errors import Origin


@dataclass(frozen=True)
class Extraction:
    """All but `origin` and `labels` name relations, or columns of the `source`."""

    origin: Origin
    target: str
    labels: tuple[str, ...]
    source: str
    keys: tuple[str, ...]  # in the order of the target's
    text: str
    span_examples: tuple[str, ...]
    field_examples: tuple[str, ...]
    example_files: tuple[Path, ...]
    top: int | float  # so many parses, or enough to cover that probability
    once: tuple[str, ...]
    lexicons: Mapping[str, str]  # by label
    max_length: int | None
    pinned: str | None
    features: str | None
    tokens: str | None
    spans: str | None

    @property
    def reads(self) -> set[str]:
        single = filter(None, (self.source, self.pinned, self.features))
        return {*single, *self.span_examples, *self.field_examples, *self.lexicons.values()}

    @property
    def by_products(self) -> list[str]:
        return [name for name in (self.tokens, self.spans) if name]
