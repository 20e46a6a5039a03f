import itertools
import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings

from smln.backends.exact import plan, tree
from smln.backends.exact.backend import Exact
from smln.backends.exact.moments import ExactMoments
from smln.backends.exact.ordering import find_order
from smln.backends.protocol import Request, Unsolved
from smln.graph.problem import Infeasible, Problem
from tests.models import normal, potts, side_by_side, spin_glass, table_problems, world
from tests.problems import brute_force, problems

passes = pytest.mark.parametrize("loading", [np.inf, -1], ids=["numpy", "numba"])
small_problems = problems(max_weight=20.0) | problems(max_weight=1e6) | table_problems([-np.inf, *range(-20, 21, 4)])


def grid(side, coupling=0.5):
    at = np.arange(side * side).reshape(side, side)
    edges = [pair for line in [*at, *at.T] for pair in itertools.pairwise(line)]
    return potts(at.size, edges, np.full(len(edges), coupling))


def assert_solved(problem):
    marginals, best = brute_force(problem)
    if marginals is None:
        for wanted in (False, True):
            with pytest.raises(Infeasible):
                Exact().solve(problem, Request(map=wanted))
        return
    np.testing.assert_allclose(Exact().solve(problem, Request()).values, marginals, atol=1e-8)
    assert problem.score(world(problem, Exact().solve(problem, Request(map=True)))) == pytest.approx(best, abs=1e-6)


def assert_moments(problem):
    worlds = np.array(list(itertools.product(*map(range, problem.sizes))))
    source = ExactMoments(problem)
    for scale in (1, 0.3):
        terms = tuple(terms.with_weights(terms.weights * scale) for terms in problem.terms)
        scaled, weights = Problem(problem.offsets, problem.unary * scale, terms), [t.weights for t in terms]
        scores = np.array([scaled.score(states) for states in worlds])
        if np.isneginf(log_z := np.logaddexp.reduce(scores)):
            with pytest.raises(Infeasible):
                source.moments(scaled.unary, weights)
            return
        found = source.moments(scaled.unary, weights)
        assert found.log_z == pytest.approx(log_z, abs=1e-6)
        np.testing.assert_allclose(found.slots, brute_force(scaled)[0], atol=1e-7)
        for own, chances in zip(terms, found.terms, strict=True):
            holds = np.array([problem.holds(own.literals, states) for states in worlds])
            np.testing.assert_allclose(chances, np.exp(scores - log_z) @ holds, atol=1e-7)


@passes
@settings(max_examples=80)
@given(small_problems)
def test_elimination_matches_brute_force(loading, problem):
    with patch.object(tree, "LOADING_SECONDS", loading), patch.object(plan, "_SECONDS_A_CELL", 1.0):
        assert_solved(problem)


@passes
@settings(max_examples=30)
@given(small_problems)
def test_moments_match_brute_force(loading, problem):
    with patch.object(tree, "LOADING_SECONDS", loading):
        assert_moments(problem)


@pytest.mark.parametrize("weight", [4.0, -np.inf])
def test_moments_of_a_chained_term(weight):
    assert_moments(normal([2] * 7 + [3], [(weight, [(v, 1, v % 3 == 0) for v in range(8)])]))


def test_a_long_clause_is_not_wide():
    likes = [(-7.0, [(v, 1, True)]) for v in range(300)]
    problem = normal([2] * 300, [*likes, (-np.inf, [(v, 0, True) for v in range(300)])])
    alone = 1 / (1 + np.exp(7))
    np.testing.assert_allclose(Exact().solve(problem, Request()).values[1::2], alone / (1 - (1 - alone) ** 300))


def test_large_tables_are_right_and_the_same_on_any_threads():
    problem = spin_glass(18)
    with patch.object(tree, "LOADING_SECONDS", -1):
        assert_solved(problem)
        one, three = (Exact().solve(problem, Request(threads=n)).values for n in (1, 3))
    np.testing.assert_array_equal(one, three)


def test_a_grid_gets_a_width_near_its_side():
    assert find_order(grid(20)).separator_lengths.max() <= 22


def test_some_components_are_solved_as_their_selection_is():
    problem = side_by_side([grid(6), spin_glass(70), spin_glass(2), grid(7)])
    chosen = np.isfinite(Exact().costs(problem, Request()))
    part = problem.select(np.flatnonzero(chosen[problem.components]))
    values = Exact().solve_components(problem, Request(), chosen).values
    np.testing.assert_allclose(values, Exact().solve(part, Request()).values)


def test_a_time_limit_refuses_what_would_outlast_it():
    with pytest.raises(Unsolved, match="time limit"):
        Exact().solve(spin_glass(25), Request(time_limit=0.01))


def test_moments_refuse_a_wide_component():
    with pytest.raises(Unsolved, match="70 variables"):
        ExactMoments(spin_glass(70))


def test_a_small_grid_loads_no_numba():
    script = "from tests.test_exact import *; Exact().solve(grid(8), Request()); print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


@pytest.fixture
def enumerating(monkeypatch):
    monkeypatch.setattr(plan, "_UNPLANNED_SECONDS", np.inf)


def test_a_component_of_many_blocks(enumerating):
    problem = spin_glass(15)
    marginals, best = brute_force(problem)
    np.testing.assert_allclose(Exact().solve(problem, Request()).values, marginals, atol=1e-12)
    assert problem.score(world(problem, Exact().solve(problem, Request(map=True)))) == pytest.approx(best)


def test_blocks_with_no_allowed_world_add_nothing(enumerating):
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
    with pytest.raises(Unsolved, match="70 variables is too densely connected"):
        Exact().solve(problem, Request())
