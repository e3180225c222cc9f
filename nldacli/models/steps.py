"""What follows a model's scores. A predictor applies its steps in order, and then decides on a class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nldacli.targets.interface import Values

SOFTNESS = 0.1  # about how far from 0 an estimate stops being read as a probability
CALIBRATION_PENALTY = 1.0
ABSENT_LOGIT = -1000.0
LEAST_LOGIT = -30.0  # below the likeliest class, so that no probability is 0


class Step(Protocol):
    """A frozen dataclass of arrays. Prediction, reasons and export all call its one formula."""

    def apply(self, scores: Values) -> Values:
        """The classes' log-probabilities, up to a constant in each row."""


@dataclass(frozen=True)
class PriorShift:
    """Bayes' rule for a population whose classes have other shares than the training rows'."""

    ratios: np.ndarray  # (classes,) the population's shares over the training rows'

    def apply(self, scores: Values) -> Values:
        return scores + np.log(self.ratios)


@dataclass(frozen=True)
class Thresholds:
    """From one score to ordered classes: the log-odds of being above a cut are the score less its threshold."""

    values: np.ndarray  # (classes − 1,) rising

    def apply(self, scores: Values) -> Values:
        """σ(a) − σ(b) is σ(a) · σ(−b) · (1 − exp(b − a)), whose logarithm loses no digits in the tails."""
        cuts, excess = len(self.values), scores - self.values
        log_below = -np.maximum(excess, 0.0) - np.log1p(np.exp(np.minimum(excess, -excess)))
        log_gaps = np.pad(np.log(-np.expm1(-np.diff(self.values))), 1)
        return log_below @ np.eye(cuts, cuts + 1) + (log_below + excess) @ np.eye(cuts, cuts + 1, 1) + log_gaps


@dataclass(frozen=True)
class Recalibration:
    """A line through the scores, fitted to new rows by `nlda update`."""

    slopes: np.ndarray  # (scores,)
    intercepts: np.ndarray

    def apply(self, scores: Values) -> Values:
        return scores * self.slopes + self.intercepts


def prior_ratios(steps: Sequence[Step]) -> np.ndarray:
    """The population's shares of the classes, over those of the rows that the scores were last fitted to."""
    ratios = np.ones(1)
    for step in steps:
        ratios = ratios * step.ratios if isinstance(step, PriorShift) else np.ones(1)
    return ratios


def apply_steps(steps: Sequence[Step], scores: Values) -> Values:
    for step in steps:
        scores = step.apply(scores)
    return scores


@dataclass(frozen=True)
class Calibration:
    """From least-squares estimates y of the class indicators, which can leave [0, 1], to probabilities.

    p = softmax(power · log softplus(y / SOFTNESS) + y · mixing + offsets)
    """

    power: float
    mixing: np.ndarray  # (classes, classes)
    offsets: np.ndarray  # (classes,)

    @classmethod
    def neutral(cls, classes: int) -> "Calibration":
        """Reads the estimates as probabilities."""
        return cls(1.0, np.zeros((classes, classes)), np.zeros(classes))

    def apply(self, scores: Values) -> Values:
        """A step from estimates to log-probabilities, up to a constant in each row."""
        bounded, logs = _features(scores)
        logits = self.power * logs + bounded @ self.mixing + self.offsets
        return np.maximum(logits - logits.max(axis=1, keepdims=True), LEAST_LOGIT)


def _features(estimates: Values) -> tuple[Values, Values]:
    bounded = estimates.clip(-1.0, 2.0)  # a row of leverage near 1 must not decide the calibration
    return bounded, np.log(np.log1p(np.exp(bounded / SOFTNESS)))


def calibrate(
    left_out: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray | None,
    absent_logit: float = ABSENT_LOGIT,
    row_worth: float = 1.0,
) -> Calibration:
    """Least penalised cross-entropy on left-out rows' estimates. A class with no rows gets `absent_logit`.

    With mixing = slope · Id + M, a ridge draws power to 1 and slope, M and the offsets to 0, which reads the estimates
    as probabilities. As in Platt's method, a row of a class of n counts 1/(n + 2) against it: no fit is certain.
    `row_worth` is the share of an independent row that each counts for, which is below 1 for rows in groups.
    """
    from scipy.optimize import minimize  # slow to import, and not needed for prediction

    present, places, counts = np.unique(labels, return_inverse=True, return_counts=True)
    rows, classes = len(labels), len(present)
    weights = np.ones(rows) if weights is None else weights
    bounded, logs = _features(np.ascontiguousarray(left_out.T[present]))  # (classes, rows)
    penalty = CALIBRATION_PENALTY / row_worth
    doubt = 1.0 / (row_worth * counts[places] + 2.0)
    wanted = np.outer(np.bincount(places, weights) / rows, weights * doubt)
    wanted[places, np.arange(rows)] += weights * (1.0 - doubt)

    def unpack(change: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        mixing = change[1] * np.eye(classes) + change[2 + classes :].reshape(classes, classes)
        return 1.0 + float(change[0]), mixing, change[2 : 2 + classes]

    def loss_and_gradient(change: np.ndarray) -> tuple[float, np.ndarray]:
        power, mixing, offsets = unpack(change)
        logits = power * logs + mixing.T @ bounded + offsets[:, None]
        logits -= logits.max(axis=0)
        odds = np.exp(logits)
        totals = odds.sum(axis=0)
        loss = weights @ np.log(totals) - np.vdot(wanted, logits) + penalty * change @ change / 2
        excess = odds * (weights / totals) - wanted
        by_mixing = bounded @ excess.T
        gradient = np.concatenate([[np.vdot(excess, logs), by_mixing.trace()], excess.sum(axis=1), by_mixing.ravel()])
        return loss / rows, (gradient + penalty * change) / rows

    start = np.zeros(2 + classes + classes**2)
    # Leaving a row out moves its estimate away from its label; a negative power or slope would learn from that.
    bounds = [(-1.0, None), (0.0, None)] + [(None, None)] * (len(start) - 2)
    result = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 100})

    mixing, offsets = np.zeros((left_out.shape[1],) * 2), np.full(left_out.shape[1], absent_logit)
    power, mixing[np.ix_(present, present)], offsets[present] = unpack(result.x)
    return Calibration(power, mixing, offsets)
