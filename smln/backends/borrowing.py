"""Kernels that only borrow their arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def borrowing(function: _Function) -> _Function:
    """A `kernel` that meets no NaN and makes no arrays, so need not count references to the many it is passed."""
    options = {"_nrt": False, "forceinline": True, "fastmath": {"nnan", "nsz"}}  # infinities keep their meaning
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function))
