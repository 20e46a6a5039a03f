"""Defines the functions that `smln.space.signatures` leaves to Python. Points alone are answered without shapely."""

from __future__ import annotations

import hashlib
import threading
from functools import partial
from typing import TYPE_CHECKING, Any

from smln.engines.protocol import Engine, FunctionError
from smln.schema import BOOL, FLOAT, TEXT, Type
from smln.space.frames import Frame, frame_of
from smln.space.signatures import PREDICATES

if TYPE_CHECKING:
    from smln.space.columns import Operand

_SHAPE = Type("geometry")
_PAIR = (_SHAPE, _SHAPE)
# Each also takes the CRS, as its last argument.
_FUNCTIONS: dict[str, tuple[tuple[Type, ...], Type]] = {
    **dict.fromkeys(PREDICATES, (_PAIR, BOOL)),
    **dict.fromkeys(("union", "intersection", "difference"), (_PAIR, _SHAPE)),
    **dict.fromkeys(("centroid", "envelope", "hold"), ((_SHAPE,), _SHAPE)),
    **dict.fromkeys(("area", "length"), ((_SHAPE,), FLOAT)),
    **dict.fromkeys(("parse", "geometry", "file"), ((TEXT,), _SHAPE)),
    "distance": (_PAIR, FLOAT),
    "buffer": ((_SHAPE, FLOAT), _SHAPE),
    "grid": ((_SHAPE, FLOAT), Type("point", array=True)),
    "transform": ((_SHAPE, TEXT), _SHAPE),
}
_LOCK = threading.RLock()  # a prepared shape builds its index on first use, which two threads must not do at once


def define_spatial(engine: Engine) -> None:
    calls = _Calls()
    for name, (parameters, result) in _FUNCTIONS.items():
        engine.define_on_columns(f"$space_{name}", partial(calls.call, name), [*parameters, TEXT], result)


class _Calls:
    def __init__(self) -> None:
        self._held: dict[bytes, bytes] = {}
        self._files: dict[tuple[str, Frame], Any] = {}

    def call(self, name: str, *arguments: Any) -> Any:
        import pyarrow

        from smln.space.columns import operand

        *columns, crs = arguments
        parameters, frame = _FUNCTIONS[name][0], frame_of(crs[0].as_py())
        values: list[Any] = [
            operand(c, self._held) if t.is_shape else c for c, t in zip(columns, parameters, strict=True)
        ]
        if name == "transform":
            values[1] = frame_of(values[1][0].as_py())
        with _LOCK:
            if name == "file":
                return self._file(values[0][0].as_py(), frame).take([0] * len(crs))
            result = self._hold(values[0]) if name == "hold" else _answer(name, values, frame)
        return result if isinstance(result, pyarrow.Array) else pyarrow.array(result)

    def _hold(self, constant: Operand) -> Any:
        """A short key in place of a constant's WKB, which the engine would otherwise copy for each row."""
        from smln.space.columns import shape_column

        [wkb] = constant.distinct
        key = b"#" + hashlib.sha256(wkb).digest()[:11] if wkb else b""
        self._held[key] = wkb
        return shape_column(constant.x, constant.y, [key] * len(constant.x))

    def _file(self, path: str, frame: Frame) -> Any:
        from smln.space.operations import file_shape

        if (path, frame) not in self._files:
            self._files[path, frame] = file_shape(path, frame)
        return self._files[path, frame]


def _answer(name: str, values: list[Any], frame: Frame) -> Any:
    from smln.space.points import on_points

    if (result := on_points(name, values, frame)) is not None:
        return result
    import shapely

    from smln.space import operations

    try:
        return (
            operations.holds(name, values[0], values[1], frame)
            if name in PREDICATES
            else getattr(operations, name)(*values, frame)
        )
    except shapely.errors.GEOSException as error:
        raise FunctionError("bad-shape", f"`{name}` cannot take these shapes: {error}") from None
