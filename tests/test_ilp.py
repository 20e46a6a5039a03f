import itertools
from queue import Queue
from threading import Event

import highspy
import numpy as np
import pytest
from hypothesis import given, settings

from smln.backends.exact.backend import Exact
from smln.backends.ilp import highs, plan, stages
from smln.backends.ilp.backend import Ilp
from smln.backends.ilp.cycles import Cycles
from smln.backends.ilp.encoding import encode
from smln.backends.ilp.stages import relaxed
from smln.backends.protocol import Request, Unsolved
from smln.graph.problem import Infeasible
from smln.progress import Progress, reporting_to
from tests.models import colouring, frustrated_grid, normal, potts, side_by_side, spin_glass, table_problems, world
from tests.problems import brute_force, problems

MAP = Request(map=True)
UNLIMITED = highs.Budget(None, Event())


def score_and_gap(problem, request=MAP):
    solution = Ilp().solve(problem, request)
    return problem.score(world(problem, solution)), solution.gap


def best_score(problem):
    return problem.score(world(problem, Exact().solve(problem, MAP)))


def test_marginals_are_refused():
    assert np.isinf(Ilp().costs(spin_glass(3), Request())).all()
    with pytest.raises(Unsolved, match="marginals"):
        Ilp().solve(spin_glass(3), Request())


def test_the_relaxation_proves_a_potts_tree():
    problem = potts(200, [(v // 2, v) for v in range(1, 200)], np.ones(199), states=10)
    assert not relaxed(problem, UNLIMITED).gaps.any()


def test_the_relaxation_proves_a_chain_of_tables():
    random = np.random.default_rng(0)
    terms = [
        (random.normal(), [(first + at, state, True) for at, state in enumerate(cell)])
        for first in range(0, 20, 2)
        for cell in itertools.product(range(3), repeat=3)
    ]
    assert not relaxed(normal([3] * 21, terms), UNLIMITED).gaps.any()


@pytest.mark.parametrize(("weight", "rows"), [(1, 2), (-1, 1), (-np.inf, 1)])
def test_a_pair_gets_only_the_rows_that_its_sign_needs(weight, rows):
    assert len(encode(normal([2, 2], [(weight, [(0, 1, True), (1, 1, True)])])).upper) == rows


def test_hard_terms_on_both_states_of_a_boolean():
    forbidden = [(-np.inf, [(0, 0, True), (1, state, True)]) for state in (0, 1)]
    problem = normal([3, 2], [*forbidden, (5, [(0, 0, True)]), (1, [(0, 2, True), (1, 1, True)])])
    assert score_and_gap(problem) == (1, 0)


@given(problems())
def test_any_multipliers_give_a_bound(problem):
    program = encode(problem)
    duals = np.random.default_rng(0).normal(size=len(program.upper))
    assert program.bounds(duals).sum() >= brute_force(problem)[1] - 1e-9


@given(table_problems([-1e8, 1e8, *np.linspace(-0.01, 0.01, 12)]))
def test_huge_weights_beside_tiny_ones(problem):
    score, gap = score_and_gap(problem)
    assert score == pytest.approx(brute_force(problem)[1], rel=0, abs=2e-6)
    assert gap < 1e-5


def test_a_huge_component_does_not_drown_its_neighbour():
    small = spin_glass(8)
    problem = side_by_side([normal([2, 2], [(1e30, [(0, 1, True), (1, 1, True)])]), small])
    states = world(problem, Ilp().solve(problem, MAP))
    assert states[:2].tolist() == [1, 1]
    assert small.score(states[2:]) == pytest.approx(best_score(small))


def test_the_limit_of_work_gives_a_true_gap(monkeypatch):
    problem = spin_glass(16)
    monkeypatch.setattr(stages, "_CUTTING_ROUNDS", 0)
    monkeypatch.setattr(highs, "_SEARCH_WORK", 0)
    monkeypatch.setattr(highs, "_LEAST_POLLS", 6)
    score, gap = score_and_gap(problem)
    assert (score, gap) == score_and_gap(problem)
    assert 0 < gap < np.inf
    assert score - 1e-9 <= best_score(problem) <= score + gap


@pytest.mark.parametrize("seed", range(4))
def test_cycle_rows_cut_off_the_relaxation_and_no_world(seed):
    problem = spin_glass(8, seed)
    program = encode(problem)
    cycles, x = Cycles(program, problem), highs.relax(program, UNLIMITED).x
    rows = cycles.violated(x)
    assert rows.shape[0]
    assert (rows @ np.append(x, 1) > 0).all()
    for states in np.ndindex(*problem.sizes):
        slots, pairs = problem.holds(program.slots[:, None], states), problem.holds(program.pairs[:, :2], states)
        point = np.r_[slots, pairs[np.argsort(program.pairs[:, 2])], 1]
        assert max((rows @ point).max(), (cycles.products @ point).max()) <= 0


def test_cycle_rows_prove_a_frustrated_grid_without_a_search(monkeypatch):
    problem = frustrated_grid(9)
    assert relaxed(problem, UNLIMITED).gaps.any()
    with monkeypatch.context() as patch:
        patch.setattr(stages, "_CUTTING_ROUNDS", 0)
        searched = score_and_gap(problem)
    monkeypatch.delattr(highs, "search")
    assert score_and_gap(problem) == pytest.approx(searched)


@pytest.mark.parametrize("huge", [-1, 10**6])
@settings(max_examples=50)
@given(problems(max_weight=20.0) | table_problems([-np.inf, *np.linspace(-3, 3, 12)]))
def test_the_way_for_large_components_gives_a_true_gap(huge, problem):
    best = brute_force(problem)[1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "_LARGE", -1)
        patch.setattr(plan, "_HUGE", huge)
        if np.isneginf(best):
            with pytest.raises(Infeasible):
                score_and_gap(problem)
        else:
            score, gap = score_and_gap(problem)
            assert score - 1e-9 <= best <= score + gap + 2e-6 < np.inf


def test_neighbourhoods_come_near_the_best_world_on_any_threads(monkeypatch):
    problem = frustrated_grid(14)
    best, _ = score_and_gap(problem)
    monkeypatch.setattr(plan, "_LARGE", 0)
    monkeypatch.setattr(plan, "_HUGE", 0)
    score, gap = score_and_gap(problem)
    assert (score, gap) == score_and_gap(problem, Request(map=True, threads=3))
    assert best - 1 < score <= best + 1e-9 < score + gap


def test_dense_frustration_costs_more_than_a_grid_of_as_many_pairs():
    assert Ilp().costs(spin_glass(30), MAP) > 100 * Ilp().costs(frustrated_grid(15), MAP)


def test_no_time_still_gives_a_world_and_a_true_gap():
    problem = spin_glass(12)
    score, gap = score_and_gap(problem, Request(map=True, time_limit=0))
    assert score < best_score(problem) <= score + gap < np.inf


def test_a_world_that_breaks_a_hard_rule_is_not_an_answer():
    with pytest.raises(Unsolved, match="time limit"):
        Ilp().solve(colouring(6, 5), Request(map=True, time_limit=0))


def test_infeasible_is_believed_only_without_presolve(monkeypatch):
    class Mistaken(highspy.Highs):
        def getModelStatus(self):
            presolved = self.getOptions().presolve != "off"
            return highspy.HighsModelStatus.kInfeasible if presolved else super().getModelStatus()

    monkeypatch.setattr(highspy, "Highs", Mistaken)
    problem = spin_glass(8)
    assert score_and_gap(problem) == pytest.approx((best_score(problem), 0))


def test_an_interrupt_stops_a_search_that_is_under_way(monkeypatch):
    began, searches, search = Event(), Queue(), highs.search

    def watched(program, budget, careful):
        if len(program.slots) < 90:
            return search(program, budget, careful=careful)
        began.set()
        searches.put(result := search(program, budget, careful=careful))
        return result

    class Impatient(Progress):
        def advance(self, done, total):
            if searching.is_set() and began.wait(60):
                raise KeyboardInterrupt
            if done == total:
                searching.set()

    searching = Event()
    monkeypatch.setattr(highs, "search", watched)
    monkeypatch.setattr(highs, "_SEARCH_WORK", 1e11)
    monkeypatch.setattr(stages, "_CUTTING_ROUNDS", 0)
    with reporting_to(Impatient()), pytest.raises(KeyboardInterrupt):
        Ilp().solve(side_by_side([spin_glass(10), spin_glass(90)]), MAP)
    assert searches.get(timeout=60).cut_short
