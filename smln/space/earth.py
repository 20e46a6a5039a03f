"""Coordinates on the WGS84 ellipsoid, and from one CRS to another."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import pyproj

from smln.engines.protocol import FunctionError
from smln.space.frames import OFF_THE_GLOBE
from smln.space.neighbours import Floats

GEOD: Any = pyproj.Geod(ellps="WGS84")


def check_latitudes(x: Floats, y: Floats) -> None:
    """Points that rules compute have met no reader's checks."""
    for row in np.flatnonzero(np.abs(y) > 90)[:1]:
        raise FunctionError("impossible-coordinate", f"({x[row]}, {y[row]}) {OFF_THE_GLOBE}")


def geodesic(x: Floats, y: Floats, other_x: Floats, other_y: Floats) -> Floats:
    """The distance between points, in metres."""
    check_latitudes(x, y)
    check_latitudes(other_x, other_y)
    return np.asarray(GEOD.inv(x, y, other_x, other_y)[2], np.float64)


def wrapped_longitudes(x: Floats) -> Floats:
    return np.where(np.abs(x) > 180, (x + 180) % 360 - 180, x)


@cache
def transformer(source: str, target: str) -> Any:
    pyproj.network.set_network_enabled(False)  # type: ignore[attr-defined]  # PROJ can be set to download grids
    return pyproj.Transformer.from_crs(source, target, always_xy=True)
