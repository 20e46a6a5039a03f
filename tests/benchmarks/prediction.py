"""Spatial prediction: speed, accuracy, and what the spatial factors add.

Usage: python -m tests.benchmarks.prediction wells|million|sya|learners [POINTS.csv]...

wells: learn and predict, as a whole process, beside a Gaussian process classifier. million: 1M simulated points, half
labelled. sya: F1 of a knowledge base with and without spatial factors; its text cues are always simulated. learners:
`--learner locality` beside the others, on a rule between neighbours.

A file has the columns x, y (planar) and label (0 or 1). Without files, 3,500 points are simulated.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import smln
from tests.benchmarks.timing import print_table, time_call, time_command, time_smln
from tests.fields import log_loss, nearest_pairs, patchy_map

SITES = """
Site(@key id int, @from(x, y) location point, cue float, label bool).
Outcome(i, p) = known :- Site(i, p, _, known).
@weight(?) Outcome(i, p) :- Site(i, p, _, _).
"""
PLAIN = SITES + "Outcome?(id int, location point).\n"
SPATIAL = SITES + "@spatial Outcome?(id int, location point).\n"
CUE = "@weight(?) @feature_value(c) Outcome(i, p) :- Site(i, p, c, _).\n"
PAIRS = """
Near(a int, b int).
pairs: @weight(?) Outcome(a, p) = Outcome(b, q) :- Near(a, b), Site(a, p, _, _), Site(b, q, _, _).
"""
PEER = """
import sys, pandas
from sklearn.gaussian_process import GaussianProcessClassifier, kernels
sites = pandas.read_csv(sys.argv[1])
points, known = sites[["x", "y"]].to_numpy(), sites.label.notna()
points = (points - points.mean(axis=0)) / points.std(axis=0).mean()
model = GaussianProcessClassifier(10 * kernels.Matern(0.3, nu=0.5)).fit(points[known], sites.label[known].astype(bool))
sites.assign(probability=model.predict_proba(points)[:, 1]).to_csv(sys.argv[2])
"""


def sites(points, truth, share):
    """The table, with so large a share labelled; and which rows are not. A cue is right three times in four."""
    random, count = np.random.default_rng(1), len(truth)
    hidden, cue = random.random(count) >= share, np.where(truth == (random.random(count) < 0.75), 1.0, -1.0)
    label = pd.Series(truth, dtype="boolean").mask(hidden)
    return pd.DataFrame({"id": range(count), "x": points[:, 0], "y": points[:, 1], "cue": cue, "label": label}), hidden


def f1(truth, judged):
    return float(2 * (truth & judged).sum() / (truth.sum() + judged.sum()))


def whole_process(name, points, truth, *, share=0.7, peer=True):
    table, hidden = sites(points, truth, share)
    with tempfile.TemporaryDirectory() as scratch:
        program, data, out = (Path(scratch, each) for each in ("sites.ddl", "sites.csv", "out"))
        program.write_text(SPATIAL + CUE * (not peer))
        table.to_csv(data, index=False)
        timings = {"smln": time_smln("run", program, "--input", f"Site={data}", "--out", out, "--quiet")}
        answers = [pd.read_csv(out / "Outcome.csv", usecols=["probability"])]
        if peer:
            timings["Gaussian process"] = time_command(sys.executable, "-c", PEER, data, out / "peer.csv")
            answers.append(pd.read_csv(out / "peer.csv"))
    for (method, timing), answer in zip(timings.items(), answers, strict=True):
        loss = log_loss(truth[hidden], answer.probability[hidden])
        yield {"data": name, "method": method, **vars(timing), "log-loss": loss}


def predicted(program, table, **settings):
    inputs = {"Site": table}
    if PAIRS in program:
        inputs["Near"] = pd.DataFrame(nearest_pairs(table[["x", "y"]].to_numpy(), 4), columns=["a", "b"])
        settings["backend"] = "bp"
    timing, result = time_call(smln.run, program, inputs, **settings)
    return timing, result["Outcome"].to_pandas().probability.to_numpy()


def compared(name, points, truth, shares, runs):
    for share in shares:
        table, hidden = sites(points, truth, share)
        for method, (program, learner) in runs.items():
            timing, found = predicted(program, table, learner=learner)
            scores = {"F1": f1(truth[hidden], found[hidden] > 0.5), "log-loss": log_loss(truth[hidden], found[hidden])}
            yield {"data": name, "labelled": share, "method": method, **scores, "cpu_seconds": timing.cpu_seconds}


def sya(name, points, truth):
    programs = {"cues": PLAIN + CUE, "@spatial": SPATIAL, "cues, @spatial": SPATIAL + CUE}
    programs["cues, @spatial, agreement"] = SPATIAL + CUE + PAIRS
    runs = {method: (text, "pseudolikelihood" if PAIRS in text else "auto") for method, text in programs.items()}
    return compared(name, points, truth, (0.03, 0.3), runs)


def learners(name, points, truth):
    runs = {learner: (PLAIN + CUE + PAIRS, learner) for learner in ("auto", "pseudolikelihood", "locality")}
    return compared(name, points, truth, (0.5,), runs)


def main(what, *files):
    if what == "million":
        points, truth, _ = patchy_map(1_000_000, length=0.005)
        return print_table(what, list(whole_process("simulated", points, truth, share=0.5, peer=False)))
    tables = {Path(*Path(file).parts[-2:]): pd.read_csv(file) for file in files}
    maps = {name: (table[["x", "y"]].to_numpy(float), table.label.to_numpy(bool)) for name, table in tables.items()}
    measure = {"wells": whole_process, "sya": sya, "learners": learners}[what]
    maps = maps or {"simulated": patchy_map(3500, length=0.05)[:2]}
    return print_table(what, [row for name, each in maps.items() for row in measure(name, *each)])


if __name__ == "__main__":
    main(*sys.argv[1:] or ["wells"])
