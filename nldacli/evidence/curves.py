"""Curves of one event, and its figures at a ladder of round cut-offs.

Each curve has a fixed number of points, so that folds can be averaged.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nldacli.evidence.intervals import Interval, interval, t_quantile, wilson
from nldacli.evidence.sampling import FEWEST_GROUPS, Sampler
from nldacli.targets.metrics.calibration import folds_show_calibration
from nldacli.targets.metrics.interface import AnsweredRows, EventRows, Metric, Ranking
from nldacli.targets.metrics.ranking import pair_weight, row_weight
from nldacli.targets.table import METRICS

Curve = np.ndarray  # (2, points): x and y

# A rare class's false alarms and useful thresholds all lie near 0, so the curves are read more finely there.
_FALSE_RATES = np.linspace(0, 1, 61) ** 2
_RECALLS = np.linspace(0, 1, 51)
_THRESHOLDS = np.concatenate([np.arange(1, 10) / 10_000, np.arange(1, 10) / 1000, np.arange(1, 100) / 100])
_RISKS = np.concatenate([[0], np.geomspace(1e-5, 0.1, 49), np.arange(6, 51) / 50])
_CALIBRATION_GROUPS = 10
_SLICES = 200
_SMOOTHING = 0.08  # the standard deviation of the kernel, as a share of the slices
CUTOFF_METRICS = ("sensitivity", "specificity", "ppv", "npv", "alert_share")
_TENTHS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_SMALL = (0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05)
_REACH = 5  # the lowest cut-off is no further than this factor below the event's share


def ranking_curves(rows: EventRows, is_mirror: bool = False) -> dict[str, Curve]:
    """The means of the folds' curves, weighted as their areas are. The mirror of a class is the other one of two."""
    if not (folds := [fold.rows for fold in rows.by_fold if fold.rows.can_be_ranked]):
        return {}
    rankings = [fold.ranking.mirrored() if is_mirror else fold.ranking for fold in folds]
    kinds = {"roc": (roc_curve, pair_weight), "precision-recall": (precision_recall_curve, row_weight)}
    return {
        name: np.average([draw(ranking) for ranking in rankings], axis=0, weights=[weight(fold) for fold in folds])
        for name, (draw, weight) in kinds.items()
    }


def probability_curves(rows: EventRows, cases: np.ndarray | None, with_decisions: bool) -> dict[str, Curve]:
    """Calibration and net benefit, to which a fold of one class adds like any other. `cases` has each row's group."""
    if not rows.can_be_ranked:
        return {}
    rankings = [fold.rows.ranking for fold in rows.by_fold]
    curves = calibration_curves(rows, cases) | risk_curves(rows) if folds_show_calibration(rows) else {}
    if with_decisions:
        sizes = [fold.rows.weights.sum() for fold in rows.by_fold]
        curves["decision"] = np.average([decision_curve(ranking) for ranking in rankings], axis=0, weights=sizes)
    return curves


def roc_curve(ranking: Ranking) -> Curve:
    recall, false_rate = (np.append(0, side / side[-1]) for side in (ranking.found, ranking.false_alarms))
    return np.array([_FALSE_RATES, np.interp(_FALSE_RATES, false_rate, recall)])


def precision_recall_curve(ranking: Ranking) -> Curve:
    reached = np.searchsorted(ranking.found / ranking.found[-1], _RECALLS.clip(1e-12))
    return np.array([_RECALLS, ranking.found[reached] / (ranking.found[reached] + ranking.false_alarms[reached])])


def decision_curve(ranking: Ranking) -> Curve:
    """The net benefit of acting on the rows above each threshold t: TP/N − FP/N · t/(1 − t) (Vickers and Elkin)."""
    above = np.searchsorted(-ranking.scores, -_THRESHOLDS)
    found, false_alarms = (np.where(above > 0, side[above - 1], 0) for side in (ranking.found, ranking.false_alarms))
    total = ranking.found[-1] + ranking.false_alarms[-1]
    return np.array([_THRESHOLDS, (found - false_alarms * _THRESHOLDS / (1 - _THRESHOLDS)) / total])


def risk_curves(rows: EventRows) -> dict[str, Curve]:
    """Of all rows, the share that are events with a probability of at most x, and likewise for the others."""
    places, shares = _RISKS.searchsorted(np.asarray(rows.probabilities).clip(0, 1)), rows.weights / rows.weights.sum()
    return {
        name: np.array([_RISKS, np.bincount(places, shares * is_counted, len(_RISKS)).cumsum()])
        for name, is_counted in (("risks-events", rows.actual), ("risks-others", ~rows.actual))
    }


def _slices(ranking: Ranking) -> np.ndarray:
    """The expected events, the events and the rows in each slice of the rows, by rising probability.

    Slices have equal parts of the rows and of the expected events together. Slices of equal rows would put nearly all
    events of a rare class into the last one.
    """
    rows = np.append(0, ranking.found + ranking.false_alarms)
    expected = np.append(0, np.cumsum(ranking.scores * np.diff(rows)))
    place = rows / rows[-1] + (expected / expected[-1] if expected[-1] else rows / rows[-1])
    edges = np.linspace(0, 2, _SLICES + 1)
    totals = (expected, np.append(0, ranking.found), rows)
    return np.array([np.diff(np.interp(edges, place, total))[::-1] for total in totals])


def calibration_curves(rows: EventRows, cases: np.ndarray | None = None) -> dict[str, Curve]:
    """The observed share against the mean probability: in ten groups of rows, and smoothed, with a 95 % band.

    A row's group follows from its rank in its own fold.
    """
    slices = np.sum([_slices(fold.rows.ranking) for fold in rows.by_fold], axis=0)
    groups = slices.reshape(3, _CALIBRATION_GROUPS, -1).sum(axis=2)
    # Smoothing both coordinates alike keeps a calibrated model on the diagonal, also at the ends.
    distances = np.linspace(0, 1, _SLICES)[:, None] - np.linspace(-_SMOOTHING, 1 + _SMOOTHING, 41)
    kernel = np.exp(-0.5 * (distances / _SMOOTHING) ** 2)
    smooth = slices @ kernel
    x, y = smooth[:2] / smooth[2]
    curves = {"calibration": np.array([x, y]), "calibration-groups": groups[:2] / groups[2]}
    if cases is None or len(np.unique(cases)) >= FEWEST_GROUPS:
        low, high = _band(rows, cases, y, smooth[2] ** 2 / (slices[2] @ kernel**2))
        curves |= {"calibration-low": np.array([x, low]), "calibration-high": np.array([x, high])}
    return curves


def _band(rows: EventRows, cases: np.ndarray | None, shares: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Wilson's bounds for shares that each rest on so much weight. Unequal weights and groups make it fewer rows."""

    sides = rows.weights[rows.actual], rows.weights[~rows.actual]
    of_event, of_other = (side @ side / (side.sum() or 1) for side in sides)
    sizes, reach = weights / ((1 - shares) * of_event + shares * of_other), 1.96
    if cases is not None:
        errors = rows.actual - np.asarray(rows.probabilities)
        errors = rows.weights * (errors - np.average(errors, weights=rows.weights))
        of_cases = np.bincount(cases, errors)
        sizes /= max(of_cases @ of_cases / (errors @ errors or 1), 1)
        reach = t_quantile(len(np.unique(cases)) - 1)
    return np.array([wilson(share, size, reach) for share, size in zip(shares, sizes, strict=True)]).T


class AtCutoff(NamedTuple):
    event: int
    cutoff: float
    metric: str
    interval: Interval


def round_cutoffs(share: float) -> list[float]:
    """The tenths, and finer steps towards the end at which the rarer side lies. No model has a say in them."""
    small = [cutoff for cutoff in _SMALL if cutoff * _REACH >= min(share, 1 - share)]
    return sorted([*_TENTHS, *(small if share <= 0.5 else (round(1 - cutoff, 4) for cutoff in small))])


def at_or_above(rows: AnsweredRows, label: int) -> EventRows:
    """Of ordered classes: the event of being in this one or a higher one."""
    probabilities = None if rows.probabilities is None else rows.probabilities[:, label:].sum(axis=1)
    return EventRows(rows.actual >= label, rows.predicted >= label, probabilities, rows.weights, rows.folds)


def _of_all_rows(metric: Metric) -> Metric:
    return replace(metric, function=lambda rows: rows.estimate(metric.function))


def cutoff_figures(sampler: Sampler, repeats: Sequence[EventRows], event: int) -> Iterator[AtCutoff]:
    """A cut-off that flags all rows or none is left out."""
    if not any(rows.can_be_ranked for rows in repeats):
        return
    for cutoff in round_cutoffs(float(np.average(repeats[0].actual, weights=repeats[0].weights))):
        flagged = [replace(rows, predicted=np.asarray(rows.probabilities) > cutoff) for rows in repeats]
        if any(rows.predicted.any() and not rows.predicted.all() for rows in flagged):
            for name in CUTOFF_METRICS:
                if figure := sampler.figure(_of_all_rows(METRICS[name]), flagged, event):
                    yield AtCutoff(event, cutoff, name, interval(METRICS[name], figure))
