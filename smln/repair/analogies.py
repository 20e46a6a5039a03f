"""Key tuples that no row has yet.

A row that disagrees with its group may have a wrong flag or category in its key, and be the only row of its true
group. No witness can say so, and merely escaping the rule is no reason for a change. But rows that are alike in some
other column can: the row's targets may be just what they have under the other category, and not under its own.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from smln.arrays import Ints
from smln.repair.channel import Channel
from smln.repair.keys import numbered
from smln.repair.links import Link
from smln.repair.states import Hinted
from smln.repair.tally import Tally

_MOST_CATEGORIES = 8
_USUAL = 0.5  # the least share of the like rows that have the row's targets
_LIKELIER = 2.0
_PRIOR_ROWS = 5


def analogies(link: Link, tallies: Sequence[Tally], channels: Sequence[Channel]) -> Iterator[Hinted]:
    """Each offer's evidence is how much likelier the row's targets are than in any new group."""
    if len(link.sides) > 1 or len(link.sides[0].keys) < 2:
        return
    side = link.sides[0]
    dissent = [
        tally.dissent(0, link.homes[0], channels[poll.fields[0]].field.codes) & poll.bound[0]
        for poll, tally in zip(link.polls, tallies, strict=True)
    ]
    rows = np.flatnonzero(np.any(dissent, axis=0))
    for position, field in enumerate(side.keys):
        if len(rows) and len(channels[field].observed.counts) <= _MOST_CATEGORIES:
            yield _for_key(link, position, rows, channels)


def _for_key(link: Link, position: int, rows: Ints, channels: Sequence[Channel]) -> Hinted:
    side = link.sides[0]
    key = channels[side.keys[position]].field
    count, ruled = len(key.values.texts), (*side.keys, *side.targets)
    targets = [channels[field].field.codes for field in side.targets]
    pattern = numbered(targets, len(key.codes))
    contexts = [
        channel.field.codes
        for field, channel in enumerate(channels)
        if channel.field.table == key.table and field not in ruled
    ]
    likelihood = np.zeros((len(rows), count))
    for context in (np.zeros(len(key.codes), np.int32), *contexts):
        alike = _by_category(context + 1, key.codes, rows, count)
        same = _by_category(numbered([context, pattern], len(context)), key.codes, rows, count)
        shares = same / (alike + _PRIOR_ROWS)
        telling = (shares > _USUAL) & (shares > _LIKELIER * shares[np.arange(len(rows)), key.codes[rows], None])
        likelihood = np.maximum(likelihood, shares * telling)
    index, codes = likelihood.nonzero()
    keys = link.keys[link.homes[0][rows[index]]]
    keys[:, position] = codes
    new = link.groups_of(keys)[0] >= len(link.keys)
    index, codes = index[new], codes[new]
    by_chance = sum(
        np.log(channels[field].true.shares[each[rows[index]]])
        for field, each in zip(side.targets, targets, strict=True)
    )
    return Hinted(side.keys[position], rows[index], codes, np.log(likelihood[index, codes]) - by_chance)


def _by_category(kinds: Ints, categories: Ints, rows: Ints, count: int) -> Ints:
    """For each of `rows`, how many rows of its kind are in each category."""
    table = np.bincount(
        kinds.astype(np.int64) * (count + 1) + categories + 1, minlength=(kinds.max() + 1) * (count + 1)
    )
    return table.reshape(-1, count + 1)[kinds[rows], 1:]
