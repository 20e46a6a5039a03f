"""One partition to stand for a table of pair probabilities."""

from __future__ import annotations

import numpy as np

from smln.arrays import Floats, Ints
from smln.graph.problem import connected_components


def clusters(left: Ints, right: Ints, probabilities: Floats, count: int) -> Ints:
    """Each item's cluster, named by its smallest member."""
    likely = probabilities > 0.5
    labels = connected_components(count, left[likely], right[likely])
    return np.unique(labels, return_index=True)[1][labels]
