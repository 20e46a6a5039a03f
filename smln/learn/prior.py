"""The prior on weights, and coordinates in which a loss is easy to minimise.

Each weight is normal around 0. A feature's weight is measured for one standard deviation of the feature, and the
weights without features are measured where the features are at their means. So neither a feature's unit nor its
offset changes a probability.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.learn.conditionals import Conditionals
from smln.learn.model import Model
from smln.learn.optimise import Loss, Minimum, minimise

WEAK_DEVIATION = 5.0
MANY = 20  # a rule with more weights than this has its prior's deviation chosen on held-out labels
_MOST_DENSE = 500  # weights whose curvature is kept as a full matrix
_WELL_SEEN = 5.0  # the curvature that about twenty labels give
FLAT = 1e-13  # a curvature this far below the largest is rounding error


@dataclass(frozen=True)
class Basis:
    """A linear map that is a full matrix on the `dense` places, and a scaling on the others."""

    dense: Ints
    matrix: Floats
    scales: Floats

    def __call__(self, point: Floats) -> Floats:
        image = point * self.scales
        image[self.dense] = self.matrix @ point[self.dense]
        return image

    def transposed(self) -> Basis:
        return replace(self, matrix=self.matrix.T)

    def inverse(self) -> Basis:
        return Basis(self.dense, np.linalg.inv(self.matrix), 1 / self.scales)


@dataclass(frozen=True)
class Prior:
    """The weights are `basis` of independent normal variables, which are called the standard weights."""

    basis: Basis
    tuned: Bools
    gram: Floats  # the data's curvature among the dense weights, were all states equally likely
    diagonal: Floats  # the same for each weight by itself
    deviation: float = WEAK_DEVIATION  # of the tuned weights

    @property
    def precisions(self) -> Floats:
        return np.asarray(np.where(self.tuned, self.deviation, WEAK_DEVIATION) ** -2.0)

    def _rounding(self) -> Basis:
        """Standard weights from coordinates in which the curvature is about 1 in all directions."""
        dense, matrix = self.basis.dense, self.basis.matrix
        values, vectors = np.linalg.eigh(matrix.T @ self.gram @ matrix + np.diag(self.precisions[dense]))
        values = np.maximum(values, self.precisions.min())
        return Basis(dense, vectors / np.sqrt(values), (np.maximum(self.diagonal, 0) + self.precisions) ** -0.5)

    def fit(self, loss: Loss, start: Floats, tolerance: float) -> Minimum:
        """The most probable standard weights, from a start among them. `loss` takes plain weights."""
        rounding, precisions = self._rounding(), self.precisions

        def penalised(point: Floats) -> tuple[float, Floats]:
            standard = rounding(point)
            value, gradient = loss(self.basis(standard))
            pull = precisions * standard
            return value + float(pull @ standard) / 2, rounding.transposed()(self.basis.transposed()(gradient) + pull)

        found = minimise(penalised, rounding.inverse()(start), tolerance)
        return replace(found, point=rounding(found.point))


def _standardising(gram: Floats, featured: Bools, tuned: Bools) -> Floats:
    """The matrix that makes weights of standard weights."""
    matrix, seen = np.eye(len(gram)), np.diag(gram)
    features = np.flatnonzero(featured & (seen > 0))
    plain = np.flatnonzero(~featured & (~tuned | (seen >= _WELL_SEEN)))
    across = gram[np.ix_(plain, features)]
    means = np.linalg.pinv(gram[np.ix_(plain, plain)], 1e-11, hermitian=True) @ across
    spread = (gram[np.ix_(features, features)] - across.T @ means) / np.sqrt(np.outer(seen[features], seen[features]))
    # Features that a rule has many of are not decorrelated: their small contrasts are mostly noise.
    spread *= np.outer(~tuned[features], ~tuned[features]) | np.eye(len(features), dtype=bool)
    values, vectors = np.linalg.eigh(spread)
    root = vectors / np.sqrt(np.where(values > FLAT * max(len(values), 1), values, 1)) @ vectors.T
    matrix[np.ix_(features, features)] = root
    matrix[np.ix_(plain, features)] = -means @ root
    return matrix


def prior_for(model: Model, local: Conditionals) -> Prior:
    counts = np.diff(model.starts)
    order = np.argsort(counts, kind="stable")
    small = np.zeros(len(counts), bool)
    small[order] = np.cumsum(counts[order]) <= _MOST_DENSE
    dense, tuned = np.flatnonzero(np.repeat(small, counts)), np.repeat(counts > MANY, counts)
    even = local.even_probabilities()
    gram = local.curvature(even, dense)
    diagonal = np.diag(gram) if small.all() else local.diagonal(even)
    scales = np.nan_to_num(model.deviations / WEAK_DEVIATION, nan=1.0)
    matrix, weak = np.diag(scales[dense]), np.flatnonzero(np.isnan(model.deviations[dense]))
    among = np.ix_(weak, weak)
    matrix[among] = _standardising(gram[among], model.featured[dense[weak]], tuned[dense[weak]])
    return Prior(Basis(dense, matrix, scales), tuned, gram, diagonal)
