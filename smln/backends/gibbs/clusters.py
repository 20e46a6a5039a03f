"""Swendsen-Wang moves, which relabel a whole patch of variables that pull each other into line.

Part of each pair's table is read as a reward for agreeing (or, between Booleans, for differing), and pairs that earn it
are bonded at random. A cluster's move is then judged on all the rest of the score, so any reward gives a valid move.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import uint64

from smln.arrays import Bools, Floats, Ints
from smln.backends.gibbs.draws import random_bits, uniform
from smln.backends.gibbs.tables import Factors, score_in
from smln.jit import inline, kernel

_HARD_AS_SOFT = -30.0


@kernel
def agreement_rewards(factors: Factors) -> Floats:
    """For each factor: the mean of its table's diagonal less the mean of the rest, or 0 if it cannot bond."""
    rewards = np.zeros(len(factors.link_starts) - 1)
    for factor in range(len(rewards)):
        link, first = factors.link_starts[factor], factors.table_starts[factor]
        size = factors.step_starts[link + 1] - factors.step_starts[link]
        is_square = factors.table_starts[factor + 1] - first == size * size
        if is_square and factors.link_starts[factor + 1] == link + 2:
            for place in range(size * size):
                score = factors.tables[first + place] if factors.tables[first + place] > -np.inf else _HARD_AS_SOFT
                rewards[factor] += score / size if place % (size + 1) == 0 else -score / (size * size - size)
            if size > 2:
                rewards[factor] = max(rewards[factor], 0.0)
    return rewards


@inline
def _earned(factors: Factors, rewards: Floats, factor: int, world: Ints) -> Any:
    link = factors.link_starts[factor]
    agree = world[factors.link_variables[link]] == world[factors.link_variables[link + 1]]
    return max(rewards[factor] if agree else -rewards[factor], 0.0)


@inline
def _root(roots: Ints, node: Any) -> Any:
    while roots[node] != node:
        roots[node] = roots[roots[node]]
        node = roots[node]
    return node


@kernel
def _bond(factors: Factors, rewards: Floats, world: Ints, key: Any) -> tuple[Ints, Ints]:
    """(each variable's parent, which is itself for one in each cluster; the next variable round its cluster)."""
    roots, following = np.arange(len(world)), np.arange(len(world))
    for factor in range(len(rewards)):
        earned, link = _earned(factors, rewards, factor, world), factors.link_starts[factor]
        if earned > 0 and uniform(key, factor) > np.exp(-earned):
            left = _root(roots, np.int64(factors.link_variables[link]))
            right = _root(roots, np.int64(factors.link_variables[link + 1]))
            if left != right:
                roots[max(left, right)] = min(left, right)
                following[left], following[right] = following[right], following[left]
    return roots, following


@kernel
def _shift(factors: Factors, rewards: Floats, world: Ints, following: Ints, root: int, step: int) -> float:
    """Add `step` to each state in a cluster. Returns the gain in the score less the rewards, or -inf."""
    gain, broken, variable = 0.0, 0, root
    while True:
        slot, old = factors.offsets[variable], np.int64(world[variable])
        for sign, state in ((-1, old), (1, (old + step) % (factors.offsets[variable + 1] - slot))):
            world[variable] = state
            gain += sign * factors.unary[slot + state]
            for entry in range(factors.variable_starts[variable], factors.variable_starts[variable + 1]):
                factor = factors.link_factors[factors.variable_links[entry]]
                score = score_in(factors, factor, world)
                broken += sign * (score == -np.inf)
                gain += sign * ((score if score > -np.inf else 0.0) - _earned(factors, rewards, factor, world))
        variable = following[variable]
        if variable == root:
            return gain if broken <= 0 else -np.inf


@kernel
def move_clusters(factors: Factors, rewards: Floats, active: Bools, world: Ints, key: int) -> None:
    roots, following = _bond(factors, rewards, world, random_bits(uint64(key), 0))
    draws, before = random_bits(uint64(key), 1), world.copy()
    for root in range(len(world)):
        if roots[root] == root and following[root] != root and active[factors.components[root]]:
            step = 1 + int(uniform(draws, 2 * root) * (factors.offsets[root + 1] - factors.offsets[root] - 1.0))
            gain = _shift(factors, rewards, world, following, root, step)
            if not uniform(draws, 2 * root + 1) * (1 + np.exp(-gain)) < 1:
                world[root], variable = before[root], following[root]
                while variable != root:
                    world[variable], variable = before[variable], following[variable]
