"""Choose a method, fit the weights, and say how far they can be trusted."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from smln.arrays import Floats, Ints
from smln.graph.blocks import FactorGraph
from smln.learn.model import Emphasis, NoEvidence, model_of

__all__ = ["Learned", "NoEvidence", "learn"]


@dataclass(frozen=True)
class Learned:
    graph: FactorGraph  # with the weights of its learned rules filled in
    std_errors: tuple[Floats, ...]  # for each weight of each rule; NaN where there is none that holds
    confounded: tuple[tuple[tuple[int, int], ...], ...]  # groups of (rule, weight) that the data cannot tell apart
    method: str
    converged: bool


def learn(
    graph: FactorGraph, learner: str, seed: int, threads: int, errors: bool = True, emphasis: Emphasis | None = None
) -> Learned:
    """`learner` is one of the settings' `LEARNERS`. Raises `NoEvidence`, `Infeasible` or `Unsolved`."""
    # On a busy machine, waiting for BLAS's threads makes the many small products ten times slower.
    with threadpool_limits(1, "blas"):
        return _learn(graph, learner, seed, threads, errors, emphasis or {})


def _learn(graph: FactorGraph, learner: str, seed: int, threads: int, errors: bool, emphasis: Emphasis) -> Learned:
    model = model_of(graph)
    weights: Floats = np.zeros(model.size)
    spreads: Floats = np.full(model.size, np.nan)
    groups: list[Ints] = []
    method, converged = "none", True
    if model.learned:
        # scipy.sparse is slow to import, and a program that only imports this module should not wait for it.
        from smln.learn import locality, methods, uncertainty

        options = methods.Options(seed, threads, errors)
        if emphasis:
            found = locality.fit(graph, model, emphasis, options)
        else:
            found = methods.fit(model, "auto" if learner == "locality" else learner, options)
        prior, method, converged = found.prior, found.method, found.converged
        weights = prior.basis(found.point)
        shifts = uncertainty.harmless_shifts(graph.rules, model, prior)
        matrix = prior.basis.matrix
        information = matrix.T @ prior.gram @ matrix if found.information is None else found.information
        groups = uncertainty.confounded(information, prior, shifts)
        if converged and found.gradient_covariance is not None:
            spreads = uncertainty.std_errors(information, found.gradient_covariance, prior, shifts)
    rules, std_errors = [], []
    for rule, first, end in zip(graph.rules, model.starts[:-1], model.starts[1:], strict=True):
        units = model.units[first:end]
        rules.append(replace(rule, weights=weights[first:end] / units) if rule.learned else rule)
        std_errors.append(spreads[first:end] / units if rule.learned else np.full(len(rule.weights), np.nan))
    confounded = tuple(_named(group, model.starts) for group in groups)
    return Learned(replace(graph, rules=tuple(rules)), tuple(std_errors), confounded, method, converged)


def _named(places: Ints, starts: Ints) -> tuple[tuple[int, int], ...]:
    rules = np.searchsorted(starts, places, "right") - 1
    return tuple(zip(rules.tolist(), (places - starts[rules]).tolist(), strict=True))
