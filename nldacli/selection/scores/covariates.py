"""Scores that allow for a few covariates, such as a batch, in a linear or logistic model of the target."""

import numpy as np

from nldacli.selection.scores.outcome import Outcome
from nldacli.selection.scores.statistic import Scores

_INVERSE_PENALTY = 100.0  # only enough to keep the fit finite where a covariate separates the classes


class AdjustedScores:
    """`covariates` are (rows, features), centred. With none, these are the scores against the target's mean."""

    def __init__(self, outcome: Outcome, covariates: np.ndarray) -> None:
        known, weights = np.column_stack([np.ones(len(covariates)), covariates]), outcome.weights
        predictions = outcome.constant
        if covariates.size and outcome.is_class:
            predictions = _probabilities(outcome, covariates)
            weights = weights * np.sum(predictions * (1 - predictions), axis=1)
        roots = np.sqrt(weights)
        self._known, self._regression = known, np.linalg.pinv(known * roots[:, None], 1e-8) * roots
        if covariates.size and not outcome.is_class:
            predictions = known @ (self._regression @ outcome.values)
        self.scores = Scores(outcome, predictions)
        # Each fitted coefficient takes about one row's worth from the variance that the residuals show.
        self._shrinkage = np.sqrt(max(0.0, 1 - covariates.shape[1] / outcome.units))

    def z(self, directions: np.ndarray) -> np.ndarray:
        """Of what the covariates leave of each direction. One that they determine gets 0."""
        left = directions - self._known @ (self._regression @ directions)
        left[:, left.std(axis=0) < 1e-6] = 0
        return self._shrinkage * self.scores.z(left)


def _probabilities(outcome: Outcome, covariates: np.ndarray) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=_INVERSE_PENALTY, tol=1e-6, max_iter=1000)
    model.fit(covariates, outcome.values.argmax(axis=1), outcome.weights)
    probabilities = np.zeros(outcome.values.shape)
    probabilities[:, model.classes_] = model.predict_proba(covariates)
    return probabilities
