"""The ways to answer a problem in which every component has pairs. *Plain* ones have no terms."""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from smln.arrays import Bools, Floats
from smln.backends.partition import best, cutting, small
from smln.backends.partition.clusters import clusters
from smln.backends.partition.expansion import forbidding, with_terms
from smln.backends.partition.graph import Graph, false_slots, merged, pair_graph
from smln.backends.protocol import Request, Solution, Unsolved
from smln.backends.shares import Answer, cheapest, deadline_of, remaining
from smln.graph.problem import APART, Equivalence, Infeasible, Problem

_PLAIN_CHAINS = 4
_COUPLED_CHAINS = 8  # hard terms make more modes to fall into
_MOST_CUT_EDGES = 2_000  # in one component
_ALL_CUT_EDGES = 20_000


def pairs_of(problem: Problem) -> Equivalence:
    assert problem.equivalence is not None
    return problem.equivalence


class _Plain:
    """A plain problem as a graph, and the way back."""

    def __init__(self, problem: Problem) -> None:
        self._problem, pairs = problem, pairs_of(problem)
        self.graph, edges = merged(pairs.count, pairs.left, pairs.right, pair_graph(problem, pairs).weights)
        live = pairs.slots != APART
        self._slots, self._edge_of_variable = pairs.slots[live], np.empty(problem.count, np.int64)
        self._edge_of_variable[problem.variable_of_slot[self._slots]] = edges[live]

    def values(self, of_edges: Floats | Bools) -> Floats:
        values = of_edges[self._edge_of_variable][self._problem.variable_of_slot].astype(np.float64)
        false = false_slots(self._problem, self._slots)
        values[false] = 1 - values[false]
        return values

    def variables(self, edges: Bools) -> Bools:
        return edges[self._edge_of_variable]


def exact_plain(problem: Problem, request: Request) -> Answer:
    plain = _Plain(problem)
    return Answer(Solution(plain.values(small.solve(plain.graph, request))), {"exact": problem.count})


def _cut(graph: Graph, together: Bools, gap: float, request: Request, solver: cutting.Solver) -> tuple[Bools, float]:
    """Improve on a partition and its gap by cutting planes."""
    live = np.isfinite(graph.weights)
    unary = np.stack([np.zeros(live.sum()), graph.weights[live]], axis=1).ravel()
    pairs = Equivalence(graph.left, graph.right, np.where(live, 2 * np.cumsum(live) - 1, APART))
    problem = Problem(np.arange(0, len(unary) + 1, 2), unary, (), pairs)
    known = graph.scores(together).sum() + gap
    try:
        found = cutting.relaxed(problem, pairs, request, solver)
    except Unsolved:
        return together, gap
    closed = graph.together(graph.joined_by(live & (found.values[pairs.slots] > 0.5)))
    together = np.where((graph.scores(closed) > graph.scores(together))[graph.owners], closed, together)
    return together, float(best.gaps(np.array(min(known, found.bound)), graph.scores(together).sum()))


def _searched(graph: Graph, request: Request, solver: cutting.Solver) -> tuple[Bools, float, Bools]:
    """(The edges within a block, the gap, the edges that cutting planes worked on)."""
    from smln.backends.partition import cycles, search  # load numba

    began = time.monotonic()
    together = search.searched(graph, request.seed, deadline_of(remaining(request, began, 0.5)))
    gaps = best.gaps(cycles.bounds(graph, together), graph.scores(together))
    edges = np.bincount(graph.owners)
    costs = np.where((gaps > 0) & (edges <= _MOST_CUT_EDGES), edges, np.inf)
    hopeless = costs[np.isfinite(costs)].sum() > _ALL_CUT_EDGES and request.time_limit is None
    allowance = _MOST_CUT_EDGES if hopeless else _ALL_CUT_EDGES  # short of a proof, cuts only trim the gap
    chosen = cheapest(costs, allowance if remaining(request, began).time_limit != 0 else 0)
    cut, gap = chosen[graph.owners], 0.0
    if cut.any():
        together[cut], gap = _cut(graph.take(cut), together[cut], gaps[chosen].sum(), remaining(request, began), solver)
    return together, gap + float(gaps[~chosen].sum()), cut


def best_plain(problem: Problem, request: Request, seconds: float, solver: cutting.Solver | None) -> Answer:
    """Spend these seconds on exact answers, and search the rest if there is a solver for cutting planes."""
    began, plain = time.monotonic(), _Plain(problem)
    found, gap = best.reduced(plain.graph, request, seconds), 0.0
    cut = np.zeros(len(found.left), bool)
    if found.left.any():
        if solver is None:
            raise too_large(int(found.rest.sizes.max()), "exact")
        scored, joined = found.rest.weights != 0, np.zeros(len(found.rest.left), bool)
        joined[scored], gap, worked = _searched(found.rest.take(scored), remaining(request, began), solver)
        found.together[found.left] = found.rest.together(found.rest.joined_by(joined))
        cut[found.left] = np.isin(found.rest.owners, found.rest.owners[scored][worked])
    used = {"exact": ~found.left, "local-search": found.left & ~cut, "ilp": cut}
    counts = {name: count for name, edges in used.items() if (count := int(plain.variables(edges).sum()))}
    return Answer(Solution(plain.values(found.together), gap), counts)


def best_coupled(problem: Problem, request: Request, solver: cutting.Solver) -> Answer:
    """Cutting planes. If they run out, the pairs are fixed at the nearest partition and the rest is solved again."""
    began, pairs = time.monotonic(), pairs_of(problem)
    found = cutting.relaxed(problem, pairs, remaining(request, began, 0.8), solver)
    values = found.values
    if len(found.broken):
        graph, live = pair_graph(problem, pairs), pairs.slots != APART
        belief = np.where(live, 0.25 + 0.5 * values[pairs.slots], 0)
        together = graph.together(clusters(pairs.left, pairs.right, belief, pairs.count))
        try:
            fixed = with_terms(problem, [forbidding(np.where(together, ~pairs.slots, pairs.slots)[live, None])])
            values = fixed.restored(solver(fixed.problem, remaining(request, began))).values
        except Infeasible:
            raise Unsolved("no partition that keeps every hard rule was found within the limit of work") from None
    gap = best.gaps(np.array(found.bound), np.array(cutting.score(problem, values)))
    return Answer(Solution(values, float(gap) if np.isfinite(found.bound) else np.inf), {"ilp": problem.count})


def sampled_plain(problem: Problem, request: Request) -> Answer:
    from smln.backends.partition import chains, sampling  # load numba

    deadline, plain, randoms = deadline_of(request), _Plain(problem), sampling.generators(request, _PLAIN_CHAINS)
    with ThreadPoolExecutor(request.threads) as pool:
        started = chains.PartitionChains(plain.graph, randoms, pool, deadline)
        found = sampling.sample(started, len(randoms), request, pool, deadline)
    unsettled = np.flatnonzero(plain.variables(found.unsettled))
    return Answer(Solution(plain.values(found.means), None, found.sampling, unsettled), {"gibbs": problem.count})


def sampled_coupled(problem: Problem, request: Request) -> Answer:
    from smln.backends.partition import coupled, sampling  # load numba

    deadline, randoms = deadline_of(request), sampling.generators(request, _COUPLED_CHAINS)
    with ThreadPoolExecutor(request.threads) as pool:
        started = coupled.CoupledChains(problem, pairs_of(problem), randoms, pool)
        found = sampling.sample(started, len(randoms), request, pool, deadline)
    observed = np.add.reduceat(found.means, problem.offsets[:-1])
    if not observed.all():
        raise Unsolved("the sampler found no world that keeps every hard rule")
    unsettled = np.flatnonzero(np.logical_or.reduceat(found.unsettled, problem.offsets[:-1]) | (observed < 0.999))
    values = found.means / observed[problem.variable_of_slot]
    return Answer(Solution(values, None, found.sampling, unsettled), {"gibbs": problem.count})


def too_large(items: int, backend: str) -> Unsolved:
    return Unsolved(f"an equivalence links {items:,} items, too many for the {backend} backend")
