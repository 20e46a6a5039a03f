"""How messages are passed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    """A change in a log belief that is under `tolerance` is not passed on.

    Most messages settle in the first few sweeps, which damping would prevent, so it starts after `undamped` sweeps.
    """

    tolerance: float
    damping: float = 0.5
    undamped: int = 6
