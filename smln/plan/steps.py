"""The kinds of step that a plan is made of."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from smln.check.typed import Branch, Relation
from smln.errors import Origin
from smln.lower.core import Call, Core, Grounding, Load, Match, Quality, Table


@dataclass(frozen=True)
class Part:
    """A query that one rule adds to a table. `branch` is the body that it matches, if its size needs watching."""

    origin: Origin
    sql: str
    branch: Branch | None = None


@dataclass(frozen=True)
class Query:
    """Fills a table. `sql` joins the parts into one query."""

    table: str
    sql: str
    parts: tuple[Part, ...]


@dataclass(frozen=True)
class Fixpoint:
    """Fills tables that depend on one another. Each round's queries read only the last round's new rows, once each."""

    start: tuple[Query, ...]
    rounds: tuple[Query, ...]  # each gives a table's rows that are not in it yet


def new_rows_table(table: str) -> str:
    return f"{table}$new"


@dataclass(frozen=True)
class Variables:
    """Queries on a `?` relation: where each categorical variable starts, and the evidence on each row."""

    relation: Relation
    starts: str | None
    evidence: str


@dataclass(frozen=True)
class Ground:
    """Lists a rule's factors, with the columns `a0`, ... for atoms, `k0`, ... for keys and `feature`."""

    grounding: Grounding
    sql: str
    parts: tuple[Part, ...]
    weight: str | None  # a query for the fixed weight


@dataclass(frozen=True)
class Solve:
    """Grounds one factor graph, learns its weights, answers it and publishes the answer."""

    variables: tuple[Variables, ...]
    grounds: tuple[Ground, ...]
    quality: Quality | None


Step: TypeAlias = Load | Query | Fixpoint | Call | Match | Quality | Solve


@dataclass(frozen=True)
class Plan:
    core: Core
    tables: Mapping[str, Table]
    steps: tuple[Step, ...]
