"""A fitted committee of parts, whose log-odds add up. Plain NumPy, so that prediction needs no compiler."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from nldacli.models.linear.discriminant import nearest_mean, softmax
from nldacli.models.network.shape import Shape, row_blocks

_VALUES_AT_ONCE = 2**17


@dataclass(frozen=True)
class Ramps:
    """Terms that are each a product of ramps. Ramp r is clip((x[columns[r]] − starts[r]) / lengths[r], 0, 1)."""

    columns: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray  # negative for a falling ramp
    factors: np.ndarray  # (terms, most factors): the ramps of each term, filled up with len(columns), which means 1

    def terms(self, x: np.ndarray) -> np.ndarray:
        """(terms, rows)."""
        table = np.ones((len(self.columns) + 1, len(x)))
        ramps = np.subtract(np.ascontiguousarray(x.T)[self.columns], self.starts[:, None], out=table[:-1])
        ramps *= 1 / self.lengths[:, None]
        np.clip(ramps, 0, 1, out=ramps)
        terms = table[self.factors[:, 0]]
        for factor in self.factors.T[1:]:
            terms *= table[factor]
        return terms

    def keeping(self, terms: np.ndarray) -> "Ramps":
        used, factors = np.unique(np.append(self.factors[terms], len(self.columns)), return_inverse=True)
        used = used[:-1]
        return Ramps(
            self.columns[used], self.starts[used], self.lengths[used], factors[:-1].reshape(-1, self.factors.shape[1])
        )


@dataclass(frozen=True)
class RampSum:
    ramps: Ramps
    slopes: np.ndarray  # (terms, classes)

    def log_odds(self, x: np.ndarray) -> np.ndarray:
        blocks = row_blocks(len(x), max(64, _VALUES_AT_ONCE // (1 + len(self.ramps.columns))))
        return np.vstack([self.ramps.terms(x[rows]).T @ self.slopes for rows in blocks])


@dataclass(frozen=True)
class BumpSum:
    """Bump b is exp(−precision · ‖x − centres[b]‖²)."""

    centres: np.ndarray
    precision: float
    slopes: np.ndarray  # (bumps, classes)

    def values(self, x: np.ndarray) -> np.ndarray:
        distances = (x**2).sum(axis=1)[:, None] + (self.centres**2).sum(axis=1) - 2 * x @ self.centres.T
        return np.exp(-self.precision * distances)

    def log_odds(self, x: np.ndarray) -> np.ndarray:
        return self.values(x) @ self.slopes


@dataclass(frozen=True)
class NetworkSum:
    shape: Shape
    weights: np.ndarray
    slopes: np.ndarray  # (units of the last hidden layer, classes)

    def log_odds(self, x: np.ndarray) -> np.ndarray:
        return self.shape.hidden(self.weights, x) @ self.slopes


@dataclass(frozen=True)
class Blend:
    """p = softmax(intercepts + x @ slopes + the sums of ramps + the bumps + the networks)."""

    intercepts: np.ndarray  # (classes,)
    slopes: np.ndarray | None = None  # (inputs, classes)
    ramp_sums: tuple[RampSum, ...] = ()
    bumps: BumpSum | None = None
    networks: tuple[NetworkSum, ...] = ()
    vectors: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # Fisher's, for the log-odds
    class_means: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # of the projection

    @classmethod
    def weighted_sum(cls, members: Sequence[tuple[float, "Blend"]]) -> Self:
        """Members that share their ramps are merged, and unused terms are dropped. All share their bumps' centres."""
        slopes = [weight * member.slopes for weight, member in members if member.slopes is not None]
        merged: dict[int, RampSum] = {}
        for weight, member in members:
            for part in member.ramp_sums:
                earlier = merged[id(part.ramps)].slopes if id(part.ramps) in merged else 0.0
                merged[id(part.ramps)] = RampSum(part.ramps, earlier + weight * part.slopes)
        bumps = [(weight, member.bumps) for weight, member in members if member.bumps is not None]
        bump_slopes = np.sum([weight * part.slopes for weight, part in bumps], axis=0)
        used = [(part, np.flatnonzero(part.slopes.any(axis=1))) for part in merged.values()]
        return cls(
            np.sum([weight * member.intercepts for weight, member in members], axis=0),
            np.sum(slopes, axis=0) if slopes else None,
            tuple(RampSum(part.ramps.keeping(terms), part.slopes[terms]) for part, terms in used if len(terms)),
            replace(bumps[0][1], slopes=bump_slopes) if bumps else None,
            tuple(replace(part, slopes=weight * part.slopes) for weight, member in members for part in member.networks),
        )

    def log_odds(self, x: np.ndarray) -> np.ndarray:
        """(rows, classes), up to a constant for each row."""
        total = np.tile(self.intercepts, (len(x), 1))
        parts: list[RampSum | BumpSum | NetworkSum] = [*self.ramp_sums, *self.networks]
        if self.bumps is not None:
            parts.append(self.bumps)
        for rows in row_blocks(len(x)):
            if self.slopes is not None:
                total[rows] += x[rows] @ self.slopes
            for part in parts:
                total[rows] += part.log_odds(x[rows])
        return total

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        return softmax(self.log_odds(x))

    def project(self, x: np.ndarray) -> np.ndarray:
        return self.log_odds(x) @ self.vectors

    def nearest_mean(self, x: np.ndarray) -> np.ndarray:
        return nearest_mean(self.project(x), self.class_means)


ARCHIVE: dict[str, type] = {
    "blend": Blend,
    "ramps": Ramps,
    "ramp-sum": RampSum,
    "bump-sum": BumpSum,
    "network-sum": NetworkSum,
}
