"""Blocking against all pairs, and the scores of `md ... -> Same`."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smln.errors import NoAnswerError, Origin, Source, Span
from smln.graph.problem import connected_components
from smln.quality import Strength
from smln.repair.cells import Comparison, Dictionary, Field, PairRule
from smln.repair.matching import blocking
from smln.repair.matching.blocking import TooManyPairs, matching_pairs
from smln.repair.matching.match import match
from smln.repair.matching.similarity import DEFAULT_FLOOR, similarity
from tests.benchmarks.duplicates import RULES, pair_scores, simulated

ORIGIN = Origin(Span(Source("same.ddl", "md"), 0, 2))
LEARNED = Strength()


def fields_of(*tables):
    """The fields of each table in turn. Columns of one name share a dictionary."""
    tables = [pd.DataFrame(table) for table in tables]
    fields = [[] for _ in tables]
    for name in tables[0]:
        codes, values = pd.factorize(pd.concat([table[name] for table in tables]), sort=True)
        numbers = np.array(values, float) if values.dtype.kind in "if" else None
        dictionary = Dictionary(np.array(list(map(str, values)), object), np.ones(len(values), bool), numbers)
        for number, part in enumerate(np.split(codes.astype(np.int32), np.cumsum(list(map(len, tables)))[:-1])):
            never = np.zeros(len(part), bool)
            fields[number].append(Field(f"T{number}", name, part, dictionary, True, never, never))
    return [field for table in fields for field in table]


def rule(words, fields, strength=LEARNED, constants=()):
    """From the first table to the last."""
    comparisons = []
    for word in words.split():
        places = [i for i, field in enumerate(fields) if field.name == word.rstrip("~")]
        comparisons.append(Comparison(places[0], places[-1], "~" if "~" in word else "=", None))
    return PairRule(ORIGIN, strength, tuple(comparisons), (), constants)


def matched(rules, *tables, closed=True, strength=LEARNED):
    fields = fields_of(*tables)
    return match([rule(words, fields, strength) for words in rules], fields, closed=closed, threads=2)


def scores_of(found):
    return dict(zip(zip(found.left.tolist(), found.right.tolist(), strict=True), found.scores, strict=True))


def clusters_of(found, count):
    return connected_components(count, found.left[found.scores > 0], found.right[found.scores > 0])


TEXTS = st.none() | st.sampled_from(["Ron", "R.", "ron", "Rona", "Ronald", "Max", "Max Roe", "Roe, Max", "M. Roe", "-"])
ROWS = st.lists(st.tuples(TEXTS, TEXTS, st.sampled_from([np.nan, -1.0, 0.0, 1.0, 2.0, 5.0])), min_size=1, max_size=12)
TESTS = st.one_of(
    st.tuples(st.integers(0, 2), st.sampled_from(["=", "!="]), st.none()),
    st.tuples(st.integers(0, 1), st.just("~"), st.sampled_from([None, 0.0, 0.5, 0.9, 1.0])),
    st.tuples(st.just(2), st.just("within"), st.sampled_from([0.0, 1.0, 3.0])),
)


def grade_by_hand(operator, amount, a, b):
    if pd.isna(a) or pd.isna(b):
        return None
    if operator == "~":
        grade = similarity(np.array([a], object), np.array([b], object))[0]
        return grade if grade >= (DEFAULT_FLOOR if amount is None else amount) else None
    passes = abs(a - b) <= amount if operator == "within" else (a == b) == (operator == "=")
    return 1.0 if passes else None


@pytest.mark.parametrize("indexed", [False, True])
@given(ROWS, ROWS, st.lists(TESTS, max_size=3, unique=True))
def test_blocking_finds_what_trying_all_pairs_finds(indexed, left, right, tests):
    expected = {}
    for (i, a), (j, b) in product(enumerate(left), enumerate(right[::-1])):
        grades = [grade_by_hand(operator, amount, a[column], b[column]) for column, operator, amount in tests]
        if None not in grades:
            expected[i, j] = np.prod(grades)
    comparisons = [Comparison(column, column + 3, operator, amount) for column, operator, amount in tests]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocking, "_BATCH", 7)
        patch.setattr(blocking, "_DIRECT_PAIRS", -np.inf if indexed else np.inf)
        pairs = matching_pairs(comparisons, fields_of(left, right), np.arange(len(left)), np.arange(len(right))[::-1])
    assert len(pairs.left) == len(expected)
    assert dict(zip(zip(pairs.left, pairs.right, strict=True), pairs.closeness, strict=True)) == pytest.approx(expected)


def test_a_window_allows_for_rounding():
    rows = np.arange(2)
    assert len(matching_pairs([Comparison(0, 0, "within", 0.1)], fields_of({"x": [0.7, 0.8]}), rows, rows).left) == 4


@pytest.mark.parametrize("operator", ["=", "!=", "within"])
def test_a_huge_join_is_refused(operator):
    rows = np.arange(20_000)
    with pytest.raises(TooManyPairs):
        matching_pairs([Comparison(0, 0, operator, 1e6)], fields_of({"x": rows * (operator != "=")}), rows, rows)


def test_the_refusal_names_the_rule():
    with pytest.raises(NoAnswerError, match=r"too-many-pairs.*same\.ddl:1 pairs too many rows"):
        matched(["x"], {"x": ["a"] * 20_000}, strength=Strength(weight=1))


FEW = {
    "name": ["Ron Howard", "R. Howard", "Max Miller", "Ada King", "Ida Lovelace"],
    "zip": ["90001", "90001", "94558", "10001", "60601"],
    "phone": ["123", "987", "555", "444", "444"],
}


def test_on_a_few_rows_the_rules_are_believed():
    scores = scores_of(matched(["name~ zip", "phone"], FEW))
    assert set(scores) == {(0, 1), (3, 4)}
    assert min(scores.values()) > 2


def test_a_weight_counts_in_proportion_to_closeness():
    found = matched(["name~", "phone"], {"name": ["John", "Jon"], "phone": ["1", "1"]}, strength=Strength(weight=2))
    assert scores_of(found) == {(0, 1): 2 * 0.75 + 2}


def test_a_hard_rule_is_certain():
    fields = fields_of(FEW)
    found = match([rule("zip", fields), rule("phone", fields, Strength(hard=True))], fields, closed=True, threads=1)
    assert list(zip(found.left, found.right, found.certain, strict=True)) == [(0, 1, False), (3, 4, True)]


def test_constants_limit_a_rule():
    fields = fields_of({"kind": ["a", "a", "b", "b"], "phone": ["1"] * 4})
    assert set(scores_of(match([rule("phone", fields, constants=((0, 1),))], fields, closed=False, threads=1))) == {
        (2, 3)
    }


def test_only_an_equivalence_scores_the_pairs_that_no_rule_proposes():
    chain = {"phone": ["1", "1", "2"], "mail": ["a", "b", "b"]}
    assert set(scores_of(matched(["phone", "mail"], chain, closed=False))) == {(0, 1), (1, 2)}
    assert set(scores_of(matched(["phone", "mail"], chain))) == {(0, 1), (0, 2), (1, 2)}


@pytest.mark.parametrize("names", [[], [None, None], ["Ron"], ["Ron", "Max"]])
def test_nothing_to_match(names):
    assert not len(matched(["name~"], {"name": pd.Series(names, dtype=object)}).left)


def test_an_empty_column_says_nothing():
    assert scores_of(matched(["name", "mail~"], {"name": ["Ron", "Ron"], "mail": [None, None]}))[0, 1] > 2


@pytest.mark.parametrize("kind", ["people", "companies"])
def test_simulated_duplicates_are_found_and_households_kept_apart(kind):
    table, things = simulated(kind, 3000, seed=1)
    scores = pair_scores(clusters_of(matched(RULES[kind], table), len(table)), things)
    assert scores["precision"] > 0.97
    assert scores["recall"] > 0.95


def test_two_tables():
    table, things = simulated("people", 3000, seed=2)
    found = matched(RULES["people"], table[:1000], table[1000:], closed=False)
    same = things.to_numpy()[found.left] == things.to_numpy()[1000 + found.right]
    assert same[found.scores > 0].mean() > 0.95
    assert (found.scores[same] > 0).mean() > 0.95


def test_one_rule_on_one_column_is_believed_on_a_large_table():
    found = matched(["mail"], {"mail": [f"{n}@example.org" for n in [*range(5000), *range(200), *[7] * 4]]})
    assert len(found.scores) == 199 + 15
    assert found.scores.min() > 0


def test_a_placeholder_links_nothing_and_hides_nothing():
    table, things = simulated("people", 12_000, seed=3)
    found = matched(["first~ last~ born", "phone"], table.assign(phone="000-0000"))
    scores = pair_scores(clusters_of(found, len(table)), things)
    assert scores["precision"] > 0.97
    assert scores["recall"] > 0.7


def test_a_rule_sees_through_swapped_columns_once_the_data_shows_swaps():
    table = simulated("people", 400)[0].dropna().drop_duplicates("born", ignore_index=True)[:100]
    swapped = table[:20].rename(columns={"first": "last", "last": "first"})
    swapped.loc[19, "phone"] = "0"
    rules = ["first~ last~ born", "phone street"]
    assert scores_of(matched(rules, pd.concat([table, swapped])))[19, 119] > 0
    assert (19, 100) not in scores_of(matched(rules, pd.concat([table, swapped[19:]])))


def test_the_order_of_rules_does_not_matter():
    table = simulated("people", 500)[0]
    assert scores_of(matched(RULES["people"], table)) == scores_of(matched(RULES["people"][::-1], table))
