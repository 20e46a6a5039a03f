"""An equivalence written out as hard terms, for small components."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from smln.arrays import Ints, starts_of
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


def places(components: Ints) -> Ints:
    """Each item's position among the items of its component."""
    order = np.argsort(components, kind="stable")
    place = np.empty(len(components), np.int64)
    place[order] = np.arange(len(order)) - starts_of(np.bincount(components))[components[order]]
    return place


def cell_of(one: Ints, other: Ints) -> Ints:
    """A number for each unordered pair of places: those below n take the first n(n - 1)/2."""
    high = np.maximum(one, other)
    return np.asarray(high * (high - 1) // 2 + np.minimum(one, other))


def expanded(problem: Problem, pairs: Equivalence) -> Expansion:
    """Every two items of a component get one variable, and every three get transitivity."""
    sizes, place = np.bincount(pairs.components), places(pairs.components)
    firsts = starts_of(sizes * (sizes - 1) // 2)
    cells = firsts[pairs.components[pairs.left]] + cell_of(place[pairs.left], place[pairs.right])
    live = pairs.slots != APART
    slot = np.full(firsts[-1], -1)
    np.maximum.at(slot, cells, pairs.slots)
    hidden = np.flatnonzero(slot < 0)
    slot[hidden] = len(problem.unary) + 2 * np.arange(len(hidden)) + 1
    own, shared = pairs.slots[live], slot[cells[live]]
    rows = [slot[cells[~live], None], np.stack([own, ~shared], axis=1), np.stack([~own, shared], axis=1)]
    for size in np.unique(sizes[sizes > 2]).tolist():
        corners = np.array(list(itertools.combinations(range(size), 3)))
        sides = slot[firsts[:-1][sizes == size, None, None] + cell_of(corners, np.roll(corners, 1, axis=1))]
        rows += [sides.reshape(-1, 3) ^ negated for negated in -np.eye(3, dtype=int)]
    return with_terms(problem, map(forbidding, rows), len(hidden))
