"""Bodies and expressions as SQL, in DuckDB's dialect."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count

from smln.check import typed
from smln.check.typed import Apply, Bind, Body, Branch, Collect, Const, Exists, Expr, Maybe, Scan, Test, Var
from smln.limits import MAX_SQL_CHARACTERS
from smln.lower.core import Table
from smln.schema import INT, NULL, literal, quote


class TooLong(Exception):
    """An expression has outgrown `MAX_SQL_CHARACTERS`."""


class Select:
    """One SELECT. `variables` holds the SQL for each variable that is bound so far."""

    def __init__(self, tables: Mapping[str, Table], parent: Select | None = None) -> None:
        self._tables = tables
        self._aliases: Iterator[int] = parent._aliases if parent else count()
        self.variables: dict[str, str] = dict(parent.variables) if parent else {}
        self._sources: list[str] = []
        self._conditions: list[str] = []

    def matching(self, body: Body) -> Select:
        computed: list[tuple[str, Expr]] = []
        for item in body:
            match item:
                case Scan():
                    computed += self._scan(item)
                case Bind(each=False):
                    self.variables[item.variable.name] = self.expression(item.value)
                case Bind():
                    alias = self._alias()
                    self._join("CROSS JOIN", f"unnest({self.expression(item.value)}) AS {alias}(element)")
                    self.variables[item.variable.name] = f"{alias}.element"
                case Test():
                    self._conditions.append(self.expression(item.condition))
                case Maybe():
                    self._maybe(item.body)
        self._conditions += [f"{column} = {self.expression(value)}" for column, value in computed]
        return self

    def _alias(self) -> str:
        return f"t{next(self._aliases)}"

    def _join(self, kind: str, source: str) -> None:
        if not self._sources and kind != "CROSS JOIN":
            self._sources.append(f"(SELECT 1) AS {self._alias()}")
        self._sources.append(f"{kind} {source}" if self._sources else source)

    def _scan(self, scan: Scan) -> list[tuple[str, Expr]]:
        """Returns the columns that must equal something that may not be bound yet."""
        alias, computed = self._alias(), []
        self._join("CROSS JOIN", f"{quote(scan.relation)} AS {alias}")
        for column, argument in zip(self._tables[scan.relation].columns, scan.arguments, strict=True):
            cell = f"{alias}.{quote(column.name)}"
            if isinstance(argument, Var) and argument.name not in self.variables:
                self.variables[argument.name] = cell
            elif argument is not None:
                computed.append((cell, argument))
        return computed

    def _maybe(self, body: Body) -> None:
        inner = Select(self._tables, self).matching(body)
        new = {name: sql for name, sql in inner.variables.items() if name not in self.variables}
        plain = not any(isinstance(node, Bind | Maybe | Exists) for node in typed.walk(*body))
        if plain and len(inner._sources) == 1:
            self._join("LEFT JOIN", f"{inner._sources[0]} ON {' AND '.join(inner._conditions) or 'TRUE'}")
            self.variables |= new
        else:
            alias = self._alias()
            query = inner.query([f"{sql} AS c{index}" for index, sql in enumerate(new.values())])
            self._join("LEFT JOIN", f"LATERAL ({query}) AS {alias} ON TRUE")
            self.variables |= {name: f"{alias}.c{index}" for index, name in enumerate(new)}

    def expression(self, value: Expr) -> str:
        match value:
            case Var():
                return self.variables[value.name]
            case Const():
                typed_by_cast = value.type == INT or (value.value is None and value.type != NULL)
                return f"{literal(value.value)}::{value.type.sql}" if typed_by_cast else literal(value.value)
            case Exists():
                return f"EXISTS ({Select(self._tables, self).matching(value.body).query([])})"
            case Collect():
                inner = Select(self._tables, self).matching(value.body)
                member = inner.expression(value.value)
                return f"({inner.query([f'list(DISTINCT {member} ORDER BY {member})'])})"
            case Apply():
                arguments = [self.expression(argument) for argument in value.arguments]
                sql = value.sql.format(*arguments, all=", ".join(arguments))
                if len(sql) > MAX_SQL_CHARACTERS:
                    raise TooLong
                return sql

    def query(self, outputs: Sequence[str]) -> str:
        lines = [f"SELECT {', '.join(outputs) or '1'}"]
        lines += [f"FROM {' '.join(self._sources)}"] * bool(self._sources)
        lines += [f"WHERE {' AND '.join(self._conditions)}"] * bool(self._conditions)
        return " ".join(lines)


def branch_query(branch: Branch, names: Iterable[str], tables: Mapping[str, Table]) -> str:
    """A row for each match, with the branch's values under these names."""
    select = Select(tables).matching(branch.body)
    values = zip(branch.values, names, strict=False)
    return select.query([f"{select.expression(value)} AS {quote(name)}" for value, name in values])


def union(queries: Iterable[str]) -> str:
    return "\nUNION ALL\n".join(queries)


def listed(names: Iterable[str]) -> str:
    return ", ".join(map(quote, names))
