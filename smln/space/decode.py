"""Shapes from outside: decoded, checked, and converted to their column's CRS."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute
import shapely
from numpy.typing import NDArray

from smln.engines.protocol import FunctionError
from smln.schema import Type
from smln.space.columns import whole
from smln.space.frames import LONGITUDE_LATITUDE, OFF_THE_GLOBE, frame_of
from smln.space.values import Shapes, from_shapes

# By shapely's type ids. A multi-part shape fits its single type.
_KINDS = {"point": (0, 4), "linestring": (1, 2, 5), "polygon": (3, 6), "rectangle": (3, 6)}


class BadShape(FunctionError):
    def __init__(self, code: str, position: int, reason: str) -> None:
        super().__init__(code, reason)
        self.position = position


def decoded(codes: Any, type: Type, source: str | None) -> Any:
    """A table with the column "$shape", from an Arrow column of WKT or hexadecimal WKB in the CRS `source`."""
    return pyarrow.table({"$shape": from_shapes(checked(read_codes(codes, strict=True), type, source))})


def read_codes(codes: Any, *, strict: bool) -> Shapes:
    """What is neither WKT nor hexadecimal WKB is an error if `strict`, and otherwise null."""
    is_binary = pyarrow.compute.starts_with(whole(codes), "0").fill_null(False).to_numpy(zero_copy_only=False)
    texts = whole(codes).to_numpy(zero_copy_only=False)
    shapes: Shapes = np.full(len(texts), None, object)
    for rows, read in ((is_binary, shapely.from_wkb), (~is_binary, shapely.from_wkt)):
        shapes[rows] = _read(read, texts[rows])
    if strict:
        _check_read(shapes, codes, "in WKT, such as 'POINT (1 2)'")
    return shapes


def _read(read: Any, texts: NDArray[np.object_]) -> Shapes:
    with np.errstate(invalid="ignore", over="ignore"):
        try:
            shapes: Shapes = read(texts, on_invalid="ignore")
        except NotImplementedError:  # shapely refuses the whole array if it holds one curve
            shapes = np.array([_unless_curved(read, text) for text in texts], object)
    shapes[shapely.get_type_id(shapes) > shapely.GeometryType.GEOMETRYCOLLECTION] = None
    return shapes


def _check_read(shapes: Shapes, codes: Any, form: str) -> None:
    is_given = whole(codes).is_valid().to_numpy(zero_copy_only=False)
    if (row := _first(shapely.is_missing(shapes) & is_given)) is not None:
        reason = f"{_short(codes[row].as_py())} is not a shape {form}; rings must be closed, and edges straight"
        raise BadShape("bad-shape", row, reason)


def _unless_curved(read: Any, text: str | None) -> Any:
    try:
        return read(text, on_invalid="ignore")
    except NotImplementedError:
        return None


def checked(shapes: Shapes, type: Type, source: str | None) -> Shapes:
    """The shapes in the CRS of `type`, if all are valid and of its kind."""
    present = ~shapely.is_missing(shapes) & ~shapely.is_empty(shapes)
    if (row := _first(present & ~_fits(shapes, type.name))) is not None:
        raise BadShape("wrong-shape", row, f"{_short(shapes[row].wkt)} is not a {type.name}")
    if (row := _first(~sound(shapes, source))) is not None:
        reason = OFF_THE_GLOBE if frame_of(source).is_geographic else "is not a pair of finite numbers"
        raise BadShape("impossible-coordinate", row, f"a point of {_short(shapes[row].wkt)} {reason}")
    is_moved = bool(source and type.crs and source != type.crs)
    shapes = shapes if is_moved or not frame_of(type.crs).is_geographic else _wrapped(shapes)
    if (row := _first(present & ~shapely.is_valid(shapes))) is not None:
        raise BadShape("bad-shape", row, f"the shape is not valid: {shapely.is_valid_reason(shapes[row])}")
    return transformed(shapes, str(source), str(type.crs)) if is_moved else shapes


def _fits(shapes: Shapes, kind: str) -> NDArray[np.bool_]:
    found = np.isin(shapely.get_type_id(shapes), _KINDS.get(kind, range(8)))
    if kind == "rectangle":
        found &= shapely.is_valid(shapes)
        found[found] = shapely.equals(shapes[found], shapely.envelope(shapes[found]))
    return found


def sound(shapes: Shapes, crs: str | None) -> NDArray[np.bool_]:
    """Whether each shape's coordinates are all possible in the CRS."""
    xy, owners = shapely.get_coordinates(shapes, return_index=True)
    limits = (360, 90) if frame_of(crs).is_geographic else np.finfo(float).max
    return np.isin(np.arange(len(shapes)), owners[~(np.abs(xy) <= limits).all(axis=1)], invert=True)


def _wrapped(shapes: Shapes) -> Shapes:
    from smln.space.date_line import wrapped

    return wrapped(shapes)


def transformed(shapes: Shapes, source: str, target: str) -> Shapes:
    from smln.space.earth import transformer

    moved: Shapes = shapely.transform(shapes, transformer(source, target).transform, interleaved=False)
    if (row := _first(~sound(moved, target))) is not None:
        raise BadShape("impossible-coordinate", row, f"{_short(shapes[row].wkt)} has no place in {target}")
    moved = _wrapped(moved) if frame_of(target).is_geographic else moved
    # Moving only the vertices can push an edge over one that it touched.
    invalid = ~shapely.is_valid(moved) & ~shapely.is_missing(moved)
    moved[invalid] = shapely.make_valid(moved[invalid], method="structure", keep_collapsed=False)
    return moved


def from_geojson(texts: Any) -> Any:
    """A table with the column "wkb", from an Arrow column of GeoJSON geometries."""
    shapes = _read(shapely.from_geojson, whole(texts).to_numpy(zero_copy_only=False))
    _check_read(shapes, texts, "in GeoJSON")
    return pyarrow.table({"wkb": pyarrow.array(shapely.to_wkb(shapes), pyarrow.binary())})


def to_geojson(wkb: Any, crs: str) -> Any:
    """In longitude and latitude, with outer rings anticlockwise, as RFC 7946 asks."""
    shapes = shapely.from_wkb(whole(wkb).to_numpy(zero_copy_only=False))
    shapes = shapes if crs == LONGITUDE_LATITUDE else transformed(shapes, crs, LONGITUDE_LATITUDE)
    return pyarrow.array(shapely.to_geojson(shapely.orient_polygons(shapes)), pyarrow.string())


def layer_kind(wkb: Any) -> str:
    """GDAL's name for the one kind of all the shapes. Single and multi-part shapes are of one kind."""
    shapes = shapely.from_wkb(whole(wkb).drop_null().to_numpy(zero_copy_only=False))
    ids = set(np.unique(shapely.get_type_id(shapes)).tolist())
    for single, name in ((0, "Point"), (1, "LineString"), (3, "Polygon")):
        if ids and ids <= set(_KINDS[name.lower()]):
            return name if ids == {single} else f"Multi{name}"
    return "Unknown"


def _first(marks: NDArray[np.bool_]) -> int | None:
    return int(marks.argmax()) if marks.any() else None


def _short(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")
