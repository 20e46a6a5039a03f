"""`~`, and the search for texts that are alike."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from smln.repair.matching import neighbours
from smln.repair.matching.similarity import DEFAULT_FLOOR, Spellings, similarity


def grade(left, right):
    return similarity(np.array([left], object), np.array([right], object))[0]


@pytest.mark.parametrize(
    "pair",
    [("JOSÉ", "jose"), ("O'Neil", "oneil"), ("Łódź", "Lodz"), ("Straße", "STRASSE"), ("a\nb", " A-B. "), ("?", "?")],
)
def test_case_accents_and_punctuation_do_not_count(pair):
    assert grade(*pair) == 1


@pytest.mark.parametrize(
    "pair",
    [
        ("R.", "Ron"),
        ("L.A.", "Los Angeles"),
        ("J. Smith", "John Smith"),
        ("Smith, John", "John Smith"),
        ("12 Hay St.", "12 Hay Street"),
        ("Acme Corp.", "Acme Corporation"),
        ("Jon", "John"),
        ("pitno", "pinto"),
    ],
)
def test_alike(pair):
    assert DEFAULT_FLOOR <= grade(*pair) < 1


@pytest.mark.parametrize(
    "pair",
    [("R.", "Max"), ("Ron", "Rob"), ("1", "123"), ("?", "-"), ("", "a"), ("", "-"), ("कि", "का"), ("L.A.", "Lyon")],
)
def test_unlike(pair):
    assert grade(*pair) < DEFAULT_FLOOR


def test_an_initial_counts_for_less_than_a_typo():
    assert grade("J.", "Jonathan") < grade("Jonathon", "Jonathan")


def test_no_texts():
    assert not len(similarity(np.array([], object), np.array([], object)))


@given(st.text(), st.text())
def test_symmetric_and_bounded(left, right):
    assert 0 <= grade(left, right) == grade(right, left) <= grade(left, left) == 1


@given(
    st.lists(st.text("abé .", max_size=12), min_size=1, max_size=40, unique=True), st.sampled_from([0.3, 0.75, 0.9, 1])
)
def test_the_search_keeps_its_promises(texts, floor):
    spellings, codes = Spellings(np.array(texts, object)), np.arange(len(texts))
    left, right = np.divmod(np.arange(len(texts) ** 2), len(texts))
    passes = spellings.similarity(left, right) >= floor
    alike = set(zip(left[passes], right[passes], strict=True))
    assert alike <= set(zip(*neighbours.neighbours(spellings, codes, codes, floor), strict=True))
    letters = spellings.letters
    close = {
        (a, b)
        for a, b in alike
        if OSA.distance(letters[a], letters[b]) <= 2 and OSA.normalized_similarity(letters[a], letters[b]) >= floor
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbours, "_MOST_COMPARED", 0)
        patch.setattr(neighbours, "_WINDOW", 0)
        assert close <= set(zip(*neighbours.neighbours(spellings, codes, codes, floor), strict=True))
