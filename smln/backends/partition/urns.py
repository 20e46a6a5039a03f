"""Moves that change the number of blocks by many at once, which a sweep changes by a few at most.

To throw items into M urns, with M weighted by 1 / M!, gives every partition the same weight. Random bonds on the
positive edges within blocks join items into *units*, which can then go into any urn, but for the negative edges.
"""

from __future__ import annotations

import numpy as np
from scipy.special import gammaln

from smln.arrays import Floats, Ints, starts_of
from smln.backends.partition.graph import Graph, compact, places

_PROPOSALS = 4


def _units(graph: Graph, labels: Ints, random: np.random.Generator) -> tuple[Ints, Ints]:
    """(Each item's unit, an item of each unit)."""
    inside = np.flatnonzero(graph.together(labels))
    bonds = np.zeros(len(graph.left), bool)
    bonds[inside] = random.exponential(size=len(inside)) < graph.weights[inside]
    units = graph.joined_by(bonds)
    heads = np.empty(units.max() + 1, np.int64)
    heads[units] = np.arange(graph.count)
    return units, heads


def scattered(graph: Graph, labels: Ints, random: np.random.Generator) -> Ints:
    """A place to start from: the units, thrown into as many urns as so many units have on average."""
    units, heads = _units(graph, labels, random)
    owner = graph.components[heads]
    counts = np.bincount(owner).astype(float)
    urns = counts + 1
    for _ in range(12):  # Newton's method for urns · log(urns) = counts
        urns = (urns + counts) / (1 + np.log(urns))
    firsts = starts_of(urns.round().astype(np.int64))
    thrown = random.integers(firsts[owner], firsts[owner + 1])
    clashing = units[graph.left[graph.together(thrown[units]) & np.isneginf(graph.weights)]]
    thrown[clashing] = firsts[-1] + clashing
    return np.asarray(thrown[units])


def _filled(blocks: Ints, owner: Ints, random: np.random.Generator) -> tuple[Ints, Ints]:
    """Drawn given the units' blocks: (each component's number of urns, each unit's urn)."""
    blocks = compact(blocks)
    block_owner = np.empty(blocks.max() + 1, np.int64)
    block_owner[blocks] = owner
    components = np.arange(owner.max() + 1)
    urn_owner = np.concatenate([block_owner, np.repeat(components, random.poisson(size=len(components)))])
    order, numbers = random.permutation(len(urn_owner)), np.empty(len(urn_owner), np.int64)
    numbers[order] = places(urn_owner[order])
    return np.bincount(urn_owner), numbers[blocks]


def resized(graph: Graph, labels: Ints, random: np.random.Generator) -> Ints:
    """Metropolis-Hastings steps that add urns, which take their share of the units, or empty the last into the rest."""
    units, heads = _units(graph, labels, random)
    owner = graph.components[heads]
    counts, (urns, thrown) = np.bincount(owner), _filled(labels[heads], owner, random)
    negative = graph.weights < 0
    left, right, weights = units[graph.left[negative]], units[graph.right[negative]], graph.weights[negative]
    spread = 1 + np.sqrt(counts) / np.log(counts + 2)  # about that of the number of urns

    def scores(placed: Ints) -> Floats:
        shared = np.flatnonzero(placed[left] == placed[right])
        return np.asarray(np.bincount(owner[left[shared]], weights[shared], len(urns)), float)

    score = scores(thrown)
    for _ in range(_PROPOSALS):
        wanted = urns + random.normal(0, 2 * spread).round().astype(np.int64)
        wanted = np.where(wanted > 0, wanted, urns)
        drawn = random.integers(wanted[owner])
        placed = np.where((drawn >= urns[owner]) | (thrown >= wanted[owner]), drawn, thrown)
        new_score = scores(placed)
        odds = counts * np.log(wanted / urns) + gammaln(urns + 1) - gammaln(wanted + 1) + new_score - score
        moved = random.exponential(size=len(urns)) > -odds
        urns, score = np.where(moved, wanted, urns), np.where(moved, new_score, score)
        thrown = np.where(moved[owner], placed, thrown)
    return np.asarray((starts_of(urns)[owner] + thrown)[units])
