"""An inequality join that counts each point's partners without listing them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from smln.arrays import Bools, Ints
from smln.jit import kernel

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "!=": "!="}


@dataclass(frozen=True)
class Points:
    """Partners have the same key. All three are small non-negative integers."""

    keys: Ints
    x: Ints
    y: Ints

    def take(self, kept: Bools | Ints) -> Points:
        return Points(self.keys[kept], self.x[kept], self.y[kept])


def mirrored(operators: tuple[str, str]) -> tuple[str, str]:
    return _MIRRORED[operators[0]], _MIRRORED[operators[1]]


def count_partners(asking: Points, others: Points, operators: tuple[str, str]) -> Ints:
    """For each point `a` that asks, the number of others `b` with `a.x OP b.x` and `a.y OP b.y`."""
    counts = np.zeros(len(asking.x), np.int64)
    if not len(counts) or not len(others.x):
        return counts
    keys = np.concatenate([asking.keys, others.keys]).astype(np.int64)
    asks = np.arange(len(keys)) < len(counts)
    for x_operator in ("<", ">") if operators[0] == "!=" else operators[:1]:
        x = _as_below(np.concatenate([asking.x, others.x]), x_operator)
        # At equal x, the others go first if that counts as below.
        order = np.lexsort((2 * x + (asks == x_operator.endswith("=")), keys))
        for y_operator in ("<", ">") if operators[1] == "!=" else operators[1:]:
            y = _as_below(np.concatenate([asking.y, others.y]), y_operator)
            _sweep(order, keys, y + (~asks | y_operator.endswith("=")), counts)
    return counts


def _as_below(values: Ints, operator: str) -> Ints:
    """Values on which the partners of a point lie below it."""
    values = values.astype(np.int64)
    return values if operator.startswith(">") else values.max() - values


@kernel
def _sweep(order: Ints, keys: Ints, y: Ints, counts: Ints) -> None:
    """A Fenwick tree on y holds the others met so far. A cell that an earlier key wrote counts as empty."""
    size = y.max() + 1
    tree, written_for = np.zeros(size, np.int64), np.full(size, -1, np.int64)
    for point in order:
        at, key = y[point], keys[point]
        if point < len(counts):
            while at > 0:
                counts[point] += tree[at] if written_for[at] == key else 0
                at -= at & -at
        else:
            while at < size:
                tree[at] = tree[at] + 1 if written_for[at] == key else 1
                written_for[at] = key
                at += at & -at
