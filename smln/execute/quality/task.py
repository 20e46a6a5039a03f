"""A stage's quality rules and tables as a task for the repair kernels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from smln.check.typed import Relation
from smln.check.typed_quality import Denial, Dependency, Inclusion, Normalization
from smln.execute.quality.coding import Coded, Source, code
from smln.execute.quality.decisions import decided_table
from smln.execute.quality.normalize import row_sql
from smln.execute.workspace import Workspace
from smln.lower.core import Quality, atoms_table
from smln.plan.sql import Select, listed
from smln.quality import Ref
from smln.repair.cells import NULL, Agreement, Comparison, Constraint, Offers, PairRule, Side, Task
from smln.schema import literal, quote


def _proposals(cells: Relation) -> str:
    return f'SELECT *, {quote(cells.columns[-1].name)} AS "$value" FROM {quote(atoms_table(cells.name))}'


def code_stage(quality: Quality, sources: Mapping[str, Source], work: Workspace) -> Coded:
    rules = [rule for rule in quality.rules if not isinstance(rule, Normalization)]
    links: list[tuple[Ref, ...]] = [link for rule in rules for link in rule.links]
    ruled = {ref.table for rule in rules if isinstance(rule, Dependency) for link in rule.links for ref in link}
    for table in quality.tables:  # a rule may be false for one value of a column that no rule names
        watched = table.name in ruled and not table.master
        columns = (c for c in table.columns if c.vocabulary or (watched and not c.key and c.type.is_comparable))
        links += [(Ref(table.name, column.name),) for column in columns]
    extra = defaultdict(list)
    for rule in (rule for rule in rules if isinstance(rule, Dependency)):
        for ref, value in (*rule.constants, *rule.values):
            extra[ref].append(f"SELECT {Select({}).expression(value)} AS value")
    for cells in quality.cells:
        assert cells.cell
        links.append((cells.cell,))
        extra[cells.cell].append(f'SELECT "$value" AS value FROM ({_proposals(cells)}) AS proposed')
    coded = code(sources, links, extra, work)
    for ref in coded.index:
        coded = _with_marks(coded, ref, sources[ref.table], work)
    for ref in (ref for rule in rules if isinstance(rule, Inclusion) for ref, _ in rule.links):
        coded = coded.marking(ref, vocabulary=False)  # the other table is the vocabulary, however rare a value is here
    return coded


def _with_marks(coded: Coded, ref: Ref, source: Source, work: Workspace) -> Coded:
    table, codes = source.table, coded.fields[coded.index[ref]].codes
    queries = {}
    if table.trust and not table.master:
        condition = row_sql(table.trust, table, "t", work)
        queries["trusted"] = f'SELECT "$row" FROM {quote(source.rows)} AS t WHERE {condition}'
    if table.decisions:
        queries["pinned"] = f'SELECT "$row" FROM {quote(decided_table(table))} WHERE "column" = {literal(ref.column)}'
    for mark, query in queries.items():
        mask = np.zeros(len(codes), bool)
        with work.blaming([]):
            mask[coded.positions(table.name, work.engine.arrays(query)["$row"])] = True
        coded = coded.marking(ref, **{mark: mask & (codes != NULL) if mark == "trusted" else mask})
    return coded


def pair_rule(rule: Dependency, coded: Coded, work: Workspace) -> PairRule:
    at = coded.index
    return PairRule(
        rule.origin,
        rule.strength,
        tuple(Comparison(at[each.left], at[each.right], each.operator, each.amount) for each in rule.comparisons),
        tuple((at[left], at[right]) for left, right in rule.targets),
        tuple((at[ref], coded.code_of(ref, value, work)) for ref, value in rule.constants),
    )


def _agreement(rule: Dependency, coded: Coded, work: Workspace) -> Agreement:
    pairs = pair_rule(rule, coded, work)
    keys = [(each.left, each.right) for each in pairs.comparisons]
    if rule.values:
        side = Side(tuple(key for key, _ in keys), tuple(coded.index[ref] for ref, _ in rule.values), pairs.constants)
        return Agreement(rule.origin, rule.strength, (side,), tuple(coded.code_of(*each, work) for each in rule.values))
    sides = (Side(tuple(k[i] for k in keys), tuple(t[i] for t in pairs.targets), pairs.constants) for i in (0, 1))
    return Agreement(rule.origin, rule.strength, tuple(dict.fromkeys(sides)))


def _constraint(rule: Dependency | Inclusion | Denial, quality: Quality, coded: Coded, work: Workspace) -> Constraint:
    if isinstance(rule, Dependency):
        from smln.repair.constraints.pairs import PairConstraint

        return PairConstraint(pair_rule(rule, coded, work), coded.fields)
    if isinstance(rule, Inclusion):
        from smln.repair.constraints.inclusion import InclusionConstraint

        tables = {table.name: table for table in quality.tables}
        links = tuple((coded.index[own], coded.index[other]) for own, other in rule.links)
        repairs = tuple(tables[own.table].column(own.column).vocabulary for own, _ in rule.links)
        return InclusionConstraint(rule.origin, rule.strength, links, repairs, coded.fields)
    from smln.execute.quality.denial.constraint import DenialConstraint

    return DenialConstraint(rule, coded, work)


def _offers(cells: Relation, source: Source, coded: Coded, work: Workspace) -> Offers:
    assert cells.cell
    keys = listed(column.name for column in cells.columns[:-1])
    found = work.engine.arrays(
        f'SELECT t."$row", d.code FROM ({_proposals(cells)}) AS p JOIN {quote(source.rows)} AS t USING ({keys})'
        f' JOIN {quote(coded.dictionaries[cells.cell])} AS d ON d.value = p."$value"'
    )
    rows = coded.positions(source.table.name, found["$row"])
    order = np.lexsort((found["code"], rows))
    return Offers(coded.index[cells.cell], rows[order], found["code"][order])


def build_task(quality: Quality, sources: Mapping[str, Source], coded: Coded, work: Workspace) -> Task:
    agreements, constraints = [], []
    for rule in quality.rules:
        if isinstance(rule, Dependency) and all(each.operator == "=" for each in rule.comparisons):
            agreements.append(_agreement(rule, coded, work))
        elif not isinstance(rule, Normalization):
            constraints.append(_constraint(rule, quality, coded, work))
    proposed = tuple(_offers(cells, sources[cells.cell.table], coded, work) for cells in quality.cells if cells.cell)
    return Task(coded.fields, tuple(agreements), tuple(constraints), proposed)
