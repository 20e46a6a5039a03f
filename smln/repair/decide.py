"""From the solved graph to the changes that are written."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from smln.arrays import Bools, Floats, Ints, first_maxima
from smln.backends.auto import solve
from smln.backends.protocol import Request
from smln.errors import Origin
from smln.graph.problem import Infeasible, Terms
from smln.graph.simplify import reduce
from smln.repair.cells import Options, Task
from smln.repair.hard import broken_hard_rules, contradiction
from smln.repair.keys import numbered, run_starts
from smln.repair.model import RepairModel

_ROUNDING = 1e-6  # an even chance must stay a tie, whatever the last digits of the solver's answer
_LEAST_CHANCE = 1e-12


@dataclass(frozen=True)
class Changes:
    """The new values of one field, by row."""

    field: int
    rows: Ints
    codes: Ints
    confidences: Floats
    rules: Ints  # for each change, an index into `explanations`
    explanations: tuple[tuple[Origin, ...], ...]  # the rules that support a change; none for a @vocabulary typo


def decide(
    task: Task, model: RepairModel, values: Floats, min_confidence: float, request: Request
) -> tuple[Changes, ...]:
    """The changes to each field that has any. `values` gives each slot's probability, or 0 and 1 for one world."""
    picks = [_confident(options, values, min_confidence) for options in model.options]
    if broken_hard_rules(task, _written(task, model, picks)):
        try:
            chosen = _nearest_allowed(model, values, picks, request)
        except Infeasible:
            pass  # reported below, with the values that clash
        else:
            picks = [np.flatnonzero(chosen[options.slots] & ~run_starts(options.rows)) for options in model.options]
        if broken := broken_hard_rules(task, codes := _written(task, model, picks)):
            raise contradiction(task, codes, broken)
    return tuple(_changes(field, model, picked, values) for field, picked in enumerate(picks) if len(picked))


def _confident(options: Options, values: Floats, min_confidence: float) -> Ints:
    """The indices of the options to write: each is above the threshold, and likelier than any other of its cell."""
    first, chances = run_starts(options.rows), values[options.slots]
    starts, cell = np.append(np.flatnonzero(first), len(first)), np.cumsum(first) - 1
    top = first_maxima(np.where(first | (options.codes < 0), -1.0, chances), starts)
    rivals = np.bincount(cell, ~first & (options.codes >= 0) & (chances > chances[top][cell] - _ROUNDING), len(top))
    enough = chances[top] > min(min_confidence + _ROUNDING, 1 - _LEAST_CHANCE)
    return np.asarray(top[enough & (rivals == 1) & ~first[top] & (options.codes[top] >= 0)])


def _written(task: Task, model: RepairModel, picks: Sequence[Ints]) -> list[Ints]:
    written = [field.codes.copy() for field in task.fields]
    for codes, options, picked in zip(written, model.options, picks, strict=True):
        codes[options.rows[picked]] = options.codes[picked]
    return written


def _nearest_allowed(model: RepairModel, values: Floats, picks: Sequence[Ints], request: Request) -> Bools:
    """The slots of the world that keeps the hard rules and departs least from the picks, likelier values first."""
    graph = model.graph
    allowed, scores = graph.allowed.copy(), np.zeros(len(graph.allowed))
    for options, picked in zip(model.options, picks, strict=True):
        first = run_starts(options.rows)
        wanted = first & ~np.isin(options.rows, options.rows[picked])
        wanted[picked] = True
        allowed[options.slots[~first & (options.codes < 0)]] = False
        scores[options.slots] = values[options.slots] + 2 * wanted
    reduction = reduce(graph.offsets, allowed, graph.hard_terms())
    problem = reduction.problem([Terms(np.arange(len(scores), dtype=np.int32)[:, None], scores)])
    return reduction.expand(solve(problem, replace(request, map=True), approximate=True).solution.values) > 0


def _changes(field: int, model: RepairModel, picked: Ints, values: Floats) -> Changes:
    options = model.options[field]
    slots = options.slots[picked]
    support = {origin: held for origin, backed in model.reasons if (held := np.isin(slots, backed, kind="table")).any()}
    patterns = numbered([held.astype(np.int32) for held in support.values()], len(slots))
    _, examples, rules = np.unique(patterns, return_index=True, return_inverse=True)
    explanations = tuple(tuple(origin for origin, held in support.items() if held[example]) for example in examples)
    return Changes(field, options.rows[picked], options.codes[picked], values[slots], rules, explanations)
