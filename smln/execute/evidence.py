"""Labels to the slots that they leave possible."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smln.arrays import Bools, Ints, owners
from smln.errors import Diagnostic, InputError, Span
from smln.execute.variables import Layout, Placement
from smln.execute.workspace import Workspace
from smln.graph.blocks import NEVER
from smln.lower.core import FILE_SOURCE
from smln.plan.steps import Variables


@dataclass(frozen=True)
class Labels:
    """One relation's labels, an entry for each."""

    placement: Placement
    slots: Ints  # the true slot of the row
    values: Bools
    sources: Ints
    lines: Ints


class Evidence:
    def __init__(self, variables: Sequence[Variables], layout: Layout, work: Workspace) -> None:
        self._layout, self._work = layout, work
        self._labels: list[Labels] = []
        self.allowed = np.ones(layout.offsets[-1], bool)
        self.allowed[NEVER] = False
        for each in variables:
            placement, found = layout.placements[each.relation.name], work.engine.arrays(each.evidence)
            labels = Labels(placement, placement.slots_of(found["row"]), found["label"], found["source"], found["line"])
            self._labels.append(labels)
            if len(labels.slots):
                self.allowed[placement.first_slot : placement.end_slot] = self._allowed(labels)

    def _allowed(self, labels: Labels) -> Bools:
        placement = labels.placement
        starts = placement.starts - placement.first_slot
        size = placement.end_slot - placement.first_slot
        variable = owners(np.diff(starts, append=size))
        local = labels.slots - placement.first_slot
        ayes, noes = (np.bincount(local[labels.values == value], minlength=size) for value in (True, False))
        if placement.relation.vote:
            ayes, noes = np.maximum(ayes - noes, 0), np.maximum(noes - ayes, 0)
            most = np.maximum.reduceat(ayes, starts)[variable]
            possible = (ayes == most) & (noes == 0)
            return np.asarray(possible | ~np.logical_or.reduceat(possible, starts)[variable])
        others = np.add.reduceat(ayes, starts)[variable] - ayes
        possible = (others == 0) & (noes == 0)
        hopeless = np.flatnonzero(~np.logical_or.reduceat(possible, starts))
        if len(hopeless):
            raise InputError(self._contradiction(labels, np.flatnonzero(variable[local] == hopeless[0]), len(hopeless)))
        return np.asarray(possible)

    def _contradiction(self, labels: Labels, entries: Ints, count: int) -> Diagnostic:
        ayes = entries[labels.values[entries]]
        if len(ayes):
            same = labels.slots[entries] == labels.slots[ayes[0]]
            entries = np.array([ayes[0], entries[same != labels.values[entries]][0]])
        said, spans = self._described(labels, entries[:6].tolist())
        more = f" ({count - 1:,} more variables have such evidence)" if count > 1 else ""
        what = "contradicts itself" if len(ayes) else "rules out every value of a variable"
        hint = f"correct the labels, or put `@labels(vote)` on the declaration of `{labels.placement.relation.name}`"
        return Diagnostic("contradictory-evidence", f"the evidence {what}: {'; '.join(said)}{more}", spans, hint)

    def _described(self, labels: Labels, entries: list[int]) -> tuple[list[str], tuple[Span, ...]]:
        atoms = self._layout.atoms(labels.slots[entries].tolist())
        said, spans = [], []
        for entry in entries:
            if labels.sources[entry] == FILE_SOURCE:
                source = f"row {labels.lines[entry]} of {self._work.source_names[labels.placement.relation.name]}"
            else:
                origin = self._work.plan.core.label_sources[labels.sources[entry]]
                source = str(origin)
                spans.append(origin.span)
            said.append(f"{atoms[int(labels.slots[entry])]} is {str(labels.values[entry]).lower()} by {source}")
        return said, tuple(dict.fromkeys(spans))

    def about(self, variable: int) -> tuple[list[str], tuple[Span, ...]]:
        """The labels on a variable in words, and the rules that gave them."""
        first, end = self._layout.offsets[variable : variable + 2]
        for labels in self._labels:
            entries = np.flatnonzero((labels.slots >= first) & (labels.slots < end))
            if len(entries):
                return self._described(labels, entries[:3].tolist())
        return [], ()

    def given(self) -> Bools:
        """For each slot, whether the evidence alone says if it is chosen."""
        sizes = np.diff(self._layout.offsets)
        labelled = np.add.reduceat(~self.allowed, self._layout.offsets[:-1], dtype=np.int64)
        for labels in self._labels:  # a true label on a variable's only value rules nothing out
            variables = np.searchsorted(self._layout.offsets, labels.slots[labels.values], "right") - 1
            labelled[variables[sizes[variables] == 1]] = -1
        settled = np.where(sizes == 1, labelled < 0, labelled == sizes - 1)
        return np.asarray(~self.allowed | np.repeat(settled, sizes))
