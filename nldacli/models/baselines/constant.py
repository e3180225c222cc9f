"""The baselines that give every row one answer: the commonest class, or the mean."""

from dataclasses import dataclass

import numpy as np

from nldacli.models.interface import Fit, FitContext, Kind, Sample
from nldacli.models.options import DecisionOptions, ModelOptions


@dataclass(frozen=True)
class Constant:
    values: np.ndarray  # the classes' shares, or the mean of each output

    def outputs(self, x: np.ndarray) -> np.ndarray:
        return np.tile(self.values, (len(x), 1))

    probabilities = outputs


def _fit(options: ModelOptions, sample: Sample, context: FitContext) -> Fit:
    return Fit(Constant(sample.priors if sample.classes else np.average(sample.target, 0, sample.weights)))


MAJORITY = Kind(
    DecisionOptions, _fit, {"constant": Constant}, is_constant=True, description="the classes' shares, as a baseline"
)
MEAN = Kind(
    ModelOptions,
    _fit,
    {"constant": Constant},
    tasks=("regression",),
    is_constant=True,
    description="the mean, as a baseline",
)
