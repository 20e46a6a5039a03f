"""Pseudolikelihood: each variable's distribution given all the others, in one world."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from smln.arrays import Bools, Floats, Ints, owners, starts_of
from smln.graph.problem import Terms, slots_of
from smln.learn.model import Model, holding, tags_of

Matrix: TypeAlias = Any  # a numpy array, or a sparse one

# The sandwich needs many more variables than any one of them has neighbours.
_LEAST_NEIGHBOURHOODS = 10
_MOST_NEIGHBOURS = 2e8  # in all


def matrix_of(entries: Iterable[tuple[Ints, Ints, Floats]], shape: tuple[int, int]) -> Matrix:
    """The sparse matrix that adds up these rows, columns and values."""
    empty = np.zeros(0, np.int32), np.zeros(0, np.int32), np.zeros(0)
    rows, columns, values = map(np.concatenate, zip(empty, *entries, strict=True))
    return sparse.csr_array((values, (rows, columns)), shape=shape)


def _array(matrix: Matrix) -> Floats:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)


def _decided(many: Iterable[Terms], chosen: Bools) -> Iterator[tuple[Ints, Terms]]:
    """Slots, each with a term that it alone decides, weighted by what choosing the slot adds to the score."""
    for terms in many:
        if terms.arity == 1:
            yield terms.literals[:, 0], terms
            continue
        failing = ~holding(terms.literals, chosen)
        rows, columns = np.nonzero(failing.sum(axis=1, dtype=np.int32)[:, None] == failing)
        literals, part = terms.literals[rows, columns], terms.take(rows)
        yield slots_of(literals), part.with_weights(np.where(literals < 0, -part.weights, part.weights))


def _forbidden(model: Model, chosen: Bools) -> Bools:
    """The slots that would break a hard rule, were their variable alone to move there."""
    space = model.space
    broken = np.isneginf(space.unary).astype(np.float64)
    for slots, terms in _decided((hard.with_weights(np.ones(len(hard))) for hard in space.terms), chosen):
        broken += np.bincount(slots, terms.weights, len(broken))
    return np.asarray(broken > np.repeat(broken[chosen], space.sizes))


@dataclass(frozen=True)
class Conditionals:
    """A row for each state that a variable is not in. Its log odds against the actual one are `offsets + rows @ w`."""

    rows: Matrix
    offsets: Floats
    starts: Ints  # each variable's first row, followed by the number of rows
    owner: Ints
    targets: Floats | None = None  # each row's chance of being the actual state, where labels are in doubt

    def _summed(self, values: Floats) -> Floats:
        binary = len(self.owner) == len(self.starts) - 1
        return values if binary else np.add.reduceat(values, self.starts[:-1])

    def _by_variable(self, probabilities: Floats, rows: Matrix) -> Matrix:
        return sparse.csr_array((probabilities, np.arange(len(self.owner)), self.starts)) @ rows

    def distribution(self, odds: Floats) -> tuple[Floats, Floats]:
        """Each variable's surprise at its actual state, and each row's probability."""
        high = odds.max() > 500
        top = np.maximum(np.maximum.reduceat(odds, self.starts[:-1]), 0) if high else np.zeros(1)
        scaled = np.exp(odds - top[self.owner] if high else odds)
        totals = self._summed(scaled) + np.exp(-top)
        return np.log(totals) + top, scaled / totals[self.owner]

    def probabilities(self, weights: Floats) -> Floats:
        return self.distribution(self.offsets + self.rows @ weights)[1]

    def even_probabilities(self) -> Floats:
        """As if every state that the hard rules leave were as likely as any other."""
        return self.distribution(np.where(np.isneginf(self.offsets), -np.inf, 0.0))[1]

    def loss(self, weights: Floats, counted: Bools | None = None) -> tuple[float, Floats]:
        """The surprise at the `counted` variables, or at all; and its gradient."""
        odds = self.offsets + self.rows @ weights
        surprises, probabilities = self.distribution(odds)
        if self.targets is not None:
            surprises, probabilities = surprises - self._summed(self.targets * odds), probabilities - self.targets
        if counted is not None:
            surprises, probabilities = surprises[counted], probabilities * counted[self.owner]
        return float(surprises.sum()), self.rows.T @ probabilities

    def curvature(self, probabilities: Floats, columns: Ints) -> Floats:
        """The loss's second derivatives among these weights."""
        rows = self.rows if len(columns) == self.rows.shape[1] else self.rows[:, columns]
        means = self._by_variable(probabilities, rows)
        return _array(rows.T @ (rows * probabilities[:, None])) - _array(means.T @ means)

    def diagonal(self, probabilities: Floats) -> Floats:
        """The loss's second derivative in each weight."""
        means = self._by_variable(probabilities, self.rows)
        return np.asarray((self.rows**2).T @ probabilities - (means**2).sum(axis=0))

    def gradient_covariance(self, weights: Floats, model: Model) -> Floats | None:
        """Variables' gradients are uncorrelated unless they share a factor, so only those pairs are summed."""
        count, couplings = model.space.count, model.couplings
        if sum(len(terms) * terms.arity * (terms.arity - 1) for terms in couplings) > _MOST_NEIGHBOURS:
            return None
        scopes = (model.space.variables_of(terms.literals) for terms in couplings)
        pairs = (scope[:, side].ravel() for scope in scopes for side in np.triu_indices(scope.shape[1], 1))
        ends = list(pairs)
        entries = ((left, right, np.ones(len(left))) for left, right in zip(ends[::2], ends[1::2], strict=True))
        later = matrix_of(entries, (count, count))
        if (count + 2 * later.nnz) * _LEAST_NEIGHBOURHOODS > count**2:
            return None
        later.data[:] = 1
        gradients = self._by_variable(self.probabilities(weights), self.rows)
        across = _array(gradients.T @ (later @ gradients))
        return _array(gradients.T @ gradients) + across + across.T


def conditionals(model: Model, chosen: Bools, *, hard: bool) -> Conditionals:
    """In the world of the chosen slots; `hard` says whether the hard rules count."""
    space, slots = model.space, len(chosen)
    owner, others = owners(space.sizes - 1), np.flatnonzero(~chosen)
    actual = np.flatnonzero(chosen)[owner]
    scores = np.zeros(slots)
    for decided, terms in _decided(model.fixed, chosen):
        scores += np.bincount(decided, terms.weights, slots)
    offsets = scores[others] - scores[actual]
    if hard:
        offsets[_forbidden(model, chosen)[others]] = -np.inf
    entries = [(decided, tags_of(terms), terms.weights) for decided, terms in _decided(model.learned, chosen)]
    if slots * model.size > 8 * sum(len(values) for _, _, values in entries):
        table = matrix_of(entries, (slots, model.size))
        rows = table[others] - table[actual]
    else:
        table = np.zeros((model.size, slots))
        for decided, tags, values in entries:
            np.add.at(table.ravel(), tags.astype(np.int64) * slots + decided, values)
        rows = (table.take(others, axis=1) - table.take(actual, axis=1)).T
    return Conditionals(rows, offsets, starts_of(space.sizes - 1), owner)
