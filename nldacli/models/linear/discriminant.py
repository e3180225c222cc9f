"""A fitted discriminant, linear or not, and Fisher's step. Plain NumPy, so that prediction needs no compiler.

`moments` stacks the covariance S_T of some features (K rows), the class means less the mean (C rows), and the mean.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from nldacli.models.calibration import Calibration
from nldacli.models.interface import Sample
from nldacli.models.network.shape import Shape, row_blocks

RANK_TOLERANCE = 1e-11  # of the correlation matrix's eigenvalues
_LEAST_WITHIN = 1e-9  # of the total variance, where the classes are separated exactly


@dataclass(frozen=True)
class Discriminant:
    """The features h are the members' last hidden layers side by side; with no hidden layer, the inputs."""

    shape: Shape
    weights: np.ndarray  # (members, weights)
    vectors: np.ndarray  # V: y = h @ V
    class_means: np.ndarray  # of y
    slopes: np.ndarray  # h @ slopes + intercepts: log-odds or, with a calibration, estimates of the class indicators
    intercepts: np.ndarray
    calibration: Calibration | None = None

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

    def project(self, x: np.ndarray) -> np.ndarray:
        return self._by_blocks(x, self.vectors.shape[1], lambda h: h @ self.vectors)

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        head = softmax if self.calibration is None else self.calibration.probabilities
        return self._by_blocks(x, len(self.intercepts), lambda h: head(h @ self.slopes + self.intercepts))

    def nearest_mean(self, x: np.ndarray) -> np.ndarray:
        return nearest_mean(self.project(x), self.class_means)

    def _by_blocks(self, x: np.ndarray, columns: int, read: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        result = np.empty((len(x), columns))
        for rows in row_blocks(len(x)):
            result[rows] = read(self.shape.side_by_side(self.weights, x[rows]))
        return result


def nearest_mean(points: np.ndarray, class_means: np.ndarray) -> np.ndarray:
    centre = class_means.mean(axis=0)
    means = class_means - centre
    return np.argmax((points - centre) @ means.T - (means**2).sum(axis=1) / 2, axis=1)


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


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
