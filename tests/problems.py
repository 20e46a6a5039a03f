"""Random problems, and their answers by brute force."""

import itertools

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

from smln.arrays import starts_of
from smln.graph.problem import Infeasible, Problem, Terms
from smln.graph.simplify import simplify


def raw_problem(sizes, terms):
    """A problem that is not in normal form. A term is (weight, [(variable, state, is_positive), ...])."""
    offsets = starts_of(np.array(sizes))
    rows = [
        Terms(
            np.array([[offsets[v] + s if positive else ~(offsets[v] + s) for v, s, positive in literals]], np.int32),
            np.array([weight], float),
        )
        for weight, literals in terms
    ]
    return Problem(offsets, np.zeros(offsets[-1]), tuple(rows))


@st.composite
def raw_problems(draw, max_weight=3.0, hard=True, max_variables=7):
    sizes = draw(st.lists(st.sampled_from([2, 2, 2, 3, 4]), min_size=1, max_size=max_variables))
    literal = st.integers(0, len(sizes) - 1).flatmap(
        lambda v: st.tuples(st.just(v), st.integers(0, sizes[v] - 1), st.booleans())
    )
    soft = st.integers(-100, 100).map(lambda n: n * max_weight / 100)
    weight = st.one_of(soft, soft.map(lambda w: -w), soft.map(abs), st.just(-np.inf)) if hard else soft
    terms = draw(st.lists(st.tuples(weight, st.lists(literal, min_size=1, max_size=4)), min_size=3, max_size=16))
    return raw_problem(sizes, terms)


@st.composite
def problems(draw, **options):
    """Problems in normal form. With hard terms, some allow no world."""
    raw = draw(raw_problems(**options))
    try:
        problem, _ = simplify(raw.offsets, raw.terms)
    except Infeasible:
        assume(False)
    assume(problem.count)
    return problem


def brute_force(problem):
    """(each slot's probability, the best score), or (None, -inf) if no world is allowed."""
    worlds = np.array(list(itertools.product(*map(range, problem.sizes))), int)
    chosen = np.zeros((len(worlds), len(problem.unary)), bool)
    np.put_along_axis(chosen, problem.offsets[:-1] + worlds, True, axis=1)
    scores = np.where(chosen, problem.unary, 0).sum(axis=1)
    for terms in problem.terms:
        for literals, weight in zip(terms.literals, terms.weights, strict=True):
            holds = np.ones(len(worlds), bool)
            for literal in literals:
                holds &= chosen[:, literal] if literal >= 0 else ~chosen[:, ~literal]
            scores[holds] += weight
    if np.isneginf(scores.max()):
        return None, -np.inf
    mass = np.exp(scores - scores.max())
    return mass @ chosen / mass.sum(), scores.max()
