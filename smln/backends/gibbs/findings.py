"""The best answer so far for each variable, as one kind of move after another is tried."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.backends.gibbs.diagnostics import Estimate
from smln.backends.protocol import Sampling, Solution, Unsolved
from smln.graph.problem import Problem

NO_WORLD = "the sampler found no world that keeps every hard rule"


def in_components(problem: Problem, marked: Bools) -> Bools:
    """For each component, whether any of its variables is marked."""
    return np.bincount(problem.components, marked) > 0


@dataclass
class Findings:
    problem: Problem
    values: Floats  # of each slot
    r_hat: Floats  # of each variable, like the rest; nan if there were too few sweeps to tell
    std_error: Floats
    answered: Bools
    unsettled: Bools
    updates: int = 0
    seconds: float = 0.0

    def record(self, chosen: Bools, of_slots: Estimate, unsettled: Bools) -> None:
        """Take the estimate for the chosen variables."""
        np.copyto(self.values, of_slots.mean, where=chosen[self.problem.variable_of_slot])
        for mine, theirs in ((self.r_hat, of_slots.r_hat), (self.std_error, of_slots.std_error)):
            if theirs is not None:
                np.copyto(mine, np.maximum.reduceat(theirs, self.problem.offsets[:-1]), where=chosen)
        self.answered |= chosen
        np.copyto(self.unsettled, unsettled, where=chosen)

    def adopt(self, variables: Ints, part: Findings) -> None:
        """Take the answers found on a part of the problem, which come from stronger moves or a longer run."""
        taken, answered = variables[part.answered], part.answered
        self.values[self.problem.slots_in(taken)] = part.values[answered[part.problem.variable_of_slot]]
        self.r_hat[taken], self.std_error[taken] = part.r_hat[answered], part.std_error[answered]
        self.answered[taken], self.unsettled[taken] = True, part.unsettled[answered]
        self.updates += part.updates
        self.seconds += part.seconds

    def solution(self) -> Solution:
        if not self.answered.all():
            raise Unsolved(NO_WORLD)
        values = self.values / np.add.reduceat(self.values, self.problem.offsets[:-1])[self.problem.variable_of_slot]
        r_hat, error = (None if np.isnan(each).any() else float(each.max()) for each in (self.r_hat, self.std_error))
        sampling = Sampling(self.updates, self.seconds, r_hat, error)
        return Solution(values, sampling=sampling, unsettled=np.flatnonzero(self.unsettled))


def nothing_found(problem: Problem) -> Findings:
    unknown, nobody = np.full(problem.count, np.nan, np.float32), np.zeros(problem.count, bool)
    return Findings(problem, np.zeros(len(problem.unary)), unknown, unknown.copy(), nobody, ~nobody)
