"""The held-out answers of several models on one table: the evidence on each, and their paired differences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nldacli.evidence.assessment import Assessment, Key, Repeat, assess
from nldacli.evidence.intervals import Difference, difference
from nldacli.evidence.tested import Tested

Place = tuple[int, int]  # a split: its repeat and fold


class Answers(NamedTuple):
    """What a model said of the test rows of one split."""

    rows: np.ndarray  # positions in the table
    predicted: np.ndarray
    probabilities: np.ndarray | None


@dataclass(frozen=True)
class Truth:
    """What is known of every row of the table."""

    actual: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None
    classes: int | None
    positive: int | None

    def tested(self, answers: Answers) -> Tested:
        rows, predicted, probabilities = answers
        weights = np.ones(len(rows)) if self.weights is None else self.weights[rows]
        return Tested(self.actual[rows], predicted, probabilities, weights, self.classes, self.positive)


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
    truth: Truth
    models: Mapping[str, Mapping[Place, Answers]]  # each with at least one split
    _assessed: dict[tuple[str, frozenset[Place]], Assessment] = field(default_factory=dict)

    def repeats(self, model: str, places: frozenset[Place] | None = None) -> list[Repeat]:
        splits = {place: answers for place, answers in self.models[model].items() if places is None or place in places}
        return [Repeat(answers.rows, self.truth.tested(answers)) for _, answers in pool(splits).values()]

    def assessment(self, model: str) -> Assessment:
        return self._assess(model, frozenset(self.models[model]), headlines_only=False)

    def shared_splits(self, model: str, baseline: str) -> frozenset[Place]:
        return frozenset(self.models[model]).intersection(self.models[baseline])

    def differences(self, model: str, baseline: str) -> dict[Key, Difference]:
        """In the headline metrics, on the splits that both models finished."""
        if not (places := self.shared_splits(model, baseline)):
            return {}
        own, other = (self._assess(name, places, headlines_only=True).headlines for name in (model, baseline))
        return {key: difference(figure, other[key]) for key, figure in own.items() if key in other}

    def _assess(self, model: str, places: frozenset[Place], headlines_only: bool) -> Assessment:
        """A full assessment also serves for the headlines, so ask for that one first."""
        known = self._assessed.get((model, places))
        if known is None or (known.headlines_only and not headlines_only):
            known = assess(self.repeats(model, places), len(self.truth.actual), self.truth.groups, headlines_only)
            self._assessed[model, places] = known
        return known
