"""Expressions and conditions, typed against the variables that are bound."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count

from smln.check import typed, types
from smln.check.context import WRONG, Context
from smln.check.spatial import spatial_call
from smln.check.typed import Apply, Bind, Const, Expr, Item, Var
from smln.errors import did_you_mean
from smln.functions import AGGREGATES, FUNCTIONS, OPERATORS, cast_sql
from smln.schema import BOOL, LENGTH, NULL, UNPLACED, Type, quote
from smln.signatures import Signature
from smln.space.signatures import SPATIAL
from smln.syntax import ast


class Expressions(ABC):
    """An expression may hold a body, as `EXISTS[...]` does. `Scope` checks those."""

    def __init__(self, context: Context, parent: Expressions | None = None) -> None:
        self.context = context
        self.bound: dict[str, Var] = dict(parent.bound) if parent else {}
        self.macros: dict[str, Expr] = {}
        self.items: list[Item] = []
        self._numbers: Iterator[int] = parent._numbers if parent else count()

    @abstractmethod
    def _exists(self, items: Iterable[ast.Node]) -> Expr: ...

    @abstractmethod
    def _all(self, body: ast.Body) -> Expr: ...

    def fresh(self, type_: Type) -> Var:
        return Var(f"$v{next(self._numbers)}", type_)

    def _flattened(self, items: Iterable[ast.Node]) -> Iterator[ast.Node]:
        for item in map(ast.ungrouped, items):
            match item:
                case ast.Conditions(alternatives=(only,)):
                    yield from self._flattened(only.items)
                case ast.Index() if self._takes_conditions(item.operand):
                    yield from self._flattened([item.operand, item.index])
                case ast.Operation(operator="!", operands=(ast.Index() as inner,)) if self._takes_conditions(inner):
                    yield from self._flattened([ast.Operation(item.span, "!", (inner.operand,)), inner.index])
                case _:
                    yield item

    def _takes_conditions(self, node: ast.Node) -> bool:
        if isinstance(node, ast.Index):
            return self._takes_conditions(node.operand)
        is_atom = isinstance(node, ast.Call) and self._is_atom(node)
        return is_atom or isinstance(node, ast.Conditions | ast.Quantified | ast.Probability)

    def _is_function(self, name: str) -> bool:
        return name in self.context.functions or any(
            name.lower() in known for known in (FUNCTIONS, AGGREGATES, SPATIAL)
        )

    def _is_atom(self, call: ast.Call) -> bool:
        """A relation hides a function of its name. An unknown name is taken for what it most resembles."""
        name = call.name.text
        if name in self.context.relations or self._is_function(name):
            return name in self.context.relations
        return (
            name[0].isupper()
            or bool(did_you_mean(name, self.context.relations))
            or not did_you_mean(name, [*FUNCTIONS, *SPATIAL])
        )

    def _is_nearest(self, node: ast.Node) -> bool:
        name = node.name.text if isinstance(node, ast.Call) else ""
        return name.lower() == "nearest" and name not in self.context.functions and name not in self.context.relations

    def is_free(self, name: ast.Name) -> bool:
        return name.text not in self.bound and name.text not in self.context.constants

    def assume_bound(self, node: ast.Node) -> None:
        """After a mistake in `node`, keep its variables from drawing more."""
        self.bound |= {name.text: Var(name.text, NULL) for name in ast.mentions(node) if self.is_free(name)}

    def condition(self, node: ast.Node) -> Expr:
        node = ast.ungrouped(node)
        if isinstance(node, ast.Call) and self._is_atom(node):
            return self._holds(node)
        return types.expect(self.expression(node), BOOL, "a condition", node.span, self.context)

    def _holds(self, atom: ast.Call) -> Expr:
        """An atom under `!` or `;`, where it can test but not bind."""
        for name in filter(self.is_free, ast.mentions(atom)):
            message = f"`{name.text}` is only tested here; no atom gives it a value"
            self.context.error("unsafe-variable", message, name.span, hint="write `_` if any value will do")
            self.assume_bound(name)
        return self._exists([atom])

    def _any(self, conditions: ast.Conditions) -> Expr:
        each = [[self.condition(item) for item in self._flattened(body.items)] for body in conditions.alternatives]
        return typed.junction("OR", [typed.junction("AND", tests) for tests in each])

    def expression(self, node: ast.Node) -> Expr:
        match node:
            case ast.Literal(value=int(value)) if not -(2**63) <= value < 2**63:
                hint = "write it as a float, or as a string"
                return self.context.error("out-of-range", "this does not fit in 64 bits", node.span, hint=hint)
            case ast.Literal():
                return types.constant(node.value)
            case ast.Length():
                return Const(node.metres, LENGTH)
            case ast.Name():
                return self._variable(node)
            case ast.Group():
                return self.expression(node.inner)
            case ast.Operation():
                logical = node.operator in ("!", "^", ",", "v", "=>")
                operands = [(self.condition if logical else self.expression)(operand) for operand in node.operands]
                return self._operation(node, operands)
            case ast.Call():
                return self._call(node)
            case ast.Cast():
                return self._cast(node)
            case ast.Index(index=ast.Conditions(alternatives=(ast.Body(items=(index,)),))):
                operands = [self.expression(node.operand), self.expression(index)]
                return types.apply(OPERATORS["[]"], operands, node.span, self.context)
            case ast.Conditions():
                return self._any(node)
            case ast.Conditional():
                return self._conditional(node)
            case ast.Quantified(quantifier="EXISTS"):
                return typed.junction("OR", [self._exists(body.items) for body in node.conditions.alternatives])
            case ast.Quantified(quantifier="ALL"):
                return typed.junction("OR", [self._all(body) for body in node.conditions.alternatives])
        self.assume_bound(node)
        hint = "use a variable" if isinstance(node, ast.Wildcard) else "make it an item of its own, after a `,`"
        return self.context.error("not-a-value", f"`{node.span.text}` has no value here", node.span, hint=hint)

    def _variable(self, name: ast.Name) -> Expr:
        if name.text in self.macros:
            return self.macros[name.text]
        if self.is_free(name):
            if name.text not in self.context.broken:
                known = [*(known for known in self.bound if known[0] != "$"), *self.context.constants]
                hint = (
                    did_you_mean(name.text, known) or f'bind it in an atom of the body; text is written "{name.text}"'
                )
                self.context.error("unsafe-variable", f"nothing gives `{name.text}` a value", name.span, hint=hint)
            self.assume_bound(name)
        return self.context.constants.get(name.text) or self.bound[name.text]

    def _operation(self, node: ast.Operation, operands: list[Expr]) -> Expr:
        if node.operator in ("=", "!=") and any(isinstance(o, ast.Literal) and o.value is None for o in node.operands):
            hint = f"write `IS {'NOT ' * (node.operator == '!=')}NULL`"
            self.context.warn("null-comparison", "a comparison with null never holds", node.span, hint=hint)
        if node.operator == "||" and not any(operand.type.array for operand in operands):
            operands = [types.as_text(operand) for operand in operands]
        return types.apply(OPERATORS[node.operator], operands, node.span, self.context)

    def _call(self, call: ast.Call) -> Expr:
        name, error = call.name.text, self.context.error
        if name in self.context.relations and not self._is_function(name):
            return self._holds(call)
        if named := [argument for argument in call.arguments if argument.name]:
            error("argument-order", "a function's arguments have no names", named[0].span, hint="give them in order")
        if name.lower() in AGGREGATES and name not in self.context.functions:
            hint = "aggregate in the head of a rule of its own; `least` and `greatest` compare values in one row"
            return error("misplaced-aggregate", f"`{name}` cannot stand here", call.span, hint=hint)
        if self._is_nearest(call):
            hint = "make it an item of its own in a rule's body, after a `,`"
            return error("misplaced-nearest", "`nearest` chooses among matches, and has no value", call.span, hint=hint)
        arguments = [self.expression(argument.value) for argument in call.arguments]
        spatial = () if name in self.context.functions else SPATIAL.get(name.lower(), ())
        if spatial and (
            name.lower() not in FUNCTIONS or any(a.type.is_shape and not a.type.array for a in arguments[:1])
        ):
            result = spatial_call(spatial[0], arguments, call.span, self.context)
        else:
            signatures = self._signatures(call)
            result = types.apply(signatures, arguments, call.span, self.context) if signatures else WRONG
        if isinstance(result, Apply) and result.name in ("unnest", "grid"):
            array = result if result.name == "grid" else result.arguments[0]
            self.items.append(Bind(element := self.fresh(array.type.element), array, each=True))
            return element
        return result

    def _signatures(self, call: ast.Call) -> Sequence[Signature]:
        name = call.name.text
        if function := self.context.functions.get(name):
            if isinstance(function.returns, Type):
                parameters = tuple(column.type for column in function.parameters)
                return [Signature(name, parameters, function.returns, f"{quote(function.sql_name)}({{all}})")]
            hint = f"call it in a rule of its own: `Rows += {name}(...) :- ...`"
            self.context.error("wrong-function-kind", f"`{name}` returns rows, not a value", call.span, hint=hint)
        elif name.lower() not in FUNCTIONS and name not in self.context.broken:
            known = [*FUNCTIONS, *SPATIAL, *AGGREGATES, *self.context.functions, *self.context.relations]
            hint = did_you_mean(name, known) or "the manual lists the functions, and says how to add your own"
            self.context.error("unknown-function", f"there is no function `{name}`", call.name.span, hint=hint)
        return FUNCTIONS.get(name.lower(), ())

    def _cast(self, node: ast.Cast) -> Expr:
        value, target = self.expression(node.operand), types.named_type(node.type, self.context)
        if target == NULL:
            return WRONG
        if target.is_shape:
            target = replace(target, crs=value.type.crs if value.type.is_shape else UNPLACED)
        if same := types.converted(value, target):
            return same
        if sql := cast_sql(value.type, target):
            return Apply("::", sql, (value,), target)
        hint = f"go through text: `::text::{target}`"
        return self.context.error("type-mismatch", f"{value.type} does not convert to {target}", node.span, hint=hint)

    def _conditional(self, node: ast.Conditional) -> Expr:
        tests, given = [self._any(test) for test in node.tests], [self.expression(value) for value in node.values]
        values = types.unified(given)
        if values is None:
            message = f"the branches give {' and '.join(dict.fromkeys(str(value.type) for value in given))}"
            return self.context.error("type-mismatch", message, node.span, hint="convert them to one type with `::`")
        sql = "".join(f" WHEN {{{index}}} THEN {{{index + len(tests)}}}" for index in range(len(tests)))
        sql += f" ELSE {{{2 * len(tests)}}}" * (len(values) > len(tests))
        return Apply("if", f"(CASE{sql} END)", (*tests, *values), values[0].type)
