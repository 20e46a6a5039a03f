"""At most one segment for a label. Each tracked label doubles the states, so of many only the likely ones are tracked.

Up to four labels are all tracked, which is exact. Of more, those are left alone whose second segment is less probable
than `_NEGLIGIBLE`. If too many remain, each of the rest may start only where it most probably does.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from smln.arrays import Bools, Floats
from smln.backends.semicrf.lanes import integer
from smln.backends.semicrf.model import FREE, INSIDE, START, Chains, Rules
from smln.backends.semicrf.sweeps import BACKWARD, FORWARD, Work, marginals, most_tracked, sweep
from smln.jit import borrowing

_FEW = 4
_NEGLIGIBLE = 1e-4


class Watch(NamedTuple):
    suspects: Bools  # the labels that are held to one segment however unlikely two are
    waiting: Bools  # the `once` labels that nothing holds yet
    marginals: Floats


def watch_for(rules: Rules, work: Work) -> Watch:
    width = len(rules.grows)
    return Watch(np.zeros(width, bool), np.zeros(width, bool), np.empty(work.potentials.shape, np.float32))


@borrowing
def constrain(rules: Rules, chains: Chains, chain: int, work: Work, watch: Watch) -> int:
    """After `prepare`: how many labels are tracked."""
    first, room = chains.starts[chain], most_tracked(rules, chains.starts[chain + 1] - chains.starts[chain])
    size, tracked = chains.starts[chain + 1] - first, integer(0)
    waiting = watch.waiting
    for label in rules.once:
        pinned = False
        for at in range(size):
            pinned |= chains.pins[first + at] == label
        for at in range(size if pinned else 0):
            if chains.pins[first + at] == FREE:
                work.potentials[at, INSIDE, label] = 0.0
        if not pinned and len(rules.once) <= min(_FEW, room):
            work.tracked[tracked] = label
            tracked += 1
        else:
            waiting[label] = not pinned
    while len(rules.once) > min(_FEW, room):
        label, likeliest = _worst(rules, work, size, tracked, watch)
        if label < 0:
            break
        waiting[label] = False
        if tracked < room:
            work.tracked[tracked] = label
            tracked += 1
        else:
            for at in range(size):
                work.potentials[at, START, label] *= at == likeliest
    return int(tracked)


@borrowing
def _worst(rules: Rules, work: Work, size: int, tracked: int, watch: Watch) -> tuple[int, int]:
    """The waiting label that may repeat most, or -1, and its likeliest start. A repeat needs some other start."""
    suspects, waiting, found = watch
    mass = sweep(rules, work, size, tracked, integer(FORWARD))
    sweep(rules, work, size, tracked, integer(BACKWARD))
    marginals(rules, work, size, tracked, mass, found, integer(0))
    worst, risk = (-1, 0), _NEGLIGIBLE
    for label in rules.once:
        expected, likeliest = 0.0, 0
        for at in range(size):
            expected += found[at, START, label]
            likeliest = at if found[at, START, label] > found[likeliest, START, label] else likeliest
        bound = expected - found[likeliest, START, label] + 2 * _NEGLIGIBLE * suspects[label]
        if waiting[label] and bound > risk:
            worst, risk = (label, likeliest), bound
    return worst
