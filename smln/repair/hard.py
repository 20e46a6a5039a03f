"""Hard quality rules: whether they hold, and the error when they cannot."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from smln.arrays import Ints
from smln.errors import Diagnostic, NoAnswerError
from smln.repair.cells import NULL, Task, Violations
from smln.repair.violations import violations

_VALUES_SHOWN = 5


def broken_hard_rules(task: Task, codes: Sequence[Ints]) -> list[Violations]:
    agreements = tuple(rule for rule in task.agreements if rule.strength.hard)
    constraints = tuple(rule for rule in task.constraints if rule.strength.hard)
    return violations(replace(task, agreements=agreements, constraints=constraints), codes)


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
