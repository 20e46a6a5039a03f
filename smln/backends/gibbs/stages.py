"""Which moves are tried, in which order, and on which components."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial

import numpy as np

from smln.arrays import Bools, Ints
from smln.backends.gibbs.blocks import TooLarge
from smln.backends.gibbs.escalation import BlockRun, in_one_block
from smln.backends.gibbs.findings import Findings, in_components, nothing_found
from smln.backends.gibbs.layout import lay_out
from smln.backends.gibbs.stopping import Run
from smln.backends.gibbs.sweeper import Sweeper
from smln.backends.protocol import Request, Unsolved
from smln.graph.problem import Problem

_SMALL_COMPONENT = 500  # variables; tempering one is cheap, and is the best test that no mode was missed
_HEAVY_WEIGHT = 6.0
_MOST_LITERALS = 20_000_000  # stronger moves on more than this could not finish within their cap
_TRIAL_SHARE = 0.5  # of the time left, for a stage that has another after it


def _is_harsh(problem: Problem) -> Bools:
    """Variables in a term so heavy that it could hide a mode from every chain."""
    harsh = np.zeros(problem.count, bool)
    for terms in problem.terms:
        harsh[problem.variables_of(terms.literals[np.abs(terms.weights) > _HEAVY_WEIGHT, 0])] = True
    return harsh


class Stages:
    def __init__(self, problem: Problem, request: Request, chains: int, pool: Executor) -> None:
        self._chains = chains
        self._problem, self._request, self._pool = problem, request, pool
        self._deadline = math.inf if request.time_limit is None else time.monotonic() + request.time_limit
        self._found = nothing_found(problem)

    def run(self) -> Findings:
        problem = self._problem
        if self._request.sweeps is not None:
            return self._single_sites(problem)
        self._found = self._single_sites(problem)
        small = np.bincount(problem.components) <= _SMALL_COMPONENT
        # Chains that agree on a harsh model are checked by stronger moves.
        doubted = small & in_components(problem, _is_harsh(problem))
        doubted &= ~self._try(lambda part, _: in_one_block(part), self._pending | doubted)
        self._try(partial(self._blocks, tempered=False), self._pending & ~small)
        self._try(partial(self._blocks, tempered=True), self._pending | doubted)
        return self._found

    @property
    def _pending(self) -> Bools:
        return in_components(self._problem, self._found.unsettled)

    def _try(self, stage: Callable[[Problem, Ints], Findings], components: Bools) -> Bools:
        """Run a stage on these components, and say which it answered."""
        answered = np.zeros(len(components), bool)
        if components.any() and time.monotonic() < self._deadline:
            variables = np.flatnonzero(components[self._problem.components])
            part = self._problem.select(variables)
            if sum(terms.literals.size for terms in part.terms) <= _MOST_LITERALS:
                found = stage(part, variables)
                self._found.adopt(variables, found)
                answered[self._problem.components[variables[found.answered]]] = True
        return answered

    def _trial_deadline(self) -> float:
        now = time.monotonic()
        return now + _TRIAL_SHARE * (self._deadline - now)

    def _single_sites(self, problem: Problem) -> Findings:
        request, found = self._request, nothing_found(problem)
        deadline = self._trial_deadline() if request.sweeps is None else self._deadline
        variables, part = np.arange(problem.count), problem
        while True:
            sweeper = Sweeper(lay_out(part), self._pool, request.threads, deadline)
            try:
                run = Run(part, sweeper, request.seed, self._chains)
            except Unsolved:
                return found  # tempering may yet find an allowed world
            if request.sweeps is not None:
                return run.for_sweeps(request.sweeps)
            outcome, unfinished = run.until_settled()
            found.adopt(variables, outcome)
            if not unfinished.any():
                return found
            variables = variables[unfinished]
            part = problem.select(variables)

    def _blocks(self, problem: Problem, variables: Ints, tempered: bool) -> Findings:
        deadline = self._deadline if tempered else self._trial_deadline()
        try:
            run = BlockRun(problem, self._request.seed, tempered, self._pool, deadline)
        except TooLarge:
            return nothing_found(problem)
        earlier = self._found.values[self._problem.slots_in(variables)]
        earlier[self._found.unsettled[variables][problem.variable_of_slot]] = np.nan
        return run.until_settled(not tempered or self._request.time_limit is None, earlier)
