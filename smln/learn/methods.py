"""The ways to fit a model, and the choice among them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from smln.arrays import Bools, Floats
from smln.backends.exact.moments import ExactMoments
from smln.backends.protocol import Unsolved
from smln.learn.conditionals import Conditionals, conditionals
from smln.learn.likelihood import SourceMaker, bethe_source, block_pseudolikelihood, likelihood, surprise
from smln.learn.linear import linear
from smln.learn.model import Model, best_world
from smln.learn.optimise import Loss
from smln.learn.prior import MANY, Prior, prior_for
from smln.learn.tuning import Split, tune
from smln.learn.uncertainty import observed_information

_PRECISE_NATS = 1e-9
BETHE_NATS = 1e-2
_STARTS = 5  # where classes are hidden
_MOST_SAMPLED = 100  # weights; Newton steps for more need too many draws
_LARGEST_EXACT = 2000  # variables in a fully labelled component; pseudolikelihood loses little on a larger one
_EXACT_SECONDS = 0.1  # for one gradient, besides the allowance for size
_EXACT_SECONDS_IF_HIDDEN = 0.003  # several starts, each slow to converge, take many more gradients
_EXACT_SECONDS_A_CELL = 1e-6


@dataclass(frozen=True)
class Options:
    seed: int
    threads: int
    errors: bool


@dataclass(frozen=True)
class Fit:
    """Standard weights. The matrices are on them too, and are None where they are not known."""

    method: str
    prior: Prior
    point: Floats
    converged: bool
    information: Floats | None = None
    gradient_covariance: Floats | None = None


def _fit(method: str, model: Model, prior: Prior, loss: Loss, split: Split, tolerance: float, seed: int) -> Fit:
    random = np.random.default_rng([seed, 0])
    starts = np.zeros((1, model.size))
    if model.has_hidden_classes:
        starts = random.normal(size=(_STARTS, model.size)) * np.where(prior.tuned, 0.1, 1.0)
    if prior.tuned.any():
        prior, starts[0] = tune(model, prior, split, starts[0], random)
    best = min((prior.fit(loss, start, tolerance) for start in starts), key=lambda found: found.value)
    return Fit(method, prior, best.point, best.converged)


def _wants_errors(model: Model, prior: Prior, options: Options) -> bool:
    return options.errors and len(prior.basis.dense) == model.size


def _pseudolikelihood(model: Model, local: Conditionals, options: Options) -> Fit:
    """For a fully labelled model. Where no term joins variables, this is the likelihood."""

    def split(held: Bools) -> tuple[Loss, Loss]:
        return partial(local.loss, counted=~held), partial(local.loss, counted=held)

    method = "pseudolikelihood" if model.couplings else "exact likelihood"
    fit = _fit(method, model, prior_for(model, local), local.loss, split, _PRECISE_NATS, options.seed)
    if not _wants_errors(model, fit.prior, options):
        return fit
    basis = fit.prior.basis
    weights = basis(fit.point)
    information = basis.matrix.T @ local.curvature(local.probabilities(weights), basis.dense) @ basis.matrix
    if not model.couplings:
        return replace(fit, information=information, gradient_covariance=information)
    spread = local.gradient_covariance(weights, model)
    spread = None if spread is None else basis.matrix.T @ spread @ basis.matrix
    return replace(fit, information=information, gradient_covariance=spread)


def _summed_out_prior(model: Model, seed: int) -> Prior:
    """The prior for a method that sums over worlds. A random world shows how the weights bear on one another."""
    world = best_world(model.space, np.random.default_rng([seed, 1]).random(len(model.allowed)))
    return prior_for(model, conditionals(model, world, hard=False))


def _exact(model: Model, options: Options) -> Fit:
    def split(held: Bools) -> tuple[Loss, Loss]:
        rest = model.hiding(held)
        return likelihood(rest, ExactMoments), surprise(linear(model), [linear(rest)], ExactMoments)

    loss, prior = likelihood(model, ExactMoments), _summed_out_prior(model, options.seed)
    fit = _fit("exact likelihood", model, prior, loss, split, _PRECISE_NATS, options.seed)
    if not _wants_errors(model, prior, options):
        return fit
    information = observed_information(loss, prior, fit.point)
    return replace(fit, information=information, gradient_covariance=information)


def _blocks(model: Model, make_source: SourceMaker, options: Options) -> Fit:
    random = np.random.default_rng([options.seed, 2])

    def split(held: Bools) -> tuple[Loss, Loss]:
        rest = model.hiding(held)
        return block_pseudolikelihood(rest, make_source, random), surprise(linear(model), [linear(rest)], make_source)

    loss, prior = block_pseudolikelihood(model, make_source, random), _summed_out_prior(model, options.seed)
    return _fit("block pseudolikelihood", model, prior, loss, split, BETHE_NATS, options.seed)


def _sampled(model: Model, start: Fit, options: Options) -> Fit:
    """Goes on from a pseudolikelihood fit, which stands if the chains do not mix."""
    if model.size > _MOST_SAMPLED:
        return start
    from smln.learn.sampled import fit_by_sampling  # imports numba

    try:
        found = fit_by_sampling(model, start.prior, start.point, options.seed, options.threads)
    except Unsolved:
        return start
    if not found.converged:
        return start
    information = found.information if options.errors else None
    return Fit("sampled likelihood", start.prior, found.point, True, information, information)


def _poolable(model: Model) -> Bools:
    """The rules with many weights on single variables, of which some are labelled."""
    seen = np.zeros(len(model.joining), bool)
    for terms in model.learned:
        seen[model.rule_of(terms)] |= (model.states_left[model.space.variables_of(terms.literals)] == 1).any()
    return np.asarray(seen & ~model.joining & (np.diff(model.starts) > MANY))


def _piecewise(model: Model, options: Options) -> Fit:
    from smln.learn.piecewise import fit_piecewise  # imports numba

    weights, converged = fit_piecewise(model, _poolable(model), options.seed, options.threads)
    prior = _summed_out_prior(model, options.seed)
    return Fit("piecewise pseudolikelihood", prior, prior.basis.inverse()(weights), converged)


def _is_narrow(model: Model, seconds: float = _EXACT_SECONDS) -> bool:
    """Whether exact gradients are cheap enough."""
    scores = linear(model.hiding(model.labelled))
    try:
        return ExactMoments(scores.problem).seconds <= seconds + _EXACT_SECONDS_A_CELL * len(scores.base)
    except Unsolved:
        return False


def source_for(model: Model) -> SourceMaker:
    """Exact moments where they are cheap enough."""
    return ExactMoments if _is_narrow(model) else bethe_source


def _simulated_field(model: Model, options: Options) -> Fit | None:
    """For a hidden Markov field that is too wide to sum over quickly."""
    if not model.has_hidden_classes or _is_narrow(model, _EXACT_SECONDS_IF_HIDDEN):
        return None
    from smln.learn.emissions import fit_emissions, parents_of  # imports numba

    if (parents := parents_of(model)) is None:
        return None
    prior = _summed_out_prior(model, options.seed)
    return Fit("simulated field", prior, *fit_emissions(model, parents, prior, options.seed, options.threads))


def fit(model: Model, learner: str, options: Options) -> Fit:
    # Hard rules can lock a variable to its neighbours, and then its conditional says nothing of the weights.
    local_will_do = learner == "pseudolikelihood" or (learner == "auto" and not model.space.terms)
    if model.complete:
        exact_is_no_better = not model.couplings or (local_will_do and model.largest_component > _LARGEST_EXACT)
        if learner != "pseudolikelihood" and not exact_is_no_better and _is_narrow(model):
            return _exact(model, options)
        if local_will_do or not model.space.terms:
            local = conditionals(model, best_world(model.space, model.allowed * 1.0), hard=True)
            found = _pseudolikelihood(model, local, options)
            return found if local_will_do or not model.couplings else _sampled(model, found, options)
    elif learner != "likelihood" and (field := _simulated_field(model, options)):
        return field
    elif _is_narrow(model):
        return _blocks(model, ExactMoments, options) if learner == "pseudolikelihood" else _exact(model, options)
    if model.size > _MOST_SAMPLED and not (model.space.terms or model.has_hidden_classes) and _poolable(model).any():
        return _piecewise(model, options)
    found = _blocks(model, bethe_source, options)
    return found if learner == "pseudolikelihood" else _sampled(model, found, options)
