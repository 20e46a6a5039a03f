"""Scores of probabilities against labels."""

from __future__ import annotations

import numpy as np

from smln.arrays import Bools, Floats, Ints

_BINS = 10
_LEAST_PROBABILITY = 1e-6  # keeps one confident mistake from making the log-loss infinite


def f1(right: float, claimed: float, wanted: float) -> float | None:
    return 2 * right / (claimed + wanted) if claimed + wanted else None


def auc(probabilities: Floats, truth: Bools) -> float | None:
    """The chance that a true row outranks a false one. A tie counts half."""
    if truth.all() or not truth.any():
        return None
    false, true = np.sort(probabilities[~truth]), probabilities[truth]
    below = np.searchsorted(false, true, "left") + np.searchsorted(false, true, "right")
    return float(below.mean() / 2 / len(false))


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None


def classification(probabilities: Floats, judged: Bools, truth: Bools, classes: Ints | None) -> dict[str, float | None]:
    """Of rows. With `classes` they are a categorical's rows, and F1 and AUC are means over its values."""
    if classes is None:
        groups, right = [np.arange(len(truth))], judged == truth
        of_truth = np.where(truth, probabilities, 1 - probabilities)
    else:
        order = np.argsort(classes, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(classes[order])) + 1)
        right, of_truth = judged[truth], probabilities[truth]
    return {
        "labels": len(right),
        "accuracy": float(right.mean()),
        "f1": _mean([f1((judged[g] & truth[g]).sum(), judged[g].sum(), truth[g].sum()) for g in groups]),
        "auc": _mean([auc(probabilities[g], truth[g]) for g in groups]),
        "log_loss": float(-np.log(np.maximum(of_truth, _LEAST_PROBABILITY)).mean()),
    }


def calibration(probabilities: Floats, truth: Bools) -> list[dict[str, float]]:
    """For each tenth of probability that occurs, what was predicted there and what was so."""
    bins = np.minimum((probabilities * _BINS).astype(int), _BINS - 1)
    return [
        {
            "from": each / _BINS,
            "to": (each + 1) / _BINS,
            "rows": int((bins == each).sum()),
            "predicted": float(probabilities[bins == each].mean()),
            "observed": float(truth[bins == each].mean()),
        }
        for each in np.unique(bins).tolist()
    ]
