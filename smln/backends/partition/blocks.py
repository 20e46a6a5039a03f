"""A partition as kernels change it, and the choice of a block for some items."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.jit import inline


class Blocks(NamedTuple):
    """A partition. Each component owns as many block numbers as it has items, listed with those in use first."""

    labels: Ints
    sizes: Ints
    listed: Ints
    position: Ints  # of each block in `listed`
    used: Ints  # for each component
    firsts: Ints  # where each component starts in `listed`
    components: Ints  # of each item


class Offers(NamedTuple):
    """Room to weigh the blocks that hold the neighbours of some items. All other blocks gain 0."""

    near: Ints  # those blocks
    gains: Floats  # for each block
    seen: Bools  # for each block, whether it is in `near`; all false between uses


@inline
def _swap(listed: Ints, position: Ints, block: int, at: int) -> None:
    other = listed[at]
    listed[position[block]], position[other] = other, position[block]
    listed[at], position[block] = block, at


@inline
def leave(labels: Ints, sizes: Ints, listed: Ints, position: Ints, item: int, end: int) -> int:
    """Take an item out. `end` is where its component's used blocks end in `listed`; returns that anew."""
    block, labels[item] = labels[item], -1
    sizes[block] -= 1
    _swap(listed, position, block, position[block] if sizes[block] else end - 1)
    return end - int(sizes[block] == 0)


@inline
def enter(labels: Ints, sizes: Ints, listed: Ints, position: Ints, item: int, block: int, end: int) -> int:
    _swap(listed, position, block, position[block] if sizes[block] else end)
    labels[item] = block
    sizes[block] += 1
    return end + int(sizes[block] == 1)


@inline
def offer(near: Ints, gains: Floats, seen: Bools, count: int, block: int, gain: float) -> int:
    """Add to a block's gain. `count` is the number of blocks in `near`; returns that anew."""
    known = seen[block]
    gains[block] = gain + (gains[block] if known else 0.0)
    near[count], seen[block] = block, True
    return count + int(not known)


@inline
def weigh(near: Ints, gains: Floats, count: int, options: int) -> tuple[float, float]:
    """Turn the gains into masses: (the total mass of so many options, the logarithm of the unit of mass)."""
    top = 0.0
    for at in range(count):
        top = max(top, gains[near[at]])
    total = (options - count) * np.exp(-top)
    for at in range(count):
        gains[near[at]] = np.exp(gains[near[at]] - top)
        total += gains[near[at]]
    return total, top


@inline
def drawn_near(near: Ints, gains: Floats, count: int, total: float) -> int:
    """One of the weighed blocks, or -1 for any of the other options."""
    draw, at = np.random.random() * total, 0
    while at < count and draw >= 0:
        draw -= gains[near[at]]
        at += 1
    return int(near[at - 1]) if draw < 0 else -1


@inline
def forget(near: Ints, seen: Bools, count: int) -> None:
    for at in range(count):
        seen[near[at]] = False
