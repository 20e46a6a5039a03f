"""What repair does to small tables."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from smln.errors import NoAnswerError
from smln.graph.blocks import FormulaBlock, Rule
from smln.quality import Strength
from smln.repair.cells import Offers
from tests.repair_tables import HARD, Tables, origin, table

FD = "zip -> city"


@pytest.mark.parametrize("most_probable", [False, True])
@pytest.mark.parametrize("wrong", ["Austin", "Bostin", "_"])
@pytest.mark.parametrize("witnesses", [2, 3, 30])
def test_the_majority_repairs_a_cell(witnesses, wrong, most_probable):
    rows = [f"02134 {wrong}", *["02134 Boston"] * witnesses, "73301 Austin", "73301 Austin"]
    result = table("zip city", *rows).repaired(FD, most_probable=most_probable)
    assert result.changes == {("city", 0): "Boston"}
    assert result.rules["city", 0] == {FD}


@pytest.mark.parametrize("pair", [("Allston", "Boston"), ("Jon", "John"), ("12345", "12346"), ("a", "b")])
@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("fixed", [(), ("zip",)])
def test_a_tie_changes_nothing(pair, copies, fixed):
    assert not table("zip city", *[f"1 {city}" for city in pair] * copies, fixed=fixed).repaired(FD).changes


@pytest.mark.parametrize("blanks", [1, 2, 4])
def test_one_witness_fills_nulls(blanks):
    changes = table("zip city", "1 Boston", *["1 _"] * blanks, "2 _").repaired(FD).changes
    assert changes == {("city", row): "Boston" for row in range(1, blanks + 1)}


def test_a_stray_value_does_not_fill_a_column_that_is_mostly_empty():
    rows = [f"{zip_} _" for zip_ in range(10) for _ in range(25)]
    assert not table("zip city", "0 stray", *rows).repaired(FD).changes


def test_rows_with_null_keys_are_not_a_group():
    assert not table("zip city", "_ Boston", "_ Boston", "_ Austin").repaired(FD).changes


@pytest.mark.parametrize("wrong", ["2", "_"])
def test_a_key_is_repaired_when_its_targets_say_so(wrong):
    rows = [f"{wrong} Ann Boston 555", *["1 Ann Boston 555"] * 3, *["2 Bob Austin 777"] * 3]
    assert table("id name city phone", *rows).repaired("id -> name city phone").changes == {("id", 0): "1"}


def test_a_key_that_is_wrong_beyond_repair_spoils_no_targets():
    rows = ["1 Cy Reno 999", *["1 Ann Boston 555"] * 3, *["2 Bob Austin 777"] * 3]
    assert not table("id name city phone", *rows).repaired("id -> name city phone").changes


def test_one_repair_enables_another_through_a_tuple_that_no_row_has():
    tables = table("id a b c", "1 x _ z", "1 x y _", "2 _ y _", "2 x _ _", fixed=["id"])
    changes = tables.repaired("id -> a b", "a b -> c").changes
    assert {cell: value for cell, value in changes.items() if cell[0] == "c"} == {("c", row): "z" for row in (1, 2, 3)}


def test_a_cell_takes_no_value_merely_to_escape():
    rows = ["1 N 300", "1 N 0", "2 Y 7", "3 Y 8"]
    assert not table("zip child relief", *rows).repaired("zip child -> relief").changes


def test_like_rows_vouch_for_a_category_that_no_row_of_the_group_has():
    rows = [f"{zip_} s{zip_ % 20} {kind}" for zip_ in range(400) for kind in ("N 0", "N 0", f"Y {100 + zip_ % 20}")]
    for row in range(2, 30, 3):
        rows[row] = rows[row].replace("Y", "N")
    result = table("zip state child relief", *rows).repaired("zip child -> relief", "zip -> state")
    assert result.changes == {("child", row): "Y" for row in range(2, 30, 3)}
    assert result.rules["child", 2] == {"zip child -> relief"}


def test_constants_select_rows_and_give_values():
    tables = table("zip city", "1 Boston", "1 Bostin", "1 Bostin", "1 _", "2 Austin")
    assert tables.repaired("zip=1 -> city=Boston").changes == {("city", row): "Boston" for row in (1, 2, 3)}
    tables = table("land zip city", *["uk 1 York"] * 2, "uk 1 Bath", *["us 1 Reno"] * 2, "us 1 Waco", fixed=["land"])
    assert tables.repaired("land=uk zip -> city").changes == {("city", 2): "York"}


def test_a_master_table_beats_any_majority_and_binds_only_rows_that_match_it():
    rows = [*["1 Austin"] * 8, *["2 Reno"] * 3, "2 Waco"]
    tables = table("zip city", *rows, master=("M.zip M.city", "1 Boston", "3 Salem"))
    assert tables.repaired("zip -> city | M.zip -> M.city").changes == {("city", row): "Boston" for row in range(8)}


def test_a_null_in_a_master_table_says_nothing():
    tables = table("zip city", "1 Reno", "1 Reno", "1 Waco", master=("M.zip M.city", "1 _"))
    assert not tables.repaired("zip -> city | M.zip -> M.city", strength=HARD).changes


def test_a_trusted_row_beats_any_majority_but_its_nulls_are_filled():
    tables = table("zip city state", "1 Boston _", *["1 Austin MA"] * 12, trusted=[0], fixed=["zip"])
    expected = {("city", row): "Boston" for row in range(1, 13)} | {("state", 0): "MA"}
    assert tables.repaired("zip -> city state").changes == expected


def test_fixed_and_pinned_cells_stay():
    rows = ["1 Austin", *["1 Boston"] * 5]
    assert not table("zip city", *rows, fixed=["city"]).repaired(FD).changes
    assert not table("zip city", *rows, pinned=[("city", 0)]).repaired(FD).changes


def test_a_value_that_does_not_fit_is_never_a_candidate():
    tables = table("zip floor", "1 n/a", "1 n/a", "1 3", fixed=["zip"])
    zips, floors = tables.fields
    tables.fields = zips, replace(floors, values=replace(floors.values, fits=floors.values.texts != "n/a"))
    assert tables.repaired("zip -> floor").changes == {("floor", 0): "3", ("floor", 1): "3"}


@pytest.mark.parametrize("typo", ["pneumonix", "pneumona", "pnuemonia"])
def test_a_vocabulary_repairs_typos_with_no_rule(typo):
    rows = [typo, "asthma", *["pneumonia"] * 20, *["influenza"] * 20]
    result = table("illness", *rows, vocabulary=["illness"]).repaired()
    assert (result.changes, result.rules) == ({("illness", 0): "pneumonia"}, {("illness", 0): set()})
    assert not table("illness", *rows).repaired().changes


def test_a_vocabulary_keeps_rare_numbers():
    scores = [f"{score}%" for score in 100 - np.random.default_rng(0).geometric(0.1, 1000).clip(max=99)]
    assert not Tables({"score": scores}, vocabulary=["score"]).repaired().changes


def test_a_weight_says_how_much_a_rule_counts():
    tables = table("zip city", "1 Austin", *["1 Boston"] * 5, fixed=["zip"])
    assert not tables.repaired(FD, strength=Strength(weight=0.5)).changes
    assert tables.repaired(FD, strength=Strength(weight=8)).changes == {("city", 0): "Boston"}


def test_the_threshold_holds_back_a_change_unless_the_rule_is_hard():
    tables = table("zip city", "1 Austin", "1 Boston", "1 Boston", fixed=["zip"])
    assert not tables.repaired(FD, min_confidence=0.9999).changes
    assert tables.repaired(FD, strength=HARD, min_confidence=1).changes == {("city", 0): "Boston"}


@pytest.mark.parametrize("most_probable", [False, True])
def test_a_hard_rule_settles_a_tie(most_probable):
    result = table("zip city", "1 Austin", "1 Boston").repaired(FD, strength=HARD, most_probable=most_probable)
    assert result.changes in ({("city", 0): "Boston"}, {("city", 1): "Austin"})


def test_a_hard_rule_follows_a_pinned_cell():
    tables = table("zip city", "1 Austin", *["1 Boston"] * 9, pinned=[("city", 0)])
    assert tables.repaired(FD, strength=HARD).changes == {("city", row): "Austin" for row in range(1, 10)}


def test_hard_rules_hold_along_a_long_chain():
    rows = [f"{row // 2} {(row + 1) // 2} c{row // 4}" for row in range(40)]
    tables = table("a b city", *rows, fixed=["a", "b"])
    changes = tables.repaired("a -> city", "b -> city", strength=HARD).changes
    assert len({changes.get(("city", row), city) for row, city in enumerate(tables.columns["city"])}) == 1


@pytest.mark.parametrize("options", [{"fixed": ["zip", "city"]}, {"trusted": [0, 1]}])
def test_a_hard_rule_that_cannot_hold_is_named_with_its_values(options):
    with pytest.raises(NoAnswerError, match=r"`zip -> city` is hard.*T\.city by .*`Austin`, `Boston`"):
        table("zip city", "1 Austin", "1 Boston", "1 _", **options).repaired(FD, strength=HARD)


def test_a_proposed_value_is_taken_only_if_a_weighted_rule_backs_it():
    tables = table("county", "_", "Kent")
    task = replace(tables.task(), proposed=(Offers(0, np.array([0]), np.array([0])),))

    def backing(model):
        return [Rule(origin("near"), FormulaBlock(0, (model.options[0].slots[1:],)), np.array([3.0]))]

    assert not tables.solved(task).changes
    assert tables.solved(task, extra=backing).changes == {("county", 0): "Kent"}


@pytest.mark.parametrize("rows", [[], ["_ _"], ["1 _", "1 _"], ["_ x"]])
@pytest.mark.parametrize("rule", [FD, "zip city -> zip", "-> city"])
def test_empty_tables_and_columns_come_back_unchanged(rows, rule):
    assert not table("zip city", *rows, vocabulary=["city"]).repaired(rule).changes


def test_a_tiny_table_needs_no_compiler():
    script = (
        "import sys; from tests.repair_tables import table;"
        "assert table('a b', '1 x', '1 x', '1 y').repaired('a -> b').changes; assert 'numba' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_a_row_may_have_any_of_the_values_that_a_master_gives_its_key():
    tables = table("city zip", *["Reno 1"] * 9, *["Reno 2"] * 3, master=("M.city M.zip", "Reno 1", "Reno 2"))
    assert not tables.repaired("city -> zip | M.city -> M.zip").changes
