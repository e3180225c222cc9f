"""Accumulated local effects (Apley and Zhu, 2020): how the log-odds, or the quantity, follows each input.

Each row is moved only to the neighbouring values of one input, so that the model is not asked about rows unlike any
in the table. The mean changes are added up along the input, and centred on the table's rows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nldacli.data.dataset import Column
from nldacli.explain.formulas.scorer import Scorer

# Twentieths of the rows. The outermost ones can be long, so their last hundredth is a bin of its own.
_QUANTILES = np.array([0, 1, *range(5, 100, 5), 99, 100]) / 100
_MOST_ROWS = 10_000
_MOST_SCORES = 10**7


class Effect(NamedTuple):
    values: np.ndarray  # rising numbers, or positions in the column's categories; then NaN, if there are gaps
    rows: np.ndarray  # how many rows have each value or, for a number, lie above the one before and up to it
    effects: np.ndarray  # (values, outputs)

    @property
    def spread(self) -> float:
        """The root mean square over rows and outputs."""
        return float(np.sqrt(np.average((self.effects**2).mean(axis=1), weights=self.rows)))


def effects_of(scorer: Scorer, rows: np.ndarray, columns: Sequence[Column]) -> list[Effect]:
    most = min(_MOST_ROWS, max(200, _MOST_SCORES // (scorer.inputs * scorer.outputs)))
    rows = rows[np.random.default_rng(0).permutation(len(rows))[:most]]
    own = scorer.outcome.each_explained(scorer.scores(rows))
    grids = [
        _NumberGrid(values) if column.categories is None else _LevelGrid(values, own[:, 0])
        for column, values in zip(columns, rows.T, strict=True)
    ]

    def moved_to(donors: list[np.ndarray]) -> np.ndarray:
        blocks = scorer.swapped(rows, np.column_stack(donors), np.arange(scorer.inputs))
        return np.concatenate([scorer.outcome.each_explained(scores) for _, scores in blocks])

    below, above = moved_to([grid.below for grid in grids]), moved_to([grid.above for grid in grids])
    return [grid.accumulate(below[:, index], own, above[:, index]) for index, grid in enumerate(grids)]


def _sums(places: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    return np.column_stack([np.bincount(places, column, count) for column in values.T])


def _from_zero(steps: np.ndarray) -> np.ndarray:
    return np.vstack([np.zeros(steps.shape[1]), steps.cumsum(axis=0)])


class _NumberGrid:
    """A row moves to both edges of its bin. A gap is compared with the middle edge."""

    def __init__(self, values: np.ndarray) -> None:
        self.values, self.is_known = values, ~np.isnan(values)
        self.known = values[self.is_known]
        self.edges = np.unique(self.known)
        if len(self.edges) > len(_QUANTILES):
            self.edges = np.unique(np.quantile(self.known, _QUANTILES, method="inverted_cdf"))
        self.places = np.searchsorted(self.edges, self.known)
        self.bins = np.maximum(self.places - 1, 0)
        self.below, self.above = values.copy(), values.copy()
        if len(self.edges):
            self.below[~self.is_known] = self.edges[len(self.edges) // 2]
        if len(self.edges) > 1:
            self.below[self.is_known], self.above[self.is_known] = self.edges[self.bins], self.edges[self.bins + 1]

    def accumulate(self, below: np.ndarray, own: np.ndarray, above: np.ndarray) -> Effect:
        if not (count := len(self.edges)):
            return Effect(np.array([np.nan]), np.array([len(own)]), np.zeros((1, own.shape[1])))
        changes, counts = above - below, np.bincount(self.places, minlength=count)
        steps = _sums(self.bins, changes[self.is_known], count - 1) / np.bincount(self.bins)[:, None]
        values, effects = self.edges, _from_zero(steps[: count - 1])
        total = np.array([np.interp(self.known, values, column).sum() for column in effects.T])
        if gaps := len(own) - len(self.known):
            effects = np.vstack([effects, effects[count // 2] + changes[~self.is_known].mean(axis=0)])
            values, counts, total = np.append(values, np.nan), np.append(counts, gaps), total + gaps * effects[-1]
        return Effect(values, counts, effects - total / len(own))


class _LevelGrid:
    """Levels, a gap among them, are neighbours if their rows have similar scores. A row moves to both neighbours."""

    def __init__(self, values: np.ndarray, scores: np.ndarray) -> None:
        self.levels, codes, self.counts = np.unique(values, return_inverse=True, return_counts=True)
        self.order = np.argsort(np.bincount(codes, scores) / self.counts)
        self.places, ordered = self.order.argsort()[codes], self.levels[self.order]
        self.below, self.above = ordered.take(self.places - 1, mode="clip"), ordered.take(self.places + 1, mode="clip")

    def accumulate(self, below: np.ndarray, own: np.ndarray, above: np.ndarray) -> Effect:
        counts = self.counts[self.order]
        upwards, downwards = (_sums(self.places, change, len(counts)) for change in (above - own, own - below))
        steps = (upwards[:-1] + downwards[1:]) / (counts[:-1] + counts[1:])[:, None]
        effects = _from_zero(steps)[self.order.argsort()]
        return Effect(self.levels, self.counts, effects - np.average(effects, axis=0, weights=self.counts))
