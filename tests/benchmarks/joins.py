"""Spatial joins on simulated points, beside the bare library call. Usage: joins [POINTS] [CASE]..."""

import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pyarrow
import pyarrow.parquet
import shapely
from scipy.spatial import cKDTree

import smln
from smln.api import graphs
from smln.execute import derive
from tests.benchmarks.timing import print_table, time_call, time_smln

POLYGONS = 3000
NEIGHBOURS = 10
DECLARATIONS = "P(i int, @from(x, y) p point).\n"
GRID = """
    Plant(@from(x, y) at point, label bool).
    Sick?(at point).
    Sick(p) = sick :- Plant(p, sick).
    @weight(-1) Sick(p) :- Plant(p, _).
    @weight(0.4) Sick(p) ^ Sick(q) :- Plant(p, _), Plant(q, _), distance(p, q) <= 1, x(p) + y(p) < x(q) + y(q).
"""


def cases(xy, cells):
    """For each, the rule and the bare call."""
    radius = float(np.sqrt(5 / np.pi / len(xy)))  # five neighbours each
    return {
        "radius": (
            f"@output N(COUNT(j)) :- P(i, p), P(j, q), i < j, distance(p, q) < {radius!r}.",
            lambda: len(cKDTree(xy).query_pairs(radius, output_type="ndarray")),
        ),
        "nearest": (
            f"@output N(COUNT(j)) :- P(i, p), P(j, q), i != j, nearest({NEIGHBOURS}, p, q).",
            lambda: cKDTree(xy).query(xy, NEIGHBOURS + 1)[1][:, 1:].size,
        ),
        "polygons": (
            "Z(k int, g polygon).\n@output N(COUNT(k)) :- P(_, p), Z(k, g), within(p, g).",
            lambda: shapely.STRtree(shapely.points(xy)).query(cells, "contains").shape[1],
        ),
    }


def measure(name, rule, bare, tables, folder):
    inputs = {relation: table for relation, table in tables.items() if f"{relation}(" in rule}
    library, expected = time_call(bare)
    steps, run_joins = [], derive.run_joins
    with mock.patch.object(derive, "run_joins", lambda *arguments: steps.append(time_call(run_joins, *arguments)[0])):
        whole, result = time_call(smln.run, DECLARATIONS + rule, inputs, threads=1)
    assert list(result["N"].rows()[0].values()) == [expected]
    result.close()
    (folder / "join.ddl").write_text(DECLARATIONS + rule)
    command = time_smln("run", folder / "join.ddl", "--out", folder / name, "--threads", 1)
    step = sum(each.cpu_seconds for each in steps)
    return {
        "join": name,
        "pairs": f"{expected:,}",
        "library": library.cpu_seconds,
        "join step": step,
        "ratio": step / library.cpu_seconds,
        "rule, Python": whole.cpu_seconds,
        "rule, command": command.cpu_seconds,
        "MB": command.peak_megabytes,
    }


def grid(count):
    side = round(count**0.5)
    x, y = np.divmod(np.arange(side * side), side)
    plants = pyarrow.table({"x": x, "y": y, "label": np.random.default_rng(0).random(len(x)) < 0.3})
    timing, [stage] = time_call(lambda: list(graphs(GRID, {"Plant": plants}, threads=1)))
    factors = sum(len(rule.block) for rule in stage.graph.rules)
    return {"cells": f"{len(x):,}", "factors": f"{factors:,}", "CPU seconds": timing.cpu_seconds}


def main(count="1000000", *chosen):
    random = np.random.default_rng(0)
    xy = random.random((int(count), 2))
    cells = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(random.random((POLYGONS, 2)))))
    cells = shapely.segmentize(shapely.intersection(cells, shapely.box(0, 0, 1, 1)), 0.002)
    tables = {
        "P": pyarrow.table({"i": np.arange(len(xy)), "x": xy[:, 0], "y": xy[:, 1]}),
        "Z": pyarrow.table({"k": np.arange(len(cells)), "g": shapely.to_wkt(cells, rounding_precision=-1).tolist()}),
    }
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "input").mkdir()
        for name, table in tables.items():
            pyarrow.parquet.write_table(table, folder / "input" / f"{name}.parquet")
        wanted = {name: case for name, case in cases(xy, cells).items() if name in chosen or not chosen}
        rows = [measure(name, *case, tables, folder) for name, case in wanted.items()]
    print_table(f"{len(xy):,} points, CPU seconds on one thread", rows)
    if "grid" in chosen or not chosen:
        print_table("An autologistic model, from a table to its factor graph", [grid(len(xy))])


if __name__ == "__main__":
    main(*sys.argv[1:])
