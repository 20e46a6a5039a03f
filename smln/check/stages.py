"""Which relations are solved together, and whether everything can be computed in some order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from smln.check import typed
from smln.check.context import Context
from smln.check.typed import Derivation, Exists, Expr, Item, Maybe, Scan, WeightedRule
from smln.ordering import in_dependency_order

_CYCLES = {
    "negation": ("through `!`, `ALL`, `EXISTS` or `OPTIONAL`", "compute the relation that it tests first, on its own"),
    "aggregate": ("through an aggregate", "recurse in one relation, and aggregate it in another"),
    "function": ("through a user function", "call the function on a relation that does not depend on its rows"),
}


def _reads(nodes: Sequence[Expr | Item | None], how: str | None) -> Iterator[tuple[Scan, str | None]]:
    """Each atom, with the reason why its relation must be complete, if there is one."""
    for node in nodes:
        if isinstance(node, Scan):
            yield node, how
        if node:
            yield from _reads(typed.parts(node), "negation" if isinstance(node, Exists | Maybe) else how)


def _stage_of(weighted: Sequence[WeightedRule], context: Context) -> dict[str, tuple[str, ...]]:
    stage: dict[str, tuple[str, ...]] = {name: (name,) for name, each in context.relations.items() if each.random}
    for rule in weighted:
        members = tuple(sorted({member for name in rule.relations for member in stage[name]}))
        stage |= dict.fromkeys(members, members)
    return stage


def check_stages(
    derivations: Sequence[Derivation], weighted: Sequence[WeightedRule], context: Context
) -> tuple[tuple[str, ...], ...]:
    stage = _stage_of(weighted, context)
    node = {name: stage.get(name, (name,))[0] for name in context.relations}
    reads: list[tuple[str, Scan, str | None]] = []
    for derivation in derivations:
        how = "aggregate" if derivation.summary else "function" if derivation.function else None
        for branch in derivation.branches:
            reads += [(derivation.relation, *read) for read in _reads([*branch.body, *branch.values], how)]
    for rule in weighted:
        for each in rule.branches:
            inside = [part for atom in each.atoms for part in (*typed.parts(atom.scan), *(atom.within or ()))]
            parts = [*each.given, *each.after, *each.keys, each.feature, *inside]
            reads += [(rule.relations[0], *read) for read in _reads(parts, None)]
    needs: dict[str, set[str]] = {name: set() for name in node.values()}
    for head, scan, _ in reads:
        needs[node[head]].add(node[scan.relation])
    order = in_dependency_order(needs)
    group = {name: index for index, members in enumerate(order) for name in members}
    for head, scan, how in reads:
        if group[node[head]] != group[node[scan.relation]]:
            continue
        if scan.relation in stage:
            message = f"a `?` atom in a body reads the result, but the result of `{scan.relation}` depends on this rule"
            hint = "to make it part of the model, move the atom to the left of `=>` in a weighted rule's head"
            context.error("result-cycle", message, scan.span, hint=hint)
        elif how:
            context.error(
                "unstratified", f"`{head}` depends on itself {_CYCLES[how][0]}", scan.span, hint=_CYCLES[how][1]
            )
    return tuple(stage[name] for members in order for name in members if name in stage)
