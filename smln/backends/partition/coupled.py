"""Markov chains for an equivalence whose pairs also occur in terms.

A chain may break hard terms, at a price for each, so that they cut off no allowed world from another. It is observed
only while it keeps them all. The price is tuned beforehand, for each component, so that this is half of the time.
"""

from __future__ import annotations

from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from smln.arrays import Bools, Floats, Ints, owners
from smln.backends.partition.blocks import Blocks, enter, leave
from smln.backends.partition.chains import blocks_of
from smln.backends.partition.graph import Adjacency, false_slots, grouped, pair_graph
from smln.graph.problem import APART, Equivalence, Problem, Terms, slots_of
from smln.jit import kernel

_PRICE_STEP = 0.1
_TUNING_WORK = 50_000_000
_TUNING_SWEEPS = (50, 2_000)
_LONGEST_EXCURSION = 200  # sweeps away from the allowed worlds, after which a chain is taken to be lost
_WORK_FOR_A_READ = 8.0


class Model(NamedTuple):
    offsets: Ints
    variable_of_slot: Ints
    starts: Ints  # of each slot's entries
    entries: Ints  # a term, or ~term if it has the slot negated
    weights: Floats  # of each term
    pair_slots: Ints  # the false and the true slot of each edge
    mover_starts: Ints  # of each component
    movers: Ints  # an item, or ~variable for a variable that is no pair
    variable_starts: Ints  # of each component
    variables: Ints


class World(NamedTuple):
    chosen: Ints  # each variable's slot
    missing: Ints  # how many literals of each term are false
    broken: Ints  # how many hard terms hold in each component
    prices: Floats


@kernel
def _switch(model: Model, world: World, slots: Ints) -> tuple[float, int]:
    """Choose these slots, leaving in their place those that they replace: (the gain, the hard terms newly broken)."""
    starts, entries, weights, missing = model.starts, model.entries, model.weights, world.missing
    gain, broken = 0.0, 0
    for index in range(len(slots)):
        variable = model.variable_of_slot[slots[index]]
        new, old = slots[index], world.chosen[variable]
        world.chosen[variable], slots[index] = new, old
        for slot, sign in ((old, 1), (new, -1)):
            for at in range(starts[slot], starts[slot + 1]):
                term, step = (entries[at], sign) if entries[at] >= 0 else (~entries[at], -sign)
                change = int(missing[term] + step == 0) - int(missing[term] == 0)
                missing[term] += step
                if weights[term] == -np.inf:
                    broken += change
                else:
                    gain += change * weights[term]
    return gain, broken


@kernel
def _accepts(model: Model, world: World, component: int, slots: Ints, log_odds: float) -> bool:
    gain, broken = _switch(model, world, slots)
    if np.log(np.random.random()) < log_odds + gain - broken * world.prices[component]:
        world.broken[component] += broken
        return True
    _switch(model, world, slots)
    return False


@kernel
def _move(
    model: Model, links: Adjacency, world: World, blocks: Blocks, component: int, item: int, scratch: Ints
) -> None:
    """Offer an item, with some of its block, to another block."""
    starts, others, edges, _ = links
    labels, sizes, listed, position, used, firsts, components = blocks
    members, slots, old = scratch[0], scratch[1], labels[item]
    first = firsts[components[item]]
    end = leave(labels, sizes, listed, position, item, first + used[components[item]])
    members[0], head, count = item, 0, 1
    bond, log_odds = max(0.0, 2 * np.random.random() - 1) ** 2, 0.0
    while head < count:
        for entry in range(starts[members[head]], starts[members[head] + 1]):
            if labels[others[entry]] == old and np.random.random() < bond:
                members[count] = others[entry]
                end = leave(labels, sizes, listed, position, others[entry], end)
                count += 1
        head += 1
    if np.random.random() < 0.5:
        new = listed[first + np.random.randint(end - first + 1)]
    else:
        new = labels[others[np.random.randint(starts[item], starts[item + 1])]]
    changes, beside_old, beside_new = 0, 0, 0
    for member in members[: count if new >= 0 and new != old else 0]:
        for entry in range(starts[member], starts[member + 1]):
            block = labels[others[entry]]
            if block in (old, new):
                slots[changes] = model.pair_slots[edges[entry], int(block == new)]
                log_odds += -np.inf if slots[changes] == APART else np.log1p(-bond) * (1 if block == new else -1)
                changes += 1
                beside_old += member == item and block == old
                beside_new += member == item and block == new
    anywhere = (starts[item + 1] - starts[item]) / (end - first + 1)
    log_odds += np.log((anywhere + beside_old) / (anywhere + beside_new))
    if new < 0 or log_odds == -np.inf or not _accepts(model, world, component, slots[:changes], log_odds):
        new = old
    for member in members[:count]:
        end = enter(labels, sizes, listed, position, member, new, end)
    used[components[item]] = end - first


@kernel
def _sweep(
    model: Model, links: Adjacency, world: World, blocks: Blocks, active: Ints, sweeps: int, seed: int, step: float
) -> Floats:
    """How often each slot was chosen, in this many sweeps that ended in an allowed world. Prices move by `step`."""
    np.random.seed(seed)
    tally, scratch = np.zeros(model.offsets[-1]), np.empty((2, len(links.others) + len(blocks.labels)), np.int64)
    for component in active:
        done, away = 0, 0
        while done < sweeps and away < _LONGEST_EXCURSION:
            for mover in model.movers[model.mover_starts[component] : model.mover_starts[component + 1]]:
                if mover >= 0:
                    _move(model, links, world, blocks, component, mover, scratch)
                else:
                    scratch[1, 0] = np.random.randint(model.offsets[~mover], model.offsets[~mover + 1])
                    _accepts(model, world, component, scratch[1, :1], 0.0)
            allowed = world.broken[component] == 0
            world.prices[component] = max(0.0, world.prices[component] + (-step if allowed else step))
            done, away = (done + 1, 0) if allowed or step else (done, away + 1)
            if allowed:
                for variable in model.variables[
                    model.variable_starts[component] : model.variable_starts[component + 1]
                ]:
                    tally[world.chosen[variable]] += 1
    return tally


def _all_terms(problem: Problem) -> list[Terms]:
    return [Terms(np.arange(len(problem.unary), dtype=np.int32)[:, None], problem.unary), *problem.terms]


def _model(problem: Problem, pairs: Equivalence) -> Model:
    many, live = _all_terms(problem), pairs.slots != APART
    literals = np.concatenate([terms.literals.ravel() for terms in many])
    term = owners(np.concatenate([np.full(len(terms), terms.arity) for terms in many]))
    starts, order = grouped(slots_of(literals))
    plain = np.setdiff1d(np.arange(problem.count), problem.variable_of_slot[pairs.slots[live]])
    owner = np.empty(pairs.count, np.int64)
    owner[pairs.components[pairs.left[live]]] = problem.components[problem.variable_of_slot[pairs.slots[live]]]
    mover_starts, movers = grouped(np.concatenate([owner[pairs.components], problem.components[plain]]))
    return Model(
        problem.offsets,
        problem.variable_of_slot,
        starts,
        np.where(literals < 0, ~term, term)[order],
        np.concatenate([terms.weights for terms in many]),
        np.stack([false_slots(problem, pairs.slots), pairs.slots], axis=1),
        mover_starts,
        np.concatenate([np.arange(pairs.count), ~plain])[movers],
        *grouped(problem.components),
    )


def _spread_world(
    problem: Problem, pairs: Equivalence, chain: int, random: np.random.Generator
) -> tuple[World, Blocks]:
    """Chain 0 has every item alone, chain 1 has all that it can together, and the others are in between."""
    graph, live = pair_graph(problem, pairs), pairs.slots != APART
    labels = graph.joined_by(live & (random.random(len(live)) < (chain if chain < 2 else random.random() ** 2)))
    clashing = np.isin(np.arange(graph.count), graph.left[graph.together(labels) & ~live])
    labels = np.where(clashing, graph.count + np.arange(graph.count), labels)
    corner = problem.offsets[:-1] + chain * (problem.sizes - 1)
    chosen = corner if chain < 2 else random.integers(problem.offsets[:-1], problem.offsets[1:])
    slots = np.where(graph.together(labels), pairs.slots, false_slots(problem, pairs.slots))[live]
    chosen[problem.variable_of_slot[slots]] = slots
    on = np.bincount(chosen, minlength=len(problem.unary)) > 0
    missing, broken = [], np.zeros(problem.components.max() + 1, np.int64)
    for terms in _all_terms(problem):
        missing.append((on[slots_of(terms.literals)] == (terms.literals < 0)).sum(axis=1))
        held = terms.literals[(missing[-1] == 0) & np.isneginf(terms.weights), 0]
        broken += np.bincount(problem.components[problem.variables_of(held)], minlength=len(broken))
    return World(chosen, np.concatenate(missing), broken, np.full(len(broken), 4.0)), blocks_of(
        labels, graph.components
    )


class CoupledChains:
    """The cells are the slots. A chain that is lost tallies too little, which sets it apart from the others."""

    def __init__(
        self, problem: Problem, pairs: Equivalence, randoms: list[np.random.Generator], pool: Executor
    ) -> None:
        self._model, self._links, self._randoms = (
            _model(problem, pairs),
            pair_graph(problem, pairs).adjacency(),
            randoms,
        )
        self._states = [_spread_world(problem, pairs, chain, random) for chain, random in enumerate(randoms)]
        self.owners = problem.components[problem.variable_of_slot]
        self.work: Floats = np.bincount(self.owners, np.diff(self._model.starts)) * _WORK_FOR_A_READ
        sweeps, everything = int(np.clip(_TUNING_WORK / self.work.sum(), *_TUNING_SWEEPS)), self.work > 0
        list(pool.map(lambda chain: self.advance(chain, sweeps, everything, _PRICE_STEP), range(len(randoms))))

    def focus(self, cells: Bools) -> None:
        """Every sweep is of whole components."""

    def advance(self, chain: int, sweeps: int, active: Bools, step: float = 0.0) -> Floats:
        seed = int(self._randoms[chain].integers(2**32))
        return _sweep(self._model, self._links, *self._states[chain], np.flatnonzero(active), sweeps, seed, step)
