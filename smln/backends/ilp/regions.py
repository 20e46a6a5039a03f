"""Neighbourhoods that share no term, so that each can be solved alone while the variables between them stay put."""

from __future__ import annotations

import numpy as np

from smln.arrays import Bools, Ints
from smln.backends.local_search.moves import Graph
from smln.jit import kernel


@kernel
def grow(graph: Graph, seeds: Ints, each: int, most: int) -> tuple[Bools, int]:
    """Which variables lie in regions grown breadth first from the seeds, and about how many literals join them."""
    count, total = len(graph.offsets) - 1, 0
    free, reached, queue = np.zeros(count, np.bool_), np.zeros(count, np.bool_), np.empty(count, np.int64)
    touched = np.zeros(len(graph.weights), np.bool_)
    for seed in seeds:
        if reached[seed]:
            continue
        # What is still queued when a region is full stays `reached`, and so is the fence around it.
        queue[0], reached[seed], head, tail, size = seed, True, 0, 1, 0
        while head < tail and size < each:
            variable = queue[head]
            free[variable], head, size = True, head + 1, size + 1
            for use in range(graph.use_starts[graph.offsets[variable]], graph.use_starts[graph.offsets[variable + 1]]):
                term = graph.uses[use] ^ (graph.uses[use] >> 31)
                if touched[term]:
                    size += 2
                    continue
                touched[term] = True
                for literal in graph.literals[graph.term_starts[term] : graph.term_starts[term + 1]]:
                    other = graph.variable_of_slot[literal ^ (literal >> 31)]
                    if not reached[other]:
                        reached[other], queue[tail], tail = True, other, tail + 1
        total += size
        if total >= most:
            break
    return free, total
