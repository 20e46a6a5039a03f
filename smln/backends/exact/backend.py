"""Exact marginals and MAP, for components small enough to enumerate."""

from __future__ import annotations

import numpy as np

from smln.arrays import Floats
from smln.backends.batches import batches, literal_counts
from smln.backends.exact.enumeration import BLOCK_CELLS, Worlds
from smln.backends.protocol import Request, Solution, Unsolved
from smln.graph.problem import Problem
from smln.progress import current_progress

_SECONDS_A_CELL = 8e-9
_MOST_SECONDS = 30.0  # for one component; this also keeps its worlds' numbers within 32 bits
_LEAST_SECONDS = 0.1  # no time limit refuses a component that is quicker than this


def _bits(problem: Problem) -> Floats:
    """The base-2 logarithm of each component's number of worlds."""
    return np.asarray(np.bincount(problem.components, np.log2(problem.sizes)), float)


def _cells(problem: Problem) -> Floats:
    """The work for each component: each of its worlds visits each of its variables and literals."""
    return np.asarray(
        np.exp2(np.minimum(_bits(problem), 64)) * (np.bincount(problem.components) + literal_counts(problem))
    )


def _seconds(cells: Floats, request: Request) -> Floats:
    limit = _MOST_SECONDS if request.time_limit is None else np.clip(request.time_limit, _LEAST_SECONDS, _MOST_SECONDS)
    seconds = cells * _SECONDS_A_CELL
    return np.where(seconds <= limit, seconds, np.inf)


class Exact:
    """Enumerates the worlds of many components at once."""

    def costs(self, problem: Problem, request: Request) -> Floats:
        return _seconds(_cells(problem), request)

    def solve(self, problem: Problem, request: Request) -> Solution:
        cells, bits = _cells(problem), _bits(problem)
        if np.isinf(_seconds(cells, request)).any():
            largest = cells.argmax()
            raise Unsolved(
                f"a component of {np.count_nonzero(problem.components == largest):,} variables has about "
                f"2^{bits[largest]:.0f} worlds, too many for the exact backend to enumerate"
            )
        values, done = np.zeros(len(problem.unary)), 0
        # Components in one batch are padded to the same number of worlds, so theirs differ by a factor of 2 at most.
        for batch in batches(problem, cells / BLOCK_CELLS, np.ceil(bits).astype(np.int64)):
            worlds = Worlds(batch)
            values[batch.slots] = worlds.best() if request.map else worlds.marginals()
            done += batch.problem.count
            current_progress().advance(done, problem.count)
        return Solution(values, gap=0.0 if request.map else None)
