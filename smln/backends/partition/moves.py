"""Kernels that move between partitions.

Items are in fixed *groups*, small enough to tabulate. A sweep proposes a fresh partition of each group from its table,
which crosses any barrier within the group, and then offers each part of a group to the blocks outside it. Groups whose
proposals often fail are *loose*: their items also move one by one, and in sets bonded at random, which splits and
merges larger blocks.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.backends.partition.graph import Adjacency
from smln.jit import inline, kernel

_BONDING_INTERVAL = 3
_WEAKEST_BONDS = 0.02  # the least share of an edge's weight that goes into its bond


class Blocks(NamedTuple):
    """A partition. Each component owns as many block numbers as it has items, listed with those in use first."""

    labels: Ints
    sizes: Ints
    listed: Ints
    position: Ints  # of each block in `listed`
    used: Ints  # for each component
    firsts: Ints  # where each component starts in `listed`
    components: Ints  # of each item


class Groups(NamedTuple):
    starts: Ints
    members: Ints
    inner: Ints  # where each item's entries within its group start
    loose: Bools  # for each item
    tables: Ints  # where each group starts in `masses` and `totals`
    masses: Floats
    totals: Floats
    scales: Floats  # of each group's weights in its table
    rewards: Floats  # for each block, in each group's table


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


@kernel
def _relocate(
    links: Adjacency,
    ends: Ints,
    blocks: Blocks,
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
    gains, seen, near = np.zeros(len(labels)), np.full(len(labels), -1, np.int32), np.empty(len(labels), np.int32)
    for unit in range(len(units)):
        outer, low, high, beyond = units[unit, 0], units[unit, 1], units[unit, 2], units[unit, 3]
        component = components[members[low]]
        first, end, count = firsts[component], firsts[component] + used[component], 0
        for at in range(low, high):
            end = leave(labels, sizes, listed, position, members[at], end)
        for at in range(outer, beyond):
            block = labels[members[at]]
            if block >= 0 and seen[block] != unit:
                seen[block], gains[block], near[count] = unit, -np.inf, block
                count += 1
        for at in range(low, high):
            item = members[at]
            for entry in range(starts[item], ends[item]):
                block, weight = labels[others[entry]], weights[entry]
                if block >= 0:
                    if seen[block] != unit:
                        seen[block], gains[block], near[count] = unit, 0.0, block
                        count += 1
                    if bonded[item] > 0 and weight > 0:
                        weight *= 1 - min(bonded[item], bonded[others[entry]])
                    gains[block] += weight
        top = 0.0
        for at in range(count):
            top = max(top, gains[near[at]])
        total = (end - first + 1 - count) * np.exp(-top)
        for at in range(count):
            gains[near[at]] = np.exp(gains[near[at]] - top)
            total += gains[near[at]]
        draw, chosen = np.random.random() * total, -1
        for at in range(count):
            draw -= gains[near[at]]
            if draw < 0:
                chosen = near[at]
                break
        while chosen < 0:
            chosen = listed[first + int(np.random.random() * (end - first + 1))]
            chosen = -1 if seen[chosen] == unit else chosen
        for at in range(low, high):
            item = members[at]
            for entry in range(starts[item], ends[item] if noted[item] else 0):
                tally[entry] += gains[labels[others[entry]]] / total
            end = enter(labels, sizes, listed, position, item, chosen, end)
        used[component] = end - first


@inline
def _drawn_block(masses: Floats, totals: Floats, table: int, subset: int) -> int:
    """The block of a subset's lowest item. That item alone is tried first, and then the largest blocks."""
    rest = subset & (subset - 1)
    draw = np.random.random() * totals[table + subset] - masses[table + (subset ^ rest)] * totals[table + rest]
    others = rest if draw < 0 else 0
    while others != rest:
        draw -= masses[table + (subset ^ others)] * totals[table + others]
        if draw < 0:
            break
        others = (others - rest) & rest
    return subset ^ others


@kernel
def _redraw(links: Adjacency, groups: Groups, chosen: Ints, blocks: Blocks, tally: Floats, accepted: Floats) -> None:
    """Metropolis-Hastings on whole groups, among the blocks that hold none of a group's neighbours.

    A group that is not loose tallies only how the outcome differs from the proposal, whose mean is known exactly.
    """
    starts, others, _, weights = links
    group_starts, members, inner, loose, tables, masses, totals, scales, rewards = groups
    labels, sizes, listed, position, used, firsts, components = blocks
    worlds = np.empty((2, len(labels)), np.int32)  # the old labels, and the proposed
    seen = np.full((2, len(labels)), -1, np.int32)
    for group in chosen:
        low, high = group_starts[group], group_starts[group + 1]
        component = components[members[low]]
        first, end = firsts[component], firsts[component] + used[component]
        for at in range(low, high):
            worlds[0, members[at]] = labels[members[at]]
            end = leave(labels, sizes, listed, position, members[at], end)
        free, odds = end - first + 1, 1.0
        for at in range(low, high):
            for entry in range(starts[members[at]], inner[members[at]]):
                free -= seen[1, labels[others[entry]]] != group
                seen[1, labels[others[entry]]] = group
        for at in range(low, high):
            odds *= seen[1, worlds[0, members[at]]] != group
        options, subset, fresh = free, (1 << (high - low)) - 1, end
        while subset:
            part, block = _drawn_block(masses, totals, tables[group], subset), -1
            while block < 0 or seen[1, block] == group:
                at = first + int(np.random.random() * (end - first + 1))
                block = listed[at if at < end else fresh]
            odds *= options / rewards[group]
            options, fresh = (options - 1, fresh) if sizes[block] else (options, fresh + 1)
            seen[1, block], subset = group, subset ^ part
            for at in range(low, high):
                if part >> (at - low) & 1:
                    worlds[1, members[at]] = block
        options, gain = free, 0.0
        for at in range(low, high):
            item = members[at]
            old, new = worlds[0, item], worlds[1, item]
            if odds and seen[0, old] != group:
                seen[0, old] = group
                odds /= options / rewards[group]
                options -= sizes[old] > 0
            for entry in range(inner[item], starts[item + 1] if scales[group] < 1 else 0):
                change = int(worlds[1, others[entry]] == new) - int(worlds[0, others[entry]] == old)
                if change:
                    gain += change * weights[entry] * (1 - scales[group]) / 2
        chance = min(1.0, odds * np.exp(gain)) if odds else 0.0
        accepted[group] += chance
        outcome = int(np.random.random() < chance)
        for at in range(low, high):
            item = members[at]
            for entry in range(inner[item], starts[item + 1] if chance < 1 and not loose[item] else 0):
                other = others[entry]
                change = int(worlds[0, other] == worlds[0, item]) - int(worlds[1, other] == worlds[1, item])
                tally[entry] += (1 - chance) * change
            end = enter(labels, sizes, listed, position, item, worlds[outcome, item], end)
        used[component] = end - first


@kernel
def _parts(groups: Groups, chosen: Ints, labels: Ints, units: Ints, members: Ints) -> int:
    """Fill in a unit for each part of each group, and count them."""
    starts, grouped, count = groups.starts, groups.members, 0
    seen = np.full(len(labels), -1, np.int32)
    for group in chosen:
        low, high = starts[group], starts[group + 1]
        filled = low
        for at in range(low, high):
            block = labels[grouped[at]]
            if seen[block] != group:
                seen[block], units[count, 0], units[count, 1], units[count, 3] = group, low, filled, high
                for later in range(at, high):
                    if labels[grouped[later]] == block:
                        members[filled] = grouped[later]
                        filled += 1
                units[count, 2] = filled
                count += 1
    return count


@kernel
def _bond(links: Adjacency, items: Ints, labels: Ints, bonded: Floats, units: Ints, members: Ints) -> int:
    """Fill in a unit for each set of these items that random bonds within a block hold together, and count them."""
    starts, others, _, weights = links
    waiting, head, tail, count = bonded > 0, 0, 0, 0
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
    for done in range(sweeps):
        _redraw(links, groups, chosen, blocks, tally, accepted)
        parts = _parts(groups, chosen, blocks.labels, units, members)
        _relocate(links, groups.inner, blocks, units[:parts], members, unbonded, tally, tight)
        if not len(items):
            continue
        if done % _BONDING_INTERVAL == 0:
            strength = _WEAKEST_BONDS ** np.random.random()
            for item in items:
                bonded[item] = strength
            parts = _bond(links, items, blocks.labels, bonded, units, members)
            _relocate(links, ends, blocks, units[:parts], members, bonded, tally, nobody)
        _relocate(links, ends, blocks, singles, items, unbonded, tally, groups.loose)
    return tally, accepted
