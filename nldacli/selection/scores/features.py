"""The numbers by which an input enters a score test, whatever encoding the model uses."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from nldacli.data.dataset import Dataset

_MOST_LEVELS = 100
_FEWEST_ROWS_A_LEVEL = 3
_OUTLIER = 4.0  # interquartile ranges from the median
_COLUMNS_AT_ONCE = 256


def features_of(data: Dataset, rows: np.ndarray, parts: Sequence[Sequence[int]]) -> list[np.ndarray]:
    """For each part, a (rows, features) array with means 0 and variances 1. A constant has no features.

    A number gives its score, and a flag for gaps if it has any. A category gives flags for its commoner levels.
    """
    columns = [column for part in parts for column in part]
    numeric = [column for column in columns if data.columns[column].categories is None]
    found = {column: _level_flags(data.inputs[rows, column]) for column in set(columns) - set(numeric)}
    for start in range(0, len(numeric), _COLUMNS_AT_ONCE):
        chunk = numeric[start : start + _COLUMNS_AT_ONCE]
        for column, values in zip(chunk, data.inputs[rows[:, None], chunk].T.copy(), strict=True):
            found[column] = _score_and_gaps(values)
    return [np.hstack([found[column] for column in part]) for part in parts]


def standardised(columns: np.ndarray) -> np.ndarray:
    """Without the columns that are constant."""
    centred = columns - columns.mean(axis=0)
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
    return centred[:, spread > 1e-12] / spread[spread > 1e-12]


def principal_components(columns: np.ndarray, count: int) -> np.ndarray:
    if columns.shape[1] <= count:
        return columns
    centred = columns - columns.mean(axis=0)
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, -count:]


def _score_and_gaps(values: np.ndarray) -> np.ndarray:
    """The score is two parts the value, with outliers pulled in, and one part the normal score of its rank.

    It is then close to a straight line in a skewed input, and to one in that input's logarithm.
    """
    missing = np.isnan(values)
    known, score = values[~missing], np.zeros(len(values))
    ordered = np.sort(known)
    if len(known) and ordered[0] < ordered[-1]:
        middle_ranks = np.searchsorted(ordered, known, "left") + np.searchsorted(ordered, known, "right")
        lower, median, upper = ordered[[len(known) // 4, len(known) // 2, 3 * len(known) // 4]]
        reach = _OUTLIER * (upper - lower) or ordered[-1] - ordered[0]
        both = np.column_stack([ndtri(middle_ranks / (2 * len(known))), np.clip((known - median) / reach, -1, 1)])
        score[~missing] = standardised(both) @ [1, 2]
    return standardised(np.column_stack([score, missing]))


def _level_flags(values: np.ndarray) -> np.ndarray:
    values = np.nan_to_num(values, nan=-1)  # a gap is a level
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) == 2:
        return standardised((values == levels[1])[:, None].astype(float))
    commonest = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
    commonest = commonest[counts[commonest] >= _FEWEST_ROWS_A_LEVEL]
    return standardised((values[:, None] == levels[commonest]).astype(float))
