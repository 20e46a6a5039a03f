"""From coded tables and their rules to a factor graph over the doubtful cells."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from smln.arrays import Ints
from smln.backends.protocol import Request
from smln.errors import Origin
from smln.graph.blocks import FactorGraph
from smln.repair.cells import Options, Task


@dataclass(frozen=True)
class Suspect:
    """A soft rule that the data shows to be false for one target field, so that it repairs nothing there."""

    origin: Origin
    field: int
    slice: tuple[int, int] | None  # (field, code) of the rows for which it is false; None for the whole table
    share: float  # of those rows that are exceptions


@dataclass(frozen=True)
class RepairModel:
    graph: FactorGraph
    options: tuple[Options, ...]  # for each field
    suspects: tuple[Suspect, ...]
    reasons: tuple[tuple[Origin, Ints], ...]  # the slots that each rule speaks for


def prepare(task: Task, request: Request) -> RepairModel:
    none = np.zeros(0, np.int32)
    graph = FactorGraph(np.array([0, 2]), np.array([False, True]), ())
    return RepairModel(graph, tuple(Options(none, none, none) for _ in task.fields), (), ())
