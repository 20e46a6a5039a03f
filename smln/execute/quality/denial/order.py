"""A `deny` that compares two rows by order, such as "more pay, lower rate". Its pairs are counted, never listed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from smln.arrays import Bools, Ints
from smln.check import typed
from smln.check.typed import Apply, Body, Scan, Test
from smln.execute.quality.denial.matcher import Atom, Matcher
from smln.repair.cells import Field, Offers
from smln.repair.constraints.dominance import Points, count_partners, mirrored
from smln.repair.constraints.variants import Variants

_INEQUALITIES = ("<", "<=", ">", ">=", "!=")


@dataclass(frozen=True)
class Order:
    """Columns are numbered within each atom, and come in pairs: the first atom's, then the second's."""

    atoms: Sequence[Atom]
    keys: Sequence[tuple[int, int]]
    compared: Sequence[tuple[int, int]]  # one or two
    operators: tuple[str, str]
    filters: tuple[Body, Body]  # the tests on one atom alone

    def points(self, each: Sequence[Variants], matcher: Matcher) -> list[tuple[Ints, Points]]:
        """For each atom, the lines that can match, and their points."""
        lines, columns = [], []
        for side, found in enumerate(each):
            atom, used = self.atoms[side], [pair[side] for pair in (*self.keys, *self.compared)]
            passing = np.arange(len(found.rows))
            if self.filters[side] or len(typed.variables(atom.scan)) < len(atom.arguments):
                [passing] = matcher.matched([atom], [found], self.filters[side])
            for column in used:  # a null, or a cell that does not fit its type, compares with nothing
                fits = np.append(matcher.coded.fields[atom.fields[column]].values.fits, [False, False])
                passing = passing[fits[found.codes[passing, column]]]
            lines.append(passing)
            columns.append(found.codes[passing][:, used])
        keys = np.zeros(sum(map(len, lines)), np.int64)
        for column in range(len(self.keys)):
            keys = np.unique((keys << 32) + np.concatenate([own[:, column] for own in columns]), return_inverse=True)[1]
        return [
            (own_lines, Points(own_keys, own[:, len(self.keys)] * (len(self.compared) > 1), own[:, -1]))
            for own_lines, own_keys, own in zip(lines, np.split(keys, [len(lines[0])]), columns, strict=True)
        ]

    def partners(self, asking: Sequence[Points], among: Sequence[Points]) -> list[Ints]:
        """For each atom's points, the number of the other atom's that they break the rule with."""
        return [
            count_partners(asking[0], among[1], self.operators),
            count_partners(asking[1], among[0], mirrored(self.operators)),
        ]


def as_order(body: Body, atoms: Sequence[Atom], fields: Sequence[Field]) -> Order | None:
    if len(atoms) != 2 or not all(isinstance(item, Scan | Test) for item in body):
        return None
    first, second = atoms
    keys = [(i, j) for i, value in enumerate(first.arguments) if (j := second.column_of(value)) is not None]
    compared, operators = [], []
    filters: tuple[list[Test], list[Test]] = ([], [])
    for test in (item for item in body if isinstance(item, Test)):
        alone = [side for side, atom in enumerate(atoms) if typed.variables(test) <= typed.variables(atom.scan)]
        if alone:
            filters[alone[0]].append(test)
            continue
        if not (isinstance(call := test.condition, Apply) and call.name in (*_INEQUALITIES, "=")):
            return None
        is_mirrored = first.column_of(call.arguments[0]) is None
        i, j = first.column_of(call.arguments[is_mirrored]), second.column_of(call.arguments[not is_mirrored])
        if i is None or j is None:
            return None
        if call.name == "=":
            keys.append((i, j))
        else:
            compared.append((i, j))
            operators.append(mirrored((call.name, call.name))[0] if is_mirrored else call.name)
    shared = all(fields[first.fields[i]].values is fields[second.fields[j]].values for i, j in keys + compared)
    if not shared or not 1 <= len(compared) <= 2 or (operators == ["!="] and first.fields != second.fields):
        return None
    both = (operators[0] if len(operators) > 1 else ">=", operators[-1])
    return Order(atoms, keys, compared, both, (tuple(filters[0]), tuple(filters[1])))


def culprits(order: Order, points: Sequence[tuple[Ints, Points]], counts: Sequence[int]) -> list[Bools]:
    """For each atom, rows without which the rule holds. Those with the most violations in their group go first."""
    one_table = order.atoms[0].scan.relation == order.atoms[1].scan.relation
    blamed = [np.zeros(count, bool) for count in counts]
    blamed[1] = blamed[0] if one_table else blamed[1]
    left = list(points)
    while True:
        found = order.partners([own for _, own in left], [own for _, own in left])
        if not found[0].any():
            return blamed
        totals = [np.bincount(rows, n, count) for (rows, _), n, count in zip(left, found, counts, strict=True)]
        totals = [totals[0] + totals[1]] * 2 if one_table else totals
        worst = np.zeros(max(int(own.keys.max()) for _, own in left) + 1)
        for (rows, own), total in zip(left, totals, strict=True):
            np.maximum.at(worst, own.keys, total[rows])
        for (rows, own), total, mask in zip(left, totals, blamed, strict=True):
            mask[rows[2 * total[rows] > worst[own.keys]]] = True
        kept = [(n > 0) & ~mask[rows] for (rows, _), n, mask in zip(left, found, blamed, strict=True)]
        left = [(rows[keep], own.take(keep)) for (rows, own), keep in zip(left, kept, strict=True)]


def forced_values(order: Order, rows: Ints, points: Points, blamed: Bools, fields: Sequence[Field]) -> Iterator[Offers]:
    """Where the sound rows on both sides of a culprit agree, the rule leaves it one value.

    Either of two compared cells could be the wrong one, so one is offered that value only if the other cannot change,
    or if no sound row has the value that it holds.
    """
    bad, columns = blamed[rows], [order.atoms[0].fields[own] for own, _ in order.compared]
    if order.atoms[0].fields != order.atoms[1].fields or any(i != j for i, j in order.compared) or bad.all():
        return
    roles = [(columns[-1], columns[0], points.x, points.y), (columns[0], columns[-1], points.y, points.x)]
    for field, other, position, value in roles[: len(columns)]:
        place = (points.keys << 32) + position
        sound = np.flatnonzero(~bad)[np.argsort(place[~bad], kind="stable")]
        after = np.minimum(np.searchsorted(place[sound], place[bad], "left"), len(sound) - 1)
        before = np.maximum(np.searchsorted(place[sound], place[bad], "right") - 1, 0)
        low, high = sound[before], sound[after]
        between = (place[low] <= place[bad]) & (place[bad] <= place[high]) & (points.keys[low] == points.keys[high])
        to_blame = (field == other) | (not fields[other].changeable) | ~np.isin(value[bad], value[sound])
        offered = between & (value[low] == value[high]) & (value[low] != value[bad]) & to_blame
        yield Offers(field, rows[bad][offered], value[low][offered])
