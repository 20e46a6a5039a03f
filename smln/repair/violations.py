"""What breaks the quality rules in some version of the tables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from smln.arrays import Bools, Ints
from smln.repair.cells import NULL, Agreement, Field, Task, Violations
from smln.repair.keys import best, grouped, packed, unpacked


def violations(task: Task, codes: Sequence[Ints]) -> list[Violations]:
    """The cells that break each rule, when the fields have these codes. No entry is empty."""
    broken = [each for rule in task.agreements for each in _disagreements(rule, task.fields, codes)]
    broken += [each for rule in task.constraints for each in rule.violations(codes)]
    return [each for each in broken if len(each.rows)]


def _disagreements(rule: Agreement, fields: Sequence[Field], codes: Sequence[Ints]) -> Iterator[Violations]:
    sides = tuple(dict.fromkeys(rule.sides))
    rows, groups = grouped(sides, codes)
    count = max(int(each.max(initial=0)) for each in groups) + 1
    for index, targets in enumerate(zip(*(side.targets for side in sides), strict=True)):
        values = [codes[field][part] for field, part in zip(targets, rows, strict=True)]
        if rule.values is not None:
            wrong = rows[0][values[0] != rule.values[index]]
            yield Violations(rule.origin, targets[0], wrong, np.full(len(wrong), rule.values[index]))
            continue
        for mine, field in enumerate(targets):
            other = len(sides) - 1 - mine
            if not fields[field].changeable and fields[targets[other]].changeable:
                continue  # a master table is the standard, so the fault is the other side's
            witnesses = values[other] != NULL if mine != other else np.ones(len(values[other]), bool)
            group, value = groups[other][witnesses], values[other][witnesses]
            differs = _differs(group, value, groups[mine], values[mine], count)
            asked = np.bincount(groups[mine][differs], minlength=count)[group] > 0
            trusted = fields[targets[other]].trusted[rows[other][witnesses][asked]]
            leaders = _leaders(group[asked], value[asked], trusted, count)
            yield Violations(rule.origin, field, rows[mine][differs], leaders[groups[mine][differs]])


def _differs(witness_groups: Ints, witness_values: Ints, groups: Ints, values: Ints, count: int) -> Bools:
    """Whether each value differs from that of some witness in its group."""
    low, high = np.full(count, np.iinfo(np.int32).max, np.int32), np.full(count, NULL, np.int32)
    np.minimum.at(low, witness_groups, witness_values)
    np.maximum.at(high, witness_groups, witness_values)
    return np.asarray((low[groups] < values) | (high[groups] > values))


def _leaders(groups: Ints, values: Ints, trusted: Bools, count: int) -> Ints:
    """Each group's commonest value, by the trusted cells if it has any. A tie gives NULL."""
    votes = (values != NULL) & (trusted | (np.bincount(groups[trusted], minlength=count)[groups] == 0))
    pairs, counts = np.unique(packed(groups[votes], values[votes]), return_counts=True)
    group, value = unpacked(pairs)
    top = best(group, counts.astype(float), 1)
    leaders, most = np.full(count, NULL), np.zeros(count, np.int64)
    leaders[group[top]], most[group[top]] = value[top], counts[top]
    leaders[np.bincount(group[counts == most[group]], minlength=count) > 1] = NULL
    return leaders
