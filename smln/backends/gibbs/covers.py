"""Sets of blocks that hold every variable between them, drawn at random so that no border stays put."""

from __future__ import annotations

import numpy as np

from smln.arrays import Bools, Floats, Ints, owners
from smln.backends.exact.ordering import Order, find_order
from smln.backends.gibbs.blocks import Block, block_of, outside_in
from smln.backends.gibbs.tables import Factors
from smln.graph.problem import Problem

_ROOM = 60_000_000  # map entries, for all the covers
_MOST_ORDERED_PAIRS = 100_000
_CUT_AGAIN = 1e-3  # how much less fit a variable is to be left out of one more block of a cover


def elimination_order(problem: Problem) -> Order | None:
    """A good order for every component, if the problem is small and narrow enough for one to be found."""
    if sum(len(terms) * terms.arity * (terms.arity - 1) // 2 for terms in problem.terms) > _MOST_ORDERED_PAIRS:
        return None
    order = find_order(problem)
    return order if np.isfinite(order.entries).all() else None


def _cutset(problem: Problem, order: Order, limit: int, fitness: Floats) -> Bools:
    """Variables to hold still so that the order's cliques fit the limit: greedily, those in most that do not."""
    everyone = np.arange(problem.count)
    lengths, separators = order.of(everyone)
    cliques, members = np.r_[everyone, owners(lengths)], np.r_[everyone, separators]
    bits, cut = np.log2(problem.sizes), np.zeros(problem.count, bool)
    while True:
        excess = np.bincount(cliques, bits[members], problem.count) - np.log2(limit)
        left = (excess > 1e-9)[cliques]
        if not left.any():
            return cut
        cliques, members = cliques[left], members[left]
        merit = np.bincount(members, excess[cliques], problem.count) * fitness
        best = np.zeros(problem.count)
        np.maximum.at(best, problem.components, merit)
        cut |= (merit > 0) & (merit == best[problem.components])
        cliques, members = cliques[~cut[members]], members[~cut[members]]


class _Planner:
    def __init__(self, problem: Problem, factors: Factors, random: np.random.Generator, limit: int) -> None:
        self._problem, self._factors, self._random, self._limit = problem, factors, random, limit
        self._order = elimination_order(problem)

    def cover(self, turn: int, room: int) -> list[Block]:
        blocks: list[Block] = []
        covered = np.zeros(self._problem.count, bool)
        while not covered.all():
            blocks.append(block_of(self._factors, self._candidates(turn, len(blocks), covered), self._limit, room))
            covered |= blocks[-1].inside
            room -= len(blocks[-1].maps) + len(self._factors.link_variables) + len(covered)
        return blocks

    def _candidates(self, turn: int, done: int, covered: Bools) -> Ints:
        """The second block overlaps the first, so that what the first left out can move with its neighbours."""
        random, count = self._random, len(covered)
        if self._order is not None and done < 2:
            fitness = random.lognormal(0, 1, count) * np.where(covered, 1, _CUT_AGAIN)
            return np.lexsort((self._order.steps, _cutset(self._problem, self._order, self._limit, fitness)))
        if turn % 2:
            order = np.argsort(np.diff(self._factors.variable_starts) * random.lognormal(0, 0.5, count))
        else:
            order = outside_in(self._factors, random.permutation(count))
        missed = order[~covered[order]]
        return np.r_[missed, order[covered[order]]] if done == 1 else missed


def covers(
    problem: Problem, factors: Factors, random: np.random.Generator, count: int, limit: int
) -> list[list[Block]]:
    """Raises `TooLarge`."""
    planner = _Planner(problem, factors, random, limit)
    return [planner.cover(turn, _ROOM // count) for turn in range(count)]
