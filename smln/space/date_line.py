"""Cuts shapes on longitude and latitude at the date line, after which planar tests of them are right.

An edge goes the short way round, unless it runs from -180 to 180.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from smln.space.earth import GEOD
from smln.space.neighbours import Floats
from smln.space.values import Shapes, paths

WORLD = shapely.box(-180, -90, 180, 90)
_STEP = 0.1  # degrees between the vertices that hold an edge to its course


def _jumps(x: Floats) -> NDArray[np.bool_]:
    step = np.abs(np.diff(x))
    return np.asarray((step > 180) & (step != 360))


def _having(shapes: Shapes, test: Any) -> NDArray[np.intp]:
    """The positions of the shapes with an edge that passes a test on longitudes."""
    bounds = shapely.bounds(shapes)
    wide = np.flatnonzero(bounds[:, 2] - bounds[:, 0] >= 180)
    xy, owners, is_edge = paths(shapes[wide])
    return np.unique(wide[owners[:-1][test(xy[:, 0]) & is_edge[:-1]]])


def with_short_edges(shapes: Shapes) -> Shapes:
    """The same planar shapes, with no edge so long that it could be taken to go the other way round."""
    rows, result = _having(shapes, lambda x: np.abs(np.diff(x)) >= 180), shapes.copy()
    result[rows] = shapely.segmentize(shapes[rows], _STEP)
    return result


def wrapped(shapes: Shapes) -> Shapes:
    """Within 180 degrees of Greenwich. A ring round the globe encloses the nearer pole."""
    beyond = np.flatnonzero((np.abs(shapely.bounds(shapes)[:, ::2]) > 180).any(axis=1))
    result = shapes.copy()
    for row in np.union1d(beyond, _having(shapes, _jumps)):
        result[row] = _cut(shapes[row], oriented=False)
    return result


def wrapped_left(shapes: Shapes) -> Shapes:
    """The same for valid polygons that lie to the left of their rings, and so may cover most of the globe."""
    parts, owners = shapely.get_parts(shapes, return_index=True)
    inside_out = owners[~shapely.is_ccw(shapely.get_exterior_ring(parts)) & ~shapely.is_empty(parts)]
    result = shapes.copy()
    for row in np.union1d(inside_out, _having(shapes, _jumps)):
        result[row] = _cut(shapes[row], oriented=True)
    return result


def _cut(shape: Any, oriented: bool) -> Any:
    if shape.is_empty:
        return shape
    if hasattr(shape, "geoms"):
        return shapely.union_all([_cut(part, oriented) for part in shape.geoms])
    if shape.geom_type == "Polygon":
        shell = _enclosed(shapely.get_coordinates(shape.exterior), oriented)
        holes = [_enclosed(shapely.get_coordinates(ring)[::-1], oriented) for ring in shape.interiors]
        return shapely.difference(shell, shapely.union_all(holes)) if holes else shell
    xy = _unrolled(shapely.get_coordinates(shape))
    if len(xy) == 1:
        return shapely.points(xy[0, 0] - 360 * round(xy[0, 0] / 360), xy[0, 1])
    return _folded(shapely.linestrings(xy))


def _unrolled(xy: Floats) -> Floats:
    """With longitudes that run on past 180. An edge over the date line follows its geodesic, to keep its length."""
    for start in np.flatnonzero(_jumps(xy[:, 0]))[::-1]:
        count = int(GEOD.inv(*xy[start], *xy[start + 1])[2] / (111_000 * _STEP))
        if count:
            xy = np.insert(xy, start + 1, GEOD.npts(*xy[start], *xy[start + 1], count), axis=0)
    turns = np.append(0, np.cumsum(-np.sign(np.diff(xy[:, 0])) * _jumps(xy[:, 0])))
    return np.column_stack([xy[:, 0] + 360 * turns, xy[:, 1]])


def _enclosed(ring: Floats, oriented: bool) -> Any:
    xy = _unrolled(ring)
    turn = xy[-1, 0] - xy[0, 0]
    if abs(turn) > 180:
        pole = np.copysign(90, turn if oriented else np.trapezoid(xy[:, 1], xy[:, 0]) * turn)
        # Several laps, so that the polygon's own sides lie well outside the one lap that is kept.
        laps = np.concatenate([xy[:-1] + np.array([lap * turn, 0]) for lap in range(-2, 3)])
        cap = shapely.polygons(np.concatenate([laps, [[laps[-1, 0], pole], [laps[0, 0], pole]]]))
        return shapely.intersection(shapely.make_valid(cap, method="structure"), WORLD)
    polygon = shapely.polygons(xy)
    if not oriented:
        return _folded(polygon) if polygon.is_valid else polygon  # left for the caller to report
    region = _folded(shapely.make_valid(polygon, method="structure"))
    return region if polygon.exterior.is_ccw else shapely.difference(WORLD, region)


def _folded(shape: Any) -> Any:
    west, _, east, _ = shape.bounds
    turns = range(int((west + 180) // 360), int((east + 180) // 360) + 1)
    moved = [shapely.transform(shape, lambda xy, turn=turn: xy - [360 * turn, 0]) for turn in turns]
    pieces = shapely.get_parts(shapely.intersection(moved, WORLD))
    return shapely.union_all(pieces[shapely.get_dimensions(pieces) == shapely.get_dimensions(shape)])
