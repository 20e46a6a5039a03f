"""What the spatial order gains on shuffled points, and what `--only` saves.

python -m tests.benchmarks.spatial_sampling [SIDE]
"""

import sys

import numpy as np

import smln
from tests.benchmarks.timing import print_table

BY_ID = """
Site(id int, @from(x, y) at point, field float). Link(a int, b int).
Up?(id int).
@weight(1) @feature_value(h) Up(i) :- Site(i, _, h).
@weight(0.5) Up(a) = Up(b) :- Link(a, b).
"""
BY_PLACE = """
Site(id int, @from(x, y) at point, field float). Link(a int, b int).
Up?(id int, at point).
@weight(1) @feature_value(h) Up(i, p) :- Site(i, p, h).
@weight(0.5) Up(a, p) = Up(b, q) :- Link(a, b), Site(a, p, _), Site(b, q, _).
"""


def shuffled_grid(side):
    random = np.random.default_rng(0)
    ids = random.permutation(side * side).reshape(side, side)
    y, x = np.indices(ids.shape, dtype=float)
    sites = {"id": ids.ravel(), "x": x.ravel(), "y": y.ravel(), "field": random.normal(0.2, 0.6, ids.size)}
    links = {"a": np.r_[ids[:, :-1].ravel(), ids[:-1].ravel()], "b": np.r_[ids[:, 1:].ravel(), ids[1:].ravel()]}
    return {"Site": sites, "Link": links}


def orders(inputs):
    for name, program in (("by id", BY_ID), ("by place", BY_PLACE)):
        with smln.run(program, inputs, backend="gibbs", chains=1, sweeps=200) as result:
            summary = result.summary
        rate = summary["updates"] / summary["sweep_seconds"] / 1e6
        yield {"Order": name, "M updates a second": rate, "Inference, s": summary["seconds"]["infer"]}


def queries(inputs):
    with smln.run(BY_PLACE, inputs) as full:
        whole, chances = full.summary["seconds"]["infer"], full["Up"].to_arrow()["probability"].to_numpy()
    for asked in np.linspace(1, len(chances) - 1, 3, dtype=int).tolist():
        with smln.run(BY_PLACE, inputs, only=f"Up({asked}, _)") as near:
            seconds, chance = near.summary["seconds"]["infer"], near["Up"].rows()[0]["probability"]
        yield {"Row": asked, "Full, s": whole, "Only, s": seconds, "Difference": abs(chance - float(chances[asked]))}


if __name__ == "__main__":
    smln.run(BY_PLACE, shuffled_grid(100), only="Up(0, _)")
    list(orders(shuffled_grid(100)))
    grid = shuffled_grid(int(sys.argv[1]) if sys.argv[1:] else 1000)
    print_table("One chain of 200 sweeps on a grid with shuffled ids", list(orders(grid)))
    print_table("Inference for one row, and for all, with default settings", list(queries(grid)))
