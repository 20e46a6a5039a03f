"""The forms that rows may take, once some of their cells are in doubt."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smln.arrays import Bools, Ints, owners, ranges
from smln.graph.blocks import ALWAYS
from smln.repair.cells import Options


@dataclass(frozen=True)
class Variants:
    """A line for each row and each choice of its doubtful cells, with a column for each field."""

    rows: Ints
    codes: Ints
    slots: Ints  # ALWAYS for a cell that is not in doubt

    @property
    def doubtful(self) -> Bools:
        return np.asarray((self.slots != ALWAYS).any(axis=1))

    def take(self, kept: Bools | Ints) -> Variants:
        return Variants(self.rows[kept], self.codes[kept], self.slots[kept])


def variants(fields: Sequence[int], count: int, codes: Sequence[Ints], options: Sequence[Options] = ()) -> Variants:
    """A field that is listed twice has the same choice in both columns."""
    columns = np.array([codes[field] for field in fields], np.int32).reshape(len(fields), count).T
    found = Variants(np.arange(count), columns, np.full(columns.shape, ALWAYS, np.int32))
    for field in dict.fromkeys(fields if options else ()):
        offered = options[field]
        first = np.searchsorted(offered.rows, found.rows)
        states = np.searchsorted(offered.rows, found.rows, "right") - first
        copy_of = owners(np.maximum(states, 1))
        found, in_doubt, chosen = found.take(copy_of), states[copy_of] > 0, ranges(first, states)
        found.codes[np.ix_(in_doubt, np.equal(fields, field))] = offered.codes[chosen, None]
        # Before there is a graph, only whether a cell is in doubt matters.
        found.slots[in_doubt, fields.index(field)] = offered.slots[chosen] if len(offered.slots) else ALWAYS + 1
    return found
