"""The best segmentations, exactly.

A path is traced from the chain's end by Viterbi's masses. Each choice that it passes over is a detour: a path that
shares its segments so far and is best from there on. The next path is the best detour not yet taken.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.backends.semicrf.lanes import lean
from smln.backends.semicrf.model import END, INSIDE, START, Chains, Paths, Rules
from smln.backends.semicrf.once import constrain
from smln.backends.semicrf.sweeps import (
    BACKWARD,
    BEST,
    ENTER,
    FORWARD,
    LEAVE,
    OPEN,
    Work,
    log_factors,
    plane,
    prepare,
    sweep,
    work_for,
)
from smln.jit import inline

# Detours are rows in order of merit: the ratio to the best path; the path they leave and how many of its segments
# they share; then the next segment's state and first position, either of which may be _BEST_ONE.
_RATIO, _PARENT, _SHARED, _STATE, _FIRST = range(5)
_BEST_ONE = -1
_TIE = 1 - 1e-11


class _Room(NamedTuple):
    work: Work
    detours: Floats
    trail: Ints
    ends: Ints
    suspects: Bools


@lean
def _offer(detours: Floats, ratio: float, parent: int, shared: int, state: int, first: int) -> None:
    """Put a detour that beats the last in its place, but never before its parent."""
    row = len(detours) - 1
    while row > parent + 1 and detours[row - 1, _RATIO] < ratio:
        for column in range(5):
            detours[row, column] = detours[row - 1, column]
        row -= 1
    for column, value in enumerate((ratio, float(parent), float(shared), float(state), float(first))):
        detours[row, column] = value


@lean
def _trace(
    rules: Rules, work: Work, size: int, tracked: int, detours: Floats, rank: int, trail: Ints, ends: Ints
) -> None:
    """Write path `rank` to `trail` from `ends[rank]` on, as (first, last, state) from the chain's end backwards."""
    moves, lengths, labels, width = rules.moves, rules.lengths, rules.labels, len(rules.grows)
    potentials, joins, masses, factors, _, bits = work
    states, ratio, more = width << tracked, detours[rank, _RATIO], rank + 1 < len(detours)
    entered, left = plane(BEST, ENTER, size, states), plane(BEST, LEAVE, size, states)
    within = plane(BEST, OPEN, size, states)
    depth, state, first = int(detours[rank, _SHARED]), int(detours[rank, _STATE]), int(detours[rank, _FIRST])
    for shared in range(depth):
        for column in range(3):
            trail[ends[rank] + shared, column] = trail[ends[int(detours[rank, _PARENT])] + shared, column]
    last = trail[ends[rank] + depth - 1, 0] - 1 if depth else size - 1
    while last >= 0:
        row = left + last * states
        if state == _BEST_ONE:
            following, lowest, highest = labels, 0, states
            if depth:
                following = trail[ends[rank] + depth - 1, 2] % width
                lowest = trail[ends[rank] + depth - 1, 2] - following
                for bit in range(tracked):
                    lowest -= (width << bit) * (bits[bit] == following)
                highest = lowest + width
            peak = -1.0
            for layer in range(lowest, highest, width):
                for label in range(labels):
                    mass = masses[np.uint64(row + layer + label)] * moves[1, following, label]
                    if mass > peak:
                        peak, state = mass, layer + label
            for layer in range(lowest, highest if more else lowest, width):
                for label in range(labels):
                    share = ratio * min(masses[row + layer + label] * moves[1, following, label] / peak, 1.0)
                    if layer + label != state and share > detours[-1, _RATIO]:
                        _offer(detours, share, rank, depth, layer + label, np.int64(_BEST_ONE))
        if first == _BEST_ONE:
            label, bonus = np.int64(np.uint32(state) % np.uint32(width)), 0.0
            for length in range(len(lengths)):
                bonus = max(bonus, lengths[length, label])
            tail = potentials[last, END, label] / masses[row + state]
            for at in range(last, max(last - rules.limit, -1), -1):
                bound = ratio * min(masses[within + at * states + state] * tail * bonus, 1.0)
                if first != _BEST_ONE and not (more and bound > detours[-1, _RATIO]):
                    break
                tail *= potentials[at, INSIDE, label] * factors[BEST, at]
                share = masses[entered + at * states + state] * potentials[at, START, label] * tail
                share *= lengths[min(last - at, len(lengths) - 1), label]
                earliest = not (joins[at] and rules.grows[label]) or last - at + 1 == rules.limit
                if first == _BEST_ONE and (share >= _TIE or earliest):
                    first = at
                elif more and ratio * min(share, 1.0) > detours[-1, _RATIO]:
                    _offer(detours, ratio * min(share, 1.0), rank, depth, state, at)
                if earliest:
                    break
        here = ends[rank] + depth
        trail[here, 0], trail[here, 1], trail[here, 2] = first, last, state
        last, depth, state, first = first - 1, depth + 1, _BEST_ONE, _BEST_ONE
    ends[rank + 1] = ends[rank] + depth


@inline
def _segment_mass(
    lengths: Floats, work: Work, size: int, states: int, first: int, last: int, label: int
) -> float:
    potentials, masses = work.potentials, work.masses
    before = plane(FORWARD, ENTER, size, states) + first * states
    after = plane(BACKWARD, ENTER, size, states) + last * states
    mass = 0.0
    for state in range(label, states, lengths.shape[1]):
        mass += masses[before + state] * masses[after + state]
    mass *= potentials[first, START, label] * potentials[last, END, label]
    for at in range(first, last + 1):
        mass *= potentials[at, INSIDE, label] * work.factors[FORWARD, at]
    return float(mass * lengths[min(last - first, len(lengths) - 1), label])


@lean
def _suspect_repeats(rules: Rules, trail: Ints, ends: Ints, count: int, suspects: Bools) -> bool:
    """Whether some path repeats a `once` label that was not a suspect, and now is."""
    found = False
    for label in rules.once:
        for rank in range(count):
            segments = 0
            for segment in range(ends[rank], ends[rank + 1]):
                segments += trail[segment, 2] % len(rules.grows) == label
            if segments > 1 and not suspects[label]:
                suspects[label] = found = True
    return found


@lean
def _search(rules: Rules, chains: Chains, room: _Room, enough: float, constrained: bool | None, found: Paths) -> int:
    """`constrained` is None without `once` labels, which spares compiling their code."""
    work, detours, trail, ends, suspects = room
    most, width = len(detours), len(rules.grows)
    owners, logarithms, starts, segments, probabilities = found
    chain = path = segment = ends[0] = starts[0] = 0
    again = False
    while chain < len(chains.starts) - 1:
        offset, size = chains.starts[chain], chains.starts[chain + 1] - chains.starts[chain]
        prepare(rules, chains, chain, work)
        tracked, mass, best = np.int64(0), 1.0, 0.0
        if constrained is not None:
            for label in range(0 if again else width):
                suspects[label] = False
            tracked = constrain(rules, chains, chain, work, suspects)
        if size:
            mass = sweep(rules, work, size, tracked, np.int64(FORWARD))
            sweep(rules, work, size, tracked, np.int64(BACKWARD))
            best = np.log(sweep(rules, work, size, tracked, np.int64(BEST)) / mass)
            best = min(best + log_factors(work, np.int64(FORWARD), size) - log_factors(work, np.int64(BEST), size), 0)
        for rank in range(most):
            detours[rank, _RATIO], detours[rank, _PARENT], detours[rank, _SHARED] = rank == 0, 0, 0
            detours[rank, _STATE] = detours[rank, _FIRST] = _BEST_ONE
        count, covered = np.int64(0), 0.0
        while count < most and detours[count, _RATIO] > 0 and (count == 0 or covered < enough):
            _trace(rules, work, size, tracked, detours, count, trail, ends)
            covered += np.exp(best) * detours[count, _RATIO]
            count += 1
        if constrained is not None:
            again = _suspect_repeats(rules, trail, ends, count, suspects)
        for rank in range(0 if again else count):
            for step in range(ends[rank + 1] - 1, ends[rank] - 1, -1):
                first, last, label = trail[step, 0], trail[step, 1], trail[step, 2] % width
                if label != rules.labels - 1:
                    share = _segment_mass(rules.lengths, work, size, width << tracked, first, last, label) / mass
                    segments[segment, 0], segments[segment, 1] = offset + first, offset + last
                    segments[segment, 2], probabilities[segment] = label, min(share, 1.0)
                    segment += 1
            owners[path], logarithms[path], starts[path + 1] = chain, best + np.log(detours[rank, _RATIO]), segment
            path += 1
        chain += not again
    return path


def best_paths(rules: Rules, chains: Chains, most: int, enough: float = np.inf) -> Paths:
    """Each chain's `most` best paths, or fewer once their probability is `enough`. An empty chain has one."""
    paths, segments = most * (len(chains.starts) - 1), most * len(chains.pins)
    found = Paths(
        np.empty(paths, np.int64),
        np.empty(paths),
        np.empty(paths + 1, np.int64),
        np.empty((segments, 3), np.int64),
        np.empty(segments),
    )
    work = work_for(rules, chains.starts)
    trail, ends = np.empty((most * len(work.joins), 3), np.int64), np.empty(most + 1, np.int64)
    room = _Room(work, np.empty((most, 5)), trail, ends, np.empty(len(rules.grows), bool))
    paths = _search(rules, chains, room, enough, True if len(rules.once) else None, found)
    segments = found.starts[paths]
    return Paths(
        found.chains[:paths],
        found.log_probabilities[:paths],
        found.starts[: paths + 1],
        found.segments[:segments],
        found.segment_probabilities[:segments],
    )
