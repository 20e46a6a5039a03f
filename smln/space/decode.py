"""Shapes from outside: decoded, checked, and converted to their column's CRS."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute
import shapely
from numpy.typing import NDArray

from smln.schema import Type
from smln.space.frames import OFF_THE_GLOBE, frame_of
from smln.space.values import Shapes, from_shapes, whole

# By shapely's type ids. A multi-part shape fits its single type.
_KINDS = {"point": (0, 4), "linestring": (1, 2, 5), "polygon": (3, 6), "rectangle": (3, 6)}


class BadShape(ValueError):
    def __init__(self, code: str, position: int, reason: str) -> None:
        super().__init__(reason)
        self.code, self.position = code, position


def decoded(codes: Any, type: Type, source: str | None) -> Any:
    """A table with the column "$shape", from an Arrow column of WKT or hexadecimal WKB in the CRS `source`."""
    return pyarrow.table({"$shape": from_shapes(checked(read_codes(codes, strict=True), type, source))})


def read_codes(codes: Any, *, strict: bool) -> Shapes:
    """What is neither WKT nor hexadecimal WKB is an error if `strict`, and otherwise null."""
    is_binary = pyarrow.compute.starts_with(whole(codes), "0").fill_null(False).to_numpy(zero_copy_only=False)
    texts = whole(codes).to_numpy(zero_copy_only=False)
    shapes: Shapes = np.full(len(texts), None, object)
    with np.errstate(invalid="ignore", over="ignore"):
        shapes[is_binary] = shapely.from_wkb(texts[is_binary], on_invalid="ignore")
        shapes[~is_binary] = shapely.from_wkt(texts[~is_binary], on_invalid="ignore")
    if strict and (row := _first(shapely.is_missing(shapes) & np.not_equal(texts, None))) is not None:  # type: ignore[call-overload]
        raise BadShape("bad-shape", row, f"{_short(texts[row])} is not a shape in WKT, such as 'POINT (1 2)'")
    return shapes


def checked(shapes: Shapes, type: Type, source: str | None) -> Shapes:
    """The shapes in the CRS of `type`, if all are valid and of its kind."""
    present = ~shapely.is_missing(shapes) & ~shapely.is_empty(shapes)
    if (row := _first(present & ~fits(shapes, type.name))) is not None:
        raise BadShape("wrong-shape", row, f"{_short(shapes[row].wkt)} is not a {type.name}")
    if (row := _first(off_the_globe(shapes, source))) is not None:
        raise BadShape("impossible-coordinate", row, f"a point of {_short(shapes[row].wkt)} {OFF_THE_GLOBE}")
    if (row := _first(present & ~shapely.is_valid(shapes))) is not None:
        raise BadShape("bad-shape", row, f"the shape is not valid: {shapely.is_valid_reason(shapes[row])}")
    return transformed(shapes, source, type.crs) if source and type.crs and source != type.crs else shapes


def fits(shapes: Shapes, kind: str) -> NDArray[np.bool_]:
    found = np.isin(shapely.get_type_id(shapes), _KINDS.get(kind, range(8)))
    if kind == "rectangle":
        found &= shapely.is_valid(shapes)
        found[found] = shapely.equals(shapes[found], shapely.envelope(shapes[found]))
    return found


def off_the_globe(shapes: Shapes, crs: str | None) -> NDArray[np.bool_]:
    beyond: NDArray[np.bool_] = (np.abs(shapely.bounds(shapes)) > [360, 90, 360, 90]).any(axis=1)
    return beyond & frame_of(crs).is_geographic


def transformed(shapes: Shapes, source: str, target: str) -> Shapes:
    moved: Shapes = shapely.transform(shapes, transformer(source, target).transform, interleaved=False)
    if (row := _first(np.isinf(shapely.bounds(moved)).any(axis=1))) is not None:
        raise BadShape("impossible-coordinate", row, f"{_short(shapes[row].wkt)} has no place in {target}")
    return moved


@cache
def transformer(source: str, target: str) -> Any:
    import pyproj

    return pyproj.Transformer.from_crs(source, target, always_xy=True)


def _first(marks: NDArray[np.bool_]) -> int | None:
    return int(marks.argmax()) if marks.any() else None


def _short(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")
