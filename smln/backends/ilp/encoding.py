"""A problem as a 0/1 program whose linear relaxation is tight.

Terms without negation on the same variables (a *scope*) exclude each other, so they can share rows. Where all their
weights are positive, that alone gives the local polytope. A scope with other weights gets it from a joint table.
"""

from __future__ import annotations

import numpy as np

from smln.arrays import Bools, Ints, owners, ranges, starts_of
from smln.backends.ilp.program import Builder, Program
from smln.graph.problem import Problem, Terms
from smln.graph.rewrite import group_rows

_CELLS_FOR_A_TERM = 4  # a joint table may have this many cells for each term that it replaces


def encode(problem: Problem) -> Program:
    """A program whose best value is the problem's best score."""
    builder = Builder(problem)
    _one_state_each(builder)
    for terms in problem.terms:
        scopes = _scopes(terms, problem)
        joint = _worth_a_table(terms, scopes, problem)[scopes]
        rewards, hard = ~joint & (terms.weights > 0), ~joint & np.isneginf(terms.weights)
        penalties = ~(joint | rewards | hard)
        if joint.any():
            _tables(builder, terms.take(joint), scopes[joint])
        if rewards.any():
            _rewards(builder, terms.take(rewards), scopes[rewards])
        if penalties.any():
            _penalties(builder, terms.take(penalties))
        if hard.any():
            _clauses(builder, terms.literals[hard])
    return builder.build()


def _groups(keys: Ints) -> tuple[Ints, Ints]:
    """A number for each row that equal rows share, and one row with each number."""
    order, starts = group_rows(keys)
    numbers = np.empty(len(keys), np.int64)
    numbers[order] = owners(np.diff(starts, append=len(keys)))
    return numbers, order[starts]


def _scopes(terms: Terms, problem: Problem) -> Ints:
    """Numbers such that two terms with the same one never hold together."""
    keys = problem.variables_of(terms.literals)
    negated = np.flatnonzero((terms.literals < 0).any(axis=1))
    keys[negated, 0] = ~negated
    return _groups(keys)[0]


def _worth_a_table(terms: Terms, scopes: Ints, problem: Problem) -> Bools:
    counts = np.bincount(scopes)
    cells = np.zeros(len(counts))
    cells[scopes] = np.exp2(np.minimum(np.log2(problem.sizes)[problem.variables_of(terms.literals)].sum(axis=1), 64))
    some_soft = np.bincount(scopes, np.isfinite(terms.weights)) > 0
    some_negative = np.bincount(scopes, terms.weights < 0) > 0
    return np.asarray((counts > 1) & some_soft & some_negative & (cells.round() <= _CELLS_FOR_A_TERM * counts))


def _one_state_each(builder: Builder) -> None:
    problem = builder.problem
    wide = np.flatnonzero(problem.sizes > 2)
    builder.add_rows(len(wide), 1, (owners(problem.sizes[wide]), problem.slots_in(wide), 1), equal=True)
    forbidden = np.flatnonzero(np.isneginf(problem.unary))
    builder.add_rows(len(forbidden), 0, (np.arange(len(forbidden)), forbidden, 1))


def _columns_for(builder: Builder, terms: Terms) -> Ints:
    variables = builder.problem.variables_of(terms.literals)
    columns = builder.add_columns(terms.weights, variables[:, 0])
    if terms.arity == 2:
        boolean = (builder.problem.sizes[variables] == 2).all(axis=1)
        builder.pairs.append(np.column_stack([terms.literals, columns])[boolean])
    return columns


def _rewards(builder: Builder, terms: Terms, scopes: Ints) -> None:
    """The terms of a scope that share a literal add up to no more than it."""
    columns = _columns_for(builder, terms)
    for literals in terms.literals.T:
        rows, members = _groups(np.stack([scopes, literals], axis=1))
        builder.add_rows(len(members), 0, (rows, columns, 1), (np.arange(len(members)), literals[members], -1))


def _penalties(builder: Builder, terms: Terms) -> None:
    """A term holds if all its literals do."""
    rows = np.arange(len(terms))
    columns = _columns_for(builder, terms)
    builder.add_rows(len(terms), terms.arity - 1, (rows[:, None], terms.literals, 1), (rows, columns, -1))


def _clauses(builder: Builder, literals: Ints) -> None:
    """Forbid conjunctions. Those that differ only in the state of one variable share a row."""
    problem, arity = builder.problem, literals.shape[1]
    covered = np.zeros(len(literals), bool)
    for position in (0, arity - 1):
        own, rest = literals[:, position], np.delete(literals, position, axis=1)
        variables = problem.variables_of(own)
        # The states of a two-state variable have one column, which a row may name only once.
        sharing = (own >= 0) & (problem.sizes[variables] > 2)
        groups, members = _groups(np.column_stack([rest, sharing, np.where(sharing, variables, own)]))
        wanted = np.bincount(groups) > 1
        if position:
            wanted[groups[~covered]] = True
        covered = wanted[groups]
        count, rows = int(wanted.sum()), (np.cumsum(wanted) - 1)[groups[covered]]
        builder.add_rows(
            count, arity - 1, (rows, own[covered], 1), (np.arange(count)[:, None], rest[members[wanted]], 1)
        )


def _tables(builder: Builder, terms: Terms, scopes: Ints) -> None:
    """A column for each allowed joint state of a scope. Those that agree on a slot add up to it."""
    problem = builder.problem
    _, members, table_of_term = np.unique(scopes, return_index=True, return_inverse=True)
    variables = problem.variables_of(terms.literals[members])
    sizes = problem.sizes[variables]
    strides = np.cumprod(sizes, axis=1) // sizes
    counts = sizes.prod(axis=1)
    firsts = starts_of(counts)
    states = terms.literals - problem.offsets[variables[table_of_term]]
    gains = np.zeros(firsts[-1])
    gains[firsts[table_of_term] + (states * strides[table_of_term]).sum(axis=1)] = terms.weights
    allowed = np.isfinite(gains)
    table, cell = owners(counts)[allowed], ranges(np.zeros_like(counts), counts)[allowed]
    columns = builder.add_columns(gains[allowed], variables[table, 0])
    for variable, size, stride in zip(variables.T, sizes.T, strides.T, strict=True):
        slots = problem.slots_in(variable)
        rows = starts_of(size)[table] + cell // stride[table] % size[table]
        builder.add_rows(len(slots), 0, (rows, columns, 1), (np.arange(len(slots)), slots, -1), equal=True)
