"""Many weights on single variables, such as one for each word, beside rules that join partly labelled variables.

Fitted together, the many weights see only the labels that the neighbours fail to explain, and then predict poorly where
the neighbours are unlabelled. So they are fitted alone, and each such rule is *pooled* into one feature, whose weight
is fitted with the other rules. A label's feature comes from a fit that left it out. A second round also learns from
what the first inferred for the unlabelled variables.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from smln.arrays import Bools, Floats, Ints, starts_of
from smln.backends.gibbs.moments import SampledMoments
from smln.graph.problem import Terms
from smln.learn.conditionals import Conditionals, conditionals
from smln.learn.linear import linear
from smln.learn.model import Model, best_world, tags_of
from smln.learn.optimise import Loss
from smln.learn.prior import Prior, prior_for
from smln.learn.tuning import tune

_FOLDS = 4
_CHAINS = 4
_SWEEPS = 30
_COMPLETIONS = 4  # times that the unlabelled variables are drawn afresh
_NATS = 0.02


def _losses(worlds: list[Conditionals], counted: Bools, held: Bools) -> tuple[Loss, Loss]:
    return partial(_mean_loss, worlds, counted & ~held), partial(_mean_loss, worlds, counted & held)


def _mean_loss(worlds: list[Conditionals], counted: Bools, weights: Floats) -> tuple[float, Floats]:
    values, gradients = zip(*(world.loss(weights, counted) for world in worlds), strict=True)
    return float(np.mean(values)), np.mean(gradients, axis=0)


def _tuned(model: Model, prior: Prior, worlds: list[Conditionals], random: np.random.Generator) -> Prior:
    """Twice as tight as held-out labels ask. They judge one piece alone, but its noise is spread over the graph."""
    found, _ = tune(model, prior, partial(_losses, worlds, model.labelled), np.zeros(model.size), random)
    return replace(found, deviation=found.deviation / 2)


def _pooled(model: Model, pooled: Bools, fits: Floats, fit_of_slot: Ints) -> Model:
    """The model with one weight for each pooled rule, which multiplies the rule's score under one of the `fits`."""
    counts = np.diff(model.starts)
    starts, learned = starts_of(np.where(pooled, 1, counts)), []
    for terms in model.learned:
        rule, tags = model.rule_of(terms), tags_of(terms)
        if pooled[rule]:
            slots = terms.literals[:, 0]
            scores = np.bincount(slots, terms.weights * fits[fit_of_slot[slots], tags]).astype(np.float64)
            scored = np.flatnonzero(scores).astype(np.int32)
            learned.append(Terms(scored[:, None], scores[scored], np.full(len(scored), starts[rule], np.int32)))
        else:
            learned.append(replace(terms, tags=(tags + (starts[rule] - model.starts[rule])).astype(np.int32)))
    kept = ~np.repeat(pooled, counts)
    kept[model.starts[:-1][pooled]] = True
    learned = [terms for terms in learned if len(terms)]
    small = replace(model, units=model.units[kept], featured=model.featured[kept], deviations=model.deviations[kept])
    return replace(small, learned=tuple(learned), starts=starts)


def _drawn_together(model: Model, prior: Prior) -> Prior:
    """The prior with each joining rule's weights drawn towards their mean, as strongly as tuning finds best.

    On few labels their differences are mostly noise, and the value with the largest would take over the graph.
    """
    dense, matrix, tuned = prior.basis.dense, prior.basis.matrix.copy(), prior.tuned.copy()
    for first, end in np.column_stack([model.starts[:-1], model.starts[1:]])[model.joining]:
        if first in dense and not model.featured[first]:
            own = np.searchsorted(dense, np.arange(first, end))
            mean_and_contrasts = np.linalg.qr(np.ones((len(own), 1)), "complete").Q
            mean_and_contrasts[:, 0] = 1
            matrix[:, own] = matrix[:, own] @ mean_and_contrasts
            tuned[first:end] = np.arange(len(own)) > 0
    return replace(prior, basis=replace(prior.basis, matrix=matrix), tuned=tuned)


def _fit_on_completions(
    model: Model, weights: Floats, deviation: float | None, random: np.random.Generator, threads: int
) -> tuple[Floats, Floats, float]:
    """The labels' pseudolikelihood, with the other variables drawn: weights, marginals, and the tuned deviation."""
    scores, prior = linear(model), None
    source = SampledMoments(scores.problem, int(random.integers(2**31)), _CHAINS, _SWEEPS, threads)
    for _ in range(_COMPLETIONS):
        scores.moments(source, weights)
        chosen = (scores.reduction.expand(scores.chosen(states) * 1.0) > 0 for states in source.states)
        worlds = [conditionals(model, world, hard=False) for world in chosen]
        if prior is None:
            prior = _drawn_together(model, prior_for(model, worlds[0]))
            # Only the very first draws can judge a prior. Later ones echo the labels that are held out.
            if deviation is not None:
                prior = replace(prior, deviation=deviation)
            elif prior.tuned.any():
                prior = _tuned(model, prior, worlds, random)
        found = prior.fit(partial(_mean_loss, worlds, model.labelled), prior.basis.inverse()(weights), _NATS)
        weights = prior.basis(found.point)
    assert prior is not None
    return weights, scores.reduction.expand(scores.moments(source, weights).slots), prior.deviation


def fit_piecewise(model: Model, pooled: Bools, seed: int, threads: int) -> tuple[Floats, bool]:
    """Plain weights, and whether they converged. `pooled` marks rules. The model has no hard terms."""
    random, counts = np.random.default_rng([seed, 3]), np.diff(model.starts)
    alone = tuple(terms for terms in model.learned if not model.joining[model.rule_of(terms)])
    lone = replace(model, fixed=(), learned=alone).hiding(model.states_left > 1)
    world = best_world(model.space, model.allowed * 1.0)
    local = conditionals(lone, world, hard=False)
    prior, deviation = _tuned(lone, prior_for(lone, local), [local], random), None
    start: Floats = np.zeros(model.size)

    fold = np.where(model.labelled, random.integers(_FOLDS, size=model.space.count), _FOLDS)
    few = np.repeat(pooled * 1.0, np.where(pooled, 1, counts))
    for counted in (lone.labelled, np.ones(model.space.count, bool)):
        whole = prior.fit(partial(local.loss, counted=counted), start, _NATS)
        start = whole.point
        parts = [
            prior.fit(partial(local.loss, counted=counted & (fold != each)), start, _NATS) for each in range(_FOLDS)
        ]
        fits = np.array([prior.basis(found.point) for found in (*parts, whole)])
        small = _pooled(model, pooled, fits, fold[model.space.variable_of_slot])
        few, marginals, deviation = _fit_on_completions(small, few, deviation, random, threads)
        local = replace(local, targets=marginals[~world])
    is_pooled = np.repeat(pooled, counts)
    within = np.where(is_pooled, 0, np.arange(model.size) - np.repeat(model.starts[:-1], counts))
    return few[np.repeat(small.starts[:-1], counts) + within] * np.where(is_pooled, fits[-1], 1), whole.converged
