"""Items with weighted pairs. A partition scores the weights of the pairs within its blocks; -inf keeps items apart."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from smln.arrays import Bools, Floats, Ints, starts_of
from smln.graph.problem import APART, Equivalence, Problem, connected_components


class Adjacency(NamedTuple):
    """Each edge has an *entry* beside each of its two items."""

    starts: Ints
    others: Ints
    edges: Ints
    weights: Floats


@dataclass(frozen=True)
class Graph:
    count: int
    left: Ints
    right: Ints
    weights: Floats

    @cached_property
    def components(self) -> Ints:
        return self.joined_by(np.ones(len(self.left), bool))

    @cached_property
    def sizes(self) -> Ints:
        """The number of items in each component."""
        return np.bincount(self.components)

    @cached_property
    def owners(self) -> Ints:
        """Each edge's component."""
        return self.components[self.left]

    def joined_by(self, edges: Bools) -> Ints:
        return connected_components(self.count, self.left[edges], self.right[edges])

    def together(self, labels: Ints) -> Bools:
        return np.asarray(labels[self.left] == labels[self.right])

    def totals(self, of_edges: Floats | Bools) -> Floats:
        """Summed over each component."""
        return np.asarray(np.bincount(self.owners, of_edges, len(self.sizes)), float)

    def scores(self, together: Bools) -> Floats:
        return self.totals(np.where(together, self.weights, 0))

    def take(self, edges: Bools) -> Graph:
        """These edges, in the same order, with only the items that they touch."""
        touched = np.zeros(self.count, bool)
        touched[self.left[edges]] = touched[self.right[edges]] = True
        number = np.cumsum(touched, dtype=np.int32) - 1
        return Graph(int(touched.sum()), number[self.left[edges]], number[self.right[edges]], self.weights[edges])

    def contracted(self, labels: Ints) -> Graph:
        """An item for each label, and one edge at most between two items."""
        count, between = int(labels.max(initial=-1)) + 1, ~self.together(labels)
        return merged(count, labels[self.left[between]], labels[self.right[between]], self.weights[between])[0]

    def adjacency(self, last: Bools | None = None) -> Adjacency:
        """Each item's entries, ending with those of the edges marked `last`."""
        items = np.concatenate([self.left, self.right])
        order = np.argsort(items if last is None else 2 * items + np.tile(last, 2), kind="stable")
        edges = (order % max(len(self.left), 1)).astype(np.int32)
        others = np.concatenate([self.right, self.left], dtype=np.int32)[order]
        return Adjacency(starts_of(np.bincount(items, minlength=self.count)), others, edges, self.weights[edges])


def merged(count: int, left: Ints, right: Ints, weights: Floats) -> tuple[Graph, Ints]:
    """(The graph with the pairs on the same items added up, each pair's edge in it)."""
    keys = np.minimum(left, right).astype(np.int64) * count + np.maximum(left, right)
    keys, edges = np.unique(keys, return_inverse=True)
    low, high = (part.astype(np.int32) for part in np.divmod(keys, max(count, 1)))
    return Graph(count, low, high, np.asarray(np.bincount(edges, weights, len(keys)), float)), edges


def false_slots(problem: Problem, true_slots: Ints) -> Ints:
    firsts = problem.offsets[problem.variable_of_slot[true_slots]]
    return np.where(true_slots == APART, APART, 2 * firsts + 1 - true_slots)


def pair_graph(problem: Problem, pairs: Equivalence) -> Graph:
    """An edge for each pair, weighted by its variable's `unary`."""
    gains = problem.unary[pairs.slots] - problem.unary[false_slots(problem, pairs.slots)]
    return Graph(pairs.count, pairs.left, pairs.right, np.where(pairs.slots == APART, -np.inf, gains))


def grouped(labels: Ints) -> tuple[Ints, Ints]:
    """(Where each label's items start, the items in order of label)."""
    return starts_of(np.bincount(labels)), np.argsort(labels, kind="stable")


def places(labels: Ints) -> Ints:
    """Each item's position among those with its label."""
    starts, order = grouped(labels)
    place = np.empty(len(labels), np.int64)
    place[order] = np.arange(len(order)) - starts[labels[order]]
    return place


def cell_of(one: Ints, other: Ints) -> Ints:
    """A number for each unordered pair of places: those below n take the first n(n - 1)/2."""
    high = np.maximum(one, other)
    return np.asarray(high * (high - 1) // 2 + np.minimum(one, other))


def cells(left: Ints, right: Ints, labels: Ints) -> tuple[Ints, Ints]:
    """With a cell for every two items of one label: (where each label's cells start, the cell of each given pair)."""
    sizes, place = np.bincount(labels), places(labels)
    firsts = starts_of(sizes * (sizes - 1) // 2)
    return firsts, firsts[labels[left]] + cell_of(place[left], place[right])


def compact(labels: Ints) -> Ints:
    """The same partition, with labels from 0 and none unused."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]
