"""Learning in which close variables count for more: equation 1 of the SMLN paper (Sabek and Mokbel).

The paper multiplies each factor's gradient step by its inverse mean distance. Such steps come to rest where the
gradient, with each factor's part so multiplied, is zero. That point is found here directly, so there is no step size.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from smln.arrays import Floats
from smln.backends.moments import Moments
from smln.graph.blocks import FactorGraph
from smln.learn import methods
from smln.learn.conditionals import conditionals
from smln.learn.likelihood import SourceMaker, bethe_source, folds, surprise
from smln.learn.linear import Linear, linear
from smln.learn.model import Emphasis, Model, best_world, model_of, tags_of
from smln.learn.optimise import Loss

_ROUNDS = 30
_NATS = 1e-6
_Gradient = Callable[[Floats], Floats]


@dataclass(frozen=True)
class _Emphasised(Linear):
    """Scores worlds as usual, but takes the mean of other statistics."""

    counted: Linear

    def expected(self, moments: Moments) -> Floats:
        return self.counted.expected(moments)


def _emphasised(graph: FactorGraph, model: Model, emphasis: Emphasis) -> Model:
    """The same terms in the same units, each times its factor's emphasis."""
    rules = list(graph.rules)
    for index, factors in emphasis.items():
        features = rules[index].features
        rules[index] = replace(rules[index], features=factors if features is None else features * factors)
    other = model_of(replace(graph, rules=tuple(rules)))
    ratios = other.units / model.units
    return replace(model, learned=tuple(t.with_weights(t.weights * ratios[tags_of(t)]) for t in other.learned))


def _local(model: Model, counted: Model) -> tuple[Loss, _Gradient]:
    world = best_world(model.space, model.allowed * 1.0)
    plain, rows = conditionals(model, world, hard=True), conditionals(counted, world, hard=True).rows
    return plain.loss, lambda weights: rows.T @ plain.probabilities(weights)


def _summed_out(model: Model, counted: Model, source: SourceMaker, seed: int) -> tuple[Loss, _Gradient]:
    """Each half of the labels given the other half."""
    half = folds(model, 2, np.random.default_rng([seed, 2]))
    hidings = [np.zeros(len(half), bool), half == 0, half == 1]
    plain = [linear(model.hiding(each)) for each in hidings]
    others = [
        _Emphasised(scores.reduction, scores.problem, scores.base, scores.matrix, scores.constant, linear(hidden))
        for scores, hidden in zip(plain, map(counted.hiding, hidings), strict=True)
    ]
    emphasised = surprise(others[0], others[1:], source)
    return surprise(plain[0], plain[1:], source), lambda weights: emphasised(weights)[1]


def _tilted(loss: Loss, tilt: Floats, weights: Floats) -> tuple[float, Floats]:
    value, gradient = loss(weights)
    return value + float(tilt @ weights), gradient + tilt


def fit(graph: FactorGraph, model: Model, emphasis: Emphasis, options: methods.Options) -> methods.Fit:
    """Each round minimises the plain loss, tilted so that its gradient at the last point is the emphasised one."""
    start = methods.fit(model, "pseudolikelihood", replace(options, errors=False))
    counted, prior, point = _emphasised(graph, model, emphasis), start.prior, start.point
    source = None if model.complete else methods.source_for(model)
    loss, gradient = _summed_out(model, counted, source, options.seed) if source else _local(model, counted)
    enough = methods.BETHE_NATS if source is bethe_source else _NATS
    for _ in range(_ROUNDS):
        weights = prior.basis(point)
        value, slope = loss(weights)
        tilt = gradient(weights) - slope
        before = value + tilt @ weights + prior.precisions @ np.square(point) / 2
        found = prior.fit(partial(_tilted, loss, tilt), point, enough / 10)
        point = found.point
        if before - found.value < enough:
            return methods.Fit("locality", prior, point, True)
    return methods.Fit("locality", prior, point, False)
