"""Rows that oversampling made up: SMOTE and its relatives put each on the line between two rows of its class."""

from functools import cache
from typing import NamedTuple

import numpy as np

from nldacli.data.cases.likeness import Neighbours, nearest_of_all, nearest_to, spread_over
from nldacli.data.dataset import Dataset

_FEWEST_ROWS = 12  # of a class
_NEIGHBOURS = 24
_PROBES = 200  # of all classes together
_MOST_COLUMNS = 40
_FINEST_STEP = 1e-5  # of a column's spread; single precision leaves errors a hundred times smaller
_ON_THE_LINE = 0.4  # the mean squared miss, in rounding steps; rounding three rows gives at most 1/6
_NEAR_THE_LINE = 9 * _ON_THE_LINE
_LEAST_SURPRISE = 6.0  # a line counts as evidence if at most one point in e to this power, of its box, lies on it
_MOST_PASSES = 12
_LEAST_GROWTH = 0.3  # as a share of the oversampled class


def find_synthetic_rows(data: Dataset) -> np.ndarray:
    """A mask. Rounding hides such rows where there are only two or three inputs, with few digits."""
    is_made_up = np.zeros(len(data.inputs), bool)
    columns = _varying_numbers(data)
    sizes = np.bincount(data.target) if data.target.ndim == 1 else np.zeros(0)
    labels = np.flatnonzero(sizes >= _FEWEST_ROWS)
    if len(labels) < 2 or len(columns) < 2:
        return is_made_up
    table = _Numbers.of(data.inputs, columns)
    # Nobody oversamples far past the commonest class, or stops while a class is still very rare.
    may_have_grown = (sizes < 2 * np.sort(sizes)[-2]) & (sizes > sizes.max() / 30)

    @cache
    def shares_of(label: int) -> np.ndarray:
        return _shares_on_lines(table, np.flatnonzero(data.target == label), len(labels))

    for choice, step in enumerate(table.steps):
        for label in labels[may_have_grown[labels]]:
            on_line, near_line = shares_of(label)[choice]
            # A grid of values, or inputs that follow from one another, put rows of every class on or near lines.
            if on_line >= max(0.1, 2 * near_line) and on_line > 5 * min(shares_of(each)[choice, 0] for each in labels):
                rows = np.flatnonzero(data.target == label)
                is_between = _peel(table.values(rows), table.spreads, step)
                # Oversampling evens the classes out, or adds much to one. A few real rows may follow a formula.
                is_balanced = np.isclose(np.delete(sizes, label), len(rows), rtol=0.1).any()
                is_made_up[rows] = is_between & (is_balanced or is_between.mean() >= _LEAST_GROWTH)
        if is_made_up.any():
            break
    return is_made_up


class _Numbers(NamedTuple):
    inputs: np.ndarray
    columns: np.ndarray
    centres: np.ndarray
    spreads: np.ndarray
    steps: list[np.ndarray]

    @classmethod
    def of(cls, inputs: np.ndarray, columns: np.ndarray) -> "_Numbers":
        sample = inputs[np.ix_(spread_over(len(inputs), 2000), columns)]
        return cls(inputs, columns, sample.mean(axis=0), sample.std(axis=0), _rounding_steps(sample))

    def values(self, rows: np.ndarray) -> np.ndarray:
        values = self.inputs.take(rows, axis=0).take(self.columns, axis=1) - self.centres
        values[np.isnan(values)] = 0
        return values


def _varying_numbers(data: Dataset) -> np.ndarray:
    numbers = np.array([index for index, column in enumerate(data.columns) if column.categories is None], int)
    numbers = numbers[spread_over(len(numbers), 4 * _MOST_COLUMNS)]
    sample = np.sort(data.inputs[np.ix_(spread_over(len(data.inputs), 2000), numbers)], axis=0)
    is_varied = (np.count_nonzero(np.diff(sample, axis=0), axis=0) >= _FEWEST_ROWS) & (np.abs(sample[-1]) < 1e100)
    return numbers[is_varied & (sample[0] > -1e100)][:_MOST_COLUMNS]


def _rounding_steps(sample: np.ndarray) -> list[np.ndarray]:
    """For each column, the last digit of all rows, and then that of a part: the real rows often have fewer digits."""
    floor = _FINEST_STEP * sample.std(axis=0)
    finest, coarsest = floor.copy(), floor.copy()
    for step in 10.0 ** np.arange(-6, 1):
        on_grid = np.mean(np.abs(sample / step - np.round(sample / step)) < 1e-3, axis=0)
        finest[(on_grid == 1) & (step > floor)] = step
        coarsest[(on_grid > 0.3) & (step > floor)] = step
    return [finest] if (finest == coarsest).all() else [finest, coarsest]


def _shares_on_lines(table: _Numbers, rows: np.ndarray, classes: int) -> np.ndarray:
    """For each rounding, the shares of a class's rows that lie on a line, and that just miss one."""
    points = np.empty((len(rows), len(table.columns)), np.float32)
    for start in range(0, len(rows), 2048):
        points[start : start + 2048] = table.values(rows[start : start + 2048]) / table.spreads
    probes = spread_over(len(rows), max(30, _PROBES // classes // (1 + len(rows) // 100_000)))
    found = nearest_to(points, probes, min(_NEIGHBOURS, len(rows) - 1))
    used = np.union1d(probes, found.nearest)
    found = Neighbours(used.searchsorted(probes), used.searchsorted(found.nearest), found.distances)
    values, grid = table.values(rows[used]), _grid_of(table.values(rows[spread_over(len(rows), 2000)]))
    misses = np.array([_misses(values, step, found, np.maximum(step, grid)) for step in table.steps])
    on_line = misses <= _ON_THE_LINE
    is_enough = on_line.sum(axis=1) >= 5
    return np.column_stack([on_line.mean(axis=1) * is_enough, np.mean(~on_line & (misses <= _NEAR_THE_LINE), axis=1)])


def _grid_of(values: np.ndarray) -> np.ndarray:
    """For each column whose values repeat, the usual step from one to the next. Ninths are a grid too."""
    steps = np.diff(np.sort(values, axis=0), axis=0).T
    return np.array([np.median(own[own > 0]) if 0 < np.mean(own > 0) < 0.9 else 0.0 for own in steps])


def _peel(values: np.ndarray, spreads: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Where made-up rows crowd, a row's parents come among its neighbours only once others are gone."""
    left = np.arange(len(values))
    for _ in range(_MOST_PASSES):
        if len(left) < 3:
            break
        # SMOTE finds its neighbours in the table's own units, unless the table was scaled for it.
        is_between = np.zeros(len(left), bool)
        for scale in (spreads, spreads.max()):
            found = nearest_of_all((values[left] / scale).astype(np.float32), min(_NEIGHBOURS, len(left) - 1))
            is_between |= _misses(values[left], step, found) <= _ON_THE_LINE
            if spreads.max() < 2 * spreads.min():
                break
        # A row that was made right beside its parent cannot be told from it, so the earlier of the two stays.
        offsets = (values[left[found.nearest[:, 0]]] - values[left]) / step
        is_beside = (np.mean(offsets**2, axis=1) <= _NEAR_THE_LINE) & (found.nearest[:, 0] < found.rows)
        is_gone = is_between | (is_beside & ~is_between[found.nearest[:, 0]])
        if not is_gone.any():
            break
        left = left[~is_gone]
    return np.bincount(left, minlength=len(values)) == 0


def _misses(values: np.ndarray, step: np.ndarray, found: Neighbours, grid: np.ndarray | None = None) -> np.ndarray:
    """By how much each row misses the best line between two of its neighbours: the mean square, in rounding steps.

    With a `grid`, only those lines count that are too long on it for a row to lie on them by chance.
    """
    misses = np.empty(len(found.rows))
    width = values.shape[1]
    for start in range(0, len(misses), 512):
        part = slice(start, start + 512)
        offsets = (values[found.nearest[part]] - values[found.rows[part], None]) / step
        products = offsets @ offsets.transpose(0, 2, 1)
        squares = np.einsum("ijj->ij", products)
        # Ends that differ from the row in one input alone, or by a few steps, make a line by chance.
        is_end = (np.count_nonzero(np.abs(offsets) > 1.5, axis=2) >= 2) & (squares > _NEAR_THE_LINE * width)
        one, other = squares[:, :, None], squares[:, None, :]
        is_line = (products < 0) & is_end[:, :, None] & is_end[:, None, :]
        if grid is not None:
            widths = np.log(np.maximum(np.abs(offsets) * (step / grid), 1))
            is_long = widths.sum(axis=2) - widths.max(axis=2) >= _LEAST_SURPRISE
            is_line &= is_long[:, :, None] | is_long[:, None, :]
        heights = (one * other - products**2) / np.where(is_line, one + other - 2 * products, 1)
        misses[part] = np.where(is_line, heights, np.inf).min(axis=(1, 2)) / (width - 1)
    return misses
