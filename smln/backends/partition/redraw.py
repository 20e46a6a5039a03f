"""A Metropolis-Hastings move that proposes a fresh partition of a whole group of items from its table.

The proposal's *parts* take blocks one after another, each in proportion to what its neighbours offer. The odds are then
the product of the parts' total masses, over what the table expected of them (configurational-bias Monte Carlo). Among
many blocks they are always close to 1, so the table's own chances need only a small correction with little noise.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.backends.partition.blocks import Blocks, Offers, drawn_near, enter, forget, leave, offer, weigh
from smln.backends.partition.graph import Adjacency
from smln.jit import borrowing


class Groups(NamedTuple):
    """Each group is a range of items."""

    starts: Ints
    inner: Ints  # where each item's entries within its group start
    loose: Bools  # for each item
    tables: Ints  # where each group starts in `masses` and `totals`
    masses: Floats
    totals: Floats
    scales: Floats  # of each group's weights in its table
    rewards: Floats  # for each block, in each group's table


@borrowing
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


@borrowing
def _block_in(world: Ints, subset: int) -> int:
    """Those of a subset that have the same label as its lowest item."""
    part, label, place = 0, -1, 0
    while subset >> place:
        if subset >> place & 1 and (label < 0 or world[place] == label):
            part, label = part | 1 << place, world[place]
        place += 1
    return part


@borrowing
def redraw(
    links: Adjacency,
    groups: Groups,
    chosen: Ints,
    blocks: Blocks,
    offers: Offers,
    taken: Bools,
    worlds: tuple[Ints, Ints],
    tally: Floats,
    accepted: Floats,
) -> None:
    """A group that is not loose tallies only how the outcome differs from the proposal, whose mean is known exactly.

    `taken` is false for each block, before and after. `worlds` is room for a group's old and new labels.
    """
    starts, others, _, weights = links
    group_starts, inner, loose, tables, masses, totals, scales, rewards = groups
    labels, sizes, listed, position, used, firsts, components = blocks
    near, gains, seen = offers
    old, new = worlds
    for group in chosen:
        low, size = group_starts[group], group_starts[group + 1] - group_starts[group]
        if size == 1:
            accepted[group] += 1
            continue
        component = components[low]
        first, end, log_odds = firsts[component], firsts[component] + used[component], 0.0
        for place in range(size):
            old[place] = labels[low + place]
            end = leave(labels, sizes, listed, position, low + place, end)
        for proposing in range(2):
            options, subset, fresh, odds = end - first + 1, (1 << size) - 1, end, 1.0
            while subset:
                part = _drawn_block(masses, totals, tables[group], subset) if proposing else _block_in(old, subset)
                count, block = 0, -1
                for place in range(size):
                    if part >> place & 1:
                        block = old[place]
                        for entry in range(starts[low + place], inner[low + place]):
                            if weights[entry] and not taken[labels[others[entry]]]:
                                count = offer(near, gains, seen, count, labels[others[entry]], weights[entry])
                total, top = weigh(near, gains, count, options)
                odds, log_odds = odds * total / rewards[group], log_odds + (top if proposing else -top)
                if proposing:
                    block = drawn_near(near, gains, count, total)
                    while block < 0:
                        at = first + int(np.random.random() * (end - first + 1))
                        block = listed[at if at < end else fresh]
                        block = -1 if seen[block] or taken[block] else block
                    for place in range(size):
                        new[place] = block if part >> place & 1 else new[place]
                forget(near, seen, count)
                options, fresh = (options - 1, fresh) if sizes[block] else (options, fresh + 1)
                taken[block], subset = True, subset ^ part
            log_odds += np.log(odds) if proposing else -np.log(odds)
            for place in range(size):
                taken[new[place] if proposing else old[place]] = False
        for place in range(size if scales[group] < 1 else 0):
            for entry in range(inner[low + place], starts[low + place + 1]):
                other = others[entry] - low
                change = int(new[other] == new[place]) - int(old[other] == old[place])
                if change:
                    log_odds += change * weights[entry] * (1 - scales[group]) / 2
        chance = np.exp(min(0.0, log_odds))
        accepted[group] += chance
        moved = np.random.random() < chance
        for place in range(size):
            item = low + place
            for entry in range(inner[item], starts[item + 1] if chance < 1 and not loose[item] else 0):
                other = others[entry] - low
                tally[entry] += (1 - chance) * (int(old[other] == old[place]) - int(new[other] == new[place]))
            end = enter(labels, sizes, listed, position, item, new[place] if moved else old[place], end)
        used[component] = end - first
