"""Load an input relation from a file or a Python object."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from smln.engines.protocol import Engine, OutOfMemoryError, QueryError
from smln.errors import did_you_mean
from smln.io.cells import Cells, input_error, shown
from smln.io.convert import convert, convert_clean, readings, wanted_titles
from smln.io.delimited import locate, raw_cells, stored_cells
from smln.io.objects import object_cells, parquet_cells
from smln.io.options import DEFAULT_OPTIONS, ReadOptions
from smln.io.shapes import make_shapes
from smln.schema import Column, quote

_PARQUET = (".parquet", ".pq")
_TEXT = tuple(kind + packing for kind in (".csv", ".tsv", ".txt") for packing in ("", ".gz"))
_SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")


def find_input(folder: Path, name: str) -> Path | None:
    """The file `input/NAME.*`. Files in other formats, such as an editor's backup, count only if they are alone."""
    named = [path for path in _listing(folder / "input") if path.name.startswith(name + ".")]
    found = [path for path in named if path.name[len(name) :].lower() in _TEXT + _PARQUET] or named
    if len(found) > 1:
        message = f"`{name}` could be read from {' or '.join(map(str, found))}"
        raise input_error("ambiguous-input", message, "remove all but one, or name one with @input")
    return found[0] if found else None


def load_table(
    engine: Engine,
    table: str,
    relation: str,
    columns: Sequence[Column],
    source: object,
    options: ReadOptions = DEFAULT_OPTIONS,
    *,
    numbered: bool = False,
) -> int:
    """Make `table` with the declared columns, in the source's order, and count its rows. `numbered` adds "$row"."""
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    origin = str(path) if path else f"the input `{relation}`"
    with reading(origin):
        if path:
            check_file(path, relation)
            count = _load_file(engine, table, columns, path, options, numbered)
        else:
            with object_cells(engine, origin, source, wanted_titles(columns)) as cells:
                count = _load_cells(engine, table, columns, cells, options, numbered)
        make_shapes(engine, table, origin, columns, None)
    check_key(engine, table, origin, [column.name for column in columns if column.key])
    return count


@contextmanager
def reading(origin: str) -> Iterator[None]:
    try:
        yield
    except OutOfMemoryError:
        raise
    except QueryError as error:
        reason = str(error).partition("\n")[0]
        raise input_error("unreadable-input", f"cannot read {origin}: {reason}") from None


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in _PARQUET


def _listing(folder: Path) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if path.is_file())
    except (OSError, ValueError):
        return []


def check_file(path: Path, relation: str) -> None:
    if not os.path.isfile(path):
        problem = "is not a regular file" if os.path.exists(path) else "does not exist"
        hint = did_you_mean(path.name, [other.name for other in _listing(path.parent)])
        raise input_error("missing-input", f"{path}, the input for `{relation}`, {problem}", hint)
    if path.suffix.lower() in _SPREADSHEETS:
        raise input_error("unreadable-input", f"{path} is a spreadsheet", "save it as CSV in UTF-8")


def _load_file(
    engine: Engine, table: str, columns: Sequence[Column], path: Path, options: ReadOptions, numbered: bool
) -> int:
    if is_parquet(path):
        cells = parquet_cells(engine, path)
        return _load_cells(engine, table, columns, cells, options, numbered)
    sheet = locate(path, wanted_titles(columns), options)
    cells = raw_cells(sheet)
    plan = readings(cells, columns, options)
    if sheet.is_plain and (count := convert_clean(engine, table, cells, plan, numbered)) is not None:
        return count
    with stored_cells(engine, sheet) as cells:
        return convert(engine, table, cells, plan, numbered)


def _load_cells(
    engine: Engine, table: str, columns: Sequence[Column], cells: Cells, options: ReadOptions, numbered: bool
) -> int:
    plan = readings(cells, columns, options)
    count = convert_clean(engine, table, cells, plan, numbered)
    return convert(engine, table, cells, plan, numbered) if count is None else count


def check_key(engine: Engine, table: str, origin: str, names: Sequence[str]) -> None:
    if not names:
        return
    key = ", ".join(map(quote, names))
    has_null = " OR ".join(f"{quote(name)} IS NULL" for name in names)
    faulty = f"GROUP BY {key} HAVING count(*) > 1 OR {has_null}"
    if not engine.rows(f"SELECT 1 FROM {quote(table)} {faulty} LIMIT 1"):
        return
    numbered = f'SELECT {key}, row_number() OVER () AS "$row" FROM {quote(table)}'
    [(rows, *values)] = engine.rows(f'SELECT min("$row", 2), {key} FROM ({numbered}) {faulty} ORDER BY 1 LIMIT 1')
    if None in values:
        message = f"{origin}, row {rows[0]}, column `{names[values.index(None)]}`: a @key cannot be empty"
        raise input_error("null-key", message)
    pairs = ", ".join(f"`{name}` = {shown(str(value))}" for name, value in zip(names, values, strict=True))
    message = f"{origin}, row {rows[1]}: the key {pairs} repeats that of row {rows[0]}"
    raise input_error("repeated-key", message, "remove one of the rows, or change which columns are the @key")
