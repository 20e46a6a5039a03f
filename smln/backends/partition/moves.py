"""Kernels that move between partitions.

Items are in fixed *groups*, small enough to tabulate. A sweep proposes a fresh partition of each group from its table,
which crosses any barrier within the group, and then offers each part of a group to the blocks outside it. Groups whose
proposals often fail are *loose*: their items also move one by one, and in sets bonded at random, which splits and
merges larger blocks.
"""

from __future__ import annotations

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.backends.partition.blocks import Blocks, Offers, drawn_near, enter, forget, leave, offer, weigh
from smln.backends.partition.graph import Adjacency
from smln.backends.partition.redraw import Groups, redraw
from smln.jit import borrowing, kernel

_BONDING_INTERVAL = 3
_WEAKEST_BONDS = 0.02  # the least share of an edge's weight that goes into its bond


@borrowing
def _relocate(
    links: Adjacency,
    ends: Ints,
    blocks: Blocks,
    offers: Offers,
    units: Ints,
    members: Ints,
    bonded: Floats,
    tally: Floats,
    noted: Bools,
) -> None:
    """Draw a block for each unit of items, given all others, from the entries before `ends`.

    A row of `units` is a range of `members` that move, within a range whose other members' blocks are out of bounds.
    A positive weight loses the smaller `bonded` of its items. Each `noted` item tallies its chance of each neighbour.
    """
    starts, others, _, weights = links
    labels, sizes, listed, position, used, firsts, components = blocks
    near, gains, seen = offers
    for unit in range(len(units)):
        outer, low, high, beyond = units[unit, 0], units[unit, 1], units[unit, 2], units[unit, 3]
        component = components[members[low]]
        first, end, count = firsts[component], firsts[component] + used[component], 0
        for at in range(low, high):
            end = leave(labels, sizes, listed, position, members[at], end)
        for at in range(outer, beyond):
            if labels[members[at]] >= 0:
                count = offer(near, gains, seen, count, labels[members[at]], -np.inf)
        for at in range(low, high):
            item = members[at]
            for entry in range(starts[item], ends[item]):
                block, weight = labels[others[entry]], weights[entry]
                if block >= 0:
                    if bonded[item] > 0 and weight > 0:
                        weight *= 1 - min(bonded[item], bonded[others[entry]])
                    count = offer(near, gains, seen, count, block, weight)
        total, _top = weigh(near, gains, count, end - first + 1)
        chosen = drawn_near(near, gains, count, total)
        while chosen < 0:
            chosen = listed[first + int(np.random.random() * (end - first + 1))]
            chosen = -1 if seen[chosen] else chosen
        forget(near, seen, count)
        for at in range(low, high):
            item = members[at]
            for entry in range(starts[item], ends[item] if noted[item] else 0):
                tally[entry] += gains[labels[others[entry]]] / total
            end = enter(labels, sizes, listed, position, item, chosen, end)
        used[component] = end - first


@borrowing
def _parts(groups: Groups, chosen: Ints, labels: Ints, seen: Bools, units: Ints, members: Ints) -> int:
    """Fill in a unit for each part of each group, and count them."""
    starts, count = groups.starts, 0
    for group in chosen:
        low, high = starts[group], starts[group + 1]
        filled = low
        for at in range(low, high):
            block = labels[at]
            if not seen[block]:
                seen[block], units[count, 0], units[count, 1], units[count, 3] = True, low, filled, high
                for later in range(at, high):
                    if labels[later] == block:
                        members[filled] = later
                        filled += 1
                units[count, 2] = filled
                count += 1
        for at in range(low, high):
            seen[labels[at]] = False
    return count


@borrowing
def _bond(
    links: Adjacency, items: Ints, labels: Ints, bonded: Floats, waiting: Bools, units: Ints, members: Ints
) -> int:
    """Fill in a unit for each set of these items that random bonds within a block hold together, and count them."""
    starts, others, _, weights = links
    head, tail, count = 0, 0, 0
    for item in items:
        waiting[item] = True
    for root in items:
        if not waiting[root]:
            continue
        members[tail], waiting[root], low = root, False, tail
        tail += 1
        while head < tail:
            item = members[head]
            head += 1
            for entry in range(starts[item], starts[item + 1]):
                other = others[entry]
                free = waiting[other] and weights[entry] > 0 and labels[other] == labels[item]
                if free and np.random.random() > np.exp(-bonded[item] * weights[entry]):
                    members[tail], waiting[other] = other, False
                    tail += 1
        units[count, 0], units[count, 1], units[count, 2], units[count, 3] = low, low, tail, tail
        count += 1
    return count


@kernel
def sweep(
    links: Adjacency, groups: Groups, chosen: Ints, items: Ints, blocks: Blocks, sweeps: int, seed: int
) -> tuple[Floats, Floats]:
    """Sweep the `chosen` groups, whose loose items are `items`: (each entry's tally, each group's acceptances)."""
    np.random.seed(seed)
    count, ends = len(blocks.labels), links.starts[1:]
    tally, accepted = np.zeros(len(links.others)), np.zeros(len(groups.scales))
    units, members = np.empty((count, 4), np.int64), np.empty(count, np.int64)
    singles = np.empty((len(items), 4), np.int64)
    for at in range(len(items)):
        singles[at, :2], singles[at, 2:] = at, at + 1
    unbonded, bonded, tight, nobody = np.zeros(count), np.zeros(count), ~groups.loose, np.zeros(count, np.bool_)
    offers = Offers(np.empty(count + 1, np.int32), np.empty(count), np.zeros(count, np.bool_))
    worlds = np.empty(count, np.int32), np.empty(count, np.int32)
    marks = np.zeros(count, np.bool_)  # each kernel leaves these false
    for done in range(sweeps):
        redraw(links, groups, chosen, blocks, offers, marks, worlds, tally, accepted)
        parts = _parts(groups, chosen, blocks.labels, marks, units, members)
        _relocate(links, groups.inner, blocks, offers, units[:parts], members, unbonded, tally, tight)
        if not len(items):
            continue
        if done % _BONDING_INTERVAL == 0:
            strength = _WEAKEST_BONDS ** np.random.random()
            for item in items:
                bonded[item] = strength
            parts = _bond(links, items, blocks.labels, bonded, marks, units, members)
            _relocate(links, ends, blocks, offers, units[:parts], members, bonded, tally, nobody)
        _relocate(links, ends, blocks, offers, singles, items, unbonded, tally, groups.loose)
    return tally, accepted
