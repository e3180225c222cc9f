"""A fitted discriminant, linear or not, and Fisher's step. Plain NumPy, so that prediction needs no compiler.

`moments` stacks the covariance S_T of some features (K rows), the class means less the mean (C rows), and the mean.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from nldacli.models.interface import Sample
from nldacli.models.network.shape import Shape, row_blocks
from nldacli.models.steps import Calibration
from nldacli.models.terms import Line, Networks, Term, sum_of_terms
from nldacli.targets.interface import Values

RANK_TOLERANCE = 1e-11  # of the correlation matrix's eigenvalues
_LEAST_WITHIN = 1e-9  # of the total variance, where the classes are separated exactly


@dataclass(frozen=True)
class Discriminant:
    """The features h are the members' last hidden layers side by side; with no hidden layer, the inputs."""

    shape: Shape
    weights: np.ndarray  # (members, weights)
    vectors: np.ndarray  # V: y = h @ V
    class_means: np.ndarray  # of y
    slopes: np.ndarray  # h @ slopes + intercepts: log-odds or, before a calibration, estimates of the class indicators
    intercepts: np.ndarray

    @classmethod
    def gaussian(
        cls, shape: Shape, weights: np.ndarray, vectors: np.ndarray, moments: np.ndarray, priors: np.ndarray
    ) -> Self:
        """Posteriors of Gaussian classes with one covariance, which is diagonal along Fisher's vectors."""
        width = len(vectors)
        total, means = (vectors * (moments[:width] @ vectors)).sum(axis=0), moments[width:-1] @ vectors
        pull = means / np.maximum(total - priors @ means**2, _LEAST_WITHIN * total)
        slopes = vectors @ pull.T
        intercepts = np.log(priors) - (pull * means).sum(axis=1) / 2 - moments[-1] @ slopes
        return cls(shape, weights[None], vectors, means + moments[-1] @ vectors, slopes, intercepts)

    def scores(self, x: Values) -> Values:
        return sum_of_terms(self.intercepts, self.terms, x)

    def project(self, x: Values) -> Values:
        return sum_of_terms(np.zeros(self.vectors.shape[1]), [self._features_times(self.vectors)], x)

    @cached_property
    def terms(self) -> tuple[Term]:
        return (self._features_times(self.slopes),)

    def _features_times(self, slopes: np.ndarray) -> Term:
        if len(self.shape.widths) == 1:
            return Line(slopes)
        return Networks(np.array(np.split(slopes, len(self.weights))), self.shape, self.weights)


def moments_of(sample: Sample, features: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    rows, priors, shift = len(sample.x), sample.priors, features(sample.x[:1])[0]
    shares = np.full(rows, 1 / rows) if sample.weights is None else sample.weights / sample.weights.sum()
    second, sums = np.zeros((len(shift), len(shift))), np.zeros((len(priors), len(shift)))
    for part in row_blocks(rows):
        shifted = features(sample.x[part]) - shift
        weighted = shifted * shares[part, None]
        second += weighted.T @ shifted
        sums += (sample.target[part] == np.arange(len(priors))[:, None]) @ weighted
    mean = sums.sum(axis=0)
    return np.vstack([second - np.outer(mean, mean), sums / priors[:, None] - mean, mean + shift])


def fisher_step(moments: np.ndarray, priors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Up to C−1 solutions of S_B v = ρ S_T v, as unit columns, and their ρ. Constant and repeated features are idle."""
    width = moments.shape[1]
    variances = np.diag(moments[:width])
    scales = np.where(variances > 0, variances, np.inf) ** -0.5
    values, axes = np.linalg.eigh(moments[:width] * np.outer(scales, scales))
    kept = values > RANK_TOLERANCE
    whitening = scales[:, None] * axes[:, kept] / np.sqrt(values[kept])
    left, roots, right = np.linalg.svd(np.sqrt(priors)[:, None] * moments[width:-1] @ whitening, full_matrices=False)
    signs = np.where(left[0] > 0, -1, 1)  # the first class lies on the negative side
    vectors = (whitening @ right.T * signs)[:, : len(priors) - 1]
    return unit_columns(vectors), roots[: len(priors) - 1] ** 2


def unit_columns(vectors: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(vectors, axis=0)
    return vectors / np.where(lengths > 0, lengths, 1)


ARCHIVE: dict[str, type] = {"discriminant": Discriminant, "shape": Shape, "calibration": Calibration}
