"""Which tables a run gives back, and their columns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from smln.check.typed import Relation
from smln.lower.core import Core, clusters_table
from smln.plan.sql import listed
from smln.schema import quote


@dataclass(frozen=True)
class Highlight:
    """Which rows of a table a summary shows: in words, and as the end of its query."""

    words: str
    clauses: str


@dataclass(frozen=True)
class Output:
    name: str  # of its file, less the ending
    query: str
    order: str
    highlight: Highlight | None = None


WEIGHTS = Output(
    "weights",
    'SELECT rule, key, weight, std_error FROM "$weights"',
    "rowid",
    Highlight("the largest learned first", "WHERE learned ORDER BY abs(weight) DESC, rowid"),
)


def _of_relation(relation: Relation, is_map: bool) -> Iterator[Output]:
    name, columns = relation.name, listed(column.name for column in relation.columns)
    if not relation.random:
        yield Output(name, f"SELECT {columns} FROM {quote(name)}", "ALL")
        return
    answer = '"$true" AS value' if is_map else '"$probability" AS probability'
    words = "those found true first" if is_map else "the most probable unknowns first"
    distinct = "WHERE {} < {} ".format(*(quote(c.name) for c in relation.columns)) if relation.equivalence else ""
    highlight = Highlight(words, f'{distinct}ORDER BY "$evidence", "$probability" DESC, "$row"')
    yield Output(name, f'SELECT {columns}, {answer}, "$evidence" AS evidence FROM {quote(name)}', '"$row"', highlight)
    if relation.equivalence:
        merged = Highlight("the first that join another", "WHERE member != cluster ORDER BY cluster, member")
        yield Output(f"{name}.clusters", f"SELECT * FROM {quote(clusters_table(name))}", "member", merged)


def outputs(core: Core, is_map: bool) -> list[Output]:
    found = [output for relation in core.outputs for output in _of_relation(relation, is_map)]
    weighted = any(not grounding.hard for stage in core.stages for grounding in stage.groundings)
    return found + [WEIGHTS] * weighted
