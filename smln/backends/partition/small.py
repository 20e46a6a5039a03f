"""Exact answers for many small components at once."""

from __future__ import annotations

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from smln.arrays import Floats, Ints
from smln.backends.partition.graph import Graph, cells
from smln.backends.protocol import Request

MOST_ITEMS = 21  # this takes 32 MB and some seconds
_SECONDS_A_STEP = 1e-9
_MOST_LISTED_ITEMS = 9
_MOST_LISTED_STEPS = 1e6  # up to here, listing every partition is quicker than loading the kernels
_TASK_SECONDS = 0.05


def seconds(sizes: Ints) -> Floats:
    """The rough cost of a component of each size."""
    return np.where(sizes <= MOST_ITEMS, 3.0 ** np.minimum(sizes, MOST_ITEMS) * (_SECONDS_A_STEP / 2), np.inf)


def solve(graph: Graph, request: Request) -> Floats:
    """Each edge's probability of lying within a block, or for MAP whether it does."""
    firsts, cell = cells(graph.left, graph.right, graph.components)
    weights = np.asarray(np.bincount(cell, graph.weights, firsts[-1]), float)
    values, sizes = np.zeros(firsts[-1]), graph.sizes
    if sizes.max(initial=0) <= _MOST_LISTED_ITEMS and (3.0**sizes).sum() <= _MOST_LISTED_STEPS:
        for size in np.unique(sizes).tolist():
            own = firsts[:-1][sizes == size, None] + np.arange(size * (size - 1) // 2)
            values[own] = _listed(weights[own], size, request.map)
    else:
        _by_subsets(sizes, firsts, weights, values, request)
    return values[cell].clip(0, 1)


def _partitions(size: int) -> Floats:
    """A row for each partition, with 1 in the cells of the pairs within its blocks."""
    labels = np.zeros((1, 1), np.int64)
    for item in range(1, size):
        rows, label = np.nonzero(np.arange(item + 1) <= labels.max(axis=1, keepdims=True) + 1)
        labels = np.column_stack([labels[rows], label])
    high, low = np.tril_indices(size, -1)
    return np.asarray(labels[::-1, high] == labels[::-1, low], float)


def _listed(weights: Floats, size: int, best: bool) -> Floats:
    worlds, apart = _partitions(size), np.isneginf(weights)
    scores = np.where(apart @ worlds.T > 0, -np.inf, np.where(apart, 0, weights) @ worlds.T)
    if best:
        return np.asarray(worlds[scores.argmax(axis=1)])
    masses = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(masses @ worlds / masses.sum(axis=1, keepdims=True))


def _by_subsets(sizes: Ints, firsts: Ints, weights: Floats, values: Floats, request: Request) -> None:
    from smln.backends.partition import subsets  # loads numba

    run = subsets.optima if request.map else subsets.marginals
    tasks = np.cumsum(seconds(sizes)) // _TASK_SECONDS
    cuts = np.append(np.unique(tasks, return_index=True)[1], len(sizes)).tolist()
    with ThreadPoolExecutor(request.threads) as pool:
        list(pool.map(lambda at: run(sizes[at[0] : at[1]], firsts[at[0] :], weights, values), itertools.pairwise(cuts)))
