"""What a kind of model is given, what it gives back, and what its entry in the table of kinds says."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol

import numpy as np

from nldacli.data.dataset import Task
from nldacli.data.splits import assign_folds, hold_out
from nldacli.models.options import ModelOptions
from nldacli.models.steps import Step, apply_steps
from nldacli.targets.interface import Outcome

FitDetails = dict[str, Any]


@dataclass(frozen=True)
class Sample:
    x: np.ndarray
    target: np.ndarray  # as its outcome describes it; every class occurs
    outcome: Outcome
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    categorical: tuple[int, ...] = ()  # for a model that takes plain inputs, the columns of `x` that hold levels

    @cached_property
    def strata(self) -> np.ndarray:
        return self.outcome.strata(self.target)

    @property
    def priors(self) -> np.ndarray:
        """The shares of the classes, or of another outcome's strata."""
        totals = np.bincount(self.strata, self.weights)
        return totals / totals.sum()

    @property
    def row_weights(self) -> np.ndarray:
        return np.ones(len(self.target)) if self.weights is None else self.weights

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.weights is None else self.weights[rows] / self.weights[rows].mean()

    def subset(self, rows: np.ndarray) -> "Sample":
        groups = None if self.groups is None else self.groups[rows]
        x = self.x[rows].astype(float, copy=False)  # only the whole of a large table is kept in float32
        return Sample(x, self.target[rows], self.outcome, self.weights_of(rows), groups, self.categorical)

    def possible_folds(self, wanted: int) -> int:
        """No more folds than groups, so that none is empty."""
        return wanted if self.groups is None else min(wanted, len(np.unique(self.groups)))

    def folds(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """A fold for each row. A class that lies in one fold alone can never be held out: its groups get −1."""
        folds = assign_folds(self.strata, len(self.strata), count, rng, self.groups)
        classes = self.strata if self.outcome.events else np.zeros_like(folds)  # a quantity's strata only balance
        table = np.zeros((classes.max() + 1, count), bool)
        table[classes, folds] = True
        is_needed = table.sum(axis=1)[classes] == 1
        if self.groups is not None:
            is_needed = np.isin(self.groups, self.groups[is_needed])
        return np.where(is_needed, -1, folds)

    def hold_out(self, share: float, rng: np.random.Generator) -> np.ndarray:
        """A mask of about that share of each class, and never all of one."""
        return hold_out(self.strata, share, rng, self.groups)


@dataclass(frozen=True)
class HeldOut:
    """What a fit's own inner folds gave: predictions for rows, from models that were not trained on them."""

    rows: np.ndarray  # positions in the sample; on a large table, not all of them
    folds: np.ndarray  # for each of these rows, which of `models` left it out
    scores: np.ndarray  # (these rows, scores), after the fit's own steps
    models: tuple[Any, ...]  # each has `scores(x)`

    @classmethod
    def of_each_row(cls, scores: np.ndarray) -> "HeldOut":
        """From a formula that leaves out one case at a time, and so has no models."""
        return cls(np.arange(len(scores)), np.zeros(len(scores), int), scores, ())


@dataclass(frozen=True)
class Fit:
    model: Any
    details: FitDetails = field(default_factory=dict)  # columns of runs.csv
    history: list[FitDetails] = field(default_factory=list)
    best_member: "Fit | None" = None
    held_out: HeldOut | None = None  # from a kind that has inner folds anyway
    steps: tuple[Step, ...] = ()  # that the model's scores need, such as a calibration

    def scores(self, x: np.ndarray) -> np.ndarray:
        return apply_steps(self.steps, self.model.scores(x))


class Recorder(Protocol):
    """Keeps the course of an iterative fit, for history.csv."""

    rows: list[FitDetails]

    def is_due(self, epoch: int) -> bool: ...

    def record(self, epoch: int, value: float, fit: Callable[[], Fit]) -> None: ...


@dataclass(frozen=True)
class FitContext:
    seed: int
    threads: int = 1
    history: Recorder | None = None
    progress: Callable[[float], None] | None = None  # takes the share of the fit that is done, from 0 to 1


@dataclass(frozen=True)
class Kind:
    """One kind of model.

    Attributes
    ----------
    options
        The class of its keys in a spec.
    fit
        From options, encoded rows and a context to a Fit. The fitted model has `scores(x)`, a formula as a term's is.
    archive
        The dataclasses of a fitted model, by their names in a model file. None for a kind that cannot be saved.
    tasks
        The outcomes that it can predict, beside those that name it among their usual models.
    projects
        Whether a fitted model has a discriminant projection: `project(x)`, `vectors` and `class_means`.
    learning_curve
        For a kind that trains in epochs, the title of what it minimises, given its options as a spec has them.
    is_constant
        Whether it gives every row the same answer. Reports show such a model in tables, but not in figures.
    has_best_member
        Whether its fit also reports a `best_member`.
    prepare
        Called with its options before the first fit of a command, to compile what is slow to compile one by one.
    selection
        Which family of tests `select-architecture` can apply to it.
    description
        What it is, as the methods of a paper would name it.
    has_ratios
        Whether its coefficients are odds or hazard ratios, which a training folder then lists.
    is_linear, is_additive
        Given its options as a spec has them, whether it is a line, or a sum of curves. The verdict prefers the simpler.
    """

    options: type[ModelOptions]
    fit: Callable[[Any, Sample, FitContext], Fit]
    archive: Mapping[str, type] | None
    tasks: tuple[Task, ...] = ("classification",)
    projects: bool = False
    learning_curve: Callable[[Mapping[str, Any]], str] | None = None
    is_constant: bool = False
    has_best_member: bool = False
    prepare: Callable[[Any], None] | None = None
    selection: Literal["network", "linear"] | None = None
    description: str = "a model"
    has_ratios: bool = False
    is_linear: Callable[[Mapping[str, Any]], bool] = lambda options: False
    is_additive: Callable[[Mapping[str, Any]], bool] = lambda options: False
