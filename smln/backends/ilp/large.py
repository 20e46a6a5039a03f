"""Components too large to prove: a bound by message passing, a world by local search and HiGHS on neighbourhoods."""

from __future__ import annotations

import time
from functools import cache

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.backends.bp.network import Network, until
from smln.backends.bp.schedule import Schedule
from smln.backends.ilp.batching import part_of, proved
from smln.backends.ilp.regions import grow
from smln.backends.ilp.stages import Found, better, gaps_between, scores_of, spread
from smln.backends.local_search.search import graph_of, improve, softened
from smln.backends.protocol import Request
from smln.graph.problem import Problem
from smln.graph.simplify import reduce

_DUAL = Schedule(tolerance=1e-9, damping=0.0)
_SWEEPS, _SWEEP_WORK = 2000, 2e8  # work is in entries of messages
_BOUNDING_SHARE = 0.4  # of a time limit
_ROUNDS, _IDLE_ROUNDS = 24, 6
_REGION_LITERALS, _ROUND_LITERALS, _ALL_LITERALS = 300, 40_000, 160_000
_REGION_EFFORT = 1e-4


def approached(
    problem: Problem, start: Ints, request: Request, deadline: float | None, *, neighbourhoods: bool
) -> Found:
    """A world no worse than `start`, and a true gap. Raises `Infeasible` if the messages prove that."""

    def left(share: float) -> float | None:
        end = part_of(deadline, share)
        return None if end is None else end - time.monotonic()

    network, soft = Network(problem, _DUAL, maximise=True, dual=True), softened(problem)
    network.run(_SWEEPS, _SWEEP_WORK, until(left(_BOUNDING_SHARE)))
    bounds = np.asarray(np.bincount(problem.components, network.bounds()), float)
    states = improve(problem, better(soft, start, network.decode()), until(left(0.5)))
    if neighbourhoods and gaps_between(bounds, scores_of(problem, states)).any():
        states = better(soft, states, improve(problem, states, until(left(0.6)), anneal_with=request.seed))
    random, expired = np.random.default_rng(request.seed), until(left(1))
    graph, idle, work = cache(lambda: graph_of(soft)), 0, 0
    for _ in range(_ROUNDS if neighbourhoods else 0):
        unproved = gaps_between(bounds, scores_of(problem, states))[problem.components] > 0
        if not unproved.any() or idle == _IDLE_ROUNDS or expired() or (deadline is None and work >= _ALL_LITERALS):
            break
        seeds = _seeds(problem, states, network.leads(states), unproved, random)
        free, literals = grow(graph(), seeds, _REGION_LITERALS << idle // 2, _ROUND_LITERALS)
        fresh = better(soft, states, _resolved(soft, states, free, request.threads, deadline))
        states, idle, work = fresh, idle + 1 if np.array_equal(fresh, states) else 0, work + literals
    gaps = gaps_between(bounds, scores_of(problem, states))
    return Found(states, spread(problem, gaps), np.zeros(problem.count, bool))


def _seeds(problem: Problem, states: Ints, leads: Floats, unproved: Bools, random: np.random.Generator) -> Ints:
    """The variables of broken hard terms, then the others, most in doubt first, shuffled enough to vary the regions."""
    ranks = np.argsort(np.argsort(leads, kind="stable")) * random.random(problem.count)
    for terms in problem.terms:
        hard = terms.literals[np.isneginf(terms.weights)]
        broken = problem.variables_of(hard[problem.holds(hard, states)])
        ranks[broken] = -random.random(broken.shape)
    order = np.argsort(ranks, kind="stable")
    return order[unproved[order]]


def _resolved(soft: Problem, states: Ints, free: Bools, threads: int, deadline: float | None) -> Ints:
    """The world with the free variables solved again, given the others. No region gets worse."""
    allowed = free[soft.variable_of_slot]
    allowed[soft.offsets[:-1] + states] = True
    reduction = reduce(soft.offsets, allowed, [])
    part, result = reduction.problem(soft.terms), states.copy()
    part = Problem(part.offsets, part.unary + soft.unary[reduction.open], part.terms)
    result[free] = better(part, states[free], proved(part, threads, deadline, _REGION_EFFORT).states)
    return result
