"""Hard quality rules: whether they hold, values that would make them hold, and the error when they cannot."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from smln.arrays import Ints, starts_of
from smln.errors import Diagnostic, NoAnswerError
from smln.graph.problem import connected_components
from smln.repair.cells import NULL, Agreement, Offers, Task, Violations
from smln.repair.keys import best, grouped, packed, totals, unpacked
from smln.repair.violations import violations

_VALUES_SHOWN = 5


def broken_hard_rules(task: Task, codes: Sequence[Ints]) -> list[Violations]:
    agreements = tuple(rule for rule in task.agreements if rule.strength.hard)
    constraints = tuple(rule for rule in task.constraints if rule.strength.hard)
    return violations(replace(task, agreements=agreements, constraints=constraints), codes)


def hard_fields(task: Task) -> set[int]:
    sides = (side for rule in task.agreements if rule.strength.hard for side in rule.sides)
    return {field for side in sides for field in (*side.keys, *side.targets, *(field for field, _ in side.constants))}


def common_values(task: Task, codes: Sequence[Ints]) -> Iterator[Offers]:
    """One value for all the cells that hard rules chain together, so that some choice satisfies them all.

    It is a value that cannot change, if there is one, and otherwise the commonest.
    """
    starts = starts_of(np.array([len(each) for each in codes], np.int64))
    chains = [chain for rule in task.agreements if rule.strength.hard for chain in _chained(rule, codes, starts)]
    if not chains:
        return
    cells, ends = np.unique(np.concatenate(chains, axis=1), return_inverse=True)
    component = connected_components(len(cells), *ends.reshape(2, -1))
    values = np.concatenate([field.codes for field in task.fields])[cells]
    firm = np.concatenate([field.trusted | field.pinned | (not field.changeable) for field in task.fields])[cells]
    fits = np.concatenate([np.append(field.values.fits, False)[field.codes] for field in task.fields])[cells]
    pairs, index = np.unique(packed(component, values), return_inverse=True)
    owner, value = unpacked(pairs)
    common = value[best(owner, totals(index, fits * (1.0 + firm * len(cells)), len(pairs)), 1)][component]
    for field, (first, last) in enumerate(pairwise(starts)):
        mine = (cells >= first) & (cells < last) & (common != NULL)
        yield Offers(field, cells[mine] - first, common[mine])


def _chained(rule: Agreement, codes: Sequence[Ints], starts: Ints) -> Iterator[Ints]:
    """For each target, two rows of cells: each cell of a group, and one that stands for the group."""
    rows, groups = grouped(rule.sides, codes)
    shared = np.isin(np.concatenate(groups), np.intersect1d(groups[0], groups[-1]))
    _, first, group = np.unique(np.concatenate(groups)[shared], return_index=True, return_inverse=True)
    for targets in zip(*(side.targets for side in rule.sides), strict=True):
        cells = np.concatenate([starts[field] + part for field, part in zip(targets, rows, strict=True)])[shared]
        yield np.stack([cells, cells[first][group]])


def contradiction(task: Task, codes: Sequence[Ints], broken: Sequence[Violations]) -> NoAnswerError:
    return NoAnswerError(*(_diagnostic(task, codes, each) for each in broken))


def _diagnostic(task: Task, codes: Sequence[Ints], broken: Violations) -> Diagnostic:
    field = task.fields[broken.field]
    clashing = np.unique(np.append(codes[broken.field][broken.rows], broken.suggestions[broken.suggestions != NULL]))
    shown = ["null" if code == NULL else f"`{field.values.texts[code]}`" for code in clashing[:_VALUES_SHOWN]]
    more = f" and {len(clashing) - len(shown):,} more" if len(clashing) > len(shown) else ""
    return Diagnostic(
        "contradiction",
        f"{broken.origin} is hard, and no repair was found that makes it hold: "
        f"it is broken in {field.table}.{field.name} by {', '.join(shown)}{more}",
        (broken.origin.span,),
        "correct these cells, let them be changed, or make the rule soft",
    )
