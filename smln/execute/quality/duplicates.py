"""`md ... -> Same`: scores the pairs of rows that may be one thing."""

from __future__ import annotations

from smln.execute.quality.coding import Source, code
from smln.execute.quality.columns import kept
from smln.execute.quality.task import pair_rule
from smln.execute.workspace import Workspace
from smln.lower.core import Match
from smln.quality import repaired
from smln.repair.matching.match import match
from smln.schema import quote


def run_match(step: Match, work: Workspace) -> None:
    sources = {
        table.name: Source(table, read if read == repaired(table.name) else kept(table, work).values)
        for table, read in zip(step.tables, step.reads, strict=True)
    }
    coded = code(sources, [link for rule in step.rules for link in rule.links], {}, work)
    rules = [pair_rule(rule, coded, work) for rule in step.rules]
    found = match(rules, coded.fields, closed=step.closed, threads=work.settings.threads)
    left, right = (coded.row_numbers[table.name] for table in step.tables)
    pairs = {"l": left[found.left], "r": right[found.right], "score": found.scores, "certain": found.certain}
    work.engine.put("$pairs", pairs)
    keys = [
        [f"{alias}.{quote(c.name)}" for c in table.columns if c.key]
        for alias, table in zip("lr", step.tables, strict=True)
    ]
    values = [*keys[0], *keys[1]]
    if step.tables[0] == step.tables[1]:  # the smaller key goes first
        in_order = f"({', '.join(keys[0])}) < ({', '.join(keys[1])})"
        values = [f"if({in_order}, {a}, {b})" for a, b in zip(values, [*keys[1], *keys[0]], strict=True)]
    columns = work.plan.tables[step.table].columns
    selected = (f"{sql} AS {quote(c.name)}" for sql, c in zip([*values, "p.score", "p.certain"], columns, strict=True))
    joins = (
        f' JOIN {quote(sources[table.name].rows)} AS {alias} ON {alias}."$row" = p.{alias}'
        for alias, table in zip("lr", step.tables, strict=True)
    )
    work.create(step.table, f'SELECT {", ".join(selected)} FROM "$pairs" AS p{"".join(joins)}')
