"""Loads a table that quality rules apply to: every cell as it was typed, beside the declared columns as values."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from smln.engines.protocol import Engine
from smln.io.cells import Cells, loose, match_columns
from smln.io.convert import Reading, likeliest, readings
from smln.io.delimited import locate, stored_cells
from smln.io.objects import every_column, object_cells, parquet_cells
from smln.io.options import ReadOptions
from smln.io.read import check_file, check_key, is_parquet, reading
from smln.schema import TEXT, Column, quote


@dataclass(frozen=True)
class Kept:
    """`cells` is a table with the columns c0, c1, ... in which row n has the rowid n - 1."""

    cells: str
    header: tuple[str, ...]
    types: tuple[str, ...]
    positions: dict[str, int]  # of each declared column
    separator: str | None
    values: str  # a table of the declared columns, "$row", and the `misfit_column` of each that is not text


def misfit_column(name: str) -> str:
    """Holds the text of a cell that does not fit its type, whose value is null."""
    return f"${name}$misfit"


def load_kept(
    engine: Engine, table: str, columns: Sequence[Column], source: object, options: ReadOptions
) -> tuple[Kept, int]:
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    origin, names, stored = str(path) if path else f"the input `{table}`", [c.name for c in columns], f"{table}$cells"
    with reading(origin):
        if path is None:
            with object_cells(engine, origin, source, every_column(source) or names) as cells:
                engine.create(stored, cells.query)
        else:
            check_file(path, table)
            cells = _file_cells(engine, stored, path, names, options)
        cells = replace(cells, query=f"SELECT * FROM {quote(stored)}")
        selected = [sql for each in readings(cells, columns, options) for sql in _selected(engine, cells, each)]
        count = engine.create(table, f'SELECT {", ".join(selected)}, rowid + 1 AS "$row" FROM {quote(stored)}')
    check_key(engine, table, origin, [column.name for column in columns if column.key])
    positions = dict(zip(names, match_columns(origin, cells.header, names), strict=True))
    return Kept(stored, cells.header, cells.types, positions, cells.separator, table), count


def _file_cells(engine: Engine, stored: str, path: Path, names: Sequence[str], options: ReadOptions) -> Cells:
    if is_parquet(path):
        cells = parquet_cells(engine, path)
        engine.create(stored, cells.query)
        return cells
    with stored_cells(engine, locate(path, names, options)) as cells:
        engine.execute(f'ALTER TABLE "$cells" RENAME TO {quote(stored)}')
    return cells


def _selected(engine: Engine, cells: Cells, each: Reading) -> list[str]:
    column, value = each.column, likeliest(engine, cells, each)
    selected = [f"CAST({value} AS {column.type.sql}) AS {quote(column.name)}"]
    if column.type != TEXT:
        misfit = f"CASE WHEN ({value}) IS NULL AND NOT {each.is_null} THEN trim({each.text}) END"
        selected.append(f"{misfit} AS {quote(misfit_column(column.name))}")
    return selected


def keep_derived(engine: Engine, table: str, columns: Sequence[Column]) -> Kept:
    """The same for a table of facts or derived rows, which go in order of key and then of content."""
    order = ", ".join(quote(column.name) for column in sorted(columns, key=lambda column: not column.key))
    cells = ", ".join(f"{quote(column.name)} AS c{position}" for position, column in enumerate(columns))
    engine.create(f"{table}$cells", f"SELECT {cells} FROM {quote(table)} ORDER BY {order}")
    selected = [f"c{position} AS {quote(column.name)}" for position, column in enumerate(columns)]
    selected += [f"NULL::VARCHAR AS {quote(misfit_column(c.name))}" for c in columns if c.type != TEXT]
    engine.create(
        f"{table}$values", f'SELECT {", ".join(selected)}, rowid + 1 AS "$row" FROM {quote(f"{table}$cells")}'
    )
    names, types = tuple(column.name for column in columns), tuple(column.type.sql for column in columns)
    return Kept(f"{table}$cells", names, types, {name: i for i, name in enumerate(names)}, None, f"{table}$values")


def titles(engine: Engine, path: Path, options: ReadOptions) -> list[str]:
    """The titles of a file's columns, less those that a declaration could not tell apart."""
    check_file(path, path.stem)
    with reading(str(path)):
        header = parquet_cells(engine, path).header if is_parquet(path) else locate(path, [], options).header
    found = [title.strip() for title in header if title.strip()]
    return [title for title in found if [*map(loose, found)].count(loose(title)) == 1]
