"""`smln new` and then a run, from the CSV file to the answers, for each spatial model on simulated maps.

Name models to run only those. The baseline for autologistic regression is ngspatial's 4 s for 5,000 cells, which is
quoted and not measured here.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import smln
from tests import simulated_fields as simulated
from tests.benchmarks.timing import print_table, time_call, time_smln
from tests.commandline import ROOT

TRUTH = np.array([-0.3, 0.8, 0.7])
NETWORK = ROOT / "programs" / "bayesnet" / "erosion.net"


def _regression(side, random):
    def quality(result):
        found = result["weights"].to_pandas()
        return f"worst miss {((found.weight - TRUTH) / found.std_error).abs().max():.1f} standard errors"

    table = simulated.autologistic(side, TRUTH[:1], TRUTH[1:2], TRUTH[2], random, 12)
    return table, ("--response", "kind", "--predictors", "rain"), quality


def _classes(result):
    return result["Map"].to_pandas().sort_values(["x", "y"])["class"].to_numpy()


def _field(side, random):
    whole = simulated.autologistic(side, [0, 0], [0, 0], 1.8, random, 30)
    table = simulated.with_gaps(whole, "kind", 0.2, random)

    def quality(result):
        return f"{(_classes(result) == whole.kind)[table.kind.isna()].mean():.3f} of the gaps right, of 3 classes"

    return table, ("--response", "kind"), quality


def _hidden(side, random):
    table = simulated.hidden(side, 3, random)

    def quality(result):
        right = simulated.recovered(table.truth, _classes(result) - 1)
        return f"{right:.3f} right; {simulated.best_without_space(table):.3f} without space"

    return table, ("--observations", "signal", "--classes", 3), quality


def _network(side, random):
    table = simulated.grid(cover=random.integers(3, size=(side, side)), slope=random.integers(20, size=(side, side)))

    def quality(result):
        found = result["Posterior"].to_pandas().query("state == 'severe'").sort_values(["x", "y"]).probability
        runoff = np.where(table.slope < 8, 0.1, 0.45)
        exact = (1 - runoff) * np.array([0.02, 0.1, 0.3])[table.cover] + runoff * np.array([0.1, 0.5, 0.9])[table.cover]
        return f"worst error {np.abs(found - exact).max():.0e}"

    return table, ("--codes", "Cover=0:forest,1:crops,2:bare", "--breaks", "Slope=8", "--targets", "Erosion"), quality


MODELS = {
    "autologistic": (_regression, (71, 290, 316, 1000)),
    "mrf": (_field, (32, 100)),
    "hmm": (_hidden, (50, 158)),
    "bayesnet": (_network, (122, 387)),
}


# Sampling a hidden field to the default precision takes minutes.
SETTINGS = {"hmm": {"backend": "bp"}}


def measure(model, side, folder):
    table, options, quality = MODELS[model][0](side, np.random.default_rng(0))
    data, program = folder / f"{model}{side}.csv", folder / f"{model}{side}.ddl"
    table.to_csv(data, index=False)
    new = time_smln("new", model, *[NETWORK] * (model == "bayesnet"), data, *options, "--out", program)
    settings = SETTINGS.get(model, {})
    flags = [f"--{name}={value}" for name, value in settings.items()]
    run = time_smln("run", program, *flags, "--out", folder / "out", "--quiet")
    call, result = time_call(smln.run, program, **settings)
    with result:
        return {
            "cells": f"{len(table):,}",
            "new, s": new.seconds,
            "run, s": run.seconds,
            "both, CPU s": new.cpu_seconds + run.cpu_seconds,
            "peak MB": max(new.peak_megabytes, run.peak_megabytes),
            "smln.run, s": call.seconds,
            "options": " ".join(flags),
            "answer": quality(result),
        }


def main():
    with tempfile.TemporaryDirectory() as folder:
        for model in sys.argv[1:] or MODELS:
            print_table(model, [measure(model, side, Path(folder)) for side in MODELS[model][1]])


if __name__ == "__main__":
    main()
