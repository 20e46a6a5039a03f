"""How kernels are compiled. Importing this imports numba, so only the modules that hold kernels do."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from smln.progress import current_progress

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first use, keep the machine code on disk, and release the GIL so that threads can share the work."""
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def borrowing(function: _Function) -> _Function:
    """A `kernel` that meets no NaN and makes no arrays, so need not count references to the many it is passed."""
    options = {"_nrt": False, "forceinline": True, "fastmath": {"nnan", "nsz"}}  # infinities keep their meaning
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function))


def inline(function: _Function) -> _Function:
    """A helper that is compiled into each kernel that calls it."""
    return cast(_Function, numba.njit(inline="always", error_model="numpy")(function))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    def on_start(self, _: object) -> None:
        current_progress().note("Compiling kernels. This happens once; later runs start at once.")

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _CompileNotice())
