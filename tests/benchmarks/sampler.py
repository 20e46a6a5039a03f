"""Gibbs updates a second on a large grid and on random triples, beside dwave-samplers if it is installed."""

import importlib.util
import os
import time

import numpy as np

from smln.backends.gibbs.backend import Gibbs
from smln.backends.protocol import Request
from smln.graph.problem import Terms
from smln.graph.simplify import simplify

GRID_SWEEPS = 300


def grid(side=1000):
    cell = np.arange(side * side, dtype=np.int32).reshape(side, side)
    links = np.r_[np.c_[cell[:, :-1].ravel(), cell[:, 1:].ravel()], np.c_[cell[:-1].ravel(), cell[1:].ravel()]]
    return np.random.default_rng(0).normal(0.2, 0.6, cell.size), links


def grid_problem(field, links):
    agree = np.full(len(links), 0.5)
    up = Terms(2 * np.arange(len(field), dtype=np.int32)[:, None] + 1, field)
    return simplify(2 * np.arange(len(field) + 1), [up, Terms(2 * links, agree), Terms(2 * links + 1, agree)])[0]


def triples_problem(count=200_000):
    random = np.random.default_rng(0)
    literals = (2 * random.integers(0, count, (10 * count, 3)) + [1, 1, 0]).astype(np.int32)
    return simplify(2 * np.arange(count + 1), [Terms(literals, random.normal(0, 0.4, len(literals)))])[0]


def measure(name, problem, sweeps):
    Gibbs().solve(problem, Request(sweeps=1, chains=1))
    for threads in sorted({1, os.cpu_count()}):
        start = time.perf_counter()
        sampling = Gibbs().solve(problem, Request(sweeps=sweeps, chains=1, threads=threads)).sampling
        rest = time.perf_counter() - start - sampling.sweep_seconds
        rate = sampling.updates / sampling.sweep_seconds / 1e6
        print(f"{name}, {threads} threads: {rate:.1f}M updates a second, and {rest:.2f} s outside the sweeps")


def citations_problem(count=2_700, topics=7):
    """Each paper cites two others, mostly on its own topic, and its words hint at that topic."""
    random = np.random.default_rng(0)
    slots = np.arange(count * topics, dtype=np.int32).reshape(count, topics)
    citing, cited = np.repeat(np.arange(count), 2), random.integers(0, count - topics, 2 * count)
    cited += (citing - cited) % topics * (random.random(len(cited)) < 0.8)
    hints = random.normal(0, 1, slots.shape) + 2 * np.eye(topics)[np.arange(count) % topics]
    agree = Terms(np.c_[slots[citing].ravel(), slots[cited].ravel()], np.full(2 * slots.size, 1.0))
    return simplify(topics * np.arange(count + 1), [Terms(slots.reshape(-1, 1), hints.ravel()), agree])[0]


def measure_settling(name, problem):
    start, cpu = time.perf_counter(), time.process_time()
    solution = Gibbs().solve(problem, Request(threads=os.cpu_count()))
    print(
        f"{name}, no budget: {time.perf_counter() - start:.1f} s ({time.process_time() - cpu:.1f} s of CPU),",
        f"{solution.sampling.updates // problem.count} sweeps, {len(solution.unsettled)} unsettled",
    )


def measure_peer(field, links):
    import dimod
    from dwave.samplers import SimulatedAnnealingSampler

    couplings = (links[:, 0], links[:, 1], np.full(len(links), -0.25))
    model = dimod.BinaryQuadraticModel.from_numpy_vectors(-field / 2, couplings, 0, "SPIN")

    def seconds(sweeps):
        start = time.perf_counter()
        SimulatedAnnealingSampler().sample(
            model, beta_schedule_type="custom", beta_schedule=[1.0] * sweeps, proposal_acceptance_criteria="Gibbs"
        )
        return time.perf_counter() - start

    setup, whole = seconds(1), seconds(GRID_SWEEPS)
    rate = len(field) * (GRID_SWEEPS - 1) / (whole - setup) / 1e6
    print(f"grid, dwave-samplers: {rate:.1f}M updates a second, and {setup:.2f} s outside the sweeps")


if __name__ == "__main__":
    measure("grid", grid_problem(*grid()), GRID_SWEEPS)
    measure("triples", triples_problem(), 40)
    measure_settling("citations", citations_problem())
    measure_settling("grid", grid_problem(*grid()))
    if importlib.util.find_spec("dwave"):
        measure_peer(*grid())
