"""`smln new autologistic`, `mrf` and `hmm`, against known answers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import optimize, signal, special

import smln
from smln.cli.main import commands
from tests import simulated_fields as simulated

AUTOLOGISTIC = ("autologistic", "--response", "kind", "--predictors", "rain")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def new(table, model, *options, status=0, name="cells.csv"):
    Path(name).write_text(table if isinstance(table, str) else table.to_csv(index=False))
    done = CliRunner().invoke(commands, ["new", model, name, *map(str, options)], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def run(**settings):
    result = smln.run(Path("cells.ddl"), **settings)
    assert not result.warnings
    return result


def weights(result):
    return {(row["rule"], row["key"] or ""): row["weight"] for row in result["weights"]}


def pseudolikelihood(table, count, coding, neighbours):
    """Intercepts, slopes and the neighbours' weights, by a multinomial regression on the neighbours' classes."""
    side = table.x.max() + 1
    ones = np.eye(count)[table.kind]
    window = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]] if neighbours == 4 else [[1, 1, 1], [1, 0, 1], [1, 1, 1]])
    around = signal.convolve(ones.reshape(side, side, count), window[..., None], "same").reshape(-1, count)

    def loss(point):
        intercepts, slopes, pulls = np.split(point, [count - 1, 2 * count - 2])
        scores = np.r_[0, intercepts] + np.outer(table.rain, np.r_[0, slopes])
        scores += around * (np.r_[0, pulls] if coding == "and" else pulls / 2)
        return -(special.log_softmax(scores, axis=1) * ones).sum() / len(ones)

    return optimize.minimize(loss, np.zeros(2 * count - 2 + (count - 1 if coding == "and" else 1)), tol=1e-8).x


@pytest.mark.parametrize("coding", ["and", "agreement"])
@pytest.mark.parametrize(("count", "neighbours"), [(2, 4), (2, 8), (3, 4)])
def test_coefficients_are_the_pseudolikelihood_estimates(random, count, neighbours, coding):
    table = simulated.autologistic(48, [-0.3, 0.2][: count - 1], [0.8, -0.5][: count - 1], 0.8, random, 20)
    output = new(table.sample(frac=1, random_state=0), *AUTOLOGISTIC, "--coding", coding, "--neighbours", neighbours)
    assert output.endswith("smln run cells.ddl\n")
    assert list(weights(run()).values()) == pytest.approx(pseudolikelihood(table, count, coding, neighbours), abs=0.01)


def test_intervals_cover(random):
    truth, misses = np.array([-0.3, 0.8, 1.0]), []
    tables = [simulated.autologistic(46, [-0.3], [0.8], 1.0, random, 25) for _ in range(30)]
    new(tables[0], *AUTOLOGISTIC)
    program = smln.compile(Path("cells.ddl"))
    for table in tables:
        found = smln.run(program, {"Cell": table})["weights"].to_pandas()
        misses.append((found.weight - truth) / found.std_error)
    assert np.mean(np.abs(misses) < 1.96) >= 0.88
    assert 0.8 < np.std(misses) < 1.2


def _squares(table):
    shapes = [
        f"POLYGON (({x} {y}, {x + 1} {y}, {x + 1} {y + 1}, {x} {y + 1}, {x} {y}))" for x, y in table[["x", "y"]].values
    ]
    return table.assign(wkt=shapes, name=[f"area {n}" for n in table.index])


def _geojson(table):
    features = [
        {
            "type": "Feature",
            "properties": {"kind": kind, "rain": rain, "id": f"{x} {y}"},
            "geometry": {"type": "Polygon", "coordinates": [[[x, y], [x + 1, y], [x + 1, y + 1], [x, y + 1], [x, y]]]},
        }
        for x, y, rain, kind in table.itertuples(index=False)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


EIGHT = ("--neighbours", "8")
SPELLINGS = {
    "metres": (
        lambda t: t.assign(x=t.x * 200 + 50, y=t.y * -30).rename(columns={"x": "Easting", "y": "Northing"}),
        EIGHT,
    ),
    "degrees": (lambda t: t.assign(lon=(t.x / 120 - 3).round(4), lat=t.y * 0.1).drop(columns=["x", "y"]), EIGHT),
    "named": (lambda t: t.rename(columns={"x": "a b", "y": "class"}), ("--coordinates", "a b,class", *EIGHT)),
    "points": (lambda t: t.assign(geom=[f"POINT ({x} {y})" for x, y in t[["x", "y"]].values]), EIGHT),
    "words": (lambda t: t.assign(kind=t.kind.map({0: 'x"). #', 1: "it's"})), ("--reference", 'x"). #', *EIGHT)),
    "booleans": (lambda t: t.assign(kind=t.kind.map({0: "No", 1: "yes"})), EIGHT),
    "floats": (lambda t: t.assign(kind=t.kind * 1.0), EIGHT),
    "semicolons": (lambda t: t.to_csv(index=False, sep=";", decimal=","), EIGHT),
    "polygons": (_squares, ()),
    "geojson": (_geojson, ()),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_other_spellings_of_a_map_give_the_same_coefficients(random, spelling):
    table, (respelt, options) = simulated.autologistic(24, [0], [0.8], 0.8, random, 20), SPELLINGS[spelling]
    new(respelt(table), *AUTOLOGISTIC, *options, name="cells.geojson" if spelling == "geojson" else "cells.csv")
    found = weights(run(learner="pseudolikelihood"))
    assert list(found.values()) == pytest.approx(pseudolikelihood(table, 2, "agreement", 8), abs=0.01)


def test_a_predictor_may_be_a_category_or_a_coordinate_or_share_a_rules_name(random):
    table = simulated.autologistic(30, [0], [1.5], 0.5, random, 20)
    table = table.assign(intercept=np.where(table.rain > 0, "wet", "dry"))
    new(table, "autologistic", "--response", "kind", "--predictors", "intercept,x")
    found = weights(run())
    assert list(found) == [("intercept", ""), ("intercept2", "wet"), ("x", ""), ("neighbours", "")]
    assert found["intercept2", "wet"] > 1.5


@pytest.mark.parametrize("model", [AUTOLOGISTIC, ("mrf", "--response", "kind")])
def test_unlabelled_cells_are_predicted(random, model):
    table = simulated.autologistic(20, [0, 0], [0.3, -0.3], 2.0, random, 30)
    gaps = random.random(len(table)) < 0.25
    new(table.assign(kind=np.where(gaps, "NA", np.array(["ash", "elm", "oak"])[table.kind])), *model)
    found = run(learner="pseudolikelihood")["Kind"].to_pandas().sort_values(["x", "y", "class"])
    chances = found.probability.to_numpy().reshape(-1, 3)
    assert (found.evidence.to_numpy()[::3] == ~gaps).all()
    assert (
        np.mean(chances.argmax(axis=1)[gaps] == table.kind[gaps]) > table.kind.value_counts(normalize=True).max() + 0.1
    )


def test_a_field_learns_its_borders(random):
    new(simulated.autologistic(60, [0.3, 0], [0, 0], 1.4, random, 40), "mrf", "--response", "kind")
    assert list(weights(run()).values()) == pytest.approx([0.3, 0, -0.7, -0.7, -0.7], abs=0.12)


def test_a_field_of_numbers_is_cut_into_bins(random):
    new(simulated.hidden(30, 2, random), "mrf", "--response", "signal", "--bins", "3")
    assert sorted(run()["Map"].to_pandas()["class"].value_counts()) == pytest.approx([300] * 3, abs=2)


@pytest.mark.parametrize(("count", "strength", "as_words"), [(2, 0.9, True), (3, 1.1, False)])
def test_hidden_classes_are_recovered(random, count, strength, as_words):
    table = simulated.hidden(50, count, random, strength)
    seen = pd.cut(table.signal, [-9, 0, 0.5, 1, 9], labels=list("cadb")) if as_words else table.signal
    new(table.assign(signal=seen), "hmm", "--observations", "signal", "--classes", count)
    found = run(backend="bp")["Map"].to_pandas().sort_values(["x", "y"])["class"].to_numpy() - 1
    assert simulated.recovered(table.truth, found) > simulated.best_without_space(table) + 0.08


@pytest.mark.parametrize(
    ("spoil", "options", "cause"),
    [
        (lambda t: t.rename(columns={"rain": "rian"}), (), "no column `rain`"),
        (lambda t: t.rename(columns={"x": "u"}), (), "--coordinates"),
        (lambda t: t, ("--coordinates", "x"), "takes two columns"),
        (lambda t: t, ("--predictors", "kind"), "named twice"),
        (lambda t: t, ("--reference", "7"), "no class '7'"),
        (lambda t: t[:0], (), "no-rows"),
        (lambda t: t.assign(kind=1), (), "`kind` has only the value 1"),
        (lambda t: t.assign(kind=None), (), "`kind` has no values"),
        (lambda t: t.assign(kind=t.rain), (), "[bad-classes]: cells.csv: `kind` has more than 20 different"),
        (lambda t: t.assign(rain=2.5), (), "`rain` has only the value 2.5"),
        (lambda t: t.assign(rain=t.rain.mask(t.index == 4)), (), "[empty-cell]: cells.csv, row 5, column `rain`"),
        (lambda t: t.assign(rain=t.rain.astype(str).mask(t.index == 4, "lots")), (), "'lots'"),
        (lambda t: t.assign(x=t.x.mask(t.index == 4)), (), "row 5, column `x`"),
        (lambda t: t.assign(x=t.x + t.rain / 7), (), "irregular-grid"),
        (lambda t: t.assign(x=t.index * 37 % 101, y=t.index), (), "most cells have no neighbour"),
        (lambda t: pd.concat([t, t[2:3]]), (), "row 65: the place repeats that of row 3"),
        (_squares, EIGHT, "is for grids"),
        (_squares, ("--id", "x"), "`x` does not have a different value"),
    ],
)
def test_a_table_that_does_not_fit_is_an_error(random, spoil, options, cause):
    table = simulated.autologistic(8, [0], [1], 0.5, random, 2)
    assert cause in new(spoil(table), *AUTOLOGISTIC, *options, status=2)
    assert not Path("cells.ddl").exists()


def test_a_program_is_never_overwritten(random):
    Path("cells.ddl").write_text("mine")
    assert "exists already" in new(simulated.autologistic(8, [0], [1], 0.5, random, 2), *AUTOLOGISTIC, status=2)
    assert Path("cells.ddl").read_text() == "mine"


def test_several_observations_with_gaps_are_pooled(random):
    table = simulated.hidden(30, 2, random, 0.7)
    table["second"] = np.where(random.random(len(table)) < 0.85, table.truth, 1 - table.truth)
    new(simulated.with_gaps(table, "second", 0.3, random), "hmm", "--observations", "signal,second")
    found = run(backend="bp")["Map"].to_pandas().sort_values(["x", "y"])["class"].to_numpy() - 1
    assert simulated.recovered(table.truth, found) > 0.87
