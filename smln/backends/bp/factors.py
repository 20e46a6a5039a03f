"""A problem's terms as factors: one for each set of variables."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from smln.arrays import Ints, owners, starts_of
from smln.backends.bp.diagrams import Diagrams, build, shapes
from smln.graph.problem import Problem, Terms, renumbered
from smln.graph.rewrite import group_rows

# Terms with negations can overlap, so that a diagram doubles with each. Past this, each is a factor of its own.
_MOST_DOUBLINGS = 16


class Factors(NamedTuple):
    offsets: Ints  # the problem's
    scope_starts: Ints  # each factor's first entry of `scopes`
    scopes: Ints
    message_starts: Ints  # a factor's messages lie end to end, in the order of its scope
    term_starts: Ints  # each factor's first entry of `terms`
    terms: Ints  # numbered through all of `Problem.terms`
    diagram: Ints


class _Family(NamedTuple):
    """The factors of one arity."""

    scopes: Ints
    term_counts: Ints
    terms: Ints
    diagram: Ints
    diagrams: tuple[Ints, Ints, Ints, Ints]


def _grouped(problem: Problem, terms: Terms) -> tuple[Ints, Ints, Ints]:
    """An order of the terms, where each factor starts in it, and the factors' variables."""
    variables = problem.variables_of(terms.literals)
    order, starts = group_rows(variables)
    counts = np.diff(starts, append=len(terms))
    if counts.max() > _MOST_DOUBLINGS and terms.literals[:, :-1].min() < 0:
        negated = (terms.literals[order, :-1] < 0).any(axis=1)
        paths = np.log2(problem.sizes[variables[order[starts], :-1]]).sum(axis=1)
        tangled = np.minimum(np.add.reduceat(negated, starts, dtype=np.int64), paths) > _MOST_DOUBLINGS
        starts = np.union1d(starts, np.flatnonzero(tangled[owners(counts)]))
    return order, np.append(starts, len(terms)), np.take(variables, order[starts], axis=0)


def _family(problem: Problem, terms: Terms, state_of_slot: Ints) -> _Family:
    order, starts, scopes = _grouped(problem, terms)
    literals = renumbered(np.take(terms.literals, order, axis=0), state_of_slot)
    sizes = problem.sizes[scopes]
    diagram, examples = shapes(sizes, starts, literals)
    diagrams = build(sizes, starts, np.ascontiguousarray(literals.T), examples)
    return _Family(scopes, np.diff(starts), order, diagram, diagrams)


def _joined(parts: list[Ints], dtype: type, *width: int) -> Ints:
    return np.concatenate([np.zeros((0, *width), dtype), *parts], dtype=dtype, casting="unsafe")


def factorise(problem: Problem) -> tuple[Factors, Diagrams]:
    state_of_slot = (np.arange(len(problem.unary)) - problem.offsets[problem.variable_of_slot]).astype(np.int32)
    families = [_family(problem, terms, state_of_slot) for terms in problem.terms]
    first_terms = np.cumsum([0, *map(len, problem.terms)])
    first_diagrams = np.cumsum([0, *(len(family.diagrams[0]) for family in families)])
    scope_starts = starts_of(_joined([np.full(len(f.scopes), f.scopes.shape[1]) for f in families], np.int64))
    scopes = _joined([family.scopes.ravel() for family in families], np.int32)
    factors = Factors(
        problem.offsets,
        scope_starts,
        scopes,
        starts_of(problem.sizes[scopes])[scope_starts],
        starts_of(_joined([family.term_counts for family in families], np.int64)),
        _joined([family.terms + first for family, first in zip(families, first_terms, strict=False)], np.int64),
        _joined([family.diagram + first for family, first in zip(families, first_diagrams, strict=False)], np.int32),
    )
    counts, nodes, edges, holding = (
        _joined([family.diagrams[field] for family in families], dtype, width)
        for field, (dtype, width) in enumerate([(np.int64, 2), (np.int64, 2), (np.uint32, 3), (np.uint32, 2)])
    )
    return factors, Diagrams(np.stack([starts_of(column) for column in counts.T], axis=1), nodes, edges, holding)
