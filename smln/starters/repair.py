"""`smln init`: a first repair program for a table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from smln.arrays import Ints
from smln.engines.embedded import DuckDB
from smln.engines.protocol import Engine
from smln.io.keep import load_kept, titles
from smln.io.options import ReadOptions
from smln.repair.discover import Found, discover
from smln.schema import TEXT, Column, quote
from smln.settings import Settings
from smln.starters import text

_COMMON = 5  # rows that share a value
_LEAST_IN_VOCABULARY = 0.85


@dataclass(frozen=True)
class _Profile:
    name: str
    codes: Ints
    is_unique: bool
    is_vocabulary: bool


def _profile(engine: Engine, title: str, order: Ints) -> _Profile:
    values = f"SELECT {quote(title)} AS value, count(*) AS n FROM data WHERE value IS NOT NULL GROUP BY value"
    engine.create("counts", f"SELECT *, row_number() OVER (ORDER BY value) - 1 AS code FROM ({values})")
    found = engine.arrays(f'SELECT "$row", code FROM data JOIN counts ON value = {quote(title)}')
    codes = np.full(len(order), -1, np.int32)
    codes[found["$row"] - 1] = found["code"]
    # Numbers that differ by a digit are both right, so only words make a vocabulary.
    words = f"sum(n) FILTER (n >= {_COMMON} AND regexp_matches(value, '^\\pL\\D*$'))"
    [(distinct, share)] = engine.rows(f"SELECT count(*), coalesce({words} / sum(n), 0) FROM counts")
    return _Profile(text.name(title), codes[order], distinct == len(order) > 0, share >= _LEAST_IN_VOCABULARY)


def _rules(table: str, columns: Sequence[_Profile], found: Sequence[Found]) -> Iterator[str]:
    for left, group in groupby(sorted(found, key=lambda each: (len(each.left), each.left)), lambda each: each.left):
        rules, keys = list(group), ", ".join(columns[each].name for each in left)
        yield f"\n# {rules[0].repeating:.0%} of the rows share their {keys} with another. Of those, these agree:"
        yield from (f"#   {each.support:6.1%} on {columns[each.right].name}" for each in rules)
        yield f"fd {table}[{keys}] -> [{', '.join(columns[each.right].name for each in rules)}]."


def starter_program(data: Path, folder: Path, options: ReadOptions) -> tuple[str, int]:
    """The text of a program that is to be saved in `folder`, and its number of rules."""
    with closing(DuckDB(Settings().threads)) as engine:
        names = titles(engine, data, options)
        load_kept(engine, "data", [Column(title, TEXT) for title in names], data, options)
        order = engine.arrays('SELECT "$row" - 1 AS at FROM data ORDER BY hash(*COLUMNS(* EXCLUDE "$row"))')["at"]
        columns = [_profile(engine, title, order) for title in names]
    table, found = text.relation_name(data), discover([column.codes for column in columns])
    key = next((column for column in columns if column.is_unique), None)
    explained = {each.right for each in found}
    declared = ",\n".join(
        f"    {'@key ' * (column is key)}{'@vocabulary ' * (column.is_vocabulary and index not in explained)}"
        f"{column.name} text"
        for index, column in enumerate(columns)
    )
    given = "".join(f', {name} = "{value}"' for name, value in vars(options).items() if value)
    lines = [
        "# A start on repairing this table. `smln audit` counts what breaks each rule; `smln run` repairs it.",
        "# The rules were found in the data, so delete any that holds there only by accident.",
        "# In a @vocabulary column, a rare value may be a typo of a common one. Put @fixed on a column to protect it.",
        f"@input({text.path_from(folder, data)}{given})\n{table}(\n{declared}\n).",
        *_rules(table, columns, found),
    ]
    if not found:
        lines.append(f"\n# No dependency was found. One is written like this:\n# fd {table}[zip] -> [city, state].")
    return "\n".join(lines) + "\n", len({each.left for each in found})
