"""`@equivalence` in the language, held against its axioms written out."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import smln

SCORES = "Score(a int, b int, w float).\n@weight(1) @feature_value(w) Same(a, b) :- Score(a, b, w).\n"
SHORT = SCORES + "@equivalence Same?(x int, y int).\n"
AXIOMS = "@hard Same(a, b) => Same(b, a).\n@hard Same(a, b), Same(b, c) => Same(a, c).\n"
LONG = SCORES + "Same?(x int, y int).\n@hard Same(a, a) :- Score(a, _, _); Score(_, a, _).\n" + AXIOMS
scores = st.lists(
    st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(-30, 30).map(lambda n: n / 10)), max_size=6
)


def probabilities(result):
    return {(row["x"], row["y"]): row["probability"] for row in result["Same"]}


@settings(max_examples=15)
@given(scores.filter(bool))
def test_it_means_its_axioms(rows):
    short, long = (smln.run(program, {"Score": rows}) for program in (SHORT, LONG))
    assert probabilities(short) == pytest.approx(probabilities(long), abs=1e-6)
    best = [smln.run(program, {"Score": rows}, map=True).summary["objective"] for program in (SHORT, LONG)]
    assert best[0] == pytest.approx(best[1])


@pytest.mark.parametrize("is_map", [False, True])
def test_clusters_are_named_by_their_smallest_member(is_map):
    rows = [(9, 7, 6.0), (7, 8, 6.0), (1, 2, 6.0), (2, 9, -9.0), (5, 1, -4.0)]
    found = {row["member"]: row["cluster"] for row in smln.run(SHORT, {"Score": rows}, map=is_map)["Same.clusters"]}
    assert found == {1: 1, 2: 1, 5: 5, 7: 7, 8: 7, 9: 7}


def test_implied_pairs_create_atoms_and_can_be_read():
    program = SHORT + "Near?(x int, y int).\n@hard Same(a, b) => Near(a, b).\n@output Pair(a, b) :- Near(a, b), a < b."
    result = smln.run(program, {"Score": [(1, 2, 9.0), (2, 3, 9.0)]})
    assert [tuple(row.values()) for row in result["Pair"]] == [(1, 2), (1, 3), (2, 3)]


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ("Same(1, 2) = true. Same(2, 3) = true. Same(3, 1) = false.", "breaks transitivity"),
        ("Same(1, 2) = true. Same(2, 1) = false.", "contradicts itself"),
        ("Same(1, 1) = false.", "is not itself"),
    ],
)
def test_impossible_evidence_is_named(facts, words):
    with pytest.raises(smln.InputError, match=words):
        smln.run(f"@equivalence Same?(x int, y int).\n{facts}")


def test_it_needs_two_columns_of_one_type():
    with pytest.raises(smln.ProgramError, match="bad-equivalence"):
        smln.compile("@equivalence Same?(x int, y text).")


def test_large_transitivity_is_grounded_only_where_broken():
    items = range(36)
    rows = [(a, b, 1.0 if a % 6 == b % 6 else -1.0) for a, b in itertools.combinations(items, 2)]
    rows += [(0, 1, 2.5), (2, 8, -2.5)]
    written, short = (smln.run(program, {"Score": rows}, map=True) for program in (LONG, SHORT))
    same = {(row["x"], row["y"]) for row in written["Same"] if row["value"]}
    assert same == {(a, b) for a in items for b in items if a % 6 == b % 6}
    assert written.summary["optimal"]
    assert written.summary["objective"] == pytest.approx(short.summary["objective"])
    assert written.summary["factors"] < len(items) ** 3 / 10


def test_rules_that_contradict_the_axioms_are_named():
    rules = "one: @hard Same(1, 2).\ntwo: @hard Same(2, 3).\nidle: @hard Same(4, 5).\nthree: @hard !Same(1, 3)."
    with pytest.raises(smln.NoAnswerError) as caught:
        smln.run("@equivalence Same?(x int, y int).\n" + rules)
    assert [word in str(caught.value) for word in ("`one`", "`two`", "`three`", "axioms", "idle")] == [True] * 4 + [
        False
    ]
