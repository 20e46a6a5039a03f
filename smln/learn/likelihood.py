"""Losses that are differences of log partition functions, from exact or Bethe moments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from smln.arrays import Floats, Ints
from smln.backends.moments import MomentSource
from smln.graph.problem import Problem
from smln.learn.linear import Linear, linear
from smln.learn.model import Model
from smln.learn.optimise import Loss

SourceMaker: TypeAlias = Callable[[Problem], MomentSource]

_BLOCKS = 2


def bethe_source(problem: Problem) -> MomentSource:
    from smln.backends.bp.moments import BetheMoments  # imports numba

    return BetheMoments(problem, tolerance=1e-5, sweeps=50)


def log_partition(scores: Linear, make_source: SourceMaker) -> Loss:
    """The log of the total weight of the worlds that the labels allow, up to a constant; and its gradient."""
    source = make_source(scores.problem) if scores.problem.count else None

    def evaluate(weights: Floats) -> tuple[float, Floats]:
        settled = float(scores.constant @ weights)
        if source is None:
            return settled, scores.constant
        moments = scores.moments(source, weights)
        assert moments.log_z is not None
        return settled + moments.log_z, scores.expected(moments)

    return evaluate


def surprise(labelled: Linear, without: Sequence[Linear], make_source: SourceMaker) -> Loss:
    """For each of `without`, minus the log probability of the labels that it lacks, given the rest; summed."""
    narrow, wide = log_partition(labelled, make_source), [log_partition(each, make_source) for each in without]

    def loss(weights: Floats) -> tuple[float, Floats]:
        value, gradient = narrow(weights)
        values, gradients = zip(*(each(weights) for each in wide), strict=True)
        return sum(values) - len(wide) * value, np.sum(gradients, axis=0) - len(wide) * gradient

    return loss


def likelihood(model: Model, make_source: SourceMaker) -> Loss:
    """Minus the log probability of all the labels."""
    return surprise(linear(model), [linear(model.hiding(model.labelled))], make_source)


def folds(model: Model, count: int, random: np.random.Generator) -> Ints:
    """The labelled variables dealt at random into folds numbered from 0; -1 for the others."""
    dealt = np.full(model.space.count, -1)
    dealt[model.labelled] = random.permutation(np.count_nonzero(model.labelled)) % count
    return dealt


def block_pseudolikelihood(model: Model, make_source: SourceMaker, random: np.random.Generator) -> Loss:
    """Minus the log probability of each block of labels given the others, with unlabelled variables summed out.

    Some labels always anchor the graph, so belief propagation is spared the free model's phase transitions.
    """
    block = folds(model, _BLOCKS, random)
    return surprise(linear(model), [linear(model.hiding(block == each)) for each in range(_BLOCKS)], make_source)
