"""Logistic regression: with a ridge whose penalty is given or chosen on inner folds, or with none."""

from dataclasses import replace
from functools import partial

import numpy as np

from nldacli.models.interface import Fit, FitContext, HeldOut, Kind, Sample
from nldacli.models.linear import ridge
from nldacli.models.linear.folds import Folds
from nldacli.models.linear.likelihood import ARCHIVE, Regression, RegressionOptions, maximise
from nldacli.models.linear.ordinal import fit_proportional_odds
from nldacli.models.options import DecisionOptions
from nldacli.models.terms import Blend
from nldacli.targets.classes import log_sum_exp, softmax
from nldacli.targets.interface import Loss

_FINAL_TOLERANCE = 1e-11


class LogisticOptions(RegressionOptions, DecisionOptions):
    pass


class _Multinomial:
    """The log-odds of each class against the first. Their intercepts follow all the slopes."""

    def __init__(self, sample: Sample, x: np.ndarray) -> None:
        self._features = np.column_stack([x, np.ones(len(x))])
        self._labels = sample.target
        self._weights = sample.row_weights
        self._flags = sample.target[:, None] == np.arange(1, sample.outcome.size)
        places = np.arange(self._flags.shape[1] * self._features.shape[1]).reshape(self._flags.shape[1], -1)
        self._order = np.append(places[:, :-1], places[:, -1])  # of the parameters, in a table of (classes, features)
        self.start = np.append(np.zeros(places[:, :-1].size), np.log(sample.priors[1:] / sample.priors[0]))

    def value(self, parameters: np.ndarray) -> float:
        scores = self._scores(parameters)
        return float(self._weights @ (log_sum_exp(scores) - scores[np.arange(len(scores)), self._labels]))

    def derivatives(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        features, shares = self._features, softmax(self._scores(parameters))[:, 1:]
        labels, weighted = range(shares.shape[1]), shares.T * self._weights
        hessian = np.block(
            [
                [(features.T * (weighted[one] * ((one == other) - shares[:, other]))) @ features for other in labels]
                for one in labels
            ]
        )
        gradient = ((shares - self._flags).T * self._weights) @ features
        return gradient.ravel()[self._order], hessian[np.ix_(self._order, self._order)]

    def influences(self, parameters: np.ndarray) -> np.ndarray:
        errors = (softmax(self._scores(parameters))[:, 1:] - self._flags) * self._weights[:, None]
        return (errors[:, :, None] * self._features[:, None]).reshape(len(errors), -1)[:, self._order]

    def _scores(self, parameters: np.ndarray) -> np.ndarray:
        table = parameters[np.argsort(self._order)].reshape(self._flags.shape[1], -1)
        return np.pad(self._features @ table.T, ((0, 0), (1, 0)))


def _fit_without_penalty(sample: Sample) -> Fit:
    slopes, intercepts, inference = maximise(partial(_Multinomial, sample), sample, sample.outcome.size - 1)
    table = np.pad(np.vstack([intercepts, slopes]), ((0, 0), (1, 0)))
    line = Regression.linear(table - table.mean(axis=1, keepdims=True))
    return Fit(replace(line, inference=inference), {"penalty": 0.0})


def _model(coefficients: np.ndarray, loss: Loss) -> Blend:
    """Each input's slopes sum to 0 over the classes."""
    table = loss.to_scores(coefficients)
    return Blend.linear(table - table.mean(axis=1, keepdims=True))


def _fit(options: LogisticOptions, sample: Sample, context: FitContext) -> Fit:
    """The penalty is λ in Σ log loss + λ‖coefficients‖²/2, which is scikit-learn's 1/C."""
    if sample.outcome.is_ordered:
        return fit_proportional_odds(sample, options.penalty, context.seed)
    if options.penalty == 0:
        return _fit_without_penalty(sample)
    folds, held_out = Folds.of(sample, np.random.default_rng(context.seed)), None
    final, penalty, best = ridge.fit_on_all_rows(sample.x, folds, options.penalty, _FINAL_TOLERANCE, np.float32)
    if best is not None:
        models = tuple(_model(coefficients, folds.loss) for coefficients in best.coefficients)
        held_out = HeldOut(folds.held, folds.fold_of_row[folds.held], folds.loss.to_scores(best.held_outputs), models)
    return Fit(_model(final, folds.loss), {"penalty": penalty}, held_out=held_out)


LOGISTIC = Kind(
    LogisticOptions,
    _fit,
    ARCHIVE,
    description="logistic regression",
    has_ratios=True,
    is_linear=lambda options: True,
)
