"""Calls of spatial functions: one CRS for all the arguments, lengths that suit it, and tests that can hold."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from smln.check import types
from smln.check.context import WRONG, Context
from smln.check.typed import Apply, Const, Expr
from smln.errors import Span
from smln.schema import FLOAT, LENGTH, NULL, TEXT, UNPLACED, Type, literal
from smln.signatures import Signature
from smln.space.frames import LONGITUDE_LATITUDE, frame
from smln.space.signatures import FROM_FILE, FROM_TEXT, HOLD, SPATIAL

_DIMENSIONS = {"point": 0, "linestring": 1, "polygon": 2, "rectangle": 2}
_WKT = re.compile(r"\s*(?:MULTI)?(POINT|LINESTRING|POLYGON|GEOMETRYCOLLECTION)\b[ZM\s]*(\(|EMPTY\b)", re.IGNORECASE)


def _in_frame(type_: Type, crs: str | None) -> Type:
    if type_.is_shape:
        return replace(type_, crs=crs)
    return FLOAT if type_ == LENGTH and crs in (None, UNPLACED) else type_


def spatial_call(
    signature: Signature, arguments: Sequence[Expr], span: Span, context: Context, outer: str | None = UNPLACED
) -> Expr:
    """`outer` is the CRS of the call around this one, if this one is spelled out."""
    if any(argument.type == NULL for argument in arguments):
        return WRONG
    given = [each.type.crs for each in arguments if each.type.is_shape and not _is_spelled_out(each)]
    systems = [each for each in given if each != UNPLACED]
    if None in systems and any(systems):
        message, hint = "one of these shapes has a `@crs` and another has none", "give both columns a `@crs`"
        return context.error("mixed-crs", message, span, hint=hint)
    crs = systems[0] if systems else _implied(signature, arguments) if outer == UNPLACED else outer
    arguments = [_spelled_in(crs, each, span, context) if _is_spelled_out(each) else each for each in arguments]
    if any(argument.type == NULL for argument in arguments):
        return WRONG
    parameters = tuple(_in_frame(type_, crs) for type_ in signature.parameters)
    for declared, wanted, argument in zip(signature.parameters, parameters, arguments, strict=False):
        if declared == LENGTH and not types.converted(argument, wanted) and types.is_measure(argument.type):
            return types.mixed_lengths(span, context)
    fitted = replace(
        signature, parameters=parameters, result=_in_frame(signature.result, crs), sql=_sql(signature, crs)
    )
    call = types.apply([fitted], arguments, span, context)
    if not isinstance(call, Apply):
        return call
    _check_possible(call, span, context)
    if call.name == "geometry":
        return _spelled_out(call, span)
    call = _holding_constants(call)
    kinds = {argument.type.name.replace("rectangle", "polygon") for argument in call.arguments}
    if call.name == "difference" or (call.name == "union" and len(kinds) == 1):
        return replace(call, type=replace(call.type, name=call.arguments[0].type.name.replace("rectangle", "polygon")))
    return call


def _is_spelled_out(value: Expr) -> bool:
    return value.type.is_shape and _is_constant(value)


def _implied(signature: Signature, arguments: Sequence[Expr]) -> str | None:
    """With no column to go by, a length with a unit means longitude and latitude, and a bare one the plane."""
    for declared, argument in zip(signature.parameters, arguments, strict=False):
        if declared == LENGTH:
            return LONGITUDE_LATITUDE if argument.type == LENGTH else None
    return next((each.type.crs for each in arguments if each.type.is_shape and each.type.crs != UNPLACED), UNPLACED)


def _spelled_in(crs: str | None, value: Expr, span: Span, context: Context) -> Expr:
    """A constant shape, worked out afresh in the CRS that it meets."""
    if not isinstance(value, Apply) or value.type.crs == crs:
        return value
    if value.name in ("::", "transform") and value.arguments[0].type.is_shape:
        return _spelled_in(crs, value.arguments[0], span, context)
    if value.name in ("::", "file", "point"):
        return replace(value, type=replace(value.type, crs=UNPLACED))
    if value.name in SPATIAL:
        return spatial_call(SPATIAL[value.name][0], value.arguments, span, context, crs)
    return value


def _sql(signature: Signature, crs: str | None) -> str:
    found = frame(crs) if crs and crs != UNPLACED else None
    metres = "NULL" if found and found.is_geographic else literal(found.metres if found else 1.0)
    return signature.sql.replace("{crs}", types.crs_sql(crs)).replace("{metres}", metres)


def _holding_constants(call: Apply) -> Apply:
    """A constant shape goes to Python once, and not with each row."""
    is_held = [each.type.is_shape and each.type.name != "point" and _is_constant(each) for each in call.arguments]
    if "{all}" not in call.sql or not any(is_held):
        return call
    each = [HOLD.replace("{0}", f"{{{i}}}") if held else f"{{{i}}}" for i, held in enumerate(is_held)]
    return replace(call, sql=call.sql.replace("{all}", ", ".join(each)))


def _is_constant(value: Expr) -> bool:
    if isinstance(value, Apply):
        return "user$" not in value.sql and all(map(_is_constant, value.arguments))
    return isinstance(value, Const)


def _spelled_out(call: Apply, span: Span) -> Apply:
    """Both WKT and a path become a `file`, whose second argument is the CRS that it turns out to be wanted in."""
    text = call.arguments[0]
    value = text.value if isinstance(text, Const) else None
    found = _WKT.match(value) if isinstance(value, str) else None
    if isinstance(value, str) and not found:
        path = Const(str(Path(span.source.name).parent / Path(value).expanduser()), TEXT)
        return Apply("file", FROM_FILE, (path, Const("", TEXT)), call.type)
    kind = found[1].lower().removesuffix("collection") if found else "geometry"
    return Apply("file", FROM_TEXT, (text, Const("", TEXT)), replace(call.type, name=kind))


def _check_possible(call: Apply, span: Span, context: Context) -> None:
    if call.name not in ("within", "contains", "covers", "overlaps", "equals", "touches", "crosses"):
        return
    first, second = (argument.type.name for argument in call.arguments)
    if first not in _DIMENSIONS or second not in _DIMENSIONS:
        return
    one, other = _DIMENSIONS[first], _DIMENSIONS[second]
    if one > other if call.name == "within" else one < other and call.name in ("contains", "covers"):
        hint = f"swap the arguments: `{call.name}(a, b)` asks whether a {'is within' if one > other else call.name} b"
    elif (
        (call.name in ("overlaps", "equals") and one != other)
        or (call.name == "touches" and one == other == 0)
        or (call.name == "crosses" and one == other != 1)
    ):
        hint = "`intersects` asks whether they share any point"
    else:
        return
    context.error("impossible-test", f"`{call.name}` never holds for a {first} and a {second}", span, hint=hint)
