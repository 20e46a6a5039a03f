"""Reads a table that has no declaration, as codes, and notes what kind of value each column holds."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from smln.arrays import Ints
from smln.engines.embedded import DuckDB
from smln.engines.protocol import Engine
from smln.errors import Diagnostic, InputError
from smln.io.keep import load_kept, titles
from smln.io.options import ReadOptions
from smln.schema import TEXT, Column, quote
from smln.settings import Settings
from smln.starters import text

_COMMON = 5  # rows that share a value
_LEAST_IN_VOCABULARY = 0.85
# Numbers that differ by a digit are both right, so only words make a vocabulary.
_IS_WORDS = rf"CASE WHEN n >= {_COMMON} THEN regexp_full_match(value, '\pL\D*') END"
_IS_DECIMAL = r"regexp_full_match(value, '\D?[\d,]*[.,]\d+')"


@dataclass(frozen=True)
class Traits:
    name: str  # as a program writes it
    is_unique: bool
    is_vocabulary: bool
    is_amount: bool


@dataclass(frozen=True)
class Profile:
    columns: tuple[Traits, ...]
    codes: Ints  # in a shuffled order that depends only on what the rows hold
    unnamed: int  # the number of columns that no declaration can refer to


def _column(engine: Engine, name: str, count: int) -> tuple[Traits, Ints]:
    cells = f'(SELECT "$row" AS place, {quote(name)} AS value FROM data)'
    counted = f"SELECT value, count(*) AS n FROM {cells} WHERE value IS NOT NULL GROUP BY value"
    engine.create("counts", f"SELECT *, row_number() OVER (ORDER BY hash(value)) - 1 AS code FROM ({counted})")
    found = engine.arrays(f"SELECT place, code FROM {cells} JOIN counts USING (value)")
    codes = np.full(count, -1, np.int32)
    codes[found["place"] - 1] = found["code"]
    shares = ", ".join(f"coalesce(sum(n) FILTER ({test}) / sum(n), 0)" for test in (_IS_WORDS, _IS_DECIMAL))
    [(distinct, words, decimals)] = engine.rows(f"SELECT count(*), {shares} FROM counts")
    return Traits(text.written(name), distinct == count > 0, words >= _LEAST_IN_VOCABULARY, decimals > 0.5), codes


def profile(data: Path, options: ReadOptions) -> Profile:
    with closing(DuckDB(Settings().threads)) as engine:
        names = [name for title in titles(engine, data, options) if (name := text.column_name(title))]
        if not names:
            hint = "give each column a name of its own in the first row"
            raise InputError(Diagnostic("missing-column", f"{data} has no column with a usable name", hint=hint))
        kept, count = load_kept(engine, "data", [Column(name, TEXT) for name in names], data, options)
        engine.execute(f"DROP TABLE {quote(kept.cells)}")
        everything = ", ".join(map(quote, names))
        order = engine.arrays(f'SELECT "$row" FROM data ORDER BY hash({everything})')["$row"] - 1
        columns, codes = [], np.empty((count, len(names)), np.int32)
        for position, name in enumerate(names):
            traits, column = _column(engine, name, count)
            columns.append(traits)
            codes[:, position] = column[order]
    return Profile(tuple(columns), codes, len(kept.header) - len(names))
