"""Chains at spread worlds that break no hard term."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from smln.backends.gibbs.chain import Chain, spread_chain
from smln.backends.gibbs.findings import NO_WORLD
from smln.backends.gibbs.sweeper import Sweeper
from smln.backends.protocol import Unsolved
from smln.graph.problem import Problem

_REPAIR_WORK = 300_000_000  # for each chain
_FEWEST_REPAIR_SWEEPS = 1_000
_MOST_REPAIR_SWEEPS = 100_000


def start_chains(problem: Problem, sweeper: Sweeper, seed: int, numbers: Iterable[int]) -> list[Chain]:
    """A chain for each number. Those for which no allowed world was found are left at a forbidden one."""
    layout = sweeper.layout
    chains = [spread_chain(problem, layout, seed, number) for number in numbers]
    sweeper.load_kernels(chains[0])
    limit = min(max(_REPAIR_WORK // layout.work, _FEWEST_REPAIR_SWEEPS), _MOST_REPAIR_SWEEPS)
    while (broken := [chain for chain in chains if not chain.is_allowed(layout)]) and broken[0].age < limit:
        sweeper.repair(broken, max(8, broken[0].age))
        if sweeper.out_of_time:
            break
    return chains


def allowed_chains(problem: Problem, sweeper: Sweeper, seed: int, count: int) -> list[Chain]:
    """Chains that all keep the hard terms: one that found no allowed world borrows another's."""
    layout = sweeper.layout
    # Hard rules are often easy to meet from a corner, so the corners are tried even for one chain.
    started = start_chains(problem, sweeper, seed, range(max(count, 3) if layout.counted_codes else count))
    allowed = [chain for chain in started if chain.is_allowed(layout)]
    if not allowed:
        raise Unsolved(NO_WORLD)
    for chain, donor in zip(started, itertools.cycle(allowed)):
        if not chain.is_allowed(layout):
            chain.move_to(donor)
    return started[:count]
