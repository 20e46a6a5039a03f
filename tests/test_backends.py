"""What every backend must do, and how backends are found and chosen."""

import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

from smln.backends.auto import solve
from smln.backends.protocol import Request, Unsolved
from smln.backends.registry import backend_names, load_backend
from smln.errors import InputError
from smln.graph.problem import Infeasible, Problem
from tests.models import colouring, normal, potts, side_by_side, spin_glass, table_problems, tree_problems, world
from tests.problems import brute_force, problems

MAP, MARGINALS = Request(map=True), Request(sweeps=20_000)
COIN = normal([2], [(math.log(3), [(0, 1, True)])])
NAMES = ["auto", *backend_names()]


def accepts(name, problem, request):
    return name == "auto" or np.isfinite(load_backend(name).costs(problem, request)).all()


def answering(request):
    return [name for name in NAMES if accepts(name, COIN, request)]


map_backends = pytest.mark.parametrize("name", answering(MAP))
marginal_backends = pytest.mark.parametrize("name", answering(MARGINALS))
tasks = pytest.mark.parametrize(
    ("name", "asked"),
    [
        pytest.param(name, request, id=f"{name}-{task}")
        for task, request in (("map", MAP), ("marginals", MARGINALS))
        for name in answering(request)
    ],
)


def assert_marginals(problem, solution, expected):
    """A sampled answer may be a little off, and says nothing about the variables that it calls unsettled."""
    trusted = ~np.isin(problem.variable_of_slot, solution.unsettled)
    tolerance = 1e-9 if solution.sampling is None else 0.04
    np.testing.assert_allclose(solution.values[trusted], expected[trusted], rtol=0, atol=tolerance)
    np.testing.assert_allclose(np.add.reduceat(solution.values, problem.offsets[:-1]), 1, atol=1e-6)


def assert_no_answer(name, problem, request):
    """A sampler cannot prove that no world is allowed, but it may not pass off an answer."""
    if name == "auto" or accepts(name, COIN, MAP):
        with pytest.raises(Infeasible):
            solve(problem, request, name)
        return
    try:
        assert len(solve(problem, request, name).solution.unsettled)
    except (Infeasible, Unsolved):
        return


@map_backends
@settings(max_examples=150)
@given(problems(max_weight=20.0) | table_problems([-np.inf, *np.linspace(-3, 3, 12)]))
def test_map_is_the_best_world(name, problem):
    best = brute_force(problem)[1]
    if np.isneginf(best):
        assert_no_answer(name, problem, MAP)
        return
    solution = solve(problem, MAP, name).solution
    assert problem.score(world(problem, solution)) == pytest.approx(best, rel=0, abs=1e-6)
    assert solution.gap == 0


@marginal_backends
@settings(max_examples=40)
@given(problems(max_weight=1.5))
def test_marginals_match_brute_force(name, problem):
    expected, _ = brute_force(problem)
    if expected is None:
        assert_no_answer(name, problem, MARGINALS)
    elif accepts(name, problem, MARGINALS):
        assert_marginals(problem, solve(problem, MARGINALS, name).solution, expected)


@pytest.mark.parametrize(
    "name", [name for name in NAMES if not accepts(name, COIN, MAP) and not accepts(name, COIN, MARGINALS)]
)
@settings(max_examples=40)
@given(tree_problems(20.0))
def test_a_backend_that_promises_nothing_is_still_right_on_trees(name, problem):
    expected, best = brute_force(problem)
    assert_marginals(problem, replace(solve(problem, MARGINALS, name).solution, unsettled=[]), expected)
    assert problem.score(world(problem, solve(problem, MAP, name).solution)) == pytest.approx(best, rel=0, abs=1e-6)


@marginal_backends
def test_marginals_of_an_implication(name):
    # The world that breaks "a implies b" has a third of the mass of each other one.
    problem = normal([2, 2], [(-math.log(3), [(0, 1, True), (1, 1, False)])])
    solution = solve(problem, MARGINALS, name).solution
    assert not len(solution.unsettled)
    assert_marginals(problem, solution, np.array([0.6, 0.4, 0.4, 0.6]))


@map_backends
def test_map_gives_up_a_favourite_to_keep_a_hard_rule(name):
    likes = [(3, [(0, 0, True)]), (2, [(0, 1, True)]), (3, [(1, 0, True)]), (1, [(1, 2, True)])]
    problem = normal([3, 3], [*likes, (-np.inf, [(0, 0, True), (1, 0, True)])])
    assert world(problem, solve(problem, MAP, name).solution).tolist() == [1, 0]


@tasks
def test_a_state_with_a_unary_of_minus_infinity_is_never_taken(name, asked):
    problem = Problem(np.array([0, 2, 4, 7]), np.array([-np.inf, -5, -5, -np.inf, -np.inf, -5, -np.inf]))
    np.testing.assert_allclose(solve(problem, asked, name).solution.values, [0, 1, 1, 0, 0, 1, 0], atol=1e-9)


@tasks
@pytest.mark.parametrize("colours", [2, 3])
def test_one_impossible_component_leaves_no_answer(name, asked, colours):
    assert_no_answer(name, side_by_side([spin_glass(3), colouring(colours + 1, colours), COIN]), asked)


@pytest.fixture(scope="module")
def parts():
    triangle = [(0, 1), (1, 2), (0, 2)]
    return [
        spin_glass(2 + seed % 5, seed) if seed % 2 else potts(3, triangle, [1, -1, 0.5], 2 + seed % 3, seed)
        for seed in range(120)
    ]


@tasks
def test_many_components(name, asked, parts):
    problem = side_by_side(parts)
    marginals, scores = zip(*map(brute_force, parts), strict=True)
    answer = solve(problem, asked, name)
    assert sum(answer.backends.values()) == problem.count
    if asked.map:
        assert problem.score(world(problem, answer.solution)) == pytest.approx(sum(scores), rel=0, abs=1e-6)
    else:
        assert_marginals(problem, replace(answer.solution, unsettled=[]), np.concatenate(marginals))


@tasks
def test_threads_do_not_change_the_answer(name, asked, parts):
    problem = side_by_side(parts)
    one, three = (solve(problem, replace(asked, threads=n, sweeps=200), name).solution for n in (1, 3))
    np.testing.assert_array_equal(one.values, three.values)
    assert one.gap == three.gap


@pytest.mark.parametrize("name", backend_names())
@pytest.mark.parametrize("asked", [MAP, MARGINALS])
def test_there_is_a_cost_for_each_component(name, asked):
    costs = load_backend(name).costs(side_by_side([COIN, spin_glass(3), COIN]), asked)
    assert costs.shape == (3,)
    assert (costs > 0).all()


@pytest.mark.parametrize("name", NAMES)
def test_no_variables(name):
    answer = solve(Problem(np.zeros(1, np.int64), np.zeros(0)), MAP, name)
    assert (len(answer.solution.values), answer.solution.gap, answer.backends) == (0, 0, {})


@pytest.mark.parametrize(("asked", "large"), [(MAP, "ilp"), (MARGINALS, "gibbs")])
def test_auto_shares_components_out(asked, large):
    clique = potts(60, [(u, v) for v in range(60) for u in range(v)], np.full(1770, 0.01))
    answer = solve(side_by_side([COIN, clique, COIN]), asked)
    assert answer.backends == {"exact": 2, large: 60}
    values = answer.solution.values
    np.testing.assert_allclose(values[[1, -1]], 1 if asked.map else 0.75)
    np.testing.assert_allclose(values[2:-2], solve(clique, asked, large).solution.values, atol=0.04)
    assert (answer.solution.gap, answer.solution.sampling is None) == ((0, True) if asked.map else (None, False))


def test_a_tiny_problem_loads_no_solver():
    script = """
import sys, numpy
from smln.backends.auto import Problem, Request, solve
for wanted in (False, True):
    solve(Problem(numpy.array([0, 2]), numpy.zeros(2)), Request(map=wanted))
print(sorted({"highspy", "numba", "scipy"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean `gibbs`"):
        load_backend("gibs")


@pytest.fixture
def installed(tmp_path, monkeypatch):
    info = tmp_path / "extra-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: extra\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[smln.backends]\nflat = flat_backend:Flat\nlost = flat_backend:Lost\n")
    (tmp_path / "flat_backend.py").write_text("""
from smln.backends.protocol import Solution
class Flat:
    def solve(self, problem, request):
        return Solution(1 / problem.sizes[problem.variable_of_slot])
""")
    monkeypatch.syspath_prepend(tmp_path)


def test_a_backend_is_found_by_entry_point(installed):
    assert "flat" in backend_names()
    answer = solve(COIN, MARGINALS, "flat")
    assert (answer.solution.values.tolist(), answer.backends) == ([0.5, 0.5], {"flat": 1})


def test_a_broken_entry_point_is_named(installed):
    with pytest.raises(InputError, match=r"broken-backend.*flat_backend:Lost"):
        load_backend("lost")
