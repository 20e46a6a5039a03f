"""The whole pipeline against a naive evaluator and brute force, on generated programs."""

import itertools
import math
from random import Random

import numpy as np
import pytest
from hypothesis import assume, given, note, settings
from hypothesis import strategies as st

import smln
from smln.formula import Connective
from smln.graph.blocks import AnyOf, FormulaBlock
from tests import naive
from tests.generated import CATEGORICAL, INPUTS, RANDOM, Generator, declaration

randoms = st.integers(0, 2**32).map(Random)
DECLARED = [declaration(name, arity) for name, arity in INPUTS.items()]


def run(statements, inputs=None, **options):
    return smln.run("\n".join(statements) + "\n", inputs, threads=1, **options)


def tuples(table):
    return [tuple(row.values()) for row in table]


def chances(table):
    return {row[:-2]: row[-2] for row in tuples(table)}


def plain_case(random):
    generator = Generator(random)
    (strata, derived), inputs = generator.strata(), generator.inputs()
    statements = [*DECLARED, *(f"@output {rule}" for rules in strata for rule in rules)]
    statements += [declaration(name, arity) for name, arity in derived.items() if generator.chance(0.5)]
    return statements, inputs, strata, derived


def weighted_case(random):
    generator = Generator(random)
    (rules, rows, evidence), inputs = generator.model(), generator.inputs()
    statements = [*DECLARED, *map(str, rules), *(declaration(name, RANDOM[name], "?") for name in rows)]
    statements += [f"{naive.Atom(name, row)} = null." for name in rows for row in rows[name]]
    statements += [f"{naive.Atom(name, row)} = {label}." for name, row, label in evidence]
    return statements, inputs, naive.Model(rules, inputs, rows, CATEGORICAL), evidence


def check_plain(statements, inputs, strata, derived):
    expected = naive.derive(strata, inputs)
    with run(statements, inputs) as result:
        for name in derived:
            assert sorted(tuples(result[name]), key=repr) == sorted(expected[name], key=repr), name


def check_weighted(statements, inputs, model, evidence):
    worlds = list(model.worlds(evidence))
    if not worlds:
        with pytest.raises(smln.SmlnError, match=r"contradictory-|evidence-breaks-rule"):
            run(statements, inputs, backend="exact")
        return
    later = [f"@output Sum{name}(k, p) :- {name}(k{', _' * (RANDOM[name] - 1)}) @ p." for name in model.rows]
    with run(statements + later, inputs, backend="exact") as result:
        for name, expected in model.marginals(worlds).items():
            assert chances(result[name]) == pytest.approx(expected, abs=1e-7), name
            read = {(row[0], p) for row, p in chances(result[name]).items()}
            if name in CATEGORICAL:
                assert dict(tuples(result[f"Sum{name}"])) == pytest.approx({key: 1 for key, _ in read})
            else:
                assert set(tuples(result[f"Sum{name}"])) == read


@settings(max_examples=35)
@given(randoms)
def test_plain_rules_agree_with_nested_loops(random):
    case = plain_case(random)
    note("\n".join(case[0]) + f"\n{case[1]}")
    check_plain(*case)


@settings(max_examples=35)
@given(randoms)
def test_marginals_agree_with_brute_force(random):
    case = weighted_case(random)
    assume(case[2].count_worlds() <= 1000)
    note("\n".join(case[0]) + f"\n{case[1]}")
    check_weighted(*case)


@settings(max_examples=15)
@given(randoms)
def test_map_finds_a_best_world_and_later_stages_read_it(random):
    statements, inputs, model, evidence = weighted_case(random)
    assume(model.count_worlds() <= 1000 and (worlds := list(model.worlds(evidence))))
    for name in model.rows:
        terms = tuple("xyz"[: RANDOM[name]])
        statements.append(f"@output {naive.Atom(f'True{name}', terms)} :- {naive.Atom(name, terms)}.")
    with run(statements, inputs, map=True) as result:
        found = {(name, row) for name in model.rows for row, true in chances(result[name]).items() if true}
        assert found == {(name, row) for name in model.rows for row in tuples(result[f"True{name}"])}
    scores = [score for world, score in worlds if world - {None} == found]
    assert scores == pytest.approx([max(score for _, score in worlds)])


@settings(max_examples=12)
@given(randoms, st.sampled_from([plain_case, weighted_case]))
def test_the_order_of_statements_and_rows_changes_nothing(random, case):
    statements, inputs, *_ = case(random)

    def shuffled():
        rows = {name: random.sample(each, len(each)) for name, each in inputs.items()}
        try:
            with run(random.sample(statements, len(statements)), rows) as result:
                return {name: tuples(table) for name, table in result.items() if name != "weights"}
        except (smln.InputError, smln.NoAnswerError) as error:
            return error.diagnostics[0].code

    assert shuffled() == shuffled()


def sigmoid(weight):
    return 1 / (1 + math.exp(-weight))


TOPICS = "T?(@key k int, t int). T(1, 1) = null. T(1, 2) = null. T(2, 2) = null. A?(k int)."


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("@hard !T(k, 1) => A(k).", {(1,): 2 / 3, (2,): 1}),
        ("@hard T(k, 1) => A(k).", {(1,): 2 / 3}),
        ("@weight(1) A(1) :- P(_). P(1). P(2).", {(1,): sigmoid(2)}),
        ("@weight(1) A(1) *:- P(_). P(1). P(2).", {(1,): sigmoid(1)}),
        ("@weight(1) A(k) :- P(k). P(1). P(null).", {(1,): sigmoid(1)}),
        ("A(0) = true. @hard A(k) => A(k + 1) :- k < 2.", {(0,): 1, (1,): 1, (2,): 1}),
        ("@weight(2) @feature_value(p) A(t) :- T(1, t) @ p.", {(1,): sigmoid(1), (2,): sigmoid(1)}),
        ("@weight(1) A(k) :- T(k, 2), k = 2.", {(2,): sigmoid(1)}),
        ("A(1) = null. A(2) = null. P(2). @hard EXISTS[A(k), P(k)].", {(1,): 0.5, (2,): 1}),
    ],
)
def test_known_answers(rules, expected):
    assert chances(run([TOPICS, rules])["A"]) == pytest.approx(expected)


def test_each_match_votes_and_a_tie_is_unknown():
    program = ["@labels(vote) A?(k int).", "Vote(k int, yes bool).", "A(k) = yes :- Vote(k, yes)."]
    votes = [(1, True), (1, True), (1, False), (2, True), (2, False), (3, False), (3, None)]
    assert tuples(run(program, {"Vote": votes})["A"]) == [(1, 1, True), (2, 0.5, False), (3, 0, True)]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("P(x), OPTIONAL[Q(x, y)], y = 3", [(1, 3)]),
        ("P(x), y = 3, OPTIONAL[Q(x, y)]", [(1, 3), (2, 3)]),
        ("OPTIONAL[P(x)], OPTIONAL[Q(x, y)]", [(1, 3), (2, None), (4, 5)]),
        ("P(x) [x = 1; x = 5], y = unnest(range(0, 2))", [(1, 0), (1, 1)]),
    ],
)
def test_known_rows(body, expected):
    assert tuples(run(["P(1). P(2). Q(1, 3). Q(4, 5).", f"@output Out(x, y) :- {body}."])["Out"]) == expected


def random_block(random, slots, factors):
    atoms = []

    def formula(depth):
        if depth and random.random() < 0.7:
            kind = random.choice(["not", "and", "or", "equal"])
            return Connective(
                kind, tuple(formula(depth - 1) for _ in range(1 if kind == "not" else random.randint(2, 3)))
            )
        ragged = random.random() < 0.3
        starts = np.cumsum([0, *(random.randint(0, 3) if ragged else 1 for _ in range(factors))])
        members = np.array([random.randrange(slots) for _ in range(starts[-1])], np.int32)
        atoms.append(AnyOf(starts, members) if ragged else members)
        return len(atoms) - 1

    return FormulaBlock(formula(2), tuple(atoms))


def totals(every, chosen, factors):
    total = np.zeros(factors)
    for terms in every:
        holds = np.where(terms.literals < 0, ~chosen[~terms.literals], chosen[terms.literals]).all(axis=1)
        np.add.at(total, terms.tags, terms.weights * holds)
    return total


@given(randoms)
def test_terms_and_violations_agree_with_values(random):
    block = random_block(random, slots=4, factors=3)
    terms, violations, constants = list(block.terms()), list(block.violations()), []
    for world in map(np.array, itertools.product([False, True], repeat=4)):
        constants.append(block.values(world) - totals(terms, world, 3))
        assert ((totals(violations, world, 3) > 0) == (block.values(world) == 0)).all()
    assert np.ptp(constants, axis=0).max() == 0


def test_a_null_is_no_value_of_a_variable():
    result = smln.run("""
        K(p int, c int). K(1, 1). K(2, null). C(0). C(1).
        T?(@key p int, c int). T(p, c) :- K(p, _), C(c). T(p, c) = true :- K(p, c).
    """)
    assert [tuple(row.values())[:3] for row in result["T"]] == [(1, 0, 0), (1, 1, 1), (2, 0, 0.5), (2, 1, 0.5)]
