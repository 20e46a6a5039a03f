"""Exact marginals and MAP: enumeration for tiny components, and a junction tree for narrow ones."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from smln.arrays import Bools, Floats, Ints
from smln.backends.batches import batches
from smln.backends.exact.enumeration import BLOCK_CELLS, Worlds
from smln.backends.exact.plan import Plan, plan_of, world_bits, world_cells
from smln.backends.exact.tree import JunctionTree
from smln.backends.protocol import Request, Solution, Unsolved
from smln.graph.problem import Problem
from smln.progress import current_progress

_MOST_SECONDS = 30.0  # for one component
_LEAST_SECONDS = 0.1  # no time limit refuses a component that is quicker than this
_TREE_ENTRIES = 2**24  # components share a tree up to about this size


def _within_limit(seconds: Floats, request: Request) -> Floats:
    limit = _MOST_SECONDS if request.time_limit is None else np.clip(request.time_limit, _LEAST_SECONDS, _MOST_SECONDS)
    return np.where(seconds <= limit, seconds, np.inf)


def _enumerated(problem: Problem, chosen: Bools, request: Request) -> Iterator[tuple[Ints, Floats]]:
    """Slots and their values, a batch at a time."""
    if not chosen.any():
        return
    variables = np.flatnonzero(chosen[problem.components])
    part, slots = problem.select(variables), problem.slots_in(variables)
    # Components in one batch are padded to the same number of worlds, so theirs differ by a factor of 2 at most.
    for batch in batches(part, world_cells(part) / BLOCK_CELLS, np.ceil(world_bits(part)).astype(np.int64)):
        worlds = Worlds(batch)
        yield slots[batch.slots], worlds.best() if request.map else worlds.marginals()


def _eliminated(plan: Plan, chosen: Bools, request: Request) -> Iterator[tuple[Ints, Floats]]:
    """Slots and their values, a tree at a time."""
    if plan.ordered is None:
        return
    short, order, own_slots = plan.ordered.short, plan.ordered.order, plan.ordered.slots
    wanted = chosen[plan.ordered.components]
    entries = np.where(wanted, order.entries, 0)
    groups = np.where(wanted, (np.cumsum(entries) - entries) // _TREE_ENTRIES, -1)
    numbers, group_of_variable = np.unique(groups[wanted]), groups[short.components]
    for group in numbers:
        variables = np.flatnonzero(group_of_variable == group)
        tree = JunctionTree(short, order, variables, request.threads, len(numbers))
        weights = np.concatenate([np.zeros(0), *(terms.weights for terms in tree.problem.terms)])
        values = tree.beliefs(tree.problem.unary, weights, best=request.map).slots
        del tree  # its tables go before the next tree's are made
        slots = short.slots_in(variables)
        original = slots < len(own_slots)
        yield own_slots[slots[original]], values[original]


class Exact:
    """Gives each component to the cheaper of enumeration and elimination."""

    def costs(self, problem: Problem, request: Request) -> Floats:
        return _within_limit(plan_of(problem).seconds, request)

    def solve(self, problem: Problem, request: Request) -> Solution:
        return self.solve_components(problem, request, np.ones(problem.components.max() + 1, bool))

    def solve_components(self, problem: Problem, request: Request, chosen: Bools) -> Solution:
        """`solve` on the selection of these components, with the plan that `costs` made for the whole problem."""
        plan = plan_of(problem)
        if len(refused := np.flatnonzero(chosen & np.isinf(self.costs(problem, request)))):
            worst = refused[plan.seconds[refused].argmax()]
            seconds = plan.seconds[worst]
            cause = "is too densely connected" if seconds > _MOST_SECONDS else "needs more than the time limit"
            size = np.count_nonzero(problem.components == worst)
            raise Unsolved(f"a component of {size:,} variables {cause} for the exact backend")
        values, done = np.zeros(len(problem.unary)), 0
        wanted = chosen[problem.components[problem.variable_of_slot]]
        total = int(wanted.sum())
        for parts in (
            _enumerated(problem, chosen & plan.enumerated, request),
            _eliminated(plan, chosen & ~plan.enumerated, request),
        ):
            for slots, found in parts:
                values[slots] = found
                done += len(slots)
                current_progress().advance(done, total)
        return Solution(values[wanted], gap=0.0 if request.map else None)
