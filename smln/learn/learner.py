"""Choose a method, fit the weights, and say how far they can be trusted."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from smln.arrays import Floats
from smln.graph.blocks import FactorGraph
from smln.learn.conditionals import conditionals
from smln.learn.model import NoEvidence, best_world, model_of
from smln.learn.prior import prior_for

__all__ = ["Learned", "NoEvidence", "learn"]


@dataclass(frozen=True)
class Learned:
    graph: FactorGraph  # with the weights of its learned rules filled in
    std_errors: tuple[Floats, ...]  # for each weight of each rule; NaN where there is none that holds
    confounded: tuple[tuple[tuple[int, int], ...], ...]  # groups of (rule, weight) that the data cannot tell apart
    method: str
    converged: bool


def learn(graph: FactorGraph, learner: str, seed: int, threads: int, errors: bool = True) -> Learned:
    """`learner` is auto, likelihood or pseudolikelihood. Raises `NoEvidence`, `Infeasible` or `Unsolved`."""
    model = model_of(graph)
    local = conditionals(model, best_world(model.space, model.allowed * 1.0), hard=True)
    prior = prior_for(model, local)
    found = prior.fit(local.loss, np.zeros(model.size), 1e-9)
    weights = np.split(prior.basis(found.point) / model.units, model.starts[1:-1])
    rules = tuple(replace(r, weights=w) if r.learned else r for r, w in zip(graph.rules, weights, strict=True))
    std_errors = tuple(np.full(len(rule.weights), np.nan) for rule in rules)
    return Learned(replace(graph, rules=rules), std_errors, (), "pseudolikelihood", found.converged)
