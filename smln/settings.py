"""The options of a run."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path

from smln.errors import Diagnostic, InputError

LEARNERS = ("auto", "likelihood", "pseudolikelihood")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _most_memory() -> int:
    """Four fifths of what the machine has, or its container allows."""
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else 2**33
    cap = Path("/sys/fs/cgroup/memory.max")
    allowed = cap.read_text().strip() if os.access(cap, os.R_OK) else ""
    return min(total, int(allowed) if allowed.isdigit() else total) * 4 // 5


@dataclass(frozen=True)
class Settings:
    """Each is also an option of `smln run`."""

    map: bool = False
    backend: str = "auto"
    sweeps: int | None = None
    chains: int | None = None
    time_limit: float | None = None  # seconds
    learner: str = "auto"
    model: str | os.PathLike[str] | None = None
    seed: int = 0
    threads: int = field(default_factory=_cores)
    memory_limit: int = field(default_factory=_most_memory)  # bytes

    def __post_init__(self) -> None:
        for name in ("sweeps", "chains", "time_limit", "threads", "memory_limit"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(Diagnostic("bad-option", f"`{name}` must be above 0, not {value}"))
        if self.learner not in LEARNERS:
            hint = f"the learners are {', '.join(LEARNERS)}"
            raise InputError(Diagnostic("bad-option", f"there is no learner `{self.learner}`", hint=hint))
        if not 0 <= self.seed < 2**63:
            raise InputError(Diagnostic("bad-option", f"`seed` must be from 0 to 2^63 - 1, not {self.seed}"))

    @property
    def has_budget(self) -> bool:
        """Whether the user asks for the best answer within a budget, whatever its quality."""
        return self.sweeps is not None or self.time_limit is not None
