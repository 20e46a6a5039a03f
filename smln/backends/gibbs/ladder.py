"""Parallel tempering: copies of a world at rising temperatures, which trade places with their neighbours.

Even and odd pairs take turns, and rungs are spaced to refuse equally often (Syed et al., "Non-reversible parallel
tempering", 2022). Each component has temperatures of its own, and trades apart from the others.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy import uint64

from smln.arrays import Bools, Floats, Ints
from smln.backends.gibbs.draws import uniform
from smln.backends.gibbs.tables import Factors
from smln.jit import kernel

_RUNGS_PER_REFUSAL = 1.8
_RUNG_GROUP = 4  # as many as one vector instruction takes
_MOST_RUNGS = 64
_HALFWAY_PENALTY = 3.0


class Heat(NamedTuple):
    """A row for each rung, coldest first, and a column for each component."""

    betas: Floats  # what soft weights are multiplied by
    penalties: Floats  # what a broken hard factor costs


class Ladder(NamedTuple):
    worlds: Ints  # a column for each rung
    is_fresh: Bools  # for each rung and component: it has been to the hottest rung since it left the coldest
    arrivals: Ints  # for each component, of fresh worlds at the coldest rung
    refusals: Floats  # for each pair of rungs and component, the sum of the chances that a trade was refused


def ladder_of(worlds: Ints, components: int) -> Ladder:
    shape = (worlds.shape[1], components)
    worlds = np.ascontiguousarray(worlds)
    return Ladder(worlds, np.zeros(shape, bool), np.zeros(components, np.int64), np.zeros((shape[0] - 1, components)))


def heat_at(betas: Floats) -> Heat:
    """Hard rules soften as it gets hotter, so that worlds can cross ground that they forbid."""
    with np.errstate(divide="ignore"):
        return Heat(betas, _HALFWAY_PENALTY * betas / (1 - betas))


@kernel
def tally(factors: Factors, worlds: Ints, active: Bools) -> tuple[Floats, Floats]:
    """For each component and rung: (the soft score, how many hard factors are broken)."""
    offsets, unary, components, table_starts, tables, link_starts, _, link_variables, step_starts, steps, _, _ = factors
    rungs, shape = uint64(worlds.shape[1]), (len(active), worlds.shape[1])
    soft, broken, places = np.zeros(shape), np.zeros(shape), np.empty(shape[1], np.uint64)
    for variable in range(uint64(len(worlds))):
        for rung in range(rungs):
            soft[uint64(components[variable]), rung] += unary[uint64(offsets[variable] + worlds[variable, rung])]
    for factor in range(len(link_starts) - 1):
        part = uint64(components[link_variables[link_starts[factor]]])
        if not active[part]:
            continue
        for rung in range(rungs):
            places[rung] = table_starts[factor]
        for link in range(link_starts[factor], link_starts[factor + 1]):
            other, first = uint64(link_variables[link]), uint64(step_starts[link])
            for rung in range(rungs):
                places[rung] += uint64(steps[first + uint64(worlds[other, rung])])
        for rung in range(rungs):
            score = tables[places[rung]]
            soft[part, rung] += score if score > -np.inf else 0.0
            broken[part, rung] += score == -np.inf
    return soft, broken


@kernel
def trade(factors: Factors, heat: Heat, active: Bools, ladder: Ladder, parity: int, key: int) -> None:
    worlds, is_fresh, arrivals, refusals = ladder
    soft, broken = tally(factors, worlds, active)
    for cold in range(worlds.shape[1] - 1):
        hot, traded = cold + 1, np.zeros(len(active), np.bool_)
        for part in range(len(active)):
            gain = (heat.betas[cold, part] - heat.betas[hot, part]) * (soft[part, hot] - soft[part, cold])
            more_broken = broken[part, hot] - broken[part, cold]
            if more_broken != 0:
                gain -= (heat.penalties[cold, part] - heat.penalties[hot, part]) * more_broken
            chance = np.exp(min(gain, 0.0))
            refusals[cold, part] += 1 - chance
            if active[part] and cold % 2 == parity and uniform(uint64(key), cold * len(active) + part) < chance:
                traded[part] = True
                is_fresh[cold, part], is_fresh[hot, part] = is_fresh[hot, part], is_fresh[cold, part]
        for variable in range(len(worlds) if cold % 2 == parity else 0):
            if traded[factors.components[variable]]:
                worlds[variable, cold], worlds[variable, hot] = worlds[variable, hot], worlds[variable, cold]
    for part in range(len(active)):
        arrivals[part] += is_fresh[0, part]
        is_fresh[0, part], is_fresh[-1, part] = False, True


@kernel
def _respace(betas: Floats, barriers: Floats, spaced: Floats) -> None:
    for part in range(betas.shape[1]):
        old = 0
        for rung in range(1, len(spaced) - 1):
            wanted = barriers[-1, part] * rung / (len(spaced) - 1)
            while barriers[old + 1, part] < wanted:
                old += 1
            share = (wanted - barriers[old, part]) / (barriers[old + 1, part] - barriers[old, part])
            spaced[rung, part] = betas[old, part] + share * (betas[old + 1, part] - betas[old, part])


def respaced(betas: Floats, refusal_rates: Floats) -> Floats:
    """Inverse temperatures from 1 to 0, as many as the hardest component needs, with equal refusals between them."""
    barriers = np.cumsum(np.vstack([np.zeros(betas.shape[1]), refusal_rates + 1e-3]), axis=0)
    rungs = min(_RUNG_GROUP * int(_RUNGS_PER_REFUSAL * barriers[-1].max() / _RUNG_GROUP + 1.25), _MOST_RUNGS)
    spaced = np.zeros((rungs, betas.shape[1]))
    spaced[0] = 1
    _respace(betas, barriers, spaced)
    return spaced
