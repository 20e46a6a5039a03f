"""One shape at a time, for messages and the user's functions. The engine gives a shape as a dictionary."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from smln.schema import Type


def _mapped(value: Any, convert: Callable[[float, float, bytes], Any]) -> Any:
    if isinstance(value, list):
        return [_mapped(item, convert) for item in value]
    if isinstance(value, dict) and value.keys() == {"x", "y", "shape"}:
        return convert(value["x"], value["y"], value["shape"])
    return value


def _shapely(x: float, y: float, wkb: bytes) -> Any:
    import shapely

    return shapely.from_wkb(wkb) if wkb else shapely.Point(x, y)


def with_shapely(value: Any) -> Any:
    """Any value, with its shapes as shapely's."""
    return _mapped(value, _shapely)


def with_wkt(value: Any) -> Any:
    """Any value, with its shapes as WKT."""
    return _mapped(value, lambda x, y, wkb: _shapely(x, y, wkb).wkt if wkb else f"POINT ({x} {y})")


def stored_shape(value: Any, type: Type) -> Any:
    """The engine's form of a shapely geometry or WKT. Raises `BadShape`."""
    import pyarrow

    from smln.space.decode import decoded

    return decoded(pyarrow.array([value if isinstance(value, str) else value.wkb_hex]), type, type.crs)[0][0].as_py()
