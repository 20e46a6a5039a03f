"""`fd`, `cfd`, `md`, `ind` and `normalize`."""

from __future__ import annotations

from collections.abc import Sequence

from smln.check import types
from smln.check.annotations import Annotations, misuse
from smln.check.context import Context
from smln.check.denials import check_denial
from smln.check.dirty_tables import row_expression
from smln.check.scope import Scope
from smln.check.typed import Const, Relation
from smln.check.typed_quality import Comparison, Dependency, Inclusion, Normalization, QualityRule
from smln.errors import Origin, did_you_mean
from smln.quality import Ref, Strength
from smln.schema import DATE, FLOAT, INT, LENGTH, NULL, TEXT, TIMESTAMP, Column
from smln.syntax import ast


class _Wrong(Exception):
    """The mistake is reported, and the rest of the rule cannot be checked."""


class _Checker:
    def __init__(self, origin: Origin, marks: Annotations, context: Context) -> None:
        self._origin, self._context = origin, context
        self.strength = Strength(hard="hard" in marks)
        if weight := marks.get("weight"):
            value = self._number(weight.arguments[0]) if len(weight.arguments) == 1 else None
            if value is None or value <= 0 or "hard" in marks:
                misuse(weight, context)
            self.strength = Strength(value)

    def _number(self, node: ast.Node) -> float | None:
        value = self._context.constants.get(node.text) if isinstance(node, ast.Name) else node
        number = value.value if isinstance(value, ast.Literal | Const) else None
        return float(number) if isinstance(number, int | float) and not isinstance(number, bool) else None

    def _wrong(self, code: str, message: str, node: ast.Node, hint: str) -> _Wrong:
        self._context.error(code, message, node.span, hint=hint)
        return _Wrong()

    def _table(self, name: ast.Name) -> Relation:
        if not (table := self._context.relation(name)):
            raise _Wrong
        if table.random or table.repairs:
            hint = f"derive a plain table from it, and put the rule on that: `Found(...) :- {table.name}(...).`"
            raise self._wrong("not-a-table", f"`{table.name}` is a result, not a table", name, hint)
        return table

    def _columns(self, table: Relation, names: Sequence[ast.Name], within: Sequence[ast.Name] = ()) -> list[Column]:
        """Only the names that `within` compares may be of shapes."""
        known = {column.name: column for column in table.columns}
        for name in names:
            if name.text not in known:
                hint = did_you_mean(name.text, known) or f"add it to the declaration of `{table.name}`"
                self._context.error(
                    "unknown-column", f"`{table.name}` has no column `{name.text}`", name.span, hint=hint
                )
            elif known[name.text].type.is_shape and not known[name.text].type.array:
                if not any(name is each for each in within):
                    hint = f"left of `->`, write it like `{name.text} within 500 m`"
                    raise self._wrong("type-mismatch", "a quality rule takes a shape only with `within`", name, hint)
            elif not known[name.text].type.is_comparable:
                raise self._wrong(
                    "type-mismatch", f"a quality rule cannot take {known[name.text].type}", name, "declare it as text"
                )
        if any(name.text not in known for name in names):
            raise _Wrong
        return [known[name.text] for name in names]

    def _constant(self, pattern: ast.Pattern, column: Column) -> Const:
        assert pattern.value
        given = Scope(self._context).expression(pattern.value)
        value = types.expect(given, column.type, f"column `{column.name}`", pattern.value.span, self._context)
        if value.type == NULL:
            raise _Wrong
        if not isinstance(value, Const) or value.value is None:
            raise self._wrong(
                "bad-pattern", "this is not a plain value", pattern.value, 'write it like `zip = "90001"`'
            )
        return value

    def _reach(self, pattern: ast.Pattern, column: Column) -> float:
        assert pattern.value
        if column.type.is_shape:
            return self._distance(pattern.value, column)
        reach = self._number(pattern.value)
        if column.type not in (INT, FLOAT, DATE, TIMESTAMP, NULL) or reach is None or reach < 0:
            hint = "write it like `year within 2`, on a number or, counting in days, a date"
            raise self._wrong("bad-pattern", f"`within` cannot take this on a column of {column.type}", pattern, hint)
        return reach

    def _distance(self, node: ast.Node, column: Column) -> float:
        value = Scope(self._context).expression(node)
        if value.type == NULL:
            raise _Wrong
        number = value.value if isinstance(value, Const) and types.is_measure(value.type) else None
        if not isinstance(number, int | float) or number < 0:
            raise self._wrong("bad-pattern", "this is not a plain length", node, "write it like `at within 500 m`")
        if (value.type == LENGTH) != bool(column.type.crs):
            types.mixed_lengths(node.span, self._context)
            raise _Wrong
        return float(number)

    def dependency(self, rule: ast.Dependency) -> list[QualityRule]:
        table = self._table(rule.table)
        patterns = (*rule.left, *rule.right)
        within = [pattern.name for pattern in rule.left if pattern.operator == "within"]
        columns = self._columns(table, [pattern.name for pattern in patterns], within)
        comparisons, targets = [], []
        constants: list[tuple[Ref, Const]] = []
        values: list[tuple[Ref, Const]] = []
        for index, (pattern, column) in enumerate(zip(patterns, columns, strict=True)):
            ref, is_left = Ref(table.name, column.name), index < len(rule.left)
            if pattern.operator == "=":
                (constants if is_left else values).append((ref, self._constant(pattern, column)))
            elif is_left and pattern.operator:
                comparisons.append(Comparison(ref, ref, "within", self._reach(pattern, column)))
            elif is_left:
                comparisons.append(Comparison(ref, ref))
            elif pattern.operator or Comparison(ref, ref) in comparisons:
                what = "`within` goes on the left" if pattern.operator else f"`{column.name}` is on both sides"
                raise self._wrong("bad-pattern", what, pattern, "list on the right the columns that must agree")
            else:
                targets.append((ref, ref))
        start = self._origin, self.strength, tuple(comparisons)
        agree = Dependency(*start, targets=tuple(dict.fromkeys(targets)), constants=tuple(constants))
        exact = tuple(Comparison(each.left, each.right) for each in comparisons)
        fixed = Dependency(self._origin, self.strength, exact, constants=tuple(constants), values=tuple(values))
        return [*[agree] * bool(targets), *[fixed] * bool(values)]

    def _paired(self, left: ast.Columns, right: ast.Columns, where: ast.Node) -> list[tuple[Ref, Ref]]:
        tables = self._table(left.table), self._table(right.table)
        within = (*left.names, *right.names) if isinstance(where, ast.Comparison) and where.operator == "within" else ()
        ours, theirs = self._columns(tables[0], left.names, within), self._columns(tables[1], right.names, within)
        if len(ours) != len(theirs):
            message = f"one side has {len(ours)} columns and the other {len(theirs)}"
            raise self._wrong("arity", message, where, "list the columns that correspond, in the same order")
        for one, other in zip(ours, theirs, strict=True):
            on_one_map = one.type.is_shape and other.type.is_shape and one.type.crs == other.type.crs
            if one.type != other.type and not on_one_map and NULL not in (one.type, other.type):
                message = f"`{one.name}` is {one.type}, but `{other.name}` is {other.type}"
                raise self._wrong("type-mismatch", message, where, "declare both with one type")
        return [(Ref(tables[0].name, a.name), Ref(tables[1].name, b.name)) for a, b in zip(ours, theirs, strict=True)]

    def _comparisons(self, node: ast.Comparison, first: ast.Comparison) -> list[Comparison]:
        if (node.left.table, node.right.table) != (first.left.table, first.right.table):
            hint = f"write `{first.left.table.text}[...]` on the left and `{first.right.table.text}[...]` on the right"
            raise self._wrong("bad-pattern", "an `md` compares the same two tables throughout", node, hint)
        pairs = self._paired(node.left, node.right, node)
        amount = self._number(node.amount) if node.amount else None
        if node.operator == "within":
            names = node.left.names
            for name, column in zip(names, self._columns(self._table(node.left.table), names, names), strict=True):
                amount = self._reach(ast.Pattern(node.span, name, "within", node.amount), column)
        elif node.amount and not (amount and 0 < amount <= 1):
            raise self._wrong("bad-pattern", "the floor of `~` is above 0 and at most 1", node.amount, "write `~(0.9)`")
        return [Comparison(left, right, node.operator, amount) for left, right in pairs]

    def matching(self, rule: ast.Matching) -> list[QualityRule]:
        first = rule.comparisons[0]
        comparisons = tuple(each for node in rule.comparisons for each in self._comparisons(node, first))
        if rule.same:
            self._check_same(rule.same, self._table(first.left.table), self._table(first.right.table))
            return [Dependency(self._origin, self.strength, comparisons, same=rule.same.text)]
        for node in (node for node in rule.targets if node.operator != "="):
            raise self._wrong("bad-pattern", "right of `->`, columns are made equal", node, "write `=`")
        targets = [(each.left, each.right) for node in rule.targets for each in self._comparisons(node, first)]
        return [Dependency(self._origin, self.strength, comparisons, tuple(targets))]

    def _check_same(self, name: ast.Name, left: Relation, right: Relation) -> None:
        if not (same := self._context.relation(name)):
            raise _Wrong
        keys = [[column.type for column in table.columns if column.key] for table in (left, right)]
        if not all(keys):
            hint = "put `@key` on the column that names a row"
            raise self._wrong("missing-key", f"`{(right if keys[0] else left).name}` has no key", name, hint)
        wanted = keys[0] + keys[1]
        if not same.random or same.categorical or [column.type for column in same.columns] != wanted:
            columns = ", ".join(f"{letter} {type_}" for letter, type_ in zip("abcdefgh", wanted, strict=False))
            message = f"`{same.name}` must be a Boolean `?` relation over the keys of the two rows"
            raise self._wrong("type-mismatch", message, name, f"declare it `{same.name}?({columns})`")
        if same.equivalence and left != right:
            hint = "leave out `@equivalence`, or put the rows of both tables in one"
            raise self._wrong("bad-equivalence", "an equivalence is over the keys of one table", name, hint)

    def inclusion(self, rule: ast.Inclusion) -> list[QualityRule]:
        return [Inclusion(self._origin, self.strength, tuple(self._paired(rule.left, rule.right, rule)))]

    def normalization(self, rule: ast.Normalization) -> list[QualityRule]:
        table, found = self._table(rule.columns.table), []
        for name, column in zip(rule.columns.names, self._columns(table, rule.columns.names), strict=True):
            if table.master or column.key or column.fixed:
                hint = "normalize it in a derived table, or remove `@master`, `@key` or `@fixed`"
                raise self._wrong("unchangeable", f"`{column.name}` is never changed", name, hint)
            value = row_expression(rule.value, table, column, self._context)
            value = types.as_text(value) if column.type == TEXT and not value.type.array else value
            value = types.expect(value, column.type, f"column `{column.name}`", rule.value.span, self._context)
            found.append(Normalization(self._origin, Ref(table.name, column.name), value))
        return list(found)


def check_quality(rule: ast.Quality, marks: Annotations, origin: Origin, context: Context) -> list[QualityRule]:
    checker = _Checker(origin, marks, context)
    try:
        match rule:
            case ast.Dependency():
                return checker.dependency(rule)
            case ast.Matching():
                return checker.matching(rule)
            case ast.Inclusion():
                return checker.inclusion(rule)
            case ast.Normalization():
                return checker.normalization(rule)
        assert isinstance(rule, ast.Denial)
        return check_denial(rule, origin, checker.strength, context)
    except _Wrong:
        return []


def check_one_normalization_each(rules: Sequence[QualityRule], context: Context) -> None:
    first: dict[Ref, Normalization] = {}
    for rule in rules:
        if isinstance(rule, Normalization) and (earlier := first.setdefault(rule.target, rule)) is not rule:
            message = f"`{rule.target.column}` is normalized twice, and rules have no order"
            context.error(
                "duplicate-name", message, rule.origin.span, earlier.origin.span, hint="nest one in the other"
            )
