"""A problem's terms as tables, so that a block move reads one number for all the terms on a scope.

A *factor* has a *link* to each of its variables, and a link has a *step* for each state. The steps of a world's states
add up to a place in the factor's table. Terms that fill much of a scope share a full table. Any other term is a factor
by itself, whose steps count its false literals, so that only the first place holds a weight.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from smln.arrays import Floats, Ints, owners, ranges, starts_of
from smln.backends.gibbs import arrange
from smln.graph.problem import Problem, Terms, slots_of
from smln.graph.rewrite import group_rows
from smln.jit import inline

_PLACES_PER_TERM = 32


class Factors(NamedTuple):
    offsets: Ints
    unary: Floats
    components: Ints  # of each variable
    table_starts: Ints
    tables: Floats
    link_starts: Ints  # of each factor
    link_factors: Ints
    link_variables: Ints
    step_starts: Ints  # of each link
    steps: Ints
    variable_starts: Ints  # in `variable_links`
    variable_links: Ints


class _Part(NamedTuple):
    scopes: Ints
    steps: Ints
    places: Ints  # how many each table has
    tables: Floats


@inline
def score_in(factors: Factors, factor: int, world: Ints) -> float:
    place = factors.table_starts[factor]
    for link in range(factors.link_starts[factor], factors.link_starts[factor + 1]):
        place += factors.steps[factors.step_starts[link] + world[factors.link_variables[link]]]
    return factors.tables[place]  # type: ignore[no-any-return]


def _states(sizes: Ints) -> Ints:
    return ranges(np.zeros(len(sizes), np.int64), sizes)


def _full(problem: Problem, terms: Terms, scopes: Ints, factor_of_term: Ints) -> _Part:
    sizes = problem.sizes[scopes]
    strides, places = np.cumprod(sizes, axis=1) // sizes, sizes.prod(axis=1)
    states = terms.literals - problem.offsets[scopes[factor_of_term]]
    place = starts_of(places)[factor_of_term] + (states * strides[factor_of_term]).sum(axis=1)
    steps = np.repeat(strides.ravel(), sizes.ravel()) * _states(sizes.ravel())
    return _Part(scopes, steps, places, np.asarray(np.bincount(place, terms.weights, places.sum()), np.float64))


def _lone(problem: Problem, terms: Terms) -> _Part:
    scopes, literals = problem.variables_of(terms.literals), terms.literals.ravel()
    link = owners(problem.sizes[scopes.ravel()])
    is_false = (problem.slots_in(scopes.ravel()) == slots_of(literals)[link]) == (literals < 0)[link]
    tables = np.zeros((len(terms), terms.arity + 1))
    tables[:, 0] = terms.weights
    return _Part(scopes, is_false.astype(np.int64), np.full(len(terms), terms.arity + 1), tables.ravel())


def _parts(problem: Problem, terms: Terms) -> Iterator[_Part]:
    positive = np.asarray((terms.literals >= 0).all(axis=1))
    yield _lone(problem, terms.take(~positive))
    if positive.any():
        terms = terms.take(positive)
        order, firsts = group_rows(problem.variables_of(terms.literals))
        terms, counts = terms.take(order), np.diff(firsts, append=len(order))
        scopes = problem.variables_of(terms.literals[firsts])
        full = np.log2(problem.sizes[scopes]).sum(axis=1) <= np.log2(_PLACES_PER_TERM * counts)
        yield _full(problem, terms.take(np.repeat(full, counts)), scopes[full], owners(counts[full]))
        yield _lone(problem, terms.take(np.repeat(~full, counts)))


def factors_of(problem: Problem) -> Factors:
    parts = [part for terms in problem.terms for part in _parts(problem, terms)]
    scopes, none = [part.scopes for part in parts], np.zeros(0, np.int64)
    variables, link_factors = arrange.flattened(scopes), arrange.term_of_each_literal(scopes)
    starts, links = arrange.grouped(variables, np.arange(len(variables), dtype=np.int32), problem.count)
    return Factors(
        problem.offsets,
        np.ascontiguousarray(problem.unary),
        problem.components.astype(np.int32),
        starts_of(np.concatenate([none, *(part.places for part in parts)])),
        np.concatenate([np.zeros(0), *(part.tables for part in parts)]),
        starts_of(np.bincount(link_factors)),
        link_factors,
        variables,
        starts_of(problem.sizes[variables]),
        np.concatenate([none, *(part.steps for part in parts)]),
        starts.astype(np.int64),
        links.astype(np.int64),
    )
