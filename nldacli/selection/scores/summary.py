"""From the z of score statistics to what is reported: one p-value, and an effect with its interval."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from nldacli.selection.elimination import Verdict
from nldacli.selection.scores.outcome import Outcome
from nldacli.selection.scores.tails import correlation_spectrum, sum_of_squares_p

_SMALLEST_P = 1e-300


class Trend(NamedTuple):
    """The joint test of several z: each feature of a part against each class or output."""

    p_value: float
    squares: float  # Σz²
    size: int

    def most_rise(self, outcome: Outcome, loss: float) -> float:
        """The upper 97.5 % limit of the rise in the model's `loss` that this trend could be worth.

        A trend whose z has mean μ over n rows is worth μ²/n in log loss, or 2μ²/n of the squared error.
        """
        if not self.size:
            return 0.0
        excess = max(0.0, self.squares - self.size + 1) + np.sqrt(2 * (self.size - 1))
        return (np.sqrt(excess) + 1.96) ** 2 / outcome.units * (1.0 if outcome.is_class else 2 * loss)


def trend_of(z: np.ndarray, features: np.ndarray, target_spectrum: np.ndarray) -> Trend:
    """z is (features, columns of the target). Their correlations are the product of those of the two."""
    if not z.size:
        return Trend(1.0, 0.0, 0)
    spectrum = np.outer(correlation_spectrum(features), target_spectrum)
    return Trend(sum_of_squares_p(z, spectrum), float(np.sum(z**2)), z.size)


def effect_details(outcome: Outcome, rises: np.ndarray, inflation: float, at_least: float) -> dict[str, Any]:
    """A model that ignores an input would give it [0, 0], so the upper end is `at_least` what a trend allows."""
    mean, low, high = outcome.interval(rises, inflation)
    return {
        "loss_rise": mean,
        "loss_rise_low": low,
        "loss_rise_high": max(high, float(at_least)),
        "null_loss": outcome.null_loss,
    }


def verdict_of(p_value: float, details: dict[str, Any]) -> Verdict:
    """The statistic is the normal z that has this two-sided p-value."""
    p_value = float(np.clip(p_value, _SMALLEST_P, 1))
    return Verdict(abs(float(ndtri(p_value / 2))), p_value, details)
