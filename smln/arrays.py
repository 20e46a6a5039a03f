"""Array types, and the operations on ragged arrays that numpy lacks."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Floats: TypeAlias = NDArray[np.floating[Any]]
Bools: TypeAlias = NDArray[np.bool_]


def starts_of(lengths: Ints) -> Ints:
    """Where each run begins when runs of these lengths lie end to end, followed by their total."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def owners(lengths: Ints) -> Ints:
    """For runs of these lengths laid end to end, the run that each element is in."""
    return np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)


def ranges(firsts: Ints, lengths: Ints) -> Ints:
    """`arange(first, first + length)` for each pair, end to end."""
    starts = starts_of(lengths)
    return np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], lengths)


def first_maxima(values: Floats, starts: Ints) -> Ints:
    """The index in `values` of each run's first largest element. No run may be empty."""
    if not len(values):
        return np.zeros(0, np.int64)
    best = np.repeat(np.maximum.reduceat(values, starts[:-1]), np.diff(starts))
    return np.minimum.reduceat(np.where(values == best, np.arange(len(values)), len(values)), starts[:-1])
