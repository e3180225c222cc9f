"""What a metric is given, the tested rows with a model's answers for them, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np


class Estimate(NamedTuple):
    """A figure, with what its interval needs.

    Attributes
    ----------
    value
        The figure.
    influence
        Computes each row's weight times the derivative of the figure by that weight. The sum of their squares is the
        figure's sampling variance.
    among
        For a share, a mask of the rows that it is a share of. None stands for all rows.
    remark
        What the method of its interval should add.
    excess
        How far the fewness of the rows may have raised the figure. Its interval reaches that much lower.
    """

    value: float
    influence: Callable[[], np.ndarray]
    among: np.ndarray | None = None
    remark: str = ""
    excess: float = 0.0


def weighted_mean(values: np.ndarray, weights: np.ndarray, among: np.ndarray | None = None) -> Estimate | None:
    """The mean over the rows of a mask, or over all. None if there are no such rows."""
    weights = weights if among is None else weights * among
    if not (total := weights.sum()):
        return None
    mean = float((weights * values).sum() / total)
    return Estimate(mean, lambda: (values - mean) * weights / total, among)


@dataclass(frozen=True)
class Tested:
    """Rows on which a model was tested."""

    actual: np.ndarray  # (rows,) positions in the classes, or (rows, outputs) for a quantity
    predicted: np.ndarray  # likewise
    probabilities: np.ndarray | None  # (rows, classes)
    weights: np.ndarray  # (rows,) all 1 unless the table has weights
    classes: int | None = None
    positive: int | None = None  # the class of interest
    folds: np.ndarray | None = None  # (rows,) which fold's model answered; None if one model answered all
    has_fixed_classes: bool = False  # whether the weights bring the classes to the shares of a population

    __test__ = False  # not a test class, whatever pytest makes of its name

    @property
    def scope(self) -> Literal["classes", "quantity"]:
        """Which metrics describe these rows as a whole."""
        return "quantity" if self.classes is None else "classes"

    @cached_property
    def class_weights(self) -> np.ndarray:
        return np.bincount(self.actual, self.weights, self.classes or 0)

    @cached_property
    def present(self) -> list[int]:
        """The classes that occur in these rows."""
        return np.flatnonzero(self.class_weights).tolist()

    @property
    def in_rarest_class(self) -> np.ndarray:
        return self.actual == min(self.present, key=self.class_weights.__getitem__)

    @cached_property
    def focus(self) -> "OneClass":
        """The event whose probability is checked: the positive class or, without one, that the likeliest is right."""
        if self.positive is not None:
            return self._against_rest(self.positive)
        if self.probabilities is None:
            return OneClass(
                self.predicted == self.actual, np.ones(len(self.actual), bool), None, self.weights, self.folds
            )
        is_right = self.probabilities.argmax(axis=1) == self.actual
        return OneClass(
            is_right, np.ones(len(is_right), bool), self.probabilities.max(axis=1), self.weights, self.folds
        )

    def one_class(self, label: int) -> "OneClass":
        return self.focus if label == self.positive else self._against_rest(label)

    def _against_rest(self, label: int) -> "OneClass":
        scores = None if self.probabilities is None else np.ascontiguousarray(self.probabilities[:, label])
        return OneClass(self.actual == label, self.predicted == label, scores, self.weights, self.folds)

    def subset(self, rows: np.ndarray) -> "Tested":
        probabilities, folds = (None if each is None else each[rows] for each in (self.probabilities, self.folds))
        answers = self.actual[rows], self.predicted[rows], probabilities
        return Tested(*answers, self.weights[rows], self.classes, self.positive, folds, self.has_fixed_classes)


class Ranking(NamedTuple):
    """A cut-off at every distinct score, from the highest down."""

    order: np.ndarray  # the rows, by falling score
    ends: np.ndarray  # for each cut-off, the last place in `order` that is at or above it
    scores: np.ndarray  # the cut-offs
    found: np.ndarray  # the weight of the class's rows at or above each cut-off
    false_alarms: np.ndarray  # and of the other rows

    def mirrored(self) -> "Ranking":
        """Of two classes, the other one's ranking, without sorting again."""
        starts = np.append(0, self.ends[:-1] + 1)[::-1]
        found, false_alarms = (side[-1] - np.append(0, side[:-1])[::-1] for side in (self.false_alarms, self.found))
        return Ranking(self.order[::-1], len(self.order) - 1 - starts, 1 - self.scores[::-1], found, false_alarms)

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """From a value for each cut-off, the value at each row's own score."""
        spread = np.empty(len(self.order))
        spread[self.order] = values if len(values) == len(spread) else values.repeat(np.diff(self.ends, prepend=-1))
        return spread


class Fold(NamedTuple):
    """The rows that one fitted model answered."""

    positions: np.ndarray | slice  # among the rows of all folds
    rows: "OneClass"


@dataclass(frozen=True)
class OneClass:
    """Tested rows, seen as one class against the rest."""

    actual: np.ndarray  # (rows,) whether the row is of this class
    predicted: np.ndarray  # (rows,) whether it was called so
    probabilities: np.ndarray | None  # (rows,) of this class
    weights: np.ndarray
    folds: np.ndarray | None = None

    @property
    def can_be_ranked(self) -> bool:
        """Whether there are probabilities, and rows on both sides."""
        return self.probabilities is not None and bool(self.actual.any()) and not self.actual.all()

    @property
    def by_fold(self) -> list[Fold]:
        return self._several_folds or [Fold(slice(None), self)]

    @cached_property
    def _several_folds(self) -> list[Fold]:
        if self.folds is None or self.folds.min() == self.folds.max():
            return []
        order = np.argsort(self.folds.astype(np.min_scalar_type(self.folds.max())), kind="stable")  # a radix sort
        folds = []
        for rows in np.split(order, np.flatnonzero(np.diff(self.folds[order])) + 1):
            scores = None if self.probabilities is None else self.probabilities[rows]
            folds.append(Fold(rows, OneClass(self.actual[rows], self.predicted[rows], scores, self.weights[rows])))
        return folds

    @cached_property
    def ranking(self) -> Ranking:
        assert self.probabilities is not None
        order = np.argsort(-self.probabilities)
        scores = self.probabilities.take(order)
        weights = self.weights if self.weights.min() == self.weights.max() else self.weights.take(order)
        own = np.where(self.actual.take(order), weights, 0.0)
        totals = scores, own.cumsum(), (weights - own).cumsum()
        ends = np.flatnonzero(np.concatenate([scores[1:] != scores[:-1], [True]]))
        return Ranking(order, ends, *(totals if len(ends) == len(order) else (total[ends] for total in totals)))
