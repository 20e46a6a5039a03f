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
from smln.learn.prior import prior_for
from smln.learn.tuning import tune

_FOLDS = 4
_CHAINS = 8
_SWEEPS = 20
_COMPLETIONS = 4  # times that the unlabelled variables are drawn afresh
_NATS = 0.02


def _losses(worlds: list[Conditionals], counted: Bools, held: Bools) -> tuple[Loss, Loss]:
    return partial(_mean_loss, worlds, counted & ~held), partial(_mean_loss, worlds, counted & held)


def _mean_loss(worlds: list[Conditionals], counted: Bools, weights: Floats) -> tuple[float, Floats]:
    values, gradients = zip(*(world.loss(weights, counted) for world in worlds), strict=True)
    return float(np.mean(values)), np.mean(gradients, axis=0)


def _pooled(model: Model, pooled: Bools, fits: Floats, fit_of_slot: Ints) -> Model:
    """The model with one weight for each pooled rule, which multiplies the rule's score under one of the `fits`."""
    counts = np.diff(model.starts)
    starts, learned = starts_of(np.where(pooled, 1, counts)), []
    for terms in model.learned:
        rule, tags = model.rule_of(terms), tags_of(terms)
        if pooled[rule]:
            slots = terms.literals[:, 0]
            scores = np.bincount(slots, terms.weights * fits[fit_of_slot[slots], tags])
            scored = np.flatnonzero(scores).astype(np.int32)
            learned.append(Terms(scored[:, None], scores[scored], np.full(len(scored), starts[rule], np.int32)))
        else:
            learned.append(replace(terms, tags=(tags + (starts[rule] - model.starts[rule])).astype(np.int32)))
    kept = ~np.repeat(pooled, counts)
    kept[model.starts[:-1][pooled]] = True
    learned = [terms for terms in learned if len(terms)]
    return replace(model, learned=tuple(learned), starts=starts, units=model.units[kept], featured=model.featured[kept])


def _fit_on_completions(
    model: Model, weights: Floats, random: np.random.Generator, threads: int
) -> tuple[Floats, Floats]:
    """The labels' pseudolikelihood, with the unlabelled variables drawn from the model. Returns weights and marginals."""
    scores, prior = linear(model), None
    source = SampledMoments(scores.problem, int(random.integers(2**31)), _CHAINS, _SWEEPS, threads)
    for _ in range(_COMPLETIONS):
        scores.moments(source, weights)
        chosen = (scores.reduction.expand(scores.chosen(states) * 1.0) > 0 for states in source.states)
        worlds = [conditionals(model, world, hard=False) for world in chosen]
        if prior is None:
            prior = prior_for(model, worlds[0])
            if prior.tuned.any():
                prior, _ = tune(model, prior, partial(_losses, worlds, model.labelled), np.zeros(model.size), random)
        found = prior.fit(partial(_mean_loss, worlds, model.labelled), prior.basis.inverse()(weights), _NATS)
        weights = prior.basis(found.point)
    return weights, scores.reduction.expand(scores.moments(source, weights).slots)


def fit_piecewise(model: Model, pooled: Bools, seed: int, threads: int) -> tuple[Floats, bool]:
    """Plain weights, and whether they converged. `pooled` marks rules. The model has no hard terms."""
    random, counts = np.random.default_rng([seed, 3]), np.diff(model.starts)
    alone = tuple(terms for terms in model.learned if not model.joining[model.rule_of(terms)])
    lone = replace(model, fixed=(), learned=alone).hiding(model.states_left > 1)
    world = best_world(model.space, model.allowed * 1.0)
    local = conditionals(lone, world, hard=False)
    prior, start = tune(
        lone, prior_for(lone, local), partial(_losses, [local], lone.labelled), np.zeros(model.size), random
    )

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
        few, marginals = _fit_on_completions(small, few, random, threads)
        local = replace(local, targets=marginals[~world])
    is_pooled = np.repeat(pooled, counts)
    within = np.where(is_pooled, 0, np.arange(model.size) - np.repeat(model.starts[:-1], counts))
    return few[np.repeat(small.starts[:-1], counts) + within] * np.where(is_pooled, fits[-1], 1), whole.converged
