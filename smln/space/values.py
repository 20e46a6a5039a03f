"""Shapes between the engine's form (`smln.schema.GEOMETRY_SQL`) and shapely's."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute
import shapely
from numpy.typing import NDArray

Shapes = NDArray[np.object_]  # of shapely geometries, with None for null


def whole(column: Any) -> Any:
    return column.combine_chunks() if isinstance(column, pyarrow.ChunkedArray) else column


def to_shapes(column: Any) -> Shapes:
    """From an Arrow column. A shape that repeats is decoded once."""
    x, y, wkb = whole(column).flatten()
    encoded = pyarrow.compute.fill_null(wkb, b"").dictionary_encode()
    distinct = encoded.dictionary.to_numpy(zero_copy_only=False)
    shapes: Shapes = shapely.from_wkb(np.where(distinct == b"", None, distinct))[encoded.indices.to_numpy()]
    x, y = x.to_numpy(zero_copy_only=False), y.to_numpy(zero_copy_only=False)
    is_point = shapely.is_missing(shapes) & ~np.isnan(x)
    shapes[is_point] = shapely.points(x[is_point], y[is_point])
    return shapes


def from_shapes(shapes: Shapes) -> Any:
    """To an Arrow column."""
    absent = shapely.is_missing(shapes) | shapely.is_empty(shapes)
    bounds = np.nan_to_num(shapely.bounds(shapes))
    is_other = ~absent & (shapely.get_type_id(shapes) != shapely.GeometryType.POINT)
    wkb = np.full(len(shapes), b"", object)
    wkb[is_other] = shapely.to_wkb(shapes[is_other], output_dimension=2, byte_order=1)
    x, y = ((bounds[:, axis] + bounds[:, axis + 2]) / 2 + 0.0 for axis in (0, 1))
    columns = [pyarrow.array(x), pyarrow.array(y), pyarrow.array(wkb, pyarrow.binary())]
    return pyarrow.StructArray.from_arrays(columns, ["x", "y", "shape"], mask=pyarrow.array(absent))
