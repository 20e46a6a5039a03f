"""The two passes in numpy, a clique at a time: for trees that are done before numba would have loaded."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import as_strided

from smln.arrays import Floats
from smln.backends.exact.cliques import Cliques, normalise


def _table(cliques: Cliques, clique: int, tables: Floats) -> Floats:
    axes = cliques.axes[cliques.axis_starts[clique] : cliques.axis_starts[clique + 1]]
    return tables[cliques.table_starts[clique] : cliques.table_starts[clique + 1]].reshape(-1, *axes)


def _message(cliques: Cliques, clique: int, pool: Floats, table: Floats) -> Floats:
    return pool[cliques.message_starts[clique] : cliques.message_starts[clique + 1]].reshape(1, *table.shape[1:])


def _inputs(cliques: Cliques, clique: int, pool: Floats, table: Floats) -> Iterator[Floats]:
    """Views of the pool that broadcast to the table."""
    for index in range(cliques.input_starts[clique], cliques.input_starts[clique + 1]):
        strides = cliques.strides[cliques.stride_starts[index] :][: table.ndim].tolist()
        shape = [size if stride else 1 for size, stride in zip(table.shape, strides, strict=True)]
        yield as_strided(pool[cliques.places[index] :], shape, [stride * pool.itemsize for stride in strides])


def collect(cliques: Cliques, pool: Floats, tables: Floats, peaks: Floats, best: bool) -> None:
    for clique in range(len(peaks)):
        table = _table(cliques, clique, tables)
        table[:] = sum(sorted(_inputs(cliques, clique, pool, table), key=np.size))
        message = _message(cliques, clique, pool, table)
        message[:] = table.max(axis=0)
        if best:
            winners = table.argmax(axis=0, keepdims=True)
            table[:] = 0
            np.put_along_axis(table, winners, 1, axis=0)
        else:
            table -= np.where(message > -np.inf, message, 0)
            total = np.maximum(np.exp(table, out=table).sum(axis=0), 1)  # less only in a forbidden row
            table /= total
            message += np.log(total)
        peaks[clique] = normalise(message)


def distribute(cliques: Cliques, pool: Floats, tables: Floats) -> None:
    for clique in reversed(range(len(cliques.states))):
        table = _table(cliques, clique, tables)
        table *= _message(cliques, clique, pool, table)
        for view in _inputs(cliques, clique, pool, table):
            marginal = table
            for axis, size in enumerate(view.shape):  # numpy is slow to sum over many short axes at once
                if size == 1:
                    marginal = marginal.sum(axis=axis, keepdims=True)
            view[:] = marginal
