"""Runs a plan's steps in order."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from smln.execute import derive, inputs
from smln.execute.stage import Grounded, ground_stage
from smln.execute.user_functions import call_rows, define_scalar
from smln.execute.workspace import Workspace
from smln.lower.core import Call, Load
from smln.plan.steps import Fixpoint, Query, Solve
from smln.schema import quote


def stages(
    work: Workspace, sources: Mapping[str, object], functions: Mapping[str, Callable[..., Any]]
) -> Iterator[Grounded]:
    """Run the plan, pausing at each factor graph. The caller publishes its answer before asking for the next."""
    for function in work.plan.core.scalar_functions:
        failure = define_scalar(work.engine, function, functions.get(function.name), function.sql_name)
        work.function_failures.append(failure)
    for step in work.plan.steps:
        match step:
            case Load():
                with work.timing("read", f"Reading {step.relation.name}"):
                    inputs.load(step, sources, work)
            case Query():
                with work.timing("derive", f"Deriving {step.table.partition('$')[0]}"):
                    derive.run_query(step, work)
            case Fixpoint():
                with work.timing("derive", f"Deriving {step.start[0].table.partition('$')[0]}"):
                    derive.run_fixpoint(step, work)
            case Call():
                with work.timing("derive", f"Calling {step.function.name}"):
                    arguments = f"SELECT * FROM {quote(step.source)} ORDER BY ALL"
                    call_rows(work.engine, step.function, functions.get(step.function.name), arguments, step.table)
                    work.row_counts[step.table] = work.engine.rows(f"SELECT count(*) FROM {quote(step.table)}")[0][0]
            case Solve():
                yield ground_stage(step, work)
