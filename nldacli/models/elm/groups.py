"""Leaving out whole groups of rows, so that no row is validated by its copies or by its group's other rows.

In an orthonormal basis Q of the columns, the residuals of a group g under the fit to all other rows are
(Id − Q_g Q_gᵀ)⁻¹ r_g, where r_g are its residuals under the fit to all rows. For a single row that is r / (1 − h).
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from nldacli.kernels.ranking import LEAST_SLACK
from nldacli.models.interface import Sample

LARGEST_SMALL_GROUP = 24  # up to here, a matrix of rows × rows for each group is cheaper than one of columns × columns

RowIndex = slice | np.ndarray


class LeftOutRows(NamedTuple):
    """Rows that are left out in the same way: all the small groups of one size, or one large group."""

    group_size: int
    blocks: list[RowIndex]  # a block of small groups has the first row of each, then the second of each, and so on


def merge_copies(sample: Sample) -> Sample:
    """The sample with one row for each set of identical rows in a group, weighted by how many they are.

    Its weights have mean 1 and its groups are numbered from 0. It has no groups if each is a single row, or if one
    holds every row, since that group cannot be left out.
    """
    weights = sample.row_weights
    rows: RowIndex = slice(None)
    groups = None
    if sample.groups is not None:
        groups = np.unique(sample.groups, return_inverse=True)[1]
        first_copy = first_copies(sample.x, sample.target, groups)
        rows = np.flatnonzero(first_copy == np.arange(len(groups)))
        weights, groups = np.bincount(first_copy, weights)[rows], groups[rows]
        if groups.max() + 1 in (1, len(groups)):
            groups = None
    unequal = weights / weights.mean() if np.ptp(weights) > 0 else None
    return replace(sample, x=sample.x[rows], target=sample.target[rows], weights=unequal, groups=groups)


def first_copies(x: np.ndarray, target: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each row, the first one with the same group, inputs and target."""
    first_copy = np.arange(len(x))
    shared = np.flatnonzero(np.bincount(groups)[groups] > 1)
    cells = np.ascontiguousarray(np.column_stack([groups[shared], x[shared], target[shared]]), dtype=float)
    as_bytes = cells.view(np.dtype((np.void, cells.itemsize * cells.shape[1])))[:, 0]
    _, first, place = np.unique(as_bytes, return_index=True, return_inverse=True)
    first_copy[shared] = shared[first[place]]
    return first_copy


def independent_rows(target: np.ndarray, groups: np.ndarray | None) -> float:
    """About how many rows' worth the target (outputs, rows) holds. A group with one value counts as one row."""
    rows = target.shape[1]
    if groups is None or not target.any():
        return rows
    sizes = np.bincount(groups)
    within = sum(np.sum((values - (np.bincount(groups, values) / sizes)[groups]) ** 2) for values in target)
    return len(sizes) + (rows - len(sizes)) * within / np.sum(target**2)


def make_batches(rows: int, groups: np.ndarray | None, block_rows: int) -> list[LeftOutRows]:
    """Every row once: a batch for each size of small group, and one for each large group."""
    if groups is None:
        return [LeftOutRows(1, [slice(start, start + block_rows) for start in range(0, rows, block_rows)])]
    sizes = np.bincount(groups)[groups]
    order = np.lexsort([groups, sizes])
    batches = []
    for members in np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1):
        size = int(sizes[members[0]])
        by_group = members.reshape(-1, size)
        if size > LARGEST_SMALL_GROUP:
            batches += [
                LeftOutRows(size, list(np.array_split(group, math.ceil(size / block_rows)))) for group in by_group
            ]
        else:
            parts = np.array_split(by_group, math.ceil(len(by_group) / block_rows))
            batches.append(LeftOutRows(size, [part.T.ravel() for part in parts]))
    return batches


def small_group_residuals(
    basis: np.ndarray, coordinates: np.ndarray, target: np.ndarray, size: int
) -> Iterator[np.ndarray]:
    """Left-out residuals (outputs, rows) with the first 1, 2, … columns, for groups of `size` rows.

    `basis` (columns, rows) is Qᵀ, `coordinates` (columns, outputs) is QᵀT and `target` is (outputs, rows), for one
    block of a Batch. Every column updates (Id − Q_g Q_gᵀ)⁻¹ by the Sherman–Morrison formula. The array that is
    yielded is overwritten by the next step.
    """
    residuals = target.reshape(len(target), size, -1).copy()
    inverse = np.repeat(np.eye(size)[:, :, None], residuals.shape[2], axis=2)
    for column, coordinate in zip(basis.reshape(len(basis), size, -1), coordinates, strict=True):
        solved = np.einsum("ijg,jg->ig", inverse, column)
        step = solved / np.maximum(1.0 - np.einsum("ig,ig->g", column, solved), LEAST_SLACK)
        residuals -= (coordinate[:, None] - np.einsum("ig,oig->og", column, residuals))[:, None] * step
        inverse += step[:, None] * solved
        yield residuals.reshape(target.shape)


def fit_without_group(
    blocks: Iterable[tuple[RowIndex, np.ndarray, np.ndarray]], coordinates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """L⁻¹, where L Lᵀ is the Gram matrix of Q on the rows outside a group, and their target's coordinates in Q L⁻ᵀ.

    `blocks` are the group's rows with their parts of Qᵀ and Tᵀ. As L is triangular, the first k coordinates are the
    fit on the first k columns.
    """
    gram, moments = np.eye(len(coordinates), order="F"), coordinates.copy()
    for _, basis, target in blocks:
        gram = blas.dsyrk(-1.0, basis.T, beta=1.0, c=gram, trans=True, lower=True, overwrite_c=True)
        moments -= basis @ target.T
    factor, failed_at = lapack.dpotrf(gram, lower=True)
    if failed_at:  # within rounding the column is zero outside the group, so it and the later ones go unused
        usable = failed_at - 1
        inverse = np.zeros_like(factor)
        inverse[:usable, :usable] = np.linalg.inv(np.linalg.cholesky(gram[:usable, :usable]))
    else:
        inverse, _ = lapack.dtrtri(factor, lower=True, overwrite_c=True)
    return inverse, inverse @ moments
