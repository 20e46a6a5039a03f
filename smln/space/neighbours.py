"""Points in a flat space, where a k-d tree or a grid of cells finds every neighbour."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from smln.space.frames import frame_of

Floats = NDArray[np.float64]

EQUATORIAL_RADIUS = 6378137.0  # of WGS84, on which every geodesic is measured
_FLATTENING = 1 / 298.257223563
_SQUARED_ECCENTRICITY = _FLATTENING * (2 - _FLATTENING)


def embed(x: Floats, y: Floats, crs: str | None) -> Floats:
    """Rows of two planar coordinates, in metres if there is a CRS; on longitude and latitude, three earth-centred."""
    found = frame_of(crs)
    if not found.is_geographic:
        return np.column_stack([x, y]) * found.metres
    longitude, latitude = np.radians(x), np.radians(y)
    sine = np.sin(latitude)
    normal = EQUATORIAL_RADIUS / np.sqrt(1 - _SQUARED_ECCENTRICITY * sine**2)
    ring = normal * np.cos(latitude)
    height = normal * (1 - _SQUARED_ECCENTRICITY) * sine
    return np.column_stack([ring * np.cos(longitude), ring * np.sin(longitude), height])


def chord(length: float, crs: str | None) -> float:
    """An upper bound on the embedded distance of two points that lie `length` apart, with room for rounding."""
    # A straight line is never longer than a path on the surface. The micrometre is for rounding of earth-sized numbers.
    return length * (1 + 1e-9) + (1e-6 if frame_of(crs).name else 0.0)
