"""Repair on generated tables: accuracy, calibration, false rules, and agreement with naive definitions."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smln.graph.problem import slots_of
from smln.repair.forbidden import Forbidden
from smln.repair.violations import violations
from tests.repair_tables import HARD, SOFT, Tables, shops, spoiled, table, words

RULES = ("shop -> name zip", "zip -> city")


def _f1(clean, dirty, changes):
    wrong = sum(a != b for name in clean for a, b in zip(clean[name], dirty[name], strict=True))
    return 2 * sum(clean[name][row] == value for (name, row), value in changes.items()) / (wrong + len(changes))


@pytest.mark.parametrize(("rate", "least"), [(0.02, 0.97), (0.1, 0.95)])
def test_noise_on_both_sides_of_the_rules_is_repaired(rate, least):
    dirty = spoiled(clean := shops(0), rate, 1)
    assert _f1(clean, dirty, Tables(dirty).repaired(*RULES).changes) > least


def test_a_clean_table_comes_back_unchanged():
    result = Tables(shops(1, rows=300), vocabulary=["city"]).repaired(*RULES)
    assert not result.changes
    assert not result.model.suspects


def test_confidence_is_the_share_of_changes_that_are_right():
    dirty = spoiled(clean := shops(2, count=6000, rows=16000), 0.1, 3)
    result = Tables(dirty).repaired(*RULES)
    right = np.array([clean[name][row] == value for (name, row), value in result.changes.items()])
    confidences = np.array(list(result.confidences.values()))
    for band, slack in ((confidences < 0.9, 0.12), (confidences >= 0.9, 0.02)):
        assert right[band].mean() == pytest.approx(confidences[band].mean(), abs=slack)


def test_the_order_of_the_rules_does_not_matter():
    tables = Tables(spoiled(shops(3, rows=500), 0.1, 4))
    assert tables.repaired(*RULES).changes == tables.repaired(*RULES[::-1]).changes


@pytest.mark.parametrize("false", ["city -> zip", "zip -> name", "city -> coin", "shop -> coin"])
def test_a_false_rule_is_reported_and_does_almost_no_harm(false):
    clean = shops(4)
    dirty = spoiled(clean, 0.03, 5)
    clean["coin"] = dirty["coin"] = np.random.default_rng(6).choice(["heads", "tails"], 1500, p=[0.85, 0.15]).tolist()
    tables = Tables(dirty)
    result = tables.repaired(*RULES, false)
    assert {suspect.origin.label for suspect in result.model.suspects} == {false}
    assert _f1(clean, dirty, result.changes) > _f1(clean, dirty, tables.repaired(*RULES).changes) - 0.02


def test_a_rule_that_is_false_for_one_slice_still_repairs_the_rest():
    north, south = words(np.random.default_rng(0), 20), words(np.random.default_rng(1), 20)
    rows = [f"{code} south {south[code]}" for code in range(20) for _ in range(15)]
    rows += [f"{code} north {north[code]}" for code in range(20)]
    rows[0] = "0 south wrong"
    tables = table("code region mean", *rows)
    result = tables.repaired("code -> mean")
    assert result.changes == {("mean", 0): south[0]}
    assert [(each.slice, each.share) for each in result.model.suspects] == [((1, tables.code("region", "north")), 1)]


def test_a_key_with_two_real_values_is_left_alone():
    clean = shops(5)
    rows = [row for row, zip_ in enumerate(clean["zip"]) if zip_ == clean["zip"][0]]
    for row in rows[::3]:
        clean["city"][row] = "twin town"
    tables = Tables(clean)
    result = tables.repaired("zip -> city")
    assert not result.changes
    assert [each.slice for each in result.model.suspects] == [(2, tables.code("zip", clean["zip"][0]))]


@given(st.data())
def test_a_block_scores_as_its_definition_says(data):
    rows = st.lists(st.lists(st.integers(-6, 5), min_size=3, max_size=3), min_size=1, max_size=5)
    block = Forbidden(np.array(data.draw(rows), np.int32))
    chosen = np.array(data.draw(st.lists(st.booleans(), min_size=6, max_size=6)))
    satisfied = [not all(chosen[x] if x >= 0 else not chosen[~x] for x in row) for row in block.literals]
    assert block.values(chosen).tolist() == satisfied
    for (terms,), expected in ((block.terms(), np.array(satisfied) - 1), (block.violations(), 1 - np.array(satisfied))):
        holds = (chosen[slots_of(terms.literals)] != (terms.literals < 0)).all(axis=1)
        assert np.bincount(terms.tags, terms.weights * holds).tolist() == expected.tolist()


def _rows(width, most=8):
    return st.lists(st.lists(st.sampled_from("xyz_"), min_size=width, max_size=width).map(" ".join), max_size=most)


def _broken_rows(tables, rule):
    found = violations(tables.task(rule), [field.codes for field in tables.fields])
    return {(tables.names[each.field], row) for each in found for row in each.rows.tolist()}


@given(_rows(3), st.sampled_from([("a",), ("a", "b"), ()]))
def test_violations_match_a_check_of_all_pairs(rows, keys):
    tables = table("a b c", *rows)
    cells = tables.columns
    expected = {
        ("c", i)
        for i, j in itertools.product(range(len(rows)), repeat=2)
        if all(cells[key][i] == cells[key][j] is not None for key in keys) and cells["c"][i] != cells["c"][j]
    }
    assert _broken_rows(tables, f"{' '.join(keys)} -> c") == expected


@given(_rows(2), _rows(2))
def test_violations_against_a_master_match_a_check_of_all_pairs(rows, master):
    tables = table("a c", *rows, master=("M.a M.c", *master))
    cells = tables.columns
    expected = {
        ("c", i)
        for i, j in itertools.product(range(len(rows)), range(len(master)))
        if cells["a"][i] == cells["M.a"][j] is not None and cells["M.c"][j] not in (None, cells["c"][i])
    }
    assert _broken_rows(tables, "a -> c | M.a -> M.c") == expected


def test_a_violation_suggests_the_commonest_value_unless_there_is_a_tie():
    tables = table("a c", "1 x", "1 y", "1 y", "2 x", "2 y")
    (found,) = violations(tables.task("a -> c"), [field.codes for field in tables.fields])
    assert found.suggestions.tolist() == [1, 1, 1, -1, -1]


SOME_RULES = st.lists(st.sampled_from(["a -> b", "b -> c", "a b -> c", "c -> a b", "a -> c | b -> c"]), unique=True)


@settings(max_examples=60)
@given(_rows(3, most=6), SOME_RULES, st.sampled_from([SOFT, HARD]))
def test_any_small_table_gets_an_answer_in_which_hard_rules_hold(rows, rules, strength):
    tables = table("a b c", *rows, "x y z", "y z x", "z x y")
    result = tables.repaired(*rules, strength=strength)
    codes = [field.codes.copy() for field in tables.fields]
    for (name, row), value in result.changes.items():
        codes[tables.names.index(name)][row] = tables.code(name, value)
    assert all(0 <= chance <= 1 + 1e-9 for chance in result.confidences.values())
    assert not (strength.hard and violations(tables.task(*rules), codes))


def test_a_false_rule_does_not_overturn_whole_groups_of_a_true_one():
    rows = [f"{shop} {shop % 3} {'no' if shop < 3 else 'yes'}" for shop in range(45) for _ in range(20)]
    rows[-1] = "44 2 yxs"
    result = table("shop owner open", *rows).repaired("shop -> open", "owner -> open")
    assert result.changes == {("open", len(rows) - 1): "yes"}
    assert {suspect.origin.label for suspect in result.model.suspects} == {"owner -> open"}


def test_a_name_that_several_places_share_is_no_error():
    states, rows = ["MA", "MI", "MO", "PA", "IA", "IN"], []
    for city in range(120):
        rows += [f"c{city} {states[city % 6]}"] * 5 + [f"c{city} {states[(city + 1 + city // 6 % 5) % 6]}"] * (city % 4)
    result = table("city state", *rows).repaired("city -> state")
    assert not result.changes
    assert [suspect.slice for suspect in result.model.suspects] == [None]
