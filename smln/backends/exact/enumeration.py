"""Every world of a batch of components, scored a block at a time.

A component's worlds are numbered in mixed radix, with its first variable as the lowest digit.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from smln.arrays import Floats, Ints, owners
from smln.backends.batches import Batch
from smln.graph.problem import Infeasible, Terms, slots_of

BLOCK_CELLS = 1 << 19  # worlds times (variables and literals); a block's arrays then stay in the cache


class Worlds:
    """The worlds of a batch's components, side by side."""

    def __init__(self, batch: Batch) -> None:
        self._problem = problem = batch.problem
        self._firsts = batch.starts[:-1]
        self._component = owners(np.diff(batch.starts))
        self._counts = np.multiply.reduceat(problem.sizes, self._firsts)
        self._strides = np.ones(problem.count, np.int64)
        position = np.arange(problem.count) - self._firsts[self._component]
        for digit in range(1, int(position.max()) + 1):
            at = np.flatnonzero(position == digit)
            self._strides[at] = self._strides[at - 1] * problem.sizes[at - 1]

    def marginals(self) -> Floats:
        """Each slot's probability."""
        slot_component = self._component[self._problem.variable_of_slot]
        # Masses are relative to the best score so far, which starts finite so that -inf can be taken from it.
        best = np.full(len(self._counts), np.finfo(float).min)
        mass, total = np.zeros(len(slot_component)), np.zeros(len(best))
        for slots, scores in self._blocks():
            earlier, best = best, np.maximum(best, scores.max(axis=1))
            shrink, fresh = np.exp(earlier - best), np.exp(scores - best[:, None])
            total = total * shrink + fresh.sum(axis=1)
            mass *= shrink[slot_component]
            mass += np.bincount(slots.ravel(), fresh[self._component].ravel(), len(mass))
        if not total.all():
            raise Infeasible
        return np.minimum(mass / total[slot_component], 1)

    def best(self) -> Floats:
        """1 for the slots of each component's first best world, and 0 for the rest."""
        best = np.full(len(self._counts), -np.inf)
        chosen = np.zeros(self._problem.count, np.int64)
        for slots, scores in self._blocks():
            top, column = scores.max(axis=1), scores.argmax(axis=1)
            improved = np.flatnonzero((top > best)[self._component])
            chosen[improved] = slots[improved, column[self._component[improved]]]
            best = np.maximum(best, top)
        if np.isneginf(best).any():
            raise Infeasible
        values = np.zeros(len(self._problem.unary))
        values[chosen] = 1
        return values

    def _blocks(self) -> Iterator[tuple[Ints, Floats]]:
        """Each variable's slot and each component's score, with a column for each world."""
        problem, count = self._problem, int(self._counts.max())
        width = max(16, 2 * BLOCK_CELLS // (problem.count + sum(terms.literals.size for terms in problem.terms)))
        strides, sizes, offsets = (
            column.astype(np.int32)[:, None] for column in (self._strides, problem.sizes, problem.offsets[:-1])
        )
        for first in range(0, count, width):
            worlds = np.arange(first, min(first + width, count), dtype=np.int32)
            slots = worlds // strides % sizes + offsets
            scores = np.add.reduceat(problem.unary[slots], self._firsts)
            for terms in problem.terms:
                self._add(terms, slots, scores)
            scores[worlds >= self._counts[:, None]] = -np.inf
            yield slots, scores

    def _add(self, terms: Terms, slots: Ints, scores: Floats) -> None:
        variables = self._problem.variables_of(terms.literals)
        holds = np.ones((len(terms), slots.shape[1]), bool)
        for variable, literal in zip(variables.T, terms.literals.T[:, :, None], strict=True):
            holds &= (slots[variable] == slots_of(literal)) != (literal < 0)
        components, firsts = np.unique(self._component[variables[:, 0]], return_index=True)
        scores[components] += np.add.reduceat(np.where(holds, terms.weights[:, None], 0), firsts)
