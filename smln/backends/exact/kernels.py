"""The two passes in numba.

A table is stored in blocks. The slow axes of the separator number the blocks, and a block has a run over the fast
axes for each state of the variable. An input that lacks the slow axes is the same in every block and is read once;
one that lacks the fast axes is one number for a run. Indices are unsigned where it spares numba a check for negatives.
"""

from __future__ import annotations

import numpy as np

from smln.arrays import Floats, Ints
from smln.backends.exact.cliques import Cliques
from smln.jit import inline, kernel

_RUN = 512
_FAINT = -745.0  # exp gives 0 below this, and slowly


@inline
def _split(axes: Ints, first: int, last: int) -> tuple[int, int]:
    """The first fast axis, and the length of a run."""
    run = 1
    while last > first and (run == 1 or run * axes[last - 1] <= _RUN):
        last -= 1
        run *= axes[last]
    return last, run


@inline
def _fill_offsets(axes: Ints, strides: Ints, shift: int, first: int, last: int, offsets: Ints, at: int) -> None:
    """An input's offset for each joint state of these axes. Its stride for an axis is `strides[shift + axis]`."""
    offsets[at], filled = 0, 1
    for axis in range(last - 1, first - 1, -1):
        for index in range(at, at + filled * (axes[axis] - 1)):
            offsets[index + filled] = offsets[index] + strides[shift + axis]
        filled *= axes[axis]


@inline
def _block_offset(axes: Ints, strides: Ints, shift: int, first: int, last: int, block: int) -> int:
    offset = 0
    for axis in range(last - 1, first - 1, -1):
        offset += block % axes[axis] * strides[shift + axis]
        block //= axes[axis]
    return offset


@inline
def _uses(strides: Ints, shift: int, first: int, last: int) -> bool:
    total = 0
    for axis in range(first, last):
        total += strides[shift + axis]
    return total > 0


@inline
def _add_input(source: Floats, start: int, offsets: Ints, at: int, target: Floats, to: int, run: int) -> None:
    if offsets[at + run - 1] == 0:
        value = source[start]
        for index in range(run):
            target[np.uint64(to + index)] += value
    else:
        for index in range(run):
            target[np.uint64(to + index)] += source[np.uint64(start + offsets[np.uint64(at + index)])]


@inline
def _add_marginal(source: Floats, start: int, offsets: Ints, at: int, target: Floats, to: int, run: int) -> None:
    for index in range(run):
        target[np.uint64(to + offsets[np.uint64(at + index)])] += source[np.uint64(start + index)]


@inline
def _condition(tables: Floats, start: int, states: int, run: int, pool: Floats, to: int, best: bool) -> None:
    """Turn a block's scores into probabilities given the row, and write each row's message."""
    for row in range(run):
        top, winner = tables[np.uint64(start + row)], 0
        for state in range(1, states):
            score = tables[np.uint64(start + state * run + row)]
            winner, top = state if score > top else winner, max(score, top)
        total = 1.0
        for other in range(states - 1):
            cell = np.uint64(start + (other + (other >= winner)) * run + row)
            share = np.exp(tables[cell] - top) if not best and tables[cell] > top + _FAINT else 0.0
            tables[cell] = share
            total += share
        tables[np.uint64(start + winner * run + row)] = 1.0
        if total > 1:
            top += np.log(total)
            scale = 1 / total
            for state in range(states):
                tables[np.uint64(start + state * run + row)] *= scale
        pool[np.uint64(to + row)] = top


@kernel
def _scratch(cliques: Cliques, first: int, last: int) -> tuple[Ints, Floats]:
    """Room for the offsets of any of these cliques' inputs in a run, and for one block."""
    offsets = cells = 0
    for clique in range(first, last):
        split, run = _split(cliques.axes, cliques.axis_starts[clique], cliques.axis_starts[clique + 1])
        inputs = cliques.input_starts[clique + 1] - cliques.input_starts[clique]
        offsets = max(offsets, run * (inputs if split > cliques.axis_starts[clique] else 1))
        cells = max(cells, run * cliques.states[clique])
    return np.empty(offsets, np.int32), np.empty(cells)


@kernel
def collect(
    cliques: Cliques, pool: Floats, tables: Floats, peaks: Floats, best: bool, span: tuple[int, int, int, int]
) -> None:
    """`span` is a range of cliques, then which part of their blocks to do and of how many parts.

    A message that is made in several parts is left for the caller to normalise.
    """
    all_states, axis_starts, axes, table_starts, message_starts, input_starts, places, stride_starts, strides = cliques
    first, last, part, parts = span
    offsets, common = _scratch(cliques, first, last)
    for clique in range(first, last):
        states, low, high = all_states[clique], axis_starts[clique], axis_starts[clique + 1]
        split, run = _split(axes, low, high)
        message, end = message_starts[clique], message_starts[clique + 1]
        blocks, spacing = ((end - message) // run, run) if split > low else (1, 0)
        begin, stop = input_starts[clique], input_starts[clique + 1]
        for cell in range(states * run):
            common[cell] = 0
        for index in range(begin, stop):
            shift, at = stride_starts[index] + 1 - low, (index - begin) * spacing
            _fill_offsets(axes, strides, shift, split, high, offsets, at)
            if not _uses(strides, shift, low, split):
                for state in range(states):
                    start = places[index] + state * strides[stride_starts[index]]
                    _add_input(pool, start, offsets, at, common, state * run, run)
        for block in range(blocks * part // parts, blocks * (part + 1) // parts):
            table = table_starts[clique] + block * states * run
            for cell in range(states * run):
                tables[np.uint64(table + cell)] = common[cell]
            for index in range(begin, stop if split > low else begin):
                shift = stride_starts[index] + 1 - low
                if _uses(strides, shift, low, split):
                    place = places[index] + _block_offset(axes, strides, shift, low, split, block)
                    for state in range(states):
                        start = place + state * strides[stride_starts[index]]
                        _add_input(pool, start, offsets, (index - begin) * run, tables, table + state * run, run)
            _condition(tables, table, states, run, pool, message + block * run, best)
        if parts == 1:
            peak = -np.inf
            for cell in range(message, end):
                peak = max(peak, pool[cell])
            peaks[clique] = peak
            for cell in range(message, end if peak > -np.inf else message):
                pool[cell] -= peak


@kernel
def distribute(cliques: Cliques, pool: Floats, tables: Floats, span: tuple[int, int, int, int]) -> None:
    """Here the parts are of the variable's states. Every input has that variable, so parts write to different cells."""
    all_states, axis_starts, axes, table_starts, message_starts, input_starts, places, stride_starts, strides = cliques
    first, last, part, parts = span
    offsets, common = _scratch(cliques, first, last)
    joint = np.empty_like(common)
    for clique in range(last - 1, first - 1, -1):
        states, low, high = all_states[clique], axis_starts[clique], axis_starts[clique + 1]
        split, run = _split(axes, low, high)
        message, begin, stop = message_starts[clique], input_starts[clique], input_starts[clique + 1]
        blocks = (message_starts[clique + 1] - message) // run if split > low else 1
        mine = range(states * part // parts, states * (part + 1) // parts) if parts > 1 else range(states)
        for cell in range(states * run):
            common[cell] = 0
        for index in range(begin, stop if split > low else begin):
            _fill_offsets(axes, strides, stride_starts[index] + 1 - low, split, high, offsets, (index - begin) * run)
        for block in range(blocks):
            for state in mine:
                table, mass = table_starts[clique] + (block * states + state) * run, 0.0
                for row in range(run):
                    share = tables[np.uint64(table + row)] * pool[np.uint64(message + block * run + row)]
                    joint[row] = share
                    common[np.uint64(state * run + row)] += share
                    mass += share
                for index in range(begin, stop if split > low and mass > 0 else begin):
                    shift, at = stride_starts[index] + 1 - low, (index - begin) * run
                    if _uses(strides, shift, low, split):
                        to = places[index] + state * strides[stride_starts[index]]
                        to += _block_offset(axes, strides, shift, low, split, block)
                        if offsets[at + run - 1] == 0:
                            pool[to] += mass
                        else:
                            _add_marginal(joint, 0, offsets, at, pool, to, run)
        for index in range(begin, stop):
            shift = stride_starts[index] + 1 - low
            if not _uses(strides, shift, low, split):
                _fill_offsets(axes, strides, shift, split, high, offsets, 0)
                for state in mine:
                    to = places[index] + state * strides[stride_starts[index]]
                    _add_marginal(common, state * run, offsets, 0, pool, to, run)
