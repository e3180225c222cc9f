"""Ridge logistic regression, with the penalty chosen on inner folds."""

from dataclasses import dataclass

import numpy as np

from nldacli.models.interface import Fit, FitContext, HeldOut, Kind, Sample
from nldacli.models.linear.discriminant import softmax
from nldacli.models.linear.folds import Folds, best_stages, by_class
from nldacli.models.options import DecisionOptions

_FINAL_ITERATIONS, _FINAL_TOLERANCE = 300, 1e-11


class LogisticOptions(DecisionOptions):
    @property
    def most_flagged_levels(self) -> int:
        return 256

    @property
    def miniature(self) -> dict[str, object]:
        return {}


@dataclass(frozen=True)
class Logistic:
    """p = softmax(x @ slopes + intercepts). Each input's slopes sum to 0 over the classes."""

    slopes: np.ndarray  # (inputs, classes)
    intercepts: np.ndarray

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        return softmax(x @ self.slopes + self.intercepts)


def _model(coefficients: np.ndarray) -> Logistic:
    table = by_class(coefficients)
    table -= table.mean(axis=1, keepdims=True)
    return Logistic(table[1:], table[0])


def _fit(options: LogisticOptions, sample: Sample, context: FitContext) -> Fit:
    """The penalty is λ in Σ log loss + λ‖coefficients‖²/2, which is scikit-learn's 1/C."""
    from nldacli.models.linear import ridge  # brings in Numba, which prediction does without

    folds = Folds.of(sample, np.random.default_rng(context.seed))
    (best,) = best_stages(ridge.penalty_path(ridge.with_intercept(sample.x), folds), count=1, patience=2)
    features, start = ridge.with_intercept(sample.x, np.float64), best.coefficients.mean(axis=0, keepdims=True)
    curvatures = ridge.usual_curvatures(features, folds)
    final = ridge.fit_ridge(
        features, folds.whole(), start, best.penalty, curvatures, _FINAL_ITERATIONS, _FINAL_TOLERANCE
    )
    fold_models = tuple(_model(coefficients) for coefficients in best.coefficients)
    held_out = HeldOut(folds.held, folds.fold_of_row[folds.held], softmax(by_class(best.held_odds)), fold_models)
    return Fit(_model(final[0]), {"penalty": float(best.penalty)}, held_out=held_out)


LOGISTIC = Kind(
    LogisticOptions,
    _fit,
    {"logistic": Logistic},
    description="ridge logistic regression",
    is_linear=lambda options: True,
)
