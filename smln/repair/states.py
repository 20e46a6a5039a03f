"""The doubtful cells of one field, and the values that each might have."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smln.arrays import Bools, Floats, Ints, first_maxima, owners, ranges
from smln.repair.cells import UNSEEN, Field, Offers
from smln.repair.keys import distinct, found, packed, run_starts, totals, unpacked

FIXED = -1  # in place of a state's index: the cell is not in doubt


@dataclass(frozen=True)
class Hinted(Offers):
    """Offers, ascending, with evidence that no rule's factors carry."""

    evidence: Floats  # in nats


@dataclass(frozen=True, eq=False)
class Runs:
    """Variables whose states lie end to end."""

    owner: Ints  # each state's variable, ascending from 0 with no gap

    @cached_property
    def starts(self) -> Ints:
        return np.append(np.flatnonzero(run_starts(self.owner)), len(self.owner))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def sums(self, values: Floats | Bools) -> Floats:
        return totals(self.owner, values, len(self))

    def relative(self, scores: Floats) -> Floats:
        """Scores less the highest of their variable."""
        tops = np.full(len(self), -np.inf)
        np.maximum.at(tops, self.owner, scores)
        return np.asarray(scores - tops[self.owner])

    def chances(self, scores: Floats) -> Floats:
        odds = np.exp(self.relative(scores))
        return np.asarray(odds / self.sums(odds)[self.owner])


@dataclass(frozen=True, eq=False)
class States:
    """By row: the value that the cell has, then the others in order of code."""

    field: Field
    rows: Ints
    codes: Ints
    outside: Bools  # offered by a constraint or a weighted rule, which then explains the cell's value

    @cached_property
    def own(self) -> Bools:
        return run_starts(self.rows)

    @cached_property
    def cells(self) -> Runs:
        return Runs(np.cumsum(self.own) - 1)

    @cached_property
    def observed(self) -> Ints:
        return self.field.codes[self.rows]

    @cached_property
    def doubtful(self) -> Bools:
        """For each row of the table."""
        mask = np.zeros(len(self.field.codes), bool)
        mask[self.rows] = True
        return mask

    @cached_property
    def led_from_outside(self) -> Bools:
        """For each state, whether its cell has one that is `outside`."""
        return self.cells.sums(self.outside)[self.cells.owner] > 0

    def of(self, rows: Ints) -> tuple[Ints, Ints, Ints]:
        """Every state of these rows' cells: its position in `rows`, its index or FIXED, and its code."""
        cell = found(self.rows[self.own], rows)
        sizes = np.append(np.diff(self.cells.starts), 1)[cell]
        index = ranges(np.append(self.cells.starts[:-1], FIXED)[cell], sizes)
        position = owners(sizes)
        return (
            position,
            index,
            np.where(index == FIXED, self.field.codes[rows][position], np.append(self.codes, 0)[index]),
        )

    def evidence(self, hinted: Hinted) -> Floats:
        """For each state, what the offers say for it."""
        return np.append(hinted.evidence, 0)[found(packed(hinted.rows, hinted.codes), packed(self.rows, self.codes))]

    def likeliest(self, chances: Floats) -> Ints:
        """The field's codes, with each doubtful cell at its likeliest value that can be written."""
        codes = self.field.codes.copy()
        top = first_maxima(chances, self.cells.starts)
        top = top[self.codes[top] >= 0]
        codes[self.rows[top]] = self.codes[top]
        return codes


def acceptable(field: Field, rows: Ints, codes: Ints) -> Ints:
    """The distinct offers, packed, that would change a cell that may change to a value that fits, or to UNSEEN."""
    fits = np.append(field.values.fits, [True, False])[codes]
    free = ~field.trusted[rows] & ~field.pinned[rows] & field.changeable
    return distinct(packed(rows, codes)[fits & free & (codes != field.codes[rows])])


def states_for(field: Field, offered: Ints, outside: Ints, *, unseen: bool) -> States:
    """From packed offers. With `unseen`, a cell may also have a value that nobody offered."""
    pairs = np.concatenate([offered, outside])
    rows = distinct(unpacked(pairs)[0])
    open_ended = rows[found(unpacked(outside)[0], rows) < 0] if unseen else rows[:0]
    pairs = pairs[unpacked(pairs)[1] >= 0]
    pairs = distinct(np.concatenate([pairs, packed(open_ended, np.full(len(open_ended), UNSEEN))]))
    rows, codes = unpacked(pairs)
    firsts = np.flatnonzero(run_starts(rows))
    return States(
        field,
        np.insert(rows, firsts, rows[firsts]),
        np.insert(codes, firsts, field.codes[rows[firsts]]),
        np.insert(found(outside, pairs) >= 0, firsts, False),
    )
