"""Arrow columns of shapes in the engine's form (`smln.schema.GEOMETRY_SQL`), as far as they need no shapely."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from smln.space.neighbours import Floats


def whole(column: Any) -> Any:
    return column.combine_chunks() if isinstance(column, pyarrow.ChunkedArray) else column


def numbers(column: Any) -> Floats:
    return np.asarray(whole(column).to_numpy(zero_copy_only=False), np.float64)


@dataclass(frozen=True)
class Operand:
    """A column without nulls. Row i is the WKB `distinct[codes[i]]`, or if that is empty the point `x[i]`, `y[i]`."""

    x: Floats
    y: Floats
    codes: NDArray[np.int32]
    distinct: NDArray[np.object_]

    @property
    def is_points(self) -> bool:
        return not any(self.distinct)


def operand(column: Any, held: Mapping[bytes, bytes]) -> Operand:
    """`held` has the WKB of the constants, which come as short keys."""
    x, y, wkb = whole(column).flatten()
    encoded = wkb.dictionary_encode()
    distinct = encoded.dictionary.to_numpy(zero_copy_only=False)
    if len(distinct) == 1:
        distinct = np.array([held.get(distinct[0], distinct[0])], object)
    return Operand(numbers(x), numbers(y), encoded.indices.to_numpy(), distinct)


def shape_column(x: Floats, y: Floats, wkb: Any = None, absent: Any = None) -> Any:
    """Without `wkb`, of points."""
    binary = pyarrow.repeat(b"", len(x)) if wkb is None else pyarrow.array(wkb, pyarrow.binary())
    mask = None if absent is None else pyarrow.array(absent)
    # Adding zero turns -0.0 into 0.0, which prints alike.
    return pyarrow.StructArray.from_arrays([x + 0.0, y + 0.0, binary], ["x", "y", "shape"], mask=mask)
