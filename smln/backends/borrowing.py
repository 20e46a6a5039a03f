"""Kernels that only borrow their arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def borrowing(function: _Function) -> _Function:
    """A `kernel` that makes no arrays, and so need not count references to the many that it is passed."""
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)(function))
