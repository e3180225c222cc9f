"""The held-out answers of several models on one table: the evidence on each, and their paired differences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from nldacli.evidence.assessment import Assessment, Key, assess, figures_to_compare
from nldacli.evidence.intervals import Difference, difference
from nldacli.evidence.sampling import Repeat, Sampled, mutual_training
from nldacli.targets.interface import Outcome
from nldacli.targets.metrics.interface import AnsweredRows, Metric
from nldacli.targets.table import METRICS

Place = tuple[int, int]  # a split: its repeat and fold
Population = tuple[float, ...]  # the share of each class among the cases that a model is meant for

RESAMPLED_SPLITS = ("cv", "holdout")  # the kinds of split whose test rows are training rows of other splits


class Answers(NamedTuple):
    """What a model said of the test rows of one split."""

    rows: np.ndarray  # positions in the table
    predicted: np.ndarray
    probabilities: np.ndarray | None


class BeforeAndAfter(NamedTuple):
    """A model and its update, on the same rows, in the same folds."""

    intervals: list[dict[str, Any]]  # as in intervals.csv, of the models `before` and `after`
    change: dict[str, Any]  # of the loss, as in differences.csv
    rows: int
    is_cross_validated: bool
    is_weighted: bool  # to the priors


@dataclass(frozen=True)
class Truth:
    """What is known of every row of the table."""

    outcome: Outcome
    actual: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None  # the case of each row, numbered from 0
    positive: int | None
    row_numbers: np.ndarray | None = None  # in the user's file

    def answered(
        self, answers: Answers, folds: np.ndarray | None = None, population: Population | None = None
    ) -> AnsweredRows:
        rows, predicted, probabilities = answers
        actual, weights = self.actual[rows], np.ones(len(rows)) if self.weights is None else self.weights[rows]
        if population is not None:
            weights = weights * np.array(population)[actual] / np.bincount(actual, weights)[actual]
            weights /= weights.mean()
        is_fixed = population is not None
        return AnsweredRows(self.outcome, actual, predicted, probabilities, weights, self.positive, folds, is_fixed)

    def best_constant(self, rows: np.ndarray) -> np.ndarray:
        """What is best said of these rows without any input: the shares of the classes, or the mean."""
        weights = None if self.weights is None else self.weights[rows]
        return self.outcome.expected_without_inputs(self.actual[rows], weights)

    def constant_answers(self, rows: np.ndarray, constant: np.ndarray) -> Answers:
        return Answers(rows, *self.outcome.answers(np.broadcast_to(constant, (len(rows), len(constant)))))

    def by_common_rule(self, answers: Answers) -> Answers:
        """With the likeliest class in place of the model's own decision, unless it gives nothing else."""
        rows, _, probabilities = answers
        return answers if probabilities is None else Answers(rows, *self.outcome.answers(probabilities))


def leading_metric(outcome: Outcome, figures: Mapping[str, Mapping[str, float]]) -> tuple[Metric, list[str]]:
    """From each model's overall figures: the metric that ranks the models, and their names from the best down."""
    shared = (name for name in outcome.leading_metrics if all(name in own for own in figures.values()))
    metric = METRICS[next(shared)]
    return metric, sorted(figures, key=lambda model: figures[model][metric.name], reverse=metric.better == "higher")


def alike_in_population(models: Sequence[str], populations: Mapping[str, Population]) -> list[str]:
    """The models that can be ranked together: those with the first priors that any model has, or else all."""
    first = next((populations[model] for model in models if model in populations), None)
    return [model for model in models if populations.get(model) == first]


def pool(splits: Mapping[Place, Answers]) -> dict[int, tuple[np.ndarray, Answers]]:
    """For each repeat, the answers of all its folds in the table's order, after the fold of each row."""
    by_repeat: dict[int, dict[int, Answers]] = {}
    for (repeat, fold), answers in splits.items():
        by_repeat.setdefault(repeat, {})[fold] = answers
    pooled = {}
    for repeat, folds in by_repeat.items():
        rows, predicted, probabilities = zip(*folds.values(), strict=True)
        order = np.argsort(np.concatenate(rows), kind="stable")  # which merges sorted runs quickly

        def merged(parts: Sequence[np.ndarray], order: np.ndarray = order) -> np.ndarray:
            return np.concatenate(parts).take(order, axis=0)

        answers = Answers(merged(rows), merged(predicted), None if probabilities[0] is None else merged(probabilities))
        pooled[repeat] = np.repeat(list(folds), list(map(len, rows)))[order], answers
    return pooled


@dataclass
class Comparison:
    """Models that were tested on one table.

    Attributes
    ----------
    models
        Each with at least one split. A split has the same rows for every model.
    populations
        For the models that were given priors. Their test rows are weighted to these.
    resampled_rows
        The number of rows from which the splits drew their test rows at random, or 0 if they did not.
    """

    truth: Truth
    models: Mapping[str, Mapping[Place, Answers]]
    populations: Mapping[str, Population] = field(default_factory=dict)
    resampled_rows: int = 0
    _compared: dict[tuple[str, frozenset[Place]], dict[Key, Sampled]] = field(default_factory=dict)

    def repeats(self, model: str) -> list[Repeat]:
        return self._repeats(self.models[model], self.populations.get(model))

    def assessment(self, model: str) -> Assessment:
        places = frozenset(self.models[model])
        found = assess(self.repeats(model), len(self.truth.actual), self.truth.groups, self.mutual(model, places))
        self._compared[model, places] = found.headlines | self._figures(model, places, depend_on_rule=True)
        return found

    def shared_splits(self, model: str, baseline: str) -> frozenset[Place]:
        return frozenset(self.models[model]).intersection(self.models[baseline])

    def compared_figures(self, model: str, places: frozenset[Place] | None = None) -> dict[Key, Sampled]:
        """The headline figures, with the decisions of every model made by one rule."""
        places = frozenset(self.models[model]) if places is None else places
        if (model, places) not in self._compared:
            self._compared[model, places] = self._figures(model, places, False) | self._figures(model, places, True)
        return self._compared[model, places]

    def differences(self, model: str, baseline: str) -> dict[Key, Difference]:
        """On the splits that both models finished. Across populations, only the metrics that ignore prevalence."""
        if not (places := self.shared_splits(model, baseline)):
            return {}
        own, other = (self.compared_figures(name, places) for name in (model, baseline))
        keys = sorted((key for key in own if key in other), key=lambda key: list(METRICS).index(key[0]))
        if self.populations.get(model) != self.populations.get(baseline):
            keys = [key for key in keys if METRICS[key[0]].ignores_prevalence]
        mutual = self.mutual(model, places)
        return {key: difference(own[key], other[key], mutual) for key in keys}

    def gain(self, model: str, constants: Mapping[Place, np.ndarray]) -> tuple[str, Difference]:
        """The first leading metric that the model has, and its difference from saying each split's constant."""
        splits, own = self.models[model], self.compared_figures(model)
        name = next(name for name in self.truth.outcome.leading_metrics if (name, None) in own)
        answers = {place: self.truth.constant_answers(rows, constants[place]) for place, (rows, _, _) in splits.items()}
        constant = self._sample(answers, self.populations.get(model), [self.truth.outcome.metric(name)])[name, None]
        return name, difference(own[name, None], constant, self.mutual(model))

    def _figures(self, model: str, places: frozenset[Place], depend_on_rule: bool) -> dict[Key, Sampled]:
        headlines = self.truth.outcome.headlines.values()
        metrics = [metric for metric in headlines if metric.depends_on_rule == depend_on_rule]
        splits = {place: answers for place, answers in self.models[model].items() if place in places}
        if depend_on_rule:
            splits = {place: self.truth.by_common_rule(answers) for place, answers in splits.items()}
        return self._sample(splits, self.populations.get(model), metrics)

    def _sample(
        self, splits: Mapping[Place, Answers], population: Population | None, metrics: Sequence[Metric]
    ) -> dict[Key, Sampled]:
        return figures_to_compare(self._repeats(splits, population), len(self.truth.actual), self.truth.groups, metrics)

    def _repeats(self, splits: Mapping[Place, Answers], population: Population | None) -> list[Repeat]:
        return [
            Repeat(answers.rows, self.truth.answered(answers, folds, population))
            for folds, answers in pool(splits).values()
        ]

    def mutual(self, model: str, places: frozenset[Place] | None = None) -> float:
        """`mutual_training`, of these splits or of all that the model has."""
        sizes: dict[int, list[int]] = {}
        for place in sorted(self.models[model] if places is None else places):
            sizes.setdefault(place[0], []).append(len(self.models[model][place].rows))
        return mutual_training(list(sizes.values()), self.resampled_rows) if self.resampled_rows else 0.0
