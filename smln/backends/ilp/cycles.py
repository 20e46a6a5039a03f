"""Cycle inequalities for soft pairs of Booleans, which the plain relaxation misses when pairs pull both ways.

Around a cycle an even number of pairs disagree. So a guess at which pairs do, that names an odd number, is wrong on
one pair at least. The most violated guess is a shortest path between a variable's two copies in a doubled graph.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from smln.arrays import Floats, Ints
from smln.backends.ilp.program import Program
from smln.graph.problem import Problem

_DISTANCES = 4_000_000  # computed in one round
_STEP = 1e-4  # added to each pair's length, in favour of short cycles
_VIOLATED = 0.99


class Cycles:
    """Finds rows that every world keeps. A set of rows is a matrix with a last column for the constant, at most 0."""

    def __init__(self, program: Program, problem: Problem) -> None:
        count, self._width, self._count = len(program.pairs), len(program.gains) + 1, problem.count
        self._ends = problem.variable_of_slot[program.pairs[:, :2]]
        self._random = np.random.default_rng(0)
        column = np.zeros(problem.count, np.int64)
        column[problem.variable_of_slot[program.slots]] = np.arange(len(program.slots))
        one = self._picking(np.full(count, self._width - 1))
        held = []
        for slots, variables in zip(program.pairs.T[:2], self._ends.T, strict=True):
            same = (program.slots[column[variables]] == slots).astype(float)[:, None]
            held.append(self._picking(column[variables]).multiply(2 * same - 1) + one.multiply(1 - same))
        both = self._picking(program.pairs[:, 2])
        self._apart = sparse.csr_array(held[0] + held[1] - 2 * both)
        # The encoding bounds each product only on the side that its weight pushes against.
        rewarded = program.gains[program.pairs[:, 2]] > 0
        sides = [(held[0] + held[1] - both - one, rewarded), (both - held[0], ~rewarded), (both - held[1], ~rewarded)]
        self.products = sparse.vstack([sparse.csr_array(rows)[wanted] for rows, wanted in sides], format="csr")
        pairs = np.tile(np.arange(count), 2) + 1
        self._pair_of = sparse.csr_array((pairs, (self._ends.T.ravel(), self._ends.T[::-1].ravel())))

    def _picking(self, columns: Ints) -> sparse.csr_array:
        count = len(columns)
        return sparse.csr_array((np.ones(count), (np.arange(count), columns)), shape=(count, self._width))

    def _paths(self, apart: Floats) -> tuple[Ints, Ints]:
        """The variables on a violated cycle, and for each the predecessors on its paths."""
        count, (left, right) = self._count, self._ends.T
        sources = np.unique(self._ends[(apart > 1e-6) & (apart < 1 - 1e-6)])
        sources = self._random.permutation(sources if len(sources) else np.unique(left))[: 1 + _DISTANCES // count // 2]
        tails, heads = np.r_[left, left + count, left, left + count], np.r_[right, right + count, right + count, right]
        lengths = np.r_[apart, apart, 1 - apart, 1 - apart] + _STEP
        graph = sparse.csr_array((lengths, (tails, heads)), shape=(2 * count, 2 * count))
        distances, before = dijkstra(graph, directed=False, indices=sources, return_predecessors=True, limit=_VIOLATED)
        found = np.isfinite(distances[np.arange(len(sources)), sources + count])
        return sources[found], before[found]

    def violated(self, x: Floats) -> sparse.csr_array:
        count = self._count
        sources, before = self._paths(np.clip(self._apart @ np.append(x, 1), 0, 1))
        if not len(sources):
            return self.products[:0]
        cycles, at, steps = np.arange(len(sources)), sources + count, []
        while len(cycles):
            previous = before[cycles, at]
            steps.append((cycles, self._pair_of[at % count, previous % count] - 1, at // count != previous // count))
            going = previous != sources[cycles]
            cycles, at = cycles[going], previous[going]
        cycles, pairs, guessed = map(np.concatenate, zip(*steps, strict=True))
        signs = sparse.csr_array((2.0 * guessed - 1, (cycles, pairs)), shape=(len(sources), len(self._ends)))
        constants = self._picking(np.full(len(sources), self._width - 1))
        rows = sparse.csr_array(signs @ self._apart + constants.multiply(1 - np.bincount(cycles, guessed)[:, None]))
        rows.eliminate_zeros()
        rows.sort_indices()
        return rows[np.unique(rows @ self._random.random(self._width), return_index=True)[1]]


def with_rows(program: Program, rows: sparse.csr_array) -> Program:
    matrix = rows[:, :-1]
    return replace(
        program,
        lower=np.r_[program.lower, np.full(rows.shape[0], -np.inf)],
        upper=np.r_[program.upper, -rows[:, -1:].toarray().ravel()],
        starts=np.r_[program.starts, program.starts[-1] + matrix.indptr[1:]].astype(np.int32),
        columns=np.r_[program.columns, matrix.indices].astype(np.int32),
        coefficients=np.r_[program.coefficients, matrix.data],
    )
