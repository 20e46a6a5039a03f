"""An equivalence written out as hard terms, for small components."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from smln.arrays import Ints
from smln.backends.partition.graph import cell_of, cells
from smln.backends.protocol import Solution
from smln.graph.problem import APART, Equivalence, Problem, Terms
from smln.graph.simplify import Reduction, simplify


@dataclass(frozen=True)
class Expansion:
    """`problem` has no equivalence, and stands for `original`."""

    original: Problem
    problem: Problem
    reduction: Reduction

    def restored(self, solution: Solution) -> Solution:
        count = len(self.original.unary)
        slots = np.flatnonzero(self.reduction.open)[self.problem.offsets[solution.unsettled]]
        unsettled = self.original.variable_of_slot[slots[slots < count]]
        return replace(solution, values=self.reduction.expand(solution.values)[:count], unsettled=unsettled)


def forbidding(literals: Ints) -> Terms:
    return Terms(literals.astype(np.int32), np.full(len(literals), -np.inf))


def with_terms(problem: Problem, extra: Iterable[Terms], booleans: int = 0) -> Expansion:
    """The problem with these terms, and this many more Boolean variables, in place of its equivalence."""
    offsets = np.append(problem.offsets, problem.offsets[-1] + 2 * np.arange(1, booleans + 1))
    unary = Terms(np.arange(len(problem.unary), dtype=np.int32)[:, None], problem.unary)
    return Expansion(problem, *simplify(offsets, [unary, *problem.terms, *extra]))


def expanded(problem: Problem, pairs: Equivalence) -> Expansion:
    """Every two items of a component get one variable, and every three get transitivity."""
    sizes = np.bincount(pairs.components)
    firsts, cell = cells(pairs.left, pairs.right, pairs.components)
    live = pairs.slots != APART
    slot = np.full(firsts[-1], -1)
    np.maximum.at(slot, cell, pairs.slots)
    hidden = np.flatnonzero(slot < 0)
    slot[hidden] = len(problem.unary) + 2 * np.arange(len(hidden)) + 1
    own, shared = pairs.slots[live], slot[cell[live]]
    rows = [slot[cell[~live], None], np.stack([own, ~shared], axis=1), np.stack([~own, shared], axis=1)]
    for size in np.unique(sizes[sizes > 2]).tolist():
        corners = np.array(list(itertools.combinations(range(size), 3)))
        sides = slot[firsts[:-1][sizes == size, None, None] + cell_of(corners, np.roll(corners, 1, axis=1))]
        rows += [sides.reshape(-1, 3) ^ negated for negated in -np.eye(3, dtype=int)]
    return with_terms(problem, map(forbidding, rows), len(hidden))
