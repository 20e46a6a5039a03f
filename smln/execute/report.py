"""What a run did, gathered stage by stage: `run.json` and the weights."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from smln.backends.protocol import Sampling
from smln.errors import Origin
from smln.execute.stage import Grounded, Inference
from smln.execute.workspace import Workspace
from smln.graph.blocks import Rule
from smln.schema import literal

RESULTS_FORMAT = 1


def _in_source_order(origin: Origin) -> tuple[str, int]:
    return origin.span.source.name, origin.span.start


def _largest(values: list[float | None]) -> float | None:
    """None if any is unknown or infinite, which JSON cannot hold."""
    return (
        max(known) if len(known := [v for v in values if v is not None and math.isfinite(v)]) == len(values) else None
    )


@dataclass
class Report:
    variables: int = 0
    factors: dict[Origin, int] = field(default_factory=dict)
    backends: Counter[str] = field(default_factory=Counter)
    weights: list[tuple[Origin, str, float]] = field(default_factory=list)
    objective: float = 0.0
    gap: float = 0.0
    sampling: list[Sampling] = field(default_factory=list)
    unsettled: int = 0

    def add(self, stage: Grounded, inference: Inference) -> None:
        self.variables += stage.layout.count
        for rule in stage.graph.rules:
            self.factors[rule.origin] = self.factors.get(rule.origin, 0) + len(rule.block)
            self._add_weights(rule)
        self.backends.update(inference.backends)
        self.objective += inference.objective or 0.0
        solution = inference.solution
        self.gap += math.inf if solution.gap is None else solution.gap
        self.sampling += [solution.sampling] if solution.sampling else []
        self.unsettled += len(solution.unsettled)

    def _add_weights(self, rule: Rule) -> None:
        self.weights += [
            (rule.origin, ", ".join(key), w) for key, w in zip(rule.keys, rule.weights.tolist(), strict=True)
        ]

    def weights_query(self) -> str | None:
        rows = sorted(self.weights, key=lambda row: _in_source_order(row[0]))
        values = ", ".join(f"({literal(origin.name)}, {literal(key or None)}, {literal(w)})" for origin, key, w in rows)
        select = "SELECT rule, key::VARCHAR AS key, weight, NULL::DOUBLE AS std_error"
        return f"{select} FROM (VALUES {values}) AS weights(rule, key, weight)" if rows else None

    def summary(self, work: Workspace) -> dict[str, Any]:
        summary: dict[str, Any] = {
            "format": RESULTS_FORMAT,
            "seed": work.settings.seed,
            "variables": self.variables,
            "factors": sum(self.factors.values()),
            "rules": [{"rule": o.name, "factors": self.factors[o]} for o in sorted(self.factors, key=_in_source_order)],
            "backends": dict(sorted(self.backends.items())),
            "seconds": {phase: round(seconds, 4) for phase, seconds in work.seconds.items()},
            "suspect_rules": [],
        }
        if work.settings.map:
            bound = self.objective + self.gap if math.isfinite(self.gap) else None
            summary |= {"objective": self.objective, "bound": bound, "optimal": self.gap == 0}
        if self.sampling:
            summary |= {
                "updates": sum(each.updates for each in self.sampling),
                "sweep_seconds": sum(each.sweep_seconds for each in self.sampling),
                "max_r_hat": _largest([each.max_r_hat for each in self.sampling]),
                "max_std_error": _largest([each.max_std_error for each in self.sampling]),
                "unsettled": self.unsettled,
            }
        return summary
