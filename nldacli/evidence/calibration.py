"""Whether probabilities mean what they say: a logistic fit of the outcome on the predicted log-odds."""

from typing import NamedTuple

import numpy as np

_MOST_LOG_ODDS = np.log(1e15)
_MOST_STEPS = 100
_SETTLED = 1e-7  # of a Newton step; the error that is left is about its square


class Line(NamedTuple):
    """The log-odds of the outcome are intercept + slope · predicted log-odds. Perfect calibration has 0 and 1."""

    coefficients: np.ndarray  # the intercept and the slope
    influences: np.ndarray  # (2, rows), as in `Estimate`


def calibration_line(outcomes: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> Line | None:
    """By maximum likelihood. None where that has no finite answer, as when the probabilities separate the outcomes."""
    with np.errstate(divide="ignore"):
        x = np.log(probabilities / (1 - probabilities)).clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS)
    events, others = x[outcomes], x[~outcomes]
    if not len(events) or not len(others) or events.min() >= others.max() or others.min() >= events.max():
        return None
    event_sums = np.array([weights[outcomes].sum(), weights[outcomes] @ events])

    def loss_and_fit(line: np.ndarray) -> tuple[float, np.ndarray]:
        odds = np.exp(np.minimum(line[0] + line[1] * x, 700))
        return float(weights @ np.log1p(odds) - line @ event_sums), odds / (1 + odds)

    # Far from calibration, the flat line is the better start.
    flat = np.array([np.log(event_sums[0] / weights[~outcomes].sum()), 0.0])
    flat_loss = weights.sum() * np.log1p(np.exp(flat[0])) - flat @ event_sums
    loss, fitted = loss_and_fit(line := np.array([0.0, 1.0]))
    if loss > flat_loss:
        loss, fitted = loss_and_fit(line := flat)
    for _ in range(_MOST_STEPS):
        expected = weights * fitted
        spread = expected * (1 - fitted)
        moment = spread * x
        information = np.array([[spread.sum(), moment.sum()], [moment.sum(), moment @ x]])
        if not np.linalg.det(information) > 1e-14 * information.diagonal().prod():
            return None
        inverse = np.linalg.inv(information)
        step = inverse @ (event_sums - [expected.sum(), expected @ x])
        if abs(step).max() < _SETTLED:
            residuals = weights * outcomes - expected
            return Line(line + step, inverse @ np.array([residuals, residuals * x]))
        while (trial := loss_and_fit(line + step))[0] > loss + 1e-11 * weights.sum():
            step /= 2
        line, (loss, fitted) = line + step, trial
    return None
