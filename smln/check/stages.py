"""Which relations are solved together, and whether everything can be computed in some order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from smln.check import typed
from smln.check.context import Context
from smln.check.typed import Derivation, Exists, Expr, Item, Maybe, Scan, WeightedRule
from smln.check.typed_extraction import Extraction
from smln.check.typed_quality import QualityRule, matched_in, subjects, tables_behind, tables_read
from smln.ordering import in_dependency_order
from smln.quality import repaired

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


def _stage_of(
    weighted: Sequence[WeightedRule], quality: Sequence[QualityRule], context: Context
) -> dict[str, tuple[str, ...]]:
    relations = context.relations.values()
    stage: dict[str, tuple[str, ...]] = {each.name: (each.name,) for each in relations if each.random or each.repairs}
    together = [rule.relations for rule in weighted]
    together += [[each.name, repaired(each.cell.table)] for each in relations if each.cell]
    together += [list(map(repaired, subjects(rule, context.relations))) for rule in quality if not matched_in(rule)]
    for names in together:
        members = tuple(sorted({member for name in names for member in stage[name]}))
        stage |= dict.fromkeys(members, members)
    return stage


def _quality_reads(quality: Sequence[QualityRule], context: Context) -> Iterator[tuple[str, Scan, None]]:
    for each in context.relations.values():
        if each.repairs:
            for name in tables_behind(context.relations[each.repairs]):
                yield each.name, Scan(name, (), each.span), None
    for rule in quality:
        reader = matched_in(rule) or repaired(subjects(rule, context.relations)[0])
        yield from ((reader, Scan(name, (), rule.origin.span), None) for name in tables_read(rule))


def _with_repairs_first(needs: dict[str, set[str]], wishes: list[tuple[str, str]]) -> list[tuple[str, ...]]:
    """Rows are matched once they are repaired, unless the repair waits for the matches."""
    order = in_dependency_order(needs)
    for matcher, table in sorted(wishes):
        wished = needs | {matcher: needs[matcher] | {table}}
        if len(trial := in_dependency_order(wished)) == len(order):
            needs, order = wished, trial
    return order


def check_stages(
    derivations: Sequence[Derivation],
    weighted: Sequence[WeightedRule],
    quality: Sequence[QualityRule],
    extractions: Sequence[Extraction],
    context: Context,
) -> tuple[tuple[str, ...], ...]:
    stage = _stage_of(weighted, quality, context)
    node = {name: stage.get(name, (name,))[0] for name in context.relations}
    reads: list[tuple[str, Scan, str | None]] = list(_quality_reads(quality, context))
    for extraction in extractions:
        reads += [
            (extraction.target, Scan(name, (), extraction.origin.span), None) for name in sorted(extraction.reads)
        ]
        reads += [(name, Scan(extraction.target, (), extraction.origin.span), None) for name in extraction.by_products]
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
    matching = [(same, rule) for rule in quality if (same := matched_in(rule))]
    wishes = [
        (node[same], node[repaired(name)]) for same, rule in matching for name in subjects(rule, context.relations)
    ]
    order = _with_repairs_first(needs, wishes)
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
