"""A category of many levels becomes a few numbers: each level's shrunk mean effect on the target.

A flag for each level would cost time and memory in proportion to the levels, and rare levels would be memorised.
"""

import numpy as np

from nldacli.data.columns.encoding import ScoreEncoding
from nldacli.data.splits import assign_folds
from nldacli.models.interface import Sample
from nldacli.targets.interface import Outcome

MOST_SCORES = 8
_FOLDS = 10
_ROWS_FOR_LINE = 20_000
_LEAST_SIGNAL = 1e-3  # the variance between levels, as a share of that within one


def score_count(outcome: Outcome) -> int:
    return min(MOST_SCORES, outcome.contrasts.shape[1])


def unexplained(sample: Sample) -> np.ndarray:
    """(rows, scores): what a ridge line through the other inputs leaves of the target's leading components."""
    target = sample.outcome.centred(sample.target)
    target = target @ np.linalg.eigh(target.T @ target)[1][:, -score_count(sample.outcome) :]
    step = 1 + len(target) // _ROWS_FOR_LINE
    x = sample.x[::step].astype(float, copy=False)
    if 10 * x.shape[1] > len(x):  # so flexible a line would take in the levels' effects too
        return target
    gram = x.T @ x
    slopes = np.linalg.solve(gram + np.diag(0.01 * gram.diagonal() + 1e-300), x.T @ target[::step])
    return target - sample.x @ slopes.astype(sample.x.dtype, copy=False)


def fit_scores(
    values: np.ndarray, levels: int, residuals: np.ndarray, sample: Sample
) -> tuple[ScoreEncoding, np.ndarray]:
    """The encoding, and the training rows' own numbers, which come from other folds so that none holds its own target.

    A level of n rows is shrunk by n / (n + within / between), with the variances of a one-way random-effects model.
    """
    codes = np.where(np.isnan(values), levels, values).astype(np.int64)  # a gap counts as one more level
    weights = sample.row_weights

    def totals(rows: np.ndarray | slice) -> np.ndarray:
        """(levels + 1, 1 + scores): the weight, then the sums of the residuals."""
        columns = (weights[rows], *(weights[rows] * residuals[rows].T))
        return np.column_stack([np.bincount(codes[rows], column, levels + 1) for column in columns])

    whole = totals(slice(None))
    counts, variances = whole[:, :1], weights @ residuals**2 / weights.sum() + 1e-300
    squares, present = (whole[:, 1:] ** 2 / np.where(counts > 0, counts, 1)).sum(axis=0), np.count_nonzero(counts)
    within = np.maximum(
        (weights.sum() * variances - squares) / max(weights.sum() - present, 1), _LEAST_SIGNAL * variances
    )
    between = np.maximum((squares - present * within) / weights.sum(), _LEAST_SIGNAL * within)

    def effects(sums: np.ndarray) -> np.ndarray:
        return sums[:, 1:] / (sums[:, :1] + within / between)

    folds = assign_folds(None, len(codes), _FOLDS, np.random.default_rng(0), sample.groups)
    own = np.empty_like(residuals)
    for fold in range(_FOLDS):
        rows = np.flatnonzero(folds == fold)
        own[rows] = effects(whole - totals(rows))[codes[rows]]
    spread = own.std(axis=0)
    spread[spread < 1e-9 * np.sqrt(variances)] = np.inf
    scores = effects(whole) / spread
    scores[-1] = own[codes == levels] = 0  # as for a level that is new at prediction
    return ScoreEncoding(scores), own / spread
