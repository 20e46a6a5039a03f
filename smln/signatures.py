"""The types and SQL of a function."""

from __future__ import annotations

from dataclasses import dataclass

from smln.schema import Type


@dataclass(frozen=True)
class Signature:
    """In `sql`, `{0}` is the first argument and `{all}` is all of them. A variadic one repeats its last parameter.

    The types `T` and `U` each stand for one type throughout a signature.
    """

    name: str
    parameters: tuple[Type, ...]
    result: Type
    sql: str
    doc: str = ""
    variadic: bool = False

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.parameters))}{', ...' * self.variadic}) -> {self.result}"


def _type(word: str) -> Type:
    return Type(word.removesuffix("[]"), word.endswith("[]"))


def table(*rows: tuple[str, str, str]) -> dict[str, tuple[Signature, ...]]:
    """`N` is short for one signature on int and one on float."""
    found: dict[str, tuple[Signature, ...]] = {}
    for heading, sql, doc in rows:
        name, _, types = heading.partition("(")
        for spelled in dict.fromkeys([types.replace("N", "int"), types.replace("N", "float")]):
            listed, _, result = spelled.partition(") ")
            parameters = tuple(map(_type, listed.replace("...", "").split()))
            signature = Signature(name, parameters, _type(result), sql, doc, "..." in listed)
            found[name] = (*found.get(name, ()), signature)
    return found
