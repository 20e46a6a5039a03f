"""Time inference under an equivalence, on simulated clusters with noisy scores.

Usage: python -m tests.benchmarks.equivalence [small|giant] [map|marginals] [MEAN_SCORE]
"""

import os
import sys
import time

import numpy as np

from smln.arrays import owners, ranges, starts_of
from smln.backends.auto import solve
from smln.backends.protocol import Request
from smln.graph.problem import Equivalence, Terms
from smln.graph.simplify import simplify


def scored(left, right, weights):
    slots = 2 * np.arange(len(left), dtype=np.int32) + 1
    return simplify(2 * np.arange(len(left) + 1), [Terms(slots[:, None], weights)], [Equivalence(left, right, slots)])[
        0
    ]


def all_pairs(sizes):
    later = np.repeat(starts_of(sizes)[1:], sizes) - np.arange(sizes.sum()) - 1
    return owners(later), ranges(np.arange(sizes.sum()) + 1, later)


def planted(shape, items, mean, seed=0):
    """(The problem, which pairs are truly together), with five pairs for each item."""
    random = np.random.default_rng(seed)
    if shape == "small":
        sizes = random.integers(8, 14, round(items / 10.5))
        left, right = all_pairs(sizes)
        truth = 3 * owners(sizes) + random.integers(3, size=sizes.sum())
    else:
        sizes = random.integers(2, 11, items // 6)
        truth, (left, right) = owners(sizes), all_pairs(sizes)
        ends = np.sort(random.integers(len(truth), size=(5 * items - len(left), 2)))
        ends = np.unique(ends[truth[ends[:, 0]] != truth[ends[:, 1]]], axis=0)
        left, right = np.r_[left, ends[:, 0]], np.r_[right, ends[:, 1]]
    same = truth[left] == truth[right]
    return scored(left, right, random.normal(np.where(same, mean, -mean), 1.5)), same


def main(shape, task, mean="3"):
    problem, same = planted(shape, 100_000, float(mean))
    wall, cpu = time.perf_counter(), time.process_time()
    answer = solve(problem, Request(map=task == "map", threads=os.cpu_count()))
    found = answer.solution
    print(f"{shape} {task}: {problem.equivalence.count:,} items, {problem.count:,} pairs, {answer.backends}")
    print(f"  {time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} s of CPU")
    print(f"  pairs as planted {np.mean((found.values[1::2] > 0.5) == same):.4f}, unsettled {len(found.unsettled):,}")
    print(f"  score {found.values @ problem.unary:.1f}, gap {found.gap}, {found.sampling}")


if __name__ == "__main__":
    for arguments in (
        [sys.argv[1:]] if sys.argv[1:] else [(s, t) for s in ("small", "giant") for t in ("map", "marginals")]
    ):
        main(*arguments)
