"""What follows a model's scores. A predictor applies its steps in order, and then decides on a class."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

Scores = Any  # (rows, classes): an array, or what stands for one in reasons and in an ONNX graph


class Step(Protocol):
    """A frozen dataclass of arrays. Prediction, reasons and export all call its one formula."""

    def apply(self, scores: Scores) -> Scores:
        """The classes' log-probabilities, up to a constant in each row."""


@dataclass(frozen=True)
class PriorShift:
    """Bayes' rule for a population whose classes have other shares than the training rows'."""

    ratios: np.ndarray  # (classes,) the population's shares over the training rows'

    def apply(self, scores: Scores) -> Scores:
        return scores + np.log(self.ratios)
