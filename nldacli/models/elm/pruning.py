"""Least squares on the columns that least-angle ranking and the leave-one-out error choose."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from nldacli.kernels.ranking import LEAST_SLACK, add_prefix_errors, rank_columns

RIDGE = 1e-6  # on unit-norm columns; without it, a row of leverage 1 can hide a wild fit
LEAST_SPREAD = 1e-4  # columns are of order 1; a flatter one would need a huge weight
BLOCK_ROWS = 512
KEPT_VALUES = 2**24  # 128 MB of columns stay in memory between passes; the rest are computed again

Columns = Callable[[slice], np.ndarray]  # the values (columns, rows) at some rows


@dataclass(frozen=True)
class PrunedFit:
    order: np.ndarray  # (ranked,) the columns as they were admitted
    errors: np.ndarray  # (ranked + 1,) the mean squared leave-one-out error with the first 0, 1, … of them
    kept: np.ndarray  # (columns,) bool
    coefficients: np.ndarray  # (columns, outputs), zero where not kept
    intercept: np.ndarray  # (outputs,)
    fitted: np.ndarray  # (outputs, rows)
    left_out: np.ndarray  # (outputs, rows): each row's output from the fit to the other rows


class _Design:
    """The matrix [1; Zᵀ] in blocks of rows, beside Tᵀ, both times √weight. Without an intercept the 1 is a 0."""

    def __init__(self, columns: Columns, target: np.ndarray, weights: np.ndarray | None, intercept: bool) -> None:
        self._columns, self._intercept = columns, intercept
        self._kept: dict[int, np.ndarray] = {}
        self._roots = None if weights is None else np.sqrt(weights)
        self._target = target if self._roots is None else target * self._roots

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(0, self._target.shape[1], BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            block = self._kept.get(start)
            if block is None:
                values = self._columns(rows)
                block = np.concatenate([np.full((1, values.shape[1]), float(self._intercept)), values])
                if self._roots is not None:
                    block *= self._roots[rows]
                if len(block) * rows.stop <= KEPT_VALUES:
                    self._kept[start] = block
            yield block, self._target[:, rows]

    def unweighted(self, blocks: list[np.ndarray]) -> np.ndarray:
        joined = np.concatenate(blocks, axis=1)
        return joined if self._roots is None else joined / self._roots


def fit_pruned(
    columns: Columns,
    target: np.ndarray,
    weights: np.ndarray | None,
    *,
    intercept: bool,
    most: int | None,
    shrinkage: float = 0.0,
) -> PrunedFit:
    """Rank up to `most` columns and keep the prefix of least leave-one-out error; with None, keep all as they come.

    A fit minimises Σ_i weight_i ‖t_i − b − Vᵀz_i‖² + Σ_j (RIDGE·‖z_j‖² + shrinkage) ‖V_j‖², where column z_j is
    centred if there is an intercept b. `target` is (outputs, rows) and `weights` (rows,) have mean 1.

    With L Lᵀ the penalised Gram matrix of the ranked columns, the first k columns of Q = Z L⁻ᵀ depend only on the
    first k of Z, so one factor serves every prefix.
    """
    design = _Design(columns, target, weights, intercept)
    gram, moments = _moments(design)
    order = _penalise_and_rank(gram, moments, target.shape[1], most, shrinkage)

    chosen = np.concatenate([[0], order + 1])
    inverse, _ = lapack.dtrtri(np.linalg.cholesky(gram[np.ix_(chosen, chosen)]), lower=True)
    coordinates = inverse @ moments[chosen]
    errors = np.zeros(len(chosen))
    for block, block_target in design:
        add_prefix_errors(_basis(inverse, block[chosen]), coordinates, block_target.copy(), errors)

    size = len(chosen) if most is None else int(errors.argmin()) + 1
    chosen, inverse, coordinates = chosen[:size], np.asfortranarray(inverse[:size, :size]), coordinates[:size]
    residuals, left_out_residuals = [], []
    for block, block_target in design:
        basis = _basis(inverse, block[chosen])
        residuals.append(block_target - coordinates.T @ basis)
        left_out_residuals.append(residuals[-1] / np.maximum(1.0 - np.einsum("kr,kr->r", basis, basis), LEAST_SLACK))

    solution = np.zeros_like(moments)
    solution[chosen] = inverse.T @ coordinates
    kept = np.zeros(len(gram), dtype=bool)
    kept[chosen] = True
    return PrunedFit(
        order=order,
        errors=errors / target.size,
        kept=kept[1:],
        coefficients=solution[1:],
        intercept=solution[0],
        fitted=target - design.unweighted(residuals),
        left_out=target - design.unweighted(left_out_residuals),
    )


def _moments(design: _Design) -> tuple[np.ndarray, np.ndarray]:
    """[1 Z]ᵀ[1 Z] and [1 Z]ᵀT."""
    products = ((block @ block.T, block @ block_target.T) for block, block_target in design)
    gram, moments = next(products)
    for block_gram, block_moments in products:
        gram += block_gram
        moments += block_moments
    return gram, moments


def _penalise_and_rank(
    gram: np.ndarray, moments: np.ndarray, rows: int, most: int | None, shrinkage: float
) -> np.ndarray:
    """Add the ridge to `gram`, in place, and give the columns that are not flat, ranked unless `most` is None."""
    gram[0, 0] = rows  # already so with an intercept; without one, it makes the column of zeros harmless
    means = gram[0, 1:] / rows
    centred = gram[1:, 1:] - np.outer(means, rows * means)
    usable = np.flatnonzero(centred.diagonal() > rows * LEAST_SPREAD**2)
    squares = centred[usable, usable]
    gram[usable + 1, usable + 1] += RIDGE * squares + shrinkage
    if most is None:
        return usable

    norms = np.sqrt(squares)[:, None]
    unit_gram = centred[np.ix_(usable, usable)] / norms / norms.T
    np.fill_diagonal(unit_gram, 1.0 + RIDGE + shrinkage / squares)
    correlations = (moments[1:] - np.outer(means, moments[0]))[usable] / norms
    order = np.empty(min(most, len(usable)), dtype=np.int64)
    return usable[order[: rank_columns(unit_gram, correlations, order)]]


def _basis(inverse: np.ndarray, block: np.ndarray) -> np.ndarray:
    """The lower triangular `inverse` times `block`, which is overwritten."""
    return blas.dtrmm(1.0, inverse, block.T, side=1, lower=True, trans_a=True, overwrite_b=True).T
