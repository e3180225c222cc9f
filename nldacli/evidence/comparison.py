"""The held-out answers of several models on one table: the evidence on each, and their paired differences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nldacli.evidence.assessment import Assessment, Key, assess, figures_to_compare
from nldacli.evidence.intervals import Difference, difference
from nldacli.evidence.metrics import LEADING_METRICS, METRICS, Metric
from nldacli.evidence.sampling import Repeat, Sampled, mutual_training
from nldacli.evidence.tested import Tested

Place = tuple[int, int]  # a split: its repeat and fold
Population = tuple[float, ...]  # the share of each class among the cases that a model is meant for

RESAMPLED_SPLITS = ("cv", "holdout")  # the kinds of split whose test rows are training rows of other splits


class Answers(NamedTuple):
    """What a model said of the test rows of one split."""

    rows: np.ndarray  # positions in the table
    predicted: np.ndarray
    probabilities: np.ndarray | None

    def by_common_rule(self) -> "Answers":
        """With the likeliest class in place of the model's own decision, unless it gives nothing else."""
        return self if self.probabilities is None else self._replace(predicted=self.probabilities.argmax(axis=1))


@dataclass(frozen=True)
class Truth:
    """What is known of every row of the table."""

    actual: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None  # the case of each row, numbered from 0
    classes: int | None
    positive: int | None
    row_numbers: np.ndarray | None = None  # in the user's file

    def tested(self, answers: Answers, folds: np.ndarray | None = None, population: Population | None = None) -> Tested:
        rows, predicted, probabilities = answers
        actual, weights = self.actual[rows], np.ones(len(rows)) if self.weights is None else self.weights[rows]
        if population is not None:
            weights = weights * np.array(population)[actual] / np.bincount(actual, weights)[actual]
            weights /= weights.mean()
        is_fixed = population is not None
        return Tested(actual, predicted, probabilities, weights, self.classes, self.positive, folds, is_fixed)

    def best_constant(self, rows: np.ndarray) -> np.ndarray:
        """What is best said of these rows without any input: the shares of the classes, or the mean."""
        weights = None if self.weights is None else self.weights[rows]
        if self.classes is None:
            return np.average(self.actual[rows], axis=0, weights=weights)
        totals = np.bincount(self.actual[rows], weights, self.classes)
        return totals / totals.sum()

    def constant_answers(self, rows: np.ndarray, constant: np.ndarray) -> Answers:
        repeated = np.broadcast_to(constant, (len(rows), len(constant)))
        if self.classes is None:
            return Answers(rows, repeated, None)
        return Answers(rows, np.full(len(rows), constant.argmax()), repeated)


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
        found = assess(self.repeats(model), len(self.truth.actual), self.truth.groups, self._mutual(model, places))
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
        mutual = self._mutual(model, places)
        return {key: difference(own[key], other[key], mutual) for key in keys}

    def gain(self, model: str, constants: Mapping[Place, np.ndarray]) -> tuple[str, Difference]:
        """The first leading metric that the model has, and its difference from saying each split's constant."""
        splits, own = self.models[model], self.compared_figures(model)
        name = next(name for name in LEADING_METRICS if (name, None) in own)
        answers = {place: self.truth.constant_answers(rows, constants[place]) for place, (rows, _, _) in splits.items()}
        constant = self._sample(answers, self.populations.get(model), [METRICS[name]])[name, None]
        return name, difference(own[name, None], constant, self._mutual(model, frozenset(splits)))

    def _figures(self, model: str, places: frozenset[Place], depend_on_rule: bool) -> dict[Key, Sampled]:
        metrics = [each for each in METRICS.values() if each.is_headline and each.depends_on_rule == depend_on_rule]
        splits = {place: answers.by_common_rule() for place, answers in self.models[model].items() if place in places}
        return self._sample(splits, self.populations.get(model), metrics)

    def _sample(
        self, splits: Mapping[Place, Answers], population: Population | None, metrics: Sequence[Metric]
    ) -> dict[Key, Sampled]:
        return figures_to_compare(self._repeats(splits, population), len(self.truth.actual), self.truth.groups, metrics)

    def _repeats(self, splits: Mapping[Place, Answers], population: Population | None) -> list[Repeat]:
        return [
            Repeat(answers.rows, self.truth.tested(answers, folds, population))
            for folds, answers in pool(splits).values()
        ]

    def _mutual(self, model: str, places: frozenset[Place]) -> float:
        sizes: dict[int, list[int]] = {}
        for place in sorted(places):
            sizes.setdefault(place[0], []).append(len(self.models[model][place].rows))
        return mutual_training(list(sizes.values()), self.resampled_rows) if self.resampled_rows else 0.0
