"""Tail probabilities of sums that a few rows can dominate, as happens with a rare class or a skewed input."""

import numpy as np
from scipy.special import chdtrc, ndtr

_NEWTON_STEPS = 8


def saddlepoint_z(totals: np.ndarray, values: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """How far each total is from 0, on the scale of a normal z, for sums of independent terms with mean 0.

    Term i of sum k is values[m, k, i] with probability chances[m, k, i]. With K the cumulant generating function of
    the sum, z² = 2 max_s (s·total − K(s)). The result is never above the usual total / standard deviation, which is
    the safer of the two when a total lies at the end of its range.
    """
    deviations = np.sqrt(np.sum(chances * values**2, axis=(0, 2)))
    deviations[deviations < 1e-100] = np.inf  # a sum that cannot vary, as for an input that the model ignores
    wanted, values = np.abs(totals) / deviations, values * (np.sign(totals) / deviations)[:, None]
    highest = values.max(axis=0)
    below = values - highest
    best, s, step = np.zeros(len(totals)), np.zeros(len(totals)), wanted.copy()
    for _ in range(_NEWTON_STEPS):
        trial = np.maximum(s + step, 0)
        tilted = chances * np.exp(trial[:, None] * below)
        sums = tilted.sum(axis=0) + 1e-300
        means = np.sum(tilted * values, axis=0) / sums
        curvature = np.sum(np.sum(tilted * values**2, axis=0) / sums - means**2, axis=1)
        height = trial * (wanted - highest.sum(axis=1)) - np.log(sums).sum(axis=1)
        is_better = height > best
        newton = np.clip((wanted - means.sum(axis=1)) / np.maximum(curvature, 1e-9), -trial / 2, wanted)
        best, s, step = np.maximum(best, height), np.where(is_better, trial, s), np.where(is_better, newton, step / 4)
        if np.all((np.abs(step) < 0.01 * s) | (2 * best >= wanted**2)):
            break
    return np.sign(totals) * np.minimum(np.sqrt(2 * best), wanted)


def two_sided(z: np.ndarray | float) -> np.ndarray:
    return 2 * ndtr(-np.abs(z))


def sum_of_squares_p(z: np.ndarray, eigenvalues: np.ndarray) -> float:
    """Of Σz², where the z have a correlation matrix with these eigenvalues: a χ² with the same first three moments."""
    first, second, third = (np.sum(eigenvalues**power) for power in (1, 2, 3))
    if first < 1e-9:
        return 1.0
    freedom = second**3 / third**2
    return float(chdtrc(freedom, max(0.0, (np.sum(z**2) - first) * second / third + freedom)))


def correlation_spectrum(columns: np.ndarray) -> np.ndarray:
    """The eigenvalues of the correlation matrix of centred columns."""
    if columns.shape[1] == 1:
        return np.ones(1)
    unit = columns / (np.linalg.norm(columns, axis=0) + 1e-300)
    return np.maximum(np.linalg.eigvalsh(unit.T @ unit), 0)
