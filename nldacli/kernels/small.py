"""Linear algebra on matrices of a layer's width, where a call into LAPACK would cost more than the work."""

import math

import numpy as np
from numba import intp

from nldacli.kernels.compiling import helper, shared_helper, summing_helper


@shared_helper
def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    result = np.empty((len(left), right.shape[1]))
    for i in range(len(left)):
        for j in range(right.shape[1]):
            result[i, j] = 0.0
        for k in range(len(right)):
            factor = left[i, k]
            for j in range(right.shape[1]):
                result[i, j] += factor * right[k, j]
    return result


@shared_helper
def transposed(matrix: np.ndarray) -> np.ndarray:
    result = np.empty((matrix.shape[1], len(matrix)))
    for i in range(len(matrix)):
        for j in range(matrix.shape[1]):
            result[j, i] = matrix[i, j]
    return result


@summing_helper
def cholesky(matrix: np.ndarray, ridge: float) -> np.ndarray:
    """The lower triangle of L, where LLᵀ = matrix + ridge·Id. It holds NaN unless that is positive definite."""
    factor = np.empty(matrix.shape)
    for i in range(len(matrix)):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            factor[i, j] = math.sqrt(rest + ridge) if i == j else rest / factor[j, j]
    return factor


@shared_helper
def solve(factor: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(LLᵀ)⁻¹ right."""
    size, columns = right.shape
    result = np.empty((size, columns))
    for i in range(size):
        for j in range(columns):
            result[i, j] = right[i, j]
    for i in range(size):
        _substitute(result, i, factor, intp(0), i)
    for i in range(size - 1, -1, -1):
        _substitute(result, i, factor, i + 1, size)
    return result


@helper
def _substitute(result: np.ndarray, i: int, factor: np.ndarray, start: int, stop: int) -> None:
    for k in range(start, stop):
        coefficient = factor[i, k] if k < i else factor[k, i]
        for j in range(result.shape[1]):
            result[i, j] -= coefficient * result[k, j]
    scale = 1 / factor[i, i]
    for j in range(result.shape[1]):
        result[i, j] *= scale


@helper
def log_determinant(factor: np.ndarray) -> float:
    total = 0.0
    for i in range(len(factor)):
        total += math.log(factor[i, i])
    return 2 * total


@helper
def trace(matrix: np.ndarray) -> float:
    total = 0.0
    for i in range(len(matrix)):
        total += matrix[i, i]
    return total


@shared_helper
def scaled(matrix: np.ndarray, factor: float, like: np.ndarray) -> np.ndarray:
    """factor · matrix, in the precision of `like`."""
    result = np.empty(matrix.shape, like.dtype)
    for i in range(len(matrix)):
        for j in range(matrix.shape[1]):
            result[i, j] = factor * matrix[i, j]
    return result
