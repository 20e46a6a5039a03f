"""UAI models in, and UAI and LP files out."""

import highspy
import pytest

import smln
from smln.api import graphs
from smln.emit.solvers import show_lp, show_uai

MODEL = "BAYES\n2\n2 3\n2\n1 0\n2 0 1\n2 0.25 0.75\n6 0.5 0.5 0 0.1 0.2 0.7\n"
PROGRAM = """
Weather?(@key day int, kind text). Umbrella?(day int).
Weather(1, "rain") = null. Weather(1, "sun") = null. Weather(1, "snow") = null. Umbrella(2) = true.
@weight(2) Weather(1, "rain") => Umbrella(1).
@weight(0.7) Umbrella(1) ^ Umbrella(2) ^ !Weather(1, "sun").
@weight(0.2) Weather(1, "rain") v Weather(1, "fog").
@hard !Umbrella(1) v !Weather(1, "snow").
"""


def run(tmp_path, model, evidence=None, **settings):
    (tmp_path / "m.uai").write_text(model)
    (tmp_path / "m.evid").write_text(evidence or "")
    return smln.run(smln.compile(tmp_path / "m.uai", evidence=tmp_path / "m.evid"), **settings)["X"].rows()


def test_the_last_variable_of_a_table_changes_fastest(tmp_path):
    assert [row["probability"] for row in run(tmp_path, MODEL)] == pytest.approx([0.25, 0.75, 0.2, 0.275, 0.525])


@pytest.mark.parametrize("evidence", ["1 1 0", "1\n1 1 0\n"])
def test_evidence_in_both_forms(tmp_path, evidence):
    assert [row["probability"] for row in run(tmp_path, MODEL, evidence)] == pytest.approx([0.625, 0.375, 1, 0, 0])


def test_map(tmp_path):
    assert [row["value"] for row in run(tmp_path, MODEL, map=True)] == [False, True, False, False, True]


@pytest.mark.parametrize(
    ("model", "evidence", "words"),
    [
        ("", None, "ends before"),
        (MODEL.replace("BAYES", "GRID"), None, "MARKOV or BAYES"),
        (MODEL.replace("0.7", "-1"), None, "m.uai:7:8"),
        (MODEL.replace("6 0.5", "5 0.5"), None, "must be 6"),
        (MODEL.replace("2 0 1", "2 0 7"), None, "from 0 to 1"),
        (MODEL + "4", None, "more after the end"),
        (MODEL, "1 1 3", "state of variable 1"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, model, evidence, words):
    with pytest.raises(smln.InputError, match=f"(?s)bad-uai.*{words}"):
        run(tmp_path, model, evidence)


def test_an_exported_model_has_the_same_marginals(tmp_path):
    text = "\n".join(line for stage in graphs(PROGRAM) for line in show_uai(stage))
    found, result = [row["probability"] for row in run(tmp_path, text)], smln.run(PROGRAM)
    assert found[1:4:2] == pytest.approx([row["probability"] for row in result["Umbrella"]])
    assert found[4:] == pytest.approx([row["probability"] for row in result["Weather"]])


def test_an_exported_program_has_the_same_best_world(tmp_path):
    lines = [line for stage in graphs(PROGRAM) for line in show_lp(stage)]
    (tmp_path / "m.lp").write_text("\n".join(lines))
    solver = highspy.Highs()
    solver.silent()
    solver.readModel(str(tmp_path / "m.lp"))
    solver.run()
    values = dict(zip(solver.getLp().col_names_, solver.getSolution().col_value, strict=True))
    named = [line[2:].split(" is ") for line in lines if line.startswith("\\")]
    true = {atom.lstrip("!") for column, atom in named if (values[column] > 0.5) != atom.startswith("!")}
    assert true == {"Umbrella(1)", 'Weather(1, "rain")'}


def test_an_equivalence_is_not_exported():
    with pytest.raises(smln.NoAnswerError, match="cannot-export"):
        [list(show_uai(stage)) for stage in graphs("@equivalence Same?(a int, b int).\nSame(1, 2) = null.")]
