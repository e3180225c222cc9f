"""How a figure would vary over other samples of cases.

Its variance is the sum of the squared influences of the cases, which are rows, groups of rows or stretches of time.
That is what resampling them would find, for the cost of one pass over the rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from nldacli.targets.metrics.interface import AnsweredRows, Estimate, EventRows, Metric

FEWEST_GROUPS = 3  # for an interval
_FEW_GROUPS = 30  # fewer can agree by luck, so they are never taken to say more than their rows would
_JACKKNIFE_BLOCKS = 40
_CHANCE_IN_DOUBT = 3.0  # within so many standard errors of chance, a model may have learnt noise alone
_FADING = 20.0  # about the number of parameters that a model is taken to have fitted to noise


class Repeat(NamedTuple):
    rows: np.ndarray  # sorted positions in the table, none of them twice
    answered: AnsweredRows


@dataclass(frozen=True)
class Sampled:
    """A figure, with how it would vary over other samples of cases."""

    value: float
    influences: np.ndarray  # of each row of the table or, after a jackknife, of each of its blocks
    units: float  # how many cases it rests on, unequal ones counting as fewer; for a share, those that it is a share of
    rows: float  # likewise the rows
    groups: np.ndarray | None = None  # the case of each row, unless that is the row itself
    remark: str = ""
    is_jackknifed: bool = False
    has_fixed_classes: bool = False  # whether the rows are weighted to given shares of the classes
    excess: float = 0.0  # as in `Estimate`

    @property
    def case_influences(self) -> np.ndarray:
        if self.groups is None or self.is_jackknifed:
            return self.influences
        return np.bincount(self.groups, self.influences)

    @property
    def variance(self) -> float:
        of_cases = self.case_influences
        variance = float(of_cases @ of_cases)
        return max(variance, float(self.influences @ self.influences)) if self.units < _FEW_GROUPS else variance

    @property
    def has_too_few_cases(self) -> bool:
        return self.units < (2 if self.groups is None else FEWEST_GROUPS)

    def standard_errors_above(self, value: float) -> float:
        """Infinite where the figure does not vary, as that of a constant does not."""
        variance = self.variance
        return (self.value - value) / variance**0.5 if variance > 1e-24 * self.value**2 else np.inf


def mutual_training(fold_sizes: Sequence[Sequence[int]], table_rows: int) -> float:
    """If one row trains a model that tests another, how far the reverse holds too: 1 in cross-validation.

    `fold_sizes` are the numbers of test rows of each repeat's folds. They are drawn at random from `table_rows`, and
    the other rows train.
    """
    shares = [np.array(sizes) / table_rows for sizes in fold_sizes]
    one_way = np.array([share @ (1 - share) for share in shares])
    both_ways = sum(share.sum() ** 2 - share @ share for share in shares)
    across_repeats = one_way.sum() ** 2 - one_way @ one_way
    total = one_way.sum() + across_repeats
    return float((both_ways + across_repeats) / total) if total > 0 else 0.0


def overlap_factor(mutual: float, standard_errors: float) -> float:
    """What the variance is multiplied by, since the test rows of one fold train the models of the others.

    A chance likeness of two rows helps to predict each from the other, and so counts twice. That doubles the variance
    for a model that has learnt noise alone, and matters less the more `standard_errors` it lies above chance.
    """
    beyond_doubt = max(standard_errors - _CHANCE_IN_DOUBT, 0)
    return 1 + mutual / (1 + beyond_doubt**2 / _FADING)


class Sampler:
    """Gathers the influences of the rows over the repeats."""

    def __init__(self, repeats: Sequence[Repeat], table_rows: int, groups: np.ndarray | None) -> None:
        self._repeats, self._table_rows, self._groups = repeats, table_rows, groups
        self._weights = np.zeros(table_rows)
        for rows, answered in repeats:
            self._weights[rows] = answered.weights
        self._is_weighted = any(np.ptp(answered.weights) > 0 for _, answered in repeats)

    def figure(
        self, metric: Metric, parts: Sequence[AnsweredRows | EventRows], label: int | None = None
    ) -> Sampled | None:
        """`parts` has the rows of each repeat, as the metric takes them."""
        assert metric.function is not None
        pairs = zip(self._repeats, map(metric.function, parts), strict=True)
        if not (defined := [(repeat, estimate) for repeat, estimate in pairs if estimate is not None]):
            return None
        if estimates := [(repeat, found) for repeat, found in defined if isinstance(found, Estimate)]:
            figure = self._gather(estimates)
        else:
            values = [(repeat, float(found)) for repeat, found in defined if not isinstance(found, Estimate)]
            figure = self._jackknife(lambda rows: metric.value(rows if label is None else rows.event(label)), values)
        missing = "" if len(defined) == len(parts) else f"defined in {len(defined)} of {len(parts)} repeats"
        return replace(figure, remark=", ".join(filter(None, [figure.remark, missing])))

    def _gather(self, estimates: Sequence[tuple[Repeat, Estimate]]) -> Sampled:
        influences, among = np.zeros(self._table_rows), np.zeros(self._table_rows, bool)
        for (rows, answered), estimate in estimates:
            place = slice(None) if len(rows) == self._table_rows else rows
            own = estimate.influence()
            if self._groups is not None and answered.folds is not None:
                own = _allowing_for_folds(own, answered.folds, self._groups[rows])
            influences[place] += _centred_by_class(own, answered) if answered.has_fixed_classes else own
            among[place] |= True if estimate.among is None else estimate.among
        influences /= len(estimates)
        units = rows_in_effect = float(np.count_nonzero(among))
        if self._is_weighted:
            rows_in_effect = number_in_effect(self._weights[among])
        if self._groups is not None:
            sizes = np.bincount(self._groups[among])
            units = max(number_in_effect(sizes), min(int(np.count_nonzero(sizes)), FEWEST_GROUPS))
        value = float(np.mean([estimate.value for _, estimate in estimates]))
        (_, answered), first = estimates[0]
        figure = Sampled(value, influences, units, rows_in_effect, self._groups, first.remark)
        excess = float(np.mean([estimate.excess for _, estimate in estimates]))
        return replace(figure, has_fixed_classes=answered.has_fixed_classes, excess=excess)

    def _jackknife(
        self, compute: Callable[[AnsweredRows], float | None], wholes: Sequence[tuple[Repeat, float]]
    ) -> Sampled:
        """For a metric that gives no influences: leave out one block of whole cases at a time."""
        is_answered = self._weights > 0
        units = np.arange(self._table_rows) if self._groups is None else self._groups
        distinct, unit_of_row = np.unique(units[is_answered], return_inverse=True)
        count, blocks = min(_JACKKNIFE_BLOCKS, len(distinct)), np.zeros(self._table_rows, int)
        blocks[is_answered] = np.random.default_rng(0).permutation(len(distinct))[unit_of_row] % count
        left = np.empty((len(wholes), count))
        for values, ((rows, answered), whole) in zip(left, wholes, strict=True):
            for block in range(count):
                value = compute(answered.subset(np.flatnonzero(blocks[rows] != block))) if count > 1 else None
                values[block] = whole if value is None else value
        influences = (left.mean() - left.mean(axis=0)) * (count - 1) / count
        mean = float(np.mean([whole for _, whole in wholes]))
        return Sampled(mean, influences, count, int(is_answered.sum()), self._groups, is_jackknifed=True)


def number_in_effect(sizes: np.ndarray) -> float:
    """How many equal parts would give a mean as steady as these unequal ones do (Kish)."""
    return float(sizes.sum() ** 2 / (sizes @ sizes))


def _allowing_for_folds(influences: np.ndarray, folds: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A figure that is taken within folds has influences that sum to 0 in each, so k groups vary as k − 1 would."""
    if np.abs(np.bincount(folds, influences)).max() > 1e-6 * np.abs(influences).sum():
        return influences
    size = folds.max() + 1
    counts = np.bincount(np.unique(groups * size + folds) % size, minlength=size)
    overall = 1 - 1 / max(counts.sum(), 2)  # the interval makes this one allowance for every figure
    return influences * np.sqrt(np.maximum(overall * counts / np.maximum(counts - 1, 1), 1))[folds]


def _centred_by_class(influences: np.ndarray, answered: AnsweredRows) -> np.ndarray:
    """Where each class has a given weight in all, a row's weight comes at the cost of the others of its class."""
    totals = np.bincount(answered.actual, influences, len(answered.class_weights))
    return influences - answered.weights * totals[answered.actual] / answered.class_weights[answered.actual]
