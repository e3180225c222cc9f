"""The inner folds of a fit, and the choice among stages on them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self, TypeVar

import numpy as np

from nldacli.models.interface import Sample
from nldacli.models.recipe import FoldPlan, plan_folds
from nldacli.targets.classes import Classes
from nldacli.targets.interface import Loss


@dataclass(frozen=True)
class Folds:
    """Rows in folds, of which the first `trials` are held out in turn. Outputs are (trials, outputs, rows)."""

    loss: Loss
    strata: np.ndarray
    weights: np.ndarray
    fold_of_row: np.ndarray  # −1 for a row that is never held out
    trials: int
    groups: np.ndarray | None = None

    @classmethod
    def of(cls, sample: Sample, rng: np.random.Generator, plan: FoldPlan | None = None) -> Self:
        loss = sample.outcome.loss(sample.target, sample.row_weights)
        plan = plan or plan_folds(np.bincount(sample.strata), loss.outputs)
        count = sample.possible_folds(plan.folds)
        return cls(
            loss, sample.strata, sample.row_weights, sample.folds(count, rng), min(plan.trials, count), sample.groups
        )

    def subset(self, rows: np.ndarray, weights: np.ndarray) -> "Folds":
        groups = None if self.groups is None else self.groups[rows]
        return Folds(self.loss.of_rows(rows), self.strata[rows], weights, self.fold_of_row[rows], self.trials, groups)

    def whole(self, trials: int = 1) -> Self:
        """Trials that each train on every row."""
        return replace(self, fold_of_row=np.full(len(self.strata), -1), trials=trials)

    def by_strata(self, x: np.ndarray) -> Sample:
        """These rows with their strata as classes, which Fisher's criterion needs."""
        return Sample(x, self.strata, Classes(self.strata_count), self.weights)

    @property
    def strata_count(self) -> int:
        return int(self.strata.max()) + 1

    @property
    def tests_every_row(self) -> bool:
        return bool(self.fold_of_row.max() < self.trials)

    @cached_property
    def held(self) -> np.ndarray:
        """The rows that some trial holds out."""
        return np.flatnonzero((self.fold_of_row >= 0) & (self.fold_of_row < self.trials))

    @cached_property
    def loss_of_held(self) -> Loss:
        return self.loss.of_rows(self.held)

    @cached_property
    def training_weights(self) -> np.ndarray:
        """(trials, 1, rows), and 0 where a trial holds the row out."""
        return np.where(self.fold_of_row == np.arange(self.trials)[:, None, None], 0.0, self.weights)

    @cached_property
    def constant(self) -> np.ndarray:
        """(outputs,) of the model that knows no input."""
        return self.loss.best_constant(self.weights)

    def held_out(self, outputs: np.ndarray) -> np.ndarray:
        """(outputs, held rows): each row's from the trial that left it out."""
        return np.ascontiguousarray(outputs[self.fold_of_row[self.held], :, self.held].T, float)

    def held_out_loss(self, held_outputs: np.ndarray) -> float:
        return self.loss_of_held.evaluate(held_outputs.copy(), self.weights[self.held])

    def dispersion(self, held_out_loss: float) -> float:
        return self.loss.dispersion(held_out_loss / (self.weights[self.held].sum() or 1))


class HasLoss(Protocol):
    @property
    def loss(self) -> float: ...


AnyStage = TypeVar("AnyStage", bound=HasLoss)


def best_stages(stages: Iterable[AnyStage], count: int, patience: int) -> list[AnyStage]:
    """The `count` of least held-out loss, best first. The search ends after `patience` stages without a gain."""
    best: list[AnyStage] = []
    misses = 0
    for stage in stages:
        misses = misses + 1 if best and not stage.loss < best[0].loss else 0
        best = sorted([*best, stage], key=lambda kept: kept.loss)[:count]
        if misses == patience:
            break
    return best
