"""MAP by `auto`, beside toulbar2 (PyPI: pytoulbar2) if it is installed. Takes a folder of .uai files, or makes some."""

import importlib.util
import itertools
import multiprocessing
import sys
import tempfile
from pathlib import Path

import numpy as np

from smln.arrays import starts_of
from smln.backends.auto import solve
from smln.backends.protocol import Request
from smln.graph.problem import Problem, Terms
from smln.graph.rewrite import by_arity
from smln.graph.simplify import simplify
from tests.benchmarks.timing import print_table, time_call

PEER_SECONDS = 20


def generate(folder):
    random, cell = np.random.default_rng(0), np.arange(400).reshape(20, 20)
    grid = np.r_[np.c_[cell[:, :-1].ravel(), cell[:, 1:].ravel()], np.c_[cell[:-1].ravel(), cell[1:].ravel()]]
    triples = [random.choice(40, 3, replace=False) for _ in range(60)]
    models = {"grid": (2, grid), "dense": (4, list(itertools.combinations(range(12), 2))), "triples": (3, triples)}
    for name, (size, scopes) in models.items():
        count = np.max(scopes) + 1
        words = ["MARKOV", count, *[size] * count, len(scopes)]
        words += [word for scope in scopes for word in (len(scope), *scope)]
        for scope in scopes:
            words += [size ** len(scope), *random.lognormal(size=size ** len(scope))]
        (folder / f"{name}.uai").write_text(" ".join(map(str, words)))


def read(path):
    """The offsets and a term for each entry of each table, with the evidence beside the file as hard terms."""
    words = iter(path.read_text().split()[1:])
    sizes = np.array([int(next(words)) for _ in range(int(next(words)))])
    scopes = [[int(next(words)) for _ in range(int(next(words)))] for _ in range(int(next(words)))]
    offsets, terms = starts_of(sizes), []
    for scope in scopes:
        table = np.array([float(next(words)) for _ in range(int(next(words)))])
        cells = np.indices(sizes[scope]).reshape(len(scope), -1).T + offsets[scope]
        with np.errstate(divide="ignore"):
            terms.append(Terms(cells.astype(np.int32), np.log(table)))
    evidence = Path(f"{path}.evid")
    numbers = np.array(evidence.read_text().split() if evidence.exists() else [0], int)
    seen = numbers[2 - len(numbers) % 2 :].reshape(-1, 2)
    forced = ~(offsets[seen[:, :1]] + seen[:, 1:]).astype(np.int32)
    return offsets, by_arity([*terms, Terms(forced, np.full(len(forced), -np.inf))])


def ours(path):
    offsets, terms = read(path)
    problem, reduction = simplify(offsets, terms)
    answer = solve(problem, Request(map=True))
    return np.flatnonzero(reduction.expand(answer.solution.values)) - offsets[:-1], answer


def theirs(path):
    import pytoulbar2

    def run():
        model = pytoulbar2.CFN(resolution=6)
        model.Read(str(path))
        return model.Solve(timeLimit=PEER_SECONDS)

    timing, result = time_call(run)
    return timing, result and result[0]


def score(path, states):
    offsets, terms = read(path)
    return f"{Problem(offsets, np.zeros(offsets[-1]), tuple(terms)).score(np.array(states[: len(offsets) - 1])):.3f}"


def compare(path):
    ours(path)  # loads the libraries, which the peer is not charged for either
    timing, (states, answer) = time_call(ours, path)
    row = {"model": path.stem, "backends": " ".join(answer.backends), "score": score(path, states)}
    row |= {"gap": answer.solution.gap, "CPU s": timing.cpu_seconds}
    if importlib.util.find_spec("pytoulbar2"):
        with multiprocessing.get_context("spawn").Pool(1) as pool:  # toulbar2 keeps global state
            timing, states = pool.apply(theirs, (path,))
        row |= {"toulbar2 score": states and score(path, states), "toulbar2 CPU s": timing.cpu_seconds}
    return row


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if sys.argv[1:] else scratch)
        if not sys.argv[1:]:
            generate(folder)
        rows = [compare(path) for path in sorted(folder.glob("*.uai"))]
    total = {key: sum(row[key] for row in rows) for key in rows[0] if key.endswith("CPU s")}
    print_table(f"From file to best world; toulbar2 stops at {PEER_SECONDS} s", [*rows, {"model": "total", **total}])


if __name__ == "__main__":
    main()
