"""From the options of `@spatial` and the evidence to a score for each slot."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.check.typed import Spatial
from smln.space.pull.features import Features, Voice, show_length
from smln.space.pull.fit import agreement, best_range, fit_weights, in_batches
from smln.space.pull.sources import Field, Reach, Sources

_LABEL_RANGES = (0.25, 0.5, 1.0, 2.0, 4.0, 8.0)  # in spacings
_BELIEF_RANGES = (0.25, 1.0, 4.0)
_LEAST_NEIGHBOURS, _MOST_NEIGHBOURS = 40, 200
_ALL_NEIGHBOURS = 10_000_000  # of all the labels together; past this, each place looks at fewer
_LEAST_BELIEF = 1e-9


class NoSpacing(Exception):
    """A range must be learned, and no two sources lie apart."""


@dataclass(frozen=True)
class Known:
    """What is known of a field. Beliefs are the probabilities that the other rules give, without any of its labels."""

    field: Field
    labelled: Bools  # of each variable
    chosen: Bools  # of each slot
    informed: Bools  # of each variable: whether another rule says something of it in particular
    coupled: Bools  # of each variable: whether a rule joins it to another
    beliefs: Floats  # of each slot


@dataclass(frozen=True)
class Pull:
    """All that is learned."""

    spacing: float  # 0 if no length is needed
    neighbours: int
    shared_places: bool
    informed: bool
    rates: Floats  # of each class
    weights: Floats  # of the features; under a fixed weight, just the range


class Surroundings:
    """Learns a `Pull`, and applies one."""

    def __init__(self, known: Known, options: Spatial, metres: bool, threads: int) -> None:
        self._known, self._options, self._metres, self._threads = known, options, metres, threads
        self.labels = Sources(known.field, known.labelled, known.chosen * 1.0)
        # Learned weights treat labelled and unknown neighbours alike, so that labels are fair examples for the rest.
        speaking = known.informed if options.weight is None else known.informed & ~known.labelled
        self._beliefs = Sources(known.field, speaking, known.beliefs)
        self._decays = options.decay != "none" and bool(options.decay or options.range or not options.touching)

    def without(self, variables: Bools) -> Surroundings:
        """The same with these variables' labels hidden."""
        known = replace(self._known, labelled=self._known.labelled & ~variables)
        return Surroundings(known, self._options, self._metres, self._threads)

    def _voice(self, sources: Sources, most: int, ranges: Sequence[float]) -> Voice:
        options = self._options
        limit = options.neighbours or (None if options.radius or options.touching else most)
        reach = Reach(limit, options.radius, options.touching)
        return Voice(sources, reach, tuple(ranges), options.decay == "gaussian")

    def _ranges(self, spacing: float, multiples: Sequence[float]) -> list[float]:
        if self._decays and not self._options.range:
            return [spacing * each for each in multiples]
        return [self._options.range or math.inf]

    def _features(self, pull: Pull) -> Features:
        options, ranges = self._options, self._ranges(pull.spacing, _LABEL_RANGES)
        labels = self._voice(self.labels, pull.neighbours, [0.0] * pull.shared_places + ranges)
        beliefs = self._voice(self._beliefs, pull.neighbours // 2, self._ranges(pull.spacing, _BELIEF_RANGES))
        spacing = None if options.touching else pull.spacing
        kriging = not (options.decay or options.range)
        return Features(labels, beliefs if pull.informed else None, pull.rates, spacing, kriging, self._metres)

    def _plain(self, pull: Pull, ranges: Sequence[float]) -> list[Voice]:
        return [self._voice(sources, pull.neighbours, ranges) for sources in (self.labels, self._beliefs)]

    def learn(self) -> Pull:
        """Raises `NoSpacing`. Without a fixed weight there must be a label."""
        known, weight, labels = self._known, self._options.weight, self.labels
        spacing = labels.spacing() or (None if weight is None else self._beliefs.spacing()) or self._options.radius
        if not spacing and self._decays and not self._options.range:
            raise NoSpacing
        neighbours = int(np.clip(_ALL_NEIGHBOURS // max(len(labels), 1), _LEAST_NEIGHBOURS, _MOST_NEIGHBOURS))
        rates = (labels.totals + 1) / (labels.totals + 1).sum()
        shared, informed = bool((labels.voices > 1).any()), len(self._beliefs) > 0
        pull = Pull(spacing or 0.0, neighbours, shared, informed, rates, np.zeros(0))
        scores = np.log(np.maximum(known.beliefs, _LEAST_BELIEF))
        if weight is None:
            return replace(pull, weights=fit_weights(self._features(pull), known.chosen, scores, self._threads))
        ranges = self._ranges(pull.spacing, _LABEL_RANGES if len(labels) > 1 else [1.0])
        if len(ranges) > 1:
            ranges = [best_range(self._plain(pull, ranges), weight, known.chosen, scores, self._threads)]
        return replace(pull, weights=np.array(ranges))

    def readable(self, pull: Pull) -> dict[tuple[str, ...], float]:
        """Raises `ValueError` if the weights are not those of these options."""
        if self._options.weight is None:
            features = self._features(pull)
            return features.readable(pull.weights.reshape(len(features.terms)))
        length = pull.weights.item()
        return {(f"range {show_length(length, self._metres)}",) if math.isfinite(length) else (): self._options.weight}

    def scores(self, pull: Pull) -> Floats:
        """For each slot. A label has no part in its own variable's score."""
        if (weight := self._options.weight) is not None:
            voices = self._plain(pull, pull.weights.tolist())
            return self._everywhere(lambda variables: weight * agreement(voices, variables)[:, 0], voices)
        features = self._features(pull)
        voices = [voice for voice in (features.labels, features.beliefs) if voice]
        scores = self._everywhere(lambda variables: features.of(variables) @ pull.weights, voices)
        field = self._known.field
        nowhere = np.repeat(field.places < 0, field.sizes)
        return np.where(nowhere, pull.weights[-1] * np.log(pull.rates[field.classes]), scores)

    def _everywhere(self, score: Callable[[Ints], Floats], voices: Sequence[Voice]) -> Floats:
        field = self._known.field
        # In order of place, successive searches touch the same parts of the tree.
        variables = np.argsort(field.places, kind="stable")[np.count_nonzero(field.places < 0) :]
        batches = in_batches(lambda batch: score(variables[batch]), variables, voices, self._threads)
        scores = np.zeros(field.starts[-1])
        scores[field.slots_of(variables)] = np.concatenate([np.zeros(0), *batches])
        return scores
