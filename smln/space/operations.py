"""The spatial functions that need shapely. Each takes whole columns, and then their frame."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from smln.engines.protocol import FunctionError
from smln.errors import InputError
from smln.schema import Type
from smln.space import globe, grids
from smln.space.columns import Operand, numbers
from smln.space.date_line import with_short_edges, wrapped
from smln.space.decode import BadShape, checked, read_codes, sound, transformed
from smln.space.earth import wrapped_longitudes
from smln.space.frames import Frame
from smln.space.neighbours import Floats
from smln.space.values import QUARTER_SEGMENTS, Shapes, from_shapes

Marks = NDArray[np.bool_]
# shapely uses the index of a prepared shape only if it comes first.
_CONVERSES = {"within": "contains", "contains": "within", "covers": "covered_by"}


@lru_cache(maxsize=16)
def _prepared(wkb: bytes) -> Any:
    shape = shapely.from_wkb(wkb)
    shapely.prepare(shape)
    return shape


def _shapes(column: Operand, frame: Frame) -> Shapes:
    """A shape that repeats is decoded and indexed once."""
    is_point = column.distinct == np.array(b"", object)
    if len(is_point) == 1 and not is_point[0]:
        distinct = np.array([_prepared(column.distinct[0])])
    else:
        distinct = shapely.from_wkb(np.where(is_point, np.array(None), column.distinct))
        shapely.prepare(distinct[np.bincount(column.codes) > 3])
    shapes: Shapes = distinct[column.codes]
    rows = is_point[column.codes]
    shapes[rows] = shapely.points(_x(column, frame)[rows], column.y[rows])
    return shapes


def _x(column: Operand, frame: Frame) -> Floats:
    return wrapped_longitudes(column.x) if frame.is_geographic else column.x


def holds(name: str, first: Operand, second: Operand, frame: Frame) -> Marks:
    if first.is_points or (not second.is_points and len(second.distinct) < len(first.distinct)):
        name, first, second = _CONVERSES.get(name, name), second, first
    shapes, result = _shapes(first, frame), None
    if second.is_points:
        x, y = _x(second, frame), second.y
        match name:
            case "contains":
                result = shapely.contains_xy(shapes, x, y)
            case "intersects" | "covers" | "disjoint":
                result = shapely.intersects_xy(shapes, x, y) ^ (name == "disjoint")
            case "touches":
                result = shapely.intersects_xy(shapes, x, y) & ~shapely.contains_xy(shapes, x, y)
    return np.asarray(getattr(shapely, name)(shapes, _shapes(second, frame)) if result is None else result, bool)


def distance(first: Operand, second: Operand, frame: Frame) -> Floats:
    if not frame.is_geographic:
        return np.asarray(shapely.distance(_shapes(first, frame), _shapes(second, frame)) * frame.metres)
    from smln.space.nearest_points import separation

    apart, result = np.flatnonzero(holds("disjoint", first, second, frame)), np.zeros(len(first.x))
    if len(apart):
        (one, rows), (other, other_rows) = _traced(first, frame), _traced(second, frame)
        result[apart] = separation(one, rows[apart], other, other_rows[apart])
    return result


def _traced(column: Operand, frame: Frame) -> tuple[Any, NDArray[Any]]:
    from smln.space.nearest_points import trace, trace_one, trace_points

    if column.is_points:
        return trace_points(column.x, column.y), np.arange(len(column.x))
    if len(column.distinct) == 1:
        return trace_one(column.distinct[0]), column.codes
    if all(column.distinct):
        return trace(shapely.from_wkb(column.distinct)), column.codes
    return trace(_shapes(column, frame)), np.arange(len(column.x))


def _made(shapes: Shapes, frame: Frame) -> Any:
    return from_shapes(with_short_edges(shapes) if frame.is_geographic else shapes)


def union(first: Operand, second: Operand, frame: Frame) -> Any:
    return _made(shapely.union(_shapes(first, frame), _shapes(second, frame)), frame)


def intersection(first: Operand, second: Operand, frame: Frame) -> Any:
    return _made(shapely.intersection(_shapes(first, frame), _shapes(second, frame)), frame)


def difference(first: Operand, second: Operand, frame: Frame) -> Any:
    return _made(shapely.difference(_shapes(first, frame), _shapes(second, frame)), frame)


def envelope(column: Operand, frame: Frame) -> Any:
    """That of a point is the point, and that of a level or upright line is the line."""
    boxes = shapely.envelope(_shapes(column, frame))
    flat = shapely.area(boxes) == 0
    boxes[flat] = shapely.convex_hull(boxes[flat])
    return _made(boxes, frame)


def centroid(column: Operand, frame: Frame) -> Any:
    return from_shapes((globe.centroid if frame.is_geographic else shapely.centroid)(_shapes(column, frame)))


def area(column: Operand, frame: Frame) -> Floats:
    shapes = _shapes(column, frame)
    return globe.area(shapes) if frame.is_geographic else np.asarray(shapely.area(shapes) * frame.metres**2)


def length(column: Operand, frame: Frame) -> Floats:
    shapes = _shapes(column, frame)
    return globe.length(shapes) if frame.is_geographic else np.asarray(shapely.length(shapes) * frame.metres)


def buffer(column: Operand, distances: Any, frame: Frame) -> Any:
    shapes, distances = _shapes(column, frame), _finite(distances) / frame.metres
    if frame.is_geographic:
        return _made(globe.buffer(shapes, distances), frame)
    return from_shapes(shapely.buffer(shapes, distances, quad_segs=QUARTER_SEGMENTS))


def grid(column: Operand, spacings: Any, frame: Frame) -> Any:
    return grids.grid(_shapes(column, frame), _finite(spacings), frame)


def _finite(column: Any) -> Floats:
    lengths = numbers(column)
    if not np.isfinite(lengths).all():
        raise FunctionError("bad-length", "a length is not a finite number")
    return lengths


def transform(column: Operand, source: Frame, frame: Frame) -> Any:
    return from_shapes(transformed(_shapes(column, source), source.name, frame.name))


def parse(texts: Any, frame: Frame) -> Any:
    shapes = read_codes(texts, strict=False)
    shapes[~sound(shapes, frame.name)] = None
    shapes = wrapped(shapes) if frame.is_geographic else shapes
    return from_shapes(np.where(shapely.is_valid(shapes), shapes, np.array(None)))


def geometry(texts: Any, frame: Frame) -> Any:
    return from_shapes(checked(read_codes(texts, strict=True), Type("geometry", crs=frame.name or None), frame.name))


def file_shape(path: str, frame: Frame) -> Any:
    """All the shapes of a file as one, in a column of one row."""
    from smln.io.read import file_shapes

    try:
        codes, stated = file_shapes(Path(path))
        shapes = checked(read_codes(codes, strict=True), Type("geometry", crs=frame.name or None), stated or frame.name)
    except InputError as error:
        raise FunctionError(error.diagnostics[0].code, error.diagnostics[0].message) from None
    except BadShape as bad:
        raise FunctionError(bad.code, f"{path}, row {bad.position + 1}: {bad}") from None
    return _made(np.array([shapely.union_all(shapes)]), frame)
