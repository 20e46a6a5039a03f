"""Kernels that draw a block exactly: sum its variables out one by one, then draw them in reverse.

Scores are logs, so that no weight is too heavy. A broken hard factor costs its component's penalty, which is infinite
except while an allowed world is sought.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy import uint64

from smln.arrays import Bools, Floats, Ints
from smln.backends.gibbs.blocks import Block
from smln.backends.gibbs.draws import uniform
from smln.backends.gibbs.tables import Factors
from smln.jit import inline, kernel

_NEGLIGIBLE = -30.0


@inline
def _softened(score: Any, penalty: Any) -> Any:
    return score if score > -np.inf else -penalty


@inline
def _normalise(table: Floats, first: Any, size: Any, current: Any) -> Any:
    """Turn scores into probabilities, and return the log of their sum. If none is allowed, the state stays."""
    best, mass = -np.inf, 0.0
    for state in range(size):
        best = max(best, table[first + state])
    for state in range(size):
        behind = table[first + state] - best
        odds = 1.0 if behind == 0 else np.exp(behind) if behind > _NEGLIGIBLE else 0.0
        table[first + state], mass = odds, mass + odds
    if mass == 0:
        table[first + uint64(current)] = mass = 1.0
    for state in range(size):
        table[first + state] *= 1 / mass
    return best + np.log(mass)


@kernel
def _sum_out(factors: Factors, block: Block, penalties: Floats, active: Bools, world: Ints, scratch: Floats) -> None:
    """Leave each bucket's distribution given its separator in row 0 of `scratch`, and its message in row 1."""
    offsets, unary, components, table_starts, tables, link_starts, _, link_variables, step_starts, steps, _, _ = factors
    variables, inside, _, entry_starts, input_starts, inputs, map_starts, maps = block
    table, messages, own = scratch[0], scratch[1], scratch[2]
    for bucket in range(len(variables)):
        variable = uint64(variables[bucket])
        component = uint64(components[variable])
        if not active[component]:
            continue
        penalty, slot = penalties[component], uint64(offsets[variable])
        size, first = uint64(offsets[variable + uint64(1)]) - slot, uint64(entry_starts[bucket])
        length = uint64(entry_starts[bucket + 1]) - first
        for state in range(size):
            own[state] = unary[slot + state]
        for entry in range(length):
            table[first + entry] = 0.0
        for index in range(input_starts[bucket], input_starts[bucket + 1]):
            source, mapped = inputs[index], uint64(map_starts[index])
            if source < 0:
                base = uint64(entry_starts[~source])
                for entry in range(length):
                    table[first + entry] += messages[base + maps[mapped + entry]]
                continue
            base, own_steps = uint64(table_starts[source]), uint64(0)
            for link in range(uint64(link_starts[source]), uint64(link_starts[source + 1])):
                other = uint64(link_variables[link])
                if inside[other]:
                    own_steps = uint64(step_starts[link])
                else:
                    base += uint64(steps[uint64(step_starts[link] + world[other])])
            if map_starts[index + 1] == map_starts[index]:
                for state in range(size):
                    own[state] += _softened(tables[base + uint64(steps[own_steps + state])], penalty)
            else:
                for entry in range(length):
                    table[first + entry] += _softened(tables[base + maps[mapped + entry]], penalty)
        row, place = first, first
        while row < first + length:
            for state in range(size):
                table[row + state] += own[state]
            messages[place] = _normalise(table, row, size, world[variable])
            row, place = row + size, place + uint64(1)


@kernel
def _draw_back(factors: Factors, block: Block, active: Bools, world: Ints, table: Floats, key: Any) -> None:
    offsets, components, separators = factors.offsets, factors.components, block.separators
    for bucket in range(len(block.variables) - 1, -1, -1):
        variable = block.variables[bucket]
        if active[components[variable]]:
            size = stride = offsets[variable + 1] - offsets[variable]
            row, column = block.entry_starts[bucket], 0
            while separators[bucket, column] >= 0:
                other = separators[bucket, column]
                row += stride * world[other]
                stride, column = stride * (offsets[other + 1] - offsets[other]), column + 1
            drawn, below, chosen = uniform(uint64(key), variable), 0.0, 0
            for state in range(size - 1):
                below += table[row + state]
                chosen += below < drawn
            world[variable] = chosen


@kernel
def add_marginals(factors: Factors, block: Block, active: Bools, scratch: Floats, totals: Floats) -> None:
    """Add each slot's probability given the variables outside the block, from what the last draw left in `scratch`."""
    table, reaching, maps = scratch[0], scratch[1], block.maps
    for bucket in range(len(block.variables) - 1, -1, -1):
        variable = block.variables[bucket]
        if not active[factors.components[variable]]:
            continue
        slot, first = factors.offsets[variable], block.entry_starts[bucket]
        size, length = factors.offsets[variable + 1] - slot, block.entry_starts[bucket + 1] - first
        if block.separators[bucket, 0] < 0:
            reaching[first] = 1.0
        for row in range(length // size):
            for state in range(size):
                table[first + row * size + state] *= reaching[first + row]
                totals[slot + state] += table[first + row * size + state]
        for index in range(block.input_starts[bucket], block.input_starts[bucket + 1]):
            if block.inputs[index] < 0:
                base, mapped = block.entry_starts[~block.inputs[index]], block.map_starts[index]
                reaching[base : block.entry_starts[~block.inputs[index] + 1]] = 0.0
                for entry in range(length):
                    reaching[base + maps[mapped + entry]] += table[first + entry]


def draw_block(
    factors: Factors, block: Block, penalties: Floats, active: Bools, world: Ints, scratch: Floats, key: int
) -> None:
    """Draw the block anew in the components that are `active`."""
    _sum_out(factors, block, penalties, active, world, scratch)
    _draw_back(factors, block, active, world, scratch[0], key)


def scratch_for(blocks: list[Block]) -> Floats:
    return np.empty((3, max(block.entry_starts[-1] for block in blocks)))
