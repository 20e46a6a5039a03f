"""Candidates: a group's values for its rows, other keys for rows that suit another group, and near words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from smln.arrays import Bools, Floats, Ints, ranges
from smln.repair.cells import NULL, UNSEEN, Offers
from smln.repair.channel import Channel
from smln.repair.keys import best, distinct, joined, numbered, packed, run_starts, totals, unpacked
from smln.repair.links import NOWHERE
from smln.repair.spelling import USUAL_SLIPS, neighbours, typos
from smln.repair.states import Hinted, Runs
from smln.repair.tally import Tally
from smln.repair.wiring import Wiring

_AJAR = 0.01  # the least chance of a gate through which values are offered
_MOST_MATCHES, _MOST_KEYS, _MOST_WORDS = 12, 4, 10
_MARGIN = 6.0  # nats behind the best by which a key is still worth a closer look
_ERROR = float(np.log(0.02))
_ALONE, _SMALL_GROUP = 1.5, 2.5  # expected rows
_MOST_EVIDENCE = 30.0
_IDENTIFYING, _MOSTLY = 0.9, 0.75
_DWARFED = 0.02  # of the largest group with the same value; a common key's typos come up again and again
_ODDER = 10.0


def word_offers(field: int, channel: Channel) -> Offers:
    """For a @vocabulary field: near values that are commoner, or no rarer and far more ordinary in spelling."""
    values, counts, spelling = channel.field.values, channel.observed.counts, channel.observed.spelling
    words = np.lexsort((-spelling, -counts))
    codes, words = neighbours(values.texts, words[(values.fits & (counts > 0))[words]])
    better = counts[words] + (spelling[words] > _ODDER * spelling[codes]) > counts[codes]
    codes, words = codes[better], words[better]
    near = typos(values.texts, words, codes)
    kept = near.near[best(codes[near.near], near.chances(USUAL_SLIPS) * counts[words[near.near]], _MOST_WORDS)]
    rows, index = joined(codes[kept], channel.field.codes)
    return Offers(field, rows, words[kept][index])


def rule_offers(
    wiring: Wiring, tallies: Sequence[Tally], channels: Sequence[Channel], chances: Sequence[Floats]
) -> Iterator[Offers]:
    for side, gates in enumerate(wiring.gates):
        view = _View(wiring, side, tallies, channels)
        ajar = gates.moving[gates.rows] & (gates.chances(chances) > _AJAR)
        rows, groups = [gates.rows[ajar]], [gates.groups[ajar]]
        for position, field in enumerate(wiring.link.sides[side].keys):
            if channels[field].field.changeable:
                movers, destinations, strays = view.moves(position)
                yield Offers(field, movers, wiring.link.keys[destinations, position])
                yield Offers(field, strays, np.full(len(strays), UNSEEN))
                yield from view.twins(field, movers, destinations)
                rows.append(movers)
                groups.append(destinations)
        for target in range(len(tallies)):
            yield view.values(target, np.concatenate(rows), np.concatenate(groups))


@dataclass(frozen=True, eq=False)
class _View:
    """One side of one rule."""

    wiring: Wiring
    side: int
    tallies: Sequence[Tally]
    channels: Sequence[Channel]

    @property
    def _home(self) -> Ints:
        return self.wiring.link.homes[self.side]

    def _channel(self, target: int) -> Channel:
        return self.channels[self.wiring.link.sides[self.side].targets[target]]

    def _bound(self, target: int) -> Bools:
        return self.wiring.link.polls[target].bound[self.side]

    def _first(self, target: int) -> Ints:
        return self.tallies[target].expected(self.side)

    def values(self, target: int, rows: Ints, groups: Ints) -> Offers:
        """The leading values of each row's own group, and of these other groups for these rows."""
        tally, codes, first = self.tallies[target], self._channel(target).field.codes, self._first(target)
        first[np.bincount(tally.groups, minlength=len(first)) > 1] = UNSEEN  # differs from every cell
        at_home = np.flatnonzero(first[self._home] != codes)
        rows, groups = np.append(rows, at_home), np.append(groups, self._home[at_home])
        asked = self._bound(target)[rows] & tally.open_to[self.side][groups] & (first[groups] != codes[rows])
        starts = np.append(0, np.cumsum(np.bincount(tally.groups, minlength=len(first))))
        rows, groups = rows[asked], groups[asked]
        sizes = np.diff(starts)[groups]
        field = self.wiring.link.sides[self.side].targets[target]
        return Offers(field, np.repeat(rows, sizes), tally.codes[ranges(starts[groups], sizes)])

    @cached_property
    def _dissent(self) -> list[Bools]:
        return [
            tally.dissent(self.side, self._home, self._channel(target).field.codes) & self._bound(target)
            for target, tally in enumerate(self.tallies)
        ]

    @cached_property
    def _sizes(self) -> Floats:
        return np.asarray(np.max([tally.sizes for tally in self.tallies], axis=0))

    @cached_property
    def _lonely(self) -> Bools:
        """Rows of small groups, if the rule is broken somewhere and a target tells its groups apart.

        Where groups often share their values, as zip codes share a city, a rare key is no sign of a typo.
        """
        disputed = any(poll.disputed for poll in self.wiring.link.polls)
        telling = [tally for tally in self.tallies if disputed and _identifies(tally)]
        if not telling:
            return np.zeros(len(self._home), bool)
        small = (self._sizes < _SMALL_GROUP) | np.any([_dwarfed(tally) for tally in telling], axis=0)
        anchored = np.any([tally.anchored for tally in self.tallies], axis=0)
        return np.asarray((small & ~anchored)[self._home] & (self._home != NOWHERE))

    def _suitability(self, rows: Ints, groups: Ints) -> Floats:
        """Roughly, the log of how much likelier each row's targets are in the group than in a new one."""
        scores, at_home = np.zeros(len(rows)), groups == self._home[rows]
        for target, tally in enumerate(self.tallies):
            channel, first = self._channel(target), self._first(target)[groups]
            codes = channel.field.codes[rows]
            heard = (first >= 0) & (codes >= 0) & self._bound(target)[rows]
            heard &= tally.anchored[groups] | (tally.sizes[groups] - at_home > 0.5)
            agrees = (first == codes) & ~(at_home & tally.tied[groups])
            scores += heard * np.where(agrees, -np.log(channel.true.shares[codes]), _ERROR)
        return scores

    def moves(self, position: int) -> tuple[Ints, Ints, Ints]:
        """Rows and the groups that a change to this key would put them in; and rows that may belong in none."""
        channel = self.channels[self.wiring.link.sides[self.side].keys[position]]
        codes, dissenting = channel.field.codes, np.any(self._dissent, axis=0)
        suspects = np.flatnonzero(dissenting | self._lonely | (codes == NULL))
        index, groups = self._matches(position, suspects, (self._lonely | (codes == NULL))[suspects])
        rows, at_home = suspects[index], self._suitability(suspects, self._home[suspects])
        near = typos(channel.field.values.texts, self.wiring.link.keys[groups, position], codes[rows])
        likelihood = (dissenting[rows] | (codes[rows] == NULL)).astype(np.float64)
        bigger = self._sizes[groups] > self._sizes[self._home[rows]]
        bigger |= np.any([tally.anchored[groups] for tally in self.tallies], axis=0)
        as_typo = near.chances(USUAL_SLIPS) / channel.observed.shares[codes[rows[near.near]]]
        likelihood[near.near] += as_typo * (bigger | dissenting[rows])[near.near]
        weights = likelihood * np.maximum(self._sizes[groups], 1) / len(codes)
        with np.errstate(divide="ignore"):
            scores = self._suitability(rows, groups) + np.log(weights) + _ERROR * (codes[rows] != NULL)
        top = at_home.copy()
        np.maximum.at(top, index, scores)
        viable = np.flatnonzero(scores > top[index] - _MARGIN)
        viable = viable[best(index[viable], scores[viable], _MOST_KEYS)]
        return rows[viable], groups[viable], suspects[dissenting[suspects] & (at_home - _MARGIN < _ERROR)]

    def twins(self, field: int, movers: Ints, groups: Ints) -> Iterator[Hinted]:
        """Evidence that rows which suit these groups have a new key that shares some targets, as others do.

        Without it, targets that go together, such as a city and its state, would each count against a new key.
        """
        surprise, sharing = np.zeros(len(movers)), np.ones(len(movers))
        for target, tally in enumerate(self.tallies):
            channel = self._channel(target)
            values = tally.first[(tally.first >= 0) & (tally.sizes > _ALONE) & ~_dwarfed(tally)]
            codes = channel.field.codes[movers]
            agrees = (codes == tally.first[groups]) & (codes >= 0)
            surprise -= agrees * np.log(channel.true.shares[codes])
            sharing[agrees] = np.minimum(sharing[agrees], (len(values) - len(distinct(values))) / (len(values) + 1))
        rows, index = np.unique(movers, return_inverse=True)
        lifts = sharing * np.exp(np.minimum(surprise, _MOST_EVIDENCE)) / max((self._sizes > 0).sum(), 1)
        evidence = np.log1p(totals(index, lifts, len(rows)))
        yield Hinted(field, rows, np.full(len(rows), UNSEEN), evidence)
        alone = (self._sizes[self._home[rows]] < _ALONE) & (self._home[rows] != NOWHERE)
        yield Hinted(field, rows[alone], self.channels[field].field.codes[rows[alone]], evidence[alone])

    def _matches(self, position: int, suspects: Ints, adrift: Bools) -> tuple[Ints, Ints]:
        """Indices into `suspects`, with groups that have one of the row's values, and its other keys."""
        side, keys = self.wiring.link.sides[self.side], self.wiring.link.keys
        others = [
            np.append(keys[:, place], self.channels[field].field.codes[suspects])
            for place, field in enumerate(side.keys)
            if place != position
        ]
        of_group, of_row = np.split(numbered(others, len(keys) + len(suspects)), [len(keys)])
        eligible = np.ones(len(suspects), bool)
        for field, code in side.constants:
            eligible &= self.channels[field].field.codes[suspects] == code
        matches = [np.zeros(0, np.int64)]
        for target, dissent in enumerate(self._dissent):
            first, codes = self._first(target)[: len(keys)], self._channel(target).field.codes[suspects]
            groups = np.flatnonzero(first >= 0)
            entries = packed(of_group[groups], first[groups])
            order, sizes = np.argsort(entries), np.maximum(self._sizes[groups], 1)
            alike = Runs(np.cumsum(run_starts(entries[order])) - 1)
            largest = np.maximum.reduceat(sizes[order], alike.starts[:-1])
            if others and largest.sum() < _MOSTLY * sizes.sum():
                continue  # the other keys explain the value, and it leaves this one open
            order = order[sizes[order] * _MOST_MATCHES >= alike.sums(sizes[order])[alike.owner]]
            asking = np.flatnonzero((adrift | dissent[suspects]) & eligible & self._bound(target)[suspects])
            index, entry = joined(entries[order], packed(of_row[asking], codes[asking]))
            matches.append(packed(asking[index], groups[order[entry]]))
        index, groups = unpacked(distinct(np.concatenate(matches)))
        away = groups != self._home[suspects[index]]
        return index[away], groups[away]


def _largest(tally: Tally) -> Floats:
    """For each value, the size of the largest group that it leads. The last entry, for NULL, is 0."""
    led, largest = tally.first >= 0, np.zeros(tally.first.max() + 2)
    np.maximum.at(largest, tally.first[led], tally.sizes[led])
    return largest


def _dwarfed(tally: Tally) -> Bools:
    return np.asarray((tally.sizes < _DWARFED * _largest(tally)[tally.first]) & ~tally.anchored)


def _identifies(tally: Tally) -> bool:
    """Whether nearly every well-attested group has a value of its own, and few rows are in other groups with it."""
    values = tally.first[(tally.first >= 0) & (tally.anchored | (tally.sizes > _SMALL_GROUP)) & ~_dwarfed(tally)]
    if (np.bincount(values) == 1).sum() < _IDENTIFYING * (len(values) + 1):
        return False
    return bool(_largest(tally).sum() >= _MOSTLY * tally.sizes.sum())
