"""The strength of the prior on rules with many weights, chosen on held-out labels."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from smln.arrays import Bools, Floats
from smln.learn.likelihood import folds
from smln.learn.model import Model
from smln.learn.optimise import Loss
from smln.learn.prior import WEAK_DEVIATION, Prior

Split: TypeAlias = Callable[[Bools], tuple[Loss, Loss]]  # held-out variables to the losses without them and on them

_FOLDS = 5
_ENOUGH_HELD_OUT = 4000  # labels; further folds are used until there are this many
_DEVIATIONS = WEAK_DEVIATION / 2.0 ** np.arange(7, -1, -1)
_ROUGH_NATS = 0.05


def _bottom(losses: list[float]) -> float:
    """Where a parabola through the least loss and its neighbours is lowest, as a fractional index."""
    best = int(np.argmin(losses))
    if not 0 < best < len(losses) - 1:
        return best
    before, least, after = losses[best - 1 : best + 2]
    return best + (before - after) / (2 * (before + after - 2 * least))


def tune(model: Model, prior: Prior, split: Split, start: Floats, random: np.random.Generator) -> tuple[Prior, Floats]:
    """Weakens the prior until held-out labels are predicted worse. Returns it, with standard weights to start from."""
    labels = int(np.count_nonzero(model.labelled))
    if labels < _FOLDS:
        return prior, start
    fold = folds(model, _FOLDS, random)
    trials = [split(fold == each) for each in range(min(_FOLDS, -(-_ENOUGH_HELD_OUT * _FOLDS // labels)))]
    points: list[Floats] = [np.zeros(model.size)] * len(trials)
    firsts: list[Floats] = []
    losses: list[float] = []
    for deviation in _DEVIATIONS:
        trying = replace(prior, deviation=deviation)
        # `start` is added each time, because a strong prior restores the symmetry that it is there to break.
        pairs = zip(trials, points, strict=True)
        points = [trying.fit(training, point + start, _ROUGH_NATS).point for (training, _), point in pairs]
        losses.append(sum(held(prior.basis(point))[0] for (_, held), point in zip(trials, points, strict=True)))
        firsts.append(points[0])
        if losses[-1] > min(losses) + 1:
            break
    best = _bottom(losses)
    return replace(prior, deviation=_DEVIATIONS[0] * 2.0**best), firsts[round(best)] + start
