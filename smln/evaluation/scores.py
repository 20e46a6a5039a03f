"""The figures of an evaluation, gathered relation by relation."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from smln.arrays import Bools, Floats
from smln.evaluation import metrics
from smln.execute.outputs import Output
from smln.execute.workspace import Workspace
from smln.plan.sql import listed
from smln.schema import literal, quote


@dataclass
class Scores:
    figures: dict[str, dict[str, float | None]] = field(default_factory=dict)
    calibration: list[dict[str, Any]] = field(default_factory=list)
    tables: list[Output] = field(default_factory=list)

    def add(self, subject: str, figures: Mapping[str, float | None]) -> None:
        self.figures.setdefault(subject, {}).update(figures)

    def calibrate(self, subject: str, probabilities: Floats, truth: Bools) -> None:
        bins = metrics.calibration(probabilities, truth)
        self.calibration += [{"relation": subject} | each for each in bins]
        miss = sum(each["rows"] * abs(each["predicted"] - each["observed"]) for each in bins)
        self.add(subject, {"calibration_error": miss / len(truth) if len(truth) else None})

    def outputs(self, work: Workspace) -> list[Output]:
        names = list(dict.fromkeys(name for figures in self.figures.values() for name in figures))
        rows = [{"relation": subject} | {n: figures.get(n) for n in names} for subject, figures in self.figures.items()]
        small = {"scores": rows, "calibration": self.calibration}
        return [_stored(name, table, work) for name, table in small.items() if table] + self.tables


def _stored(name: str, rows: list[dict[str, Any]], work: Workspace) -> Output:
    def plain(value: Any) -> str:
        return literal(round(float(value), 6) if isinstance(value, float) else value)

    values = ", ".join(f"({', '.join(map(plain, row.values()))})" for row in rows)
    work.engine.create(f"${name}", f"SELECT * FROM (VALUES {values}) AS figures({listed(rows[0])})")
    return Output(name, f"SELECT * FROM {quote(f'${name}')}", "rowid")
