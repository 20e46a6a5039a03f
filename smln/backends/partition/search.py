"""Good partitions by local search: move items, contract small groups of them, and move those in turn."""

from __future__ import annotations

import time
from dataclasses import replace

import numpy as np

from smln.arrays import Bools, Ints
from smln.backends.partition.graph import Adjacency, Graph, compact
from smln.jit import kernel

_MOST_PASSES = 30
_ROUNDS = 4  # from one start
_EFFORT = 1_000_000  # edges, summed over the starts
_MOST_STARTS = 30
_LEAST_GAIN = 1e-10
_TOLL_SHARES = (0.8, 0.7, 0.6, 0.5, 0.42, 0.42)  # of log(items); falling, so that the strongest links get the room


@kernel
def _move(links: Adjacency, order: Ints, labels: Ints, within: Ints, loads: Ints, cap: int, passes: int) -> None:
    """Give each item its best block that has room, counting only the neighbours with the same `within`."""
    starts, others, _, weights = links
    count = len(labels)
    filled, gains = np.zeros(count + 1, np.int64), np.zeros(count + 1)
    for item in range(count):
        filled[labels[item]] += loads[item]
    empty, stale = list(np.flatnonzero(filled == 0)), np.ones(count, np.bool_)
    for _pass in range(passes):
        for item in order[stale[order]]:
            own, stale[item] = labels[item], False
            for entry in range(starts[item], starts[item + 1]):
                if within[others[entry]] == within[item]:
                    gains[labels[others[entry]]] += weights[entry]
            best, top = (own, gains[own]) if gains[own] >= 0 else (-1, 0.0)
            for entry in range(starts[item], starts[item + 1]):
                label = labels[others[entry]]
                if gains[label] > top + _LEAST_GAIN and filled[label] + loads[item] <= cap:
                    best, top = label, gains[label]
                gains[label] = 0
            if best != own:
                labels[item] = empty.pop() if best < 0 else best
                filled[labels[item]] += loads[item]
                filled[own] -= loads[item]
                if not filled[own]:
                    empty.append(own)
                for entry in range(starts[item], starts[item + 1]):
                    stale[others[entry]] = True


def improved(graph: Graph, labels: Ints, random: np.random.Generator, cap: int) -> Ints:
    """A partition that scores no less, with no block of more than `cap` items."""
    node, loads = np.arange(graph.count), np.ones(graph.count, np.int64)
    while True:
        links, order, labels = graph.adjacency(), random.permutation(graph.count), compact(labels)
        _move(links, order, labels, np.zeros_like(labels), loads, cap, _MOST_PASSES)
        parts = np.arange(graph.count)
        _move(links, order, parts, labels, loads, cap, 1)
        parts = compact(parts)
        if parts.max() + 1 == graph.count:
            return compact(labels[node])
        graph, node, loads = graph.contracted(parts), parts[node], np.bincount(parts, loads).astype(np.int64)
        labels = labels[np.unique(parts, return_index=True)[1]]


def _packed(graph: Graph, random: np.random.Generator, loads: Ints, cap: int) -> Ints:
    labels = np.arange(graph.count)
    _move(graph.adjacency(), random.permutation(graph.count), labels, np.zeros_like(labels), loads, cap, _MOST_PASSES)
    return compact(labels)


def tight_groups(graph: Graph, random: np.random.Generator, cap: int) -> Ints:
    """Sets of up to `cap` items that are often together. With many blocks to choose from, a weak link joins no two."""
    node = _packed(graph, random, np.ones(graph.count, np.int64), cap)
    for share in _TOLL_SHARES:
        level = graph.contracted(node)
        tolls = share * np.log(graph.sizes)[graph.components[np.unique(node, return_index=True)[1]]]
        level = replace(level, weights=level.weights - tolls[level.left])
        node = _packed(level, random, np.bincount(node), cap)[node]
    return node


def _from_singletons(graph: Graph, random: np.random.Generator, deadline: float) -> Bools:
    labels, score = np.arange(graph.count), 0.0
    for _ in range(_ROUNDS):
        labels = improved(graph, labels, random, graph.count)
        before, score = score, graph.scores(graph.together(labels)).sum()
        if score <= before or time.monotonic() > deadline:
            break
    return graph.together(labels)


def searched(graph: Graph, seed: int, deadline: float) -> Bools:
    """Which edges lie within a block, in the best partition of each component found from several starts."""
    random, best = np.random.default_rng(seed % 2**64), np.zeros(len(graph.left), bool)
    for _ in range(np.clip(_EFFORT // len(best), 1, _MOST_STARTS)):
        found = _from_singletons(graph, random, deadline)
        best = np.where((graph.scores(found) > graph.scores(best))[graph.owners], found, best)
        if time.monotonic() > deadline:
            break
    return best
