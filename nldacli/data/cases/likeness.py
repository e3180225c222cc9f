"""How alike two rows are, in their targets and in their inputs, and which rows are nearest to one another."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from nldacli.data.dataset import Dataset

_ROWS_FOR_SCALES = 2000
_MOST_AXES = 128
_FEWEST_VALUES = 12  # a column with fewer is a grade or a count, in which rows coincide by chance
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
    """The inputs that are measurements, on scales that let each count alike in a distance."""

    columns: np.ndarray
    centres: np.ndarray
    scales: np.ndarray

    @classmethod
    def of(cls, data: Dataset, most: int = _MOST_AXES) -> Self:
        numbers = np.array([index for index, column in enumerate(data.columns) if column.categories is None], int)
        numbers = numbers[spread_over(len(numbers), 4 * most)]
        sample = data.inputs[np.ix_(spread_over(len(data.inputs), _ROWS_FOR_SCALES), numbers)]
        ordered, known = np.sort(sample, axis=0), np.count_nonzero(~np.isnan(sample), axis=0)
        low, middle, high = (ordered[known * share // 4, np.arange(len(numbers))] for share in (1, 2, 3))
        values = np.count_nonzero(np.diff(ordered, axis=0) > 0, axis=0) + 1
        is_measured = (values >= _FEWEST_VALUES) & (low < middle) & (middle < high) & (known > 0.7 * len(sample))
        kept = np.flatnonzero(is_measured)[spread_over(int(is_measured.sum()), most)]
        return cls(numbers[kept], middle[kept], (high - low)[kept])

    def points(self, inputs: np.ndarray) -> np.ndarray:
        """Long tails are drawn in, so that no one value decides a distance. A gap lies at the centre."""
        points = np.empty((len(inputs), len(self.columns)), np.float32)
        for start in range(0, len(inputs), 1024):
            block = (inputs[start : start + 1024].take(self.columns, axis=1) - self.centres) / self.scales
            block[np.isnan(block)] = 0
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


def nearest_to(points: np.ndarray, rows: np.ndarray, count: int) -> Neighbours:
    """By comparison with every point. There must be more than `count` points."""
    squares = np.einsum("ij,ij->i", points, points)
    nearest = np.empty((len(rows), count), np.int64)
    step = max(16, _DISTANCES_AT_ONCE // len(points))
    for start in range(0, len(rows), step):
        own = rows[start : start + step]
        keys = (-2 * points[own]) @ points.T
        keys += squares
        keys[np.arange(len(own)), own] = np.inf
        nearest[start : start + step] = _smallest(keys, count)
    return _in_order(points, rows, nearest)


def nearest_of_all(points: np.ndarray, count: int) -> Neighbours:
    """Of a large table, the nearest among the rows that share a leaf with each row in any of a few random trees."""
    rows = np.arange(len(points))
    if len(points) <= _EXACT_UP_TO:
        return nearest_to(points, rows, count)
    rng = np.random.default_rng(0)
    nearest, distances = np.zeros((len(rows), count), np.int64), np.full((len(rows), count), np.inf, np.float32)
    parts = [rows] * _TREES
    while parts:
        part = parts.pop()
        if len(part) > _LEAF_ROWS:
            one, other = points[rng.choice(part, 2)]
            parts += np.array_split(part[np.argpartition(points[part] @ (one - other), len(part) // 2)], 2)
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


def _in_order(points: np.ndarray, rows: np.ndarray, nearest: np.ndarray) -> Neighbours:
    """The distances are computed again from differences, since the small ones are lost in a sum of products."""
    own = points[rows]
    distances = np.column_stack([np.linalg.norm(points[column] - own, axis=1) for column in nearest.T])
    order = np.argsort(distances, axis=1, kind="stable")
    return Neighbours(rows, np.take_along_axis(nearest, order, axis=1), np.take_along_axis(distances, order, axis=1))
