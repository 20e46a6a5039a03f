"""`deny`."""

from __future__ import annotations

from collections import defaultdict

from smln.check import typed
from smln.check.context import Context
from smln.check.scope import Scope
from smln.check.typed import Apply, Body, Const, Scan, Test, Var
from smln.check.typed_quality import Comparison, Denial, Dependency, QualityRule
from smln.errors import Origin
from smln.quality import Ref, Strength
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


def _as_dependency(body: Body, origin: Origin, strength: Strength, context: Context) -> Dependency | None:
    """Two rows of a table that agree on some columns and differ on one are a broken `fd`, which has a linear form."""
    match body:
        case (Scan() as one, Scan() as other, Test(condition=Apply(name="!=", arguments=(Var() as a, Var() as b)))):
            if one.relation != other.relation or a == b:
                return None
        case _:
            return None
    keys, targets, constants = [], [], []
    for column, left, right in zip(
        context.relations[one.relation].columns, one.arguments, other.arguments, strict=True
    ):
        ref = Ref(one.relation, column.name)
        if {left, right} == {a, b}:
            targets.append((ref, ref))
        elif left != right or left in (a, b):
            return None
        elif isinstance(left, Const) and left.value is not None:
            constants.append((ref, left))
        elif left is not None:
            keys.append((left, Comparison(ref, ref)))
    if len(targets) != 1 or len(dict(keys)) < len(keys) or any(not isinstance(key, Var) for key, _ in keys):
        return None
    return Dependency(origin, strength, tuple(each for _, each in keys), tuple(targets), tuple(constants))
