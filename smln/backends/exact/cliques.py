"""A junction tree as flat arrays, with a clique for each variable, numbered in order of elimination.

A clique's table has a row for each joint state of its separator and a column for each state of its variable. It is
the sum of its *inputs*: the variable's unary scores, the factors whose first variable to go it is, and its children's
messages. All inputs lie in one *pool*: the slots, then the factors, then the messages. The pass towards the roots
turns each table into its variable's probabilities given the row. The pass back replaces each input by its marginal.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from smln.arrays import Floats, Ints, owners, starts_of
from smln.backends.exact.factors import Factors
from smln.graph.problem import Problem


class Cliques(NamedTuple):
    states: Ints  # of each clique's variable
    axis_starts: Ints
    axes: Ints  # the sizes of the separator's variables, slowest first
    table_starts: Ints
    message_starts: Ints  # in the pool
    input_starts: Ints
    places: Ints  # of each input in the pool
    stride_starts: Ints  # of each input
    strides: Ints  # an input's stride for the clique's variable, then for each axis; 0 for one that it lacks


def normalise(message: Floats) -> float:
    """Move the best score to 0, so that scores do not grow along the tree and lose digits. Returns what it was."""
    peak = float(message.max())
    if peak > -np.inf:
        message -= peak
    return peak


def _row_major(axes: Ints, starts: Ints) -> tuple[Ints, Ints]:
    """Each axis's stride, and each clique's number of rows."""
    rows, strides = np.ones(len(starts) - 1, np.int64), np.ones(len(axes), np.int64)
    live, back = np.flatnonzero(np.diff(starts)), 1
    while len(live):
        at = starts[live + 1] - back
        strides[at] = rows[live]
        rows[live] *= axes[at]
        live, back = live[at > starts[live]], back + 1
    return strides, rows


def cliques_of(problem: Problem, factors: Factors, sequence: Ints, lengths: Ints, separators: Ints) -> Cliques:
    """`sequence` has the variables in order of elimination; `lengths` and `separators` follow it."""
    count, states = problem.count, problem.sizes[sequence]
    rank = np.empty(count, np.int64)
    rank[sequence] = np.arange(count)
    axis_starts, axis_clique = starts_of(lengths), owners(lengths).astype(np.int64)
    keys = np.sort(axis_clique * count + rank[separators])
    axis_rank = keys - axis_clique * count
    message_strides, rows = _row_major(states[axis_rank], axis_starts)
    message_starts = len(problem.unary) + factors.starts[-1] + starts_of(rows)

    children = np.flatnonzero(lengths)
    arities = np.concatenate([np.ones(count, np.int64), factors.arities, lengths[children]])
    members = np.concatenate([np.arange(count), rank[factors.variables], axis_rank])
    places = [problem.offsets[sequence], len(problem.unary) + factors.starts[:-1], message_starts[children]]
    home = np.minimum.reduceat(members, starts_of(arities)[:-1])
    stride_starts, member_input = starts_of(lengths[home] + 1), owners(arities)

    member_home, at = home[member_input], stride_starts[member_input]
    far = np.flatnonzero(members != member_home)
    at[far] += 1 + np.searchsorted(keys, member_home[far] * count + members[far]) - axis_starts[member_home[far]]
    strides = np.zeros(stride_starts[-1], np.int64)
    strides[at] = np.concatenate([np.ones(count, np.int64), factors.strides, message_strides])

    by_home = np.argsort(home, kind="stable")
    return Cliques(
        states,
        axis_starts,
        states[axis_rank],
        starts_of(rows * states),
        message_starts,
        starts_of(np.bincount(home)),
        np.concatenate(places)[by_home],
        stride_starts[by_home],
        strides,
    )
