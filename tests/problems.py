"""Random problems, and their answers by brute force."""

import itertools

import networkx as nx
import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

from smln.arrays import starts_of
from smln.graph.problem import Equivalence, Infeasible, Problem, Terms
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


def brute_force(problem, worlds=None):
    """(each slot's probability, the best score), or (None, -inf) if no world is allowed."""
    if worlds is None:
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


@st.composite
def raw_equivalences(draw, coupled, max_weight=3.0, max_items=6):
    """(A raw problem, equivalences on its first variables). Terms of one literal give scores and evidence."""
    equivalences, count = [], 0
    for most in [max_items, 3][: draw(st.integers(1, 2))]:
        possible = list(itertools.combinations(range(draw(st.integers(2, most))), 2))
        pairs = draw(st.lists(st.sampled_from(possible), min_size=len(possible) // 2 or 1, unique=True))
        true_states = draw(st.lists(st.integers(0, 1), min_size=len(pairs), max_size=len(pairs)))
        slots = 2 * (count + np.arange(len(pairs))) + true_states
        equivalences.append(Equivalence(*np.array(pairs).T, slots))
        count += len(pairs)
    sizes = [2] * count + draw(st.lists(st.integers(2, 3), max_size=2))
    literal = st.tuples(st.integers(0, len(sizes) - 1), st.integers(0, 1), st.booleans())
    soft = st.integers(-100, 100).map(lambda n: n * max_weight / 100)
    terms = [(draw(soft), [(variable, 1, True)]) for variable in range(len(sizes))]
    terms += [(-np.inf, [each]) for each in draw(st.lists(literal, max_size=3))]
    if coupled:
        term = st.tuples(st.one_of(soft, st.just(-np.inf)), st.lists(literal, min_size=2, max_size=3))
        terms += draw(st.lists(term, min_size=1, max_size=6))
    return raw_problem(sizes, terms), equivalences


def partitions(items):
    """Each partition, as a dict from item to block."""
    found = [{}]
    for item in items:
        found = [known | {item: block} for known in found for block in {*known.values(), item}]
    return found


def partition_worlds(problem, equivalences):
    """The states of each world. A row is repeated if partitions differ only in pairs that have no variable."""
    choices = []
    for each in equivalences:
        pairs = list(zip(each.left.tolist(), each.right.tolist(), each.slots.tolist(), strict=True))
        for items in nx.connected_components(nx.Graph(pair[:2] for pair in pairs)):
            own = [pair for pair in pairs if pair[0] in items]
            choices.append([{s // 2: s % 2 ^ (p[a] != p[b]) for a, b, s in own} for p in partitions(items)])
    first = sum(len(each.slots) for each in equivalences)
    choices += [[{v: state} for state in range(problem.sizes[v])] for v in range(first, problem.count)]
    worlds = ({v: s for part in parts for v, s in part.items()} for parts in itertools.product(*choices))
    return np.array([[world[v] for v in range(problem.count)] for world in worlds])
