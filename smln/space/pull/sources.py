"""Variables on a map, and the places among them that have something to say."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from smln.arrays import Bools, Floats, Ints, owners, ranges, starts_of

_MOST_DENSE_CLASSES = 16
_MOST_HIDDEN = 200  # sites in a gap; where it holds more, fewer neighbours are found beyond it
_SPACING_RANK = 3
_SPACING_SAMPLE = 20_000


@dataclass(frozen=True)
class Field:
    """One relation's variables. Those with equal shapes are at one *place*. A slot's *class* is the value it gives."""

    coordinates: Floats  # of each place, as `embed` gives them
    shapes: Any  # of each place, if only those that touch are neighbours
    places: Ints  # of each variable; -1 if it has none
    starts: Ints  # each variable's first slot, followed by the number of slots
    classes: Ints  # of each slot
    class_count: int

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.starts)

    def slots_of(self, variables: Ints) -> Ints:
        return ranges(self.starts[variables], self.sizes[variables])


@dataclass(frozen=True)
class Reach:
    """Which places are neighbours: the `most` nearest within `radius`, or those that touch."""

    most: int | None
    radius: float | None
    touching: bool


@dataclass(frozen=True)
class Neighbours:
    """An entry for each neighbour of each of some variables; nearest first, unless they are those that touch."""

    variables: Ints
    starts: Ints
    sites: Ints
    distances: Floats
    voices: Floats  # how many variables speak there, besides the one that listens
    homes: Ints  # the entries at the listener's own site, where it is itself a source

    @cached_property
    def owner(self) -> Ints:
        return owners(np.diff(self.starts))

    @property
    def nearest(self) -> Floats:
        firsts = np.append(self.distances, np.inf)[self.starts[:-1]]
        return np.where(np.diff(self.starts) > 0, firsts, np.inf)


def spread_evenly(count: int, most: int) -> Ints:
    """At most so many indices below `count`."""
    return np.linspace(0, count - 1, min(count, most)).astype(np.int64)


class Sources:
    """The `speaking` variables, each of which shares one voice among its slots. Their places are called *sites*."""

    def __init__(self, field: Field, speaking: Bools, shares: Floats) -> None:
        self.field, self.speaking = field, speaking & (field.places >= 0)
        self._shares = shares * np.repeat(self.speaking, field.sizes)
        places, sites = np.unique(field.places[self.speaking], return_inverse=True)
        self.coordinates, self._places = field.coordinates[places], places
        self.voices = np.bincount(sites, minlength=len(places)).astype(np.float32)
        self._homes = np.full(len(field.places), -1)
        self._homes[self.speaking] = sites
        slots = np.flatnonzero(self._shares)
        cells = np.repeat(self._homes, field.sizes)[slots], field.classes[slots]
        votes = sparse.csr_array((self._shares[slots], cells), (len(places), field.class_count), np.float32)
        self._votes = votes.toarray() if field.class_count <= _MOST_DENSE_CLASSES else votes
        self._tree = KDTree(self.coordinates, balanced_tree=False)

    def __len__(self) -> int:
        return len(self.voices)

    @property
    def totals(self) -> Floats:
        """The votes for each class."""
        return np.bincount(self.field.classes, self._shares, self.field.class_count).astype(np.float64)

    def spacing(self) -> float | None:
        """The median distance from a site to the third nearest; None unless two sites lie apart."""
        if len(self) < 2:
            return None
        sample = self.coordinates[spread_evenly(len(self), _SPACING_SAMPLE)]
        distances = self._tree.query(sample, [min(_SPACING_RANK + 1, len(self))])[0]
        return float(np.median(distances[distances > 0])) if distances.any() else None

    def crowds(self, variables: Ints, reach: Reach) -> Ints:
        """About how many neighbours each has."""
        if reach.most is None and reach.radius:
            points = self.field.coordinates[self.field.places[variables]]
            return np.asarray(self._tree.query_ball_point(points, reach.radius, return_length=True))
        return np.full(len(variables), min(reach.most or 8, len(self)))

    def around(self, variables: Ints, reach: Reach, gaps: Floats | None = None) -> Neighbours:
        """Each variable's neighbours, without itself and without those that are no further than its gap."""
        spare = 1 if gaps is None else _MOST_HIDDEN
        rows, sites, distances = self._touching(variables) if reach.touching else self._near(variables, reach, spare)
        is_home = sites == self._homes[variables][rows]
        voices = self.voices[sites] - is_home
        kept = voices > 0 if gaps is None else (voices > 0) & (distances > gaps[rows])
        counts = np.bincount(rows[kept], minlength=len(variables))
        most = np.minimum(counts, min(reach.most or len(self), len(self)))
        entries = np.flatnonzero(kept)[ranges(starts_of(counts)[:-1], most)]
        homes = np.flatnonzero(is_home[entries])
        return Neighbours(variables, starts_of(most), sites[entries], distances[entries], voices[entries], homes)

    def _near(self, variables: Ints, reach: Reach, spare: int) -> tuple[Ints, Ints, Floats]:
        count = max(2, min(int(self.crowds(variables, reach).max()), len(self)) + spare)
        bound = reach.radius * (1 + 1e-9) if reach.radius else np.inf
        points = self.field.coordinates[self.field.places[variables]]
        distances, sites = self._tree.query(points, count, distance_upper_bound=bound)
        found = sites < len(self)
        return owners(found.sum(axis=1)), sites[found], distances[found]

    @cached_property
    def _outlines(self) -> Any:
        import shapely

        return shapely.STRtree(self.field.shapes[self._places])

    def _touching(self, variables: Ints) -> tuple[Ints, Ints, Floats]:
        places = self.field.places[variables]
        rows, sites = self._outlines.query(self.field.shapes[places], "intersects")
        return rows, sites, np.linalg.norm(self.coordinates[sites] - self.field.coordinates[places[rows]], axis=1)

    def heard(self, near: Neighbours, loudness: Floats) -> tuple[Floats, Floats]:
        """For each slot of the listeners, the votes for its class and all votes, each times its entry's `loudness`."""
        field, count = self.field, len(near.variables)
        slots, listener = field.slots_of(near.variables), owners(field.sizes[near.variables])
        votes = sparse.csr_array((loudness, near.sites, near.starts), (count, len(self))) @ self._votes
        own = np.bincount(near.owner[near.homes], loudness[near.homes], count)[listener] * self._shares[slots]
        totals = sparse.csr_array((loudness * near.voices, near.sites, near.starts), (count, len(self))).sum(axis=1)
        return votes[listener, field.classes[slots]] - own, totals[listener]
