"""The kernels of local search. They keep every slot's score given the other variables, so a move's gain is known."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.jit import borrowing, inline, kernel

FOLLOWERS = 48  # the most moves that follow a forced one
_HOPELESS = 20.0  # a loss, in temperatures


class Graph(NamedTuple):
    offsets: Ints
    variable_of_slot: Ints
    term_starts: Ints
    literals: Ints
    weights: Floats  # finite
    use_starts: Ints  # for each slot
    uses: Ints  # a term, or ~term if it negates the slot
    margins: Floats  # for each variable, the gain that rounding cannot explain


class World(NamedTuple):
    chosen: Ints  # each variable's slot
    fields: Floats  # each slot's score given the other variables, up to a constant for each variable
    unmet: Ints  # for each term: how many of its literals are false, and their exclusive or
    queue: Ints  # a ring of the variables whose fields have changed; it has room for all
    queued: Bools
    stale: Bools  # worth forcing again
    counters: Ints  # the queue's head and tail, and the work done
    trail: Ints  # rows of (variable, the slot it left)


@kernel
def inverted(keys: Ints, count: int) -> tuple[Ints, Ints]:
    """A counting sort: where each key starts, and the positions in order of key."""
    starts, positions = np.zeros(count + 2, np.int64), np.empty(len(keys), np.int64)
    for key in keys:
        starts[key + 2] += 1
    for key in range(count):
        starts[key + 2] += starts[key + 1]
    for position, key in enumerate(keys):
        positions[starts[key + 1]] = position
        starts[key + 1] += 1
    return starts[:-1], positions


@inline
def _enqueue(world: World, variable: int) -> None:
    if not world.queued[variable]:
        world.queued[variable] = True
        world.queue[world.counters[1] & (len(world.queue) - 1)] = variable
        world.counters[1] += 1


@inline
def _dequeue(world: World) -> int:
    variable: int = world.queue[world.counters[0] & (len(world.queue) - 1)]
    world.counters[0] += 1
    world.queued[variable] = False
    return variable


@inline
def _credit(graph: Graph, world: World, literal: int, weight: float, notify: bool | np.bool_) -> None:
    slot = literal ^ (literal >> 31)
    world.fields[slot] += -weight if literal < 0 else weight
    if notify:
        _enqueue(world, graph.variable_of_slot[slot])


@borrowing
def begin(graph: Graph, world: World) -> None:
    """Fill in `unmet`, add the terms to `fields`, and queue every variable."""
    for term in range(len(graph.weights)):
        for at in range(graph.term_starts[term], graph.term_starts[term + 1]):
            literal = graph.literals[at]
            slot = literal ^ (literal >> 31)
            if (world.chosen[graph.variable_of_slot[slot]] == slot) == (literal < 0):
                world.unmet[term, 0] += 1
                world.unmet[term, 1] ^= literal
        if world.unmet[term, 0] == 1:
            _credit(graph, world, world.unmet[term, 1], graph.weights[term], False)
        elif not world.unmet[term, 0]:
            for at in range(graph.term_starts[term], graph.term_starts[term + 1]):
                _credit(graph, world, graph.literals[at], graph.weights[term], False)
    for variable in range(len(world.chosen)):
        _enqueue(world, variable)


@borrowing
def _move(graph: Graph, world: World, variable: int, target: int, notify: np.bool_) -> float:
    """Put a variable in a slot, and return the gain. A plain `notify` would have this compiled for each value."""
    source, unmet = world.chosen[variable], world.unmet
    gain: float = world.fields[target] - world.fields[source]
    world.chosen[variable] = target
    for side in range(2):
        slot = target if side else source
        world.counters[2] += 1 + graph.use_starts[slot + 1] - graph.use_starts[slot]
        for use in range(graph.use_starts[slot], graph.use_starts[slot + 1]):
            negated = graph.uses[use] >> 31
            term, literal, met = graph.uses[use] ^ negated, slot ^ negated, (side == 1) == (negated == 0)
            others, other = unmet[term, 0] - met, unmet[term, 1] ^ (literal if met else 0)
            unmet[term, 0], unmet[term, 1] = others + (not met), unmet[term, 1] ^ literal
            weight = graph.weights[term] if met else -graph.weights[term]
            if others == 1:
                _credit(graph, world, other, weight, notify)
            elif not others:
                for at in range(graph.term_starts[term], graph.term_starts[term + 1]):
                    if graph.literals[at] != literal:
                        _credit(graph, world, graph.literals[at], weight, notify)
    return gain


@borrowing
def _favourite(graph: Graph, world: World, variable: int) -> int:
    best: int = world.chosen[variable]
    top = world.fields[best] + graph.margins[variable]
    for slot in range(graph.offsets[variable], graph.offsets[variable + 1]):
        if world.fields[slot] > top:
            best, top = slot, world.fields[slot]
    world.counters[2] += 1 + (graph.offsets[variable + 1] - graph.offsets[variable]) // 4
    return best


@borrowing
def descend(graph: Graph, world: World) -> None:
    """Move the queued variables, and those that this disturbs, until no single move gains."""
    while world.counters[0] < world.counters[1]:
        variable = _dequeue(world)
        world.stale[variable] = True
        best = _favourite(graph, world, variable)
        if best != world.chosen[variable]:
            _move(graph, world, variable, best, np.bool_(True))


@borrowing
def _force(graph: Graph, world: World, forced: int, target: int) -> None:
    trail, moves, margin, notify = world.trail, 1, graph.margins[forced], np.bool_(True)
    trail[0, 0], trail[0, 1] = forced, world.chosen[forced]
    gain = _move(graph, world, forced, target, notify)
    while world.counters[0] < world.counters[1]:
        variable = _dequeue(world)
        if variable == forced or moves > FOLLOWERS:
            continue
        best = _favourite(graph, world, variable)
        if best != world.chosen[variable]:
            trail[moves, 0], trail[moves, 1] = variable, world.chosen[variable]
            gain += _move(graph, world, variable, best, notify)
            moves, margin = moves + 1, margin + graph.margins[variable]
    # A gain is kept by undoing it and doing it again, which queues everything that it touched.
    for index in range(moves - 1, -1, -1):
        variable, reached = trail[index, 0], world.chosen[trail[index, 0]]
        _move(graph, world, variable, trail[index, 1], np.bool_(False))
        trail[index, 1] = reached
    if gain > margin:
        for index in range(moves):
            _move(graph, world, trail[index, 0], trail[index, 1], notify)
            _enqueue(world, trail[index, 0])
        descend(graph, world)


@borrowing
def force_all(graph: Graph, world: World, order: Ints, allowed: Bools, work: int) -> int:
    """Force each other state of these variables until the work done reaches `work`. Returns how many were tried."""
    for index in range(len(order)):
        if world.counters[2] >= work:
            return index
        variable = order[index]
        world.stale[variable] = False
        for slot in range(graph.offsets[variable], graph.offsets[variable + 1]):
            if allowed[slot] and slot != world.chosen[variable]:
                _force(graph, world, variable, slot)
    return len(order)


@borrowing
def shake(graph: Graph, world: World, temperature: float, noise: Floats) -> None:
    """A Metropolis sweep. `noise` has a uniform number for each variable, which both proposes and accepts."""
    for variable in range(len(world.chosen)):
        first, size = graph.offsets[variable], graph.offsets[variable + 1] - graph.offsets[variable]
        scaled = noise[variable] * (size - 1)
        target = first + int(scaled)
        target += target >= world.chosen[variable]
        loss = (world.fields[world.chosen[variable]] - world.fields[target]) / temperature
        if loss < _HOPELESS and scaled - int(scaled) < np.exp(-loss):
            _move(graph, world, variable, target, np.bool_(False))
    world.counters[2] += 2 * len(world.chosen)
