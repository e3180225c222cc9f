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


def apply_steps(steps: Sequence[Step], scores: Values) -> Values:
    for step in steps:
        scores = step.apply(scores)
    return scores
