"""What flagging the rows above a probability would do, for a ladder of round cut-offs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nldacli.evidence.intervals import Interval, interval
from nldacli.evidence.sampling import Sampler
from nldacli.targets.metrics.interface import AnsweredRows, EventRows, Metric
from nldacli.targets.table import METRICS

CUTOFF_METRICS = ("sensitivity", "specificity", "ppv", "npv", "alert_share")
_TENTHS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_SMALL = (0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05)
_REACH = 5  # the lowest cut-off is no further than this factor below the event's share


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
