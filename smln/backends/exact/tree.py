"""Sum-product and max-product on a junction tree. Scores stay logarithms until they are probabilities."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from smln.arrays import Floats, Ints
from smln.backends.exact import direct
from smln.backends.exact.cliques import cliques_of
from smln.backends.exact.factors import factors_of
from smln.backends.exact.ordering import Order
from smln.graph.problem import Infeasible, Problem

MOST_ENTRIES = 1.25 * 2**28  # an entry takes 12 bytes at most, so this is 4 GB
LOADING_SECONDS = 0.4  # of numba
SECONDS_AN_ENTRY, SECONDS_AN_INPUT_ENTRY, SECONDS_A_CLIQUE = 7e-9, 4e-10, 1e-7
_DIRECT_SECONDS_AN_INPUT, _DIRECT_SECONDS_AN_INPUT_ENTRY = 3e-5, 8e-9


@dataclass(frozen=True)
class Beliefs:
    slots: Floats
    terms: Floats  # of all the terms, end to end
    log_z: float


def below_best(unary: Floats, problem: Problem) -> tuple[Floats, float]:
    """The scores less their variable's best, so that a huge one swallows no small weight; and the sum of the best."""
    best = np.maximum.reduceat(unary, problem.offsets[:-1])
    return unary - np.repeat(best, problem.sizes), float(best.sum())


class JunctionTree:
    """Some components of a problem, laid out once for any weights. `calls` is how often it will be asked."""

    def __init__(self, whole: Problem, order: Order, variables: Ints, threads: int, calls: int = 1) -> None:
        self.problem = problem = whole.select(variables)
        self._factors = factors_of(problem)
        own_number = np.empty(whole.count, np.int64)
        own_number[variables] = np.arange(len(variables))
        sequence = np.argsort(order.steps[variables])
        lengths, separators = order.of(variables[sequence])
        cliques = cliques_of(problem, self._factors, sequence, lengths, own_number[separators])
        self._roots = cliques.message_starts[:-1][lengths == 0]
        self._pool, self._tables = np.empty(cliques.message_starts[-1]), np.empty(cliques.table_starts[-1])
        reads = float(np.diff(cliques.table_starts) @ np.diff(cliques.input_starts))
        self.seconds = len(cliques.places) * _DIRECT_SECONDS_AN_INPUT + reads * _DIRECT_SECONDS_AN_INPUT_ENTRY
        if self.seconds * calls <= LOADING_SECONDS:
            self._collect, self._distribute = partial(direct.collect, cliques), partial(direct.distribute, cliques)
        else:
            from smln.backends.exact.stepwise import Stepwise  # loads numba

            passes = Stepwise(cliques, threads)
            self._collect, self._distribute = partial(passes.collect), partial(passes.distribute)
            self.seconds = (
                len(self._tables) * SECONDS_AN_ENTRY + reads * SECONDS_AN_INPUT_ENTRY + problem.count * SECONDS_A_CLIQUE
            )

    def beliefs(self, unary: Floats, weights: Floats, *, best: bool = False) -> Beliefs:
        """With `best`, those of the distribution that has only one best world. Raises `Infeasible`."""
        pool, peaks = self._pool, np.empty(self.problem.count)
        slots, cells = pool[: len(unary)], pool[len(unary) : len(unary) + self._factors.starts[-1]]
        slots[:], shift = below_best(unary, self.problem)
        cells[:] = self._factors.tables(weights)
        self._collect(pool, self._tables, peaks, best)
        if np.isneginf(peaks).any():
            raise Infeasible
        pool[:] = 0
        pool[self._roots] = 1
        self._distribute(pool, self._tables)
        terms = self._factors.term_probabilities(cells)
        return Beliefs(np.minimum(slots, 1), np.minimum(terms, 1), shift + float(peaks.sum()))
