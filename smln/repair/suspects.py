"""Where the data shows a soft rule to be false.

Errors strike rows one by one. Exceptions that repeat within a group, fill a slice of the table, are as common as
chance would make them, or are vouched for by other rules, are how the world is.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.errors import Origin
from smln.repair.cells import NULL
from smln.repair.channel import Channel
from smln.repair.keys import distinct, joined, packed, totals, unpacked
from smln.repair.links import Link, Poll
from smln.repair.spelling import typos
from smln.repair.tally import Tally

_ENOUGH_EXCEPTIONS = 20
_NEARLY_ALL, _MOST, _MANY = 0.8, 0.5, 0.25  # shares of rows
_NO_BETTER_THAN_CHANCE = 0.1  # Cohen's kappa
_SEVERAL = 5
_SLICE_EVIDENCE, _GROUP_EVIDENCE = 20.0, 10.0  # nats
_SAME_TYPO = 0.05  # the chance that two typos of one value are alike
_RIVAL, _CLOSE_RIVAL = 0.2, 0.5  # of the leading value's rows
_NATIVE = 0.5  # of all the rows with a value
_MOST_SLICES = 20


@dataclass(frozen=True)
class Suspect:
    """A soft rule that the data shows to be false for one target field, so that it repairs nothing there."""

    origin: Origin
    field: int
    slice: tuple[int, int] | None  # (field, code) of the rows for which it is false; None for the whole table
    share: float  # of those rows that are exceptions


@dataclass(frozen=True)
class Sample:
    """The rows that test one target of a rule, with their likeliest keys and the values that they were read with."""

    rows: Ints
    groups: Ints
    codes: Ints
    expected: Ints

    @property
    def odd(self) -> Bools:
        return np.asarray(self.codes != self.expected)

    def take(self, kept: Bools) -> Sample:
        return Sample(self.rows[kept], self.groups[kept], self.codes[kept], self.expected[kept])


@dataclass(frozen=True)
class Inquiry:
    """One target on one side of a rule. `likeliest` has the codes of every field."""

    link: Link
    side: int
    poll: Poll
    tally: Tally
    groups: Ints  # each row's likeliest group
    channels: Sequence[Channel]
    likeliest: Sequence[Ints]
    exception: float  # the learned rate
    is_only_rule: bool  # no other rule has this target, to check it against

    @property
    def channel(self) -> Channel:
        return self.channels[self.poll.fields[self.side]]

    def findings(self) -> Iterator[tuple[Suspect, Ints]]:
        """Each finding, with the rows that it frees from the rule."""
        tally, codes = self.tally, self.channel.field.codes
        tested = (tally.anchored | (tally.sizes > 1.5)) & tally.open_to[self.side] & (tally.first >= 0)
        rows = np.flatnonzero(tested[self.groups] & (codes != NULL) & self.poll.bound[self.side])
        sample = Sample(rows, self.groups[rows], codes[rows], tally.first[self.groups[rows]])
        if sample.odd.sum() >= _ENOUGH_EXCEPTIONS and sample.odd.mean() >= _NEARLY_ALL:
            yield self._suspect(None, sample.odd), np.arange(len(codes))
            return
        if tally.anchored.any():  # a trusted cell is believed, however many others differ
            sample = sample.take(~tally.anchored[sample.groups])
        found: list[tuple[Suspect, Ints]] = []
        while len(found) < _MOST_SLICES and (where := self._false_slice(sample)):
            inside = self.likeliest[where[0]] == where[1]
            found.append((self._suspect(where, sample.odd[inside[sample.rows]]), np.flatnonzero(inside)))
            sample = sample.take(~inside[sample.rows])
        clusters = _clusters(sample, self.channel, strict=self.is_only_rule)
        if clusters.are_the_rule() or self._is_unconvincing(sample, clusters):
            yield self._suspect(None, sample.odd), np.flatnonzero(~tally.anchored[self.groups])
        else:
            yield from found
            yield from self._split_groups(sample, clusters)

    def _suspect(self, where: tuple[int, int] | None, odd: Bools) -> Suspect:
        return Suspect(self.link.rule.origin, self.poll.fields[self.side], where, float(odd.mean()))

    def _false_slice(self, sample: Sample) -> tuple[int, int] | None:
        """The largest set of rows with one value in another column that are nearly all exceptions."""
        odd, side = sample.take(sample.odd), self.link.sides[self.side]
        best, most = None, 0
        for field, channel in enumerate(self.channels):
            if channel.field.table != self.channel.field.table or field in (*side.keys, self.poll.fields[self.side]):
                continue
            values, size = self.likeliest[field][odd.rows] - NULL, len(channel.observed.counts) + 1
            counts = np.bincount(values, minlength=size)
            likely = counts * -np.log((len(odd.rows) + 1) / (len(sample.rows) + 1)) >= _SLICE_EVIDENCE
            likely[0] = False
            if likely.any():
                likely &= counts >= _NEARLY_ALL * np.bincount(self.likeliest[field][sample.rows] - NULL, minlength=size)
                likely &= _are_systematic(values, odd, size)
            if (counts * likely).max() > most:
                best, most = (field, int((counts * likely).argmax()) + NULL), (counts * likely).max()
        return best

    def _is_unconvincing(self, sample: Sample, clusters: _Clusters) -> bool:
        """Whether the exceptions are too many to be errors."""
        exceptions, rows = clusters.counts[~clusters.splits].sum(), len(sample.rows)
        if exceptions < _ENOUGH_EXCEPTIONS:
            return False
        if self.exception > self.channel.noise.other + self.channel.noise.typo:
            return True
        ordinary = clusters.counts[~clusters.near & (self.channel.observed.counts[clusters.codes] >= _SEVERAL)].sum()
        if self.is_only_rule and ordinary > _NEARLY_ALL * exceptions and ordinary > _MANY * rows:
            return True
        # No rule beats chance on a column of one value, but its exceptions are then strays or typos.
        common = exceptions > _MANY * rows or ordinary > _MOST * exceptions
        return bool(common) and _kappa(sample, clusters) < _NO_BETTER_THAN_CHANCE

    def _split_groups(self, sample: Sample, clusters: _Clusters) -> Iterator[tuple[Suspect, Ints]]:
        """Keys that have a second value too often for it to be an error."""
        keys = self.link.sides[self.side].keys
        split = distinct(clusters.groups[clusters.splits])
        if not keys or not len(split):
            return
        field = max(keys, key=lambda key: len(self.channels[key].observed.counts))
        values = self.likeliest[field][sample.rows]
        codes, order = distinct(values[np.isin(sample.groups, split)]), np.argsort(self.likeliest[field], kind="stable")
        shares = np.bincount(values, sample.odd)[codes] / np.bincount(values)[codes]
        owner, index = joined(self.likeliest[field][order], codes)
        rows = np.split(order[index], np.searchsorted(owner, np.arange(1, len(codes))))
        for code, share, mine in zip(codes.tolist(), shares.tolist(), rows, strict=True):
            yield Suspect(self.link.rule.origin, self.poll.fields[self.side], (field, code), share), mine


def _are_systematic(slices: Ints, odd: Sample, count: int) -> Bools:
    """Whether each slice's exceptions have many values in many groups, or many of them agree on one value."""
    groups = np.bincount(unpacked(distinct(packed(slices, odd.groups)))[0], minlength=count)
    pairs, copies = np.unique(packed(slices, odd.codes), return_counts=True)
    owners, agreed = unpacked(pairs)[0], np.zeros(count, np.int64)
    np.maximum.at(agreed, owners, copies)
    varied = np.minimum(groups, np.bincount(owners, minlength=count)) >= _SEVERAL
    return np.asarray(varied | (agreed >= np.maximum(_NEARLY_ALL * np.bincount(slices, minlength=count), 2 * _SEVERAL)))


@dataclass(frozen=True)
class _Clusters:
    """The exceptions that have the same group and value."""

    groups: Ints
    codes: Ints
    counts: Ints
    near: Bools  # the value could be a typo of the group's
    by_chance: Floats  # how many of the group's other exceptions would have the value, if all were errors
    suspicious: Bools  # a repeat would be hard to explain as a copied error or a common typo
    splits: Bools  # it is a second value of the group, beyond doubt

    def are_the_rule(self) -> bool:
        """Whether exceptions repeat within their groups far more often than errors would."""
        repeated = self.suspicious & (self.counts > 1)
        excess = (self.counts * (repeated + np.expm1(-self.by_chance) * self.suspicious)).sum()
        enough = excess >= _ENOUGH_EXCEPTIONS and len(distinct(self.groups[repeated])) >= _SEVERAL
        return bool(enough and excess > _MANY * self.counts.sum())


def _clusters(sample: Sample, channel: Channel, *, strict: bool) -> _Clusters:
    """With `strict`, any burst of exceptions counts against the rule, wherever else their value occurs."""
    odd = sample.take(sample.odd)
    pairs, example, counts = np.unique(packed(odd.groups, odd.codes), return_index=True, return_counts=True)
    (groups, codes), expected = unpacked(pairs), odd.expected[example]
    near = np.zeros(len(pairs), bool)
    near[typos(channel.field.values.texts, expected, codes).near] = True
    everywhere = np.bincount(sample.codes)[codes]
    near &= np.bincount(codes, counts)[codes] > _MOST * everywhere  # a value that is mostly right is no misspelling
    in_group = np.bincount(groups, counts)[groups]

    def share_elsewhere(given: Ints) -> Floats:
        same = np.unique(packed(given, codes), return_inverse=True)[1]
        return np.asarray(
            (np.bincount(same, counts)[same] - counts) / (np.bincount(given, counts)[given] - in_group + 1)
        )

    usual = channel.observed.shares[codes] - counts / channel.observed.total
    chance = np.max([share_elsewhere(expected), share_elsewhere(0 * expected), near * _SAME_TYPO], axis=0)
    chance = np.maximum(
        chance, np.maximum(usual, 1 / channel.observed.total) / (1.01 - channel.observed.shares[expected])
    )
    mean = np.maximum(in_group - 1, 1) * chance
    evidence = _excess(counts - 1, mean)
    leading = np.bincount(sample.groups)[groups] - in_group
    rival, close = counts >= _RIVAL * leading, counts >= _CLOSE_RIVAL * leading
    # A wrong value that is copied or filled in by default strikes in bursts too, but it is commoner elsewhere.
    native = counts >= _NATIVE * everywhere
    splits = (native & rival | close & ~near) & (counts >= _SEVERAL) & (evidence > _GROUP_EVIDENCE)
    if strict:
        sizes = leading + in_group
        rate = (len(odd.rows) - in_group + 1) / (len(sample.rows) - sizes + 2)
        splits |= ~near & (counts >= _SEVERAL) & (_excess(counts, sizes * rate) > _GROUP_EVIDENCE) & rival
    return _Clusters(groups, codes, counts, near, mean, native & rival | (native | strict) & ~near, splits)


def _excess(counts: Ints, means: Floats) -> Floats:
    """The evidence in nats that each count is too high for a Poisson variable with that mean."""
    return np.where(counts > means, counts * np.log(np.maximum(counts, 1) / means) - counts + means, 0)


def _kappa(sample: Sample, clusters: _Clusters) -> float:
    """How far the chance that a row agrees with another of its group lies from that for any row, towards 1."""
    sizes = np.bincount(sample.groups)
    usual = sizes - totals(clusters.groups, clusters.counts.astype(float), len(sizes))
    pairs = usual * (usual - 1) + totals(clusters.groups, clusters.counts * (clusters.counts - 1.0), len(sizes))
    within = (pairs / np.maximum(sizes - 1, 1)).sum() / max(sizes[sizes > 1].sum(), 1)
    chance = ((np.bincount(sample.codes) / len(sample.codes)) ** 2).sum()
    return float((within - chance) / max(1 - chance, 1 / len(sample.codes)))
