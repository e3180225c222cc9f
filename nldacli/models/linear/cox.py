"""Cox regression: with a ridge whose penalty is given or chosen on inner folds, or with none."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nldacli.models.interface import Fit, FitContext, HeldOut, Kind, Sample
from nldacli.models.linear import ridge
from nldacli.models.linear.folds import Folds
from nldacli.models.linear.likelihood import ARCHIVE, Regression, RegressionOptions, maximise
from nldacli.models.terms import Blend, Line
from nldacli.targets.hazards import PartialLikelihood
from nldacli.targets.survival import Survival

_FINAL_TOLERANCE = 1e-13


@dataclass(frozen=True)
class _CoxLikelihood:
    loss: PartialLikelihood
    weights: np.ndarray
    x: np.ndarray

    @property
    def start(self) -> np.ndarray:
        return np.zeros(self.x.shape[1])

    def value(self, parameters: np.ndarray) -> float:
        return self.loss.evaluate(self.x @ parameters, self.weights)

    def derivatives(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        outputs = self.x @ parameters
        hessian = self.loss.information(outputs, self.weights, self.x)
        self.loss.evaluate(outputs, self.weights)
        return (outputs * self.weights) @ self.x, hessian

    def influences(self, parameters: np.ndarray) -> np.ndarray:
        return self.loss.influences(self.x @ parameters, self.weights, self.x)


def _fit(options: RegressionOptions, sample: Sample, context: FitContext) -> Fit:
    """The penalty is λ in −log partial likelihood + λ‖coefficients‖²/2."""
    outcome = sample.outcome
    assert isinstance(outcome, Survival)
    loss = PartialLikelihood(sample.target.T, outcome.size)

    def model(coefficients: np.ndarray, weights: np.ndarray) -> Blend:
        baseline = loss.baseline(sample.x @ coefficients[0, 1:], weights, np.array(outcome.edges))
        return Blend(baseline, (Line(loss.to_scores(coefficients[:, 1:])),))

    if options.penalty == 0:
        best_fit = maximise(partial(_CoxLikelihood, loss, sample.row_weights), sample)
        line = model(np.append(0, best_fit.slopes)[None], sample.row_weights)
        return Fit(Regression(line.intercepts, line.terms, inference=best_fit.inference), {"penalty": 0.0})
    folds = replace(Folds.of(sample, np.random.default_rng(context.seed)), loss=loss)
    final, penalty, best = ridge.fit_on_all_rows(sample.x, folds, options.penalty, _FINAL_TOLERANCE)
    held_out = None
    if best is not None:
        models = tuple(map(model, best.coefficients, folds.training_weights[:, 0]))
        held_folds = folds.fold_of_row[folds.held]
        scores = loss.to_scores(best.held_outputs - best.coefficients[held_folds, 0, 0])
        baselines = np.array([each.intercepts for each in models])
        held_out = HeldOut(folds.held, held_folds, scores + baselines[held_folds], models)
    return Fit(model(final, folds.weights), {"penalty": penalty}, held_out=held_out)


COX = Kind(
    RegressionOptions,
    _fit,
    ARCHIVE,
    tasks=("survival",),
    description="Cox regression",
    has_ratios=True,
    is_linear=lambda options: True,
)
