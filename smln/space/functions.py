"""The functions that `smln.space.signatures` leaves to Python, on whole Arrow columns. The last is the CRS."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import pyarrow
import shapely

from smln.engines.protocol import Engine
from smln.schema import BOOL, FLOAT, TEXT, Type
from smln.space.signatures import PREDICATES
from smln.space.values import from_shapes, to_shapes

_SHAPE = Type("geometry")


def _on_pair(function: Callable[..., Any], first: Any, second: Any, _: Any) -> Any:
    return pyarrow.array(function(to_shapes(first), to_shapes(second)))


def _parse(texts: Any, _: Any) -> Any:
    return from_shapes(shapely.from_wkt(texts.to_numpy(zero_copy_only=False), on_invalid="ignore"))


def define_spatial(engine: Engine) -> None:
    for name, result in {**dict.fromkeys(PREDICATES, BOOL), "distance": FLOAT}.items():
        engine.define_on_columns(
            f"$space_{name}", partial(_on_pair, getattr(shapely, name)), [_SHAPE, _SHAPE, TEXT], result
        )
    for name in ("parse", "geometry"):
        engine.define_on_columns(f"$space_{name}", _parse, [TEXT, TEXT], _SHAPE)
