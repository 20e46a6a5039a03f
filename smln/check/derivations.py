"""Facts, plain rules, evidence and calls of user functions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from smln.check import types
from smln.check.context import WRONG, Context
from smln.check.scope import Scope
from smln.check.typed import Branch, Derivation, Expr, Summary, Var
from smln.errors import Origin
from smln.functions import AGGREGATES
from smln.schema import BOOL, NULL, Column, Type
from smln.syntax import ast


def head_parts(rule: ast.Rule, context: Context) -> tuple[ast.Call, ast.Node | None] | None:
    """The atom and the label of a head that is no formula."""
    match ast.ungrouped(rule.head):
        case ast.Call() as atom:
            return atom, None
        case ast.Operation(operator="=", operands=(ast.Call() as atom, label)):
            return None if any(map(context.is_random_atom, ast.walk(label))) else (atom, label)
    return None


def plain_bodies(rule: ast.Rule | ast.CallRule) -> list[Sequence[ast.Node]]:
    """A fact has one empty body. A body of nothing but OPTIONALs is a full outer join, with a body for each."""
    bodies: list[Sequence[ast.Node]] = []
    for body in rule.bodies:
        optional = [item for item in body.items if isinstance(item, ast.Quantified) and item.quantifier == "OPTIONAL"]
        if len(optional) < max(2, len(body.items)):
            bodies.append(body.items)
            continue
        for index, first in enumerate(optional):
            unmatched = [ast.Operation(o.span, "!", (replace(o, quantifier="EXISTS"),)) for o in optional[:index]]
            bodies.append([first.conditions, *optional[:index], *optional[index + 1 :], *unmatched])
    return bodies or [()]


def _is_aggregate(node: ast.Node, context: Context) -> bool:
    name = node.name.text if isinstance(node, ast.Call) else ""
    return name.lower() in AGGREGATES and name not in context.functions


def _branches(rule: ast.Rule | ast.CallRule, terms: Sequence[ast.Node], context: Context) -> list[Branch]:
    branches = []
    for items in plain_bodies(rule):
        scope = Scope(context, of_rule=True)
        scope.body(items)
        values = tuple(map(scope.expression, terms))
        branches.append(Branch(tuple(scope.items), values))
    return branches


def alike(columns: Sequence[Sequence[Expr]], terms: Sequence[ast.Node], context: Context) -> list[tuple[Expr, ...]]:
    """What each body gives for the same terms, with one type for each term."""
    settled = []
    for index, term in enumerate(terms):
        values = [row[index] for row in columns]
        same = types.unified(values)
        if same is None:
            message = f"the bodies give this {' and '.join(dict.fromkeys(str(value.type) for value in values))}"
            context.error("type-mismatch", message, term.span, hint="convert them to one type with `::`")
        settled.append(same or [WRONG] * len(values))
    return [tuple(values[row] for values in settled) for row in range(len(columns))]


def _summarised(
    rule: ast.Rule | ast.CallRule, terms: Sequence[ast.Node], context: Context
) -> tuple[list[Branch], Summary]:
    groups = [term for term in terms if not any(_is_aggregate(node, context) for node in ast.walk(term))]
    inner: list[ast.Node] = list(groups)
    calls: list[tuple[ast.Call, range]] = []

    def lifted(node: ast.Node) -> ast.Node:
        if node in groups:
            return ast.Name(node.span, f"${groups.index(node)}")
        if isinstance(node, ast.Call) and _is_aggregate(node, context):
            arguments = [value for value in ast.operands(node) if not isinstance(value, ast.Wildcard)]
            calls.append((node, range(len(inner), len(inner) + len(arguments))))
            inner.extend(arguments)
            return ast.Name(node.span, f"$a{len(calls)}")
        if isinstance(node, ast.Name) and node.text not in context.constants:
            hint = "make it a term of the head too, or move it inside the aggregate"
            context.error("ungrouped-variable", f"`{node.text}` has many values in a group", node.span, hint=hint)
            return ast.Literal(node.span, None)
        return ast.with_operands(node, lifted)

    outer = [lifted(term) for term in terms]
    branches = _branches(rule, inner, context)
    values = alike([branch.values for branch in branches], inner, context)
    scope = Scope(context)
    scope.bound = {f"${index}": Var(f"${index}", value.type) for index, value in enumerate(values[0])}
    for number, (call, positions) in enumerate(calls, 1):
        arguments = [scope.bound[f"${position}"] for position in positions]
        scope.macros[f"$a{number}"] = types.apply(AGGREGATES[call.name.text.lower()], arguments, call.span, context)
    summary = Summary(len(groups), tuple(map(scope.expression, outer)))
    if scope.items:
        hint = "unnest in a rule of its own"
        context.error("misplaced-aggregate", "an aggregate cannot be unnested in place", rule.span, hint=hint)
    return [Branch(branch.body, row) for branch, row in zip(branches, values, strict=True)], summary


def _derivation(
    rule: ast.Rule | ast.CallRule,
    origin: Origin,
    relation: str,
    terms: Sequence[ast.Node],
    places: Sequence[tuple[Type, str]],
    context: Context,
) -> Derivation:
    def fitted(values: Sequence[Expr]) -> tuple[Expr, ...]:
        rows = zip(values, places, terms, strict=True)
        return tuple(types.expect(value, type_, place, term.span, context) for value, (type_, place), term in rows)

    if any(_is_aggregate(node, context) for term in terms for node in ast.walk(term)):
        branches, summary = _summarised(rule, terms, context)
        summary = Summary(summary.groups, fitted(summary.values))
        return Derivation(origin, relation, tuple(branches), summary, distinct=rule.distinct)
    branches = [Branch(branch.body, fitted(branch.values)) for branch in _branches(rule, terms, context)]
    return Derivation(origin, relation, tuple(branches), distinct=rule.distinct)


def _places(owner: str, columns: Sequence[Column]) -> list[tuple[Type, str]]:
    return [(column.type, f"column `{column.name}` of `{owner}`") for column in columns]


def check_derivation(
    rule: ast.Rule, atom: ast.Call, label: ast.Node | None, origin: Origin, context: Context, *, fit: bool = True
) -> Derivation | None:
    """Without `fit`, the values keep their own types, from which those of an undeclared relation are inferred."""
    relation = context.relation(atom.name)
    terms = context.arrange(atom, relation) if relation else None
    if not (relation and terms):
        _branches(rule, [], context)
        return None
    for index, (column, term) in enumerate(zip(relation.columns, terms, strict=True)):
        if isinstance(term, ast.Wildcard):
            message = f"column `{column.name}` of `{relation.name}` needs a value"
            context.error("not-a-value", message, term.span, hint="give it a variable, a value or `null`")
            terms[index] = ast.Literal(term.span, None)
    places = [(type_ if fit else NULL, place) for type_, place in _places(relation.name, relation.columns)]
    if label and not relation.random:
        hint = f"declare it `{relation.name}?(...)`"
        context.error("not-random", f"only a `?` relation takes a label, not `{relation.name}`", label.span, hint=hint)
    elif label:
        terms, places = [*terms, label], [*places, (BOOL, "a label")]
    elif relation.random and not rule.bodies:
        hint = "add `= true`, `= false`, or `= null` for unknown; a weighted rule starts with `@weight(...)`"
        context.error("missing-label", f"a fact of `{relation.name}` needs a label", atom.span, hint=hint)
    return replace(_derivation(rule, origin, relation.name, terms, places, context), labelled=bool(label))


def check_call(rule: ast.CallRule, origin: Origin, context: Context) -> Derivation | None:
    name, terms = rule.call.name.text, list(ast.operands(rule.call))
    function, relation = context.functions.get(name), context.relation(rule.target)
    if not function:
        if name not in context.broken:
            hint = f"declare it: `function {name} over (...) returns (...) implementation ...`"
            context.error("unknown-function", f"there is no function `{name}`", rule.call.name.span, hint=hint)
    elif isinstance(function.returns, Type):
        hint = "use it in the head or body of a plain rule"
        context.error("wrong-function-kind", f"`{name}` returns a value, not rows", rule.call.span, hint=hint)
    elif len(terms) != len(function.parameters):
        hint = f"it is `{name}({', '.join(column.name for column in function.parameters)})`"
        context.error("arity", f"`{name}` does not take {len(terms)} arguments", rule.call.span, hint=hint)
    elif relation:
        given, wanted = [column.type for column in function.returns], [column.type for column in relation.columns]
        labelled = relation.random and len(given) > len(wanted)
        wanted += [BOOL] * labelled
        if len(given) != len(wanted) or not all(map(types.widens, given, wanted)):
            message = f"`{name}` returns ({', '.join(map(str, given))}), which are not rows of `{relation.name}`"
            context.error("type-mismatch", message, rule.call.span, hint=f"write `returns rows like {relation.name}`")
        derivation = _derivation(rule, origin, relation.name, terms, _places(name, function.parameters), context)
        return replace(derivation, function=function, labelled=labelled)
    return None


def result_types(derivation: Derivation) -> list[Sequence[Type]]:
    """The types of the rows that each body gives."""
    if derivation.function and not isinstance(derivation.function.returns, Type):
        return [[column.type for column in derivation.function.returns]]
    rows: Sequence[Branch | Summary] = [derivation.summary] if derivation.summary else derivation.branches
    return [[value.type for value in row.values] for row in rows]
