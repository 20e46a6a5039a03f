"""Standard errors, and the weights that the data cannot tell apart. Matrices are on the dense standard weights."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from smln.arrays import Floats, Ints
from smln.graph.blocks import Rule
from smln.graph.problem import connected_components
from smln.learn.model import Model
from smln.learn.optimise import Loss
from smln.learn.prior import Prior

# Where the weak prior gives more than this share of a variance, the data does not bound the weight.
_MOST_FROM_PRIOR = 0.05
_NUDGE = 1e-4


def observed_information(loss: Loss, prior: Prior, point: Floats) -> Floats:
    """By differences of an exact gradient."""
    weights, matrix = prior.basis(point), prior.basis.matrix
    changes = [loss(weights + nudge)[1] - loss(weights - nudge)[1] for nudge in _NUDGE * matrix.T]
    information = np.array(changes) @ matrix / (2 * _NUDGE)
    return np.asarray(information + information.T) / 2


def _families(rule: Rule) -> Iterator[list[int]]:
    """A rule's weights: all together, and grouped by all their keys but one."""
    yield list(range(len(rule.weights)))
    for free in range(len(rule.keys[0])):
        groups: dict[tuple[str, ...], list[int]] = {}
        for index, key in enumerate(rule.keys):
            groups.setdefault(key[:free] + key[free + 1 :], []).append(index)
        yield from groups.values()


def _span(columns: Floats, least: float = 1e-9) -> Floats:
    vectors, lengths, _ = np.linalg.svd(columns, full_matrices=False)
    return np.asarray(vectors[:, lengths > least])


def harmless_shifts(rules: Sequence[Rule], model: Model, prior: Prior) -> Floats:
    """Orthonormal columns of plain weights: the shifts, shared by all values of a categorical, that change nothing."""
    dense, shifts = prior.basis.dense, [np.zeros(len(prior.basis.dense))]
    for rule, first in zip(rules, model.starts, strict=False):
        if rule.learned and len(rule.weights) > 1 and first in dense:
            for family in _families(rule):
                shift, places = np.zeros(len(dense)), np.searchsorted(dense, first) + np.array(family)
                shift[places] = model.units[dense[places]] / model.units[dense[places]].max()
                if shift @ prior.gram @ shift <= 1e-11 * (shift**2 @ np.diag(prior.gram)):
                    shifts.append(shift)
    return _span(np.array(shifts).T)


def confounded(information: Floats, prior: Prior, shifts: Floats) -> list[Ints]:
    """Groups of places in the vector of weights that can move together without changing the fit."""
    values, vectors = np.linalg.eigh(information)
    flat = _span(prior.basis.matrix @ vectors[:, np.abs(values) < max(1e-5, 1e-10 * values.max(initial=0))])
    flat = _span(flat - shifts @ (shifts.T @ flat), 0.5)
    group = connected_components(len(flat), *np.nonzero(np.abs(flat @ flat.T) > 1e-5))
    return [prior.basis.dense[group == each] for each in np.flatnonzero(np.bincount(group) > 1)]


def std_errors(information: Floats, gradient_covariance: Floats, prior: Prior, shifts: Floats) -> Floats:
    """Of the plain weights, by the sandwich. A categorical's weights are measured from their mean."""
    basis, precisions = prior.basis.matrix, prior.precisions
    curvature = information + np.diag(precisions)
    if np.linalg.eigvalsh(curvature).min() <= 0:
        return np.full(len(basis), np.nan)
    response = basis @ np.linalg.inv(curvature)
    root = np.sqrt(precisions)
    pinned = _span(root[:, None] * np.linalg.solve(basis, shifts))
    pulls = np.square(response * root - response * root @ pinned @ pinned.T)
    variances = np.sum(response @ gradient_covariance * response, axis=1)
    total = variances + pulls.sum(axis=1)
    holds = (variances > 0) & (pulls[:, ~prior.tuned].sum(axis=1) <= _MOST_FROM_PRIOR * total)
    return np.sqrt(np.where(holds, total, np.nan))
