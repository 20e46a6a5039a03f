"""Types and signatures, and how names and values are written in SQL."""

from __future__ import annotations

import datetime
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from smln.errors import Span

Value: TypeAlias = "bool | int | float | str | datetime.date | None"

_SQL_TYPES = {
    "bool": "BOOLEAN",
    "int": "BIGINT",
    "float": "DOUBLE",
    "text": "VARCHAR",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    "length": "DOUBLE",  # metres
}

SHAPES = ("point", "linestring", "polygon", "rectangle", "geometry")  # the last is any of the others
# A single point is its coordinates with an empty `shape`, so that SQL can work on it. Anything else is WKB in `shape`,
# with the centre of its bounding box in `x` and `y`. An empty shape is null.
GEOMETRY_SQL = "STRUCT(x DOUBLE, y DOUBLE, shape BLOB)"
UNPLACED = "*"  # the CRS of a shape that a rule spells out, which takes that of whatever it meets


@dataclass(frozen=True)
class Type:
    """A scalar type, or with `array` a list of it."""

    name: str
    array: bool = False
    crs: str | None = None  # of a shape, such as "EPSG:4326"; None if it is planar

    def __str__(self) -> str:
        return self.name + "[]" * self.array + (f" in {self.crs}" if self.crs not in (None, UNPLACED) else "")

    @property
    def is_shape(self) -> bool:
        return self.name in SHAPES

    @property
    def sql(self) -> str:
        return (GEOMETRY_SQL if self.is_shape else _SQL_TYPES[self.name]) + "[]" * self.array

    @property
    def is_comparable(self) -> bool:
        """Whether quality rules can take it."""
        return not self.array and not self.is_shape

    @property
    def element(self) -> Type:
        return Type(self.name, crs=self.crs)


BOOL, INT, FLOAT, TEXT, DATE, TIMESTAMP, LENGTH = map(Type, _SQL_TYPES)
NULL = Type("null")  # of the literal `null` and of anything already reported as wrong: it fits every type

TYPE_SPELLINGS = {
    spelling: scalar
    for scalar, spellings in {
        BOOL: "bool boolean",
        INT: "int bigint integer smallint int2 int4 int8 long",
        FLOAT: "float double real numeric decimal float4 float8",
        TEXT: "text varchar char string",
        DATE: "date",
        TIMESTAMP: "timestamp datetime",
        LENGTH: "length",
        **{Type(name): name for name in SHAPES},
    }.items()
    for spelling in spellings.split()
}


@dataclass(frozen=True)
class Column:
    name: str
    type: Type
    key: bool = False
    fixed: bool = False
    vocabulary: bool = False
    coordinates: tuple[str, str] | None = None  # the file's columns for x and y, by `@from`


@dataclass(frozen=True)
class UserFunction:
    """A function of the user's own. It returns one value of a type, or any number of rows."""

    name: str
    parameters: tuple[Column, ...]
    returns: tuple[Column, ...] | Type
    implementation: str | None  # None if the caller of `smln.run` supplies it
    protocol: Literal["python", "tsv", "tsj", "json"]
    folder: Path
    span: Span

    @property
    def sql_name(self) -> str:
        return f"user${self.name.encode().hex()}"  # SQL names ignore case, and a template gives braces a meaning


def quote(name: str) -> str:
    """A table or column name as an SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def literal(value: Value) -> str:
    """A value as an SQL expression."""
    match value:
        case None:
            return "NULL"
        case bool():
            return "TRUE" if value else "FALSE"
        case int():
            return str(value) if value >= 0 else f"({value})"
        case float():
            # Without an exponent SQL reads a decimal, whose arithmetic differs.
            text = repr(value) if "e" in repr(value) else f"{value!r}e0"
            return f"({text})" if math.copysign(1, value) < 0 else text
        case datetime.datetime():
            return f"TIMESTAMP '{value.isoformat(' ')}'"
        case datetime.date():
            return f"DATE '{value.isoformat()}'"
    return "'" + value.replace("'", "''") + "'"
