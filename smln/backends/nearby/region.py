"""The variables within some steps of those asked for, and the terms on them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from smln.arrays import Floats, Ints, starts_of
from smln.graph.problem import Problem, renumbered, slots_of


@dataclass(frozen=True)
class Region:
    """The farthest variables are its rim: their other terms are left out, so they can only be held still."""

    variables: Ints  # ascending
    steps: Ints  # from the nearest variable asked for
    problem: Problem
    is_closed: bool  # it is whole components, and has no rim

    @property
    def inner(self) -> Ints:
        return np.flatnonzero(self.steps < self.steps.max() + self.is_closed)


def regions(problem: Problem, asked: Ints) -> Iterator[Region]:
    """Ever larger regions, each about twice as deep as the last, until one is closed."""
    scopes = [np.ascontiguousarray(problem.variables_of(terms.literals).T) for terms in problem.terms]
    steps = np.full(problem.count, -1, np.int32)
    steps[asked] = 0
    reached, depth, wanted = steps >= 0, 0, 6
    while True:
        touched = [np.flatnonzero(np.logical_or.reduce([reached[column] for column in scope])) for scope in scopes]
        found = np.concatenate([asked, *(scope[:, rows].ravel() for scope, rows in zip(scopes, touched, strict=True))])
        fresh, depth = found[~reached[found]], depth + 1
        steps[fresh], reached[fresh] = depth, True
        if not len(fresh) or depth == wanted:
            variables = np.flatnonzero(reached)
            yield Region(variables, steps[variables], _cut(problem, variables, touched), not len(fresh))
            wanted *= 2
        if not len(fresh):
            return


def _cut(problem: Problem, variables: Ints, rows: list[Ints]) -> Problem:
    slots = problem.slots_in(variables)
    new_slot = np.zeros(len(problem.unary), np.int32)
    new_slot[slots] = np.arange(len(slots))
    taken = (terms.take(own) for terms, own in zip(problem.terms, rows, strict=True) if len(own))
    terms = tuple(each.with_literals(renumbered(each.literals, new_slot)) for each in taken)
    return Problem(starts_of(problem.sizes[variables]), problem.unary[slots], terms)


def beside_slots(problem: Problem) -> tuple[Ints, Ints, Floats]:
    """Each slot's terms: where they start, their other literals and their weights.

    A term with "not this slot" counts against the slot. Short terms are padded with the literal `len(unary)`.
    """
    width = max(terms.arity for terms in problem.terms) - 1
    own, others, weights = [], [], []
    for terms in problem.terms:
        for column, literals in enumerate(terms.literals.T):
            rest = np.delete(terms.literals, column, axis=1)
            own.append(slots_of(literals))
            others.append(np.pad(rest, ((0, 0), (0, width - rest.shape[1])), constant_values=len(problem.unary)))
            weights.append(np.where(literals < 0, -terms.weights, terms.weights))
    slots = np.concatenate(own)
    order = np.argsort(slots, kind="stable")
    starts = starts_of(np.bincount(slots, minlength=len(problem.unary)))
    return starts, np.concatenate(others)[order], np.concatenate(weights)[order]
