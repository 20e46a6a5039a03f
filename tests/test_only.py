"""Query-driven runs, held against full ones."""

import numpy as np
import pytest

import smln

GRID = """
Site(id int, field float). Link(a int, b int). const pull = 0.5.
Up?(id int).
@weight(1) @feature_value(h) Up(i) :- Site(i, h).
@weight(pull) Up(a) = Up(b) :- Link(a, b).
"""
KINDS = """
Site(id int, field float). Link(a int, b int).
Kind?(@key id int, kind int).
Kind(i, k) :- Site(i, _), k = unnest(range(0, 3)).
@weight(1) @feature_value(h * k) Kind(i, k) :- Site(i, h).
@weight(0.6) Kind(a, k) => Kind(b, k) :- Link(a, b).
@weight(0.4) !Kind(a, 0), Kind(b, 1) => Kind(c, 2) :- Link(a, b), Link(b, c), c = a + 2.
"""


def strip(width=4, length=300):
    """Narrow enough for the full run to be exact."""
    cell = np.arange(width * length).reshape(length, width)
    links = np.r_[np.c_[cell[:, :-1].ravel(), cell[:, 1:].ravel()], np.c_[cell[:-1].ravel(), cell[1:].ravel()]]
    field = np.random.default_rng(0).normal(0, 0.6, cell.size)
    return {"Site": {"id": cell.ravel(), "field": field}, "Link": {"a": links[:, 0].copy(), "b": links[:, 1].copy()}}


def chances(table):
    return {tuple(row.values())[:-2]: row["probability"] for row in table}


@pytest.mark.parametrize(
    ("program", "only", "rows"), [(GRID, ["Up(601)", "Up(i) [i < 2]"], 3), (KINDS, "Kind(601, _)", 3)]
)
def test_it_agrees_with_the_full_run_and_works_nearby(program, only, rows):
    near, name = smln.run(program, strip(), only=only), program.split("?")[0].split()[-1]
    found, full = chances(near[name]), chances(smln.run(program, strip())[name])
    assert len(found) == rows
    assert found == pytest.approx({row: full[row] for row in found}, abs=0.01)
    assert near.summary["backends"]["metropolis"] < 300
    assert chances(smln.run(program, strip(), only=only, threads=1)[name]) == found


@pytest.mark.parametrize("more", ["", "@hard Up(600) => Up(601)."])
def test_far_influence_and_hard_rules_fall_back_on_the_whole_component(more):
    settings = {"inputs": strip(), "constants": {"pull": 0.5 if more else 6.0}}
    near = smln.run(GRID + more, only="Up(601)", **settings)
    assert near.summary["backends"] == {"exact": 1200}
    assert chances(near["Up"])[601,] == pytest.approx(chances(smln.run(GRID + more, **settings)["Up"])[601,])


def test_evidence_and_absent_rows():
    assert chances(smln.run(GRID + "Up(3) = true.", strip(), only="Up(3)")["Up"]) == {(3,): 1}
    assert [warning.code for warning in smln.run(GRID, strip(), only="Up(-1)").warnings] == ["no-output"]


@pytest.mark.parametrize(
    ("only", "code"), [("Upp(1)", "unknown-relation"), ("Site(1, _)", "not-an-atom"), ("Up(", "syntax")]
)
def test_a_wrong_atom_is_refused(only, code):
    with pytest.raises(smln.ProgramError, match=code):
        smln.run(GRID, strip(), only=only)
