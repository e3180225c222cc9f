"""Least squares on the columns that least-angle ranking and the leave-one-out error choose."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack

from nldacli.kernels.ranking import LEAST_SLACK, add_prefix_errors, rank_columns
from nldacli.models.elm.groups import (
    LARGEST_SMALL_GROUP,
    LeftOutRows,
    RowIndex,
    fit_without_group,
    make_batches,
    small_group_residuals,
)

RIDGE = 1e-6  # on unit-norm columns; without it, a row of leverage 1 can hide a wild fit
LEAST_SPREAD = 1e-4  # columns are of order 1; a flatter one would need a huge weight
BLOCK_ROWS = 512
KEPT_VALUES = 2**24  # 128 MB of columns stay in memory between passes; the rest are computed again

Columns = Callable[[RowIndex], np.ndarray]  # the values (columns, rows) at some rows


@dataclass(frozen=True)
class PrunedFit:
    order: np.ndarray  # (ranked,) the columns, best first
    errors: np.ndarray  # (ranked + 1,) the mean squared leave-one-out error with the first 0, 1, … of them
    kept: np.ndarray  # (columns,) bool
    coefficients: np.ndarray  # (columns, outputs), zero where not kept
    intercept: np.ndarray  # (outputs,)
    fitted: np.ndarray  # (outputs, rows)
    left_out: np.ndarray  # (outputs, rows): each row's output from the fit without that row, or without its group


class _DesignMatrix:
    """The matrix [1; Zᵀ] and Tᵀ in blocks of rows, both times √weight. Without an intercept the 1 is a 0."""

    def __init__(
        self,
        columns: Columns,
        target: np.ndarray,
        weights: np.ndarray | None,
        batches: list[LeftOutRows],
        intercept: bool,
    ) -> None:
        self.batches = batches
        self.roots = np.ones(target.shape[1]) if weights is None else np.sqrt(weights)
        self._columns, self._intercept, self._is_weighted = columns, intercept, weights is not None
        self._target = target * self.roots
        self._cache: dict[int, np.ndarray] = {}
        self._cached_values = 0

    def blocks(self, batch: LeftOutRows) -> Iterator[tuple[RowIndex, np.ndarray, np.ndarray]]:
        """The rows, the matrix and the target of each block of a batch."""
        for rows in batch.blocks:
            first_row = rows.start if isinstance(rows, slice) else int(rows[0])
            block = self._cache.get(first_row)
            if block is None:
                values = self._columns(rows)
                block = np.concatenate([np.full((1, values.shape[1]), float(self._intercept)), values])
                if self._is_weighted:
                    block *= self.roots[rows]
                if self._cached_values + block.size <= KEPT_VALUES:
                    self._cache[first_row] = block
                    self._cached_values += block.size
            yield rows, block, np.ascontiguousarray(self._target[:, rows])


@dataclass(frozen=True)
class _Factored:
    """The fits on every prefix of some columns.

    With L Lᵀ their penalised Gram matrix, the first k columns of Q = Z L⁻ᵀ depend only on the first k of Z, so one
    factor serves every prefix.
    """

    design: _DesignMatrix
    columns: np.ndarray
    inverse: np.ndarray  # L⁻¹
    coordinates: np.ndarray  # (columns, outputs) QᵀT

    def prefix(self, size: int) -> "_Factored":
        inverse = np.asfortranarray(self.inverse[:size, :size])
        return _Factored(self.design, self.columns[:size], inverse, self.coordinates[:size])

    def blocks(self, batch: LeftOutRows) -> Iterator[tuple[RowIndex, np.ndarray, np.ndarray]]:
        """The rows, Qᵀ and Tᵀ of each block of a batch."""
        for rows, block, target in self.design.blocks(batch):
            yield rows, _triangular_product(self.inverse, block[self.columns]), target

    def prefix_errors(self) -> np.ndarray:
        """The sum of squared left-out residuals with the first 1, 2, … columns."""
        errors = np.zeros(len(self.columns))
        for batch in self.design.batches:
            if batch.group_size > LARGEST_SMALL_GROUP:
                inverse, coordinates = fit_without_group(self.blocks(batch), self.coordinates)
                for _, basis, target in self.blocks(batch):
                    basis = _triangular_product(inverse, basis)
                    for values, weights in zip(target, coordinates.T, strict=True):
                        errors += np.sum((np.cumsum(basis * weights[:, None], axis=0) - values) ** 2, axis=1)
                continue
            for _, basis, target in self.blocks(batch):
                if batch.group_size == 1:
                    add_prefix_errors(basis, self.coordinates, target.copy(), errors)
                else:
                    steps = small_group_residuals(basis, self.coordinates, target, batch.group_size)
                    errors += [np.vdot(residuals, residuals) for residuals in steps]
        return errors

    def residuals(self) -> tuple[np.ndarray, np.ndarray]:
        """The residuals (outputs, rows) of the fit on all the columns, and the left-out ones."""
        fitted, left_out = np.empty((2, self.coordinates.shape[1], len(self.design.roots)))
        for batch in self.design.batches:
            size = batch.group_size
            if size > LARGEST_SMALL_GROUP:
                inverse, coordinates = fit_without_group(self.blocks(batch), self.coordinates)
            for rows, basis, target in self.blocks(batch):
                fitted[:, rows] = residuals = target - self.coordinates.T @ basis
                if size == 1:
                    left_out[:, rows] = residuals / np.maximum(1.0 - np.einsum("kr,kr->r", basis, basis), LEAST_SLACK)
                elif size <= LARGEST_SMALL_GROUP:
                    *_, left_out[:, rows] = small_group_residuals(basis, self.coordinates, target, size)
                else:
                    left_out[:, rows] = target - coordinates.T @ inverse @ basis
        return fitted / self.design.roots, left_out / self.design.roots


def fit_pruned(
    columns: Columns,
    target: np.ndarray,
    weights: np.ndarray | None,
    *,
    intercept: bool,
    most: int | None,
    shrinkage: float = 0.0,
    groups: np.ndarray | None = None,
) -> PrunedFit:
    """Rank up to `most` columns and keep the prefix of least leave-one-out error; with None, keep all as they come.

    A fit minimises Σ_i weight_i ‖t_i − b − Vᵀz_i‖² + Σ_j (RIDGE·‖z_j‖² + shrinkage) ‖V_j‖², where column z_j is
    centred if there is an intercept b. `target` is (outputs, rows) and `weights` (rows,) have mean 1.
    With `groups` (rows,), numbered from 0, each group is left out whole.
    """
    design = _DesignMatrix(columns, target, weights, make_batches(target.shape[1], groups, BLOCK_ROWS), intercept)
    gram, moments = _moments(design)
    order = _penalise_and_rank(gram, moments, target.shape[1], most, shrinkage)

    ranked = np.concatenate([[0], order + 1])
    inverse, _ = lapack.dtrtri(np.linalg.cholesky(gram[np.ix_(ranked, ranked)]), lower=True)
    fits = _Factored(design, ranked, inverse, inverse @ moments[ranked])
    errors = fits.prefix_errors()
    best = fits if most is None else fits.prefix(int(errors.argmin()) + 1)
    residuals, left_out_residuals = best.residuals()

    solution = np.zeros_like(moments)
    solution[best.columns] = best.inverse.T @ best.coordinates
    kept = np.zeros(len(gram), dtype=bool)
    kept[best.columns] = True
    return PrunedFit(
        order=order,
        errors=errors / target.size,
        kept=kept[1:],
        coefficients=solution[1:],
        intercept=solution[0],
        fitted=target - residuals,
        left_out=target - left_out_residuals,
    )


def _moments(design: _DesignMatrix) -> tuple[np.ndarray, np.ndarray]:
    """[1 Z]ᵀ[1 Z] and [1 Z]ᵀT."""
    blocks = (block for batch in design.batches for block in design.blocks(batch))
    products = ((block @ block.T, block @ target.T) for _, block, target in blocks)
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


def _triangular_product(inverse: np.ndarray, block: np.ndarray) -> np.ndarray:
    """The lower triangular `inverse` times `block`, which is overwritten."""
    return blas.dtrmm(1.0, inverse, block.T, side=1, lower=True, trans_a=True, overwrite_b=True).T
