"""One partition to stand for a table of pair probabilities."""

from __future__ import annotations

import math

import numpy as np

from smln.arrays import Floats, Ints
from smln.backends.partition.best import reduced
from smln.backends.partition.graph import Graph
from smln.backends.protocol import Request

_EXACT_SECONDS = 1.0


def clusters(left: Ints, right: Ints, probabilities: Floats, count: int) -> Ints:
    """Each item's cluster, named by its smallest member, so as to get the fewest pairs wrong on average.

    Pairs at 1 are together, and pairs at 0 are apart unless pairs at 1 join them. A large tangle gets a local search.
    """
    if not count:
        return np.zeros(0, np.int64)
    pairs = Graph(count, left, right, np.where(probabilities > 0, probabilities - 0.5, -np.inf))
    certain = pairs.joined_by(probabilities >= 1)
    graph = pairs.contracted(certain)
    found = reduced(graph, Request(map=True), _EXACT_SECONDS)
    if found.left.any():
        from smln.backends.partition.search import searched  # loads numba

        found.together[found.left] = searched(found.rest, 0, math.inf)
    labels = graph.joined_by(found.together)[certain]
    return np.unique(labels, return_index=True)[1][labels]
