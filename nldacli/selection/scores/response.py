"""The target on held-out rows: a model's losses, and the variances of sums in which a case counts once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.fft import dct
from scipy.sparse import csr_array
from scipy.special import ndtri, stdtr, stdtrit

from nldacli.data.dataset import Dataset
from nldacli.targets.follow_up import FollowUp

_SLOW_SHARE = 0.5  # of the cosines over a series' blocks, those that estimate a variance
_FEWEST_COSINES = 4
SMALLEST_PROBABILITY = 1e-6


@dataclass(frozen=True)
class CaseSums:
    """Terms are summed within each case, and the cases' sums are the evidence.

    Adjacent blocks of a series are still alike, which the plain variance of their sums would miss. It is then taken
    from their slowest cosines, if that is larger (Lazarus, Lewis, Stock and Watson's equal-weighted cosine estimator).
    """

    numbers: np.ndarray  # each row's case, from 0; in a series, in order of time
    is_series: bool

    @classmethod
    def of(cls, units: np.ndarray, is_series: bool) -> Self:
        return cls(np.unique(units, return_inverse=True)[1], is_series)

    @cached_property
    def count(self) -> int:
        return int(self.numbers.max()) + 1

    @property
    def freedom(self) -> int:
        """The degrees of freedom of `variance`."""
        spare = max(1, self.count - 1)
        return min(spare, max(_FEWEST_COSINES, int(np.ceil(_SLOW_SHARE * spare)))) if self.is_series else spare

    def totals(self, terms: np.ndarray) -> np.ndarray:
        """From (rows, ...) to (cases, ...)."""
        return self._membership @ terms

    def variance(self, terms: np.ndarray) -> np.ndarray:
        """Of the sum of each column of terms. One case shows no variance, so it is infinite."""
        totals = self.totals(terms)
        if self.count < 2:
            return np.full(totals.shape[1:], np.inf)
        variance = totals.var(axis=0, ddof=1)
        if self.is_series:
            slowest = dct(totals, axis=0, norm="ortho")[1 : self.freedom + 1]
            variance = np.maximum(variance, np.mean(slowest**2, axis=0))
        return self.count * variance

    def design_effect(self, terms: np.ndarray) -> np.ndarray:
        """For each column of terms, how many times larger that variance is than if the rows were independent."""
        return np.maximum(1, self.variance(terms) / np.maximum(np.sum(terms**2, axis=0), 1e-100))

    def corrected(self, z: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """From the z that independent rows would give each column's sum, to the z of its Student's t over the cases."""
        t = np.abs(z) / np.sqrt(self.design_effect(terms))
        return np.sign(z) * np.minimum(t, -ndtri(stdtr(self.freedom, -t)))

    @cached_property
    def _membership(self) -> Any:
        rows = len(self.numbers)
        return csr_array((np.ones(rows), (self.numbers, np.arange(rows))))


class MeanInterval(NamedTuple):
    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Response:
    values: np.ndarray  # (rows, classes) indicators, or (rows, outputs) in the target's units
    is_class: bool
    weights: np.ndarray  # with mean 1
    cases: CaseSums | None  # None where each row is a case

    @staticmethod
    def of(data: Dataset, rows: np.ndarray) -> "Response":
        weights = np.ones(len(rows)) if data.weights is None else data.weights[rows] / data.weights[rows].mean()
        units = data.cases.units
        cases = None if units is None else CaseSums.of(units[rows], data.cases.blocks is not None)
        if horizons := data.outcome.horizons:
            follow_up = FollowUp.of(data.target[rows], weights)
            happened, trust = follow_up.known_at(horizons)
            return CensoredResponse(happened * trust, False, weights, cases, follow_up, trust)
        return Response(data.outcome.as_numbers(data.target[rows]), data.outcome.has_classes, weights, cases)

    @property
    def groups(self) -> np.ndarray | None:
        return None if self.cases is None else self.cases.numbers

    @cached_property
    def constant(self) -> np.ndarray:
        """The predictions of a model with no inputs."""
        return np.broadcast_to(np.average(self.values, axis=0, weights=self.weights), self.values.shape)

    @cached_property
    def null_loss(self) -> float:
        return float(np.average(self.losses(self.constant), weights=self.weights))

    @cached_property
    def tested_columns(self) -> np.ndarray:
        """The columns of `values` to test: those that vary, and of two classes only one."""
        varying = np.flatnonzero(np.ptp(self.values, axis=0) > 0)
        return varying[:1] if self.is_class and len(varying) == 2 else varying

    @cached_property
    def units(self) -> float:
        """The number of cases, allowing for unequal weights."""
        totals = self.weights if self.cases is None else self.cases.totals(self.weights)
        return float(totals.sum() ** 2 / (totals @ totals))

    def residuals(self, predictions: np.ndarray) -> np.ndarray:
        """(rows, columns). Each has mean 0 if the predictions are right."""
        return self.values - predictions

    def losses(self, predictions: np.ndarray) -> np.ndarray:
        """Log loss or squared error, for each row of predictions (..., rows, columns)."""
        if self.is_class:
            return -np.log(np.maximum(np.sum(predictions * self.values, axis=-1), SMALLEST_PROBABILITY))
        return np.mean((predictions - self.values) ** 2, axis=-1)

    def independent_rows(self, centred: np.ndarray) -> float:
        """How many independent rows would say as much about these columns as all the rows do."""
        if self.cases is None:
            return len(centred)
        return max(self.units, len(centred) / float(self.cases.design_effect(centred).mean()))

    def interval(self, values: np.ndarray, inflation: float = 1.0) -> MeanInterval:
        """The weighted mean of a figure of each row, with its 95 % interval. `inflation` multiplies the variance."""
        mean = float(self.weights @ values) / len(values)
        terms = self.weights * (values - mean) / len(values)
        if self.cases is None:
            freedom = max(1, len(terms) - 1)
            variance = (terms @ terms) * len(terms) / freedom
        else:
            freedom, variance = self.cases.freedom, self.cases.variance(terms)
        reach = float(stdtrit(freedom, 0.975) * np.sqrt(inflation * variance))
        return MeanInterval(mean, mean - reach, mean + reach)


@dataclass(frozen=True)
class CensoredResponse(Response):
    """A time to an event. Predictions are risks at horizons, and `values` the outcomes there, weighted for censoring.

    The tests use martingale residuals. Their mean is 0 even where an input says who is censored, as the year of entry
    does, and that of `values` less the risks is not.
    """

    follow_up: FollowUp
    censoring_weights: np.ndarray  # (rows, horizons)

    @cached_property
    def tested_columns(self) -> np.ndarray:
        return np.arange(int(self.follow_up.has_event.any()))

    def expected_events(self, predictions: np.ndarray) -> np.ndarray:
        """(rows,) within each row's own follow-up."""
        risks = predictions[:, -1].clip(SMALLEST_PROBABILITY, 1 - SMALLEST_PROBABILITY)
        return self.follow_up.expected_events(-np.log1p(-risks))

    def residuals(self, predictions: np.ndarray) -> np.ndarray:
        return (self.follow_up.has_event - self.expected_events(predictions))[:, None]

    def losses(self, predictions: np.ndarray) -> np.ndarray:
        """The Brier score."""
        return np.mean(self.censoring_weights * predictions**2 + self.values * (1 - 2 * predictions), axis=-1)
