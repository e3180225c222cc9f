"""The target on held-out rows: a model's residuals and losses, and sums in which a group counts once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtrit

from nldacli.data.dataset import Dataset

SMALLEST_PROBABILITY = 1e-6


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Outcome:
    values: np.ndarray  # (rows, classes) indicators, or (rows, outputs) in the target's units
    is_class: bool
    weights: np.ndarray  # with mean 1
    groups: np.ndarray | None  # numbered from 0

    @classmethod
    def of(cls, data: Dataset, rows: np.ndarray) -> Self:
        values = data.target[rows] if data.classes is None else np.eye(len(data.classes))[data.target[rows]]
        weights = np.ones(len(rows)) if data.weights is None else data.weights[rows] / data.weights[rows].mean()
        groups = None if data.cases.units is None else np.unique(data.cases.units[rows], return_inverse=True)[1]
        return cls(values, data.classes is not None, weights, groups)

    @cached_property
    def constant(self) -> np.ndarray:
        """The predictions of a model with no inputs."""
        return np.broadcast_to(np.average(self.values, axis=0, weights=self.weights), self.values.shape)

    @cached_property
    def null_loss(self) -> float:
        return float(np.average(self.losses(self.constant), weights=self.weights))

    @cached_property
    def tested(self) -> np.ndarray:
        """The columns of `values` to test: those that vary, and of two classes only one."""
        varying = np.flatnonzero(np.ptp(self.values, axis=0) > 0)
        return varying[:1] if self.is_class and len(varying) == 2 else varying

    @cached_property
    def units(self) -> float:
        """The number of rows, or of groups, allowing for unequal weights."""
        totals = self.by_group(self.weights)
        return float(totals.sum() ** 2 / (totals @ totals))

    def losses(self, predictions: np.ndarray) -> np.ndarray:
        """Log loss or squared error, for each row of predictions (..., rows, columns)."""
        if self.is_class:
            return -np.log(np.maximum(np.sum(predictions * self.values, axis=-1), SMALLEST_PROBABILITY))
        return np.mean((predictions - self.values) ** 2, axis=-1)

    def by_group(self, terms: np.ndarray) -> np.ndarray:
        """From (rows, ...) to (groups, ...), by summing."""
        return terms if self.groups is None else self._membership @ terms

    def design_effect(self, terms: np.ndarray) -> np.ndarray:
        """For each column of terms, how many times larger the variance of its sum is because the rows are grouped."""
        if self.groups is None:
            return np.ones(terms.shape[1])
        return np.maximum(1, np.sum(self.by_group(terms) ** 2, axis=0) / (np.sum(terms**2, axis=0) + 1e-300))

    def independent_rows(self, centred: np.ndarray) -> float:
        return len(centred) / float(self.design_effect(centred).mean())

    def interval(self, values: np.ndarray, inflation: float = 1.0) -> Interval:
        """The weighted mean of a figure of each row, with its 95 % interval. `inflation` multiplies the variance."""
        mean = float(self.weights @ values) / len(values)
        terms = self.by_group(self.weights * (values - mean)) / len(values)
        freedom = max(1, len(terms) - 1)
        reach = float(stdtrit(freedom, 0.975) * np.sqrt(inflation * (terms @ terms) * len(terms) / freedom))
        return Interval(mean, mean - reach, mean + reach)

    @cached_property
    def _membership(self) -> Any:
        rows = len(self.values)
        return csr_array((np.ones(rows), (self.groups, np.arange(rows))))
