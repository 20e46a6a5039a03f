"""Run the stages over batches of components, on threads. The batches do not depend on the number of threads."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from threading import Event

import numpy as np

from smln.arrays import Ints
from smln.backends.batches import batches, literal_counts
from smln.backends.ilp.highs import Budget
from smln.backends.ilp.stages import Found, relaxed, searched
from smln.graph.problem import Problem
from smln.progress import current_progress

# In slots and literals. Searching components together multiplies their trees, so those batches are much smaller.
_RELAXED_TOGETHER = 10_000
_SEARCHED_TOGETHER = 200
_DIGITS_IN_A_CLASS = 4
_RELAXING_SHARE = 0.8  # of a time limit; the rest is kept to find an allowed world
_LEAST_TURN_SECONDS = 0.25
_WAKE_SECONDS = 0.1  # an untimed wait does not hear Ctrl-C on every system

Stage = Callable[[Problem, Ints, Budget], Found]  # takes a batch and its variables' numbers in the whole problem


def proved(problem: Problem, threads: int, deadline: float | None, effort: float = 1.0) -> Found:
    """Relax every component, then search those that this did not prove."""
    sooner = part_of(deadline, _RELAXING_SHARE)
    found = _in_batches(problem, lambda part, _, budget: relaxed(part, budget), _RELAXED_TOGETHER, threads, sooner)
    pending = np.flatnonzero(found.pending)
    if not len(pending):
        return found

    def search(part: Problem, variables: Ints, budget: Budget) -> Found:
        return searched(part, found.take(pending[variables]), replace(budget, effort=effort))

    found.put(pending, _in_batches(problem.select(pending), search, _SEARCHED_TOGETHER, threads, deadline))
    return found


def part_of(deadline: float | None, share: float) -> float | None:
    """When this share of the time left will have passed."""
    return None if deadline is None else deadline - (1 - share) * max(deadline - time.monotonic(), 0)


def _turn(deadline: float | None, turns_left: int) -> float | None:
    """The deadline for one batch. Small batches come first, and leave the time they do not use to the large ones."""
    if deadline is None:
        return None
    now = time.monotonic()
    return min(deadline, now + max((deadline - now) / turns_left, _LEAST_TURN_SECONDS))


def _magnitudes(problem: Problem) -> Ints:
    """A class for each component by its largest weight, so that huge weights do not drown another's small ones."""
    largest = np.zeros(problem.components.max() + 1)
    owned = [(problem.variables_of(terms.literals[:, 0]), terms.weights) for terms in problem.terms]
    for variables, weights in [(problem.variable_of_slot, problem.unary), *owned]:
        np.maximum.at(largest, problem.components[variables], np.where(np.isfinite(weights), np.abs(weights), 0))
    return np.asarray(np.log10(np.maximum(largest, 1)) // _DIGITS_IN_A_CLASS, np.int64)


def _in_batches(problem: Problem, stage: Stage, capacity: int, threads: int, deadline: float | None) -> Found:
    loads = (np.bincount(problem.components, problem.sizes) + literal_counts(problem)) / capacity
    parts = list(batches(problem, loads, _magnitudes(problem)))
    whole = Found(np.zeros(problem.count, np.int64), np.zeros(problem.count), np.zeros(problem.count, bool))
    stop = Event()

    def work(index: int) -> None:
        part = parts[index].problem
        variables = problem.variable_of_slot[parts[index].slots[part.offsets[:-1]]]
        budget = Budget(_turn(deadline, 1 + (len(parts) - 1 - index) // threads), stop)
        whole.put(variables, stage(part, variables, budget))

    # Even one batch runs on a worker, which leaves this thread free to hear Ctrl-C.
    pool = ThreadPoolExecutor(threads)
    try:
        for done, future in enumerate([pool.submit(work, index) for index in range(len(parts))], 1):
            while wait([future], _WAKE_SECONDS).not_done:
                pass
            future.result()
            current_progress().advance(done, len(parts))
    finally:
        stop.set()
        # HiGHS can go seconds without asking whether to stop, and the caller need not wait for that.
        pool.shutdown(wait=False, cancel_futures=True)
    return whole
