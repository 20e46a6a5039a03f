"""Cycles that no partition suits: a path of edges that want to be together, closed by one that wants to be apart."""

from __future__ import annotations

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.backends.partition.graph import Adjacency, Graph
from smln.jit import kernel

_PACKING_READS = 300_000_000  # entries read in one pass, shared among the edges that start a search
_FEWEST_READS = 200
_PATHS_FOR_AN_EDGE = 8


@kernel
def _shortest(links: Adjacency, room: Floats, labels: Ints, ends: tuple[int, int], reads: int, scratch: Ints) -> int:
    """The length of a shortest path of edges with room, through the blocks of its ends; 0 if none was found in time.

    The edges are left in row 3 of `scratch`, whose row 1 is -1 before and after.
    """
    starts, others, edges, _ = links
    source, target = ends
    queue, parent, via = scratch[0], scratch[1], scratch[2]
    queue[0], parent[source], head, tail = source, source, 0, 1
    while head < tail and parent[target] < 0 and reads > 0:
        item = queue[head]
        head += 1
        reads -= starts[item + 1] - starts[item]
        for entry in range(starts[item], starts[item + 1]):
            other = others[entry]
            if room[edges[entry]] > 0 and parent[other] < 0 and labels[other] in (labels[source], labels[target]):
                queue[tail], parent[other], via[other] = other, item, edges[entry]
                tail += 1
    length, item = 0, target
    while parent[target] >= 0 and item != source:
        scratch[3, length], item = via[item], parent[item]
        length += 1
    for index in range(tail):
        parent[queue[index]] = -1
    return length


@kernel
def _pack(links: Adjacency, room: Floats, labels: Ints, ends: Ints, wants: Floats, reads: int, longest: int) -> Floats:
    scratch, packed = np.full((4, len(labels)), -1), np.zeros(len(wants))
    for index in range(len(wants)):
        while wants[index] > 0:
            length = _shortest(links, room, labels, (ends[index, 0], ends[index, 1]), reads, scratch)
            if not 0 < length <= longest:
                break
            amount = wants[index]
            for edge in scratch[3, :length]:
                amount = min(amount, room[edge])
            for edge in scratch[3, :length]:
                room[edge] -= amount
            wants[index] -= amount
            packed[index] += amount
    return packed


def _positive_links(graph: Graph, positive: Bools) -> Adjacency:
    return Graph(graph.count, graph.left[positive], graph.right[positive], graph.weights[positive]).adjacency()


def bounds(graph: Graph, together: Bools) -> Floats:
    """A score for each component that no partition exceeds.

    Every partition loses the weight of some edge of each cycle, so cycles that share out the weights add up to a loss
    that none avoids. The cycles that a good partition breaks only once go first: those can prove it the best.
    """
    positive = graph.weights > 0
    links, room = _positive_links(graph, positive), graph.weights[positive]
    ends, wants = np.stack([graph.left, graph.right], axis=1).astype(np.int64), np.maximum(-graph.weights, 0)
    blocks, anywhere = graph.joined_by(together), np.zeros(graph.count, np.int32)
    losses = np.zeros(len(wants))
    for chosen, labels, longest in (
        (together, blocks, 2),
        (together, blocks, graph.count),
        (~together, blocks, 2),
        (~together, blocks, graph.count),
        (~positive, anywhere, graph.count),
    ):
        edges = np.flatnonzero(chosen & (wants > 0))
        reads, left = max(_PACKING_READS // max(len(edges), 1), _FEWEST_READS), wants[edges]
        losses[edges] += _pack(links, room, labels, ends[edges], left, reads, longest)
        wants[edges] = left
    return graph.totals(np.maximum(graph.weights, 0) - losses)


@kernel
def _paths(links: Adjacency, ends: Ints) -> tuple[Ints, Ints, Ints]:
    count = len(links.starts) - 1
    room, anywhere, scratch = np.ones(len(links.edges)), np.zeros(count, np.int32), np.full((4, count), -1)
    closers, lengths, edges = [0], [0], [0]
    for index in range(len(ends)):
        first = len(edges)
        for attempt in range(_PATHS_FOR_AN_EDGE):
            length = _shortest(links, room, anywhere, (ends[index, 0], ends[index, 1]), 2**62, scratch)
            if not length or (attempt and length > lengths[-1]):
                break
            closers.append(index)
            lengths.append(length)
            for edge in scratch[3, :length]:
                edges.append(edge)
                room[edge] = 0
        for at in range(first, len(edges)):
            room[edges[at]] = 1
    return np.array(closers)[1:], np.array(lengths)[1:], np.array(edges)[1:]


def broken_cycles(graph: Graph, true: Bools, false: Ints) -> list[Ints]:
    """Short cycles through each of these false edges, by length: a row is the true edges, and then the false one."""
    ends = np.stack([graph.left[false], graph.right[false]], axis=1).astype(np.int64)
    closers, lengths, edges = _paths(_positive_links(graph, true), ends)
    edges, length_of = np.flatnonzero(true)[edges], np.repeat(lengths, lengths)
    return [
        np.column_stack([edges[length_of == length].reshape(-1, length), false[closers[lengths == length]]])
        for length in np.unique(lengths).tolist()
    ]
