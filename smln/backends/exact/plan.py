"""How each component would be solved exactly, and how long that would take."""

from __future__ import annotations

import weakref
from dataclasses import dataclass

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.backends.batches import literal_counts
from smln.backends.exact.factors import shortened
from smln.backends.exact.ordering import Order, find_order
from smln.backends.exact.tree import MOST_ENTRIES, SECONDS_AN_ENTRY, SECONDS_AN_INPUT_ENTRY
from smln.graph.problem import Problem

_SECONDS_A_CELL = 8e-9
_TINY_SECONDS = 3e-6  # ordering a component and laying out its tree take longer than this
_UNPLANNED_SECONDS = 0.02  # a problem that is enumerated in this time is not worth ordering
_SECONDS_A_VARIABLE, _SECONDS_A_LITERAL = 6e-7, 5e-8  # to lay out a tree
_MOST_WORLD_BITS = 30  # worlds are numbered in 32 bits


@dataclass(frozen=True)
class Ordered:
    """The components that were worth ordering, as a problem of short terms."""

    components: Ints  # their numbers in the whole problem
    slots: Ints  # likewise; `short` may have more slots after these
    short: Problem
    order: Order


@dataclass(frozen=True)
class Plan:
    seconds: Floats  # for each component; inf if there is no way
    enumerated: Bools
    ordered: Ordered | None


def world_bits(problem: Problem) -> Floats:
    """The base-2 logarithm of each component's number of worlds."""
    return np.asarray(np.bincount(problem.components, np.log2(problem.sizes)), float)


def world_cells(problem: Problem) -> Floats:
    """The work to enumerate each component: each of its worlds visits each of its variables and literals."""
    bits, visits = world_bits(problem), np.bincount(problem.components) + literal_counts(problem)
    return np.asarray(np.exp2(np.where(bits <= _MOST_WORLD_BITS, bits, np.inf)) * visits)


def _tree_seconds(short: Problem, order: Order) -> Floats:
    fits = order.entries <= MOST_ENTRIES
    if not fits.any():
        return np.full(len(fits), np.inf)
    variables = np.flatnonzero(fits[short.components] & (order.separator_lengths > 0))
    lengths, separators = order.of(variables)
    firsts = np.cumsum(lengths) - lengths
    # A clique reads a message from each of its children. Its own factors cost little, as most are read once.
    entries = np.zeros(order.steps.max() + 1)
    entries[order.steps[variables]] = short.sizes[variables] * np.multiply.reduceat(short.sizes[separators], firsts)
    parents = np.minimum.reduceat(order.steps[separators], firsts)
    reads = np.bincount(short.components[variables], entries[parents], len(fits))
    layout = np.bincount(short.components) * _SECONDS_A_VARIABLE + literal_counts(short) * _SECONDS_A_LITERAL
    return np.where(fits, order.entries * SECONDS_AN_ENTRY + reads * 2 * SECONDS_AN_INPUT_ENTRY + layout, np.inf)


def _planned(problem: Problem) -> Plan:
    seconds = world_cells(problem) * _SECONDS_A_CELL
    enumerated = (seconds <= _TINY_SECONDS) | (np.bincount(problem.components) == 1)
    if seconds[~enumerated].sum() <= _UNPLANNED_SECONDS:
        return Plan(seconds, np.ones(len(seconds), bool), None)
    components, variables = np.flatnonzero(~enumerated), np.flatnonzero(~enumerated[problem.components])
    short = shortened(problem.select(variables))
    order = find_order(short)
    by_tree = _tree_seconds(short, order)
    enumerated[components] = seconds[components] <= by_tree
    seconds[components] = np.minimum(seconds[components], by_tree)
    return Plan(seconds, enumerated, Ordered(components, problem.slots_in(variables), short, order))


_plans: dict[int, Plan] = {}


def plan_of(problem: Problem) -> Plan:
    """The plan is kept for as long as the problem is, so that `costs` and `solve` share it."""
    if id(problem) not in _plans:
        _plans[id(problem)] = _planned(problem)
        weakref.finalize(problem, _plans.pop, id(problem), None)
    return _plans[id(problem)]
