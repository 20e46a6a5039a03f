"""Greedy elimination of a graph's nodes.

This is plain Python that numba can also compile (`greedy_compiled`), so a small graph does not wait for numba to load.
"""

from __future__ import annotations

import heapq
from typing import NamedTuple

import numpy as np

from smln.arrays import Floats, Ints

MOST_NEIGHBOURS = 32  # no node with more is eliminated
_GONE = -1


class Graph(NamedTuple):
    """Nodes in breadth-first order from a far end of each component, so that any prefix of one is connected."""

    starts: Ints
    neighbours: Ints  # as variables; one may be repeated
    variable: Ints  # of each node
    node: Ints  # of each variable
    level: Ints  # each node's distance from its component's first
    bits: Floats  # the base-2 logarithm of each node's number of states


class Heuristic(NamedTuple):
    """The weights in a node's score. The node with the least score goes first."""

    fill: float  # for each edge that eliminating it adds
    bits: float  # for each doubling of its table
    level: float
    noise: Floats  # added to the nodes of each component in turn


class _Remaining(NamedTuple):
    """The nodes not yet eliminated, with their neighbours in linked lists that drop the others when next read."""

    degree: Ints
    triangles: Ints  # the edges among each node's neighbours
    bits: Floats  # of the node with its neighbours
    own_bits: Floats
    head: Ints
    changed_at: Ints  # the last step that changed each node's score


def adjacency(count: int, left: Ints, right: Ints) -> tuple[Ints, Ints]:
    """Where each variable's neighbours start, and the neighbours."""
    starts = np.zeros(count + 2, np.int64)
    for edge in range(len(left)):
        starts[left[edge] + 2] += 1
        starts[right[edge] + 2] += 1
    starts = np.cumsum(starts)
    neighbours = np.empty(2 * len(left), np.int32)
    for edge in range(len(left)):
        for one, other in ((left[edge], right[edge]), (right[edge], left[edge])):
            neighbours[starts[one + 1]] = other
            starts[one + 1] += 1
    return starts[:-1], neighbours


def breadth_first(starts: Ints, neighbours: Ints, sources: Ints) -> tuple[Ints, Ints]:
    """The variables reached from each source in turn, and their distances from it."""
    seen = np.zeros(len(starts) - 1, np.bool_)
    queue, level = np.empty(len(seen), np.int32), np.zeros(len(seen), np.int32)
    done = end = 0
    for source in sources:
        queue[end], seen[source] = source, True
        end += 1
        while done < end:
            for at in range(starts[queue[done]], starts[queue[done] + 1]):
                if not seen[neighbours[at]]:
                    seen[neighbours[at]] = True
                    queue[end], level[end] = neighbours[at], level[done] + 1
                    end += 1
            done += 1
    return queue[:end], level[:end]


def _key(one: int, other: int) -> int:
    """A number for an edge, whose low bits, which a set looks at first, depend on both ends."""
    return min(one, other) * 2_654_435_761 + max(one, other)


def _list_neighbours(head: Ints, degree: Ints, links: list[int], node: int, found: list[int]) -> None:
    """`links` holds pairs: a neighbour, and where the next pair is."""
    found.clear()
    before, at = -1, int(head[node])
    while at >= 0:
        if degree[links[at]] != _GONE:
            found.append(links[at])
            before = at
        elif before < 0:
            head[node] = links[at + 1]
        else:
            links[before + 1] = links[at + 1]
        at = links[at + 1]


def _join(rest: _Remaining, edges: set[int], links: list[int], one: int, other: int, common: list[int]) -> int:
    """Add an edge, and leave the nodes next to both its ends in `common`. Returns the work done."""
    degree, triangles, bits, own_bits, head, _ = rest
    if degree[one] > degree[other]:
        one, other = other, one
    _list_neighbours(head, degree, links, one, common)
    work, shared = len(common) + 4, 0
    for third in common:
        if _key(third, other) in edges:
            triangles[third] += 1
            common[shared] = third
            shared += 1
    del common[shared:]
    edges.add(_key(one, other))
    for end, far in ((one, other), (other, one)):
        links.append(far)
        links.append(int(head[end]))
        head[end] = len(links) - 2
        degree[end] += 1
        triangles[end] += shared
        bits[end] += own_bits[far]
    return work


def _copy_edges(graph: Graph, first: int, rest: _Remaining, edges: set[int], links: list[int]) -> bool:
    """False as soon as some of the nodes have too many edges for any order to get through them."""
    starts, neighbours, variable, node_of, _, _ = graph
    common = [0]
    for node in range(len(rest.degree)):
        for at in range(starts[variable[first + node]], starts[variable[first + node] + 1]):
            other = int(node_of[neighbours[at]]) - first
            if other < node and _key(node, other) not in edges:
                _join(rest, edges, links, node, other, common)
        if len(edges) > MOST_NEIGHBOURS * node:
            return False
    return True


def _fill_in(
    rest: _Remaining, edges: set[int], links: list[int], around: list[int], step: int, changed: list[int]
) -> int:
    """Join all these nodes, and add the others whose scores that changes to `changed`. Returns the work done."""
    work, common, changed_at = len(around) ** 2 // 2, [0], rest.changed_at
    for index, one in enumerate(around):
        for earlier in range(index):
            if _key(one, around[earlier]) not in edges:
                work += _join(rest, edges, links, one, around[earlier], common)
                for third in common:
                    if changed_at[third] != step:
                        changed_at[third] = step
                        changed.append(third)
    return work


def _eliminate_range(
    graph: Graph, heuristic: Heuristic, first: int, count: int, limit: float, out: list[int]
) -> tuple[float, int]:
    """(The entries in all tables, or inf if they reach `limit`; the work done)."""
    own_bits, level, noise = graph.bits[first : first + count], graph.level, heuristic.noise
    degree, triangles, bits = np.zeros(count, np.int64), np.zeros(count, np.int64), own_bits.copy()
    head, changed_at, score = np.full(count, -1), np.full(count, -1), np.full(count, np.inf)
    rest, edges, links = _Remaining(degree, triangles, bits, own_bits, head, changed_at), {count}, [0]
    edges.clear()  # the containers start with an element to show numba their types
    if not _copy_edges(graph, first, rest, edges, links):
        return np.inf, 8 * len(edges)
    # A node whose neighbours are all joined is in some best order's first place, so it skips the queue.
    queue, free, changed, around = [(np.inf, 0)], [0][:0], list(range(count)), [0]
    entries, work, most_bits = 0.0, 8 * len(edges), np.log2(limit)
    for step in range(count):
        for node in changed:
            fill, score[node] = degree[node] * (degree[node] - 1) // 2 - triangles[node], np.inf
            if degree[node] <= MOST_NEIGHBOURS and bits[node] <= most_bits:
                if fill:
                    bias = heuristic.level * level[first + node] + noise[node % len(noise)]
                    score[node] = heuristic.fill * fill + heuristic.bits * bits[node] + bias
                    heapq.heappush(queue, (float(score[node]), node))
                else:
                    free.append(node)
        node = _next_node(queue, free, degree, score)
        entries += np.inf if node < 0 else np.rint(2.0 ** bits[node])
        if entries >= limit:
            return np.inf, work
        _list_neighbours(head, degree, links, node, around)
        changed.clear()
        for other in around:
            changed_at[other] = step
            changed.append(other)
            out.append(first + other)
        out.append(~(first + node))
        changed_at[node] = step
        if 2 * triangles[node] < len(around) * (len(around) - 1):
            work += _fill_in(rest, edges, links, around, step, changed)
        degree[node] = _GONE
        for other in around:
            degree[other] -= 1
            triangles[other] -= len(around) - 1
            bits[other] -= own_bits[node]
        work += 6 * len(changed)
    return entries, work


def _next_node(queue: list[tuple[float, int]], free: list[int], degree: Ints, score: Floats) -> int:
    """The best node, passing over stale entries, or -1 if none can be eliminated."""
    while len(free):
        node = free.pop()
        if degree[node] != _GONE:
            return node
    while queue[0][0] < np.inf:
        queued, node = heapq.heappop(queue)
        if degree[node] != _GONE and queued == score[node]:
            return node
    return -1


def eliminate(
    graph: Graph, heuristic: Heuristic, firsts: Ints, counts: Ints, limits: Floats
) -> tuple[Floats, Floats, Ints]:
    """Eliminate ranges of nodes, each a component or a prefix of one.

    Returns each range's table entries (inf if they reach its limit) and the work done on it. Then, for the ranges
    that succeeded, a record of each step: the node's neighbours, followed by `~node`.
    """
    entries, work, out = np.empty(len(firsts)), np.empty(len(firsts)), [0][:0]
    for index in range(len(firsts)):
        kept = len(out)
        entries[index], work[index] = _eliminate_range(
            graph, heuristic, int(firsts[index]), int(counts[index]), limits[index], out
        )
        if entries[index] == np.inf:
            del out[kept:]
    return entries, work, np.array(out, np.int32)


HELPERS = (_key, _list_neighbours, _join, _copy_edges, _fill_in, _eliminate_range, _next_node)
