"""Time `smln run` on an equivalence, from CSV to CSV, with 100,000 items and 500,000 simulated scores.

Usage: python -m tests.benchmarks.equivalence [SHAPE map|marginals [MEAN_SCORE]]

small: components of 8 to 13 items. medium: of 16 to 30. giant: one component of clusters with random pairs between
them. random: one component with no clusters, whose scores spread by MEAN_SCORE around 0.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np

from smln.arrays import owners, ranges, starts_of

PROGRAM = """
Score(a int, b int, w float).
@equivalence Same?(a int, b int).
@weight(1) @feature_value(w) Same(a, b) :- Score(a, b, w).
"""
SHAPES = ("small", "medium", "giant", "random")
REPORTED = ("backends", "seconds", "objective", "bound", "max_std_error", "unsettled")


def all_pairs(sizes):
    later = np.repeat(starts_of(sizes)[1:], sizes) - np.arange(sizes.sum()) - 1
    return owners(later), ranges(np.arange(sizes.sum()) + 1, later)


def _components(random, items, least, most, clusters):
    sizes = random.integers(least, most + 1, round(2 * items / (least + most)))
    truth, (left, right) = clusters * owners(sizes) + random.integers(clusters, size=sizes.sum()), all_pairs(sizes)
    chances = np.where(truth[left] == truth[right], 3, 1)
    kept = np.sort(np.argsort(random.exponential(size=len(left)) / chances)[: 5 * items])
    return truth, left[kept], right[kept]


def _one_component(random, items, sizes):
    truth, (left, right) = owners(sizes), all_pairs(sizes)
    ends = np.sort(random.integers(len(truth), size=(5 * items - len(left), 2)))
    ends = np.unique(ends[truth[ends[:, 0]] != truth[ends[:, 1]]], axis=0)
    return truth, np.r_[left, ends[:, 0]], np.r_[right, ends[:, 1]]


def planted(shape, items, mean, seed=0):
    """(Left items, right items, scores, which pairs are truly together), with five pairs for each item."""
    random = np.random.default_rng(seed)
    truth, left, right = {
        "small": lambda: _components(random, items, 8, 13, 3),
        "medium": lambda: _components(random, items, 16, 30, 5),
        "giant": lambda: _one_component(random, items, random.integers(2, 11, items // 6)),
        "random": lambda: _one_component(random, items, np.ones(items, int)),
    }[shape]()
    same, names = truth[left] == truth[right], random.permutation(len(truth))
    scores = random.normal(0, mean, len(same)) if shape == "random" else random.normal(np.where(same, mean, -mean), 1.5)
    return names[left], names[right], scores, same


def write_inputs(folder, shape, mean):
    left, right, scores, _ = planted(shape, 100_000, mean)
    (folder / "app.smln").write_text(PROGRAM)
    (folder / "input").mkdir()
    with duckdb.connect() as database:
        database.register("scores", {"a": left, "b": right, "w": scores})
        database.table("scores").write_csv(str(folder / "input" / "Score.csv"))


def _cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main(shape, task, mean="3"):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(folder, shape, float(mean))
        command = [
            Path(sys.executable).with_name("smln"),
            "run",
            "app.smln",
            "--out",
            "out",
            *["--map"] * (task == "map"),
        ]
        wall, cpu = time.perf_counter(), _cpu_seconds()
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        wall, cpu = time.perf_counter() - wall, _cpu_seconds() - cpu
        print(f"{shape} {task} {mean}: exit {done.returncode}, {wall:.1f} s, {cpu:.1f} s of CPU")
        if done.returncode not in (0, 3):
            sys.exit(done.stderr)
        report = json.loads((folder / "out" / "run.json").read_text())
        print(" ", {key: report[key] for key in REPORTED if key in report}, flush=True)


if __name__ == "__main__":
    for arguments in [sys.argv[1:]] if sys.argv[1:] else [(s, t) for s in SHAPES for t in ("map", "marginals")]:
        main(*arguments)
