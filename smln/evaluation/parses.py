"""Scores an `extract` on examples that it is not shown: by token, by span and by record."""

from __future__ import annotations

import numpy as np

from smln.arrays import Bools, Ints
from smln.evaluation import metrics
from smln.evaluation.folds import NO_FOLD, Holdout, marked_rows, random_folds
from smln.evaluation.scores import Scores
from smln.execute.extraction.corpus import Corpus
from smln.execute.extraction.examples import Examples, gather_examples
from smln.execute.extraction.step import extractor_for
from smln.execute.workspace import Workspace
from smln.lower.core import Extract
from smln.schema import quote
from smln.text.data import Spans


def _among(spans: Spans, others: Spans) -> Bools:
    known = set(zip(*(column.tolist() for column in vars(others).values()), strict=True))
    return np.array([span in known for span in zip(*(c.tolist() for c in vars(spans).values()), strict=True)], bool)


def _labels_at(tokens: Spans, spans: Spans) -> Ints:
    """The label of the span that each token starts in, or -1."""
    place = (tokens.texts.astype(np.int64) << 32) + tokens.starts
    at = np.searchsorted((spans.texts.astype(np.int64) << 32) + spans.starts, place, "right") - 1
    inside = place < np.append((spans.texts.astype(np.int64) << 32) + spans.ends, -1)[at]
    return np.where(inside, np.append(spans.labels, -1)[at], -1)


def _counts(found: Ints, true: Ints, right: Ints, labels: int) -> Ints:
    return np.array([np.bincount(each[each >= 0], minlength=labels) for each in (right, found, true)])


def _folds(corpus: Corpus, examples: Examples, how: Holdout | int, work: Workspace) -> Ints:
    """By a column, examples from files are always shown."""
    if isinstance(how, int):
        return random_folds(np.ones(len(examples.batch), bool), how, work.settings.seed)
    rows, found = marked_rows(f'(SELECT *, "$number" AS "$row" FROM {quote(corpus.table)})', corpus.keys, how, work)
    folds = np.full(corpus.count, NO_FOLD)
    folds[rows] = found
    return np.append(folds[examples.numbers], np.full(len(examples.batch) - len(examples.numbers), NO_FOLD))


def score_parses(step: Extract, how: Holdout | int, scores: Scores, work: Workspace) -> None:
    corpus = Corpus(step, work)
    examples, labels = gather_examples(corpus, work), len(step.rule.labels)
    folds = _folds(corpus, examples, how, work)
    by_token, by_span = np.zeros((2, 3, labels), np.int64)
    wrong, confidence = np.zeros((len(folds), labels), bool), np.zeros(len(folds))
    for fold in np.unique(folds[folds != NO_FOLD]):
        held, shown = np.flatnonzero(folds == fold), np.flatnonzero(folds != fold)
        own = examples.numbers[shown[shown < len(examples.numbers)]]
        extractor = extractor_for(Examples(own, examples.batch.of(shown), examples.spans.of(shown)), corpus, work)
        batch, true = examples.batch.of(held), examples.spans.of(held)
        parses = extractor.parse(batch, 1, work.settings.threads)
        found, confidence[held] = parses.spans, parses.probabilities
        by_span += _counts(found.labels, true.labels, found.labels[_among(found, true)], labels)
        for spans, others in ((found, true), (true, found)):
            missed = spans.take(~_among(spans, others))
            wrong[held[missed.texts], missed.labels] = True
        tokens = extractor.tokens(batch, work.settings.threads).spans
        ours, theirs = _labels_at(tokens, found), _labels_at(tokens, true)
        by_token += _counts(ours, theirs, ours[ours == theirs], labels)
    if not (scored := folds != NO_FOLD).any():
        return
    name = step.target.name
    subjects = {name: np.arange(labels)} | {
        f"{name}.{label}": np.array([n]) for n, label in enumerate(step.rule.labels)
    }
    for subject, own_labels in subjects.items():
        figures = {
            "spans": int(by_span[2, own_labels].sum()),
            "token_f1": metrics.f1(*by_token[:, own_labels].sum(axis=1).tolist()),
            "span_f1": metrics.f1(*by_span[:, own_labels].sum(axis=1).tolist()),
            "records_right": float(1 - wrong[scored][:, own_labels].any(axis=1).mean()),
        }
        scores.add(subject, figures)
    scores.calibrate(name, confidence[scored], ~wrong[scored].any(axis=1))
