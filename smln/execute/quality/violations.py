"""The one table of violations that all quality rules add to."""

from __future__ import annotations

from smln.check.typed import Relation
from smln.execute.quality.columns import kept, key_of, typed_cell
from smln.execute.workspace import Workspace
from smln.schema import literal, quote

VIOLATIONS = "$violations"
_COLUMNS = {
    "rule": "VARCHAR",
    "table": "VARCHAR",
    "row": "BIGINT",
    "key": "VARCHAR",
    "column": "VARCHAR",
    "value": "VARCHAR",
    "suggestion": "VARCHAR",
    "confidence": "DOUBLE",
}


def start_violations(work: Workspace) -> None:
    if VIOLATIONS not in work.row_counts:
        columns = ", ".join(f"NULL::{kind} AS {quote(name)}" for name, kind in _COLUMNS.items())
        work.create(VIOLATIONS, f"SELECT {columns} WHERE FALSE")


def report(rule: str, table: Relation, column: str, found: str, work: Workspace, *, suggests: bool = False) -> None:
    """`found` is a query with the column "$row", and with `suggests` also `suggestion` and `confidence`."""
    stored = kept(table, work)
    work.engine.insert(
        VIOLATIONS,
        f'SELECT {literal(rule)}, {literal(table.name)}, f."$row", {key_of(table, "v")}, {literal(column)},'
        f" {typed_cell(stored, column, 'c')}, {'f.suggestion, f.confidence' if suggests else 'NULL, NULL'}"
        f' FROM ({found}) AS f JOIN {quote(stored.values)} AS v ON v."$row" = f."$row"'
        f' JOIN {quote(stored.cells)} AS c ON c.rowid = f."$row" - 1',
    )
