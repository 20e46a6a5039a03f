"""A problem laid out for sweeping.

A world is a byte for each *cell*. A two-state variable has one cell, which is on in its second state; any other has a
cell for each state. A literal's *code* is twice its cell, plus one if it wants the cell off. Cells are in order of
colour, and are cut into *blocks* whose variables share no term, so that they can be drawn in any order.

Soft pairs and triples are *folded*: copied beside each of their cells, in float32. Terms that are hard, long or too
heavy for float32 are *counted*: stored once, while each chain keeps count of their false literals.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from smln.arrays import Bools, Floats, Ints, starts_of
from smln.backends.gibbs import arrange
from smln.backends.gibbs.arrange import Unsigned
from smln.graph.problem import Problem, Terms, slots_of

_HEAVIEST_FOLDED = 256.0  # float32 rounds this by less than 2e-5
_BLOCK_CELLS = 1024  # a block's fields stay in the first-level cache


class Folded(NamedTuple):
    """What a cell gains by being on: its bias, and the weight of each entry in its rows whose literals hold."""

    bias: Floats
    pair_starts: Unsigned
    pair_cells: Unsigned
    pair_weights: Floats
    triple_starts: Unsigned
    triple_codes: Unsigned  # two for each entry
    triple_weights: Floats


class Counted(NamedTuple):
    """What the general draw needs. Plain blocks, of two-state variables with folded terms only, do without it."""

    is_general: Bools  # of each block
    block_variables: Ints  # where each block starts in `variable_cells`
    variable_cells: Ints  # where each variable's cells start, in sweep order
    starts: Unsigned  # of each cell's entries
    entries: Unsigned  # twice the term, plus one if it wants the cell off
    weights: Floats  # of each term


@dataclass(frozen=True)
class Layout:
    code_of_slot: Ints
    block_cells: Ints  # where each block starts
    colour_blocks: Ints  # where each colour starts
    block_work: Ints  # cells and entries read before each block
    folded: Folded
    counted: Counted | None
    counted_codes: list[Ints]  # a row for each counted term

    @property
    def cells(self) -> int:
        return int(self.block_cells[-1])

    @property
    def work(self) -> int:
        return int(self.block_work[-1])

    def slot_values(self, cell_values: Floats) -> Floats:
        """Each slot's probability, from each cell's."""
        values: Floats = cell_values[self.code_of_slot >> 1].astype(np.float64)
        return np.abs(values - (self.code_of_slot & 1))


def _split(problem: Problem) -> tuple[dict[int, Terms], list[Terms]]:
    """(the terms to fold, by arity; the terms to count, which include the forbidden slots)."""
    forbidden = np.flatnonzero(np.isneginf(problem.unary)).astype(np.int32)
    counted = [Terms(forbidden[:, None], problem.unary[forbidden])]
    to_fold = {arity: Terms(np.zeros((0, arity), np.int32), np.zeros(0)) for arity in (2, 3)}
    for terms in problem.terms:
        if terms.arity not in to_fold:
            counted.append(terms)
        elif (light := np.abs(terms.weights) <= _HEAVIEST_FOLDED).all():
            to_fold[terms.arity] = terms
        else:
            to_fold[terms.arity] = terms.take(light)
            counted.append(terms.take(~light))
    return to_fold, [terms for terms in counted if len(terms)]


def _slot_codes(problem: Problem, order: Unsigned, variable_cells: Ints) -> Ints:
    first_cell = np.empty(problem.count, np.int32)
    first_cell[order] = variable_cells[:-1]
    firsts, binary = problem.offsets[:-1].astype(np.int32), problem.sizes == 2
    codes = 2 * (np.repeat(first_cell - firsts - binary, problem.sizes) + np.arange(len(problem.unary), dtype=np.int32))
    codes[firsts[binary]] += 3
    return np.asarray(codes)


def term_codes(terms: Terms, code_of_slot: Ints) -> Ints:
    codes = code_of_slot.take(slots_of(terms.literals))
    codes ^= terms.literals < 0
    return np.ascontiguousarray(codes)


def cell_biases(unary: Floats, code_of_slot: Ints, cells: int) -> Floats:
    by_code = np.bincount(code_of_slot, np.where(np.isneginf(unary), 0.0, unary), 2 * cells)
    return np.asarray(by_code[::2] - by_code[1::2], np.float64)


def _folded(problem: Problem, to_fold: dict[int, Terms], code_of_slot: Ints, cells: int) -> Folded:
    pairs, triples = (
        arrange.folded(term_codes(terms, code_of_slot), np.ascontiguousarray(terms.weights), cells)
        for terms in to_fold.values()
    )
    starts, others, weights = pairs
    others >>= 1  # the normal form has no soft pair that wants a cell off
    return Folded(cell_biases(problem.unary, code_of_slot, cells), starts, others, weights, *triples)


def _entries(codes: list[Ints], cells: int) -> tuple[Unsigned, Unsigned]:
    flat = arrange.flattened(codes)
    return arrange.grouped(flat >> 1, 2 * arrange.term_of_each_literal(codes) + (flat & 1), cells)


def _run_starts(*keys: Ints) -> Ints:
    """Where any of the keys changes, with both ends."""
    changes = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    return np.flatnonzero(np.r_[True, changes, True])


def lay_out(problem: Problem) -> Layout:
    to_fold, to_count = _split(problem)
    general = problem.sizes > 2
    for terms in to_count:
        general[problem.variables_of(terms.literals)] = True
    colours = arrange.colouring([problem.variables_of(terms.literals) for terms in problem.terms], problem.count)
    groups = 2 * colours + general
    _, order = arrange.grouped(groups, np.arange(problem.count, dtype=np.int32), int(groups.max()) + 1)
    groups = groups[order]

    variable_cells = starts_of(np.where(problem.sizes == 2, 1, problem.sizes)[order])
    cells = int(variable_cells[-1])
    block_variables = _run_starts(groups, variable_cells[:-1] // _BLOCK_CELLS)
    block_cells, block_groups = variable_cells[block_variables], groups[block_variables[:-1]]

    code_of_slot = _slot_codes(problem, order, variable_cells)
    folded = _folded(problem, to_fold, code_of_slot, cells)
    work = 4 * block_cells + folded.pair_starts[block_cells] + folded.triple_starts[block_cells]
    counted, counted_codes = None, [term_codes(terms, code_of_slot) for terms in to_count]
    if general.any():
        starts, entries = _entries(counted_codes, cells)
        weights = np.concatenate([np.zeros(0), *(terms.weights for terms in to_count)])
        counted = Counted(block_groups % 2 == 1, block_variables, variable_cells, starts, entries, weights)
        work += 8 * block_cells + 2 * starts[block_cells].astype(np.int64)
    return Layout(code_of_slot, block_cells, _run_starts(block_groups // 2), work, folded, counted, counted_codes)
