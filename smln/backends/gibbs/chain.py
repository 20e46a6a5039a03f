"""The state of one Markov chain, and where chains start."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from smln.arrays import Floats, Ints
from smln.backends.gibbs.arrange import Unsigned
from smln.backends.gibbs.layout import Layout
from smln.graph.problem import Problem


@dataclass
class Chain:
    stream: np.uint64  # its random numbers
    world: Unsigned  # uint8, for each cell
    missing: Ints  # int32: how many literals of each counted term are false
    totals: Floats  # float32: each cell's chance of being on, summed over the sweeps since this was cleared
    age: int = 0  # sweeps so far

    def is_allowed(self, layout: Layout) -> bool:
        return layout.counted is None or not np.isneginf(layout.counted.weights[self.missing == 0]).any()

    def move_to(self, other: Chain) -> None:
        self.world[:], self.missing[:] = other.world, other.missing


def spread_states(problem: Problem, random: np.random.Generator, number: int) -> Ints:
    """Chains 1 and 2 start at opposite corners, and the others anywhere.

    Random worlds all look alike in a large model, and the corners are where attractive rules have their modes.
    """
    if number in (1, 2):
        return ((problem.sizes - 1) * (number - 1)).astype(np.int32)
    return (random.random(problem.count) * problem.sizes).astype(np.int32)


def spread_chain(problem: Problem, layout: Layout, seed: int, number: int) -> Chain:
    """A chain that may break hard terms."""
    random = np.random.default_rng([seed % 2**64, number])
    stream, states = random.integers(2**64, dtype=np.uint64), spread_states(problem, random, number)
    codes = layout.code_of_slot[problem.offsets[:-1] + states]
    world = np.zeros(layout.cells, np.uint8)
    world[codes >> 1] = ~codes & 1
    false = ((world[rows >> 1] == rows & 1).sum(axis=1) for rows in layout.counted_codes)
    missing = np.concatenate([np.zeros(0, np.int32), *false], dtype=np.int32)
    return Chain(stream, world, missing, np.zeros(layout.cells, np.float32))
