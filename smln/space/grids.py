"""The points of a regular grid that lie in a shape. All shapes share one grid for each spacing."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow
import shapely
from numpy.typing import NDArray

from smln.engines.protocol import FunctionError
from smln.space.columns import shape_column
from smln.space.earth import GEOD, geodesic
from smln.space.frames import Frame
from smln.space.neighbours import Floats, embed
from smln.space.values import Shapes, single_parts

MOST_POINTS = 20_000_000  # in the bounding boxes


def grid(shapes: Shapes, spacings: Floats, frame: Frame) -> Any:
    """An Arrow list of points for each shape."""
    if not (spacings > 0).all():
        raise FunctionError("bad-length", f"the spacing of a grid must be above 0, not {spacings.min():g}")
    parts, owners = single_parts(shapes)
    is_polygon = shapely.get_dimensions(parts) == 2
    parts, owners = parts[is_polygon], owners[is_polygon]
    west, south, east, north = shapely.bounds(parts).T
    spacing = spacings[owners] / frame.metres
    if frame.is_geographic:
        south, north = _northing(south), _northing(north)
    part, y = _centres(south, north, spacing)
    step = spacing[part]
    if frame.is_geographic:  # a whole number of points goes round each parallel
        y = _latitude(y)
        step = 360 / np.maximum(1, np.round(2 * np.pi * embed(0 * y, y, frame.name)[:, 0] / step))
    origin = -180.0 if frame.is_geographic else 0.0
    row, x = _centres(west[part] - origin, east[part] - origin, step)
    x, y, part = x + origin, y[row], part[row]
    shapely.prepare(parts)
    inside = shapely.contains_xy(parts[part], x, y)
    offsets = np.searchsorted(owners[part[inside]], np.arange(len(shapes) + 1))
    return pyarrow.ListArray.from_arrays(offsets.astype(np.int32), shape_column(x[inside], y[inside]))


def _centres(low: Floats, high: Floats, step: Floats) -> tuple[NDArray[np.intp], Floats]:
    """The odd multiples of half a step in each range, with the range that each is in."""
    with np.errstate(over="ignore", invalid="ignore"):
        first = np.ceil(low / step - 0.5)
        counts = np.floor(high / step - 0.5) - first + 1
    if not counts.sum() <= MOST_POINTS:
        raise FunctionError("too-large", f"the grid would span over {MOST_POINTS:,} points; widen its spacing")
    owners = np.repeat(np.arange(len(low)), counts.astype(np.int64))
    return owners, ((first - np.cumsum(counts) + counts)[owners] + np.arange(len(owners)) + 0.5) * step[owners]


def _northing(latitudes: Floats) -> Floats:
    zero = np.zeros(len(latitudes))
    return np.copysign(geodesic(zero, zero, zero, latitudes), latitudes)


def _latitude(northings: Floats) -> Floats:
    zero = np.zeros(len(northings))
    return np.asarray(GEOD.fwd(zero, zero, zero, northings)[1], np.float64)
