"""Figures about risks at horizons, where some rows were censored before their outcome was known.

At a horizon, the rows whose outcome is known are weighted by the inverse of their chance to stay uncensored (Graf et
al., 1999), and then judged as two classes are. That gives the cumulative/dynamic area under the ROC curve.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from nldacli.targets.follow_up import FollowUp
from nldacli.targets.metrics.calibration import slope_within_folds
from nldacli.targets.metrics.interface import AnsweredRows, Estimate, EventRows, Fold, weighted_mean
from nldacli.targets.metrics.ranking import mean_of_folds, roc_auc


@dataclass(frozen=True, kw_only=True)
class HorizonRows(EventRows):
    """The rows whose outcome at a horizon is known. There are none if nobody was followed for so long."""

    horizon: float
    known: np.ndarray  # their positions among all the answered rows, which the next two describe
    follow_up: FollowUp
    risks: np.ndarray

    @classmethod
    def of(cls, rows: AnsweredRows, horizon: float, risks: np.ndarray) -> Self:
        follow_up = FollowUp.of(rows.actual, rows.weights)
        weights = rows.weights * follow_up.censoring_weights(horizon) * (horizon <= follow_up.times[-1])
        known = np.flatnonzero(weights)
        folds = None if rows.folds is None or not len(known) else rows.folds[known]
        as_event = follow_up.happened_by(horizon)[known], risks[known] > 0.5, risks[known], weights[known], folds
        return cls(*as_event, horizon=horizon, known=known, follow_up=follow_up, risks=risks)

    def own(self, values: np.ndarray) -> np.ndarray:
        return values[self.known]

    def estimate(self, function: Callable[[EventRows], Estimate | None]) -> Estimate | None:
        estimate = function(self) if len(self.known) else None
        if estimate is None:
            return None

        def spread(values: np.ndarray) -> np.ndarray:
            whole = np.zeros(len(self.risks), values.dtype)
            whole[self.known] = values
            return whole

        def influence() -> np.ndarray:
            return self.follow_up.with_estimated_censoring(spread(estimate.influence()), self.horizon)

        return estimate._replace(influence=influence, among=None if estimate.among is None else spread(estimate.among))


def despite_censoring(metric: Callable[[EventRows], Estimate | None]) -> Callable[[EventRows], Estimate | None]:
    return lambda rows: rows.estimate(metric)


area, slope = despite_censoring(roc_auc), despite_censoring(slope_within_folds)


@despite_censoring
def brier(rows: EventRows) -> Estimate | None:
    assert rows.probabilities is not None
    return weighted_mean((rows.probabilities - rows.actual) ** 2, rows.weights)


@despite_censoring
def observed_risk(rows: EventRows) -> Estimate | None:
    """One minus Kaplan–Meier's estimate."""
    return weighted_mean(rows.actual, rows.weights)


def observed_expected(rows: HorizonRows) -> Estimate | None:
    """The observed risk, over the mean predicted risk of all the rows."""
    observed, expected = observed_risk(rows), weighted_mean(rows.risks, rows.follow_up.weights)
    if observed is None or expected is None or not observed.value or not expected.value:
        return None
    ratio = observed.value / expected.value
    return Estimate(ratio, lambda: (observed.influence() - ratio * expected.influence()) / expected.value)


class _Pairs(NamedTuple):
    """For each row, the weight of the pairs that it is in, and of those that are in the right order."""

    comparable: np.ndarray
    concordant: np.ndarray


def concordance(rows: AnsweredRows) -> Estimate | None:
    """Harrell's: of the pairs whose order of events is known, the share that the last horizon's risks put in it."""
    numbers = np.zeros(len(rows.actual), int) if rows.folds is None else rows.folds
    every_fold = [np.flatnonzero(numbers == number) for number in np.flatnonzero(np.bincount(numbers))]
    folds, estimates, weights = [], [], []
    for own in every_fold:
        has_event, risks = rows.actual[own, 1] > 0, rows.predicted[own, -1]
        pairs = _pairs(rows.actual[own, 0], has_event, risks, rows.weights[own])
        if total := pairs.comparable.sum():
            folds.append(Fold(own, EventRows(has_event, has_event, risks, rows.weights[own])))
            estimates.append(_share_of_pairs(pairs, has_event))
            weights.append(total / rows.weights[own].sum())
    return mean_of_folds(folds, estimates, weights, len(numbers), len(every_fold)) if folds else None


def _share_of_pairs(pairs: _Pairs, has_event: np.ndarray) -> Estimate:
    total = pairs.comparable.sum() / 2
    share = float(np.clip(pairs.concordant.sum() / 2 / total, 0, 1))
    return Estimate(share, lambda: (pairs.concordant - share * pairs.comparable) / total, has_event)


def _pairs(times: np.ndarray, has_event: np.ndarray, risks: np.ndarray, weights: np.ndarray) -> _Pairs:
    """An event is compared with every row that outlasts it, as one that is censored at its own time does."""
    ends = 2 * np.unique(times, return_inverse=True)[1] + ~has_event
    ranks = np.unique(risks, return_inverse=True)[1]
    as_event = _earlier_and_lower(-ends, ranks, weights)
    as_survivor = _earlier_and_lower(ends, ranks.max() - ranks, weights * has_event)
    return _Pairs(*(weights * (has_event * as_event + as_survivor)))


def _earlier_and_lower(keys: np.ndarray, ranks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(2, rows): the weight of the rows with a smaller key, and of those with a lower rank too, ties counting half.

    The rows are parted by one bit of the rank at a time, as in a wavelet tree, so the time grows as N log N. Each row
    keeps the range of those with a smaller key that agree with it in the bits so far.
    """
    order = np.argsort(keys, kind="stable")
    starts, stops, lower = np.zeros(len(keys), int), keys[order].searchsorted(keys), np.zeros(len(keys))

    def in_ranges(values: np.ndarray) -> np.ndarray:
        sums = np.append(0, np.cumsum(values))
        return sums[stops] - sums[starts]

    earlier = in_ranges(weights[order])
    for bit in reversed(range(int(ranks.max()).bit_length())):
        is_high = (ranks >> bit) % 2 == 1
        is_low = ~is_high[order]
        lower += is_high * in_ranges(weights[order] * is_low)
        lows = np.append(0, np.cumsum(is_low))
        starts, stops = (np.where(is_high, lows[-1] + end - lows[end], lows[end]) for end in (starts, stops))
        order = np.concatenate([order[is_low], order[~is_low]])
    return np.array([earlier, lower + in_ranges(weights[order]) / 2])
