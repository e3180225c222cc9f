"""Whether probabilities mean what they say: a logistic fit of the outcome on the predicted log-odds."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

_MOST_LOG_ODDS = np.log(1e15)
_MOST_STEPS = 100
_SETTLED = 1e-4  # of a Newton step; the error that is left is about its square
_SAFE_REACH = 1.0  # a Newton step that moves no log-odds by more always lowers a logistic loss


class Line(NamedTuple):
    """The log-odds of the outcome are intercept + slope · predicted log-odds. Perfect calibration has 0 and 1."""

    coefficients: np.ndarray  # the intercept and the slope
    influence: Callable[[int], np.ndarray]  # of the rows on one of the two, as in `Estimate`


def calibration_line(outcomes: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> Line | None:
    """By maximum likelihood. None where that has no finite answer, as when the probabilities separate the outcomes."""
    with np.errstate(divide="ignore"):
        x = np.log(probabilities / (1 - probabilities)).clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)
    events, others = x[outcomes], x[~outcomes]
    if not len(events) or not len(others) or events.min() >= others.max() or others.min() >= events.max():
        return None
    event_sums = np.array([weights[outcomes].sum(), weights[outcomes] @ events])

    def odds_at(line: np.ndarray) -> np.ndarray:
        odds = line[1] * x
        odds += line[0]
        return np.exp(np.minimum(odds, 700, out=odds), out=odds)

    def loss(line: np.ndarray) -> float:
        return float(weights @ np.log1p(odds_at(line)) - line @ event_sums)

    # Far from calibration, a flat line is a better start than the perfect one.
    total, ends = weights.sum(), np.array([[1, x.min()], [1, x.max()]])
    flat = np.array([np.log(event_sums[0] / (total - event_sums[0])), 0.0])
    perfect = np.array([0.0, 1.0])
    line = perfect if loss(perfect) < total * np.log1p(np.exp(flat[0])) - flat @ event_sums else flat
    for _ in range(_MOST_STEPS):
        spread = odds_at(line)
        spread += 1
        np.reciprocal(spread, out=spread)  # the chance of no event
        expected = weights - weights * spread
        spread *= expected
        moment = spread * x
        information = np.array([[spread.sum(), moment.sum()], [moment.sum(), moment @ x]])
        if not np.linalg.det(information) > 1e-14 * information.diagonal().prod():
            return None
        inverse = np.linalg.inv(information)
        step = inverse @ (event_sums - [expected.sum(), expected @ x])
        reach = abs(ends @ step).max()  # the most that it changes a row's log-odds
        if reach < _SETTLED:
            return Line(line + step, partial(_influence, inverse, weights * outcomes - expected, x))
        if reach > _SAFE_REACH:
            before = loss(line)
            while abs(ends @ step).max() > _SAFE_REACH and loss(line + step) > before:
                step /= 2
        line = line + step
    return None


def _influence(inverse: np.ndarray, residuals: np.ndarray, x: np.ndarray, coefficient: int) -> np.ndarray:
    return residuals * (inverse[coefficient, 0] + inverse[coefficient, 1] * x)
