import itertools
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings

from smln.backends.gibbs import arrange
from smln.backends.gibbs.backend import Gibbs
from smln.backends.gibbs.layout import lay_out
from smln.backends.gibbs.moments import SampledMoments
from smln.backends.protocol import Request, Unsolved
from smln.graph.problem import Problem, Terms
from smln.graph.simplify import simplify
from smln.progress import Progress, reporting_to
from tests.problems import brute_force, problems, raw_problem

TOLERANCE = 0.015


def normal(sizes, terms):
    raw = raw_problem(sizes, terms)
    return simplify(raw.offsets, raw.terms)[0]


def random_problem(sizes, arities, count, hard=0):
    """`count` terms of each arity, of which the first `hard` are hard."""
    random, offsets, many = np.random.default_rng(1), np.r_[0, np.cumsum(sizes)], []
    for arity in (1, *arities):
        slots = random.integers(0, offsets[-1], (count, arity), dtype=np.int32)
        weights = random.normal(0, 0.8, count)
        negated = random.random(slots.shape) < 0.3
        if arity > 2:
            weights[:hard] = -np.inf
        many.append(Terms(np.where(negated, ~slots, slots), weights))
    return simplify(offsets, many)[0]


def ring(count, weight):
    return [(-weight, [(v, s, True), ((v + 1) % count, s, False)]) for v in range(count) for s in (0, 1)]


def assert_right(problem):
    solution = Gibbs().solve(problem, Request())
    assert not len(solution.unsettled)
    np.testing.assert_allclose(solution.values, brute_force(problem)[0], atol=TOLERANCE)


def assert_right_where_settled(problem):
    truth, _ = brute_force(problem)
    if truth is None:
        with pytest.raises(Unsolved):
            Gibbs().solve(problem, Request())
        return
    solution = Gibbs().solve(problem, Request(threads=2))
    settled = ~np.isin(problem.variable_of_slot, solution.unsettled)
    np.testing.assert_allclose(solution.values[settled], truth[settled], atol=TOLERANCE)
    assert (solution.values[truth == 0] < 1e-6).all() or len(solution.unsettled)


@given(problems(hard=False, max_weight=1.5))
def test_mild_problems_settle_on_the_truth(problem):
    assert_right(problem)


@settings(max_examples=40)
@given(problems(max_weight=12.0))
def test_harsh_problems_are_right_or_unsettled(problem):
    assert_right_where_settled(problem)


@pytest.mark.parametrize(
    ("sizes", "arities", "hard", "plain"),
    [
        ([2] * 9, (), 0, True),
        ([2] * 9, (2,), 0, True),
        ([2] * 9, (3,), 0, True),
        ([3, 4, 2, 5, 2], (2,), 0, False),
        ([3, 4, 2, 5, 2], (3,), 0, False),
        ([2] * 9, (4, 6), 0, False),
        ([2, 3, 2, 4, 2, 2, 3], (2, 3, 5), 3, False),
    ],
)
def test_each_layout(sizes, arities, hard, plain):
    problem = random_problem(sizes, arities, 14, hard)
    assert (lay_out(problem).counted is None) == plain
    assert_right(problem)


@pytest.mark.parametrize("size", [2, 3])
@pytest.mark.parametrize("weight", [200, 1e3, 1e6, 1e9, np.inf])
def test_a_huge_weight_does_not_drown_small_ones(size, weight):
    implication = (-weight, [(0, 1, True), (1, 1, False)])
    assert_right(normal([size, size], [implication, (0.33, [(0, 1, True)]), (-0.71, [(1, 1, True)])]))


def test_forbidden_slots_are_never_counted():
    pair = Terms(np.array([[1, 3]], np.int32), np.array([0.8]))
    problem = Problem(np.array([0, 2, 5]), np.array([-np.inf, 0, 0.4, 0, -np.inf]), (pair,))
    assert_right(problem)
    assert Gibbs().solve(problem, Request(sweeps=1)).values[[0, 4]].tolist() == [0, 0]


@pytest.mark.parametrize("weight", [30, 1e6, np.inf])
@pytest.mark.parametrize("budget", [{}, {"chains": 1}, {"sweeps": 500}, {"sweeps": 500, "chains": 1}])
def test_a_locked_ring_is_unsettled(weight, budget):
    problem = normal([2] * 7, [*ring(6, weight), (0.5, [(0, 1, True)]), (20, [(6, 1, True)])])
    assert Gibbs().solve(problem, Request(**budget)).unsettled.tolist() == list(range(6))


def test_no_allowed_world():
    odd_cycle = [(-np.inf, [(v, s, True), ((v + 1) % 3, s, True)]) for v in range(3) for s in (0, 1)]
    with pytest.raises(Unsolved, match="hard rule"):
        Gibbs().solve(normal([2] * 3, odd_cycle), Request())


def test_a_long_clause_is_stored_once():
    count = 20_000
    none_on = Terms(2 * np.arange(count, dtype=np.int32)[None], np.array([-np.inf]))
    problem = Problem(2 * np.arange(count + 1), np.zeros(2 * count), (none_on,))
    assert len(lay_out(problem).counted.entries) == count
    np.testing.assert_allclose(Gibbs().solve(problem, Request(sweeps=10)).values, 0.5, atol=0.03)


def test_no_term_has_two_variables_of_one_colour():
    random = np.random.default_rng(0)
    scopes = [np.array([random.choice(300, arity, replace=False) for _ in range(40)]) for arity in (2, 3, 90)]
    colours = arrange.colouring(scopes, 300)
    assert all(len(set(colours[scope])) == len(scope) for scope in itertools.chain(*scopes))


@pytest.mark.parametrize(
    ("sizes", "arities", "budget"),
    [
        ([2] * 300_000, (2, 3), {"sweeps": 6, "chains": 1}),
        ([2, 3] * 60_000, (2, 4), {"sweeps": 6, "chains": 2}),
        ([2, 3] * 10, (2, 3, 4), {}),
    ],
)
def test_the_seed_decides_the_answer_and_threads_do_not(sizes, arities, budget):
    problem = random_problem(sizes, arities, len(sizes))
    first, *others = (Gibbs().solve(problem, Request(threads=threads, **budget)) for threads in (1, 2, 3))
    for other in others:
        assert np.array_equal(first.values, other.values)
        assert np.array_equal(first.unsettled, other.unsettled)
    assert not np.array_equal(first.values, Gibbs().solve(problem, Request(seed=1, **budget)).values)


@pytest.mark.parametrize("sweeps", [1, 2, 7, 3001])
def test_sweeps_are_counted_and_reported(sweeps):
    heard, listener = [], Progress()
    listener.advance = lambda done, total: heard.append(done / total)
    with reporting_to(listener):
        solution = Gibbs().solve(normal([2] * 5, ring(5, 0.5)), Request(sweeps=sweeps, chains=3))
    assert solution.sampling.updates == 5 * 3 * sweeps
    assert (solution.sampling.max_r_hat is None) == (sweeps < 5)
    assert heard[-1] == 1


@pytest.mark.parametrize("sweeps", [None, 10**12])
def test_a_spent_time_limit_gives_an_unsettled_answer(sweeps):
    solution = Gibbs().solve(normal([2] * 5, ring(5, 0.5)), Request(sweeps=sweeps, time_limit=0))
    assert len(solution.unsettled) == 5
    np.testing.assert_allclose(solution.values.reshape(-1, 2).sum(axis=1), 1)


def test_map_is_refused():
    problem = normal([2] * 4, ring(3, 1))
    assert Gibbs().costs(problem, Request(map=True)).tolist() == [np.inf, np.inf]
    with pytest.raises(Unsolved):
        Gibbs().solve(problem, Request(map=True))


def test_costs_do_not_import_numba():
    script = """
import sys, numpy as np
from smln.backends.gibbs.backend import Gibbs, Problem, Request
assert np.isfinite(Gibbs().costs(Problem(np.array([0, 2]), np.zeros(2)), Request())).all()
assert "numba" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(("sizes", "arities", "hard"), [([2] * 7, (2, 3), 0), ([2, 3, 2, 4, 2, 3], (2, 3, 4), 2)])
def test_moments_follow_the_weights(sizes, arities, hard):
    problem = random_problem(sizes, arities, 14, hard)
    source = SampledMoments(problem, 0, 8, 1500, 2)
    worlds = np.array(list(itertools.product(*map(range, problem.sizes))))
    for scale in (0, -0.7):
        weights = [terms.weights.copy() for terms in problem.terms]
        for part in weights:
            part[np.isfinite(part)] *= scale
        changed = Problem(problem.offsets, problem.unary / 2, tuple(map(Terms.with_weights, problem.terms, weights)))
        found = source.moments(changed.unary, weights)
        np.testing.assert_allclose(found.slots, brute_force(changed)[0], atol=0.025)
        mass = np.exp([changed.score(world) for world in worlds])
        for terms, held in zip(problem.terms, found.terms, strict=True):
            truth = mass @ [problem.holds(terms.literals, world) for world in worlds] / mass.sum()
            np.testing.assert_allclose(held, truth, atol=0.025)
    assert np.isfinite([problem.score(world) for world in source.states]).tolist() == [True] * 8
