"""Sparse matrices as X. A small one is made dense. NLDAClassifier summarises a large one, which stays sparse."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from nldacli.api.arguments import FitArguments, classes_of, training_rows
from nldacli.data.dataset import Column
from nldacli.data.readers.table import MAX_CELLS
from nldacli.errors import InputError
from nldacli.models.interface import Sample
from nldacli.models.linear.sparse import SparseSummary
from nldacli.targets.classes import Classes

_CELLS_MADE_DENSE = 2**23
_COLUMNS_MADE_DENSE = 200
_PROJECTED_COLUMNS = 32


def sparse_to_dense(X: Any) -> Any:
    """A sparse matrix as an array; anything else as it is."""
    if not issparse(X):
        return X
    if np.prod(X.shape, dtype=float) > MAX_CELLS:
        raise InputError(
            f"X has the shape {X.shape}, which is beyond the limit of {MAX_CELLS} cells. Only NLDAClassifier takes a "
            "larger sparse matrix."
        )
    return X.toarray()


def is_large_and_sparse(X: Any) -> bool:
    return issparse(X) and X.shape[-1] > _COLUMNS_MADE_DENSE and np.prod(X.shape, dtype=float) > _CELLS_MADE_DENSE


def checked_matrix(estimator: BaseEstimator, X: Any, reset: bool) -> Any:
    return csr_array(validate_data(estimator, X, reset=reset, accept_sparse="csr", dtype=np.float64))


def summarised_rows(
    estimator: BaseEstimator, X: Any, y: Any, weights: Any, groups: Any
) -> tuple[FitArguments, SparseSummary]:
    """The arguments of a classifier's `fit`, with the summary of X in its place."""
    numbered = training_rows(estimator, np.arange(X.shape[0])[:, None], y, weights, groups)
    check_classification_targets(numbered.y)
    matrix = checked_matrix(estimator, X, reset=True)[numbered.inputs[:, 0].astype(int)]
    classes, labels = classes_of(numbered.y)
    training, kept = _with_cases(numbered, matrix, labels, tuple(map(str, classes)))
    shares = None if training.weights is None else training.weights / training.weights.mean()
    sample = Sample(matrix[kept], labels[kept], Classes(len(classes)), shares, training.groups)
    summary, table = SparseSummary.fit(sample, np.random.default_rng(0))
    names = tuple(summary.names)
    return replace(training, names=names, columns=tuple(map(Column, names)), inputs=table), summary


def _with_cases(
    numbered: FitArguments, matrix: Any, labels: np.ndarray, classes: tuple[str, ...]
) -> tuple[FitArguments, np.ndarray]:
    """The rows with their cases settled, and which rows of the matrix they are.

    The summary has inner folds of its own, so the cases are found before it, in a random projection. That keeps
    copies equal and near rows near.
    """
    width, rng = matrix.shape[1], np.random.default_rng(0)
    places = np.arange(width), rng.integers(_PROJECTED_COLUMNS, size=width)
    projection = csr_array((rng.normal(size=width), places), shape=(width, _PROJECTED_COLUMNS))
    names = tuple(f"projection {number + 1}" for number in range(_PROJECTED_COLUMNS))
    projected = replace(
        numbered, names=names, columns=tuple(map(Column, names)), inputs=(matrix @ projection).toarray()
    )
    data, rows = projected.dataset(labels, classes)
    kept, repeats = data.row_numbers - 1, np.bincount(rows).astype(float)
    weights = repeats if repeats.max() > 1 else data.weights
    return replace(numbered, y=numbered.y[kept], weights=weights, groups=data.cases.units, are_independent=True), kept
