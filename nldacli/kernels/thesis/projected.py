"""The thesis's criteria with the projection V held fixed. `moments` is as in `criteria`."""

import math

import numpy as np

from nldacli.kernels.compiling import kernel
from nldacli.kernels.criteria import J1, J2, VARIANCE_FLOOR
from nldacli.kernels.small import cholesky, log_determinant, product, scaled, solve, trace, transposed


@kernel
def projected_scatter(
    moments: np.ndarray, priors: np.ndarray, vectors: np.ndarray, ridge: float
) -> tuple[np.ndarray, np.ndarray]:
    """T = Vᵀ(S_T + ridge·Id)V and B = VᵀS_B V."""
    width, outputs = vectors.shape
    spread = product(moments[:width], vectors)
    means = product(moments[width:-1], vectors)
    weighted_means = transposed(means)
    for output in range(outputs):
        for unit in range(width):
            spread[unit, output] += (ridge + VARIANCE_FLOOR) * vectors[unit, output]
        for label in range(len(priors)):
            weighted_means[output, label] *= priors[label]
    return product(transposed(vectors), spread), product(weighted_means, means)


@kernel
def criterion_slopes(
    total: np.ndarray, between: np.ndarray, ratios: np.ndarray, criterion: int
) -> tuple[float, np.ndarray, np.ndarray]:
    """J, P = ∂J/∂T and Q = −∂J/∂B. `ratios` is the diagonal of Λ, which only J2 reads."""
    identity = np.zeros(total.shape)
    for i in range(len(total)):
        identity[i, i] = 1.0
    if criterion == J2:
        size = trace(between)
        by_total = scaled(identity, 1 / size, total)
        for i in range(len(total)):
            by_total[i, i] *= ratios[i]
        value = trace(product(by_total, total))
        return value, by_total, scaled(identity, value / size, total)
    total_factor = cholesky(total, 0.0)
    inverse = solve(total_factor, identity)
    if criterion == J1:
        between_factor = cholesky(between, 0.0)
        value = math.exp(log_determinant(total_factor) - log_determinant(between_factor))
        return value, scaled(inverse, value, total), scaled(solve(between_factor, identity), value, total)
    explained = product(inverse, between)
    value = 1 / trace(explained)
    return value, scaled(product(explained, inverse), value**2, total), scaled(inverse, value**2, total)


@kernel
def backward_terms(
    moments: np.ndarray, vectors: np.ndarray, by_total: np.ndarray, by_between: np.ndarray, like: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`readout`, `aims` and `back` for the row delta 2P(y − ȳ) − 2Q(ȳ_class − ȳ), in the precision of `like`."""
    width = len(vectors)
    pull = product(vectors, by_total)
    aims = product(moments[width:-1], product(vectors, by_between))
    centre = product(moments[-1:], pull)
    for label in range(len(aims)):
        for output in range(aims.shape[1]):
            aims[label, output] += centre[0, output]
    return scaled(transposed(pull), 1.0, like), scaled(aims, 1.0, like), scaled(vectors, 2.0, like)


@kernel
def fisher_vectors(moments: np.ndarray, priors: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """The C−1 leading solutions of S_B v = ρ(S_T + ridge·Id)v: unit-length vectors as columns, and their ρ.

    With S_B = RᵀR they are S_T⁻¹Rᵀ times the eigenvectors of R S_T⁻¹Rᵀ, which is only C × C.
    """
    width, classes = moments.shape[1], len(priors)
    root = scaled(moments[width:-1], 1.0, moments)
    for label in range(classes):
        for unit in range(width):
            root[label, unit] *= math.sqrt(priors[label])
    regression = solve(cholesky(moments[:width], ridge + VARIANCE_FLOOR), transposed(root))
    explained = product(root, regression)
    vectors, ratios = np.full((width, classes - 1), np.nan), np.full(classes - 1, np.nan)
    if not math.isfinite(trace(explained)):
        return vectors, ratios
    values, rotation = np.linalg.eigh(explained)
    directions = product(regression, rotation)
    for output in range(classes - 1):
        column = classes - 1 - output
        length = 0.0
        for unit in range(width):
            length += directions[unit, column] ** 2
        for unit in range(width):
            vectors[unit, output] = directions[unit, column] / math.sqrt(length)
        ratios[output] = values[column]
    return vectors, ratios
