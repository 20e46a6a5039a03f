import numpy as np
import pytest

from smln.backends.exact.backend import Exact
from smln.backends.protocol import Request, Unsolved
from smln.graph.problem import Problem
from tests.models import normal, side_by_side, spin_glass, world
from tests.problems import brute_force


def test_a_component_of_many_blocks():
    problem = spin_glass(15)
    marginals, best = brute_force(problem)
    np.testing.assert_allclose(Exact().solve(problem, Request()).values, marginals, atol=1e-12)
    assert problem.score(world(problem, Exact().solve(problem, Request(map=True)))) == pytest.approx(best)


def test_blocks_with_no_allowed_world_add_nothing():
    glass = spin_glass(15)
    unary = glass.unary.copy()
    unary[-2] = -np.inf  # the last variable is the highest digit, so this rules out the first half of the worlds
    problem = Problem(glass.offsets, unary, glass.terms)
    np.testing.assert_allclose(Exact().solve(problem, Request()).values, brute_force(problem)[0], atol=1e-12)


def test_huge_weights_neither_overflow_nor_hide_small_ones():
    problem = normal([2, 2], [(1e30, [(0, 1, True)]), (np.log(3), [(0, 1, True), (1, 1, True)])])
    np.testing.assert_allclose(Exact().solve(problem, Request()).values, [0, 1, 0.25, 0.75])


def test_variables_of_many_states():
    unary = np.random.default_rng(0).normal(size=(3, 50_000))
    values = Exact().solve(Problem(np.arange(4) * 50_000, unary.ravel()), Request()).values
    np.testing.assert_allclose(values, (np.exp(unary) / np.exp(unary).sum(axis=1, keepdims=True)).ravel())


def test_a_large_component_is_refused_with_its_size():
    problem = side_by_side([spin_glass(3), spin_glass(70)])
    assert np.isinf(Exact().costs(problem, Request())).tolist() == [False, True]
    with pytest.raises(Unsolved, match=r"70 variables has about 2\^70 worlds"):
        Exact().solve(problem, Request())
