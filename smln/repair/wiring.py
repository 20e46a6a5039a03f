"""Where the doubtful cells meet one rule.

Each group has a hidden value for each target. A row passes through a *gate* into a group when its key cells take the
group's key. Its target cell then has the group's value, or is an exception. Rows with no doubt are only counted.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.repair.cells import UNSEEN, Side
from smln.repair.channel import Reading
from smln.repair.keys import distinct, found, packed, run_starts, totals, unpacked
from smln.repair.links import NOWHERE, Link, Poll
from smln.repair.states import Runs, States


@dataclass(frozen=True, eq=False)
class Gates:
    """Every way for the doubtful rows of one side to be in a group."""

    fields: tuple[int, ...]  # the keys, then the constants
    rows: Ints  # ascending
    states: Ints  # a row for each of `fields`, a column for each gate
    groups: Ints
    moving: Bools  # for each row of the table, whether any of `fields` is doubtful

    @cached_property
    def by_row(self) -> Runs:
        return Runs(np.cumsum(run_starts(self.rows)) - 1)

    def chances(self, chances: Sequence[Floats]) -> Floats:
        """How likely each gate is to be open, from the chances of every field's states."""
        product = np.ones(len(self.rows))
        for field, states in zip(self.fields, self.states, strict=True):
            product *= np.append(chances[field], 1)[states]
        return product


@dataclass(frozen=True, eq=False)
class Voters:
    """The cells of one side in one ballot: a voter for each gate that matters, and an entry for each of its states."""

    field: int
    gates: Ints
    groups: Ints  # for each voter, numbered within the ballot
    voter: Ints
    states: Ints
    choices: Ints  # each entry's value among the ballot's
    shares: Floats  # how common each entry's value is
    settled: Ints  # for each of the poll's pairs, the votes of the rows with no doubt


@dataclass(frozen=True, eq=False)
class Ballot:
    """The hidden values of the groups that a doubtful row may be in. UNSEEN stands for all that no row proposes."""

    poll: Poll
    pairs: Ints  # packed (group, value), ascending
    groups: Runs
    known: Ints  # the poll's pairs that are among `pairs`
    places: Ints  # and where
    priors: Floats  # logs; -inf where an anchor rules the value out
    sides: tuple[Voters, ...]

    @cached_property
    def codes(self) -> Ints:
        return unpacked(self.pairs)[1]

    def settled(self, voters: Voters) -> Floats:
        return totals(self.places, voters.settled[self.known], len(self.pairs))

    @cached_property
    def in_company(self) -> Bools:
        """Whether each group can have two members, or has an anchor."""
        sizes = sum(
            self.groups.sums(self.settled(s)) + np.bincount(s.groups, minlength=len(self.groups)) for s in self.sides
        )
        return np.asarray((sizes > 1) | (self.groups.sums(np.isneginf(self.priors)) > 0))


@dataclass(frozen=True, eq=False)
class Wiring:
    link: Link
    group_count: int
    gates: tuple[Gates, ...]
    ballots: tuple[Ballot, ...]


def wire(link: Link, readings: Sequence[Reading]) -> Wiring:
    states = [reading.states for reading in readings]
    ways = [_ways(side, states) for side in link.sides]
    groups, count = link.groups_of(np.concatenate([keys for *_, keys in ways]))
    gates = tuple(
        Gates(fields, rows, chosen, mine, moving)
        for (fields, rows, chosen, moving, _), mine in zip(ways, np.split(groups, [len(ways[0][1])]), strict=False)
    )
    return Wiring(link, count, gates, tuple(_ballot(poll, gates, count, readings) for poll in link.polls))


def _ways(side: Side, states: Sequence[States]) -> tuple[tuple[int, ...], Ints, Ints, Bools, Ints]:
    """The parts of `Gates`, with each gate's key in place of its group."""
    tests = [*((field, None) for field in side.keys), *side.constants]
    moving = np.zeros(len(states[side.targets[0]].doubtful), bool)
    for field, _ in tests:
        moving |= states[field].doubtful
    rows = np.flatnonzero(np.any([moving, *(states[field].doubtful for field in side.targets)], axis=0))
    chosen, keys = np.zeros((2, 0, len(rows)), np.int64)
    for field, constant in tests:
        position, index, codes = states[field].of(rows)
        passes = (codes >= 0) & (constant is None or codes == constant)
        position = position[passes]
        rows, chosen = rows[position], np.vstack([chosen[:, position], index[passes]])
        keys = np.vstack([keys[:, position], codes[passes]])
    return tuple(field for field, _ in tests), rows, chosen, moving, keys[: len(side.keys)].T


def _ballot(poll: Poll, gates: Sequence[Gates], count: int, readings: Sequence[Reading]) -> Ballot:
    used, settled = _participants(poll, gates, count, readings)
    entries = [
        readings[field].states.of(side.rows[mine]) for field, side, mine in zip(poll.fields, gates, used, strict=True)
    ]
    cast = [
        packed(side.groups[mine][voter], codes)
        for side, mine, (voter, _, codes) in zip(gates, used, entries, strict=True)
    ]
    touched = np.zeros(count, bool)
    for side, mine in zip(gates, used, strict=True):
        touched[side.groups[mine]] = True
    number, groups = np.cumsum(touched) - 1, np.flatnonzero(touched)
    known = np.flatnonzero(touched[poll.groups] & (sum(settled) > 0))
    anchors = poll.anchors[touched[unpacked(poll.anchors)[0]]]
    parts = [poll.pairs[known], *cast, anchors, packed(groups, np.full(len(groups), UNSEEN))]
    pairs, inverse = np.unique(np.concatenate(parts), return_inverse=True)
    places = np.split(inverse, np.cumsum([len(part) for part in parts]))
    sides = []
    for index, (field, (voter, states, codes)) in enumerate(zip(poll.fields, entries, strict=True)):
        reading, mine = readings[field], used[index]
        shares = np.where(states < 0, reading.channel.true.shares[codes], np.append(reading.shares, 1)[states])
        group = number[gates[index].groups[mine]]
        sides.append(Voters(field, mine, group, voter, states, places[1 + index], shares, settled[index]))
    runs = Runs(number[unpacked(pairs)[0]])
    priors = _priors(pairs, runs, anchors, [readings[field] for field in poll.fields])
    return Ballot(poll, pairs, runs, known, places[0], priors, tuple(sides))


def _participants(
    poll: Poll, gates: Sequence[Gates], count: int, readings: Sequence[Reading]
) -> tuple[list[Ints], list[Ints]]:
    """For each side, the gates that have a say in this poll, and the votes of all the other rows."""
    used, settled = [], []
    for field, side, bound, votes, counts in zip(poll.fields, gates, poll.bound, poll.votes, poll.counts, strict=True):
        doubtful = side.moving | readings[field].states.doubtful
        used.append(np.flatnonzero((doubtful & bound)[side.rows]))
        settled.append(counts - np.bincount(votes[doubtful] - NOWHERE, minlength=len(counts) + 1)[1:])
    if len(gates) > 1:
        shared = np.ones(count, bool)
        for side, mine, votes in zip(gates, used, settled, strict=True):
            shared &= np.bincount(np.append(side.groups[mine], poll.groups[votes > 0]), minlength=count) > 0
        used = [mine[shared[side.groups[mine]]] for side, mine in zip(gates, used, strict=True)]
    return used, settled


def _priors(pairs: Ints, groups: Runs, anchors: Ints, readings: Sequence[Reading]) -> Floats:
    codes = unpacked(pairs)[1]
    true = max((reading.channel.true for reading in readings), key=lambda each: each.total)
    shares = true.shares[codes]
    shares[codes == UNSEEN] = np.maximum(1 - groups.sums(shares * (codes >= 0)), true.novelty)
    anchored = found(distinct(anchors), pairs) >= 0
    return np.where(anchored | (groups.sums(anchored) == 0)[groups.owner], np.log(shares), -np.inf)
