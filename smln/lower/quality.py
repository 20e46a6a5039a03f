"""Quality rules as core forms: the tables of a stage with their rules, and `md ... -> Same` as weighted rules."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from smln.check.typed import Const, HeadAtom, Program, Relation, Scan, Test, Var, WeightedBranch, WeightedRule
from smln.check.typed_quality import Denial, Dependency, Inclusion, QualityRule, matched_in, subjects, tables_of
from smln.lower.builder import Builder, variables_for
from smln.lower.core import Match, Quality, atoms_table, rows_table
from smln.quality import Ref, repaired
from smln.schema import BOOL, FLOAT, INT, Column


def declare_cells(relation: Relation, builder: Builder) -> None:
    """The relation of one column's cells: the values that rules propose, and then all that are on offer."""
    builder.table(atoms_table(relation.name), [Column(column.name, column.type) for column in relation.columns])
    builder.table(rows_table(relation.name), [*relation.columns, Column("$row", INT)])


def _repairable(rule: QualityRule, program: Program) -> Iterator[Ref]:
    if isinstance(rule, Inclusion):
        yield from (ref for ref, _ in rule.links if program.relations[ref.table].column(ref.column).vocabulary)
    elif isinstance(rule, Denial):  # a table under `!` or `EXISTS` is only read
        matched = {item.relation for item in rule.body if isinstance(item, Scan)}
        yield from (ref for link in rule.links for ref in link if ref.table in matched)
    else:
        yield from (ref for link in rule.links for ref in link)


def lower_quality(members: Sequence[Relation], program: Program) -> Quality | None:
    """The tables that a stage repairs, the masters that they lean on, and their rules in order of text."""
    own = {member.repairs for member in members if member.repairs}
    if not own:
        return None
    rules = [
        rule
        for rule in sorted(program.quality, key=lambda rule: rule.origin.signature)
        if subjects(rule, program.relations)[0] in own and not matched_in(rule)
    ]
    tables = [program.relations[name] for name in sorted(own.union(*map(tables_of, rules)))]
    cells = tuple(member for member in members if member.cell)
    refs = [ref for rule in rules for ref in _repairable(rule, program)] + [each.cell for each in cells if each.cell]
    refs += [Ref(table.name, column.name) for table in tables for column in table.columns if column.vocabulary]
    changing = {ref.table for ref in refs if program.relations[ref.table].may_change(ref.column)}
    changing |= {table.name for table in tables if table.decisions and not table.master}
    return Quality(tuple(tables), tuple(sorted(own)), tuple(rules), cells, tuple(sorted(changing)))


def lower_matches(program: Program, builder: Builder) -> tuple[list[Match], list[WeightedRule]]:
    """All the rules for one relation and one pair of tables are scored together, so no evidence counts twice."""
    groups: dict[tuple[str, str, str], list[Dependency]] = defaultdict(list)
    for rule in sorted(program.quality, key=lambda rule: rule.origin.signature):
        if isinstance(rule, Dependency) and rule.same:
            groups[rule.same, rule.comparisons[0].left.table, rule.comparisons[0].right.table].append(rule)
    turn = {name: number for number, stage in enumerate(program.stages) for name in stage}
    matches: list[Match] = []
    weighted = []
    for (name, *sides), rules in sorted(groups.items()):
        same, origin = program.relations[name], min((rule.origin for rule in rules), key=lambda o: o.span.start)
        # Rows are matched as repaired, unless the matches themselves take part in the repair.
        left, right = (repaired(side) if turn.get(repaired(side), turn[name]) < turn[name] else side for side in sides)
        pair, score, certain = variables_for(same.columns), Var("$score", FLOAT), Var("$certain", BOOL)
        columns = [Column(variable.name, variable.type) for variable in (*pair, score, certain)]
        table = builder.table(f"{name}$matches{len(matches)}", columns)
        tables = program.relations[sides[0]], program.relations[sides[1]]
        matches.append(Match(tuple(rules), tables, (left, right), table, same.equivalence))
        scan, head = Scan(table, (*pair, score, certain), origin.span), (HeadAtom(Scan(name, pair, origin.span)),)
        branch = WeightedBranch((scan,), head, (), (), score)
        weighted.append(WeightedRule(origin, 0, (branch,), Const(1.0, FLOAT), hard=False, distinct=False))
        for rule in [rule for rule in rules if rule.strength.hard][:1]:
            branch = WeightedBranch((scan, Test(certain)), head, (), (), None)
            weighted.append(WeightedRule(rule.origin, 0, (branch,), None, hard=True, distinct=False))
        if same.equivalence:  # a row that matches nothing is a cluster too
            row = tuple(Var(column.name, column.type) if column.key else None for column in tables[0].columns)
            key = next(filter(None, row))
            builder.rule(origin, atoms_table(name), [Scan(sides[0], row, origin.span)], [key, key])
    return matches, weighted
