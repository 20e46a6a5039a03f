"""What `smln.run` returns."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from smln.engines.protocol import Engine
from smln.errors import Diagnostic, InputError, did_you_mean
from smln.execute.outputs import Output
from smln.execute.workspace import Workspace
from smln.io.folder import write_folder
from smln.io.write import FORMATS, write_table


class Table:
    """One table of results. Its rows stay in the engine until they are asked for."""

    def __init__(self, engine: Engine, output: Output) -> None:
        self.name = output.name
        self._engine, self._unordered, self.highlight = engine, output.query, output.highlight
        self.query = f"{output.query} ORDER BY {output.order}" if output.order else output.query
        self.kept = output.kept

    @cached_property
    def columns(self) -> list[str]:
        return [row[0] for row in self._engine.rows(f"DESCRIBE {self._unordered}")]

    def __len__(self) -> int:
        return int(self._engine.rows(f"SELECT count(*) FROM ({self._unordered}) AS result")[0][0])

    def rows(self, limit: int | None = None) -> list[dict[str, Any]]:
        """Each row as a dictionary of Python values."""
        return self._fetch(self.query if limit is None else f"{self.query} LIMIT {max(0, int(limit))}")

    def highlights(self, limit: int) -> list[dict[str, Any]]:
        """The rows that `highlight` describes, or else the first."""
        if not self.highlight:
            return self.rows(limit)
        return self._fetch(f"{self._unordered} {self.highlight.clauses} LIMIT {max(0, int(limit))}")

    def _fetch(self, query: str) -> list[dict[str, Any]]:
        return [dict(zip(self.columns, row, strict=True)) for row in self._engine.rows(query)]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.rows())

    def to_arrow(self) -> Any:
        return self._engine.arrow(self.query)

    def to_pandas(self) -> Any:
        return self.to_arrow().to_pandas()

    def __repr__(self) -> str:
        return f"<smln.Table {self.name}>"


def file_names(tables: Iterable[str], format: str) -> list[str]:
    if format not in FORMATS:
        hint = f"the formats are {', '.join(FORMATS)}"
        raise InputError(Diagnostic("bad-option", f"there is no format `{format}`", hint=hint))
    return [f"{name}.{format}" for name in tables]


class Result(Mapping[str, Table]):
    """The tables of a run, by the names of their files. `summary` is what `run.json` holds."""

    def __init__(
        self, work: Workspace, outputs: Sequence[Output], summary: dict[str, Any], warnings: Sequence[Diagnostic]
    ) -> None:
        self._engine, self._sources = work.engine, work.input_paths
        self._tables = {output.name: Table(work.engine, output) for output in outputs}
        self.summary, self.warnings = summary, tuple(dict.fromkeys([*warnings, *work.warnings]))

    def __getitem__(self, name: str) -> Table:
        if name not in self._tables:
            hint = did_you_mean(str(name), self._tables) or "a plain relation needs `@output` to be among the results"
            raise KeyError(f"there is no result `{name}`; {hint}")
        return self._tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)

    def write(self, folder: str | os.PathLike[str], format: str = "csv") -> None:
        """Write all the tables and `run.json`, whole or not at all."""

        def write(table: Table, path: Path) -> None:
            began = time.perf_counter()
            header, separator = (table.kept.header, table.kept.separator) if table.kept else (None, None)
            write_table(self._engine, table.query, path, format, header, separator)
            seconds = self.summary["seconds"]
            seconds["write"] = round(seconds.get("write", 0) + time.perf_counter() - began, 4)

        writers = (partial(write, table) for table in self._tables.values())
        files = dict(zip(file_names(self._tables, format), writers, strict=True))
        write_folder(Path(folder), files, self.summary, self._sources)

    def close(self) -> None:
        """Free the engine's memory now. The tables cannot be read afterwards."""
        self._engine.close()

    def __enter__(self) -> Result:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<smln.Result: {', '.join(self._tables)}>"
