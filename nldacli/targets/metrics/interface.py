"""What a metric is, what it is given and what it gives back.

Its function is given `AnsweredRows` or, for a metric of one event, `EventRows`. It returns a number, or None where the
figure is undefined, and should honour the rows' weights. Its interval is then found by the jackknife. Returning an
`Estimate`, as `weighted_mean` does, gives a faster interval.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

import numpy as np

if TYPE_CHECKING:
    from nldacli.targets.interface import Outcome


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
class AnsweredRows:
    """Rows on which a model was tested, with its answers for them."""

    outcome: "Outcome"
    actual: np.ndarray  # the target, as a `Dataset` has it
    predicted: np.ndarray  # this and the next are from `Outcome.answers`
    probabilities: np.ndarray | None  # (rows, events)
    weights: np.ndarray  # (rows,) all 1 unless the table has weights
    positive: int | None = None  # the class of interest
    folds: np.ndarray | None = None  # (rows,) which fold's model answered; None if one model answered all
    has_fixed_classes: bool = False  # whether the weights bring the classes to the shares of a population

    @cached_property
    def class_weights(self) -> np.ndarray:
        return np.bincount(self.actual, self.weights, self.outcome.events)

    @cached_property
    def focus(self) -> "EventRows":
        """The event of interest. It is kept, so that its rows are sorted once for all its figures."""
        return self.outcome.event(self, self.positive)

    def event(self, label: int | None) -> "EventRows":
        return self.focus if label == self.positive else self.outcome.event(self, label)

    def subset(self, rows: np.ndarray) -> Self:
        probabilities, folds = (None if each is None else each[rows] for each in (self.probabilities, self.folds))
        answers = replace(self, predicted=self.predicted[rows], probabilities=probabilities, folds=folds)
        return replace(answers, actual=self.actual[rows], weights=self.weights[rows])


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
    rows: "EventRows"


@dataclass(frozen=True)
class EventRows:
    """Answered rows, seen as one event that happens or not, such as being of one class."""

    actual: np.ndarray  # (rows,) whether the event happened
    predicted: np.ndarray  # (rows,) whether it was predicted
    probabilities: np.ndarray | None  # (rows,) of the event
    weights: np.ndarray
    folds: np.ndarray | None = None

    @property
    def can_be_ranked(self) -> bool:
        """Whether there are probabilities, and rows on both sides."""
        return self.probabilities is not None and bool(self.actual.any()) and not self.actual.all()

    def own(self, values: np.ndarray) -> np.ndarray:
        """From a value for each answered row, those of these rows. Censoring makes them fewer."""
        return values

    def estimate(self, function: Callable[["EventRows"], Estimate | None]) -> Estimate | None:
        """A figure of these rows, with the influences of all the answered rows."""
        return function(self)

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
            folds.append(Fold(rows, EventRows(self.actual[rows], self.predicted[rows], scores, self.weights[rows])))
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


@dataclass(frozen=True)
class Metric:
    """One figure of a run.

    Attributes
    ----------
    name
        Its column in runs.csv, and its name in intervals.csv.
    heading
        Its heading in tables. A share's gets a per cent sign.
    better
        Which direction is better. None if neither is.
    format
        A share is shown in per cent, a coefficient with two decimals, and a count without decimals.
    function
        Computes it from answered rows. None for a detail that a fit reports itself.
    scope
        What it describes: the rows as a whole, one of the outcome's events, or the fit.
    interval
        How its interval is made: by Wilson's method for a share of rows, or else symmetric on the scale that is
        named. `delong` is the logit scale with DeLong's variance.
    is_averaged
        For a metric of one event: whether its mean over the events is reported too. If there is a positive
        class, tables show its figure, since the mean would flatter a rare class.
    is_symmetric
        For a metric of one event: whether two classes always have the same figure, which is then an overall one.
    is_headline
        Whether it is in the main table, and models are compared by it. The others follow in a second table.
    depends_on_rule
        For a headline: whether it rests on a model's decisions, so that models are compared in it under one rule.
    ignores_prevalence
        For a headline: whether models that are meant for different populations can be compared in it.
    shows_skill
        Whether it varies mainly with how well the answers match the outcomes. Its interval then allows for folds
        that train on each other's test rows.
    chance
        Gives its overall value for answers that are guessed. The distance from it tells how much to allow.
    """

    name: str
    heading: str
    better: Literal["higher", "lower"] | None
    format: Literal["share", "number", "coefficient", "count"]
    function: Callable[..., Estimate | float | None] | None = None
    scope: Literal["rows", "event", "fit"] = "rows"
    interval: Literal["wilson", "delong", "logit", "log", "log of 1 minus", "plain"] = "plain"
    is_averaged: bool = False
    is_symmetric: bool = False
    is_headline: bool = False
    depends_on_rule: bool = False
    ignores_prevalence: bool = False
    shows_skill: bool = False
    chance: Callable[[AnsweredRows], float] | None = None

    @property
    def title(self) -> str:
        return f"{self.heading} %" if self.format == "share" else self.heading

    @property
    def words(self) -> str:
        """Its heading, within a sentence."""
        return self.heading if self.heading.isupper() or self.heading.startswith("Brier") else self.heading.lower()

    @property
    def factor(self) -> int:
        """What its figures are multiplied by to be shown."""
        return 100 if self.format == "share" else 1

    def value(self, rows: AnsweredRows | EventRows) -> float | None:
        found = None if self.function is None else self.function(rows)
        if isinstance(found, Estimate):
            return found.value
        return None if found is None else float(found)


headline = partial(Metric, is_headline=True)
skill_headline = partial(Metric, is_headline=True, shows_skill=True)
rule_headline = partial(Metric, is_headline=True, shows_skill=True, depends_on_rule=True)
