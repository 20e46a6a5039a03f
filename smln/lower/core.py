"""The few forms that every program comes down to. Each fills tables, and names the tables it reads."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from smln.check.typed import Branch, Derivation, Expr, Relation
from smln.check.typed_extraction import Extraction
from smln.check.typed_quality import Dependency, QualityRule
from smln.errors import Origin
from smln.formula import Formula
from smln.schema import BOOL, FLOAT, INT, Column, UserFunction

# Columns that the tables of a `?` relation have after its own.
LABEL_COLUMNS = (Column("$label", BOOL), Column("$source", INT), Column("$line", INT))
ROW_COLUMNS = (Column("$row", INT),)
RESULT_COLUMNS = (Column("$probability", FLOAT), Column("$true", BOOL), Column("$evidence", BOOL))
FILE_SOURCE = -1  # the `$source` of a label that comes from the relation's file


def labels_table(relation: str) -> str:
    """Every piece of evidence, with the number of its rule in `Core.label_sources` or its row in the file."""
    return f"{relation}$labels"


def atoms_table(relation: str) -> str:
    """The rows that exist."""
    return f"{relation}$atoms"


def rows_table(relation: str) -> str:
    """The rows that exist, numbered in order of their content, so that nothing depends on the order of the input."""
    return f"{relation}$rows"


def changes_table(relation: str) -> str:
    return f"{relation}$changes"


def spans_table(relation: str) -> str:
    return f"{relation}$spans"


def clusters_table(relation: str) -> str:
    return f"{relation}$clusters"


@dataclass(frozen=True)
class Table:
    columns: tuple[Column, ...]
    bag: bool = False  # keeps duplicate rows
    complete: bool = False  # leaves out the rows that have a null, other than an unknown place
    closed: bool = False  # also holds the pairs that the axioms of an equivalence imply


@dataclass(frozen=True)
class Load:
    """Reads a relation's file. The file of a `?` relation may be absent, and has a `label` column."""

    relation: Relation
    table: str
    keep: bool = False  # also keep every cell as it was typed, and those that do not fit their type


@dataclass(frozen=True)
class Call:
    """Passes the rows of one table through a user function."""

    origin: Origin
    function: UserFunction
    source: str
    table: str


@dataclass(frozen=True)
class Grounding:
    """A weighted rule as queries. A match gives each atom's row or rows, then the keys, then the feature value.

    A row of -1 is a value that its variable does not have. Any further values only serve to tell matches apart.
    """

    origin: Origin
    formula: Formula
    relations: tuple[str, ...]  # of each atom
    ragged: tuple[bool, ...]  # whether each atom is an array of rows, and holds if any of them does
    keys: int
    has_feature: bool
    branches: tuple[Branch, ...]
    weight: Expr | None
    hard: bool
    distinct: bool

    @property
    def learned(self) -> bool:
        return not self.hard and self.weight is None


@dataclass(frozen=True)
class Quality:
    """The quality rules of one stage. `tables` are its `own` and the masters that they lean on."""

    tables: tuple[Relation, ...]
    own: tuple[str, ...]
    rules: tuple[QualityRule, ...]
    cells: tuple[Relation, ...]  # the columns that weighted rules speak of
    changing: tuple[str, ...]  # the tables that it may change


@dataclass(frozen=True)
class Match:
    """Fills a table with the scored pairs of `md ... -> Same`. `reads` names the left and right rows."""

    rules: tuple[Dependency, ...]
    tables: tuple[Relation, Relation]
    reads: tuple[str, str]
    table: str
    closed: bool


@dataclass(frozen=True)
class Extract:
    """Parses texts into the rows of a `?` relation. If no rule weighs them, it is `alone`, and needs no graph.

    It then also fills the tables of `sums`, each with the exact probability of the values of some labels.
    """

    rule: Extraction
    target: Relation
    alone: bool
    sums: Mapping[str, tuple[str, ...]]


@dataclass(frozen=True)
class Stage:
    """One factor graph. It fills the table of each relation's own name with the answer."""

    relations: tuple[Relation, ...]
    groundings: tuple[Grounding, ...]
    quality: Quality | None


@dataclass(frozen=True)
class Core:
    tables: Mapping[str, Table]
    loads: tuple[Load, ...]
    rules: tuple[Derivation, ...]
    calls: tuple[Call, ...]
    matches: tuple[Match, ...]
    extracts: tuple[Extract, ...]
    stages: tuple[Stage, ...]
    outputs: tuple[Relation, ...]
    label_sources: tuple[Origin, ...]
    scalar_functions: tuple[UserFunction, ...]
    folder: Path
    has_shapes: bool

    @property
    def examples(self) -> set[str]:
        """The tables that `extract` learns from, which a run with a saved model can do without."""
        return {name for each in self.extracts for name in (*each.rule.span_examples, *each.rule.field_examples)}

    @property
    def qualities(self) -> list[Quality]:
        return [stage.quality for stage in self.stages if stage.quality]

    @property
    def learned(self) -> list[Origin]:
        """The statements that a saved model has something for."""
        rules = [each.origin for stage in self.stages for each in stage.groundings if each.learned]
        rules += [each.rule.origin for each in self.extracts]
        return rules + [each.spatial.origin for stage in self.stages for each in stage.relations if each.spatial]
