"""The inner folds of a classifier's fit, and the search for a penalty on them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self, TypeVar

import numpy as np

from nldacli.models.interface import Sample

_ROWS_FOR_FIVE_TRIALS, _ROWS_FOR_TWO_TRIALS = 10_000, 100_000
_CLASSES_AT_NO_COST = 4  # a row of more classes than this counts as several rows
_RARE, _ENOUGH_RARE_ROWS = 0.2, 250  # a class is rare below this share of the mean class


@dataclass(frozen=True)
class Folds:
    """Rows in folds, of which the first `trials` are held out in turn.

    Log-odds are laid out as (trials, outputs, rows). Two classes have one output, the second class against the first.
    """

    labels: np.ndarray
    classes: int
    weights: np.ndarray
    fold_of_row: np.ndarray  # −1 for a row that is never held out
    trials: int
    groups: np.ndarray | None = None

    @classmethod
    def of(cls, sample: Sample, rng: np.random.Generator) -> Self:
        """Five folds. A large table holds out only one or two of ten, unless a rare class needs all its rows tested."""
        rows, counts = len(sample.target), np.bincount(sample.target)
        size = rows * max(1, len(counts) / _CLASSES_AT_NO_COST)
        folds, trials = (5, 5) if size <= _ROWS_FOR_FIVE_TRIALS else (10, 2 if size <= _ROWS_FOR_TWO_TRIALS else 1)
        if trials < folds and counts.min() < min(_RARE * counts.mean(), _ENOUGH_RARE_ROWS * folds / trials):
            folds, trials = 5, (5 if size <= _ROWS_FOR_TWO_TRIALS else 2)
        weights = np.ones(rows) if sample.weights is None else sample.weights
        folds = sample.possible_folds(folds)
        return cls(sample.target, len(counts), weights, sample.folds(folds, rng), min(trials, folds), sample.groups)

    def subset(self, rows: np.ndarray, weights: np.ndarray | None = None) -> "Folds":
        weights = self.weights[rows] if weights is None else weights
        groups = None if self.groups is None else self.groups[rows]
        return Folds(self.labels[rows], self.classes, weights, self.fold_of_row[rows], self.trials, groups)

    def whole(self) -> "Folds":
        """One trial that trains on every row."""
        return Folds(self.labels, self.classes, self.weights, np.full(len(self.labels), -1), 1)

    @property
    def tests_every_row(self) -> bool:
        return bool(self.fold_of_row.max() < self.trials)

    @property
    def outputs(self) -> int:
        return 1 if self.classes == 2 else self.classes

    @cached_property
    def held(self) -> np.ndarray:
        """The rows that some trial holds out."""
        return np.flatnonzero((self.fold_of_row >= 0) & (self.fold_of_row < self.trials))

    @cached_property
    def training_weights(self) -> np.ndarray:
        """(trials, 1, rows), and 0 where a trial holds the row out."""
        return np.where(self.fold_of_row == np.arange(self.trials)[:, None, None], 0.0, self.weights)

    @cached_property
    def indicators(self) -> np.ndarray:
        """(outputs, rows)."""
        return (self.labels == np.arange(self.classes)[-self.outputs :, None]).astype(np.float32)

    @cached_property
    def prior_odds(self) -> np.ndarray:
        """(outputs,): the log-odds of a model that knows only the classes' shares."""
        logs = np.log(np.bincount(self.labels, self.weights))
        return logs[1:] - logs[0] if self.classes == 2 else logs - logs.mean()

    def held_out(self, log_odds: np.ndarray) -> np.ndarray:
        """(outputs, held rows): each row's log-odds from the trial that left it out."""
        return np.ascontiguousarray(log_odds[self.fold_of_row[self.held], :, self.held].T, float)

    def held_out_loss(self, held_odds: np.ndarray) -> float:
        return log_loss(held_odds.copy(), self.indicators[:, self.held], self.weights[self.held])


def log_loss(log_odds: np.ndarray, indicators: np.ndarray, weights: np.ndarray) -> float:
    """The weighted sum of the rows' log losses. `log_odds`, (…, outputs, rows), is overwritten by the probabilities."""
    if log_odds.shape[-2] == 1:
        np.clip(log_odds, -60, 60, out=log_odds)
        explained = log_odds * indicators
        totals = np.exp(log_odds, out=log_odds) + 1
    else:
        log_odds -= log_odds.max(axis=-2, keepdims=True)
        explained = np.einsum("...or,or->...r", log_odds, indicators)[..., None, :]
        np.maximum(log_odds, -40, out=log_odds)  # subnormal numbers would slow every later product
        totals = np.exp(log_odds, out=log_odds).sum(axis=-2, keepdims=True)
    log_odds /= totals
    return float(((np.log(totals) - explained) * weights).sum(dtype=float))


def by_class(values: np.ndarray) -> np.ndarray:
    """From (outputs, …) to (…, classes)."""
    return (np.concatenate([-values, values]) / 2 if len(values) == 1 else values).T.astype(float, order="C")


class Judged(Protocol):
    @property
    def loss(self) -> float: ...


Stage = TypeVar("Stage", bound=Judged)


def best_stages(stages: Iterable[Stage], count: int, patience: int) -> list[Stage]:
    """The `count` of least held-out loss, best first. The search ends after `patience` stages without a gain."""
    best: list[Stage] = []
    misses = 0
    for stage in stages:
        misses = misses + 1 if best and not stage.loss < best[0].loss else 0
        best = sorted([*best, stage], key=lambda kept: kept.loss)[:count]
        if misses == patience:
            break
    return best
