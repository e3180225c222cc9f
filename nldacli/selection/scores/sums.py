"""The variance of a sum over rows, and the law of its statistic, where several rows are one case."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.fft import dct
from scipy.sparse import csr_array
from scipy.special import ndtri, stdtr

_SLOW_SHARE = 0.5  # of the cosines over a series' blocks, those that estimate a variance
_FEWEST_COSINES = 4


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
