"""What a chain is made of. The last label is "none of them": its segments are one position long, and never listed."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from smln.arrays import Floats, Ints
from smln.backends.semicrf.lanes import aligned, padded

INSIDE, START, END = range(3)
FREE = -1
STRONGEST = 100.0  # scores are cut off here, so that the product of a few potentials stays a float


class Chains(NamedTuple):
    """Chains end to end. A segment scores INSIDE at each of its positions, START at the first and END at the last."""

    scores: Floats  # float32, [position, INSIDE | START | END, label], with the labels padded to whole lanes
    starts: Ints  # each chain's first position, followed by the number of positions
    pins: Ints  # for each position, FREE, or the label of the segment that it forms alone


class Rules(NamedTuple):
    """What all chains share, as potentials. Padding has potential 0."""

    moves: Floats  # [forwards | backwards, from, to]; the last row holds the moves from the chain's edge
    lengths: Floats  # [length - 1, label]; the last row serves for all greater lengths
    grows: Floats  # 1 for the labels whose segments may be longer than one position
    labels: int
    limit: int  # the greatest length of a segment
    once: Ints  # the labels that have at most one segment in a chain, unless more are pinned


class Paths(NamedTuple):
    """Segmentations, in order of chain and then best first, and their segments in order."""

    chains: Ints
    log_probabilities: Floats
    starts: Ints  # each path's first segment, followed by the number of segments
    segments: Ints  # [segment, first position | last position | label]
    segment_probabilities: Floats


def rules_of(moves: Floats, lengths: Floats, limit: int | None = None, once: Sequence[int] = ()) -> Rules:
    """From scores. `moves[from, to]` has one row and one column more than there are labels, for the chain's edges."""
    labels = len(moves) - 1
    width = padded(labels)
    both, by_length, grows = aligned((2, labels + 1, width)), aligned((len(lengths), width)), aligned((width,))
    both[:], by_length[:], grows[:] = 0, 0, np.arange(width) < labels - 1
    both[:, :, :labels] = np.exp(np.clip([moves[:, :-1], moves.T[:, :-1]], -STRONGEST, STRONGEST))
    by_length[:, :labels] = np.exp(np.clip(lengths, -STRONGEST, STRONGEST))
    return Rules(both, by_length, grows, labels, min(limit or 2**62, 2**62), np.array(sorted(set(once)), np.int64))
