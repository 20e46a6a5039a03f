"""The chain against enumerating every segmentation."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from smln.backends.semicrf.lanes import padded
from smln.backends.semicrf.model import END, FREE, INSIDE, START, Chains, rules_of
from smln.backends.semicrf.paths import best_paths
from smln.backends.semicrf.sums import expectations, mask_probabilities, position_marginals


@dataclass
class Case:
    scores: np.ndarray
    moves: np.ndarray
    lengths: np.ndarray
    pins: list
    limit: int | None = None
    once: tuple = ()

    @property
    def none(self):
        return len(self.moves) - 2

    def inputs(self):
        """The chain twice over, so that what one leaves in the work space would show in the other."""
        size, labels = len(self.pins), self.none + 1
        scores = np.zeros((2 * size, 3, padded(labels)), np.float32)
        scores[:, :, :labels] = np.tile(self.scores, (2, 1, 1))
        chains = Chains(scores, np.arange(3) * size, np.array(self.pins * 2, np.int64))
        return rules_of(self.moves, self.lengths, self.limit, self.once), chains

    def segmentations(self, first=0):
        if first == len(self.pins):
            yield ()
        for last in range(first, min(len(self.pins), first + (self.limit or 99))):
            pins = self.pins[first : last + 1]
            for label in range(self.none + (first == last)):
                if pins == [label] or set(pins) == {FREE}:
                    yield from (((first, last, label), *rest) for rest in self.segmentations(last + 1))

    def score(self, path):
        labels = [-1, *(label for *_, label in path), -1]
        return self.moves[labels[:-1], labels[1:]].sum() + sum(
            self.scores[first : last + 1, INSIDE, label].sum(dtype=float)
            + self.scores[first, START, label]
            + self.scores[last, END, label]
            + self.lengths[min(last - first, len(self.lengths) - 1), label]
            for first, last, label in path
        )

    def allows(self, path):
        counts = Counter(label for *_, label in path)
        return all(counts[label] <= max(1, self.pins.count(label)) for label in self.once)

    def distribution(self):
        masses = {path: np.exp(self.score(path)) for path in self.segmentations() if self.allows(path)}
        whole = sum(masses.values())
        return {path: mass / whole for path, mass in masses.items()}


def random_case(seed, size, labels, spread=1.0, bins=3, **rest):
    normal = np.random.default_rng(seed).normal
    scores = normal(0, spread, (size, 3, labels)).astype(np.float32)
    rest.setdefault("pins", [FREE] * size)
    return Case(scores, normal(0, spread, (labels + 1, labels + 1)), normal(0, spread, (bins, labels)), **rest)


@st.composite
def cases(draw, constrained=True):
    labels = draw(st.sampled_from([2, 3, 3, 4, 18]))
    size = draw(st.integers(0, {2: 7, 3: 5, 4: 4, 18: 2}[labels]))
    pin = st.sampled_from([FREE] * 3 * labels + list(range(labels - 1)) * constrained)
    return random_case(
        draw(st.integers(0, 999)),
        size,
        labels,
        spread=draw(st.sampled_from([0.0, 1.0, 1.0, 6.0])),
        bins=draw(st.integers(1, 3)),
        pins=draw(st.lists(pin, min_size=size, max_size=size)),
        limit=draw(st.none() | st.integers(1, 4)),
        once=tuple(draw(st.sets(st.integers(0, labels - 2), max_size=3 * constrained))),
    )


def listed(paths, chain, offset=0):
    """(labelled segments, probability, the segments' probabilities) for each path of a chain."""
    for path in np.flatnonzero(paths.chains == chain):
        own = slice(*paths.starts[path : path + 2])
        segments = tuple(map(tuple, (paths.segments[own] - [offset, offset, 0]).tolist()))
        yield segments, np.exp(paths.log_probabilities[path]), paths.segment_probabilities[own]


def close(value):
    return pytest.approx(value, rel=1e-5, abs=1e-30)


@given(cases(), st.sampled_from([1, 2, 7, 100]))
def test_best_paths_and_their_segments(case, most):
    truth = {tuple(each for each in path if each[2] != case.none): p for path, p in case.distribution().items()}
    shares = Counter()
    for path, probability in truth.items():
        shares.update(dict.fromkeys(path, probability))
    found = list(listed(best_paths(*case.inputs(), most), 1, len(case.pins)))
    assert [probability for _, probability, _ in found] == close(sorted(truth.values(), reverse=True)[:most])
    assert len({segments for segments, *_ in found}) == len(found)
    for segments, probability, probabilities in found:
        assert probability == close(truth[segments])
        assert list(probabilities) == close([shares[each] for each in segments])


@given(cases(), st.sampled_from([0.31, 0.93]))
def test_paths_stop_when_they_cover_enough(case, enough):
    covered = np.cumsum(sorted(case.distribution().values(), reverse=True))
    assert (best_paths(*case.inputs(), 100, enough).chains == 0).sum() == min((covered < enough).sum() + 1, 100)


def true_marginals(case):
    truth = np.zeros(case.scores.shape)
    for path, probability in case.distribution().items():
        for first, last, label in path:
            truth[first : last + 1, INSIDE, label] += probability
            truth[first, START, label] += probability
            truth[last, END, label] += probability
    return truth


@given(cases())
def test_marginals(case):
    found = position_marginals(*case.inputs())[len(case.pins) :, :, : case.none + 1]
    np.testing.assert_allclose(found, true_marginals(case), atol=1e-6)


@given(cases(), st.sets(st.integers(0, 2), min_size=1))
def test_masks(case, labels):
    asked = np.isin(np.arange(case.none + 1), list(labels - {case.none}))
    truth = Counter()
    for path, probability in case.distribution().items():
        mask = [label if asked[label] else FREE for first, last, label in path for _ in range(first, last + 1)]
        truth[tuple(mask)] += probability
    masks = np.array(list(truth) * 2, np.int64).ravel()
    found = mask_probabilities(*case.inputs(), asked, np.repeat([0, 1], len(truth)), masks)
    assert list(found) == close(list(truth.values()) * 2)


@given(cases(constrained=False).filter(lambda case: case.pins))
def test_expectations(case):
    rules, chains = case.inputs()
    moves, lengths = np.zeros_like(rules.moves[0]), np.zeros_like(rules.lengths)
    logarithm = expectations(rules, chains, moves, lengths)
    assert logarithm / 2 == pytest.approx(np.logaddexp.reduce([*map(case.score, case.segmentations())]), abs=1e-5)
    for path, probability in case.distribution().items():
        before = -1
        for first, last, label in path:
            moves[before, label] -= 2 * probability
            lengths[list({min(last - first, len(lengths) - 1), len(lengths) - 1}), label] -= 2 * probability
            before = label
    np.testing.assert_allclose(np.concatenate([moves, lengths]), 0, atol=1e-5)
    np.testing.assert_allclose(chains.scores[: len(case.pins), :, : case.none + 1], true_marginals(case), atol=1e-6)


@pytest.mark.parametrize("spread", [1.0, 5.0])
def test_many_once_labels_are_tracked_as_needed(spread):
    case = random_case(1, 4, 7, spread, once=tuple(range(6)))
    found = [probability for _, probability, _ in listed(best_paths(*case.inputs(), 20), 0)]
    assert found == pytest.approx(sorted(case.distribution().values(), reverse=True)[:20], rel=1e-3)


def test_once_holds_for_more_labels_than_can_be_tracked():
    case = random_case(2, 30, 15, once=tuple(range(14)))
    found = list(listed(best_paths(*case.inputs(), 5), 0))
    assert len(found) == 5
    assert all(case.allows(segments) for segments, *_ in found)


@pytest.mark.parametrize("options", [{}, {"limit": 5}, {"once": (0,)}])
def test_a_long_chain_does_not_underflow(options):
    case = random_case(3, 100_000, 4, 2.0, **options)
    paths = best_paths(*case.inputs(), 3)
    assert np.isfinite(paths.log_probabilities).all()
    assert (paths.segment_probabilities > 0).all()
    scores = []
    for segments, *_ in listed(paths, 0):
        free = np.ones(len(case.pins), bool)
        for first, last, _ in segments:
            free[first : last + 1] = False
        scores.append(case.score(sorted([*segments, *((at, at, case.none) for at in np.flatnonzero(free))])))
    assert np.diff(scores) == pytest.approx(np.diff(paths.log_probabilities[:3]), abs=1e-5)
