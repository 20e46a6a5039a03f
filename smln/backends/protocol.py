"""What a backend is given, and what it gives back."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from smln.arrays import Floats, Ints
from smln.graph.problem import Problem


@dataclass(frozen=True)
class Request:
    """What to compute, and within which budget. The answer may not depend on `threads`."""

    map: bool = False
    seed: int = 0
    threads: int = 1
    sweeps: int | None = None  # for each chain, burn-in included
    chains: int | None = None
    time_limit: float | None = None  # seconds from the call


@dataclass(frozen=True)
class Sampling:
    """How much was sampled, and how well. The maxima are None if there were too few sweeps to tell."""

    updates: int
    sweep_seconds: float
    max_r_hat: float | None
    max_std_error: float | None


@dataclass(frozen=True)
class Solution:
    """`values` has an entry for each slot: its probability, or for MAP 1 if it is chosen and 0 if not."""

    values: Floats
    gap: float | None = None  # MAP: no world scores more than this above the one found; 0 if it is proved best
    sampling: Sampling | None = None
    unsettled: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # variables whose values cannot be trusted


class Unsolved(Exception):
    """The backend has no answer at all. The message gives the cause, in words for the user."""


class Backend(Protocol):
    """An inference algorithm. Other packages add theirs under the entry point group `smln.backends`."""

    def costs(self, problem: Problem, request: Request) -> Floats:
        """Rough seconds for each of `problem.components`; inf for one that this backend cannot answer rightly."""

    def solve(self, problem: Problem, request: Request) -> Solution:
        """Answer all the components of a problem with at least one variable. Raises `Infeasible` or `Unsolved`."""
