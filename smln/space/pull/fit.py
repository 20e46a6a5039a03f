"""The weights of the pull, from how well each label is predicted by the others."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from smln.arrays import Bools, Floats, Ints, owners, starts_of
from smln.learn.conditionals import Conditionals
from smln.learn.optimise import minimise
from smln.space.pull.features import Features, Voice
from smln.space.pull.sources import spread_evenly

_GAPS = np.array([1.0, 2.0, 4.0, 8.0])  # in spacings
_MOST_SLOTS = 40_000  # of the labels that are learned from; a few dozen weights need no more
_FEW_LABELS = 1000  # up to here each label meets every gap
_ENTRIES = 200_000  # in one batch
_OTHERS_DEVIATION = 0.5
_NATS = 1e-8


def in_batches(
    compute: Callable[[Ints], Floats], variables: Ints, voices: Sequence[Voice], threads: int
) -> Iterator[Floats]:
    """Calls `compute` on runs of indices into `variables`, each with a bounded number of neighbours."""
    entries = voices[0].sources.field.sizes[variables] + sum(v.sources.crowds(variables, v.reach) for v in voices)
    cuts = np.flatnonzero(np.diff(np.cumsum(entries) // _ENTRIES)) + 1
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(compute, np.split(np.arange(len(variables)), cuts) if len(variables) else [])


def _examples(labels: Voice) -> Ints:
    field = labels.sources.field
    variables = np.flatnonzero(labels.sources.speaking)
    return variables[spread_evenly(len(variables), max(_FEW_LABELS, int(_MOST_SLOTS / field.sizes[variables].mean())))]


def _choices(rows: Floats, offsets: Floats, sizes: Ints, chosen: Bools) -> Conditionals:
    """From a row and an offset for each slot."""
    owner = owners(sizes - 1)
    actual = np.flatnonzero(chosen)[owner]
    return Conditionals(rows[~chosen] - rows[actual], offsets[~chosen] - offsets[actual], starts_of(sizes - 1), owner)


def fit_weights(features: Features, chosen: Bools, scores: Floats, threads: int) -> Floats:
    """`scores` are what the other rules give each slot. They are rescaled too, since the pull does some of their work.

    Each label is an example twice: among all the others, and in a gap, which shows how to predict far from any label.
    """
    field, variables = features.labels.sources.field, _examples(features.labels)
    voices = [voice for voice in (features.labels, features.beliefs) if voice]

    def rows_in(gaps: Floats | None) -> Floats:
        def rows(batch: Ints) -> Floats:
            return features.of(variables[batch], None if gaps is None else gaps[batch])

        return np.concatenate(list(in_batches(rows, variables, voices, threads)))

    tables, rounds = [rows_in(None)], 1
    if features.spacing:
        rounds = len(_GAPS) if len(variables) <= _FEW_LABELS else 1
        gaps = (np.resize(np.roll(_GAPS, turn), len(variables)) * features.spacing for turn in range(rounds))
        # On a lattice many distances equal a gap, and rounding must not decide which are hidden.
        tables = tables * rounds + [rows_in(each * (1 + 1e-6)) for each in gaps]
    if 0 in features.labels.ranges:  # a place that is asked about need not share its labels' repeats
        tables += [rows_in(np.zeros(len(variables)))] * rounds
    slots, terms = np.tile(field.slots_of(variables), len(tables)), features.terms
    table = np.column_stack([np.concatenate(tables), scores[slots]])
    means = np.array([*(term.mean for term in terms), 1])
    deviations = np.array([*(term.deviation for term in terms), _OTHERS_DEVIATION])
    sizes = np.tile(field.sizes[variables], len(tables))
    choices = _choices(table * deviations, table @ means, sizes, chosen[slots])
    return np.asarray(means + deviations * _most_probable(choices, rounds))[:-1]


def _most_probable(choices: Conditionals, repeats: int) -> Floats:
    """Under a standard normal prior, where each example is there `repeats` times."""
    size = choices.rows.shape[1]
    curvature = choices.curvature(choices.even_probabilities(), np.arange(size)) / repeats + np.eye(size)
    rounding = np.linalg.inv(np.linalg.cholesky(curvature)).T

    def loss(point: Floats) -> tuple[float, Floats]:
        weights = rounding @ point
        value, gradient = choices.loss(weights)
        return value / repeats + float(weights @ weights) / 2, (gradient / repeats + weights) @ rounding

    return np.asarray(rounding @ minimise(loss, np.zeros(size), _NATS).point)


def agreement(voices: Sequence[Voice], variables: Ints) -> Floats:
    """A row for each slot, with the votes for its class at each range."""
    heard = ([votes for votes, _ in v.heard(v.sources.around(variables, v.reach))] for v in voices)
    return np.asarray(sum(np.column_stack(each) for each in heard))


def best_range(voices: Sequence[Voice], weight: float, chosen: Bools, scores: Floats, threads: int) -> float:
    """Of the first voice's ranges, the one under which a fixed weight predicts the labels best."""
    field, variables = voices[0].sources.field, _examples(voices[0])
    votes = in_batches(lambda batch: agreement(voices, variables[batch]), variables, voices, threads)
    slots, ranges = field.slots_of(variables), voices[0].ranges
    choices = _choices(np.concatenate(list(votes)), scores[slots], field.sizes[variables], chosen[slots])
    return ranges[int(np.argmin([choices.loss(weights)[0] for weights in weight * np.eye(len(ranges))]))]
