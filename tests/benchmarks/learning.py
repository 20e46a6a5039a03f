"""How long learning takes on simulated data, standard errors included."""

import time

import numpy as np

from smln.learn.learner import learn
from tests.simulated import coins, graph_of, grid, hide, regression, weights_of

GRID_WEIGHTS = (-0.3, 0.4, 1.0, -0.5)


def _grid(side, hidden, random):
    states, rules = grid(side, GRID_WEIGHTS, random, sweeps=15)
    return graph_of(2, hide(states, hidden, random), *rules), GRID_WEIGHTS


def _regression(rows, random):
    features, weights = random.normal(size=(15, rows)), random.normal(0, 0.5, 16)
    return regression(features, coins(weights[0] + weights[1:] @ features, random)), weights


CASES = {
    "warm-up": lambda random: _grid(50, 0, random),
    "grid of 84,100 cells": lambda random: _grid(290, 0, random),
    "grid of 1,000,000 cells": lambda random: _grid(1000, 0, random),
    "regression on 500,000 labels": lambda random: _regression(500_000, random),
    "grid of 10,000 cells, 80% hidden": lambda random: _grid(100, 0.8, random),
}


def main():
    for name, make in CASES.items():
        graph, truth = make(np.random.default_rng(0))
        wall, cpu = time.perf_counter(), time.process_time()
        found = learn(graph, "auto", 0, 1)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        worst = np.abs((weights_of(found.graph) - truth) / np.concatenate(found.std_errors)).max()
        print(f"{name:34} {found.method:24} {wall:6.2f} s, {cpu:6.2f} s CPU; worst miss {worst:.1f} standard errors")


if __name__ == "__main__":
    main()
