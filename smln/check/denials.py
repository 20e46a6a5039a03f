"""`deny`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from smln.check import typed
from smln.check.context import Context
from smln.check.scope import Scope
from smln.check.typed import Apply, Body, Const, Scan, Test, Var
from smln.check.typed_quality import Comparison, Denial, Dependency, QualityRule
from smln.errors import Origin
from smln.quality import Ref, Strength
from smln.schema import Column
from smln.syntax import ast


def check_denial(rule: ast.Denial, origin: Origin, strength: Strength, context: Context) -> list[QualityRule]:
    found: list[QualityRule] = []
    for alternative in rule.bodies:
        reported = len(context.diagnostics)
        body = Scope(context).body(alternative.items)
        for scan in typed.scans(*body):
            if context.relations[scan.relation].random or context.relations[scan.relation].repairs:
                hint = "`deny` names plain tables, and means their repaired rows; on `?` atoms write `@hard !(...)`"
                context.error("not-a-table", f"`deny` cannot read `{scan.relation}`", scan.span, hint=hint)
        if len(context.diagnostics) > reported:
            continue
        links = _links(body, context)
        if not any(argument for item in body if isinstance(item, Scan) for argument in item.arguments):
            message, hint = "`deny` needs an atom that tests a column", "write it like `deny Person(age: a), a < 0.`"
            context.error("not-a-table", message, alternative.span, hint=hint)
        else:
            found.append(_as_dependency(body, origin, strength, context) or Denial(origin, strength, body, links))
    return found


def _cells(body: Body, context: Context) -> list[tuple[Ref, typed.Expr]]:
    """The column and argument of each cell that the body mentions, under `!` and `EXISTS` too."""
    return [
        (Ref(scan.relation, column.name), argument)
        for scan in typed.scans(*body)
        for column, argument in zip(context.relations[scan.relation].columns, scan.arguments, strict=True)
        if argument is not None
    ]


def _links(body: Body, context: Context) -> tuple[tuple[Ref, ...], ...]:
    """Columns of one type that share a variable, or are compared directly, can lend each other values."""
    sharing: dict[object, list[Ref]] = defaultdict(list)
    for ref, argument in _cells(body, context):
        own = next(column.type for column in context.relations[ref.table].columns if column.name == ref.column)
        sharing[(argument.name, own) if isinstance(argument, Var) else ref].append(ref)
    links = list(map(tuple, sharing.values()))
    for test in (item.condition for item in body if isinstance(item, Test)):
        if isinstance(test, Apply) and test.name in ("=", "!=", "<", "<=", ">", ">="):
            links.append(tuple(r for a in test.arguments if isinstance(a, Var) for r in sharing[a.name, a.type]))
    return tuple(link for link in links if link)


def _compared(body: Body, places: Sequence[dict[Var, Ref]]) -> dict[str, list[tuple[Ref, Ref]]] | None:
    """The cells of the two rows that are equal, and those that differ. None if the body asks anything else."""
    left, right = places
    found = {"=": [(left[shared], right[shared]) for shared in left if shared in right], "!=": []}
    for item in (item for item in body if not isinstance(item, Scan)):
        match item:
            case Test(condition=Apply(name="=" | "!=" as operator, arguments=(Var() as a, Var() as b))):
                a, b = (a, b) if a in left else (b, a)
                if a not in left or a in right or b not in right or b in left:
                    return None
                found[operator].append((left[a], right[b]))
            case _:
                return None
    return found


def _as_dependency(body: Body, origin: Origin, strength: Strength, context: Context) -> Dependency | None:
    """Two rows that agree on some columns and differ on one are a broken `fd` or `md`, which has a linear form."""

    def column(ref: Ref) -> Column:
        return context.relations[ref.table].column(ref.column)

    rows = [_cells((item,), context) for item in body if isinstance(item, Scan)]
    places = [{value: ref for ref, value in row if isinstance(value, Var)} for row in rows]
    constants = [tuple((ref, v) for ref, v in row if isinstance(v, Const) and v.value is not None) for row in rows]
    is_plain = all(len(row) == len(own) + len(fixed) for row, own, fixed in zip(rows, places, constants, strict=True))
    if len(rows) != 2 or not is_plain or constants[0] != constants[1] or not (pairs := _compared(body, places)):
        return None
    keys, targets = list(dict.fromkeys(pairs["="])), list(dict.fromkeys(pairs["!="]))
    if any(a == b and not column(a).key for a, b in targets):  # rows that differ there have different keys anyway
        targets = [(a, b) for a, b in targets if a != b or not _is_whole_key(a, context)]
    alike = all((a == b or a.table != b.table) and column(a).type == column(b).type for a, b in keys + targets)
    if len(targets) != 1 or not alike or set(targets) & set(keys):
        return None
    return Dependency(origin, strength, tuple(Comparison(*each) for each in keys), tuple(targets), constants[0])


def _is_whole_key(ref: Ref, context: Context) -> bool:
    return [column.name for column in context.relations[ref.table].columns if column.key] == [ref.column]
