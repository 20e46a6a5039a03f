"""Write a query's rows to a file that `smln.io.read` reads back."""

from __future__ import annotations

from pathlib import Path

from smln.engines.protocol import Engine
from smln.schema import literal, quote

_OPTIONS = {
    "csv": "FORMAT csv, HEADER true, DELIMITER ',', COMPRESSION none",
    "tsv": "FORMAT csv, HEADER true, DELIMITER '\t', COMPRESSION none",
    "parquet": "FORMAT parquet",
}
FORMATS = tuple(_OPTIONS)


def write_table(engine: Engine, query: str, path: Path, format: str) -> None:
    """Write the rows in the query's order. In a text format, arrays are JSON."""
    if format != "parquet":
        query = _for_text_file(engine, query)
    engine.execute(f"COPY ({query}) TO {literal(str(path.absolute()))} ({_OPTIONS[format]}, USE_TMP_FILE false)")


def _for_text_file(engine: Engine, query: str) -> str:
    columns = [(quote(name), type) for name, type, *_ in engine.rows(f"DESCRIBE {query}")]
    values = [f"to_json({name})" if type.endswith("]") else name for name, type in columns]
    # A row of nulls starts with "", or it would pass for a blank line.
    all_null = " AND ".join(f"{name} IS NULL" for name, _ in columns)
    values[0] = f"CASE WHEN {all_null} THEN '' ELSE CAST({values[0]} AS VARCHAR) END"
    selected = ", ".join(f"{value} AS {name}" for value, (name, _) in zip(values, columns, strict=True))
    return f"SELECT {selected} FROM ({query})"
