import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smln.backends.auto import solve
from smln.backends.partition import chains, cutting, cycles, sampling, small, urns
from smln.backends.partition.clusters import clusters
from smln.backends.partition.graph import Graph
from smln.backends.protocol import Request, Unsolved
from smln.graph.problem import Equivalence, Infeasible, Terms
from smln.graph.simplify import simplify
from tests.benchmarks.equivalence import all_pairs, planted
from tests.models import potts
from tests.problems import brute_force, partition_worlds, partitions, raw_equivalences

MAP, MARGINALS = Request(map=True), Request()


def answered(raw, equivalences, asked, backend):
    """The values of the raw slots and the solution, or None twice if no world is allowed."""
    try:
        problem, reduction = simplify(raw.offsets, raw.terms, equivalences)
        solution = solve(problem, asked, backend).solution
    except Infeasible:
        return None, None
    return reduction.expand(solution.values), solution


def random_graph(seed, items, scale, density=0.7):
    random = np.random.default_rng(seed)
    left, right = all_pairs(np.array([items]))
    kept = (random.random(len(left)) < density) | (right == left + 1)
    return Graph(items, left[kept], right[kept], random.normal(0, scale, kept.sum()))


def scored(left, right, weights):
    slots = 2 * np.arange(len(left), dtype=np.int32) + 1
    offsets = 2 * np.arange(len(left) + 1)
    return simplify(offsets, [Terms(slots[:, None], weights)], [Equivalence(left, right, slots)])[0]


def problem_of(graph):
    return scored(graph.left, graph.right, graph.weights)


@pytest.mark.parametrize("coupled", [False, True])
@settings(max_examples=60)
@given(data=st.data())
def test_exact_marginals_match_brute_force(coupled, data):
    raw, equivalences = data.draw(raw_equivalences(coupled, max_weight=20, max_items=5))
    wanted, _ = brute_force(raw, partition_worlds(raw, equivalences))
    found, _ = answered(raw, equivalences, MARGINALS, "auto")
    assert found is None if wanted is None else found == pytest.approx(wanted, abs=1e-9)


@pytest.mark.parametrize("backend", ["auto", "ilp"])
@pytest.mark.parametrize("coupled", [False, True])
@settings(max_examples=40)
@given(data=st.data())
def test_map_matches_brute_force(backend, coupled, data):
    raw, equivalences = data.draw(raw_equivalences(coupled, max_weight=20))
    worlds = partition_worlds(raw, equivalences)
    found, solution = answered(raw, equivalences, MAP, backend)
    if found is None:
        assert brute_force(raw, worlds)[0] is None
        return
    states = np.flatnonzero(found) - raw.offsets[:-1]
    assert (worlds == states).all(axis=1).any()
    assert (raw.score(states), solution.gap) == (pytest.approx(brute_force(raw, worlds)[1]), 0)


@pytest.mark.parametrize("coupled", [False, True])
@settings(max_examples=20)
@given(data=st.data())
def test_sampled_marginals_match_brute_force(coupled, data):
    raw, equivalences = data.draw(raw_equivalences(coupled))
    wanted, _ = brute_force(raw, partition_worlds(raw, equivalences))
    try:
        found, solution = answered(raw, equivalences, MARGINALS, "gibbs")
    except Unsolved:
        found = None
    assert found is None if wanted is None else found == pytest.approx(wanted, abs=0.02) and not len(solution.unsettled)


@pytest.mark.parametrize("asked", [MAP, MARGINALS])
@pytest.mark.parametrize("scale", [1, 500])
def test_subsets_match_listing(asked, scale, monkeypatch):
    graph = random_graph(0, 8, scale)
    graph.weights[::9] = -np.inf
    wanted = small.solve(graph, asked)
    monkeypatch.setattr(small, "_MOST_LISTED_ITEMS", 0)
    assert small.solve(graph, asked) == pytest.approx(wanted, abs=1e-9)


@pytest.mark.parametrize(("seed", "scale", "density"), [(0, 1, 0.8), (1, 2, 0.3), (2, 3, 0.1)])
@pytest.mark.parametrize("group", [2, 14])
def test_the_sampler_is_right_however_items_are_grouped(seed, scale, density, group, monkeypatch):
    monkeypatch.setattr(chains, "_GROUP_SIZES", (group,))
    problem = problem_of(random_graph(seed, 14, scale, density))
    found = solve(problem, MARGINALS, "gibbs").solution
    assert not len(found.unsettled)
    assert found.values == pytest.approx(solve(problem, MARGINALS, "exact").solution.values, abs=0.015)


def test_resizing_alone_reaches_the_exact_marginals():
    graph, copies, random = random_graph(3, 6, 1), 2000, np.random.default_rng(0)
    graph.weights[2] = -np.inf
    shifts = 6 * np.arange(copies)[:, None]
    many = Graph(
        6 * copies, (graph.left + shifts).ravel(), (graph.right + shifts).ravel(), np.tile(graph.weights, copies)
    )
    labels, seen = np.arange(many.count), []
    for _ in range(100):
        labels = urns.resized(many, labels, random)
        seen.append(many.together(labels).reshape(copies, -1).mean(axis=0))
    assert np.mean(seen[40:], axis=0) == pytest.approx(small.solve(graph, MARGINALS), abs=0.01)


def test_a_large_component_settles_on_the_exact_marginals():
    """Edges of weight 0 chain copies of a triangle. The number of urns is summed out by its formula."""
    copies, weights = 700, np.array([4.0, 5.0, 3.0])
    firsts = 3 * np.arange(copies)
    left, right = all_pairs(np.full(copies, 3))
    problem = scored(
        np.r_[left, firsts[:-1]], np.r_[right, firsts[1:]], np.r_[np.tile(weights, copies), 0 * firsts[1:]]
    )
    count = np.arange(2, 3 * copies)
    totals = np.exp(weights.sum()) + (count - 1) * np.exp(weights).sum() + (count - 1) * (count - 2)
    logs = copies * np.log(count * totals) - np.cumsum(np.log(count))
    chances = (np.exp(weights.sum()) + np.outer(np.exp(weights), count - 1)) / totals
    wanted = np.average(chances, axis=1, weights=np.exp(logs - logs.max()))
    found = solve(problem, MARGINALS).solution
    assert not len(found.unsettled)
    assert found.values[1::2][: 3 * copies] == pytest.approx(np.tile(wanted, copies), abs=0.01)


@pytest.mark.parametrize(("allowed", "settles"), [(0, False), (1e10, True)])
def test_sampling_goes_on_while_it_promises_to_settle(allowed, settles, monkeypatch):
    for name, value in {"_LEAST_WORK": 0, "_MOST_WORK": 1, "_MOST_PROMISING_WORK": allowed}.items():
        monkeypatch.setattr(sampling, name, value)
    found = solve(problem_of(random_graph(0, 24, 1, density=0.2)), MARGINALS).solution
    assert (len(found.unsettled) == 0) == settles


def test_a_short_run_is_unsettled():
    found = solve(problem_of(random_graph(0, 40, 1)), Request(sweeps=30)).solution
    assert len(found.unsettled) > 100


@pytest.mark.parametrize("seed", range(4))
def test_search_and_cuts_prove_the_optimum(seed):
    graph = random_graph(seed, 13, 1)
    graph.weights[:: 2 + seed] *= seed % 2
    problem = problem_of(graph)
    wanted, found = (solve(problem, MAP, name).solution for name in ("exact", "ilp"))
    true = found.values[1::2] > 0.5
    assert (graph.together(graph.joined_by(true)) == true).all()
    assert (found.values @ problem.unary, found.gap) == (pytest.approx(wanted.values @ problem.unary), 0)
    assert cycles.bounds(graph, np.zeros(len(graph.left), bool))[0] >= wanted.values @ problem.unary - 1e-9


@pytest.mark.parametrize("coupled", [False, True])
def test_the_gap_is_true_when_cuts_run_out(coupled, monkeypatch):
    problem = problem_of(random_graph(1, 12, 1, density=1))
    problem = replace(problem, terms=(Terms(np.array([[1, 3]], np.int32), np.ones(1)),) * coupled)
    best = cutting.score(problem, solve(problem, MAP, "ilp").solution.values)
    monkeypatch.setattr(cutting, "_MOST_ROUNDS", 1)
    found = solve(problem, MAP, "ilp").solution
    graph = random_graph(1, 12, 1, density=1)
    true = found.values[1::2] > 0.5
    assert (graph.together(graph.joined_by(true)) == true).all()
    assert found.gap > 0
    assert 0 <= best - cutting.score(problem, found.values) <= found.gap


@pytest.mark.parametrize("asked", [MAP, Request(sweeps=50)])
def test_threads_do_not_change_the_answer(asked):
    problem = scored(*planted("giant", 600, 2)[:3])
    one, three = (solve(problem, replace(asked, threads=count)).solution for count in (1, 3))
    np.testing.assert_array_equal(one.values, three.values)


def test_exact_refuses_a_large_component():
    with pytest.raises(Unsolved, match="40 items"):
        solve(problem_of(random_graph(0, 40, 1)), MARGINALS, "exact")


@given(st.lists(st.sampled_from([0, 0.1, 0.4, 0.6, 0.7, 0.9]), min_size=10, max_size=10))
def test_clusters_get_the_fewest_pairs_wrong(chances):
    (left, right), chances = all_pairs(np.array([5])), np.array(chances)

    def wrong(labels):
        return np.where(labels[left] == labels[right], np.where(chances > 0, 1 - chances, np.inf), chances).sum()

    least = min(wrong(np.array(list(each.values()))) for each in partitions(range(5)))
    assert wrong(clusters(left, right, chances, 5)) == pytest.approx(least)


def test_clusters_keep_certain_pairs_and_take_their_smallest_member():
    found = clusters(np.array([3, 1, 1, 0]), np.array([4, 4, 3, 1]), np.array([1, 1, 0.01, 0]), 6)
    assert found.tolist() == [0, 1, 2, 1, 1, 5]


def test_approximate_gives_wide_components_to_bp():
    clique = potts(40, np.column_stack(all_pairs(np.array([40]))), np.full(780, 0.01))
    assert solve(clique, MARGINALS, approximate=True).backends == {"bp": 40}


def test_a_tiny_equivalence_loads_no_solver():
    script = """
import sys, numpy
from smln.backends.auto import Problem, Request, solve
from smln.graph.problem import Equivalence
pairs = Equivalence(*numpy.triu_indices(5, 1), numpy.arange(1, 20, 2))
for wanted in (False, True):
    solve(Problem(numpy.arange(0, 21, 2), numpy.sin(numpy.arange(20)), (), pairs), Request(map=wanted))
print(sorted({"highspy", "numba", "scipy"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
