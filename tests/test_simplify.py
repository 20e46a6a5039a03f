import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smln.graph.problem import Infeasible, connected_components
from smln.graph.simplify import simplify
from tests.problems import brute_force, problems, raw_problem, raw_problems


@settings(max_examples=300)
@given(raw_problems(max_weight=20))
def test_simplifying_keeps_the_marginals(raw):
    wanted, _ = brute_force(raw)
    try:
        problem, reduction = simplify(raw.offsets, raw.terms)
        found, _ = brute_force(problem)
    except Infeasible:
        found = None
    if wanted is None:
        assert found is None
    else:
        assert reduction.expand(found) == pytest.approx(wanted)


@given(problems())
def test_the_normal_form_holds(problem):
    assert (problem.sizes >= 2).all()
    arities = [terms.arity for terms in problem.terms]
    assert arities == sorted(set(arities) - {0, 1})
    for terms in problem.terms:
        variables = problem.variables_of(terms.literals)
        binary = problem.sizes[variables] == 2
        assert (np.diff(variables, axis=1) > 0).all()
        assert len(np.unique(terms.literals, axis=0)) == len(terms) > 0
        assert (terms.literals[binary] >= 0).all()
        if terms.arity == 2:
            plain = (terms.literals >= 0) & ~(binary & (terms.literals == problem.offsets[variables]))
            assert plain[np.isfinite(terms.weights)].all()


def test_a_chain_too_long_to_propagate_keeps_its_meaning():
    chain = [(-np.inf, [(v, 1, True), (v + 1, 0, True)]) for v in range(59)]
    raw = raw_problem([2] * 60, [(-np.inf, [(0, 0, True)]), *chain])
    problem, reduction = simplify(raw.offsets, raw.terms)
    assert problem.count
    assert reduction.expand(brute_force(problem)[0])[1::2] == pytest.approx(1)


@given(st.lists(st.tuples(st.integers(0, 29), st.integers(0, 29)), max_size=40))
def test_components_match_networkx(edges):
    graph = nx.empty_graph(30)
    graph.add_edges_from(edges)
    found = connected_components(30, *np.array(edges, np.int32).reshape(-1, 2).T)
    groups = [set(np.flatnonzero(found == number)) for number in range(found.max() + 1)]
    assert groups == sorted(nx.connected_components(graph), key=min)
