"""All the evidence on one model: each metric over its held-out rows, and the curves.

The folds of a repeat are pooled, so a fold that lacks a class does no harm. A figure is then the mean over the repeats.
A row that several repeats tested is still one row: more repeats average out the seeds, and add no rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from nldacli.evidence.curves import Curve, calibration_curves, decision_curve, precision_recall_curve, roc_curve
from nldacli.evidence.figures import value_of
from nldacli.evidence.intervals import Interval, Sampled, interval
from nldacli.evidence.metrics import Metric, Scope, metrics_of
from nldacli.evidence.tested import Estimate, OneClass, Tested

_JACKKNIFE_BLOCKS = 40
_REPEATS_WITH_CURVES = 5

Key = tuple[str, int | None]  # the name of a metric or curve, and its class; None for an overall one


class Repeat(NamedTuple):
    rows: np.ndarray  # sorted positions in the table, none of them twice
    tested: Tested


@dataclass
class Assessment:
    headlines_only: bool
    intervals: dict[Key, Interval] = field(default_factory=dict)
    curves: dict[Key, Curve] = field(default_factory=dict)
    headlines: dict[Key, Sampled] = field(default_factory=dict)  # what a comparison with another model needs


def assess(
    repeats: Sequence[Repeat], table_rows: int, groups: np.ndarray | None = None, headlines_only: bool = False
) -> Assessment:
    """`groups` has a number, from 0, for each row of the table."""
    first, sampler, found = repeats[0].tested, _Sampler(repeats, table_rows, groups), Assessment(headlines_only)
    wholes = [repeat.tested for repeat in repeats]

    def add(metric: Metric, label: int | None, figure: Sampled | None) -> None:
        if figure is not None:
            found.intervals[metric.name, label] = interval(metric, figure)
            if metric.is_headline and label in (None, first.positive):
                # These stay in memory for every model, and single precision is plenty for an interval.
                found.headlines[metric.name, label] = replace(figure, influences=figure.influences.astype(np.float32))

    def wanted(scope: Scope) -> list[Metric]:
        return [metric for metric in metrics_of(scope) if metric.is_headline or not headlines_only]

    for metric in wanted("quantity" if first.classes is None else "classes"):
        add(metric, None, sampler.figure(metric, wholes))
    if first.classes is None:
        return found
    of_two = first.classes == 2 and first.positive is not None
    sums: dict[Metric, _Mean] = {metric: _Mean() for metric in metrics_of("one class") if metric.is_averaged}
    for label in range(first.classes):
        is_mirror = of_two and label != first.positive  # its figures follow from those of the positive class
        parts = [whole.focus if is_mirror else whole.one_class(label) for whole in wholes]
        if not headlines_only:
            found.curves |= _curves(parts, label, ("roc", "precision-recall"), is_mirror)
        if is_mirror:
            continue
        for metric in wanted("one class"):
            figure = sampler.figure(metric, parts, label)
            add(metric, None if of_two and metric.is_symmetric else label, figure)
            if metric in sums and figure is not None and not of_two:
                sums[metric].add(figure)
    for metric, mean in sums.items():
        add(metric, None, mean.figure())
    if not headlines_only:
        names = ("calibration",) if first.positive is None else ("calibration", "decision")
        found.curves |= _curves([whole.focus for whole in wholes], first.positive, names)
    return found


_CURVES: dict[str, Callable[[Any], Any]] = {
    "roc": roc_curve,
    "precision-recall": precision_recall_curve,
    "decision": decision_curve,
    "calibration": calibration_curves,
}


def _curves(
    parts: Sequence[OneClass], label: int | None, names: Sequence[str], is_mirror: bool = False
) -> dict[Key, Curve]:
    drawn: dict[str, list[Curve]] = {}
    for ranking in (part.ranking for part in parts[:_REPEATS_WITH_CURVES] if part.ranking is not None):
        ranking = ranking.mirrored() if is_mirror else ranking
        for name in names:
            curve = _CURVES[name](ranking)
            for own_name, points in (curve if isinstance(curve, dict) else {name: curve}).items():
                drawn.setdefault(own_name, []).append(points)
    return {(name, label): np.mean(points, axis=0) for name, points in drawn.items()}


class _Mean:
    """The mean of figures that arrive one at a time, so that only one set of influences is kept."""

    def __init__(self) -> None:
        self._sum: Sampled | None = None
        self._count = 0

    def add(self, figure: Sampled) -> None:
        if (total := self._sum) is not None:
            sizes = total.units + figure.units, total.rows + figure.rows
            sums = total.value + figure.value, total.influences + figure.influences
            figure = Sampled(*sums, *sizes, total.is_grouped, total.remark, total.is_jackknifed)
        self._sum, self._count = figure, self._count + 1

    def figure(self) -> Sampled | None:
        if (total := self._sum) is None:
            return None
        units = min(total.units, len(total.influences))
        return replace(total, value=total.value / self._count, influences=total.influences / self._count, units=units)


class _Sampler:
    """Gathers the influences of the rows of every repeat by independent unit."""

    def __init__(self, repeats: Sequence[Repeat], table_rows: int, groups: np.ndarray | None) -> None:
        self._repeats, self._table_rows, self._groups = repeats, table_rows, groups
        self._weights = np.zeros(table_rows)
        for rows, tested in repeats:
            self._weights[rows] = tested.weights
        self._is_weighted = any(np.ptp(tested.weights) > 0 for _, tested in repeats)

    def figure(self, metric: Metric, parts: Sequence[Tested | OneClass], label: int | None = None) -> Sampled | None:
        """`parts` has the rows of each repeat, as the metric takes them."""
        assert metric.function is not None
        pairs = zip(self._repeats, map(metric.function, parts), strict=True)
        if not (defined := [(repeat, estimate) for repeat, estimate in pairs if estimate is not None]):
            return None
        remark = "" if len(defined) == len(parts) else f"defined in {len(defined)} of {len(parts)} repeats"
        if not isinstance(defined[0][1], Estimate):
            return replace(self._jackknife(metric, label, defined), remark=remark)
        influences: np.ndarray = np.zeros(self._table_rows)
        among = np.zeros(self._table_rows, bool)
        for (rows, _), estimate in defined:
            assert isinstance(estimate, Estimate)
            place = slice(None) if len(rows) == self._table_rows else rows
            influences[place] += estimate.influence()
            among[place] |= True if estimate.among is None else estimate.among
        influences /= len(defined)
        units = int(np.count_nonzero(among))
        rows_in_effect = float(units)
        if self._is_weighted:
            rows_in_effect = float((self._weights @ among) ** 2 / (self._weights**2 @ among))
        if self._groups is not None:
            influences = np.bincount(self._groups, influences)
            units = int(np.count_nonzero(np.bincount(self._groups[among])))
        value = float(np.mean([estimate.value for _, estimate in defined if isinstance(estimate, Estimate)]))
        return Sampled(value, influences, units, rows_in_effect, self._groups is not None, remark)

    def _jackknife(self, metric: Metric, label: int | None, defined: Sequence[tuple[Repeat, Any]]) -> Sampled:
        """For a metric that gives no influences: leave out one block of whole units at a time."""
        is_tested = self._weights > 0
        units = np.arange(self._table_rows) if self._groups is None else self._groups
        distinct, unit_of_row = np.unique(units[is_tested], return_inverse=True)
        count, blocks = min(_JACKKNIFE_BLOCKS, len(distinct)), np.zeros(self._table_rows, int)
        blocks[is_tested] = np.random.default_rng(0).permutation(len(distinct))[unit_of_row] % count
        left = np.empty((len(defined), count))
        for values, ((rows, tested), whole) in zip(left, defined, strict=True):
            for block in range(count):
                rest = tested.subset(np.flatnonzero(blocks[rows] != block))
                value = value_of(metric, rest if label is None else rest.one_class(label)) if count > 1 else None
                values[block] = whole if value is None else value
        influences = (left.mean() - left.mean(axis=0)) * (count - 1) / count
        value = float(np.mean([whole for _, whole in defined]))
        return Sampled(value, influences, count, int(is_tested.sum()), self._groups is not None, is_jackknifed=True)
