"""Components in batches, so that a backend pays its fixed costs once for many small ones."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from smln.arrays import Floats, Ints, starts_of
from smln.graph.problem import Problem, Terms, renumbered


@dataclass(frozen=True)
class Batch:
    """Some components as a problem of their own, with its variables and its terms in order of component.

    Each variable's best `unary` is moved to 0, so that a huge one does not swallow the small weights in a score.
    """

    problem: Problem
    starts: Ints  # each component's first variable, followed by the number of variables
    slots: Ints  # each slot's number in the whole problem


def literal_counts(problem: Problem) -> Ints:
    """How many literals the terms of each component have in all."""
    counts = np.zeros(problem.components.max() + 1, np.int64)
    for terms in problem.terms:
        counts += terms.arity * np.bincount(_components_of(terms, problem), minlength=len(counts))
    return counts


def _components_of(terms: Terms, problem: Problem) -> Ints:
    return problem.components[problem.variables_of(terms.literals[:, 0])]


def _cuts(loads: Floats, kinds: Ints) -> Ints:
    """Where each batch begins among these components, followed by their number."""
    before = np.floor(np.cumsum(np.minimum(loads, 1)))
    large = loads >= 1
    differs = (np.diff(before) > 0) | (np.diff(kinds) != 0) | large[1:] | large[:-1]
    return np.flatnonzero(np.concatenate([[True], differs, [True]]))


def _by_key(keys: Ints, cuts: Ints) -> tuple[Ints, Ints]:
    """The order that sorts the keys, and where each cut falls in it."""
    order = np.argsort(keys, kind="stable")
    return order, np.searchsorted(keys[order], cuts)


def batches(problem: Problem, loads: Floats, kinds: Ints) -> Iterator[Batch]:
    """Batches of components of one kind whose loads add up to about 1, in order of kind and then of load."""
    ranked = np.lexsort((loads, kinds))
    cuts = _cuts(loads[ranked], kinds[ranked])
    rank = np.argsort(ranked)
    variables, starts = _by_key(rank[problem.components], np.arange(len(rank) + 1))
    slots, offsets = problem.slots_in(variables), starts_of(problem.sizes[variables])
    rows = [_by_key(rank[_components_of(terms, problem)], cuts) for terms in problem.terms]
    unary = problem.unary - np.repeat(np.maximum.reduceat(problem.unary, problem.offsets[:-1]), problem.sizes)
    new_slot = np.empty(len(slots), np.int32)
    for index in range(len(cuts) - 1):
        own_starts = starts[cuts[index] : cuts[index + 1] + 1]
        own_offsets = offsets[own_starts[0] : own_starts[-1] + 1]
        own_slots = slots[own_offsets[0] : own_offsets[-1]]
        new_slot[own_slots] = np.arange(len(own_slots))
        inside = (
            terms.take(order[at[index] : at[index + 1]]) for terms, (order, at) in zip(problem.terms, rows, strict=True)
        )
        kept = tuple(terms.with_literals(renumbered(terms.literals, new_slot)) for terms in inside if len(terms))
        part = Problem(own_offsets - own_offsets[0], unary[own_slots], kept)
        yield Batch(part, own_starts - own_starts[0], own_slots)
