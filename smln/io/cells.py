"""A table's cells before conversion, and how its column names meet the declared ones."""

from __future__ import annotations

import glob
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from smln.errors import Diagnostic, InputError, did_you_mean
from smln.schema import literal


@dataclass(frozen=True)
class Cells:
    """`query` gives the data rows in order, as columns c0, c1, ... of the SQL `types`, which `header` names."""

    origin: str
    query: str
    header: tuple[str, ...]
    types: tuple[str, ...]
    separator: str | None = None  # only in a text file
    geometry: int | None = None  # the position of the source's own geometry
    systems: Mapping[int, str | None] = field(default_factory=dict)  # the CRS that the source states, by position


def input_error(code: str, message: str, hint: str | None = None) -> InputError:
    return InputError(Diagnostic(code, message, hint=hint))


def shown(value: object) -> str:
    """A value as it appears in a message: short, and with control characters escaped."""
    text = repr(value)
    return text if len(text) <= 120 else text[:117] + "..."


def file_literal(path: Path) -> str:
    """A path that DuckDB's readers take for neither a pattern nor a URL."""
    return literal(glob.escape(str(path.absolute())))


def loose(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(letter for letter in folded if unicodedata.category(letter)[0] in "LMN") or folded.strip()


def match_columns(origin: str, header: Sequence[str], names: Sequence[str]) -> list[int]:
    """The position in `header` of each declared name."""
    header = [title.strip() for title in header]
    # A column that one name matches exactly is not also another name's loose match.
    spare = {position: title for position, title in enumerate(header) if title not in names}
    found = {
        name: [position for position, title in enumerate(header) if title == name]
        or [position for position, title in spare.items() if loose(title) == loose(name)]
        for name in names
    }
    unused = [title for title in spare.values() if loose(title) not in map(loose, names)]
    mistakes = []
    for name, positions in found.items():
        if not positions:
            listing = f"its columns are {', '.join(map(shown, header[:20]))}"
            message = f"{origin} has no column `{name}`; {listing}"
            mistakes.append(Diagnostic("missing-column", message, hint=did_you_mean(name, unused)))
        elif len(positions) > 1:
            rivals = " or ".join(f"{shown(header[position])} (column {position + 1})" for position in positions)
            message = f"{origin}: `{name}` could be {rivals}"
            mistakes.append(Diagnostic("ambiguous-column", message, hint="rename one of them"))
    if mistakes:
        raise InputError(*mistakes)
    return [found[name][0] for name in names]
