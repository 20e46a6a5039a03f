"""Cells from Python: data frames, Arrow tables, columns and rows."""

from __future__ import annotations

import datetime
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID

from smln.engines.protocol import Engine
from smln.io.cells import Cells, file_literal, input_error, match_columns, shown
from smln.schema import literal
from smln.space.frames import crs_name

_OWN_TYPES: dict[type, str] = {float: "DOUBLE", bool: "BOOLEAN", datetime.date: "DATE"}


def typed_cells(engine: Engine, origin: str, source: str, header: Sequence[str] | None = None) -> Cells:
    """The cells of a table or table function."""
    described = engine.rows(f"DESCRIBE SELECT * FROM {source}")
    aliases = ", ".join(f"c{position}" for position in range(len(described)))
    names = tuple(header or (row[0] for row in described))
    return Cells(origin, f"SELECT * FROM {source} AS cells({aliases})", names, tuple(row[1] for row in described))


def parquet_cells(engine: Engine, path: Path) -> Cells:
    return typed_cells(engine, str(path), f"read_parquet({file_literal(path)}, hive_partitioning = false)")


def every_column(source: Any) -> list[str]:
    """The names that a Python table gives its columns; none if its rows are plain tuples."""
    if hasattr(source, "iloc"):
        return [str(name) for name in (*source.index.names, *source.columns) if name is not None]
    if isinstance(source, list) and all(isinstance(row, Mapping) for row in source):
        return list({str(key): None for row in source for key in row})
    names = source if isinstance(source, Mapping) else getattr(source, "column_names", getattr(source, "columns", ()))
    return [str(name) for name in names]


@contextmanager
def object_cells(engine: Engine, origin: str, source: Any, names: Sequence[str]) -> Iterator[Cells]:
    """The declared columns of a Python object, held in a table for as long as the block runs."""
    try:
        _store(engine, origin, source, names)
        cells = typed_cells(engine, origin, '"$objects"', names)
        crs = getattr(source, "crs", None)  # of a GeoDataFrame
        if crs is not None and hasattr(crs, "to_authority"):
            cells = replace(cells, systems=dict.fromkeys(range(len(names)), crs_name(crs.to_wkt())))
        yield cells
    finally:
        engine.drop("$objects")


def _store(engine: Engine, origin: str, source: Any, names: Sequence[str]) -> None:
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        _store_pandas(engine, origin, source, names)
    elif hasattr(source, "__arrow_c_stream__"):
        import pyarrow

        table = pyarrow.table(source)
        engine.put("$objects", table.select(match_columns(origin, table.column_names, names)))
    elif isinstance(source, Mapping):
        columns = list(source.values())
        _store_columns(engine, origin, names, [columns[i] for i in match_columns(origin, [*map(str, source)], names)])
    elif _is_collection(source):
        _store_columns(engine, origin, names, _transposed(origin, list(source), names))
    else:
        hint = "give a path, a data frame, an Arrow table, a dict of columns, or a list of dicts or tuples"
        raise input_error("unreadable-input", f"{origin} is not a table: {shown(source)}", hint)


def _store_pandas(engine: Engine, origin: str, frame: Any, names: Sequence[str]) -> None:
    if any(name is not None for name in frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    frame = frame.iloc[:, match_columns(origin, [*map(str, frame.columns)], names)]
    if any(
        str(dtype) in ("object", "geometry") for dtype in frame.dtypes
    ):  # DuckDB would guess their type from a sample
        _store_columns(engine, origin, names, [column.tolist() for _, column in frame.items()])
    else:
        engine.put("$objects", frame)


def _is_collection(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _transposed(origin: str, rows: Sequence[Any], names: Sequence[str]) -> Sequence[Sequence[Any]]:
    if rows and all(isinstance(row, Mapping) for row in rows):
        keys = list({key: None for row in rows for key in row})
        return [[row.get(keys[i]) for row in rows] for i in match_columns(origin, [*map(str, keys)], names)]
    rows = [row if type(row) is tuple or _is_collection(row) else (row,) for row in rows]
    for number, row in enumerate(rows, 1):
        if len(row) != len(names) or isinstance(row, set):
            message = f"{origin}, row {number}: expected a tuple of ({', '.join(names)}), but got {shown(row)}"
            raise input_error("ragged-row", message)
    return list(zip(*rows, strict=True)) or [()] * len(names)


def _store_columns(engine: Engine, origin: str, names: Sequence[str], columns: Sequence[Any]) -> None:
    for name, column in zip(names, columns, strict=True):
        if not _is_collection(column):
            raise input_error("unreadable-input", f"{origin}: column `{name}` is not a list: {shown(column)}")
    columns = [column if _is_numeric_array(column) else list(column) for column in columns]
    if len(set(map(len, columns))) > 1:
        lengths = ", ".join(f"`{name}` has {len(column)}" for name, column in zip(names, columns, strict=True))
        raise input_error("ragged-row", f"{origin}: the columns differ in length: {lengths}")
    if all(map(_is_numeric_array, columns)):
        engine.put("$objects", {f"c{position}": column for position, column in enumerate(columns)})
        return
    # JSON carries mixed values unchanged, and needs no pyarrow.
    texts = [literal(_json_column(origin, name, column)) for name, column in zip(names, columns, strict=True)]
    selected = [
        f"unnest(json_extract_string({text}, '$[*]'))::{_own_type(column)} AS c{position}"
        for position, (text, column) in enumerate(zip(texts, columns, strict=True))
    ]
    engine.create("$objects", f"SELECT {', '.join(selected)}")


def _own_type(column: Any) -> str:
    """A column of one plain Python type keeps it, so that a repaired table comes back as it went in."""
    values = column.tolist() if _is_numeric_array(column) else column
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {int} and all(-(2**63) <= value < 2**63 for value in values if value is not None):
        return "BIGINT"
    return _OWN_TYPES.get(kinds.pop(), "VARCHAR") if len(kinds) == 1 else "VARCHAR"


def _is_numeric_array(column: Any) -> bool:
    return type(column).__name__ == "ndarray" and column.ndim == 1 and column.dtype.kind in "biuf"


def _json_column(origin: str, name: str, values: Any) -> str:
    values = values.tolist() if _is_numeric_array(values) else values
    try:
        return to_json([None if isinstance(value, float) and value != value else value for value in values])
    except (TypeError, ValueError):
        for number, value in enumerate(values, 1):
            try:
                to_json(value)
            except (TypeError, ValueError):
                message = f"{origin}, row {number}, column `{name}`: a table cannot hold {shown(value)}"
                raise input_error("bad-cell", message) from None
        raise


def to_json(value: object) -> str:
    text = json.dumps(value, default=_plain, ensure_ascii=False)
    text.encode()  # refuses half of a surrogate pair
    return text


def _plain(value: Any) -> object:
    kind = type(value).__name__
    if kind in ("NAType", "NaTType"):
        return None
    if kind == "datetime64":
        return None if value != value else str(value)
    if isinstance(value, datetime.date | Decimal | UUID):
        return str(value)
    if hasattr(value, "wkb_hex"):  # a shapely geometry
        return value.wkb_hex
    if hasattr(value, "tolist"):
        return None if getattr(value, "ndim", 1) == 0 and value != value else value.tolist()
    raise TypeError(kind)
