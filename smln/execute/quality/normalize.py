"""What happens to a table before inference: `normalize`, and then a reviewer's decisions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from smln.check import typed
from smln.check.typed import Apply, Expr, Relation
from smln.check.typed_quality import Normalization
from smln.execute.quality.columns import kept, text_of
from smln.execute.quality.decisions import apply_decisions, decided_table
from smln.execute.quality.violations import report
from smln.execute.workspace import Workspace
from smln.io.keep import misfit_column
from smln.plan.sql import Select, union
from smln.plan.steps import Part
from smln.schema import TEXT, literal, quote

NO_EDITS = (
    "SELECT 0::BIGINT AS \"$row\", '' AS \"column\", '' AS text, 1e0 AS confidence, '' AS rules, 0 AS phase WHERE FALSE"
)


def edits_table(table: Relation) -> str:
    """Each new value of a cell. That of a later phase replaces an earlier one."""
    return f"{table.name}$edits"


def row_sql(value: Expr, table: Relation, alias: str, work: Workspace) -> str:
    select = Select(work.plan.tables)
    select.variables = {name: f"{alias}.{quote(name)}" for name in table.names}
    return select.expression(value)


def _without_nullif(node: Any) -> Any:
    if isinstance(node, Apply) and node.name == "nullif":
        return _without_nullif(node.arguments[0])
    return typed.with_parts(node, _without_nullif)


def _outcome(rule: Normalization, table: Relation, work: Workspace) -> tuple[str, str]:
    """The new value, and whether the rule could read the cell: it gave a value, or `nullif` took that away."""
    column, new = table.column(rule.target.column), row_sql(rule.value, table, "v", work)
    is_read = f"({new} <> '') IS TRUE" if column.type == TEXT else f"{new} IS NOT NULL"
    if (unguarded := _without_nullif(rule.value)) != rule.value:
        is_read += f" OR ({new} IS NULL AND {row_sql(unguarded, table, 'v', work)} IS NOT NULL)"
    fits = "TRUE" if column.type == TEXT else f"v.{quote(misfit_column(column.name))} IS NULL"
    return new, f"({fits} AND ({is_read}))"


def normalized(table: Relation, rules: Sequence[Normalization], work: Workspace) -> str:
    """The name of a table like `Kept.values`, with what is settled beforehand. Starts the table of edits."""
    values, now = quote(kept(table, work).values), f"{table.name}$now"
    work.engine.create(edits_table(table), NO_EDITS)
    if not rules and not table.decisions:
        return kept(table, work).values
    outcomes = {rule.target.column: _outcome(rule, table, work) for rule in rules}
    changed = [f"CASE WHEN {ok} THEN {new} ELSE v.{quote(c)} END AS {quote(c)}" for c, (new, ok) in outcomes.items()]
    parts = [Part(r.origin, f"SELECT {outcomes[r.target.column][0]} FROM {values} AS v") for r in rules]
    with work.blaming(parts):
        replaced = f" REPLACE ({', '.join(changed)})" if changed else ""
        work.engine.create(now, f"SELECT *{replaced} FROM {values} AS v")
    for rule in rules:
        name, is_read = rule.target.column, outcomes[rule.target.column][1]
        unread = f'SELECT "$row" FROM {values} AS v WHERE {quote(name)} IS NOT NULL AND NOT {is_read}'
        report(rule.origin.name, table, name, unread, work)
    if table.decisions:
        apply_decisions(table, now, work)
    work.engine.insert(edits_table(table), union(_edits(table, now, rules, work)))
    return now


def _edits(table: Relation, now: str, rules: Sequence[Normalization], work: Workspace) -> list[str]:
    names = {rule.target.column: rule.origin.name for rule in rules}
    queries = []
    for column in (column for column in table.columns if column.name in names or table.decisions):
        rule, new = literal(names.get(column.name)), text_of(column, "n")
        if table.decisions:
            decided = f'SELECT "$row" FROM {quote(decided_table(table))} WHERE "column" = {literal(column.name)}'
            rule = f"""CASE WHEN "$row" IN ({decided}) THEN 'decisions' ELSE {rule} END"""
        queries.append(
            f'SELECT "$row", {literal(column.name)}, {new}, 1e0, {rule}, 0 FROM {quote(now)} AS n'
            f' JOIN {quote(kept(table, work).values)} AS v USING ("$row")'
            f" WHERE {new} IS DISTINCT FROM {text_of(column, 'v')}"
        )
    return queries
