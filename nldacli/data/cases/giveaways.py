"""Inputs that give the target away: a running number in a sorted file, and a copy of the target itself."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nldacli.data.cases.likeness import ComparedTarget, spread_over
from nldacli.data.dataset import Dataset

_ROWS_SAMPLED = 5000
_CELLS_AT_ONCE = 1 << 20
_FEWEST_ROWS = 10
_FEW_LEVELS = 10
_MOSTLY = 0.9  # of the rows have a number of their own; a few numbers are missing, or were given twice
_GIVES_THE_CLASS = 0.96  # a likeness of neighbours
_GIVES_THE_QUANTITY = 0.98


@dataclass(frozen=True)
class SortedInputs:
    """For each input, how alike the targets of neighbouring rows are, once the rows are sorted by it."""

    candidates: np.ndarray  # the rows that are no copies
    rows: np.ndarray  # those that were sorted
    levels: np.ndarray  # distinct values
    tied_pairs: np.ndarray  # neighbours with the same value
    tied_likeness: np.ndarray
    untied_likeness: np.ndarray
    likeness: np.ndarray  # of all neighbours, but for the changes of class that no order can avoid
    usual_difference: float

    @classmethod
    def of(cls, data: Dataset, candidates: np.ndarray) -> Self:
        rows = _sample(data, candidates)
        compared = ComparedTarget.of(data.target[rows])
        sums = []
        for block in np.array_split(data.inputs[rows].T, 1 + len(rows) * len(data.columns) // _CELLS_AT_ONCE):
            order = np.argsort(block)
            values = np.take_along_axis(block, order, axis=1)
            is_tied = values[:, 1:] == values[:, :-1]
            differences = compared.differences(order[:, 1:], order[:, :-1])
            known = np.count_nonzero(~np.isnan(block), axis=1)
            sums.append([known, is_tied.sum(axis=1), differences.sum(axis=1, where=is_tied), differences.sum(axis=1)])
        known, tied, tied_difference, difference = np.concatenate(sums, axis=1)
        usual, pairs = compared.usual_difference, max(len(rows) - 1, 1)
        unavoidable = len(np.unique(compared.values)) - 1 if compared.is_class else 1
        return cls(
            candidates,
            rows,
            np.maximum(known - tied, 1),
            tied,
            1 - tied_difference / (usual * np.maximum(tied, 1)),
            1 - (difference - tied_difference) / (usual * np.maximum(pairs - tied, 1)),
            1 - (difference - unavoidable) / (usual * pairs),
            usual,
        )


def _sample(data: Dataset, rows: np.ndarray) -> np.ndarray:
    """In random order, so that ties have no order. Of a large table some rows, but of a rare class all."""
    rows = np.random.default_rng(0).permutation(rows)
    wanted = max(_ROWS_SAMPLED, len(rows) // 50)
    if data.target.ndim > 1 or len(rows) <= wanted:
        return rows[:wanted]
    labels = data.target[rows]
    sizes = np.bincount(labels)
    kept_share = wanted / len(sizes) / np.maximum(sizes, 1)
    return np.random.default_rng(1).permutation(rows[np.arange(len(rows)) < kept_share[labels] * len(rows)])


def running_numbers(data: Dataset, rows: np.ndarray) -> list[str]:
    """The inputs that count the cases, each of which has one of these rows."""
    if len(rows) < _FEWEST_ROWS:
        return []
    sample = np.sort(data.inputs[rows[spread_over(len(rows), 200)]], axis=0)
    is_possible = (np.mean(np.diff(sample, axis=0) > 0, axis=0) > _MOSTLY) & ~(sample % 1 > 0).any(axis=0)
    compared = ComparedTarget.of(data.target[rows])
    return [
        column.name
        for column, values, possible in zip(data.columns, data.inputs.T, is_possible, strict=True)
        if possible and column.categories is None and _is_running(values[rows], compared, len(data.columns))
    ]


def _is_running(values: np.ndarray, compared: ComparedTarget, columns: int) -> bool:
    """Measurements that lie as close together would often be equal. Or else the number follows the file's order."""
    steps = np.diff(np.sort(values[~np.isnan(values)]))
    ties = np.count_nonzero(steps == 0)
    if len(steps) - ties <= _MOSTLY * (len(values) - 1):
        return False
    order = np.argsort(values)[: len(steps) + 1]
    expected_ties = len(steps) / (3 * np.median(steps))
    follows_target = compared.likeness(order[1:], order[:-1]) > 0.8
    if expected_ties > (1.5 if follows_target else 7) + np.log(columns) + 4 * ties:
        return True
    moves = np.diff(order)
    is_in_order = max(np.mean(moves > 0), np.mean(moves < 0)) > 0.9 and np.mean(np.abs(moves) == 1) > 0.8
    # A file may be sorted by a measurement, but its steps then grow towards the ends.
    is_even = np.abs(np.cumsum(steps / steps.sum() - 1 / len(steps))).max() < 1 / np.sqrt(len(steps))
    has_prefix = values[order[0]] > 20 * steps.sum()  # such as a year, and as no measurement has
    if is_in_order:
        return bool(is_even or (follows_target and not ties))
    return bool(is_even and follows_target and has_prefix)


def target_copies(data: Dataset, by_value: SortedInputs) -> list[str]:
    """The inputs that restate the target. A measurement that separates the classes is none."""
    rows = by_value.rows
    # The more inputs there are, the more rows it takes before a perfect one is no accident.
    fewest_pairs = (7 + np.log(len(data.columns))) / by_value.usual_difference
    if len(data.columns) == 1 or len(rows) < fewest_pairs:
        return []
    names = []
    least = _GIVES_THE_CLASS if data.target.ndim == 1 else _GIVES_THE_QUANTITY
    for index in np.flatnonzero(np.maximum(by_value.likeness, by_value.tied_likeness) > least):
        column = data.columns[index]
        if column.categories is not None:  # the order of levels means nothing
            is_copy = by_value.tied_pairs[index] >= max(fewest_pairs, len(rows) / 2)
            is_copy = is_copy and by_value.tied_likeness[index] > least
            is_copy = is_copy or (by_value.levels[index] <= _FEW_LEVELS and by_value.likeness[index] > least)
            # Sites or postcodes that each have one class are places, where several words may be kinds of outcome.
            are_places = all(map(str.isdigit, column.categories)) and len(column.categories) > data.target.max() + 1
            is_copy = is_copy and not are_places
            if data.target.ndim == 1 and by_value.likeness[index] > least:  # as a cause of death, which the living lack
                gaps = np.bincount(data.target[rows], np.isnan(data.inputs[rows, index]))
                is_copy = is_copy or bool(
                    (gaps >= np.maximum(0.95 * np.bincount(data.target[rows]), _FEWEST_ROWS)).any()
                )
        elif data.target.ndim > 1:
            is_copy = by_value.likeness[index] > least
        else:
            is_code = by_value.levels[index] <= data.target.max() + 1 and by_value.tied_likeness[index] > least
            is_copy = is_code and by_value.tied_pairs[index] >= len(rows) / 2
            is_copy |= by_value.likeness[index] > least and _marks_a_class(data.inputs[rows, index], data.target[rows])
        if is_copy:
            names.append(column.name)
    return names


def _marks_a_class(values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether a class has one value or none, as an amount paid has, or the classes are spikes rather than heaps."""
    quartiles = []
    for label in np.flatnonzero(np.bincount(labels) >= 5):
        own = values[labels == label]
        known = own[~np.isnan(own)]
        if len(known) <= 0.05 * len(own) or np.mean(known == np.median(known)) >= 0.95:
            return True
        quartiles.append(np.quantile(known, [0.25, 0.5, 0.75]))
    if len(quartiles) < 2:
        return False
    low, middle, high = np.transpose(quartiles)
    return bool(np.max(high - low) < np.diff(np.sort(middle)).min() / 12)
