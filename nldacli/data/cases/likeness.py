"""How alike two rows are, in their targets and in their inputs, and which rows are nearest to one another."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from nldacli.data.dataset import Dataset

_ROWS_FOR_SCALES = 2000
_MOST_AXES = 128
FEWEST_VALUES = 12  # a column with fewer is a grade or a count, in which rows coincide by chance
_FEWEST_GRADES = 12  # but in so many such columns together they do not
_GAP_COST = 0.02  # a squared difference; that of any two rows in one axis is about 0.25
_DISTANCES_AT_ONCE = 1 << 21
_EXACT_UP_TO = 12_000  # rows; the search among more is approximate, so that its time grows as N log N
_LEAF_ROWS = 512
_TREES = 4


@dataclass(frozen=True)
class ComparedTarget:
    """The target of each row: a class, or the rank of a quantity between 0 and 1."""

    values: np.ndarray
    is_class: bool

    @classmethod
    def of(cls, target: np.ndarray) -> Self:
        if target.ndim == 1:
            return cls(target, True)
        return cls(np.searchsorted(np.sort(target[:, 0]), target[:, 0]) / len(target), False)

    def of_rows(self, rows: np.ndarray) -> "ComparedTarget":
        return ComparedTarget(self.values[rows], self.is_class)

    @property
    def usual_difference(self) -> float:
        """The mean difference between two rows taken at random."""
        if self.is_class:
            shares = np.bincount(self.values) / len(self.values)
            return max(float(1 - shares @ shares), 1e-12)
        below = (np.arange(len(self.values)) + 0.5) / len(self.values)
        return max(float(2 * np.mean(np.sort(self.values) * (2 * below - 1))), 1e-12)

    def differences(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        ones, others = self.values[first], self.values[second]
        return (ones != others).astype(np.float32) if self.is_class else np.abs(ones - others)

    def likeness(self, first: np.ndarray, second: np.ndarray) -> float:
        """1 if the rows of each pair have one target, and 0 if they differ as much as any two rows."""
        return 1 - float(self.differences(first, second).mean()) / self.usual_difference if first.size else 0.0


@dataclass(frozen=True)
class Axes:
    """The inputs that tell rows apart, on scales that let each count alike in a distance."""

    columns: np.ndarray
    centres: np.ndarray
    scales: np.ndarray

    @classmethod
    def of(cls, data: Dataset, most: int = _MOST_AXES) -> Self:
        """Measurements or, in a table such as a questionnaire or genotypes, also its many grades and categories."""
        columns = spread_over(len(data.columns), 4 * most)
        sample = data.inputs[np.ix_(spread_over(len(data.inputs), _ROWS_FOR_SCALES), columns)]
        ordered, known = np.sort(sample, axis=0), np.count_nonzero(~np.isnan(sample), axis=0)
        least, low, middle, high, greatest = (
            ordered[(known * share).astype(int), np.arange(len(columns))] for share in (0.1, 0.25, 0.5, 0.75, 0.9)
        )
        values = np.count_nonzero(np.diff(ordered, axis=0) > 0, axis=0) + 1
        is_number = np.array([data.columns[index].categories is None for index in columns])
        is_filled = known > 0.5 * len(sample)
        is_measured = is_filled & is_number & (values >= FEWEST_VALUES) & (low < middle) & (middle < high)
        is_grade = is_filled & (values < FEWEST_VALUES) & (least < greatest)
        is_grade &= is_grade.sum() >= max(_FEWEST_GRADES, 2 * is_measured.sum())
        kept = np.flatnonzero(is_measured | is_grade)
        kept = kept[spread_over(len(kept), most)]
        return cls(columns[kept], middle[kept], np.where(is_measured, high - low, 0.6 * (greatest - least))[kept])

    def points(self, inputs: np.ndarray) -> np.ndarray:
        """Long tails are drawn in, so that no one value decides a distance. A gap stays one."""
        points = np.empty((len(inputs), len(self.columns)), np.float32)
        for start in range(0, len(inputs), 1024):
            block = (inputs[start : start + 1024].take(self.columns, axis=1) - self.centres) / self.scales
            points[start : start + 1024] = np.arcsinh(block.clip(-1e30, 1e30).astype(np.float32) / 2)
        return points


def spread_over(count: int, most: int) -> np.ndarray:
    """At most `most` of the numbers below `count`, in order, and the same ones every time."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


class Neighbours(NamedTuple):
    """For each of some rows, its nearest other rows, the nearest first."""

    rows: np.ndarray
    nearest: np.ndarray  # (rows, count)
    distances: np.ndarray


class _GappyPoints(NamedTuple):
    """Two rows are compared where both are known. A replicate seldom has the same gaps."""

    filled: np.ndarray
    squares: np.ndarray
    known: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray) -> "_GappyPoints":
        filled = np.nan_to_num(points)
        return cls(filled, filled**2, (~np.isnan(points)).astype(np.float32))

    def squared_distances(self, rows: np.ndarray) -> np.ndarray:
        filled, squares, known = self
        sums = squares[rows] @ known.T + known[rows] @ squares.T - 2 * filled[rows] @ filled.T
        return _over_all_axes(sums, known[rows] @ known.T, known.shape[1])


def _over_all_axes(sums: np.ndarray, shared: np.ndarray, axes: int) -> np.ndarray:
    """From the squared differences in the `shared` axes. A few axes agree by chance, so each gap costs a little."""
    return (sums + _GAP_COST * (axes - shared)) * axes / np.maximum(shared, 0.5)


def nearest_to(points: np.ndarray, rows: np.ndarray, count: int, barred: np.ndarray | None = None) -> Neighbours:
    """By comparison with every point that is not `barred`. There must be more than `count` of them."""
    squares = np.einsum("ij,ij->i", points, points)
    gappy = _GappyPoints.of(points) if np.isnan(squares).any() else None
    nearest = np.empty((len(rows), count), np.int64)
    step = max(16, _DISTANCES_AT_ONCE // len(points))
    for start in range(0, len(rows), step):
        own = rows[start : start + step]
        if gappy is None:
            keys = (-2 * points[own]) @ points.T
            keys += squares
        else:
            keys = gappy.squared_distances(own)
        keys[np.arange(len(own)), own] = np.inf
        if barred is not None:
            keys[:, barred] = np.inf
        nearest[start : start + step] = _smallest(keys, count)
    return _in_order(points, rows, nearest)


def nearest_of_all(points: np.ndarray, count: int) -> Neighbours:
    """Of a large table, the nearest among the rows that share a leaf with each row in any of a few random trees."""
    rows = np.arange(len(points))
    if len(points) <= _EXACT_UP_TO:
        return nearest_to(points, rows, count)
    rng = np.random.default_rng(0)
    nearest, distances = np.zeros((len(rows), count), np.int64), np.full((len(rows), count), np.inf, np.float32)
    parts, filled = [rows] * _TREES, np.nan_to_num(points)
    while parts:
        part = parts.pop()
        if len(part) > _LEAF_ROWS:
            one, other = filled[rng.choice(part, 2)]
            parts += np.array_split(part[np.argpartition(filled[part] @ (one - other), len(part) // 2)], 2)
            continue
        found = nearest_to(points[part], np.arange(len(part)), count)
        is_known = (part[found.nearest][:, :, None] == nearest[part][:, None, :]).any(axis=2)
        both = np.hstack([distances[part], np.where(is_known, np.inf, found.distances)])
        best = np.argsort(both, axis=1)[:, :count]
        nearest[part] = np.take_along_axis(np.hstack([nearest[part], part[found.nearest]]), best, axis=1)
        distances[part] = np.take_along_axis(both, best, axis=1)
    return Neighbours(rows, nearest, distances)


def _smallest(keys: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` smallest keys of each row."""
    if keys.shape[1] < 2 * _EXACT_UP_TO:
        return np.argpartition(keys, count - 1, axis=1)[:, :count]
    # A bound from the first keys leaves few candidates, and a comparison is much faster than a partition.
    bounds = np.partition(keys[:, :_EXACT_UP_TO], count - 1, axis=1)[:, count - 1]
    candidates = (np.flatnonzero(row <= bound) for row, bound in zip(keys, bounds, strict=True))
    return np.array(
        [few[np.argpartition(row[few], count - 1)[:count]] for row, few in zip(keys, candidates, strict=True)]
    )


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Between each row and its partner."""
    squares = (first - second) ** 2
    shared = np.count_nonzero(~np.isnan(squares), axis=1).astype(np.float32)
    return _over_all_axes(np.nansum(squares, axis=1), shared, squares.shape[1])


def _in_order(points: np.ndarray, rows: np.ndarray, nearest: np.ndarray) -> Neighbours:
    """The distances are computed again from differences, since the small ones are lost in a sum of products."""
    own = points[rows]
    distances = np.column_stack([np.sqrt(squared_distances(points[column], own)) for column in nearest.T])
    order = np.argsort(distances, axis=1, kind="stable")
    return Neighbours(rows, np.take_along_axis(nearest, order, axis=1), np.take_along_axis(distances, order, axis=1))
