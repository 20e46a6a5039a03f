"""The compiled passes in short calls, so that Ctrl-C is heard, with each large clique shared among threads."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from smln.arrays import Floats
from smln.backends.exact import kernels
from smln.backends.exact.cliques import Cliques, normalise

_SHARED_ENTRIES = 1 << 17  # a smaller table is not worth waking a thread for
_CALL_ENTRIES = 1 << 22


class Stepwise:
    """Each cell is worked out by one thread in one fixed order, so the number of threads changes nothing."""

    def __init__(self, cliques: Cliques, threads: int) -> None:
        self._cliques, self._threads = cliques, threads
        self._entries = np.diff(cliques.table_starts)
        large = self._entries >= _SHARED_ENTRIES
        cut = large[1:] | large[:-1] | (np.diff(cliques.table_starts[:-1] // _CALL_ENTRIES) > 0)
        self._spans = list(itertools.pairwise([0, *(np.flatnonzero(cut) + 1).tolist(), len(large)]))

    def collect(self, pool: Floats, tables: Floats, peaks: Floats, best: bool) -> None:
        starts = self._cliques.message_starts
        with ThreadPoolExecutor(self._threads) as workers:
            for first, last in self._spans:
                if self._run(workers, partial(kernels.collect, self._cliques, pool, tables, peaks, best), first, last):
                    peaks[first] = normalise(pool[starts[first] : starts[last]])

    def distribute(self, pool: Floats, tables: Floats) -> None:
        with ThreadPoolExecutor(self._threads) as workers:
            for first, last in reversed(self._spans):
                self._run(workers, partial(kernels.distribute, self._cliques, pool, tables), first, last)

    def _run(
        self, workers: ThreadPoolExecutor, call: Callable[[tuple[int, int, int, int]], None], first: int, last: int
    ) -> bool:
        """Whether it was done in several parts."""
        entries, parts = int(self._entries[first]), 1
        if entries >= _SHARED_ENTRIES:
            parts = max(self._threads, entries // (4 * _CALL_ENTRIES))
        spans = [(first, last, part, parts) for part in range(parts)]
        list(workers.map(call, spans) if parts > 1 else map(call, spans))
        return parts > 1
