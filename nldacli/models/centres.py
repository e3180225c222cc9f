"""Centres for Gaussian bumps that lie among the rows and are none of them, since a model file holds its centres."""

import numpy as np

CASES_PER_CENTRE = 3
_SAME_ROW = 1e-9  # of the fingerprints' range: a smaller difference is only rounding


def squared_distances(points: np.ndarray, x: np.ndarray) -> np.ndarray:
    """(points, rows)."""
    return (points**2).sum(axis=1)[:, None] + (x**2).sum(axis=1) - 2 * points @ x.T


def mixed_centres(x: np.ndarray, groups: np.ndarray | None, distances: np.ndarray) -> np.ndarray:
    """For each row of `distances`, the mean of the nearest rows of x that are of different groups and no copies.

    Where the groups run out, further rows need only differ from those already taken.
    """
    points = np.arange(len(distances))
    fingerprints = x @ np.random.default_rng(0).normal(size=x.shape[1])
    rounding = _SAME_ROW * np.ptp(fingerprints)
    another_group = 2 * distances.max() + 1  # added to a distance, it puts a row behind those of every unused group
    left, total = distances.copy(), np.zeros((len(points), x.shape[1]))
    for _ in range(CASES_PER_CENTRE):
        nearest = left.argmin(axis=1)
        total += x[nearest]
        left[abs(fingerprints - fingerprints[nearest, None]) <= rounding] = np.inf
        if groups is not None:
            left[groups == groups[nearest, None]] += another_group
    return total / CASES_PER_CENTRE
