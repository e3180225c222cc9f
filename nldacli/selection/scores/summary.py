"""From score statistics to what is reported: their tails, one p-value, and an effect with its interval."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, ndtr, ndtri

from nldacli.selection.elimination import Verdict
from nldacli.selection.scores.response import Response

_NEWTON_STEPS = 8
_SMALLEST_P = 1e-300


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


class Trend(NamedTuple):
    """The joint test of several z: each feature of a part against each class or output."""

    p_value: float
    squares: float  # Σz²
    size: int

    def most_rise(self, response: Response, loss: float) -> float:
        """The upper 97.5 % limit of the rise in the model's `loss` that this trend could be worth.

        A trend whose z has mean μ over n rows is worth μ²/n in log loss, or 2μ²/n of the squared error.
        """
        if not self.size:
            return 0.0
        excess = max(0.0, self.squares - self.size + 1) + np.sqrt(2 * (self.size - 1))
        return (np.sqrt(excess) + 1.96) ** 2 / response.units * (1.0 if response.is_class else 2 * loss)


def trend_of(z: np.ndarray, features: np.ndarray, target_spectrum: np.ndarray) -> Trend:
    """z is (features, columns of the target). Their correlations are the product of those of the two."""
    if not z.size:
        return Trend(1.0, 0.0, 0)
    spectrum = np.outer(correlation_spectrum(features), target_spectrum)
    return Trend(sum_of_squares_p(z, spectrum), float(np.sum(z**2)), z.size)


def effect_details(response: Response, rises: np.ndarray, inflation: float, at_least: float) -> dict[str, Any]:
    """A model that ignores an input would give it [0, 0], so the upper end is `at_least` what a trend allows."""
    mean, low, high = response.interval(rises, inflation)
    return {
        "loss_rise": mean,
        "loss_rise_low": low,
        "loss_rise_high": max(high, float(at_least)),
        "null_loss": response.null_loss,
    }


def verdict_of(p_value: float, details: dict[str, Any]) -> Verdict:
    """The statistic is the normal z that has this two-sided p-value."""
    p_value = float(np.clip(p_value, _SMALLEST_P, 1))
    return Verdict(abs(float(ndtri(p_value / 2))), p_value, details)
