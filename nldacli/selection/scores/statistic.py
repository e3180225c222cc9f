"""Score statistics: the sum over rows of a residual of the target times a direction made from an input.

Under the hypothesis, such a sum has mean 0 if either the model of the target or that of the input is right. So it is
held against two null distributions, one with the target redrawn and one with the input, and the smaller z counts.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import factorial

from nldacli.selection.scores.features import principal_components, standardised
from nldacli.selection.scores.response import SMALLEST_PROBABILITY, CensoredResponse, Response
from nldacli.selection.scores.summary import saddlepoint_z

_NORMAL_UP_TO = 1.5  # a smaller z needs no correction of its tail
_MOST_EVENTS = 6  # of a row, where Poisson's law is cut off
_CELLS_AT_ONCE = 200_000
_INVERSE_PENALTY = 100.0  # only enough to keep the fit finite where a covariate separates the classes


@dataclass(frozen=True)
class Scores:
    response: Response
    predictions: np.ndarray  # (rows, columns), made without the input

    @cached_property
    def residuals(self) -> np.ndarray:
        return self.response.residuals(self.predictions) * self.response.weights[:, None]

    def z(self, directions: np.ndarray, redrawn: np.ndarray | None = None, most: int | None = None) -> np.ndarray:
        """(directions, tested columns of the target), for directions (rows, directions).

        `redrawn` is (draws, rows, directions): what they are when the input is redrawn. With `most`, only that many
        of the largest z are computed, and the rest are 0.
        """
        response, tested = self.response, self.response.tested_columns
        residuals, variances = self.residuals[:, tested], self._variances[:, tested]
        totals, spread = directions.T @ residuals, (directions**2).T @ variances
        if redrawn is not None:
            spread = np.maximum(spread, redrawn.var(axis=0, ddof=1).T @ residuals**2)
        z = totals / np.sqrt(spread + 1e-300)
        if most is not None:
            z.flat[np.argsort(np.abs(z), axis=None)[:-most]] = 0
        places = np.argwhere(np.abs(z) > _NORMAL_UP_TO)
        for chunk in np.array_split(places, 1 + len(places) * len(directions) // _CELLS_AT_ONCE):
            if len(chunk):
                which, column = chunk.T
                total, own = totals[which, column], directions[:, which].T
                found = np.abs(saddlepoint_z(total, *self._with_target_redrawn(own, tested[column])))
                if redrawn is not None:
                    terms = _centred(redrawn[:, :, which]).transpose(0, 2, 1) * residuals[:, column].T
                    found = np.minimum(found, np.abs(saddlepoint_z(total, terms, np.array(1 / len(terms)))))
                z[which, column] = np.sign(total) * found
        if response.cases is not None:
            for column, residual in enumerate(residuals.T):
                which = np.flatnonzero(z[:, column])
                z[which, column] = response.cases.corrected(z[which, column], directions[:, which] * residual[:, None])
        return z

    def adjusted(self, directions: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """Less their regression on the model's predictions and on the input's `expected` value.

        The model's errors lie mostly along these two, and would otherwise be taken for an effect of the input. Rows
        count by their information: with a rare class, that lies in a tail, which `expected` can fit badly.
        """
        response = self.response
        weights = self.response.weights
        predictions = self.predictions[:, self.response.tested_columns]
        if response.is_class:
            weights = weights * np.sum(predictions * (1 - predictions), axis=1)
            predictions = np.log(predictions + SMALLEST_PROBABILITY) - np.log1p(SMALLEST_PROBABILITY - predictions)
        known = np.column_stack([principal_components(predictions, 3), expected, expected**2])
        known = np.column_stack([np.ones(len(known)), standardised(known)])
        roots = np.sqrt(weights)[:, None]
        return directions - known @ np.linalg.lstsq(known * roots, directions * roots, rcond=1e-8)[0]

    def z_of_drawn(self, directions: np.ndarray) -> float:
        """For one direction with a value for each column of the target: (draws, rows, columns), the true one first."""
        directions = directions - directions.mean(axis=0)
        terms = np.sum(directions * self.residuals, axis=2)
        total = terms[0].sum(keepdims=True)
        if self.response.is_class:
            expected = np.sum(directions[0] * self.predictions, axis=1)
            values, chances = (directions[0].T - expected) * self.response.weights, self.predictions.T[:, None]
        else:
            values, chances = np.array([terms[0], -terms[0]]), np.array(0.5)
        by_target = saddlepoint_z(total, values[:, None], chances)
        by_input = saddlepoint_z(total, terms[:, None], np.array(1 / len(terms)))
        z, cases = min(by_target[0], by_input[0], key=abs), self.response.cases
        return float(z if cases is None else cases.corrected(z, terms[0]))

    @cached_property
    def _variances(self) -> np.ndarray:
        if self.response.is_class:
            return self.predictions * (1 - self.predictions) * self.response.weights[:, None] ** 2
        if isinstance(self.response, CensoredResponse):
            return (self.response.expected_events(self.predictions) * self.response.weights**2)[:, None]
        return self.residuals**2

    def _with_target_redrawn(self, directions: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each term's values and their chances.

        A class is drawn by its probability, and a count of events from Poisson's law. A residual flips its sign.
        """
        if isinstance(self.response, CensoredResponse):
            counts = np.arange(_MOST_EVENTS + 1)[:, None, None]
            chances = self.response.expected_events(self.predictions) ** counts / factorial(counts)
            chances /= chances.sum(axis=0)
            return (counts - (chances * counts).sum(axis=0)) * directions * self.response.weights, chances
        if not self.response.is_class:
            terms = directions * self.residuals[:, columns].T
            return np.array([terms, -terms]), np.array(0.5)
        chance, weighted = self.predictions[:, columns].T, directions * self.response.weights
        return np.array([(1 - chance) * weighted, -chance * weighted]), np.array([chance, 1 - chance])


def _centred(draws: np.ndarray) -> np.ndarray:
    """With mean 0 over the draws, and their unbiased variance."""
    return (draws - draws.mean(axis=0)) * np.sqrt(len(draws) / (len(draws) - 1))


class AdjustedScores:
    """`covariates` are (rows, features), centred. With none, these are the scores against the target's mean."""

    def __init__(self, response: Response, covariates: np.ndarray) -> None:
        known, weights = np.column_stack([np.ones(len(covariates)), covariates]), response.weights
        predictions = response.constant
        if covariates.size and response.is_class:
            predictions = _probabilities(response, covariates)
            weights = weights * np.sum(predictions * (1 - predictions), axis=1)
        roots = np.sqrt(weights)
        self._known, self._regression = known, np.linalg.pinv(known * roots[:, None], 1e-8) * roots
        if covariates.size and not response.is_class:
            predictions = known @ (self._regression @ response.values)
        self.scores = Scores(response, predictions)
        # Each fitted coefficient takes about one row's worth from the variance that the residuals show.
        self._shrinkage = np.sqrt(max(0.0, 1 - covariates.shape[1] / response.units))

    def z(self, directions: np.ndarray) -> np.ndarray:
        """Of what the covariates leave of each direction. One that they determine gets 0."""
        left = directions - self._known @ (self._regression @ directions)
        left[:, left.std(axis=0) < 1e-6] = 0
        return self._shrinkage * self.scores.z(left)


def _probabilities(response: Response, covariates: np.ndarray) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=_INVERSE_PENALTY, tol=1e-6, max_iter=1000)
    model.fit(covariates, response.values.argmax(axis=1), response.weights)
    probabilities = np.zeros(response.values.shape)
    probabilities[:, model.classes_] = model.predict_proba(covariates)
    return probabilities
