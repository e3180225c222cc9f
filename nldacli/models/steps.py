"""What follows a model's scores. A predictor applies its steps in order, and then decides on a class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nldacli.targets.interface import Values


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
