"""Which values lead in each group, by the expected number of rows that have them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.repair.cells import NULL, UNSEEN, Field
from smln.repair.keys import best, found, run_starts, totals, unpacked
from smln.repair.links import Link
from smln.repair.states import States
from smln.repair.wiring import Ballot, Wiring

_MOST_LEADERS = 4
_LEAST_SHARE = 1 / 3  # of the first value's votes
_LEAST_VOTES = 0.05
_NEARLY = 0.95


@dataclass(frozen=True)
class Tally:
    """One poll's leading values. The arrays for groups have a spare last entry, so that NOWHERE can index them."""

    groups: Ints  # ascending, with a repeat for each leading value
    codes: Ints
    first: Ints  # for each group, or NULL
    sizes: Floats  # each group's votes
    tied: Bools
    anchored: Bools
    open_to: tuple[Bools, ...]  # for each side, the groups in which a row would have company

    def expected(self, side: int) -> Ints:
        """The value that each group would give to a row of this side, or NULL."""
        return np.where(self.open_to[side], self.first, NULL)

    def dissent(self, side: int, groups: Ints, codes: Ints) -> Bools:
        """Which cells have a value that is not clearly their group's."""
        first = self.expected(side)
        expected = np.where(self.tied & (first != NULL), UNSEEN, first)[groups]
        return np.asarray((expected != codes) & (expected != NULL) & (codes != NULL))


def tallies(wiring: Wiring, states: Sequence[States], chances: Sequence[Floats]) -> list[Tally]:
    is_open = [gates.chances(chances) for gates in wiring.gates]
    as_read = [each.own.astype(np.float64) for each in states]
    fields, result = [each.field for each in states], []
    for ballot in wiring.ballots:
        pairs, believed = _votes(ballot, is_open, chances)
        read = np.sum(_votes(ballot, is_open, as_read)[1], axis=0)
        anchors = _anchors(wiring.link, ballot, fields)
        usable = np.append(fields[ballot.poll.fields[0]].values.fits, [False, False])[unpacked(pairs)[1]]
        result.append(_tally(pairs, believed, read, usable, anchors, wiring.group_count + 1))
    return result


def _votes(ballot: Ballot, is_open: Sequence[Floats], chances: Sequence[Floats]) -> tuple[Ints, list[Floats]]:
    """The (group, value) of the ballot and of the groups that it leaves out, with each side's votes for them."""
    apart = np.any([side.settled > 0 for side in ballot.sides], axis=0)
    apart[ballot.known] = False
    by_side: list[Floats] = []
    for side, gates in zip(ballot.sides, is_open, strict=True):
        weights = gates[side.gates][side.voter] * np.append(chances[side.field], 1)[side.states]
        inside = ballot.settled(side) + totals(side.choices, weights, len(ballot.pairs))
        by_side.append(np.append(inside, side.settled[apart].astype(np.float64)))
    return np.append(ballot.pairs, ballot.poll.pairs[apart]), by_side


def _tally(pairs: Ints, by_side: Sequence[Floats], read: Floats, usable: Bools, anchors: Ints, count: int) -> Tally:
    groups, votes, anchor_groups = unpacked(pairs)[0], np.sum(by_side, axis=0) * usable, unpacked(anchors)[0]
    sizes, anchored = totals(groups, votes, count), np.bincount(anchor_groups, minlength=count) > 0
    present = [totals(groups, each, count) > _LEAST_VOTES for each in by_side]
    open_to = tuple(each | (anchored & (len(present) == 1)) for each in reversed(present))
    # Anchors displace all other values, and each counts for about the same.
    free = ~anchored[groups]
    backing = totals(found(anchors, pairs) + 1, votes, len(anchors) + 1)[1:] / (1 + sizes[anchor_groups])
    groups, codes = unpacked(np.append(pairs[free], anchors))
    votes, read = np.append(votes[free], 1 + backing), np.append((read * usable)[free], backing)
    # The votes as read keep their say, or a value that once won a group by mistake would keep it as more rows joined.
    shares = _of_most(groups, votes, count)
    leading = np.flatnonzero((shares >= _LEAST_SHARE) | ((_of_most(groups, read, count) >= _NEARLY) & (read > 1)))
    leading = leading[best(groups[leading], shares[leading], _MOST_LEADERS)]
    groups, codes = groups[leading], codes[leading]
    first, starts = np.full(count, NULL, np.int32), run_starts(groups)
    first[groups[starts]] = codes[starts]
    return Tally(groups, codes, first, sizes, totals(groups, shares[leading] >= _NEARLY, count) > 1, anchored, open_to)


def _of_most(groups: Ints, votes: Floats, count: int) -> Floats:
    """Each value's votes as a share of the most in its group."""
    most = np.full(count, _LEAST_VOTES / _LEAST_SHARE)
    np.maximum.at(most, groups, votes)
    return np.asarray(votes / most[groups])


def _anchors(link: Link, ballot: Ballot, fields: Sequence[Field]) -> Ints:
    """Under a hard rule, any cell that cannot change settles its group."""
    poll = ballot.poll
    anchors = [poll.anchors]
    if link.rule.strength.hard:
        for field, votes in zip((fields[index] for index in poll.fields), poll.votes, strict=True):
            anchors.append(
                poll.pairs[votes[(votes >= 0) & (field.codes >= 0) & (field.pinned | (not field.changeable))]]
            )
    return np.unique(np.concatenate(anchors))
