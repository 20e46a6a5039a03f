"""Markov chains over the partitions of a weighted graph."""

from __future__ import annotations

import time
from concurrent.futures import Executor

import numpy as np

from smln.arrays import Bools, Floats, Ints, starts_of
from smln.backends.partition import moves, subsets, urns
from smln.backends.partition.blocks import Blocks
from smln.backends.partition.graph import Graph, cells, compact, grouped
from smln.backends.partition.redraw import Groups
from smln.backends.partition.search import improved, tight_groups
from smln.jit import kernel

_GROUP_SIZES = (14, 12, 10, 8, 4)
_MOST_TABLE_ENTRIES = 24_000_000
_MOST_TABLE_STEPS = 4e9
_MOST_TUNINGS = 14
_TUNING_SWEEPS = 2
_PILOT_SWEEPS = 6
_REWARD_TOLERANCE = 0.003
_TIGHT_ACCEPTANCE = 0.7
_TABLE_TASKS = 16
_MOST_REPEATS = 200
_MANY_BLOCKS = 100  # from here, sweeps alone change the number of blocks too slowly
_RESIZING_WORK = 4  # in sweeps of everything, between two resizings
_WORK_FOR_AN_ITEM = 10  # in entries


def blocks_of(labels: Ints, components: Ints) -> Blocks:
    """`labels` may be any numbers, as long as no block spans two components."""
    labels, count = compact(labels), len(labels)
    owner = np.empty(labels.max() + 1, np.int64)
    owner[labels] = components
    firsts, (starts, order) = starts_of(np.bincount(components)), grouped(owner)
    number = np.empty(len(owner), np.int64)
    number[order] = np.arange(len(owner)) + (firsts - starts)[owner[order]]
    labels = number[labels]
    sizes = np.bincount(labels, minlength=count)
    narrow = np.array([labels, sizes, np.arange(count), np.arange(count)], np.int32)
    return Blocks(narrow[0], narrow[1], narrow[2], narrow[3], np.diff(starts), firsts, components)


def _groups(graph: Graph, random: np.random.Generator) -> Ints:
    """The largest groups whose tables are affordable."""
    for cap in _GROUP_SIZES:
        labels = tight_groups(graph, random, cap)
        sizes = np.bincount(labels)
        if (2.0**sizes).sum() <= _MOST_TABLE_ENTRIES and (3.0**sizes).sum() <= _MOST_TABLE_STEPS:
            break
    return labels


def _in_order(graph: Graph, groups: Ints) -> tuple[Graph, Ints]:
    """(The same edges, with the items renumbered by component and group; each item's group)."""
    order = np.lexsort((groups, graph.components))
    number = np.argsort(order).astype(np.int32)
    ordered = np.cumsum(np.diff(groups[order], prepend=-1) != 0) - 1
    return Graph(graph.count, number[graph.left], number[graph.right], graph.weights), ordered


@kernel
def _tabulate(groups: Groups, chosen: Ints, firsts: Ints, weights: Floats, chances: Floats) -> None:
    for group in chosen:
        size, table, first = groups.starts[group + 1] - groups.starts[group], groups.tables[group], firsts[group]
        masses, totals = groups.masses[table:], groups.totals[table:]
        subsets.tabulate(weights[first:], size, groups.rewards[group], masses, totals, chances[first:])


def _scattered(graph: Graph, labels: Ints, random: np.random.Generator) -> Blocks:
    return blocks_of(urns.scattered(graph, labels, random), graph.components)


class PartitionChains:
    """Half the chains start from a good partition and half from single items. The cells are the edges."""

    def __init__(self, graph: Graph, randoms: list[np.random.Generator], pool: Executor, deadline: float) -> None:
        graph, self._group_of = _in_order(graph, _groups(graph, randoms[0]))
        self._graph, self._randoms, self._pool = graph, randoms, pool
        self.owners = graph.owners
        self._inside = graph.together(self._group_of)
        self._links = graph.adjacency(last=self._inside)
        self._firsts, self._cells = cells(graph.left[self._inside], graph.right[self._inside], self._group_of)
        self._groups, self._weights = self._laid_out()
        self._owner_of_group = graph.components[self._groups.starts[:-1]]
        self._chances = np.zeros(len(self._weights))
        starts = [improved(graph, self._group_of, randoms[0], graph.count), np.arange(graph.count)]
        self._blocks = [_scattered(graph, starts[chain % 2], random) for chain, random in enumerate(randoms)]
        self._tune(deadline)
        self._groups.loose[:] = self._warm_up(_PILOT_SWEEPS)[self._group_of] < _TIGHT_ACCEPTANCE
        self._expected = np.zeros(len(graph.left))
        self._expected[self._inside] = self._chances[self._cells]
        self._expected[self._groups.loose[graph.left]] = 0
        loads = (np.diff(self._links.starts) + _WORK_FOR_AN_ITEM) * (1.0 + self._groups.loose)
        self._loads, self._busy = np.bincount(self._group_of, loads), np.zeros(len(self._owner_of_group), bool)
        self.work: Floats = np.asarray(np.bincount(graph.components, loads), float)

    def _laid_out(self) -> tuple[Groups, Floats]:
        graph, starts = self._graph, starts_of(np.bincount(self._group_of))
        left, right, weights = graph.left[self._inside], graph.right[self._inside], graph.weights[self._inside]
        inner = self._links.starts[1:] - np.bincount(np.concatenate([left, right]), minlength=graph.count)
        limit = subsets.LARGEST_EXPONENT - _GROUP_SIZES[0] * np.log(graph.count + 1)
        pull = np.bincount(self._group_of[left], np.maximum(weights, 0), len(starts) - 1)
        scales, tables = limit / np.maximum(pull, limit), starts_of(1 << np.diff(starts))
        masses, totals, rewards = np.empty(tables[-1]), np.empty(tables[-1]), np.full(len(scales), -np.inf)
        groups = Groups(starts, inner, np.ones(graph.count, bool), tables, masses, totals, scales, rewards)
        scaled = np.bincount(self._cells, weights * scales[self._group_of[left]], self._firsts[-1])
        return groups, np.asarray(scaled, float)

    def _tune(self, deadline: float) -> None:
        """Make each table reward a block by the number of blocks that it could be, which depends on the tables."""
        for _ in range(_MOST_TUNINGS):
            wanted = np.mean([blocks.used for blocks in self._blocks], axis=0)[self._owner_of_group]
            stale = np.flatnonzero(np.abs(wanted - self._groups.rewards) > 0.5 + _REWARD_TOLERANCE * wanted)
            if not len(stale):
                return
            self._groups.rewards[stale] = wanted[stale]
            arguments = self._firsts, self._weights, self._chances
            tasks = [
                self._pool.submit(_tabulate, self._groups, part, *arguments)
                for part in np.array_split(stale, _TABLE_TASKS)
            ]
            for task in tasks:
                task.result()
            if time.monotonic() > deadline:
                return
            self._warm_up(_TUNING_SWEEPS)
            labels = (blocks.labels for blocks in self._blocks)
            self._blocks = list(self._pool.map(_scattered, [self._graph] * len(self._blocks), labels, self._randoms))

    def _warm_up(self, sweeps: int) -> Floats:
        """Each group's share of accepted proposals, in the chain where it is least."""
        everything = np.ones(len(self._owner_of_group), bool)
        accepted = self._pool.map(lambda chain: self._sweep(chain, sweeps, everything)[1], range(len(self._blocks)))
        return np.asarray(np.min(list(accepted), axis=0) / sweeps)

    def _sweep(self, chain: int, sweeps: int, groups: Bools) -> tuple[Floats, Floats]:
        chosen, items = np.flatnonzero(groups), np.flatnonzero(groups[self._group_of] & self._groups.loose)
        seed = int(self._randoms[chain].integers(2**32))
        return moves.sweep(self._links, self._groups, chosen, items, self._blocks[chain], sweeps, seed)

    def focus(self, cells: Bools) -> None:
        self._busy[self._group_of[self._graph.left[cells]]] = True
        self._busy[self._group_of[self._graph.right[cells]]] = True

    def advance(self, chain: int, sweeps: int, active: Bools) -> Floats:
        chosen, sums = active[self._owner_of_group], np.zeros(len(self._links.others))
        resizing = self._groups.rewards[chosen].max() >= _MANY_BLOCKS
        step = int(_RESIZING_WORK * self.work.sum() / self.work[active].sum()) if resizing else sweeps
        for done in range(0, sweeps, step):
            if resizing:
                labels = urns.resized(self._graph, self._blocks[chain].labels, self._randoms[chain])
                self._blocks[chain] = blocks_of(labels, self._graph.components)
            sums += self._focused_sweep(chain, min(step, sweeps - done), chosen)
        return np.asarray(np.bincount(self._links.edges, sums) / 2 + sweeps * self._expected)

    def _focused_sweep(self, chain: int, sweeps: int, chosen: Bools) -> Floats:
        """The groups in focus are swept again, for about as long as all the groups took."""
        tally, busy = self._sweep(chain, sweeps, chosen)[0], chosen & self._busy
        repeats = min(int(self._loads[chosen].sum() / max(self._loads[busy].sum(), 1)), _MOST_REPEATS)
        if busy.any() and repeats > 1:
            tally += self._sweep(chain, sweeps * repeats, busy)[0]
            tally[np.repeat(busy[self._group_of], np.diff(self._links.starts))] /= 1 + repeats
        return tally
