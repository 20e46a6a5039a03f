"""Kernels that draw a block on every rung of a ladder at once.

They work with odds, not scores, and with rungs as the innermost axis. That spares every exp and log and shares the
index work, which makes a rung several times cheaper than in `block_draws`. The price is that odds can underflow.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy import uint64

from smln.arrays import Bools, Floats, Ints, owners
from smln.backends.gibbs.blocks import Block
from smln.backends.gibbs.draws import uniform
from smln.backends.gibbs.tables import Factors
from smln.jit import kernel

_TINY = 1e-300
_HEAVIEST_PULL = 600.0  # float64 underflows at exp(-708)


class Odds(NamedTuple):
    """A column for each rung."""

    unary: Floats
    tables: Floats


def _below_best(scores: Floats, starts: Ints) -> Floats:
    best = np.maximum.reduceat(scores, starts[:-1])
    return np.asarray(scores - np.repeat(np.where(np.isfinite(best), best, 0), np.diff(starts)))


def could_underflow(factors: Factors) -> bool:
    def spans(scores: Floats, starts: Ints) -> Floats:
        return -np.minimum.reduceat(np.nan_to_num(_below_best(scores, starts), neginf=0), starts[:-1])

    of_links = spans(factors.tables, factors.table_starts)[factors.link_factors]
    pulls = np.bincount(factors.link_variables, of_links, len(factors.components))
    return bool((pulls + spans(factors.unary, factors.offsets)).max() > _HEAVIEST_PULL)


def odds_at(factors: Factors, betas: Floats, penalties: Floats) -> Odds:
    """`betas` and `penalties` have a row for each rung and a column for each component."""

    def heated(scores: Floats, starts: Ints, components: Ints, costs: Floats) -> Floats:
        parts, is_hard = components[owners(np.diff(starts))], np.isneginf(scores)[:, None]
        logs = np.where(is_hard, -costs.T[parts], betas.T[parts] * np.where(is_hard, 0, scores[:, None]))
        best = np.maximum.reduceat(logs, starts[:-1])
        return np.ascontiguousarray(np.exp(logs - np.repeat(np.nan_to_num(best), np.diff(starts), axis=0)))

    of_factors = factors.components[factors.link_variables[factors.link_starts[:-1]]]
    return Odds(
        heated(factors.unary, factors.offsets, factors.components, np.full_like(betas, np.inf)),
        heated(factors.tables, factors.table_starts, of_factors, penalties),
    )


@kernel
def _sum_out(factors: Factors, block: Block, odds: Odds, active: Bools, worlds: Ints, scratch: Floats) -> None:
    """Leave each bucket's odds in `scratch[0]`, and its message, scaled to a largest entry of 1, in `scratch[1]`."""
    offsets, _, components, table_starts, _, link_starts, _, link_variables, step_starts, steps, _, _ = factors
    variables, inside, _, entry_starts, input_starts, inputs, map_starts, maps = block
    table, messages, own, (unary, tables) = scratch[0], scratch[1], scratch[2], odds
    rungs = uint64(worlds.shape[1])
    bases, top = np.empty(worlds.shape[1], np.uint64), np.empty(worlds.shape[1])
    for bucket in range(len(variables)):
        variable = variables[bucket]
        if not active[components[variable]]:
            continue
        slot, first = uint64(offsets[variable]), uint64(entry_starts[bucket])
        size, length = uint64(offsets[variable + 1]) - slot, uint64(entry_starts[bucket + 1]) - first
        for state in range(size):
            for rung in range(rungs):
                own[state, rung] = unary[slot + state, rung]
        for entry in range(first, first + length):
            for rung in range(rungs):
                table[entry, rung] = 1.0
        for index in range(input_starts[bucket], input_starts[bucket + 1]):
            source, mapped, own_steps, is_cut = inputs[index], uint64(map_starts[index]), uint64(0), False
            if source < 0:
                for entry in range(length):
                    place = uint64(entry_starts[~source]) + maps[mapped + entry]
                    for rung in range(rungs):
                        table[first + entry, rung] *= messages[place, rung]
                continue
            base = uint64(table_starts[source])
            for link in range(link_starts[source], link_starts[source + 1]):
                other, its_steps = uint64(link_variables[link]), uint64(step_starts[link])
                if inside[other]:
                    own_steps = its_steps
                    continue
                for rung in range(rungs):
                    step = uint64(steps[its_steps + uint64(worlds[other, rung])])
                    bases[rung] = step + (bases[rung] if is_cut else base)
                is_cut = True
            if map_starts[index + 1] == map_starts[index]:
                for state in range(size):
                    place = uint64(steps[own_steps + state])
                    for rung in range(rungs):
                        own[state, rung] *= tables[bases[rung] + place, rung]
                continue
            for entry in range(length):
                place = uint64(maps[mapped + entry])
                if is_cut:
                    for rung in range(rungs):
                        table[first + entry, rung] *= tables[bases[rung] + place, rung]
                else:
                    for rung in range(rungs):
                        table[first + entry, rung] *= tables[base + place, rung]
        for rung in range(rungs):
            top[rung] = _TINY
        for row in range(length // size):
            for rung in range(rungs):
                messages[first + row, rung] = 0.0
            for state in range(size):
                place = first + row * size + state
                for rung in range(rungs):
                    table[place, rung] *= own[state, rung]
                    messages[first + row, rung] += table[place, rung]
            for rung in range(rungs):
                top[rung] = max(top[rung], messages[first + row, rung])
        for rung in range(rungs):
            top[rung] = 1 / top[rung]
        for row in range(first, first + length // size):
            for rung in range(rungs):
                messages[row, rung] *= top[rung]


@kernel
def draw_on_rungs(
    factors: Factors, block: Block, odds: Odds, active: Bools, worlds: Ints, scratch: Floats, coldest: Floats, key: int
) -> None:
    """`worlds` has a column for each rung. The first rung's distributions go to `coldest`, for `add_marginals`."""
    _sum_out(factors, block, odds, active, worlds, scratch)
    offsets, separators, table, rungs = factors.offsets, block.separators, scratch[0], uint64(worlds.shape[1])
    rows = np.empty(worlds.shape[1], np.uint64)
    for bucket in range(len(block.variables) - 1, -1, -1):
        variable, first = uint64(block.variables[bucket]), uint64(block.entry_starts[bucket])
        if not active[factors.components[variable]]:
            continue
        size = stride = uint64(offsets[variable + uint64(1)] - offsets[variable])
        for rung in range(rungs):
            rows[rung] = first
        for column in range(separators.shape[1]):
            other = separators[bucket, column]
            if other < 0:
                break
            for rung in range(rungs):
                rows[rung] += stride * uint64(worlds[uint64(other), rung])
            stride *= uint64(offsets[other + 1] - offsets[other])
        for rung in range(rungs):
            mass, below, chosen = 0.0, 0.0, 0
            for state in range(size):
                mass += table[rows[rung] + state, rung]
            drawn = mass * uniform(uint64(key), variable * rungs + rung)
            for state in range(size):
                below += table[rows[rung] + state, rung]
                chosen += below < drawn
            if mass > 0:
                worlds[variable, rung] = chosen
        for row in range(stride // size):
            mass, start = _TINY, first + row * size
            for state in range(size):
                mass += table[start + state, 0]
            for state in range(size):
                coldest[0, start + state] = table[start + state, 0] / mass
