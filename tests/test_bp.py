import math

import numpy as np
import pytest
from hypothesis import given, settings

from smln.backends.bp.backend import Bp
from smln.backends.bp.moments import BetheMoments
from smln.backends.bp.network import Network
from smln.backends.bp.schedule import Schedule
from smln.backends.local_search.search import improve
from smln.backends.protocol import Request, Unsolved
from smln.graph.problem import Infeasible
from tests.models import colouring, normal, potts, spin_glass, tree_problems, world
from tests.problems import brute_force, problems

MAP = Request(map=True)
trees = tree_problems(2.0) | tree_problems(40.0) | tree_problems(2000.0)


@given(trees)
def test_marginals_are_exact_on_trees(problem):
    expected, _ = brute_force(problem)
    solution = Bp().solve(problem, Request())
    np.testing.assert_allclose(solution.values, expected, rtol=0, atol=1e-8)
    assert not len(solution.unsettled)


@given(trees)
def test_decoding_alone_is_exact_on_trees(problem):
    network = Network(problem, Schedule(1e-11), maximise=True)
    assert network.run(500)
    assert problem.score(network.decode()) == pytest.approx(brute_force(problem)[1])


@settings(max_examples=40)
@given(trees)
def test_moments_are_exact_on_trees_as_the_weights_change(problem):
    source, worlds = BetheMoments(problem, 1e-11), np.array(list(np.ndindex(*problem.sizes)))
    scores = np.array([problem.score(states) for states in worlds])
    for scale in (1, 0.3):
        moments = source.moments(scale * problem.unary, [scale * terms.weights for terms in problem.terms])
        log_z = np.logaddexp.reduce(scale * scores)
        assert source.converged
        assert moments.log_z == pytest.approx(log_z, abs=1e-6)
        for terms, held in zip(problem.terms, moments.terms, strict=True):
            expected = np.exp(scale * scores - log_z) @ [problem.holds(terms.literals, states) for states in worlds]
            np.testing.assert_allclose(held, expected, atol=1e-7)


@given(problems(max_weight=20.0))
def test_the_dual_bound_is_true_on_any_graph(problem):
    best, network = brute_force(problem)[1], Network(problem, Schedule(1e-9, 0), maximise=True, dual=True)
    for _ in range(3):
        try:
            bound = network.bounds().sum()
        except Infeasible:
            bound = -np.inf
        assert bound >= best - 1e-8
        network.run(2)


@given(problems(max_weight=20.0))
def test_local_search_leaves_no_single_move_that_gains(problem):
    start = np.zeros(problem.count, np.int64)
    states = improve(problem, start)
    assert problem.score(states) >= problem.score(start) - 1e-9
    for variable, size in enumerate(problem.sizes):
        for state in range(size):
            moved = np.where(np.arange(problem.count) == variable, state, states)
            assert problem.score(moved) <= problem.score(states) + 1e-6


def test_neighbours_follow_a_forced_state():
    follow = [(-20, [(0, state, True), (leaf, state, False)]) for leaf in range(1, 9) for state in range(3)]
    problem = normal([3] * 9, [*follow, (1, [(0, 2, True)])])
    assert improve(problem, np.zeros(9, np.int64)).tolist() == [2] * 9


def test_a_long_clause_of_unlikely_literals():
    count = 2000
    unlikely = [(-900, [(v, 1, True)]) for v in range(count)]
    problem = normal([2] * count, [*unlikely, (-np.inf, [(v, 0, True) for v in range(count)])])
    np.testing.assert_allclose(Bp().solve(problem, Request()).values[1::2], 1 / count)


def test_a_hub_whose_neighbours_nearly_cancel():
    terms = [(math.log(3), [(0, 1, True)])]
    for leaf in range(1, 2001):
        terms += [(60, [(leaf, leaf % 2, True)]), *((-30, [(leaf, s, True), (0, s, False)]) for s in (0, 1))]
    assert Bp().solve(normal([2] * 2001, terms), Request()).values[1] == pytest.approx(0.75)


def test_many_overlapping_negations_on_one_scope():
    rows = np.random.default_rng(0).integers(0, 4, (60, 30))
    problem = normal([4] * 30, [(0.1, [(v, s, False) for v, s in enumerate(row)]) for row in rows])
    np.testing.assert_allclose(Bp().solve(problem, Request()).values, 0.25, atol=1e-3)


def test_beliefs_that_still_move_are_unsettled():
    assert len(Bp().solve(spin_glass(30), Request(sweeps=4)).unsettled) > 20


def test_map_breaks_ties_consistently_and_claims_no_gap():
    problem = potts(50, [(v // 2, v) for v in range(1, 50)], np.full(49, -np.inf))
    problem = type(problem)(problem.offsets, np.zeros(100), problem.terms)
    solution = Bp().solve(problem, MAP)
    assert (problem.score(world(problem, solution)), solution.gap) == (0, None)


def test_a_world_that_breaks_a_hard_rule_is_not_an_answer():
    with pytest.raises(Unsolved, match="hard rule"):
        Bp().solve(colouring(4, 3), MAP)


@pytest.mark.parametrize("asked", [MAP, Request()])
def test_auto_is_never_offered_it(asked):
    assert np.isinf(Bp().costs(spin_glass(3), asked)).all()
