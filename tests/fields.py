"""Simulated maps, for the tests and benchmarks of spatial prediction."""

import numpy as np
from scipy.spatial import KDTree

_WAVES = 40


def smooth_field(points, length, random):
    """About standard normal at each point, and alike at points within `length` of each other."""
    waves = random.normal(size=(_WAVES, points.shape[1])) / length
    return sum(np.cos(points @ wave + random.uniform(0, 2 * np.pi)) for wave in waves) * np.sqrt(2 / _WAVES)


def draw(log_odds, random):
    return random.logistic(size=len(log_odds)) < log_odds


def patchy_map(count, seed=0, length=0.1):
    """Points in the unit square, an outcome that comes in patches, and its true log odds."""
    random = np.random.default_rng(seed)
    points = random.random((count, 2))
    log_odds = 4 * smooth_field(points, length, random) - 1
    return points, draw(log_odds, random), log_odds


def nearest_pairs(points, count):
    """Each point with its nearest others, every pair once."""
    others = KDTree(points).query(points, count + 1)[1]
    pairs = np.column_stack([np.repeat(np.arange(len(points)), count + 1), others.ravel()])
    return np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0)


def log_loss(truth, probabilities):
    return float(-np.log(np.clip(np.where(truth, probabilities, 1 - probabilities), 0.001, 0.999)).mean())
