"""The spatial functions on single points."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from smln.engines.protocol import FunctionError
from smln.space.columns import Operand, shape_column
from smln.space.frames import Frame


def on_points(name: str, values: Sequence[Any], frame: Frame) -> Any:
    """None if the call needs shapely."""
    points = [value for value in values if isinstance(value, Operand)]
    if not points or not all(each.is_points for each in points):
        return None
    first, last = points[0], points[-1]
    match name:
        case "within" | "contains" | "covers" | "intersects" | "equals" | "disjoint":
            return ((first.x == last.x) & (first.y == last.y)) ^ (name == "disjoint")
        case "overlaps" | "touches" | "crosses":
            return np.zeros(len(first.x), bool)
        case "area" | "length":
            return np.zeros(len(first.x))
        case "centroid" | "envelope":
            return shape_column(first.x, first.y)
        case "distance" if frame.is_geographic:
            from smln.space.earth import geodesic

            return geodesic(first.x, first.y, last.x, last.y)
        case "distance":
            return frame.metres * np.sqrt((first.x - last.x) ** 2 + (first.y - last.y) ** 2)
        case "transform":
            return _transformed(first, values[1].name, frame.name)
    return None


def _transformed(points: Operand, source: str, target: str) -> Any:
    from smln.space.earth import transformer

    x, y = transformer(source, target).transform(points.x, points.y)
    for row in np.flatnonzero(~np.isfinite(x + y))[:1]:
        raise FunctionError("impossible-coordinate", f"({points.x[row]}, {points.y[row]}) has no place in {target}")
    return shape_column(x, y)
