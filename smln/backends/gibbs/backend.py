"""Marginals by Gibbs sampling."""

from __future__ import annotations

import math
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from smln.arrays import Floats
from smln.backends.protocol import Request, Sampling, Solution, Unsolved
from smln.graph.problem import Problem

_DEFAULT_CHAINS = 4
_TYPICAL_SWEEPS = 10_000
_SECONDS_PER_READ = 2e-9
_LOADING_SECONDS = 0.5


def _largest(values: Floats | None) -> float | None:
    return None if values is None else float(values.max())


class Gibbs:
    """Several chains from spread starts, which run until they agree unless the request sets a budget."""

    def costs(self, problem: Problem, request: Request) -> Floats:
        reads = np.bincount(problem.components, 4.0 * problem.sizes)
        if request.map:
            return np.full(len(reads), np.inf)
        for terms in problem.terms:
            owners = problem.components[problem.variables_of(terms.literals[:, 0])]
            reads += terms.arity * np.bincount(owners, minlength=len(reads))
        sweeps = (request.sweeps or _TYPICAL_SWEEPS) * (request.chains or _DEFAULT_CHAINS)
        return np.asarray(reads * (sweeps * _SECONDS_PER_READ) + _LOADING_SECONDS / max(len(reads), 1))

    def solve(self, problem: Problem, request: Request) -> Solution:
        if request.map:
            raise Unsolved("the gibbs backend gives probabilities, not the most likely world")
        deadline = math.inf if request.time_limit is None else time.monotonic() + request.time_limit

        # These import numba, which a run that only asks for costs should not wait for.
        from smln.backends.gibbs.layout import lay_out
        from smln.backends.gibbs.stopping import Run
        from smln.backends.gibbs.sweeper import Sweeper

        layout = lay_out(problem)
        with ThreadPoolExecutor(request.threads) as pool:
            sweeper = Sweeper(layout, pool, request.threads, deadline)
            run = Run(problem, sweeper, request.seed, request.chains or _DEFAULT_CHAINS)
            if request.sweeps is None:
                outcome = run.until_settled(capped=request.time_limit is None)
            else:
                outcome = run.for_sweeps(request.sweeps)
        found = outcome.estimate
        updates = sweeper.sweeps * problem.count
        sampling = Sampling(updates, sweeper.seconds, _largest(found.r_hat), _largest(found.std_error))
        values = layout.slot_values(found.mean)
        values /= np.add.reduceat(values, problem.offsets[:-1])[problem.variable_of_slot]
        return Solution(values, sampling=sampling, unsettled=outcome.unsettled)
