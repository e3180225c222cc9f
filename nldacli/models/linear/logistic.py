"""Ridge logistic regression, with the penalty chosen on inner folds."""

import numpy as np

from nldacli.models.blend.model import ARCHIVE, Blend
from nldacli.models.interface import Fit, FitContext, HeldOut, Kind, Sample
from nldacli.models.linear import ridge
from nldacli.models.linear.folds import Folds, best_stages
from nldacli.models.options import DecisionOptions
from nldacli.targets.interface import Loss

_FINAL_ITERATIONS, _FINAL_TOLERANCE = 300, 1e-11


class LogisticOptions(DecisionOptions):
    @property
    def most_flagged_levels(self) -> int:
        return 256

    @property
    def miniature(self) -> dict[str, object]:
        return {}


def _model(coefficients: np.ndarray, loss: Loss) -> Blend:
    """Each input's slopes sum to 0 over the classes."""
    table = loss.to_scores(coefficients)
    return Blend.linear(table - table.mean(axis=1, keepdims=True))


def _fit(options: LogisticOptions, sample: Sample, context: FitContext) -> Fit:
    """The penalty is λ in Σ log loss + λ‖coefficients‖²/2, which is scikit-learn's 1/C."""
    folds = Folds.of(sample, np.random.default_rng(context.seed))
    (best,) = best_stages(ridge.penalty_path(ridge.with_intercept(sample.x), folds), count=1, patience=2)
    features, start = ridge.with_intercept(sample.x, np.float64), best.coefficients.mean(axis=0, keepdims=True)
    curvatures = ridge.usual_curvatures(features, folds)
    final = ridge.fit_ridge(
        features, folds.whole(), start, best.penalty, curvatures, _FINAL_ITERATIONS, _FINAL_TOLERANCE
    )
    fold_models = tuple(_model(coefficients, folds.loss) for coefficients in best.coefficients)
    held_out = HeldOut(folds.held, folds.fold_of_row[folds.held], folds.loss.to_scores(best.held_outputs), fold_models)
    return Fit(_model(final[0], folds.loss), {"penalty": float(best.penalty)}, held_out=held_out)


LOGISTIC = Kind(
    LogisticOptions,
    _fit,
    ARCHIVE,
    description="ridge logistic regression",
    is_linear=lambda options: True,
)
