"""Kernels that sum or maximise over all the partitions of a few items, by recursion on subsets written as bit masks.

A subset's partitions are grouped by the block of its lowest item, which takes 3^n / 2 steps in all.
"""

from __future__ import annotations

import numpy as np

from smln.arrays import Floats, Ints
from smln.jit import kernel

LARGEST_EXPONENT = 600.0  # exp of this, times the number of partitions, is still a float
_NEGLIGIBLE = -40.0


@kernel
def _block_scores(weights: Floats, size: int, scores: Floats) -> None:
    scores[0] = 0
    for high in range(size):
        top = 1 << high
        scores[top] = 0
        for low in range(high):
            for rest in range(1 << low):
                scores[top + (1 << low) + rest] = scores[top + rest] + weights[high * (high - 1) // 2 + low]
        for rest in range(top):
            scores[top + rest] += scores[rest]


@kernel
def _sum(masses: Floats, size: int, totals: Floats) -> None:
    totals[0] = 1
    for subset in range(1, 1 << size):
        rest = subset & (subset - 1)
        total, others = masses[subset], rest
        while others:
            total += masses[np.uint32(subset ^ others)] * totals[np.uint32(others)]
            others = (others - 1) & rest
        totals[subset] = total


@kernel
def _best_rest(scores: Floats, best: Floats, subset: int) -> int:
    """What the best partition of a subset has outside the block of its lowest item."""
    rest = subset & (subset - 1)
    top, chosen, others = scores[subset ^ rest] + best[rest], rest, rest
    while others:
        others = (others - 1) & rest
        score = scores[np.uint32(subset ^ others)] + best[np.uint32(others)]
        if score > top:
            top, chosen = score, others
    return chosen


@kernel
def _log_sum(scores: Floats, size: int, totals: Floats) -> None:
    totals[0] = 0
    for subset in range(1, 1 << size):
        others = _best_rest(scores, totals, subset)
        top, rest = scores[subset ^ others] + totals[others], subset & (subset - 1)
        total, others = np.exp(scores[subset] - top), rest
        while others:
            behind = scores[subset ^ others] + totals[others] - top
            if behind > _NEGLIGIBLE:
                total += np.exp(behind)
            others = (others - 1) & rest
        totals[subset] = top + np.log(total)


@kernel
def _pair_chances(blocks: Floats, size: int, chances: Floats) -> None:
    """From the chance that each subset is a block, which is overwritten."""
    for high in range(size - 1, 0, -1):
        top = 1 << high
        for rest in range(top):
            blocks[rest] += blocks[top + rest]
        for low in range(high - 1, -1, -1):
            total = 0.0
            for rest in range(top, top + (1 << low)):
                total += blocks[rest + (1 << low)]
                blocks[rest] += blocks[rest + (1 << low)]
            chances[high * (high - 1) // 2 + low] = total


@kernel
def tabulate(weights: Floats, size: int, reward: float, masses: Floats, totals: Floats, chances: Floats) -> None:
    """Each subset's mass as one block, times `reward`; its mass over all partitions; and each pair's chance."""
    _block_scores(weights, size, masses)
    for subset in range(1 << size):
        masses[subset] = reward * np.exp(masses[subset])
    _sum(masses, size, totals)
    full = (1 << size) - 1
    blocks = np.empty(full + 1)
    for subset in range(full + 1):
        blocks[subset] = masses[subset] * totals[full ^ subset] / totals[full]
    _pair_chances(blocks, size, chances)


@kernel
def marginals(sizes: Ints, firsts: Ints, weights: Floats, values: Floats) -> None:
    scores, totals = np.empty(1 << sizes.max()), np.empty(1 << sizes.max())
    for index, size in enumerate(sizes):
        own, chances = weights[firsts[index] : firsts[index + 1]], values[firsts[index] : firsts[index + 1]]
        if np.maximum(own, 0).sum() < LARGEST_EXPONENT:
            tabulate(own, size, 1.0, scores, totals, chances)
            continue
        _block_scores(own, size, scores)
        _log_sum(scores, size, totals)
        full = (1 << size) - 1
        for subset in range(full + 1):
            scores[subset] = np.exp(scores[subset] + totals[full ^ subset] - totals[full])
        _pair_chances(scores, size, chances)


@kernel
def optima(sizes: Ints, firsts: Ints, weights: Floats, values: Floats) -> None:
    scores, best = np.empty(1 << sizes.max()), np.zeros(1 << sizes.max())
    for index, size in enumerate(sizes):
        _block_scores(weights[firsts[index] :], size, scores)
        # The first block takes item 0, so only the subsets without it can be left over.
        for subset in range(2, 1 << size, 2):
            others = _best_rest(scores, best, subset)
            best[subset] = scores[subset ^ others] + best[others]
        subset = (1 << size) - 1
        while subset:
            others = _best_rest(scores, best, subset)
            for high in range(size):
                for low in range(high):
                    if (subset ^ others) >> high & (subset ^ others) >> low & 1:
                        values[firsts[index] + high * (high - 1) // 2 + low] = 1
            subset = others
