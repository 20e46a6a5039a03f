"""The k nearest among those that match. The search widens for each shape until it has enough."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.space.joins.places import Found, Places, grouped, longest, together, tree_of, widened

_BATCH_PAIRS = 4_000_000


@dataclass(frozen=True)
class Wanted:
    """The right shapes come in the order that breaks ties. The functions take pairs, as indexes into the sides."""

    count: int
    radii: Floats  # for each left shape, beyond which nothing is of use
    matching: Callable[[Ints, Ints], Bools] | None
    distances: Callable[[Ints, Ints], Floats]
    threads: int
    most: int


def nearest(left: Places, right: Places, wanted: Wanted) -> Found:
    """For each left shape either its nearest, all sure, or a few more, for the caller to rank exactly."""
    points = left.others is None and right.others is None
    return together(_points(left, right, wanted) if points else _shapes(left, right, wanted))


def _points(left: Places, right: Places, wanted: Wanted) -> Iterator[Found]:
    ours, theirs, span = grouped(left, right)
    reaches = np.minimum(widened(wanted.radii, left.crs), span)
    # In the order of a tree's leaves, one query finds in the cache what the last one read.
    pending = (left.point_tree if left is right else tree_of(left.coordinates)).indices if len(left) > 1000 else None
    pending = np.arange(len(left)) if pending is None else pending
    width = min(wanted.count, len(right)) + 1 + (wanted.matching is not None)
    copies, index = width, None
    while len(pending):
        if index is None or index.cut is not None:
            index = _Index(right, theirs, copies)
        later = []
        for rows in np.array_split(pending, min(len(pending), 1 + len(pending) * width // _BATCH_PAIRS)):
            found, done = _attempt(rows, ours[rows], reaches[rows], index, width, wanted)
            later.append(rows[~done])
            yield found
        pending, width, copies = np.concatenate(later), min(4 * width, len(right) + 1), 2 * copies


class _Index:
    """A tree that holds only the first `copies` points at any one spot, since ties go to the first."""

    def __init__(self, places: Places, coordinates: Floats, copies: int) -> None:
        self.crs = places.crs
        self.cut: Bools | None = None  # the points whose later twins were left out
        mixed = np.sort(places.x + np.pi * places.y)
        if not (mixed[copies:] == mixed[:-copies]).any():
            self.tree = places.point_tree if places.groups is None else tree_of(coordinates)
            return
        spots = np.column_stack([places.x, places.y, coordinates[:, -1]])
        order = np.lexsort(spots.T)
        firsts = np.append(True, (spots[order[1:]] != spots[order[:-1]]).any(axis=1))
        spot = np.cumsum(firsts) - 1
        ranks = np.arange(len(order)) - np.flatnonzero(firsts)[spot]
        kept = ranks < copies
        self.rows, self.spots = np.append(order[kept], 0), np.append(spot[kept], -1)
        self.cut = np.append(((ranks == copies - 1) & (np.bincount(spot)[spot] > copies))[kept], False)
        self.tree = tree_of(coordinates[order[kept]])


def _attempt(
    rows: Ints, points: Floats, reaches: Floats, index: _Index, width: int, wanted: Wanted
) -> tuple[Found, Bools]:
    """Looks at the `width` nearest of each point. Returns the pairs of the points that this settles, and which."""
    bound = max(float(reaches.max()), 0) * 1.001 + 1e-100
    straight, hits = index.tree.query(points, width, distance_upper_bound=bound, workers=wanted.threads)
    right = hits if index.cut is None else index.rows[hits]
    matches: Any = (hits < index.tree.n) & (straight <= reaches[:, None])
    exhausted = ~matches[:, -1]
    if wanted.matching:
        matches[matches.copy()] = wanted.matching(np.repeat(rows, matches.sum(axis=1)), right[matches])
    enough = np.cumsum(matches, axis=1, dtype=np.int32) >= wanted.count
    last = straight[np.arange(len(rows)), enough.argmax(axis=1)]
    ceilings = np.where(enough[:, -1], widened(longest(last, index.crs), index.crs), np.inf)
    close = straight <= ceilings[:, None]
    done = exhausted | ~close[:, -1]
    if index.cut is not None:
        at, column = np.nonzero(index.cut[hits] & close)
        twins = matches[at] & (index.spots[hits[at]] == index.spots[hits[at, column], None])
        done[at[twins.sum(axis=1) < wanted.count]] = False
    kept = matches & close & done[:, None]
    counts = kept.sum(axis=1)
    return Found(np.repeat(rows, counts), right[kept], np.repeat(counts <= wanted.count, counts)), done


def _shapes(left: Places, right: Places, wanted: Wanted) -> Iterator[Found]:
    """Doubles a radius, from half the way to the k-th nearest centre."""
    from smln.space.joins.shapes import ShapesNear

    centres = right.point_tree.query(left.coordinates, [min(wanted.count, len(right))], workers=wanted.threads)[0]
    least = max(np.ptp(right.coordinates, axis=0).max() / len(right), 1e-6)
    radii = np.minimum(np.maximum(centres[:, 0] / 2, least), wanted.radii)
    sizes = len(right) if right.groups is None or left.groups is None else np.bincount(right.groups)[left.groups]
    pending = wanted.radii >= 0
    while pending.any():
        found = ShapesNear(left, right, np.where(pending, radii, -1)).pairs(wanted.most)
        exhausted = (np.bincount(found.left, minlength=len(left)) == sizes) | (radii >= wanted.radii)
        found = found.where(wanted.matching(found.left, found.right)) if wanted.matching else found
        inside = wanted.distances(found.left, found.right) <= radii[found.left]
        enough = np.bincount(found.left[inside], minlength=len(left)) >= wanted.count
        kept = np.where(enough[found.left], inside, exhausted[found.left])
        yield Found(found.left, found.right, np.zeros(len(kept), bool)).where(kept)
        pending, radii = pending & ~(enough | exhausted), np.minimum(2 * radii, wanted.radii)
