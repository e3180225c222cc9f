"""The rows on the model's discriminant axes, and how closely each input follows each axis."""

from collections.abc import Sequence

import numpy as np

from nldacli.data.dataset import Column
from nldacli.explain.formulas.scorer import Scorer

_LEAST_SPREAD = 1e-9  # of the first axis's


def projection_of(scorer: Scorer, rows: np.ndarray) -> np.ndarray:
    """(rows, axes). For a model without axes of its own: its outputs, or the principal axes of its class scores."""
    if scorer.predictor.projects:
        return scorer.predictor.transform(rows)
    scores = scorer.scores(rows)
    if not scorer.classifies:
        return scores
    if scorer.outputs == 2:
        return np.diff(scores)
    scores = scores - scores.mean(axis=1, keepdims=True)
    _, spreads, axes = np.linalg.svd(scores - scores.mean(axis=0), full_matrices=False)
    axes = axes[spreads >= _LEAST_SPREAD * spreads[0]][: scorer.outputs - 1]
    return scores @ (axes.T * np.where(axes[:, 0] > 0, -1, 1))  # the first class lies on the negative side


def has_direction(column: Column) -> bool:
    return len(column.categories or ()) <= 2


def loadings_of(projection: np.ndarray, rows: np.ndarray, columns: Sequence[Column]) -> np.ndarray:
    """(inputs, axes) correlations, over the rows that have the input. NaN where either is constant.

    A category of three levels or more has no direction, so it gets the correlation ratio: the correlation of the axis
    with its own mean in each level.
    """
    loadings = np.full((len(columns), projection.shape[1]), np.nan)
    for loading, column, values in zip(loadings, columns, rows.T, strict=True):
        axes, values = projection[~np.isnan(values)], values[~np.isnan(values)]
        if len(values) == 0 or np.ptp(values) == 0:
            continue
        varies = np.ptp(axes, axis=0) > 0
        axes = _unit_length(axes[:, varies])
        if has_direction(column):
            loading[varies] = _unit_length(values) @ axes
        else:
            codes = np.unique(values, return_inverse=True)[1]
            loading[varies] = [np.sqrt((np.bincount(codes, axis) ** 2 / np.bincount(codes)).sum()) for axis in axes.T]
    return loadings


def _unit_length(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=0)
