"""Learning, held against brute force and against the weights that labels were simulated from."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from smln.backends.exact.moments import ExactMoments
from smln.formula import Connective
from smln.learn import methods
from smln.learn.conditionals import conditionals
from smln.learn.learner import NoEvidence, learn
from smln.learn.likelihood import likelihood
from smln.learn.model import model_of
from tests.simulated import (
    AND,
    EQUAL,
    OR,
    coins,
    draw_worlds,
    fixed,
    graph_of,
    grid,
    hard,
    hide,
    learned,
    regression,
    true,
    weights_of,
)

FORMULAS = [(0, 1), (AND, 2), (OR, 2), (EQUAL, 2), (Connective("or", (Connective("not", (0,)), 1, 2)), 3)]


def fitted(graph, learner="auto", seed=0, threads=1):
    found = learn(graph, learner, seed, threads)
    assert found.converged
    return weights_of(found.graph), np.concatenate(found.std_errors), found


def worlds_of(graph):
    for slots in itertools.product([1], *map(range, graph.offsets[1:-1], graph.offsets[2:])):
        yield np.isin(np.arange(len(graph.allowed)), slots)


def random_graph(random):
    """Every kind of rule on five variables, and a world that keeps the hard one."""
    sizes = random.integers(2, 4, 5)
    rules = [fixed(0.7, OR, *random.integers(2, 2 + sizes.sum(), (2, 3)))]
    for formula, arity in FORMULAS:
        atoms = random.integers(0, 2 + sizes.sum(), (arity, 8))
        keyed = {"keys": [("a",), ("b",)], "weight_of": np.arange(8) % 2, "features": random.normal(size=8)}
        rules.append(learned(formula, *atoms, **(keyed if random.random() < 0.5 else {})))
    graph = graph_of(sizes, random.integers(0, sizes), *rules)
    clause = hard(
        FORMULAS[-1][0], random.choice(np.flatnonzero(~graph.allowed)[1:], 1), *random.integers(2, 12, (2, 1))
    )
    return replace(graph, rules=(*rules, clause))


def scorer(graph, model, weights):
    parts = np.split(weights / model.units, model.starts[1:-1])
    rules = (
        replace(rule, weights=part) if rule.learned else rule for rule, part in zip(graph.rules, parts, strict=True)
    )
    return replace(graph, allowed=np.ones_like(graph.allowed), rules=tuple(rules)).log_potential


def assert_same_gradient(loss, definition, size, random):
    weights, direction = random.normal(size=(2, size))
    slope = (definition(weights + 1e-5 * direction) - definition(weights - 1e-5 * direction)) / 2e-5
    assert loss(weights)[1] @ direction == pytest.approx(slope, abs=1e-5)
    assert loss(weights)[0] - loss(direction)[0] == pytest.approx(definition(weights) - definition(direction), abs=1e-7)


@pytest.mark.parametrize("seed", range(10))
def test_likelihood_matches_enumeration(seed):
    random = np.random.default_rng(seed)
    graph = random_graph(random)
    graph = replace(graph, allowed=graph.allowed | np.append([False] * 4, random.random(len(graph.allowed) - 4) < 0.5))
    model, worlds = model_of(graph), list(worlds_of(graph))
    agrees = [not (world & ~graph.allowed).any() for world in worlds]

    def definition(weights):
        scores = np.array(list(map(scorer(graph, model, weights), worlds)))
        return np.logaddexp.reduce(scores) - np.logaddexp.reduce(scores[agrees])

    assert_same_gradient(likelihood(model, ExactMoments), definition, model.size, random)


@pytest.mark.parametrize("seed", range(20))
def test_pseudolikelihood_matches_its_definition(seed):
    random = np.random.default_rng(seed)
    graph = random_graph(random)
    model = model_of(graph)

    def definition(weights):
        score, total = scorer(graph, model, weights), 0
        for first, end in itertools.pairwise(graph.offsets[1:]):
            worlds = np.tile(graph.allowed, (end - first, 1))
            worlds[:, first:end] = np.eye(end - first)
            total += np.logaddexp.reduce(list(map(score, worlds))) - score(graph.allowed)
        return total

    assert_same_gradient(conditionals(model, model.allowed, hard=True).loss, definition, model.size, random)


def test_a_coin_gets_its_log_odds_and_the_textbook_error():
    weights, errors, _ = fitted(regression([], np.arange(400) % 4 > 0))
    assert weights == pytest.approx([np.log(3)], abs=1e-3)
    assert errors == pytest.approx([(400 * 0.75 * 0.25) ** -0.5], rel=1e-3)


def test_a_weight_that_only_the_prior_bounds_has_no_error():
    weights, errors, _ = fitted(regression([], np.ones(30, int)))
    assert 3 < weights[0] < 7
    assert np.isnan(errors).all()


def triangles(random):
    truth = (-0.5, 1.0)
    worlds = draw_worlds(lambda a, b, c: truth[0] * (a + b + c) + truth[1] * (a * b + b * c + a * c), 3, 200, random)
    slots = true(np.arange(600)).reshape(200, 3)
    rules = learned(0, slots), learned(AND, slots, np.roll(slots, 1, axis=1))
    return graph_of(2, hide(worlds.ravel(), 0.4, random), *rules), truth


def lattice(side, hidden, random):
    truth = (-0.2, 0.5, 0.8)
    states, rules = grid(side, truth, random, sweeps=25)
    return graph_of(2, hide(states, hidden, random), *rules), truth


@pytest.mark.parametrize(
    ("simulate", "learner", "method", "runs"),
    [
        (triangles, "auto", "exact likelihood", 40),
        (lambda random: lattice(30, 0, random), "pseudolikelihood", "pseudolikelihood", 200),
        (lambda random: lattice(30, 0.5, random), "auto", "sampled likelihood", 12),
    ],
)
def test_intervals_cover_the_true_weights(simulate, learner, method, runs):
    misses = []
    for seed in range(runs):
        graph, truth = simulate(np.random.default_rng(seed))
        weights, errors, found = fitted(graph, learner, seed)
        assert found.method == method
        misses.append((weights - truth) / errors)
    misses = np.array(misses)
    assert np.mean(np.abs(misses) < 1.96) == pytest.approx(0.95, abs=3 * (0.95 * 0.05 / misses.size) ** 0.5)
    assert misses.std(axis=0) == pytest.approx(1, abs=3 * (2 * runs) ** -0.5)


def test_sampling_agrees_with_exact_gradients(monkeypatch):
    graph, _ = triangles(np.random.default_rng(0))
    weights, errors, _ = fitted(graph)
    monkeypatch.setattr(methods, "_is_narrow", lambda _: False)
    sampled, sampled_errors, found = fitted(graph)
    assert found.method == "sampled likelihood"
    assert (np.abs(sampled - weights) < 0.3 * errors).all()
    assert sampled_errors == pytest.approx(errors, rel=0.2)


def test_threads_change_nothing():
    graph, _ = lattice(30, 0.7, np.random.default_rng(0))
    np.testing.assert_array_equal(fitted(graph, threads=1)[:2], fitted(graph, threads=3)[:2])


def test_pseudolikelihood_sums_out_hidden_variables():
    graph, truth = lattice(70, 0.6, np.random.default_rng(0))
    assert fitted(graph, "pseudolikelihood")[0] == pytest.approx(truth, abs=0.15)


@pytest.mark.parametrize(("scale", "offset"), [(1000, 0), (1e-9, 0), (1, 2000), (3e4, 1.7e9)])
@pytest.mark.parametrize("hidden", [0, 0.3])
def test_a_features_unit_and_offset_change_no_probability(scale, offset, hidden):
    random = np.random.default_rng(0)
    states, (*rules, covariate) = grid(6, (0.3, 0.2, 1.0), random)
    graph = graph_of(2, hide(states, hidden, random), *rules, covariate)
    weights, errors, _ = fitted(graph)
    moved, moved_errors, found = fitted(
        replace(graph, rules=(*rules, replace(covariate, features=covariate.features * scale + offset)))
    )
    assert [moved[0] + offset * moved[2], moved[1], moved[2] * scale] == pytest.approx(weights, abs=1e-3)
    assert moved_errors[2] * scale == pytest.approx(errors[2], rel=1e-2)
    assert not found.confounded


def test_confounded_weights_are_named_and_the_others_keep_their_errors():
    random = np.random.default_rng(0)
    metres, other = random.normal(size=(2, 500))
    labels = coins(metres + other, random)
    _, errors, found = fitted(regression([metres, other, metres * 3.28], labels))
    assert found.confounded == (((1, 0), (3, 0)),)
    assert np.isnan(errors[[1, 3]]).all()
    assert errors[[0, 2]] == pytest.approx(fitted(regression([metres, other], labels))[1][[0, 2]], rel=1e-2)


def test_a_hard_rule_can_confound_weights():
    first, second = true(np.arange(200)).reshape(100, 2).T
    rules = learned(0, first), learned(0, second), hard(EQUAL, first, second)
    found = learn(graph_of(2, np.repeat(np.arange(100) % 4 > 0, 2), *rules), "auto", 0, 1)
    assert found.confounded == (((0, 0), (1, 0)),)
    assert weights_of(found.graph).sum() == pytest.approx(np.log(3), abs=0.01)


def dice(states):
    slots = 2 + np.arange(3 * len(states))
    return graph_of(3, states, learned(0, slots, keys=[("a",), ("b",), ("c",)], weight_of=(slots - 2) % 3))


def test_a_categoricals_shift_is_harmless():
    counts = np.array([100, 200, 700])
    weights, errors, found = fitted(dice(np.repeat(np.arange(3), counts)))
    centring = np.eye(3) - 1 / 3
    assert not found.confounded
    assert weights == pytest.approx(centring @ np.log(counts), abs=1e-2)
    assert errors == pytest.approx(np.sqrt(centring**2 @ (1 / counts)), rel=1e-2)


def test_false_labels_are_evidence():
    """A hundred are `a` and three hundred are not; of fifty more, forty are `b` and ten are `c`."""
    graph = dice(np.repeat([0, -1, 1, 2], [100, 250, 40, 10]))
    graph.allowed[2 + 3 * np.arange(100, 350)] = False
    masses = np.exp(fitted(graph)[0])
    assert masses / masses.sum() == pytest.approx([0.25, 0.6, 0.15], abs=5e-3)


@pytest.mark.parametrize("seed", range(3))
def test_hidden_classes_are_found(seed):
    random, truth = np.random.default_rng(seed), np.array([1.0, 1.5, 2.0, 2.5])
    classes = coins(np.zeros((2000, 1)), random)
    states = np.hstack([np.full_like(classes, -1), coins((2 * classes - 1) * truth, random)])
    slots = true(np.arange(states.size)).reshape(states.shape)
    rules = (learned(EQUAL, slots[:, 0], slots[:, voter]) for voter in range(1, 5))
    weights, errors, _ = fitted(graph_of(2, states.ravel(), *rules), seed=seed)
    assert (np.abs(weights * np.sign(weights[0]) - truth) < 3.5 * errors).all()


def test_components_without_a_label_do_not_enter():
    random = np.random.default_rng(0)
    feature = random.normal(size=(1, 60)) * np.repeat([1, 1000], 30)
    labels = np.append(coins(feature[0, :30], random), np.full(30, -1))
    assert fitted(regression(feature, labels))[0] == pytest.approx(fitted(regression(feature[:, :30], labels[:30]))[0])


def test_a_rule_that_no_label_bears_on_is_refused():
    graph = graph_of(2, [1, -1, -1], fixed(1, AND, true([0]), true([1])), learned(0, true([1])), learned(0, true([2])))
    with pytest.raises(NoEvidence) as refusal:
        learn(graph, "auto", 0, 1)
    assert refusal.value.rule == 2


@pytest.mark.parametrize("deviation", [0.5, 2.0])
def test_the_prior_on_many_weights_follows_the_data(deviation):
    random = np.random.default_rng(0)
    truth, key = random.normal(0, deviation, 600), random.integers(0, 600, 6000)
    rule = learned(0, true(np.arange(6000)), keys=[(str(each),) for each in range(600)], weight_of=key)
    weights = fitted(graph_of(2, coins(truth[key], random), rule))[0]
    calibration = weights @ truth / (weights @ weights)  # above 1 if timid, below if overfitted
    assert calibration == pytest.approx(1, abs=0.25)


def test_many_word_weights_are_learned_beside_links():
    random, side = np.random.default_rng(0), 50
    states, (intercept, links) = grid(side, (0, 0.8), random)
    words = np.where(random.random((len(states), 5)) < 0.65, states[:, None], 1 - states[:, None]) * 100
    words += random.integers(0, 100, words.shape)
    cells, keys = np.repeat(true(np.arange(len(states))), 5), [(str(each),) for each in range(200)]
    rules = intercept, learned(0, cells, keys=keys, weight_of=words), links
    weights, errors, found = fitted(graph_of(2, hide(states, 0.5, random), *rules))
    assert found.method == "piecewise pseudolikelihood"
    assert weights[-1] == pytest.approx(0.8, abs=0.15)
    assert weights[101:201].mean() - weights[1:101].mean() == pytest.approx(2 * np.log(0.65 / 0.35), rel=0.5)
    assert np.isnan(errors).all()
