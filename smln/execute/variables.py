"""How the rows of `?` relations lie among a factor graph's variables and slots."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from smln.arrays import Ints
from smln.check.typed import Relation
from smln.execute.workspace import Workspace
from smln.graph.blocks import NEVER, RESERVED_SLOTS
from smln.lower.core import rows_table
from smln.plan.steps import Variables
from smln.schema import quote


def show_value(value: object) -> str:
    """A value as a program would write it."""
    return json.dumps(value, ensure_ascii=False, default=str)


@dataclass(frozen=True)
class Placement:
    """A Boolean row owns two slots, false and then true. A categorical row is one slot of its variable."""

    relation: Relation
    rows: int
    first_slot: int
    starts: Ints  # each variable's first slot

    @property
    def end_slot(self) -> int:
        return self.first_slot + self.rows * (1 if self.relation.categorical else 2)

    @property
    def true_slots(self) -> slice:
        """The slot that is chosen when each row is true."""
        if self.relation.categorical:
            return slice(self.first_slot, self.end_slot)
        return slice(self.first_slot + 1, self.end_slot, 2)

    def slots_of(self, rows: Ints) -> Ints:
        """The true slot of each row; for row -1, the slot that is never chosen."""
        slots = rows.astype(np.int32) * (self.true_slots.step or 1) + self.true_slots.start
        slots[rows < 0] = NEVER
        return np.asarray(slots)

    def row_of(self, slot: int) -> int:
        return (slot - self.first_slot) // (1 if self.relation.categorical else 2)


class Layout:
    """The variables of one stage."""

    def __init__(self, variables: Sequence[Variables], work: Workspace) -> None:
        self._engine = work.engine
        self.placements: dict[str, Placement] = {}
        slot = RESERVED_SLOTS
        for each in variables:
            rows = work.row_counts[rows_table(each.relation.name)]
            starts = work.engine.arrays(each.starts)["start"] if each.starts else np.arange(0, 2 * rows, 2)
            placement = self.placements[each.relation.name] = Placement(each.relation, rows, slot, starts + slot)
            slot = placement.end_slot
        self.offsets: Ints = np.concatenate([[0], *(each.starts for each in self.placements.values()), [slot]])

    @property
    def count(self) -> int:
        return len(self.offsets) - 2

    def atoms(self, slots: Iterable[int], *, variables: bool = False) -> dict[int, str]:
        """The atom of each slot, as a program would write it. With `variables`, a categorical's value is `_`."""
        wanted, shown = sorted(set(slots)), {NEVER: "false"}
        for name, placement in self.placements.items():
            rows = {s: placement.row_of(s) for s in wanted if placement.first_slot <= s < placement.end_slot}
            numbers = ", ".join(map(str, {-1, *rows.values()}))
            found = self._engine.rows(f'SELECT * FROM {quote(rows_table(name))} WHERE "$row" IN ({numbers})')
            kept = [key or not variables for key in placement.relation.identifying]
            texts = {row[-1]: [show_value(v) if k else "_" for v, k in zip(row, kept, strict=False)] for row in found}
            shown |= {slot: f"{name}({', '.join(texts[row])})" for slot, row in rows.items()}
        return shown
