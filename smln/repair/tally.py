"""Which values lead in each group, by the expected number of rows that have them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.repair.cells import NULL, Field
from smln.repair.keys import best, found, run_starts, totals, unpacked
from smln.repair.links import Link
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


def tallies(wiring: Wiring, fields: Sequence[Field], chances: Sequence[Floats]) -> list[Tally]:
    is_open = [gates.chances(chances) for gates in wiring.gates]
    return [_tally(wiring, ballot, fields, is_open, chances) for ballot in wiring.ballots]


def _tally(
    wiring: Wiring, ballot: Ballot, fields: Sequence[Field], is_open: Sequence[Floats], chances: Sequence[Floats]
) -> Tally:
    poll, count = ballot.poll, wiring.group_count + 1
    apart = sum(side.settled for side in ballot.sides) > 0
    apart[ballot.known] = False
    pairs, by_side = np.concatenate([ballot.pairs, poll.pairs[apart]]), []
    for side, gates in zip(ballot.sides, is_open, strict=True):
        weights = gates[side.gates][side.voter] * np.append(chances[side.field], 1)[side.states]
        by_side.append(
            np.append(ballot.settled(side) + totals(side.choices, weights, len(ballot.pairs)), side.settled[apart])
        )
    groups, codes = unpacked(pairs)
    votes = sum(by_side) * np.append(fields[poll.fields[0]].values.fits, [False, False])[codes]
    present = [totals(groups, each, count) > _LEAST_VOTES for each in by_side]
    sizes = totals(groups, votes, count)
    anchors = _anchors(wiring.link, ballot, fields)
    anchored = np.bincount(unpacked(anchors)[0], minlength=count) > 0
    if len(anchors):
        free = ~anchored[groups]
        weight = 1 + totals(found(anchors, pairs) + 1, votes, len(anchors) + 1)[1:] / (1 + sizes[unpacked(anchors)[0]])
        groups, codes = unpacked(np.append(pairs[free], anchors))
        votes = np.append(votes[free], weight)
    most = np.zeros(count)
    np.maximum.at(most, groups, votes)
    leading = np.flatnonzero(votes >= np.maximum(_LEAST_SHARE * most, _LEAST_VOTES)[groups])
    leading = leading[best(groups[leading], votes[leading], _MOST_LEADERS)]
    groups, codes = groups[leading], codes[leading]
    first, starts = np.full(count, NULL, np.int32), run_starts(groups)
    first[groups[starts]] = codes[starts]
    tied = totals(groups, votes[leading] >= _NEARLY * most[groups], count) > 1
    open_to = tuple(each | (anchored & (len(present) == 1)) for each in reversed(present))
    return Tally(groups, codes, first, sizes, tied, anchored, open_to)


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
