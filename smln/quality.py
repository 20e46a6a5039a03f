"""What the compiler and the repair kernels both know of a quality rule."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

Operator: TypeAlias = Literal["=", "!=", "~", "within"]


def repaired(table: str) -> str:
    """The relation that holds a table's rows once they are repaired."""
    return f"repaired {table}"


class Ref(NamedTuple):
    table: str
    column: str


@dataclass(frozen=True)
class Strength:
    """With neither a weight nor `hard`, a rule is as strong as the data shows it to be."""

    weight: float | None = None  # the cost in nats of one violation
    hard: bool = False
