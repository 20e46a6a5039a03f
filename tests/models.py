"""Problems of well-known shapes, and ways to read a backend's answer to them."""

import itertools

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

from smln.arrays import starts_of
from smln.graph.problem import Infeasible, Problem, Terms, renumbered
from smln.graph.simplify import simplify
from tests.problems import raw_problem


def normal(sizes, terms):
    """The normal form of what `raw_problem` takes."""
    raw = raw_problem(sizes, terms)
    return simplify(raw.offsets, raw.terms)[0]


def side_by_side(parts):
    """One problem that has these as separate components."""
    firsts = starts_of(np.array([len(part.unary) for part in parts]))
    moved = [
        terms.with_literals(renumbered(terms.literals, first + np.arange(len(part.unary))))
        for part, first in zip(parts, firsts, strict=False)
        for terms in part.terms
    ]
    unary = Terms(np.arange(firsts[-1], dtype=np.int32)[:, None], np.concatenate([part.unary for part in parts]))
    return simplify(starts_of(np.concatenate([part.sizes for part in parts])), [unary, *moved])[0]


def potts(count, edges, couplings, states=2, seed=0):
    """Random fields, and a weight for each edge whose ends agree."""
    slots = np.arange(count * states, dtype=np.int32).reshape(count, states)
    fields = Terms(slots.reshape(-1, 1), np.random.default_rng(seed).normal(0, 0.5, slots.size))
    agree = Terms(slots[np.array(edges)].transpose(0, 2, 1).reshape(-1, 2), np.repeat(couplings, states).astype(float))
    return simplify(np.arange(count + 1) * states, [fields, agree])[0]


def spin_glass(count, seed=0):
    """Every pair coupled with a random sign: far from its linear relaxation."""
    edges = list(itertools.combinations(range(count), 2))
    return potts(count, edges, np.random.default_rng(seed).normal(size=len(edges)), seed=seed)


def frustrated_grid(side, seed=0):
    cell = np.arange(side * side).reshape(side, side)
    edges = np.r_[np.c_[cell[:, :-1].ravel(), cell[:, 1:].ravel()], np.c_[cell[:-1].ravel(), cell[1:].ravel()]]
    return potts(cell.size, edges, np.random.default_rng(seed).normal(0, 2, len(edges)), seed=seed)


def colouring(count, colours):
    """All of `count` variables must differ, which is impossible with fewer colours."""
    edges = list(itertools.combinations(range(count), 2))
    return potts(count, edges, np.full(len(edges), -np.inf), colours)


@st.composite
def table_problems(draw, weights):
    """Overlapping table factors, each with a weight for most of its cells."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    sizes = random.choice([2, 2, 3, 4], random.integers(3, 7))
    scopes = [random.choice(len(sizes), random.integers(1, 4), replace=False) for _ in range(random.integers(3, 9))]
    terms = [
        (random.choice(weights), [(variable, state, True) for variable, state in zip(scope, cell, strict=True)])
        for scope in scopes
        for cell in itertools.product(*map(range, sizes[scope]))
        if random.random() < 0.8
    ]
    try:
        problem = normal(sizes, terms)
    except Infeasible:
        assume(False)
    assume(problem.count)
    return problem


@st.composite
def tree_problems(draw, scale):
    """A tree of factors whose terms overlap, with negations and a few hard terms. Some world is allowed."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    sizes, scopes = [int(random.integers(2, 6))], []
    while np.prod(sizes) < 40:
        fresh = int(random.integers(1, 3))
        scopes.append([int(random.integers(len(sizes))), *range(len(sizes), len(sizes) + fresh)])
        sizes += random.integers(2, 6, fresh).tolist()
    kept = random.integers(sizes)
    terms = [(random.normal(0, scale), [(v, s, True)]) for v, size in enumerate(sizes) for s in range(size)]
    for scope in scopes:
        for _ in range(random.integers(1, 8)):
            literals = [(v, int(random.integers(sizes[v])), random.random() < 0.6) for v in scope]
            hard = random.random() < 0.2 and not all((kept[v] == s) == sign for v, s, sign in literals)
            terms.append((-np.inf if hard else random.normal(0, scale), literals))
    problem = normal(sizes, terms)
    assume(problem.count)
    return problem


def world(problem: Problem, solution):
    """The states that a MAP solution chooses; fails unless it chooses one for each variable."""
    assert np.isin(solution.values, (0, 1)).all()
    chosen = np.flatnonzero(solution.values)
    assert problem.variable_of_slot[chosen].tolist() == list(range(problem.count))
    return chosen - problem.offsets[:-1]
