"""L-BFGS. Importing scipy's would take longer than most fits do."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from smln.arrays import Floats
from smln.progress import current_progress

Loss: TypeAlias = Callable[[Floats], tuple[float, Floats]]  # a value in nats, and its gradient

_MEMORY = 20
_MOST_STEPS = 500
_MOST_TRIALS = 12
_NEGLIGIBLE_NATS = 0.01  # a search that rounding has stalled this near the bottom has still converged


@dataclass(frozen=True)
class Minimum:
    point: Floats
    value: float
    converged: bool


def _direction(gradient: Floats, history: deque[tuple[Floats, Floats]]) -> Floats:
    direction, shares = -gradient, []
    for step, change in reversed(history):
        shares.append(step @ direction / (step @ change))
        direction -= shares[-1] * change
    if history:
        step, change = history[-1]
        direction *= step @ change / (change @ change)
    for (step, change), share in zip(history, reversed(shares), strict=True):
        direction += (share - change @ direction / (step @ change)) * step
    return direction


def _search(
    loss: Loss, point: Floats, value: float, direction: Floats, slope: float
) -> tuple[Floats, float, Floats] | None:
    """A step that lowers the loss. It grows while the slope stays steep, which is how a saddle is left."""
    length, found, overshot = 1.0, None, False
    for _ in range(_MOST_TRIALS):
        reached, gradient = loss(point + length * direction)
        if reached <= (value + 1e-4 * length * slope if found is None else found[1]):
            found = length * direction, reached, gradient
            if overshot or gradient @ direction > 0.9 * slope:
                break
            length *= 3
        elif found is not None:
            break
        else:
            bottom = -slope * length / (2 * (reached - value - slope * length)) if np.isfinite(reached) else 0
            length, overshot = length * min(max(bottom, 0.1), 0.5), True
    return found


def minimise(loss: Loss, point: Floats, tolerance: float) -> Minimum:
    """Stops when two steps running promise less than `tolerance` nats. Curvatures should be near 1."""
    value, gradient = loss(point)
    history: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
    first, last = None, np.inf
    for _ in range(_MOST_STEPS):
        direction = _direction(gradient, history)
        promise = -float(gradient @ direction)
        enough = max(tolerance, 1e-14 * abs(value))
        if max(promise, last) <= enough or promise <= 1e-3 * enough:
            return Minimum(point, value, True)
        first, last = max(first or 0.0, promise, 2 * enough), promise
        current_progress().advance(np.log(first / max(promise, enough)), np.log(first / enough))
        found = _search(loss, point, value, direction, -promise)
        if found is None:
            if not history or promise < _NEGLIGIBLE_NATS:
                return Minimum(point, value, promise < max(_NEGLIGIBLE_NATS, 10 * tolerance))
            history.clear()
            continue
        step, value, reached = found
        if step @ (reached - gradient) > 0:
            history.append((step, reached - gradient))
        point, gradient = point + step, reached
    return Minimum(point, value, False)
