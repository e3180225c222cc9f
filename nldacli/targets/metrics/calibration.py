"""Whether probabilities mean what they say: logistic fits of the outcome on the predicted log-odds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nldacli.targets.metrics.interface import Estimate, EventRows

_MOST_LOG_ODDS = np.log(1e15)
_MOST_STEPS = 100
_SETTLED = 1e-4  # of a Newton step; the error that is left is about its square
_SAFE_REACH = 1.0  # a Newton step that moves no log-odds by more always lowers a logistic loss
_FEWEST_ROWS_A_FOLD = 10  # an intercept for every n rows inflates the slope by about n / (n − 1)


class _Rows(NamedTuple):
    """Rows that share an intercept."""

    outcomes: np.ndarray
    log_odds: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, rows: EventRows) -> "_Rows":
        assert rows.probabilities is not None
        with np.errstate(divide="ignore"):
            log_odds = np.log(rows.probabilities / (1 - rows.probabilities))
        return cls(rows.actual, log_odds.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS), rows.weights)

    @property
    def observed_log_odds(self) -> float:
        return float(np.log((self.weights @ self.outcomes) / (self.weights @ ~self.outcomes)))

    def loss(self, intercept: float, slope: float) -> float:
        fitted = intercept + slope * self.log_odds
        return float(self.weights @ (np.log1p(np.exp(np.minimum(fitted, 700))) - self.outcomes * fitted))

    def derivatives(self, intercept: float, slope: float) -> tuple[np.ndarray, np.ndarray]:
        """Each row's weighted residual and curvature."""
        no_event = 1 / (1 + np.exp(np.minimum(intercept + slope * self.log_odds, 700)))
        expected = self.weights * (1 - no_event)
        return self.weights * self.outcomes - expected, expected * no_event


def folds_show_calibration(rows: EventRows) -> bool:
    return len(rows.by_fold) == 1 or len(rows.actual) >= _FEWEST_ROWS_A_FOLD * len(rows.by_fold)


def calibration_in_the_large(rows: EventRows) -> Estimate | None:
    """The intercept of a fit whose slope is held at 1. It is 0 where as many events occur as were foretold."""
    if not rows.can_be_ranked:
        return None
    whole = _Rows.of(rows)
    # The sum of the residuals falls as the intercept rises, and changes its sign between these two.
    low, high = whole.observed_log_odds - whole.log_odds.max(), whole.observed_log_odds - whole.log_odds.min()
    intercept = float(np.clip(0, low, high))
    for _ in range(_MOST_STEPS):
        residuals, curvatures = whole.derivatives(intercept, 1)
        information = max(curvatures.sum(), 1e-300)
        step = residuals.sum() / information
        if abs(step) < _SETTLED:
            return Estimate(float(intercept + step), _scaled(residuals, 1 / information))
        low, high = (intercept, high) if step > 0 else (low, intercept)
        intercept = intercept + step if low < intercept + step < high else (low + high) / 2
    return None


def _scaled(values: np.ndarray, factor: float) -> Callable[[], np.ndarray]:
    return lambda: values * factor


def slope_within_folds(rows: EventRows) -> Estimate | None:
    """One slope, with an intercept for each fold. None where the likelihood has no finite maximum."""
    folds = [fold for fold in rows.by_fold if fold.rows.can_be_ranked]
    if not folds or not folds_show_calibration(rows):
        return None
    parts = [_Rows.of(fold.rows) for fold in folds]
    if (fit := _fit_slope(parts)) is None:
        return None
    slope, influences = fit

    def influence() -> np.ndarray:
        spread = np.zeros(len(rows.actual))
        for fold, own in zip(folds, influences, strict=True):
            spread[fold.positions] = own
        return spread

    return Estimate(slope, influence)


def _fit_slope(parts: list[_Rows]) -> tuple[float, list[np.ndarray]] | None:
    """Newton's method, with the intercepts eliminated from each step. Also gives each part's influences."""
    if _are_separated(parts):
        return None

    def loss(line: np.ndarray) -> float:
        return sum(part.loss(intercept, line[-1]) for part, intercept in zip(parts, line, strict=False))

    # A line is the intercepts and then the slope. Far from calibration, a flat one is the better start.
    flat, perfect = np.array([*(part.observed_log_odds for part in parts), 0]), np.append(np.zeros(len(parts)), 1)
    line = min(flat, perfect, key=loss)
    ends = np.array([[part.log_odds.min(), part.log_odds.max()] for part in parts])

    def reach(step: np.ndarray) -> float:
        """The most that a step changes a row's log-odds."""
        return float(abs(step[:-1, None] + step[-1] * ends).max())

    for _ in range(_MOST_STEPS):
        information, scores, centres, shifts = 0.0, [], [], []
        for part, intercept in zip(parts, line, strict=False):
            residuals, curvatures = part.derivatives(intercept, line[-1])
            curvature = max(curvatures.sum(), 1e-300)
            centres.append(curvatures @ part.log_odds / curvature)
            shifts.append(residuals.sum() / curvature)
            centred = part.log_odds - centres[-1]
            scores.append(residuals * centred)
            information += curvatures @ centred**2
        if not information > 1e-14 * sum(part.weights.sum() for part in parts):
            return None
        slope_step = sum(score.sum() for score in scores) / information
        step = np.append(np.array(shifts) - slope_step * np.array(centres), slope_step)
        if reach(step) < _SETTLED:
            return float(line[-1] + slope_step), [score / information for score in scores]
        if reach(step) > _SAFE_REACH:
            before = loss(line)
            while reach(step) > _SAFE_REACH and loss(line + step) > before:
                step /= 2
        line = line + step
    return None


def _are_separated(parts: list[_Rows]) -> bool:
    """Whether the events lie on the same side of the other rows in every part."""
    sides = [(part.log_odds[part.outcomes], part.log_odds[~part.outcomes]) for part in parts]
    are_above = all(events.min() >= others.max() for events, others in sides)
    return are_above or all(events.max() <= others.min() for events, others in sides)
