"""Canonical discriminant analysis: the axes that part the classes best, and how well they do so on other rows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from nldacli.evidence.intervals import Difference, difference, t_quantile
from nldacli.evidence.sampling import Sampled, number_in_effect
from nldacli.models.linear.discriminant import RANK_TOLERANCE, fisher_step

_LEAST_WITHIN = 1e-9  # of the total variance; with less, the classes are separated exactly
_FEWEST_ROWS_A_CLASS = 10  # for Wilks's test
_MOST_DRIFT = 0.2  # of the statistic's standard deviation, which raises a level of 5 % to between 6 and 7 %


@dataclass(frozen=True)
class ClassPoints:
    """Rows of known classes, on some axes."""

    values: np.ndarray  # (rows, axes)
    labels: np.ndarray
    weights: np.ndarray
    classes: int

    @cached_property
    def shares(self) -> np.ndarray:
        """Of each row, in the whole weight."""
        return self.weights / self.weights.sum()

    @cached_property
    def priors(self) -> np.ndarray:
        return np.bincount(self.labels, self.shares, self.classes)

    @cached_property
    def mean(self) -> np.ndarray:
        return self.shares @ self.values

    @cached_property
    def centroids(self) -> np.ndarray:
        """(classes, axes). A class without rows lies at the mean."""
        sums = np.zeros((self.classes, self.values.shape[1]))
        np.add.at(sums, self.labels, (self.values - self.mean) * self.shares[:, None])
        return self.mean + sums / np.where(self.priors > 0, self.priors, 1)[:, None]

    @cached_property
    def residuals(self) -> np.ndarray:
        return self.values - self.centroids[self.labels]

    @cached_property
    def within_sd(self) -> np.ndarray:
        """Pooled over the classes, with a degree of freedom fewer for each. NaN where no class varies."""
        within, total = self.shares @ self.residuals**2, self.shares @ (self.values - self.mean) ** 2
        degrees = max(len(self.labels) - np.count_nonzero(self.priors), 1)
        return np.sqrt(np.where(within > _LEAST_WITHIN * total, within, np.nan) * len(self.labels) / degrees)

    def on(self, values: np.ndarray) -> Self:
        """The same rows, on other axes."""
        return replace(self, values=values)


class CanonicalAxes(NamedTuple):
    """Each axis has unit total variance on the rows that it was found on."""

    origin: np.ndarray
    vectors: np.ndarray
    correlations: np.ndarray

    @classmethod
    def of(cls, points: ClassPoints) -> Self:
        centred = points.values - points.mean
        total = (centred * points.shares[:, None]).T @ centred
        vectors, ratios = fisher_step(np.vstack([total, points.centroids - points.mean, points.mean]), points.priors)
        vectors = vectors / np.sqrt((vectors * (total @ vectors)).sum(axis=0))
        return cls(points.mean, vectors, np.sqrt(ratios.clip(0, 1)))

    def project(self, points: ClassPoints) -> ClassPoints:
        return points.on((points.values - self.origin) @ self.vectors)


def axis_figures(correlations: np.ndarray) -> dict[str, np.ndarray]:
    """What follows from the canonical correlations. An axis with a negative one parts nothing."""
    between = correlations.clip(0) ** 2
    within = np.maximum(1 - between, _LEAST_WITHIN)
    eigenvalues, is_exact = between / within, within <= _LEAST_WITHIN
    return {
        "eigenvalue": np.where(is_exact, np.inf, eigenvalues),
        "share": eigenvalues / (eigenvalues.sum() or np.nan),
        "canonical_correlation": correlations,
        "wilks_lambda": np.cumprod(np.where(is_exact, 0, within)[::-1])[::-1],
    }


def held_out_correlations(
    points: ClassPoints, expected: np.ndarray, groups: np.ndarray | None, mutual: float
) -> list[Difference]:
    """For each axis, the correlation of the rows with `expected`: the training centroid of each one's class.

    On training rows this is the canonical correlation. Both sides are fixed before a held-out row is seen, so an axis
    that has learnt noise gets 0 on average, whereas the ratio of variances between and within classes never does.
    The p-value is one-sided.
    """
    cases = np.arange(len(expected)) if groups is None else groups
    found = []
    for pair in zip(points.values.T, expected.T, strict=True):
        if min(map(np.ptp, pair)) == 0:
            found.append(Difference(0.0, math.nan, math.nan, math.nan))
            continue
        actual, foretold = (_standardised(values, points.shares) for values in pair)
        correlation = float(np.clip(points.shares @ (actual * foretold), _LEAST_WITHIN / 4 - 1, 1 - _LEAST_WITHIN / 4))
        influences = points.shares * (actual * foretold - correlation * (actual**2 + foretold**2) / 2)
        # An axis that parts a rare class from the rest rests on the few cases of that class.
        units = number_in_effect(np.bincount(cases, points.shares * foretold**2))
        figure = Sampled(math.atanh(correlation), influences / (1 - correlation**2), units, len(cases), groups)
        _, low, high, p_value = difference(figure, replace(figure, value=0.0, influences=np.zeros(1)), mutual)
        one_sided = p_value / 2 if correlation > 0 else 1 - p_value / 2
        found.append(Difference(correlation, math.tanh(low), math.tanh(high), one_sided))
    return found


def _standardised(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    centred = values - shares @ values
    return centred / np.sqrt(shares @ centred**2)


def centroid_margins(points: ClassPoints, groups: np.ndarray | None) -> np.ndarray:
    """(classes, axes): half the width of each centroid's 95 % interval. NaN for a class of one case or none."""

    margins = np.full(points.centroids.shape, np.nan)
    for label in np.flatnonzero(points.priors):
        rows = np.flatnonzero(points.labels == label)
        cases = np.unique(rows if groups is None else groups[rows], return_inverse=True)[1]
        shares = points.shares[rows] / points.priors[label]
        if cases.max() > 0:
            units = max(number_in_effect(np.bincount(cases, shares)), 2)
            errors = [np.linalg.norm(np.bincount(cases, shares * axis)) for axis in points.residuals[rows].T]
            margins[label] = t_quantile(units - 1) * np.sqrt(units / (units - 1)) * np.array(errors)
    return margins


def matching_turn(own: np.ndarray, wanted: np.ndarray, priors: np.ndarray, free: int) -> np.ndarray:
    """The orthogonal matrix that best lays a fold's training centroids on the wanted ones.

    Only the first `free` axes are mixed, and the others at most reversed. The wanted centroids have seen the fold's
    held-out rows, so among axes of mere noise a free turn would seek out where those rows happen to differ.
    """
    agreement = (own * priors[:, None]).T @ wanted
    turn = np.diag(np.where(np.diag(agreement) < 0, -1.0, 1.0))
    if free > 1:
        left, _, right = np.linalg.svd(agreement[:free, :free])
        turn[:free, :free] = left @ right
    return turn


def wilks_tests(inputs: ClassPoints, lambdas: Sequence[float], row_count: int) -> list[dict[str, float]]:
    """Bartlett's χ² and Rao's F for each axis and those after it, for a linear discriminant of independent rows.

    `inputs` may be a sample of the `row_count` rows. A test is empty where it would not hold its level.
    """
    from scipy.special import fdtrc

    if np.bincount(inputs.labels, minlength=inputs.classes).min() < _FEWEST_ROWS_A_CLASS or min(lambdas) == 0:
        return []
    whitened = _whitened(inputs)
    rank, contrasts, tests = whitened.values.shape[1], inputs.classes - 1, []
    size = row_count - 1.5 - (rank + contrasts) / 2
    for axis, (value, drift) in enumerate(zip(lambdas, _drifts(whitened), strict=False)):
        across, down = rank - axis, contrasts - axis
        df1 = across * down
        root = math.sqrt((df1**2 - 4) / (across**2 + down**2 - 5)) if df1 > 2 else 1.0
        df2 = size * root - df1 / 2 + 1
        f = (value ** (-1 / root) - 1) * df2 / df1
        test = {"chi_square": -size * math.log(value), "f": f, "df1": df1, "df2": df2}
        tests.append(test | {"p_value": float(fdtrc(df1, df2, f))} if drift <= _MOST_DRIFT else {})
    return tests


def _whitened(points: ClassPoints) -> ClassPoints:
    """About the mean, on axes along which the pooled covariance within the classes is the identity."""
    scales = np.nan_to_num(1 / points.within_sd)
    residuals = points.residuals * scales
    variances, directions = np.linalg.eigh((residuals * points.shares[:, None]).T @ residuals)
    is_kept = variances > RANK_TOLERANCE
    return points.on((points.values - points.mean) * scales @ directions[:, is_kept] / np.sqrt(variances[is_kept]))


def _drifts(whitened: ClassPoints) -> Iterator[float]:
    """For each axis, how far unequal covariances raise the critical value of its test, in standard deviations.

    If the means do not differ beyond the earlier axes, the statistic is a quadratic form in their errors. With P the
    projection on the remaining contrasts of the classes, and S_c their covariances in the remaining directions, its
    mean is Σ P_cc tr(S_c) and its variance 2 Σ P_cd² tr(S_c S_d). The test takes them to be df and 2 df.
    """
    count, rank, roots = whitened.classes, whitened.values.shape[1], np.sqrt(whitened.priors)
    patterns, _, directions = np.linalg.svd(roots[:, None] * whitened.centroids)
    residuals, sizes = whitened.residuals @ directions.T, np.bincount(whitened.labels)
    unbiasing = sizes / (sizes - 1) * (1 - count / len(residuals))
    by_class = (residuals[whitened.labels == label] for label in range(count))
    covariances = np.array([own.T @ own / len(own) for own in by_class]) * unbiasing[:, None, None]
    for axis in range(min(rank, count - 1)):
        used, rest = np.column_stack([roots, patterns[:, :axis]]), covariances[:, axis:, axis:]
        projection, traces = np.eye(count) - used @ used.T, np.trace(rest, axis1=1, axis2=2)
        # Even equal covariances differ in a sample, by this much.
        noise = (rank - axis) * (rank - axis + 1) * (np.diag(1 / sizes) - 1 / len(residuals))
        products = rest.reshape(count, -1) @ rest.reshape(count, -1).T - noise
        df = (rank - axis) * (count - 1 - axis)
        widening = math.sqrt(max((projection**2 * products).sum() / df, 1))
        yield (np.diag(projection) @ traces - df) / math.sqrt(2 * df) + 2 * (widening - 1)
