"""Propositional formulas over numbered atoms."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias


@dataclass(frozen=True)
class Connective:
    """`equal` holds when all its parts agree."""

    kind: Literal["not", "and", "or", "equal"]
    parts: tuple[Formula, ...]


Formula: TypeAlias = "int | Connective"


def truth(formula: Formula, known: Mapping[int, bool]) -> bool | None:
    """The formula's value if the known atoms settle it."""
    if isinstance(formula, int):
        return known.get(formula)
    values = {truth(part, known) for part in formula.parts}
    if formula.kind == "not":
        return None if None in values else False in values
    if formula.kind == "equal":
        return False if {True, False} <= values else None if None in values else True
    decisive = formula.kind == "or"
    return decisive if decisive in values else None if None in values else not decisive


def _open_atom(formula: Formula, known: Mapping[int, bool]) -> int:
    while not isinstance(formula, int):
        formula = next(part for part in formula.parts if truth(part, known) is None)
    return formula


def cases(formula: Formula) -> Iterator[tuple[dict[int, bool], bool]]:
    """Partial assignments that each settle the formula, exclude one another and cover all worlds; with its value."""
    pending: list[dict[int, bool]] = [{}]
    while pending:
        known = pending.pop()
        if (value := truth(formula, known)) is not None:
            yield known, value
        else:
            atom = _open_atom(formula, known)
            pending += [{**known, atom: False}, {**known, atom: True}]


def show(formula: Formula, atoms: list[str]) -> str:
    if isinstance(formula, int):
        return atoms[formula]
    parts = [show(part, atoms) for part in formula.parts]
    if formula.kind == "not":
        return "!" + parts[0]
    return "(" + {"and": " ^ ", "or": " v ", "equal": " = "}[formula.kind].join(parts) + ")"


def can_gain(formula: Formula, atom: int, positive: bool = True) -> bool:
    """Whether making the atom true can make the formula true."""
    if isinstance(formula, int):
        return formula == atom and positive
    signs = {"not": [not positive], "equal": [True, False]}.get(formula.kind, [positive])
    return any(can_gain(part, atom, sign) for part in formula.parts for sign in signs)
