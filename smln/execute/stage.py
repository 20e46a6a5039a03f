"""One stage: ground its factor graph, answer it, and publish the answer as tables."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from smln.arrays import Bools, Floats, first_maxima
from smln.backends import auto
from smln.backends.protocol import Request, Solution, Unsolved
from smln.errors import Diagnostic, NoAnswerError
from smln.execute.conflict import find_conflict
from smln.execute.evidence import Evidence
from smln.execute.ground import ground
from smln.execute.variables import Layout, Placement
from smln.execute.workspace import Workspace
from smln.graph.blocks import FactorGraph
from smln.graph.problem import Infeasible
from smln.graph.simplify import reduce
from smln.lower.core import rows_table
from smln.plan.sql import listed
from smln.plan.steps import Solve
from smln.schema import quote


@dataclass(frozen=True)
class Grounded:
    layout: Layout
    evidence: Evidence
    graph: FactorGraph


@dataclass(frozen=True)
class Inference:
    """`solution` is on the graph's own slots and variables."""

    solution: Solution
    backends: dict[str, int]
    objective: float | None


def ground_stage(step: Solve, work: Workspace) -> Grounded:
    with work.timing("ground", "Grounding"):
        layout = Layout(step.variables, work)
        evidence = Evidence(step.variables, layout, work)
        rules = tuple(ground(each, layout, work) for each in step.grounds)
    return Grounded(layout, evidence, FactorGraph(layout.offsets, evidence.allowed, rules))


def infer(stage: Grounded, work: Workspace) -> Inference:
    graph, settings = stage.graph, work.settings
    left = None if settings.time_limit is None else max(0.0, settings.time_limit - work.seconds["infer"])
    request = Request(settings.map, settings.seed, settings.threads, settings.sweeps, settings.chains, left)
    try:
        with work.timing("simplify", "Simplifying"):
            reduction = reduce(graph.offsets, graph.allowed, graph.hard_terms())
            problem = reduction.problem(graph.soft_terms())
        with work.timing("infer", "Searching for the best world" if settings.map else "Computing probabilities"):
            answer = auto.solve(problem, request, settings.backend)
    except (Infeasible, Unsolved) as failure:
        cause = str(failure) or "no world satisfies the hard rules"
        error = find_conflict(graph, stage.layout, stage.evidence) or NoAnswerError(Diagnostic("unsolved", cause))
        raise error from None
    found = answer.solution
    values = reduction.expand(found.values)
    first_slots = np.flatnonzero(reduction.open)[problem.offsets[found.unsettled]]
    solution = Solution(values, found.gap, found.sampling, np.searchsorted(graph.offsets, first_slots, "right") - 1)
    if len(solution.unsettled):
        _report_unsettled(solution, stage, work)
    return Inference(solution, answer.backends, graph.log_potential(values > 0.5) if settings.map else None)


def _report_unsettled(solution: Solution, stage: Grounded, work: Workspace) -> None:
    count, slots = len(solution.unsettled), stage.graph.offsets[solution.unsettled[:5]].tolist()
    names = stage.layout.atoms(slots, variables=True)
    which = ", ".join(names[slot] for slot in slots) + f" and {count - len(slots):,} more" * (count > len(slots))
    if work.settings.has_budget:
        work.warn("unsettled", f"within this budget, the chains did not settle on {which}")
    else:
        hint = "try smaller weights; `--sweeps N` writes the best estimate, with its quality stated"
        raise NoAnswerError(Diagnostic("unsettled", f"the chains never agreed on {which}", hint=hint))


def _significant(values: Floats) -> Floats:
    """Rounded to nine digits, so that rounding errors neither show nor break a tie."""
    scale = 10.0 ** (8 - np.floor(np.log10(np.maximum(values, 1e-290))))
    return np.asarray(np.clip(np.round(values * scale) / scale, 0, 1))


def _judged_true(placement: Placement, probabilities: Floats) -> Bools:
    if not placement.relation.categorical:
        return probabilities > 0.5
    true = np.zeros(placement.rows, bool)
    true[first_maxima(probabilities, np.append(placement.starts, placement.end_slot) - placement.first_slot)] = True
    return true


def publish(stage: Grounded, values: Floats, work: Workspace) -> None:
    with work.timing("publish", "Storing the answer"):
        given = stage.evidence.given()
        for name, placement in stage.layout.placements.items():
            probabilities = _significant(values[placement.true_slots])
            answer = {
                "$probability": probabilities,
                "$true": _judged_true(placement, probabilities),
                "$evidence": given[placement.true_slots].copy(),
                "$row": np.arange(placement.rows),
            }
            work.engine.put("$answer", answer)
            columns = listed(column.name for column in work.plan.tables[name].columns)
            work.create(name, f'SELECT {columns} FROM {quote(rows_table(name))} JOIN "$answer" USING ("$row")')
            work.engine.drop("$answer")
