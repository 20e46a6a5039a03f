"""Terms as tables: one for each set of variables, with long terms first cut into short ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smln.arrays import Bools, Floats, Ints, owners, ranges, starts_of
from smln.graph.problem import Problem, Terms, slots_of

_SHORT_ARITY = 4
_SHORT_BITS = 7


def _distinct(scopes: Ints) -> tuple[Ints, Ints]:
    """The distinct rows, and which of them each row is."""
    if scopes.shape[1] == 2:
        keys = scopes[:, 0].astype(np.int64) << 32 | scopes[:, 1]
    else:
        keys = np.ascontiguousarray(scopes).view(f"V{scopes.itemsize * scopes.shape[1]}")[:, 0]
    _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
    return scopes[firsts], which


def _too_long(problem: Problem, terms: Terms) -> Bools:
    """A chain for each term on the same variables doubles the width, so a table full of terms stays a table."""
    if terms.arity <= _SHORT_ARITY:
        return np.zeros(len(terms), bool)
    scopes, which = _distinct(problem.variables_of(terms.literals))
    return np.asarray(np.log2(problem.sizes[scopes]).sum(axis=1) > _SHORT_BITS + np.bincount(which))[which]


def _chain(literals: Ints, first_slot: int) -> tuple[Ints, Ints, Ints]:
    """New Boolean variables, each true when a term's literals up to one place hold.

    Returns a pair that holds when each term does, then the forbidden pairs and triples that define the variables.
    """
    inner = literals[:, 1:-1]
    so_far = (first_slot + 1 + 2 * np.arange(inner.size, dtype=np.int32)).reshape(inner.shape)
    before = np.column_stack([literals[:, 0], so_far[:, :-1]])
    pairs = np.stack([~np.stack([before, inner]), np.stack([so_far, so_far])], axis=-1).reshape(-1, 2)
    triples = np.stack([before, inner, so_far - 1], axis=-1).reshape(-1, 3)
    return np.column_stack([literals[:, -1], so_far[:, -1]]), pairs, triples


def shortened(problem: Problem) -> Problem:
    """The same distribution with long terms chained through new variables, which come after the others.

    The components keep their numbers, but the terms are not in normal form. A term's tag is its place among all of
    the original terms, or their number if it only defines a new variable.
    """
    starts = starts_of(np.array([len(terms) for terms in problem.terms], np.int64))
    slots, short, pairs, triples = len(problem.unary), [], [], []
    for terms, start in zip(problem.terms, starts, strict=False):
        tagged, long = Terms(terms.literals, terms.weights, start + np.arange(len(terms))), _too_long(problem, terms)
        if not long.any():
            short.append(tagged)
            continue
        whole, own_pairs, own_triples = _chain(terms.literals[long], slots)
        slots += 2 * len(own_triples)
        short += [tagged.take(~long), tagged.take(long).with_literals(whole)]
        pairs.append(own_pairs)
        triples.append(own_triples)
    if not pairs:
        result = Problem(problem.offsets, problem.unary, tuple(short))
        vars(result).update(vars(problem) | vars(result))  # keeps the components, which are slow to find
        return result
    for rows in map(np.concatenate, (pairs, triples)):
        short.append(Terms(rows, np.full(len(rows), -np.inf), np.full(len(rows), starts[-1])))
    offsets = np.append(problem.offsets, np.arange(len(problem.unary) + 2, slots + 1, 2))
    return Problem(offsets, np.pad(problem.unary, (0, slots - len(problem.unary))), tuple(filter(len, short)))


@dataclass(frozen=True)
class Factors:
    """Tables that lie end to end, and the cells of them in which each term holds."""

    starts: Ints  # of each table
    arities: Ints
    variables: Ints  # of all tables, end to end
    strides: Ints  # of those variables
    cells: Ints
    terms: Ints  # for each of `cells`, a place among all the terms

    def tables(self, weights: Floats) -> Floats:
        return np.asarray(np.bincount(self.cells, weights[self.terms], self.starts[-1]), float)

    def term_probabilities(self, marginals: Floats) -> Floats:
        return np.asarray(np.bincount(self.terms, marginals[self.cells]), float)


def _cells(problem: Problem, literals: Ints, firsts: Ints, strides: Ints) -> tuple[Ints, Ints]:
    """(cell, row) for each cell in which a row of literals holds, given each row's table and its strides."""
    variables = problem.variables_of(literals)
    states, negated = slots_of(literals) - problem.offsets[variables], literals < 0
    cells, rows = firsts + (states * strides).sum(axis=1), np.arange(len(literals))
    for column in np.flatnonzero(negated.any(axis=0)):
        counts = np.where(negated[rows, column], problem.sizes[variables[rows, column]] - 1, 1)
        copies, other = owners(counts), ranges(np.zeros_like(counts), counts)
        rows = rows[copies]
        state = states[rows, column]
        cells = cells[copies] + negated[rows, column] * (other + (other >= state) - state) * strides[rows, column]
    return cells, rows


def _joined(parts: Sequence[Ints]) -> Ints:
    return np.concatenate([np.zeros(0, np.int64), *(part.ravel() for part in parts)])


def factors_of(problem: Problem) -> Factors:
    parts, cell_count, term_count = [], 0, 0
    for terms in problem.terms:
        scopes, which = _distinct(problem.variables_of(terms.literals))
        spans = np.cumprod(problem.sizes[scopes], axis=1)
        strides, starts = spans // problem.sizes[scopes], cell_count + starts_of(spans[:, -1])
        cells, rows = _cells(problem, terms.literals, starts[which], strides[which])
        parts.append((spans[:, -1], np.full(len(scopes), terms.arity), scopes, strides, cells, term_count + rows))
        cell_count, term_count = int(starts[-1]), term_count + len(terms)
    lengths, *others = (_joined([part[field] for part in parts]) for field in range(6))
    return Factors(starts_of(lengths), *others)
