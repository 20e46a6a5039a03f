"""The calls to HiGHS: a program's linear relaxation, and branch and bound."""

from __future__ import annotations

import time
from dataclasses import dataclass
from threading import Event
from typing import Any

import highspy
import numpy as np

from smln.arrays import Floats
from smln.backends.ilp.program import Program
from smln.backends.protocol import Unsolved
from smln.graph.problem import Infeasible

# Without a deadline the work is counted, not timed, so that the answer is the same on every run.
_PIVOTS_FOR_A_LINE = 5  # simplex iterations for each row and column
_LEAST_PIVOTS = 10_000
_PIVOT_WORK, _FURTHER_PIVOT_WORK = 10**11, 10**9  # iterations times entries
# A search is counted in the times that HiGHS asks whether to stop, since a limit on nodes leaves the root unbounded.
# The time between two of those grows about as the matrix's entries to the power 1.5.
_SEARCH_WORK = 2e9
_LEAST_POLLS = 40
_LARGEST_GAIN = 2.0**50  # HiGHS takes 1e20 for infinity, and fails some way below it
_SMALL_PROGRAM = 2000  # entries; on these the search for a first solution takes longer than the proof

_STATUS = highspy.HighsModelStatus
_INFEASIBLE = (_STATUS.kInfeasible, _STATUS.kUnboundedOrInfeasible)
_LIMITS = (_STATUS.kTimeLimit, _STATUS.kIterationLimit, _STATUS.kSolutionLimit, _STATUS.kInterrupt)


@dataclass(frozen=True)
class Budget:
    """When to give up: at `deadline` on the monotonic clock, or if there is none at a limit of work; or on `stop`."""

    deadline: float | None
    stop: Event
    effort: float = 1.0  # below 1, the share of the limit of work that applies, deadline or not

    @property
    def counted(self) -> bool:
        return self.deadline is None or self.effort < 1

    @property
    def seconds(self) -> float:
        if self.stop.is_set():
            return 0.0
        return np.inf if self.deadline is None else max(0.0, self.deadline - time.monotonic())


@dataclass(frozen=True)
class Relaxation:
    """A point and multipliers for the rows; None for what was not reached."""

    x: Floats | None
    duals: Floats | None
    cut_short: bool
    basis: Any = None
    pivots: int = 0


@dataclass(frozen=True)
class Search:
    """The best integer point found, if any, and a score that none exceeds."""

    x: Floats | None
    bound: float
    cut_short: bool


def relax(program: Program, budget: Budget, earlier: Relaxation | None = None) -> Relaxation:
    """Solve the linear relaxation, going on from that of the same program's first rows. Raises `Infeasible`."""
    options: dict[str, object] = {"solver": "simplex"}
    if budget.counted:
        pivots = _PIVOTS_FOR_A_LINE * (len(program.gains) + len(program.upper))
        work = _PIVOT_WORK if earlier is None else _FURTHER_PIVOT_WORK
        options["simplex_iteration_limit"] = _LEAST_PIVOTS + min(pivots, work // (1 + len(program.columns)))
    highs = _run(program, budget, options, integers=0, basis=earlier and earlier.basis)
    solution = highs.getSolution()
    return Relaxation(
        np.array(solution.col_value) if solution.value_valid else None,
        np.array(solution.row_dual) / -_scale(program) if solution.dual_valid else None,
        highs.getModelStatus() in _LIMITS,
        highs.getBasis(),
        highs.getInfo().simplex_iteration_count,
    )


def search(program: Program, budget: Budget, *, careful: bool) -> Search:
    """Branch and bound; if `careful`, without presolve and with the least tolerance. Raises `Infeasible`."""
    options: dict[str, object] = {
        "mip_rel_gap": 0.0,
        "mip_abs_gap": 1e-7,
        "mip_heuristic_run_feasibility_jump": len(program.columns) > _SMALL_PROGRAM,
    }
    if careful:
        options |= {"presolve": "off", "mip_feasibility_tolerance": 1e-10}
    highs = _run(program, budget, options, integers=len(program.slots))
    solution, status = highs.getSolution(), highs.getModelStatus()
    bounded = solution.value_valid and (status == _STATUS.kOptimal or status in _LIMITS)
    return Search(
        np.array(solution.col_value) if solution.value_valid else None,
        program.constants.sum() - highs.getInfo().mip_dual_bound / _scale(program) if bounded else np.inf,
        status in _LIMITS,
    )


def _scale(program: Program) -> float:
    """A power of two, so that scaling rounds nothing."""
    return float(np.exp2(-np.ceil(np.log2(max(np.abs(program.gains).max() / _LARGEST_GAIN, 1)))))


def _run(program: Program, budget: Budget, options: dict[str, object], integers: int, basis: Any = None) -> Any:
    highs = _loaded(program, integers)
    if basis is not None and basis.valid:
        known = basis.row_status
        basis.row_status = known + [highspy.HighsBasisStatus.kBasic] * (len(program.upper) - len(known))
        highs.setBasis(basis)
    _watch(highs, budget, len(program.columns))
    for name, value in (options | {"threads": 1, "time_limit": budget.seconds}).items():
        highs.setOptionValue(name, value)
    highs.run()
    if highs.getModelStatus() not in _INFEASIBLE:
        return highs
    if options.get("presolve") == "off":
        raise Infeasible
    # Presolve has been known to call a feasible program infeasible.
    return _run(program, budget, options | {"presolve": "off"}, integers)


def _watch(highs: Any, budget: Budget, entries: int) -> None:
    """Have HiGHS stop once the budget is spent."""
    kinds = highspy.cb.HighsCallbackType
    polls_left = max(budget.effort * _SEARCH_WORK / (1 + entries) ** 1.5, _LEAST_POLLS) if budget.counted else np.inf

    def poll(kind: int, _message: str, _state: object, reply: Any, _data: object) -> None:
        nonlocal polls_left
        polls_left -= int(kind) == int(kinds.kCallbackMipInterrupt)
        reply.user_interrupt = polls_left < 0 or not budget.seconds

    highs.setCallback(poll, None)
    for kind in (kinds.kCallbackSimplexInterrupt, kinds.kCallbackIpmInterrupt, kinds.kCallbackMipInterrupt):
        highs.startCallback(kind)


def _loaded(program: Program, integers: int) -> Any:
    highs = highspy.Highs()
    highs.silent()
    count = len(program.gains)
    status = highs.passModel(
        count,
        len(program.upper),
        len(program.columns),
        int(highspy.MatrixFormat.kRowwise),
        int(highspy.ObjSense.kMinimize),
        0.0,
        program.gains * -_scale(program),
        np.zeros(count),
        np.ones(count),
        program.lower,
        program.upper,
        program.starts,
        program.columns,
        program.coefficients,
        (np.arange(count) < integers).astype(np.int32),
    )
    if status == highspy.HighsStatus.kError:
        raise Unsolved("HiGHS refused the integer program")
    return highs
