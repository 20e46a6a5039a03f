"""Hidden classes that show only in labelled leaves, as in a hidden Markov field.

Each hidden variable's labels are predicted from a drawn world of its neighbours, with the variable itself summed out.
The gradient's mean is 0 at the true weights. Only chains that the labels anchor are needed, so a field that is too
strong to mix by itself, or that has several fixed points under belief propagation, is no obstacle.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from scipy.cluster import vq

from smln.arrays import Bools, Floats, Ints, owners, starts_of
from smln.backends.gibbs.moments import SampledMoments
from smln.learn.conditionals import Conditionals, conditionals, matrix_of
from smln.learn.linear import linear
from smln.learn.model import Model, best_world
from smln.learn.optimise import Loss
from smln.learn.prior import Prior

_HOLD = 0.05  # of the curvature that fully labelled data would give
_BLURS = (1, 1, 2)  # rounds of averaging over neighbours, each on top of the last
_CLUSTERED = 5000  # variables that the centres are found on
_CLUSTERINGS = 5
_TRIAL_ROUNDS = 8
_ROUNDS = 10  # between looks at whether the fit still improves
_MOST_LOOKS = 10
_SWEEPS = 8  # between draws
_ROUGH_NATS = 1.0
_NATS_A_VARIABLE = 1e-3


def parents_of(model: Model) -> Ints | None:
    """The one hidden variable that each labelled one is joined to. None unless all have one, and those are joined."""
    labelled, space = model.labelled, model.space
    if space.terms or (model.states_left[labelled] > 1).any() or any(terms.arity > 2 for terms in model.couplings):
        return None
    pairs = np.concatenate([space.variables_of(terms.literals) for terms in model.couplings])
    pairs = np.concatenate([pairs, pairs[:, ::-1]])
    leaves, others = pairs[labelled[pairs[:, 0]]].T
    parents = np.full(space.count, -1)
    parents[leaves] = others
    fits = (parents[labelled] >= 0).all() and (parents[leaves] == others).all() and not labelled[others].any()
    is_field = np.isin(pairs, others).all(axis=1).any()
    return parents[labelled] if fits and is_field else None


def _only(local: Conditionals, variables: Bools) -> Conditionals:
    kept, sizes = variables[local.owner], np.diff(local.starts)[variables]
    return Conditionals(local.rows[kept], local.offsets[kept], starts_of(sizes), owners(sizes))


@dataclass(frozen=True)
class _Given:
    """The leaves' conditionals when every hidden variable is in one state, and the slots of that state."""

    leaves: Conditionals
    slots: Ints


class _Field:
    def __init__(self, model: Model, parents: Ints, seed: int, threads: int) -> None:
        self._model, self._scores, space = model, linear(model), model.space
        self._chain = SampledMoments(self._scores.problem, seed, 1, _SWEEPS, threads)
        self._hidden = np.bincount(parents, minlength=space.count) > 0
        self._slots, self._sizes = self._hidden[space.variable_of_slot], space.sizes[self._hidden]
        self._firsts = starts_of(self._sizes)[:-1]
        own = (np.cumsum(self._hidden) - 1)[parents]
        state_of_slot = np.arange(len(model.allowed)) - space.offsets[space.variable_of_slot]
        worlds = (best_world(space, 2.0 * model.allowed + (state_of_slot == n)) for n in range(self._sizes.max()))
        self._given = [
            _Given(
                _only(conditionals(model, world, hard=False), model.labelled),
                np.where(state < self._sizes[own], self._firsts[own] + state, self._sizes.sum()),  # or a spare slot
            )
            for state, world in enumerate(worlds)
        ]

    def draw(self, weights: Floats) -> Loss:
        """The loss in the chain's next world."""
        self._scores.moments(self._chain, weights)
        chosen = self._chosen(self._chain.states[0])
        local = _only(conditionals(self._model, chosen, hard=False), self._hidden)
        return partial(self._loss, local, np.flatnonzero(~chosen[self._slots]))

    def clustered(self, random: np.random.Generator) -> Iterator[Loss]:
        """The pseudolikelihoods of worlds that group variables by the labels around them, at widening scales.

        From random weights, one class often dies out while another covers two.
        """
        problem, hidden = self._scores.problem, self._hidden[self._model.states_left > 1]
        slots, shape = np.arange(len(problem.unary)), (problem.count, problem.count)
        gather = matrix_of([(problem.variable_of_slot, slots, np.ones(len(slots)))], (problem.count, len(slots)))
        seen = (gather @ self._scores.matrix[: len(slots)]).toarray()
        pairs = [problem.variables_of(terms.literals).T for terms in problem.terms]
        links = matrix_of([(left, right, np.ones(len(left))) for left, right in pairs], shape)
        links = (links + links.T + sparse.eye_array(problem.count)).sign()
        for blur in _BLURS:
            for _ in range(blur):
                seen = links @ seen / links.sum(axis=1)[:, None]
            points, states = seen[hidden], self._chain.states[0]
            sample = points[random.choice(len(points), _CLUSTERED)]
            centres, _ = vq.kmeans(sample, int(self._sizes.max()), _CLUSTERINGS, 1e-3, rng=random)
            states[hidden] = vq.vq(points, centres)[0] % self._sizes
            yield conditionals(self._model, self._chosen(states), hard=False).loss

    def _chosen(self, states: Ints) -> Bools:
        reduction = self._scores.reduction
        chosen = reduction.certain.copy()
        chosen[reduction.open] = self._scores.chosen(states)
        return chosen

    def _normalised(self, scores: Floats) -> tuple[float, Floats]:
        tops = np.maximum.reduceat(scores, self._firsts)
        masses = np.exp(scores - np.repeat(tops, self._sizes))
        totals = np.add.reduceat(masses, self._firsts)
        return float((tops + np.log(totals)).sum()), masses / np.repeat(totals, self._sizes)

    def _loss(self, local: Conditionals, others: Ints, weights: Floats) -> tuple[float, Floats]:
        """1 / P(labels | neighbours) is the mean of 1 / P(labels | state), under P(state | labels, neighbours)."""
        scores = np.zeros(self._sizes.sum() + 1)
        scores[others] = local.offsets + local.rows @ weights
        clamped, after = self._normalised(scores[:-1])
        spreads = [each.leaves.distribution(each.leaves.offsets + each.leaves.rows @ weights) for each in self._given]
        for each, (surprises, _) in zip(self._given, spreads, strict=True):
            scores += np.bincount(each.slots, surprises, len(scores))
        free, before = self._normalised(scores[:-1])
        gradient, before = local.rows.T @ (before - after)[others], np.append(before, 0)
        for each, (_, chances) in zip(self._given, spreads, strict=True):
            gradient += each.leaves.rows.T @ (chances * before[each.slots][each.leaves.owner])
        return free - clamped, gradient


def _held_near(loss: Loss, prior: Prior, centre: Floats) -> Loss:
    """A small change in how common a class is can flip the whole next world, so each step must stay short."""

    def held(weights: Floats) -> tuple[float, Floats]:
        value, gradient = loss(weights)
        pull = _HOLD * prior.diagonal * (weights - centre)
        return value + float(pull @ (weights - centre)) / 2, gradient + pull

    return held


def _climb(field: _Field, prior: Prior, point: Floats, rounds: int, tolerance: float) -> tuple[float, Floats]:
    """The mean loss and the mean standard weights, over the later half of the rounds."""
    path = []
    for _ in range(rounds):
        weights = prior.basis(point)
        path.append(prior.fit(_held_near(field.draw(weights), prior, weights), point, tolerance))
        point = path[-1].point
    later = path[rounds // 2 :]
    return float(np.mean([each.value for each in later])), np.mean([each.point for each in later], axis=0)


def fit_emissions(model: Model, parents: Ints, prior: Prior, seed: int, threads: int) -> tuple[Floats, bool]:
    """Standard weights, and whether they stopped improving."""
    field, enough = _Field(model, parents, seed, threads), max(_ROUGH_NATS, _NATS_A_VARIABLE * len(parents))
    random, zero = np.random.default_rng([seed, 3]), np.zeros(model.size)
    starts = [prior.fit(_held_near(loss, prior, zero), zero, enough).point for loss in field.clustered(random)]
    trials = [_climb(field, prior, start, _TRIAL_ROUNDS, enough) for start in starts]
    value, point = min(trials, key=lambda trial: trial[0])
    for _ in range(_MOST_LOOKS):
        last, (value, point) = value, _climb(field, prior, point, _ROUNDS, _ROUGH_NATS / 10)
        if value > last - enough:
            return point, True
    return point, False
