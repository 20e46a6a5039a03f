"""Points within a radius of points, on a k-d tree."""

from __future__ import annotations

import numpy as np

from smln.arrays import Floats, Ints
from smln.space.joins.places import Found, Places, TooManyPairs, grouped, longest, sample_of, together, tree_of, widened


class PointsNear:
    """`radii` has an entry for each of the left points."""

    def __init__(self, left: Places, right: Places, radii: Floats) -> None:
        self._crs, self._radii = left.crs, radii
        self._ours, theirs, span = grouped(left, right)
        self._tree = right.point_tree if right.groups is None else tree_of(theirs)
        self._reaches = np.minimum(widened(radii, left.crs), span)
        self._is_uniform = radii.min() == radii.max() >= 0
        self._is_symmetric = left is right and self._is_uniform

    def _batches(self) -> list[Ints]:
        """Points whose radii are within a factor of two are searched together."""
        if self._is_uniform:
            return [np.arange(len(self._radii))]
        rows = np.flatnonzero(self._radii >= 0)
        reaches = self._reaches[rows]
        scales = np.frexp(np.clip(reaches, 1e-300, 1e300))[1]
        return [rows[scales == scale] for scale in np.unique(scales)]

    def estimate(self) -> float:
        total = 0.0
        for rows in self._batches():
            some = rows[sample_of(len(rows))]
            counts = self._tree.query_ball_point(self._ours[some], self._reaches[some], return_length=True)
            total += counts.mean() * len(rows)
        return total

    def pairs(self, most: int) -> Found:
        if len(self._ours) * self._tree.n > most and (estimate := self.estimate()) > most:
            raise TooManyPairs(estimate)
        return self._among_themselves() if self._is_symmetric else together(map(self._across, self._batches()))

    def _among_themselves(self) -> Found:
        one, other = self._tree.query_pairs(self._reaches[0], output_type="ndarray").T.astype(np.int32)
        offsets = self._ours.take(one, axis=0)
        offsets -= self._ours.take(other, axis=0)
        sure = longest(np.sqrt(np.einsum("ij,ij->i", offsets, offsets)), self._crs) < self._radii[0]
        each = np.arange(len(self._ours), dtype=np.int32)
        alone = Found(each, each, np.full(len(each), longest(np.zeros(1), self._crs)[0] < self._radii[0]))
        return together([alone, Found(one, other, sure), Found(other, one, sure)])

    def _across(self, rows: Ints) -> Found:
        tree, reach = tree_of(self._ours[rows]), self._reaches[rows].max()
        found = tree.sparse_distance_matrix(self._tree, reach, output_type="ndarray")
        left = rows[found["i"]]
        pairs = Found(left, found["j"], longest(found["v"], self._crs) < self._radii[left])
        return pairs if self._is_uniform else pairs.where(found["v"] <= self._reaches[left])
