"""`@spatial`, the locality learner and spatial-block folds."""

import json
import math
import zipfile

import numpy as np
import pandas as pd
import pytest

import smln
from smln.space.pull.sources import Field, Reach, Sources
from tests.fields import draw, log_loss, nearest_pairs, patchy_map, smooth_field

CUE = "cue: @weight(?) @feature_value(c) Bad(i, p) :- Site(i, p, c, _).\n"
BIAS = "bias: @weight(?) Bad(i, p) :- Site(i, p, _, _).\n"
PAIRS = "Near(a int, b int). near: @weight(?) Bad(a, p) = Bad(b, q) :- Near(a, b), Site(a, p, _, _), Site(b, q, _, _)."


def program(annotation="@spatial", rules="", crs=""):
    return f"""
        Site(@key id int, {crs} @from(x, y) location point, cue float, label bool).
        pull: {annotation} Bad?(id int, {crs} location point).
        Bad(i, p) = known :- Site(i, p, _, known).
        {rules}
    """


def sites(points, labels, hidden=False, cue=0.0):
    points, labels = np.array(points, float), pd.Series(labels, dtype="boolean")
    label = labels.mask(np.broadcast_to(hidden, len(labels)))
    return {
        "Site": pd.DataFrame({"id": labels.index, "x": points[:, 0], "y": points[:, 1], "cue": cue, "label": label})
    }


def answers(text, inputs, **settings):
    return np.array([row["probability"] for row in smln.run(text, inputs, **settings)["Bad"]])


def log_odds(probabilities):
    return np.log(probabilities / (1 - probabilities))


def refusal(text, inputs=None, call=smln.run, **settings):
    with pytest.raises(smln.SmlnError) as caught:
        call(text, inputs, **settings)
    [diagnostic] = caught.value.diagnostics
    return f"{diagnostic.code}: {diagnostic.message}"


POINTS, TRUTH, ODDS = patchy_map(800)
HIDDEN = np.arange(800) % 2 == 0
MAP = sites(POINTS, TRUTH, HIDDEN)


@pytest.mark.parametrize("options", ["", "(neighbours = 10)", "(radius = 0.2)", "(decay = gaussian)", "(range = 0.03)"])
def test_predictions_come_near_the_truth(options):
    found = answers(program(f"@spatial{options}"), MAP)
    assert log_loss(TRUTH[HIDDEN], found[HIDDEN]) < log_loss(TRUTH[HIDDEN], 1 / (1 + np.exp(-ODDS[HIDDEN]))) + 0.09
    assert (found[~HIDDEN] == TRUTH[~HIDDEN]).all()


def test_labels_without_a_pattern_give_the_overall_rate():
    noise = np.random.default_rng(0).random(800) < 0.2
    found = answers(program(), sites(POINTS, noise, HIDDEN))[HIDDEN]
    assert abs(found.mean() - noise[~HIDDEN].mean()) < 0.02
    assert found.std() < 0.06


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("range = 2", 2 * math.exp(-0.5) - math.exp(-1) + math.exp(-2.5)),
        ("range = 2, decay = gaussian", 2 * math.exp(-0.25) - math.exp(-1) + math.exp(-6.25)),
        ('radius = 2, decay = "none"', 1),
        ("radius = 0.5, decay = none", 0),
        ("neighbours = 1, decay = none", 2),
    ],
)
def test_a_fixed_weight_is_agreement_with_each_labelled_neighbour(options, expected):
    inputs = sites([(0, 0), (1, 0), (1, 0), (0, 2), (3, 4)], [None, True, True, False, True])
    assert log_odds(answers(program(f"@spatial(weight = 1.5, {options})"), inputs)[0]) == pytest.approx(
        1.5 * expected, abs=1e-5
    )


def test_a_fixed_weight_learns_its_range():
    row, _ = smln.run(program("@spatial(weight = 2)", BIAS), MAP)["weights"]
    assert row["weight"] == 2
    assert 0.01 < float(row["key"].removeprefix("range ")) < 0.05


def test_an_unknown_that_a_rule_informs_draws_its_neighbours_and_others_do_not():
    text = program("@spatial(weight = 1, range = 1)", "@weight(1) @feature_value(c) Bad(i, p) :- Site(i, p, c, _).")
    found = answers(text, sites([(0, 0), (1, 0), (1, 1)], [None] * 3, cue=[3.0, 0, 0]))
    assert log_odds(found) == pytest.approx([3, math.tanh(1.5) / math.e, math.tanh(1.5) / math.exp(2**0.5)], abs=1e-5)


def test_the_cues_of_unknown_neighbours_help_where_labels_are_few():
    points, truth, _ = patchy_map(3000, length=0.04)
    random, hidden = np.random.default_rng(1), np.arange(3000) >= 120
    cue = np.where(truth == (random.random(3000) < 0.75), 1.0, -1.0)
    asked = np.arange(3000) >= 2500
    losses = [
        log_loss(truth[asked], answers(program(rules=BIAS + CUE), sites(points, truth, hidden, cues))[asked])
        for cues in (cue, cue * (asked | ~hidden))
    ]
    assert losses[0] < losses[1] - 0.02


def test_a_covariate_is_learned_with_the_pull():
    random = np.random.default_rng(2)
    points, _, odds = patchy_map(3000)
    cue = random.normal(size=3000)
    result = smln.run(program(rules=BIAS + CUE), sites(points, draw(odds + 2 * cue, random), cue=cue))
    weights = {(row["rule"], row["key"]): row["weight"] for row in result["weights"]}
    assert weights["cue", None] == pytest.approx(2, abs=0.3)  # alone it comes to about 0.8
    assert ("pull", "overall rates") in weights
    assert not result.warnings


def test_asking_about_more_places_changes_no_answer():
    extra = np.random.default_rng(3).random((4000, 2))
    more = sites([*POINTS, *extra], [*TRUTH, *[None] * 4000], [*HIDDEN, *[True] * 4000])
    assert answers(program(rules=BIAS), more)[:800] == pytest.approx(answers(program(rules=BIAS), MAP), abs=1e-5)


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e7, 3e9)])
def test_the_unit_and_origin_do_not_matter(scale, shift):
    moved = sites(POINTS * scale + shift, TRUTH, HIDDEN)
    assert answers(program(), moved, threads=1) == pytest.approx(answers(program(), MAP, threads=3), abs=1e-3)


def test_the_date_line_is_no_edge():
    def at(longitude):
        points = np.column_stack([(POINTS[:, 0] - 0.5 + longitude + 180) % 360 - 180, POINTS[:, 1] + 50])
        return answers(program("@spatial(radius = 20 km)", crs="@crs(4326)"), sites(points, TRUTH, HIDDEN))

    assert at(180) == pytest.approx(at(10), abs=1e-3)


def test_repeated_samples_at_a_place_speak_for_it_and_not_for_its_neighbours():
    noise = np.random.default_rng(4).random(200) < 0.5
    hidden = (np.arange(800) >= 600) | (np.arange(800) % 200 < 40)
    found = answers(program(), sites(np.tile(POINTS[:200], (4, 1)), np.tile(noise, 4), hidden))[600:]
    assert log_loss(noise[40:], found[40:]) < 0.1
    assert log_loss(noise[:40], found[:40]) < 0.8


def test_few_labels_and_null_places():
    found = answers(program(), sites([(0, 0), (9, 0), (1, 0), (8, 0), (np.nan,) * 2], [True, False, None, None, None]))
    assert found[2] > found[4] == 0.5 > found[3]
    one = sites([(0, 0), (1, 0), (50, 0)], [True, None, None])
    assert "labels at fewer than two places" in refusal(program(), one)
    assert refusal(program(), sites([(0, 0), (1e200, 0)], [True, False])).startswith("bad-spatial")
    assert (np.diff(answers(program("@spatial(range = 2)"), one)) < 0).all()
    assert (np.diff(answers(program("@spatial(radius = 2)"), one)) < 0).all()
    assert "too large" in refusal(program(), sites([(0, 0), (1e200, 0)], [True, False]))
    assert "has a strength to learn" in refusal(program(), sites(POINTS, TRUTH, True))
    assert not len(answers(program(), {"Site": MAP["Site"][:0]}))


@pytest.mark.parametrize("classes", [3, 20])
def test_a_categorical_variable_takes_the_value_of_its_region(classes):
    text = """
        Site(id int, @from(x, y) at point, soil int).
        @spatial Soil?(@key id int, @key at point, soil int).
        Kind(s) :- Site(_, _, s), s IS NOT NULL.
        Soil(i, p, s) :- Site(i, p, _), Kind(s).
        Soil(i, p, s) = true :- Site(i, p, s), s IS NOT NULL.
        @output Best(i, s) :- Soil(i, _, s).
    """
    random = np.random.default_rng(5)
    soil = np.argmax([smooth_field(POINTS, 0.4, random) for _ in range(classes)], axis=0)
    table = MAP["Site"].assign(soil=pd.Series(soil, dtype="Int64").mask(HIDDEN))
    best = smln.run(text, {"Site": table})["Best"].to_pandas().sort_values("i").s.to_numpy()
    assert (best == soil)[HIDDEN].mean() > 0.85


def test_touching_polygons_are_neighbours_however_far_their_middles():
    text = """
        County(id int, area polygon, label bool).
        @spatial(touching{}) Bad?(id int, area polygon).
        Bad(i, a) = known :- County(i, a, known).
    """
    spans = [(0, 1, None), (1, 90, True), (-1, -0.01, False), (90, 91, None), (91, 92, None)]
    rows = [(i, f"POLYGON(({a} 0, {b} 0, {b} 1, {a} 1, {a} 0))", label) for i, (a, b, label) in enumerate(spans)]
    assert log_odds(answers(text.format(", weight = 2"), {"County": rows})[[0, 3, 4]]) == pytest.approx([2, 2, 0])
    learned = answers(text.format(""), {"County": rows})
    assert learned[0] == learned[3] > learned[4] == 0.5


@pytest.mark.parametrize("reach", [Reach(5, None, False), Reach(None, 0.3, False), Reach(4, 0.2, False)])
def test_votes_match_a_sum_over_all_pairs(reach):
    random = np.random.default_rng(6)
    places, speaking, shares = random.integers(40, size=90), random.random(90) < 0.6, random.dirichlet([1] * 3, 90)
    field = Field(POINTS[:40], None, places, np.arange(0, 271, 3), np.tile([0, 1, 2], 90), 3)
    sources = Sources(field, speaking, shares.ravel())
    near = sources.around(np.arange(90), reach)
    votes, totals = sources.heard(near, np.exp(-near.distances))
    for listener in range(90):
        distances = np.linalg.norm(POINTS[places] - POINTS[places[listener]], axis=1)
        heard = speaking & (np.arange(90) != listener) & (distances <= (reach.radius or np.inf))
        loudness = np.exp(-distances) * (heard & np.isin(distances, np.unique(distances[heard])[: reach.most]))
        assert votes[3 * listener : 3 * listener + 3] == pytest.approx(loudness @ shares, abs=1e-5)
        assert totals[3 * listener] == pytest.approx(loudness.sum(), abs=1e-5)


@pytest.mark.parametrize("annotation", ["@spatial", "@spatial(weight = 1)"])
def test_a_saved_model_gives_the_same_answers_and_learns_nothing(annotation, tmp_path):
    text, path = program(annotation, BIAS + CUE), tmp_path / "bad.model"
    inputs = sites(POINTS, TRUTH, HIDDEN, np.random.default_rng(7).normal(ODDS, 5))
    first = smln.run(text, inputs, save_model=path)
    assert answers(text, inputs, model=path) == pytest.approx([row["probability"] for row in first["Bad"]], abs=1e-6)
    unlabelled = smln.run(text, sites(POINTS[:9], TRUTH[:9], True), model=path)
    assert unlabelled["weights"].rows() == [pytest.approx(row) for row in first["weights"]]
    assert not unlabelled.summary["learners"]


def test_a_damaged_model_is_refused(tmp_path):
    smln.run(program(), MAP, save_model=tmp_path / "good")
    with zipfile.ZipFile(tmp_path / "good") as good, zipfile.ZipFile(tmp_path / "bad", "w") as bad:
        index = json.loads(good.read("smln-model.json"))
        index["parts"][0]["facts"]["informed"] = True
        for name in good.namelist():
            bad.writestr(name, json.dumps(index) if name.endswith("json") else good.read(name))
    assert refusal(program(), MAP, model=tmp_path / "bad").startswith("bad-model")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@spatial A?(id int).", "needs exactly one column"),
        ("@spatial A?(a point, b point).", "needs exactly one column"),
        ("@spatial A?(@key id int, at point).", "needs exactly one column"),
        ("@spatial A(at point).", "misplaced-annotation"),
        ("@spatial(radius = 5 km) A?(at point).", "mixed-crs"),
        ("@spatial(range = 5) A?(@crs(4326) at point).", "mixed-crs"),
        ("@spatial(radius = -1) A?(at point).", "a length above 0"),
        ("@spatial(neighbours = 2.5) A?(at point).", "a whole number"),
        ("@spatial(weight = 1 km) A?(at point).", "a number"),
        ("@spatial(decay = fast) A?(at point).", "one of exponential"),
        ("@spatial(decay = none, range = 1) A?(at point).", "there is no `range`"),
        ("@spatial(neighbors = 3) A?(at point).", "unknown-option"),
        ("@spatial(touching) A?(at point).", "points never touch"),
        ("@spatial(touching, radius = 1) A?(at polygon).", "goes with neither"),
    ],
)
def test_mistakes_in_the_annotation(text, expected):
    assert expected in refusal(text, call=smln.compile)


def test_evaluation_hides_labels_from_the_pull():
    inputs = sites(POINTS, TRUTH)
    held = smln.evaluate(program(), inputs, folds=2)["Bad.predictions"].to_pandas()
    first = (held.fold == 1).to_numpy()
    assert answers(program(), sites(POINTS, TRUTH, first))[first] == pytest.approx(held.probability[first], abs=1e-6)


def test_folds_are_whole_blocks():
    grid = np.indices((8, 8)).reshape(2, -1).T
    inputs = sites([*grid, *grid, (np.nan, np.nan)], np.arange(129) % 3 == 0)
    folds = smln.evaluate(program("", BIAS), inputs, blocks=16, folds=4)["Bad.predictions"].to_pandas().fold.to_numpy()
    squares = folds.reshape(2, 4, 2, 4, 2)
    assert (squares == squares[:1, :, :1, :, :1]).all()
    assert np.bincount(folds).tolist() == [0, 32, 32, 32, 32]
    assert "from 4 to" in refusal(program(), inputs, smln.evaluate, blocks=3, folds=4)
    assert "where each variable is" in refusal("A?(id int). A(1) = true.", None, smln.evaluate, blocks=4)


def near_weight(inputs, learner):
    result = smln.run(program("", PAIRS), inputs, learner=learner, backend="bp")
    assert not result.warnings
    return result["weights"].rows()[0]["weight"]


@pytest.mark.parametrize("unit", [1e-3, 1e3])
@pytest.mark.parametrize("unknown", [0, 1])
def test_locality_weighs_each_factor_by_its_inverse_distance(unit, unknown):
    gaps = np.repeat([0, 1, 4, 1], [100, 400, 500, unknown])
    agree = np.where(gaps < 4, np.arange(len(gaps)) % 10 > 0, np.arange(len(gaps)) % 2 > 0)
    points = [(unit * x, unit * row) for row, gap in enumerate(gaps) for x in (0, gap)]
    inputs = sites(points, [label for each in agree for label in (True, each)], np.arange(len(points)) > 2000)
    inputs["Near"] = [(2 * row, 2 * row + 1) for row in range(len(gaps))]
    tolerance = 0.1 if unknown else 0.005  # with an unknown, pairs within one half of the labels count less
    assert near_weight(inputs, "auto") == pytest.approx(log_odds(0.7), abs=0.005)
    assert near_weight(inputs, "locality") == pytest.approx(log_odds((0.9 + 0.5 / 4) / 1.25), abs=tolerance)


def test_a_rule_between_neighbours_works_beside_the_pull():
    inputs = MAP | {"Near": nearest_pairs(POINTS, 1).tolist()}
    found = answers(program(rules=PAIRS), inputs, learner="locality")
    assert log_loss(TRUTH[HIDDEN], found[HIDDEN]) < log_loss(TRUTH[HIDDEN], answers(program(), MAP)[HIDDEN]) + 0.02
