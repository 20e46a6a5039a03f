"""Sixteen numbers as one value in a kernel, which LLVM maps to the machine's vector registers.

A loop over a few dozen labels is too short for numba to vectorise well. Places count elements from the start of a
contiguous array, whatever its shape, and are not checked.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from smln.arrays import Floats

LANES = 16
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)
_SINGLES = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_INDEX = ir.IntType(32)
_LINE = 64  # bytes

# Kernels pass constants and narrow integers through this, or numba would compile the callee again for each.
integer = cast(Callable[[Any], int], np.int64)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES, _NARROW = _LanesType("Lanes"), _LanesType("NarrowLanes")
register_model(_LanesType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _DOUBLES if kind == _LANES else _SINGLES)
)


def padded(count: int) -> int:
    return -(-count // LANES) * LANES


def aligned(shape: tuple[int, ...], kind: type = np.float64) -> Floats:
    """An empty array whose lanes do not straddle cache lines, which would double the cost of reading them."""
    size = math.prod(shape) * np.dtype(kind).itemsize
    room = np.empty(size + _LINE, np.uint8)
    return np.ndarray(shape, kind, room, -room.__array_interface__["data"][0] % _LINE)


def _primitive(typer: Callable[..., Any]) -> Callable[..., Any]:
    return intrinsic(typer)  # type: ignore[no-any-return]


def _shuffled(builder: Any, value: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(value, value, ir.Constant(ir.VectorType(_INDEX, len(order)), order))


def _widened(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if isinstance(kind, _LanesType):
        return value
    number = context.cast(builder, value, kind, types.float64)
    return _shuffled(builder, builder.insert_element(_DOUBLES(None), number, _INDEX(0)), [0] * LANES)


def _lanewise(emit: Callable[..., Any], *kinds: Any) -> Any:
    """The signature and code of an operation on lanes. A plain number stands for itself in every lane."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return emit(builder, *(_widened(context, builder, *each) for each in zip(values, kinds, strict=True)))

    return (_NARROW if _NARROW in kinds else _LANES)(*kinds), generate


def _address(context: Any, builder: Any, kind: Any, array: Any, place: Any) -> Any:
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [place])
    return builder.bitcast(first, ir.VectorType(context.get_data_type(kind.dtype), LANES).as_pointer())


@_primitive
def load(_: Any, array: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        loaded = builder.load(_address(context, builder, array, *values), align=4)
        return loaded if array.dtype == types.float64 else builder.fpext(loaded, _DOUBLES)

    return (_LANES(array, types.intp), generate) if array.layout == "C" else None


@_primitive
def load_narrow(_: Any, array: Any, place: Any) -> Any:
    """Lanes that stay float32, and can only be added to each other and stored."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=4)

    return (_NARROW(array, types.intp), generate) if array.layout == "C" and array.dtype == types.float32 else None


@_primitive
def store(_: Any, array: Any, place: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        value = _widened(context, builder, values[2], lanes)
        if array.dtype == types.float32 and lanes != _NARROW:
            value = builder.fptrunc(value, _SINGLES)
        builder.store(value, _address(context, builder, array, *values[:2]), align=4)

    return (types.none(array, types.intp, lanes), generate) if array.layout == "C" else None


def _larger(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", one, other), one, other)


def _smaller(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", one, other), one, other)


def _fused(builder: Any, *values: Any) -> Any:
    kind = ir.FunctionType(_DOUBLES, [_DOUBLES] * 3)
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f64"), values)


def _exponential(builder: Any, power: Any) -> Any:
    """2^k times a Taylor series in what is left, good to 1e-8. Adding `shift` rounds k into the low bits."""

    def every(number: float) -> Any:
        return _DOUBLES([number] * LANES)

    shift = every(1.5 * 2**52 + 1023)
    rounded = _fused(builder, power, every(1.4426950408889634), shift)
    rest = _fused(builder, builder.fsub(rounded, shift), every(-0.6931471805599453), power)
    series = every(1 / 5040)
    for factorial in (720, 120, 24, 6, 2, 1, 1):
        series = _fused(builder, series, rest, every(1 / factorial))
    bits = builder.shl(builder.bitcast(rounded, _INTEGERS), _INTEGERS([52] * LANES))
    return builder.fmul(series, builder.bitcast(bits, _DOUBLES))


def _reduction(combine: Callable[..., Any]) -> Callable[..., Any]:
    def generate(_context: Any, builder: Any, _: Any, values: Any) -> Any:
        value, count = values[0], LANES
        while count := count // 2:
            halves = (_shuffled(builder, value, list(range(first, first + count))) for first in (0, count))
            value = combine(builder, *halves)
        return builder.extract_element(value, _INDEX(0))

    return _primitive(lambda _, lanes: (types.float64(_LANES), generate))


@_primitive
def place_of(_: Any, lanes: Any, number: Any) -> Any:
    """The first lane that holds the number, or LANES."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        equal = builder.fcmp_ordered("==", values[0], _widened(context, builder, values[1], number))
        return builder.zext(builder.cttz(builder.bitcast(equal, ir.IntType(LANES)), cgutils.false_bit), ir.IntType(64))

    return types.int64(_LANES, number), generate


def _define(operation: Any, emit: Callable[..., Any]) -> None:
    apply = _primitive(lambda _, one, other: _lanewise(emit, one, other))
    overload(operation)(
        lambda one, other: (lambda one, other: apply(one, other)) if isinstance(one, _LanesType) else None
    )


spread = _primitive(lambda _, number: _lanewise(lambda _, value: value, number))
larger = _primitive(lambda _, one, other: _lanewise(_larger, one, other))
smaller = _primitive(lambda _, one, other: _lanewise(_smaller, one, other))
multiply_add = _primitive(lambda _, one, other, added: _lanewise(_fused, one, other, added))
exp = _primitive(lambda _, power: _lanewise(_exponential, power))  # of powers within ±700
largest = _reduction(_larger)
total = _reduction(ir.IRBuilder.fadd)
_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
