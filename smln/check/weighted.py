"""Weighted and hard rules."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice

from smln.check import typed, types
from smln.check.annotations import Annotations
from smln.check.context import Context
from smln.check.derivations import alike, plain_bodies
from smln.check.scope import Scope
from smln.check.typed import Apply, Bind, Expr, HeadAtom, Item, Scan, Test, Var, WeightedBranch, WeightedRule
from smln.errors import Origin
from smln.formula import Connective, Formula, cases
from smln.limits import MAX_FORMULA_CASES
from smln.schema import FLOAT, INT
from smln.syntax import ast

_CONNECTIVES = {"!": "not", "^": "and", ",": "and", "v": "or", "=": "equal"}


@dataclass(frozen=True)
class _Atom:
    call: ast.Call
    arguments: Sequence[ast.Node]
    premises: tuple[int, ...]
    within: Sequence[ast.Node] | None


class _Head:
    """Reads a head as a formula over numbered atoms."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.atoms: list[_Atom] = []
        self.wrong = False

    def formula(self, node: ast.Node, premises: tuple[int, ...] = ()) -> Formula:
        match node:
            case ast.Group():
                return self.formula(node.inner, premises)
            case ast.Operation(operator="=>"):
                first = len(self.atoms)
                condition = Connective("not", (self.formula(node.operands[0], premises),))
                premises += tuple(range(first, len(self.atoms)))
                return Connective("or", (condition, self.formula(node.operands[1], premises)))
            case ast.Operation(operator=operator) if operator in _CONNECTIVES:
                parts = tuple(self.formula(part, premises) for part in _chain(node))
                return Connective(_CONNECTIVES[operator], parts)  # type: ignore[arg-type]
            case ast.Call():
                return self._atom(node, premises, None)
            case ast.Quantified(quantifier="EXISTS"):
                return Connective("or", tuple(map(self._exists, node.conditions.alternatives)))
        hint = "move conditions to the body; a rule that gives evidence has no weight"
        return self._mistake("not-an-atom", "a weighted rule's head holds only atoms of `?` relations", node, hint)

    def _mistake(self, code: str, message: str, node: ast.Node, hint: str) -> int:
        self._context.error(code, message, node.span, hint=hint)
        self.wrong = True
        return 0

    def _exists(self, body: ast.Body) -> int:
        random = [item for item in body.items if self._context.is_random_atom(item)]
        if len(random) != 1 or not isinstance(atom := random[0], ast.Call):
            hint = "write `EXISTS[Atom(x, _)]`, with any plain atoms and conditions after it"
            return self._mistake("not-an-atom", "`EXISTS` in a head holds one atom of a `?` relation", body, hint)
        return self._atom(atom, (), [item for item in body.items if item is not atom])

    def _atom(self, call: ast.Call, premises: tuple[int, ...], within: Sequence[ast.Node] | None) -> int:
        relation = self._context.relation(call.name)
        if relation and not relation.random:
            hint = f"move this atom to the body, or declare it `{relation.name}?(...)`"
            return self._mistake("not-random", f"`{relation.name}` is not a `?` relation", call, hint)
        if arguments := self._context.arrange(call, relation) if relation else None:
            self.atoms.append(_Atom(call, arguments, premises, within))
        self.wrong |= not arguments
        return len(self.atoms) - 1


def _chain(node: ast.Operation) -> list[ast.Node]:
    """`A = B = C` as its three parts."""
    first, *rest = node.operands
    same = isinstance(first, ast.Operation) and _CONNECTIVES.get(first.operator) == _CONNECTIVES[node.operator]
    return [*_chain(first), *rest] if rest and same and isinstance(first, ast.Operation) else [first, *rest]


def _split(items: Sequence[Item], from_head: set[str]) -> tuple[list[Item], list[Item]]:
    """The items that need no variable from the head, and the rest."""
    given: list[Item] = []
    after: list[Item] = []
    late = set(from_head)
    for item in items:
        chooses = isinstance(item, Test) and isinstance(item.condition, Apply) and item.condition.name == "nearest"
        if typed.variables(item) & late or (chooses and any(isinstance(each, Test) for each in after)):
            after.append(item)
            late |= {item.variable.name} if isinstance(item, Bind) else set()
        else:
            given.append(item)
    return given, after


def _head_atom(atom: _Atom, scope: Scope) -> HeadAtom:
    relation = scope.context.relations[atom.call.name.text]
    if atom.within is not None:
        inner = Scope(scope.context, scope)
        scan = Scan(relation.name, inner.pattern(relation, atom.arguments), atom.call.span)
        return HeadAtom(scan, within=inner.body(atom.within))
    values: list[Expr | None] = []
    for column, identifying, node in zip(relation.columns, relation.identifying, atom.arguments, strict=True):
        if isinstance(node, ast.Wildcard):
            values.append(scope.fresh(column.type) if identifying else None)
        else:
            place = f"column `{column.name}` of `{relation.name}`"
            values.append(types.expect(scope.expression(node), column.type, place, node.span, scope.context))
    return HeadAtom(Scan(relation.name, tuple(values), atom.call.span), atom.premises)


def _branch(
    items: Sequence[ast.Node], head: _Head, keys: Sequence[ast.Node], feature: ast.Node | None, context: Context
) -> WeightedBranch:
    scope = Scope(context, of_rule=True)
    waiting = scope.bind(items)
    from_body = set(scope.bound)
    for atom in (atom for atom in head.atoms if atom.within is None):
        for column, node in zip(context.relations[atom.call.name.text].columns, atom.arguments, strict=True):
            if isinstance(node, ast.Name) and scope.is_free(node):
                scope.bound[node.text] = Var(node.text, column.type)
    from_head = scope.bound.keys() - from_body
    scope.test(scope.bind(waiting))
    atoms = tuple(_head_atom(atom, scope) for atom in head.atoms)
    key_values = tuple(map(scope.expression, keys))
    value = (
        types.expect(scope.expression(feature), FLOAT, "`@feature_value`", feature.span, context) if feature else None
    )
    given, after = _split(scope.items, from_head)
    return WeightedBranch(tuple(given), atoms, tuple(after), key_values, value)


def _weight(marks: Annotations, context: Context) -> tuple[Expr | None, Sequence[ast.Node]]:
    """The fixed weight, or else the keys of the learned ones."""
    arguments = marks["weight"].arguments if "weight" in marks else ()
    if "hard" in marks and (other := marks.get("weight") or marks.get("feature_value")):
        context.error("hard-with-weight", f"a hard rule has no `@{other.name}`", other.span, hint="keep one of the two")
    keys = [node for node in arguments if any(name.text not in context.constants for name in ast.mentions(node))]
    if keys or len(arguments) != 1 or isinstance(arguments[0], ast.Unknown):
        return None, [node for node in arguments if not isinstance(node, ast.Unknown)]
    value = Scope(context).expression(arguments[0])
    if value.type in (INT, FLOAT):
        return types.converted(value, FLOAT), ()
    return None, ()  # DDlog's `@weight("?")`


def check_weighted(rule: ast.Rule, marks: Annotations, origin: Origin, context: Context) -> WeightedRule | None:
    head = _Head(context)
    formula = head.formula(rule.head)
    weight, keys = _weight(marks, context)
    if head.wrong:
        for items in plain_bodies(rule):
            scope = Scope(context, of_rule=True)
            waiting = scope.bind(items)
            scope.assume_bound(rule.head)
            scope.test(scope.bind(waiting))
        return None
    if any(islice(cases(formula), MAX_FORMULA_CASES, None)):
        hint = "split it into several rules, or name a part of it with a `?` relation and a hard rule"
        context.error("formula-too-large", "this formula has too many cases", rule.head.span, hint=hint)
    feature = marks["feature_value"].arguments[0] if "feature_value" in marks else None
    branches = [_branch(items, head, keys, feature, context) for items in plain_bodies(rule)]
    key_values = alike([branch.keys for branch in branches], keys, context)
    for node, value in zip(keys, key_values[0], strict=True):
        if value.type == FLOAT:
            hint = f"to multiply a weight by it, write `@weight(1) @feature_value({node.span.text})`"
            context.error("float-weight-key", "this would learn one weight for each number", node.span, hint=hint)
    settled = tuple(replace(branch, keys=row) for branch, row in zip(branches, key_values, strict=True))
    return WeightedRule(origin, formula, settled, weight, "hard" in marks, rule.distinct)
