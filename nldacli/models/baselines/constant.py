"""The baselines that give every row one answer: the commonest class, or the mean."""

from dataclasses import replace

from nldacli.models.blend.model import ARCHIVE, Blend
from nldacli.models.interface import Fit, FitContext, Kind, Sample
from nldacli.models.options import DecisionOptions, ModelOptions


def _fit(options: ModelOptions, sample: Sample, context: FitContext) -> Fit:
    loss = sample.outcome.loss(sample.target, sample.row_weights)
    return Fit(Blend(loss.to_scores(loss.best_constant(sample.row_weights)) + loss.origin))


MAJORITY = Kind(DecisionOptions, _fit, ARCHIVE, is_constant=True, description="the classes' shares, as a baseline")
MEAN = replace(MAJORITY, options=ModelOptions, tasks=("regression",), description="the mean, as a baseline")
