"""Quality rules in the typed program."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from smln.check.typed import Body, Const, Expr, Relation, scans
from smln.errors import Origin
from smln.quality import Operator, Ref, Strength


@dataclass(frozen=True)
class Comparison:
    """Between a column of the left row and one of the right. `amount` is the floor of `~`, or the reach of `within`."""

    left: Ref
    right: Ref
    operator: Operator = "="
    amount: float | None = None


@dataclass(frozen=True)
class Dependency:
    """An `fd`, `cfd` or `md`: two rows that pass the comparisons agree on the targets, or are the `same` thing.

    Only rows with the `constants` take part. A `cfd` with `values` has no targets, and holds each row to those.
    """

    origin: Origin
    strength: Strength
    comparisons: tuple[Comparison, ...]
    targets: tuple[tuple[Ref, Ref], ...] = ()
    constants: tuple[tuple[Ref, Const], ...] = ()
    values: tuple[tuple[Ref, Const], ...] = ()
    same: str | None = None

    @property
    def links(self) -> list[tuple[Ref, ...]]:
        """The columns that it mentions, those that it compares together."""
        alone = [(ref,) for ref, _ in (*self.constants, *self.values)]
        return [*((each.left, each.right) for each in self.comparisons), *self.targets, *alone]


@dataclass(frozen=True)
class Inclusion:
    origin: Origin
    strength: Strength
    links: tuple[tuple[Ref, Ref], ...]  # each column, and the one whose values it must have


@dataclass(frozen=True)
class Denial:
    """`body` must not match on the repaired rows. `links` has the columns under `!` and `EXISTS` too."""

    origin: Origin
    strength: Strength
    body: Body
    links: tuple[tuple[Ref, ...], ...]


@dataclass(frozen=True)
class Normalization:
    """`value` has the row's columns as its variables."""

    origin: Origin
    target: Ref
    value: Expr

    @property
    def links(self) -> list[tuple[Ref, ...]]:
        return [(self.target,)]


QualityRule: TypeAlias = Dependency | Inclusion | Denial | Normalization


def tables_of(rule: QualityRule) -> list[str]:
    return sorted({ref.table for link in rule.links for ref in link})


def subjects(rule: QualityRule, relations: Mapping[str, Relation]) -> list[str]:
    """The tables whose stage the rule is in. A master serves any number of stages, and does not join them."""
    return [name for name in tables_of(rule) if not relations[name].master] or tables_of(rule)


def matched_in(rule: QualityRule) -> str | None:
    """The `Same` of `md ... -> Same`."""
    return rule.same if isinstance(rule, Dependency) else None


def tables_read(rule: QualityRule) -> set[str]:
    inside = rule.body if isinstance(rule, Denial) else [rule.value] if isinstance(rule, Normalization) else []
    return {*tables_of(rule), *(scan.relation for scan in scans(*inside))}


def tables_behind(table: Relation) -> set[str]:
    """What must be known before a table can be repaired: itself, and what its annotations read."""
    return {table.name, table.decisions or table.name, *(scan.relation for scan in scans(table.trust))}
