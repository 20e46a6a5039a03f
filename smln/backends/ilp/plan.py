"""Which components get which treatment: a proof where one is in reach, and otherwise a good world and a bound."""

from __future__ import annotations

import time

import numpy as np

from smln.arrays import Bools
from smln.backends.batches import literal_counts
from smln.backends.ilp.batching import part_of, proved
from smln.backends.ilp.stages import Found, better, gaps_between, scores_of, spread
from smln.backends.protocol import Request
from smln.graph.problem import Problem

# In literals. Past the first, message passing goes before HiGHS; past the second, HiGHS gets only neighbourhoods.
_LARGE, _HUGE = 100_000, 400_000
_FIRST_SHARE = 0.7  # of the time left, for a step that others may follow


def best_world(problem: Problem, request: Request) -> Found:
    deadline = None if request.time_limit is None else time.monotonic() + request.time_limit
    sizes = literal_counts(problem)[problem.components]
    large, huge = sizes > _LARGE, sizes > _HUGE
    found = Found(np.zeros(problem.count, np.int64), np.full(problem.count, np.inf), np.zeros(problem.count, bool))

    def attempt(wanted: Bools, share: float, *, proof: bool, rounds: bool = False) -> None:
        variables = np.flatnonzero(wanted & (found.gaps > 0))
        if not len(variables):
            return
        part, known, until = problem.select(variables), found.take(variables), part_of(deadline, share)
        if proof:
            fresh = proved(part, request.threads, until)
        else:
            from smln.backends.ilp.large import approached  # loads numba, which most problems never need

            fresh = approached(part, known.states, request, until, neighbourhoods=rounds)
        found.put(variables, fresh if np.isinf(known.gaps).all() else _combined(part, known, fresh))

    attempt(~large, _FIRST_SHARE, proof=True)
    attempt(large & ~huge, 1 - _FIRST_SHARE, proof=False)
    attempt(large & ~huge, _FIRST_SHARE, proof=True)
    in_time = deadline is None or time.monotonic() < deadline
    attempt(huge | in_time, 1, proof=False, rounds=True)
    # Only a search of the whole can show that no world is allowed.
    attempt(huge & np.isinf(found.gaps), 1, proof=True)
    return found


def _combined(problem: Problem, one: Found, other: Found) -> Found:
    """The better world and the lower bound, component by component."""
    with np.errstate(invalid="ignore"):  # a forbidden world's gap says nothing of the bound
        first, second = (scores_of(problem, f.states) + np.bincount(problem.components, f.gaps) for f in (one, other))
    states, bounds = better(problem, other.states, one.states), np.fmin(np.fmin(first, second), np.finfo(float).max)
    return Found(states, spread(problem, gaps_between(bounds, scores_of(problem, states))), other.pending)
