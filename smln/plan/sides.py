"""Splits a body into the two sides of a spatial join."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from smln.check import typed
from smln.check.typed import Apply, Bind, Body, Expr, Item, Scan, Test, Var
from smln.lower.core import Table
from smln.lower.factors import Guard
from smln.plan.links import Link, link_of, substituted


@dataclass(frozen=True, eq=False)
class Unit:
    """Items that move together: one item, or a join that is already planned."""

    items: Body
    gives: Mapping[str, Var]  # an atom gives all its variables, even those that another atom gives too
    needs: frozenset[str] = frozenset()
    meaning: Expr | None = None  # of a test or an assignment, with earlier assignments written out

    @property
    def is_test(self) -> bool:
        return isinstance(self.items[0], Test)

    @property
    def is_assignment(self) -> bool:
        return self.meaning is not None and not self.is_test

    @property
    def is_lookup(self) -> bool:
        """A head's atom. Leaving those out lets creation and grounding share a join."""
        return isinstance(self.items[0], Scan) and "$rows" in self.items[0].relation

    @cached_property
    def link(self) -> Link | None:
        return link_of(self.meaning) if self.meaning and self.is_test else None

    @property
    def equated(self) -> tuple[Expr, ...]:
        test = self.meaning
        return test.arguments if self.is_test and isinstance(test, Apply) and test.name == "=" else ()


def units_of(body: Body) -> list[Unit]:
    units: list[Unit] = []
    bound: set[str] = set()
    computed: set[str] = set()  # the variables that no atom gives
    assigned: dict[Expr, Expr] = {}
    for item in body:
        gives = {name: each for name, each in typed.bound_by(item).items() if name not in computed}
        if isinstance(item, Scan):
            needs = typed.variables(item) - gives.keys()
        else:
            gives = {name: each for name, each in gives.items() if name not in bound}
            needs = typed.variables(item) & bound
            computed |= gives.keys()
        meaning = None
        if isinstance(item, Test):
            meaning = substituted(item.condition, assigned)
        elif isinstance(item, Bind) and not item.each:
            meaning = assigned[item.variable] = substituted(item.value, assigned)
        units.append(Unit((item,), gives, frozenset(needs), meaning))
        bound |= gives.keys()
    return units


def items_of(units: Iterable[Unit]) -> tuple[Item, ...]:
    return tuple(item for unit in units for item in unit.items)


def given(units: Iterable[Unit]) -> dict[str, Var]:
    return {name: variable for unit in units for name, variable in unit.gives.items()}


def stored(units: Iterable[Unit]) -> list[Var]:
    """The variables that a table of these units' matches holds. Assignments are made again by whatever reads it."""
    return list(given(unit for unit in units if not unit.is_assignment).values())


def anchor(names: Collection[str], units: Sequence[Unit]) -> set[Unit]:
    """A few units that give these variables, with those that they need."""
    chosen: set[Unit] = set()
    wanted = set(names) & given(units).keys()
    while missing := wanted - given(chosen).keys():
        givers = (unit for unit in units if missing & unit.gives.keys())
        best = max(givers, key=lambda unit: (not unit.is_lookup, len(missing & unit.gives.keys())))
        chosen.add(best)
        wanted |= best.needs
    return {unit for unit in chosen if not unit.is_assignment}


def anchors(link: Link, units: Sequence[Unit]) -> tuple[set[Unit], set[Unit]] | None:
    """None if the condition only filters: a shape is constant, or one row has both."""
    left, right = (anchor(typed.variables(shape), units) for shape in link.shapes)
    radius = typed.variables(link.bound) & given(units).keys()
    if left and not radius <= given(left).keys() and not radius <= given(right).keys():
        extra = anchor(radius, units)
        (right if extra & right else left).update(extra)
    return (left, right) if left and right and not left & right else None


def _known(side: Collection[Unit], units: Sequence[Unit]) -> set[str]:
    known = set(given(side))
    for unit in units:
        if unit.is_assignment and unit.needs <= known:
            known |= unit.gives.keys()
    return known


def _remoteness(names: set[str], side: Iterable[Unit], tables: Mapping[str, Table]) -> int:
    """A join on a key, or else on an early column, is the likeliest to add few rows."""
    places = [
        -1 if column.key else place
        for scan in typed.scans(*items_of(side))
        for place, (column, value) in enumerate(zip(tables[scan.relation].columns, scan.arguments, strict=True))
        if isinstance(value, Var) and value.name in names
    ]
    return min(places, default=0)


def _reached(unit: Unit, units: Sequence[Unit]) -> set[str]:
    """The unit's variables, and those that an `=` ties to them."""
    equations = (typed.variables(*other.equated) for other in units)
    return set(unit.needs).union(unit.gives, *(names for names in equations if names & unit.gives.keys()))


def grown(
    sides: Sequence[set[Unit]], units: Sequence[Unit], tables: Mapping[str, Table], apart: Collection[Unit] = ()
) -> list[list[Unit]]:
    """Each side with the atoms that join to it alone, and all the conditions that it can decide."""
    sides = [set(side) for side in sides]
    free = [unit for unit in units if unit.meaning is None and not unit.is_lookup and unit not in apart]
    before = -1
    while before < (before := sum(map(len, sides))):
        known = [_known(side, units) for side in sides]
        shared = known[0] & known[1] if len(sides) > 1 else set()
        for unit in [unit for unit in free if not any(unit in side for side in sides)]:
            offers = [
                (_remoteness(touched, sides[index], tables), index)
                for index, names in enumerate(known)
                if unit.needs <= names
                and (touched := _reached(unit, units) & (names if unit.gives.keys() <= names else names - shared))
            ]
            if offers:
                sides[min(offers)[1]].add(unit)
    return [_with_conditions(side, units) for side in sides]


def _with_conditions(side: set[Unit], units: Sequence[Unit]) -> list[Unit]:
    known = _known(side, units)
    decided = (u for u in units if u.meaning is not None and u.needs <= known and not isinstance(u.items[0], Guard))
    chosen = side | set(decided)
    return [unit for unit in units if unit in chosen]


def keys_of(left: Sequence[Unit], right: Sequence[Unit], rest: Iterable[Unit]) -> dict[Unit | Var, tuple[Expr, Expr]]:
    """What must be equal on the two sides, by the shared variable or the test that says so."""
    ours, theirs = stored(left), stored(right)
    keys: dict[Unit | Var, tuple[Expr, Expr]] = {each: (each, each) for each in ours if each in theirs}
    for unit in rest:
        for pair in (unit.equated, unit.equated[::-1]):
            names = [typed.variables(value) for value in pair]
            if pair and names[0] <= given(left).keys() and names[1] <= given(right).keys():
                keys[unit] = pair[0], pair[1]
    return keys
