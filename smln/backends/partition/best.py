"""The best partition of a weighted graph, or a good one with a bound."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from smln.arrays import Bools, Floats
from smln.backends.partition import small
from smln.backends.partition.graph import Graph
from smln.backends.protocol import Request
from smln.backends.shares import cheapest

_TOLERANCE = 1e-7
_ROUNDING = 1e-13  # relative to the bound


@dataclass(frozen=True)
class Reduced:
    """`together` is the best partition, but for the edges marked `left`, which make up whole components of `rest`."""

    together: Bools
    left: Bools
    rest: Graph


def reduced(graph: Graph, request: Request, seconds: float) -> Reduced:
    """Split where only negative edges cross, which loses nothing, and spend these seconds on exact answers."""
    labels = graph.joined_by(graph.weights > 0)
    together = graph.together(labels)
    disputed = np.bincount(labels[graph.left[together & (graph.weights < 0)]], minlength=graph.count) > 0
    costs = np.where(disputed, small.seconds(np.bincount(labels, minlength=graph.count)), 0)
    left = together & disputed[labels[graph.left]]
    exact = left & cheapest(costs, seconds)[labels[graph.left]]
    together[exact] = small.solve(graph.take(exact), request) > 0.5
    return Reduced(together, left & ~exact, graph.take(left & ~exact))


def gaps(bounds: Floats, scores: Floats) -> Floats:
    """How far the bounds are above the scores; 0 where rounding explains the difference."""
    return np.where(bounds - scores > _TOLERANCE + _ROUNDING * np.abs(bounds), bounds - scores, 0)
