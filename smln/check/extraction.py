"""`extract` and its annotations."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from smln.check import types
from smln.check.annotations import Annotations, misuse, options_of
from smln.check.context import Context
from smln.check.declarations import add_relation, folder_of
from smln.check.typed import Const, Derivation, Relation
from smln.check.typed_extraction import Extraction
from smln.errors import Origin, did_you_mean
from smln.limits import MAX_PARSES
from smln.schema import FLOAT, INT, TEXT, Column, Type
from smln.syntax import ast

_PLACE = (Column("start", INT), Column("end", INT))
_LABEL = (Column("label", TEXT), Column("probability", FLOAT))
BY_PRODUCTS = {"tokens": (*_PLACE, Column("token", TEXT), *_LABEL), "spans": (Column("rank", INT), *_PLACE, *_LABEL)}


def _keys(relation: Relation) -> list[Column]:
    return [Column(column.name, column.type) for column in relation.columns if column.key]


def declare_by_products(statement: ast.Statement, rule: ast.Extract, context: Context) -> None:
    """`@tokens` and `@spans` name relations of their own, which rules can read."""
    target = context.relations.get(rule.target.text)
    for mark in statement.annotations:
        if target and mark.name in BY_PRODUCTS and mark.arguments and isinstance(name := mark.arguments[0], ast.Name):
            columns = (*_keys(target), *BY_PRODUCTS[mark.name])
            made = Relation(name.text, columns, name.span, output=mark.name == "tokens", parsed_as=target.name)
            add_relation(made, context)


class _Marks:
    def __init__(self, marks: Annotations, target: Relation, context: Context) -> None:
        self._marks, self._context, self._target = marks, context, target
        self._key_types = [column.type for column in _keys(target)]
        self.labels = tuple(column.name for column in target.columns if not column.key)

    def _arguments(self, mark: str) -> Sequence[ast.Node]:
        return self._marks[mark].arguments if mark in self._marks else ()

    def _table(self, node: ast.Node, mark: str) -> Relation | None:
        if not isinstance(node, ast.Name):
            misuse(self._marks[mark], self._context)
        elif (table := self._context.relation(node)) and table.random:
            hint = f"derive a plain table from it: `Known(...) :- {table.name}(...).`"
            self._context.error("not-a-table", f"`{table.name}` is a result, not a table", node.span, hint=hint)
        elif table:
            return table
        return None

    def _holds(self, table: Relation, wanted: list[Type]) -> bool:
        return len(table.columns) == len(wanted) and all(map(types.widens, (c.type for c in table.columns), wanted))

    def _misshapen(self, table: Relation, node: ast.Node, wanted: str) -> None:
        message = f"`{table.name}` does not have the columns that are needed here"
        self._context.error("type-mismatch", message, node.span, hint=f"give it {wanted}")

    def spans(self, mark: str, last: str) -> str | None:
        for node in self._arguments(mark):
            if (table := self._table(node, mark)) and self._holds(table, [*self._key_types, INT, INT, TEXT]):
                return table.name
            if table:
                self._misshapen(table, node, f"the key, `start int`, `end int` and `{last} text`")
        return None

    def examples(self) -> tuple[tuple[str, ...], tuple[str, ...], tuple[Path, ...]]:
        spans, fields, files = [], [], []
        for node in self._arguments("examples"):
            if isinstance(node, ast.Literal) and isinstance(node.value, str):
                files.append(folder_of(node.span) / Path(node.value).expanduser())
            elif not (table := self._table(node, "examples")):
                continue
            elif self._holds(table, [*self._key_types, INT, INT, TEXT]):
                spans.append(table.name)
            elif set(table.names) <= set(self._target.names) and self._holds_fields(table):
                fields.append(table.name)
            else:
                self._misshapen(table, node, f"the key, start, end and label, or the columns of `{self._target.name}`")
        return tuple(spans), tuple(fields), tuple(files)

    def _holds_fields(self, table: Relation) -> bool:
        same = all(types.widens(column.type, self._target.column(column.name).type) for column in table.columns)
        return same and {column.name for column in _keys(self._target)} < set(table.names)

    def number(self, mark: str, most: float) -> int | float | None:
        for node in self._arguments(mark):
            given = self._context.constants.get(node.text) if isinstance(node, ast.Name) else node
            value = given.value if isinstance(given, ast.Literal | Const) else None
            if (type(value) is int and 1 <= value <= most) or (
                type(value) is float and mark == "top" and 0 < value < 1
            ):
                return value
            message = f"`@{mark}` takes a whole number from 1 to {most:,}" + ", or a share below 1" * (mark == "top")
            self._context.error("annotation-arguments", message, node.span)
        return None

    def once(self) -> tuple[str, ...]:
        names = [node.span.text.strip("`") for node in self._arguments("once")]
        for name, node in zip(names, self._arguments("once"), strict=True):
            if name not in self.labels:
                message = f"`{self._target.name}` has no field `{name}`"
                self._context.error("unknown-column", message, node.span, hint=did_you_mean(name, self.labels))
        return tuple(names)

    def lexicons(self) -> dict[str, str]:
        found = {}
        mark = self._marks.get("lexicon")
        for label, node in options_of(mark.arguments, self.labels, mark, self._context).items() if mark else ():
            if (table := self._table(node, "lexicon")) and self._holds(table, [TEXT]):
                found[label] = table.name
            elif table:
                self._misshapen(table, node, "one column of text")
        return found

    def by_product(self, mark: str) -> str | None:
        for node in self._arguments(mark):
            if isinstance(node, ast.Name):
                return node.text
            misuse(self._marks[mark], self._context)
        return None


def _source_keys(rule: ast.Extract, target: Relation, source: Relation, context: Context) -> tuple[str, ...] | None:
    """The source's own key, or else its columns with the names of the target's."""
    keys = _keys(target)
    own = _keys(source) or [source.column(key.name) for key in keys if key.name in source.names]
    added = {column.name for column in BY_PRODUCTS["spans"]}
    if not target.categorical or any(column.type != TEXT for column in target.columns if not column.key):
        hint = f"declare it like `{target.name}?(@key id int, house text, street text)`"
        context.error(
            "bad-extract", f"`{target.name}` needs a `?`, a key, and fields of text", rule.target.span, hint=hint
        )
    elif clash := [c.name for c in target.columns if c.name.casefold() in (added if c.key else {"rank"})]:
        message = f"the results of `extract` have their own column `{clash[0]}`"
        context.error("reserved-name", message, target.span, hint="rename this column")
    elif source.random or [column.type for column in own] != [column.type for column in keys]:
        message = f"`{source.name}` must be a plain table with the key of `{target.name}`"
        context.error("bad-extract", message, rule.source.span, hint="give both the same `@key` columns")
    elif rule.column.text not in source.names or source.column(rule.column.text).type != TEXT:
        near = did_you_mean(rule.column.text, (column.name for column in source.columns if column.type == TEXT))
        message = f"`{source.name}` has no column of text `{rule.column.text}`"
        context.error("unknown-column", message, rule.column.span, hint=near)
    else:
        return tuple(column.name for column in own)
    return None


def check_extract(rule: ast.Extract, marks: Annotations, origin: Origin, context: Context) -> Extraction | None:
    target, source = context.relation(rule.target), context.relation(rule.source)
    if not (target and source and (keys := _source_keys(rule, target, source, context))):
        return None
    given = _Marks(marks, target, context)
    longest = given.number("max_length", 1000)
    context.relations[target.name] = replace(target, extracted=True)
    return Extraction(
        origin,
        target.name,
        given.labels,
        source.name,
        keys,
        rule.column.text,
        *given.examples(),
        top=given.number("top", MAX_PARSES) or 1,
        once=given.once(),
        lexicons=given.lexicons(),
        max_length=int(longest) if longest else None,
        pinned=given.spans("pinned", "label"),
        features=given.spans("features", "name"),
        tokens=given.by_product("tokens"),
        spans=given.by_product("spans"),
    )


def check_one_source_each(
    extractions: Sequence[Extraction], derivations: Sequence[Derivation], context: Context
) -> None:
    made: dict[str, Origin] = {}
    rules = [(name, each.origin) for each in extractions for name in (each.target, *each.by_products)]
    for name, origin in rules:
        made.setdefault(name, origin)
    for name, origin in [*rules, *((each.relation, each.origin) for each in derivations)]:
        if made.get(name, origin) != origin:
            hint = "give it right answers with `@examples` or `@pinned`, and preferences with `@weight`"
            message = f"the rows of `{name}` come from its `extract` alone"
            context.error("bad-extract", message, origin.span, made[name].span, hint=hint)
