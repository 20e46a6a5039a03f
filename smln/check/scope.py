"""Bodies and the expressions in them: which variables are bound, in what order, and with which types."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from smln.check import typed, types
from smln.check.context import WRONG, Context
from smln.check.typed import Apply, Bind, Body, Exists, Expr, Item, Maybe, Relation, Scan, Test, Var
from smln.errors import did_you_mean
from smln.functions import AGGREGATES, FUNCTIONS, OPERATORS, Signature, cast_sql
from smln.schema import BOOL, FLOAT, NULL, Type, quote
from smln.syntax import ast


class Scope:
    """The variables of one body. Checking an item binds its variables and adds to `items`."""

    def __init__(self, context: Context, parent: Scope | None = None) -> None:
        self.context = context
        self.bound: dict[str, Var] = dict(parent.bound) if parent else {}
        self.macros: dict[str, Expr] = {}
        self.items: list[Item] = []
        self._numbers: Iterator[int] = parent._numbers if parent else count()
        self._computed: list[tuple[Var, ast.Node, str]] = []

    def fresh(self, type_: Type) -> Var:
        return Var(f"$v{next(self._numbers)}", type_)

    def body(self, items: Iterable[ast.Node]) -> Body:
        self.test(self.bind(items))
        return tuple(self.items)

    def bind(self, items: Iterable[ast.Node]) -> list[ast.Node]:
        """Check the items that bind variables, and return the others."""
        waiting: list[ast.Node] = []
        for item in self._flattened(items):
            if isinstance(item, ast.Probability) or (isinstance(item, ast.Call) and self._is_atom(item)):
                self._atom(item)
            else:
                waiting.append(item)
        while step := next((item for item in waiting if self._target(item, waiting)), None) or _first_optional(waiting):
            waiting = [item for item in waiting if item is not step]
            if isinstance(step, ast.Quantified):
                self._optional(step)
            else:
                self._assign(step)
        return waiting

    def test(self, items: Iterable[ast.Node]) -> None:
        """Check the items that `bind` left, and the arguments of atoms that are computed."""
        computed, self._computed = self._computed, []
        for stand_in, node, place in computed:
            value = self.expression(node)
            if types.unified([stand_in, value]):
                self.items.append(Test(types.apply(OPERATORS["="], [stand_in, value], node.span, self.context)))
            else:
                types.expect(value, stand_in.type, place, node.span, self.context)
        for item in items:
            condition = self.condition(item)
            self.items.append(Test(condition))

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
        return name in self.context.functions or name.lower() in FUNCTIONS or name.lower() in AGGREGATES

    def _is_atom(self, call: ast.Call) -> bool:
        """A relation hides a function of its name. An unknown name is taken for what it most resembles."""
        name = call.name.text
        if name in self.context.relations or self._is_function(name):
            return name in self.context.relations
        return (
            name[0].isupper() or bool(did_you_mean(name, self.context.relations)) or not did_you_mean(name, FUNCTIONS)
        )

    def is_free(self, name: ast.Name) -> bool:
        return name.text not in self.bound and name.text not in self.context.constants

    def _atom(self, item: ast.Call | ast.Probability) -> None:
        call = item.atom if isinstance(item, ast.Probability) else item
        relation = self.context.relation(call.name)
        arguments = self.context.arrange(call, relation) if relation else None
        if not (relation and arguments):
            self.assume_bound(item)
            return
        values, probability = self.pattern(relation, arguments), None
        if isinstance(item, ast.Probability):
            if not relation.random:
                message, hint = f"`{relation.name}` has no probabilities", "`@` follows an atom of a `?` relation"
                self.context.error("not-random", message, item.span, hint=hint)
            found = self._argument(item.variable, FLOAT, "`@`")
            probability = found if isinstance(found, Var) else self.fresh(FLOAT)
        self.items.append(Scan(relation.name, values, call.span, probability))

    def assume_bound(self, node: ast.Node) -> None:
        """After a mistake in `node`, keep its variables from drawing more."""
        self.bound |= {name.text: Var(name.text, NULL) for name in ast.mentions(node) if self.is_free(name)}

    def pattern(self, relation: Relation, arguments: Sequence[ast.Node]) -> tuple[Expr | None, ...]:
        """An atom's arguments. One that is computed is tested later, when all its variables are bound."""
        return tuple(
            self._argument(node, column.type, f"column `{column.name}` of `{relation.name}`")
            for column, node in zip(relation.columns, map(ast.ungrouped, arguments), strict=True)
        )

    def _argument(self, node: ast.Node, type_: Type, place: str) -> Expr | None:
        if isinstance(node, ast.Wildcard):
            return None
        if isinstance(node, ast.Name) and node.text not in self.context.constants:
            variable = self.bound.setdefault(node.text, Var(node.text, type_))
            if variable.type == NULL:
                variable = self.bound[node.text] = Var(node.text, type_)
            if types.common_type([variable.type, type_]) is None:
                message = f"{place} takes {type_}, but `{node.text}` is {variable.type}"
                hint = f"declare both columns with one type, or write `{node.text}::{type_}`"
                self.context.error("type-mismatch", message, node.span, hint=hint)
            return variable
        if isinstance(node, ast.Literal | ast.Name) and (value := types.converted(self.expression(node), type_)):
            return value
        self._computed.append((stand_in := self.fresh(type_), node, place))
        return stand_in

    def _target(self, item: ast.Node, others: Sequence[ast.Node] = ()) -> tuple[ast.Name, ast.Node] | None:
        """The two sides of an assignment that can be made now."""
        if isinstance(item, ast.Operation) and item.operator == "=":
            for target, value in (item.operands, item.operands[::-1]):
                if isinstance(target, ast.Name) and self.is_free(target) and not self._waits(value, others):
                    return target, value
        return None

    def _waits(self, value: ast.Node, others: Sequence[ast.Node]) -> bool:
        """Whether a variable in `value` is yet to be bound. One that only its own `EXISTS[...]` binds is not."""
        if isinstance(value, ast.Quantified):
            outside = {name.text for other in others for name in _unquantified(other)}
            return any(self.is_free(name) and name.text in outside for name in ast.mentions(value))
        if isinstance(value, ast.Name):
            return self.is_free(value)
        return any(self._waits(part, others) for part in ast.operands(value))

    def _assign(self, item: ast.Node) -> None:
        sides = self._target(item)
        assert sides
        value = self.expression(sides[1])
        variable = self.bound[sides[0].text] = Var(sides[0].text, value.type)
        self.items.append(Bind(variable, value))

    def _optional(self, item: ast.Quantified) -> None:
        if len(item.conditions.alternatives) > 1:
            hint = "put conditions that are alternatives in their own brackets"
            self.context.error("misplaced-optional", "`OPTIONAL[...]` holds one body", item.span, hint=hint)
        inner = Scope(self.context, self)
        self.items.append(Maybe(inner.body(item.conditions.alternatives[0].items)))
        self.bound = inner.bound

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
        return Exists(Scope(self.context, self).body([atom]))

    def _any(self, conditions: ast.Conditions) -> Expr:
        each = [[self.condition(item) for item in self._flattened(body.items)] for body in conditions.alternatives]
        return typed.junction("OR", [typed.junction("AND", tests) for tests in each])

    def expression(self, node: ast.Node) -> Expr:
        match node:
            case ast.Literal(value=int(value)) if not -(2**63) < value < 2**63:
                hint = "write it as a float, or as a string"
                return self.context.error("out-of-range", "this does not fit in 64 bits", node.span, hint=hint)
            case ast.Literal():
                return types.constant(node.value)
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
                bodies = (Scope(self.context, self).body(body.items) for body in node.conditions.alternatives)
                return typed.junction("OR", [Exists(body) for body in bodies])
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
        arguments = [self.expression(argument.value) for argument in call.arguments]
        signatures = self._signatures(call)
        result = types.apply(signatures, arguments, call.span, self.context) if signatures else WRONG
        if isinstance(result, Apply) and result.name == "unnest":
            self.items.append(Bind(element := self.fresh(result.type), result.arguments[0], each=True))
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
            known = [*FUNCTIONS, *AGGREGATES, *self.context.functions, *self.context.relations]
            hint = did_you_mean(name, known) or "the manual lists the functions, and says how to add your own"
            self.context.error("unknown-function", f"there is no function `{name}`", call.name.span, hint=hint)
        return FUNCTIONS.get(name.lower(), ())

    def _cast(self, node: ast.Cast) -> Expr:
        value, target = self.expression(node.operand), types.named_type(node.type, self.context)
        if target == NULL:
            return WRONG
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

    def _all(self, body: ast.Body) -> Expr:
        """No match of the atoms fails the conditions."""
        inner = Scope(self.context, self)
        waiting = inner.bind(body.items)
        inner.test([])
        demand = typed.junction("AND", [inner.condition(item) for item in waiting])
        fails = Apply("fails", "({0} IS NOT TRUE)", (demand,), BOOL)
        return typed.negation(Exists((*inner.items, Test(fails))))


def _first_optional(items: Iterable[ast.Node]) -> ast.Node | None:
    return next((item for item in items if isinstance(item, ast.Quantified) and item.quantifier == "OPTIONAL"), None)


def _unquantified(node: ast.Node) -> Iterator[ast.Name]:
    if isinstance(node, ast.Name):
        yield node
    elif not isinstance(node, ast.Quantified) or node.quantifier == "OPTIONAL":
        for part in ast.operands(node):
            yield from _unquantified(part)
