"""Ridge Cox regression, with the penalty chosen on inner folds."""

from dataclasses import replace

import numpy as np

from nldacli.data.settings import NonNegative
from nldacli.models.blend.model import ARCHIVE, Blend
from nldacli.models.interface import Fit, FitContext, HeldOut, Kind, Sample
from nldacli.models.linear import ridge
from nldacli.models.linear.folds import Folds, best_stages
from nldacli.models.options import ModelOptions
from nldacli.models.terms import Line
from nldacli.targets.hazards import PartialLikelihood
from nldacli.targets.survival import Survival

_FINAL_ITERATIONS, _FINAL_TOLERANCE = 300, 1e-13


class CoxOptions(ModelOptions):
    penalty: NonNegative | None = None

    @property
    def most_flagged_levels(self) -> int:
        return 256

    @property
    def miniature(self) -> dict[str, object]:
        return {"kind": "logistic"}


def _fit(options: CoxOptions, sample: Sample, context: FitContext) -> Fit:
    """The penalty is λ in −log partial likelihood + λ‖coefficients‖²/2."""
    outcome = sample.outcome
    assert isinstance(outcome, Survival)
    loss = PartialLikelihood(sample.target.T, outcome.size)
    folds = replace(Folds.of(sample, np.random.default_rng(context.seed)), loss=loss)

    def model(coefficients: np.ndarray, weights: np.ndarray) -> Blend:
        baseline = loss.baseline(sample.x @ coefficients[0, 1:], weights, np.array(outcome.edges))
        return Blend(baseline, (Line(loss.to_scores(coefficients[:, 1:])),))

    features = ridge.with_intercept(sample.x, np.float64)
    penalty, start, held_out = options.penalty, np.zeros((1, 1, len(features))), None
    if penalty is None:
        (best,) = best_stages(ridge.penalty_path(features, folds), count=1, patience=2)
        penalty, start = best.penalty, best.coefficients.mean(axis=0, keepdims=True)
        models = tuple(map(model, best.coefficients, folds.training_weights[:, 0]))
        held_folds = folds.fold_of_row[folds.held]
        scores = loss.to_scores(best.held_outputs - best.coefficients[held_folds, 0, 0])
        held_out = HeldOut(
            folds.held, held_folds, scores + np.array([each.intercepts for each in models])[held_folds], models
        )
    curvatures = ridge.usual_curvatures(features, folds)
    final = ridge.fit_ridge(features, folds.whole(), start, penalty, curvatures, _FINAL_ITERATIONS, _FINAL_TOLERANCE)
    return Fit(model(final[0], folds.weights), {"penalty": float(penalty)}, held_out=held_out)


COX = Kind(CoxOptions, _fit, ARCHIVE, tasks=("survival",), description="Cox regression", is_linear=lambda options: True)
