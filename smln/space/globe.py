"""Lengths, areas, buffers and centroids on longitude and latitude, in metres."""

from __future__ import annotations

from typing import Any

import numpy as np
import shapely

from smln.engines.protocol import FunctionError
from smln.space.date_line import with_short_edges, wrapped_left
from smln.space.earth import GEOD, check_latitudes, geodesic
from smln.space.frames import LONGITUDE_LATITUDE
from smln.space.neighbours import EQUATORIAL_RADIUS, Floats, embed
from smln.space.values import QUARTER_SEGMENTS, Shapes, paths, single_parts

_SURFACE = 510_065_621_724_088.4  # square metres
_WIDEST_BUFFER = 19_000_000  # metres; any more would fold over at the far side of the globe
_TILE = 2.0  # degrees: a piece this small is flat to 1 part in 10,000
_SAG = 5e-4  # how far an edge of a buffer may stray from its course, as a share of the distance


def length(shapes: Shapes) -> Floats:
    bounds, outlines = shapely.bounds(shapes), shapes.copy()
    is_polygon = np.isin(shapely.get_type_id(shapes), (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON))
    for row in np.flatnonzero(is_polygon & (bounds[:, 2] - bounds[:, 0] == 360)):
        outlines[row] = _without_cuts(shapes[row])
    return _walked(with_short_edges(outlines))


def _walked(shapes: Shapes) -> Floats:
    xy, owners, is_edge = paths(shapes)
    starts = np.flatnonzero(is_edge)
    edges = geodesic(xy[starts, 0], xy[starts, 1], xy[starts + 1, 0], xy[starts + 1, 1])
    return np.bincount(owners[starts], edges, len(shapes)).astype(np.float64)


def area(shapes: Shapes) -> Floats:
    parts, owners = single_parts(shapely.orient_polygons(with_short_edges(shapes)))
    rings, polygons = shapely.get_rings(parts, return_index=True)
    xy, ring = shapely.get_coordinates(rings, return_index=True)
    check_latitudes(xy[:, 0], xy[:, 1])
    pieces = np.split(xy, np.flatnonzero(np.diff(ring)) + 1) if len(xy) else []
    signed = [GEOD.polygon_area_perimeter(piece[:, 0], piece[:, 1])[0] for piece in pieces]
    total = np.bincount(owners[polygons], signed, len(shapes))
    # pyproj's answer is right up to whole globes, which an estimate on a sphere counts.
    flattened = shapely.transform(shapes, lambda x, y: (x / 360, np.sin(np.radians(y)) / 2), interleaved=False)
    result: Floats = np.abs(total + _SURFACE * np.round(shapely.area(flattened) - total / _SURFACE))
    return result


def centroid(shapes: Shapes) -> Shapes:
    """As on a plane, except for a shape so wide that it may lie across the date line or a pole."""
    result: Shapes = shapely.centroid(shapes)
    bounds = shapely.bounds(shapes)
    wide = np.flatnonzero(bounds[:, 2] - bounds[:, 0] > 180)
    dense = shapely.segmentize(shapes[wide], 0.1)
    centres = _centres(dense)
    result[wide] = _on_globe(shapely.centroid(_on_plane(dense, centres)), centres)
    return result


def buffer(shapes: Shapes, distances: Floats) -> Shapes:
    if (np.abs(distances) > _WIDEST_BUFFER).any():
        raise FunctionError("bad-length", f"a buffer on the globe is at most {_WIDEST_BUFFER // 1000:,} km")
    bounds = shapely.bounds(shapes)
    is_small = (bounds[:, 2:] - bounds[:, :2]).max(axis=1) <= _TILE
    result = shapes.copy()
    result[is_small] = _small_buffers(shapes[is_small], distances[is_small])
    for row in np.flatnonzero(~is_small):
        result[row] = _large_buffer(shapes[row], distances[row])
    return result


def _large_buffer(shape: Any, distance: float) -> Any:
    """The shape's inside, plus or minus the buffers of short pieces of its outline."""
    parts = single_parts(np.array([shape]))[0]
    is_polygon = shapely.get_dimensions(parts) == 2
    inside = shapely.union_all(parts[is_polygon])
    if distance == 0 or (distance < 0 and inside.is_empty):
        return inside
    lines = [] if distance < 0 else parts[~is_polygon]
    outline = shapely.union_all([None if inside.is_empty else _without_cuts(inside), *lines])
    corners = shapely.get_coordinates(shapely.segmentize(outline, _TILE / 2)) // _TILE
    near = np.unique(corners, axis=0)[:, None] + np.mgrid[-1:2, -1:2].reshape(2, 9).T
    x, y = np.unique(near.reshape(-1, 2), axis=0).T * _TILE
    pieces = shapely.intersection(outline, shapely.box(x, y, x + _TILE, y + _TILE))
    pieces = pieces[~shapely.is_empty(pieces)]
    band = shapely.union_all(_small_buffers(pieces, np.full(len(pieces), abs(distance))))
    return shapely.union(inside, band) if distance > 0 else shapely.difference(inside, band)


def _without_cuts(polygons: Any) -> Any:
    """The boundary, less what is only the edge of the map."""
    sides = shapely.intersection(
        polygons.boundary, shapely.multilinestrings([[(x, -90), (x, 90)] for x in (-180, 180)])
    )
    cuts = shapely.intersection(sides, shapely.transform(sides, lambda xy: xy * [-1, 1]))
    poles = shapely.multilinestrings([[(-180, y), (180, y)] for y in (-90, 90)])
    return shapely.difference(shapely.difference(polygons.boundary, cuts), poles)


def _small_buffers(shapes: Shapes, distances: Floats) -> Shapes:
    """Each is drawn on a plane that keeps distances from the shape's centre."""
    sag = np.maximum(np.abs(distances), 1.0) * _SAG
    dense = shapely.segmentize(shapes, np.degrees(np.sqrt(8 * sag / EQUATORIAL_RADIUS)))
    centres = _centres(dense)
    flat = shapely.buffer(_on_plane(dense, centres), distances, quad_segs=QUARTER_SEGMENTS)
    # A line that is straight in degrees bends most near a pole.
    x, y = centres.T
    poles = [shapely.points(0 * x, side * geodesic(x, y, x, np.full(len(x), side * 90.0))) for side in (1, -1)]
    clearance = np.nan_to_num(shapely.distance(shapely.boundary(flat), poles).min(axis=0))
    flat = shapely.segmentize(flat, np.sqrt(4 * sag * np.clip(clearance, sag, EQUATORIAL_RADIUS)))
    result = wrapped_left(_on_globe(shapely.orient_polygons(flat), centres))
    invalid = ~shapely.is_valid(result)
    result[invalid] = shapely.make_valid(result[invalid], method="structure", keep_collapsed=False)
    return result


def _centres(shapes: Shapes) -> Floats:
    """The mean direction of each shape's vertices."""
    xy, owners = shapely.get_coordinates(shapes, return_index=True)
    check_latitudes(xy[:, 0], xy[:, 1])
    x, y, z = (np.bincount(owners, axis, len(shapes)) for axis in embed(xy[:, 0], xy[:, 1], LONGITUDE_LATITUDE).T)
    return np.column_stack([np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z / (1 - GEOD.es), np.hypot(x, y)))])


def _on_plane(shapes: Shapes, centres: Floats) -> Shapes:
    xy, owners = shapely.get_coordinates(shapes, return_index=True)
    azimuth, _, far = GEOD.inv(*centres[owners].T, *xy.T)
    flat = np.column_stack([far * np.sin(np.radians(azimuth)), far * np.cos(np.radians(azimuth))])
    moved: Shapes = shapely.set_coordinates(shapes.copy(), flat)
    return moved


def _on_globe(shapes: Shapes, centres: Floats) -> Shapes:
    xy, owners = shapely.get_coordinates(shapes, return_index=True)
    x, y, _ = GEOD.fwd(*centres[owners].T, np.degrees(np.arctan2(*xy.T)), np.hypot(*xy.T))
    moved: Shapes = shapely.set_coordinates(shapes.copy(), np.column_stack([x, y]))
    return moved
