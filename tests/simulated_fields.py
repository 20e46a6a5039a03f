"""Simulated maps with known parameters, for `smln new`."""

from itertools import permutations

import numpy as np
import pandas as pd


def potts(scores, strength, random, sweeps=60):
    """A class for each cell, given its `scores`. Each of four neighbours adds `strength` to its own class's."""
    *shape, count = scores.shape
    classes, colour = (scores + random.gumbel(size=scores.shape)).argmax(-1), np.indices(shape).sum(axis=0) % 2
    for half in range(2 * sweeps):
        padded = np.pad(np.eye(count)[classes], ((1, 1), (1, 1), (0, 0)))
        around = padded[2:, 1:-1] + padded[:-2, 1:-1] + padded[1:-1, 2:] + padded[1:-1, :-2]
        drawn = (scores + strength * around + random.gumbel(size=scores.shape)).argmax(-1)
        classes = np.where(colour == half % 2, drawn, classes)
    return classes


def grid(**columns):
    x, y = np.indices(next(iter(columns.values())).shape)
    return pd.DataFrame({name: values.ravel() for name, values in {"x": x, "y": y, **columns}.items()})


def autologistic(side, intercepts, slopes, neighbours, random, sweeps=60):
    """In agreement coding, with an intercept and a slope for each class but the first."""
    rain = random.normal(size=(side, side)).round(3)
    scores = np.array([0, *intercepts]) + rain[..., None] * np.array([0, *slopes])
    return grid(rain=rain, kind=potts(scores, neighbours / 2, random, sweeps))


def hidden(side, count, random, strength=1.1, noise=0.7):
    """Classes in patches, and a noisy measurement of each."""
    truth = potts(np.zeros((side, side, count)), strength, random, 30)
    return grid(truth=truth, signal=(truth + noise * random.normal(size=truth.shape)).round(3))


def with_gaps(table, column, share, random):
    return table.assign(**{column: table[column].astype("Int64").mask(random.random(len(table)) < share)})


def recovered(truth, found):
    """The accuracy under the best relabelling of classes, which are numbered from 0."""
    return max(np.mean(np.array(order)[found] == truth) for order in permutations(range(truth.max() + 1)))


def best_without_space(table):
    """The accuracy of the best rule that sees one measurement alone, and knows the classes' means."""
    return np.mean(table.signal.round().clip(0, table.truth.max()) == table.truth)
