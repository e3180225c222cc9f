"""From class probabilities to a class: the rule, the costs of errors, and a cut-off."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from nldacli.data.dataset import Dataset
from nldacli.errors import InputError, suggest

Rule = Literal["bayes", "compromise", "balanced", "nearest-mean"]

# Each of these rules is the best one for (1 − share) · accuracy + share · balanced accuracy.
_BALANCED_SHARE = {"bayes": 0.0, "compromise": 0.3, "balanced": 1.0}
_INPUTS_COMPARED = 50


class Goal(NamedTuple):
    """What a cut-off on the positive class's probability is to achieve."""

    option: str  # threshold, sensitivity or alert_share
    value: float

    @property
    def cases_needed(self) -> int:
        """Of new scores, 1 / (n + 1) fall below the lowest of n, and as many above the highest."""
        return math.ceil(round(1 / min(self.value, 1 - self.value), 6)) - 1

    def counted_cases(self, data: Dataset) -> int:
        """The independent training cases that it is a share of."""
        rows = np.arange(data.training_count)
        return independent_count(
            data, rows[data.target[rows] == data.positive] if self.option == "sensitivity" else rows
        )

    def check(self, data: Dataset, rows: str = "the training rows") -> None:
        """Refuse a share that these rows are too few to place a cut-off for."""
        if self.option == "threshold" or not data.classes or data.positive is None:
            return
        noun = f"cases of '{data.classes[data.positive]}'" if self.option == "sensitivity" else "cases"
        count = self.counted_cases(data)
        if count < self.cases_needed:
            least = math.ceil(1000 / (count + 1)) / 1000
            raise InputError(
                f"{self.option} {self.value:g} needs {self.cases_needed} independent {noun}, and {rows} "
                f"hold {count}. They can promise from {least:g} to {1 - least:g}. Ask for that, or give threshold."
            )


def independent_count(data: Dataset, rows: np.ndarray) -> int:
    """A group of rows counts once if their inputs are equal, and in full if they differ as much as any rows do."""
    if data.cases.units is None or not len(rows):
        return len(rows)
    _, groups, sizes = np.unique(data.cases.units[rows], return_inverse=True, return_counts=True)
    shares_within = []
    for values in data.inputs[rows, :_INPUTS_COMPARED].T:
        is_known = ~np.isnan(values)
        if is_known.any() and np.ptp(values[is_known]) > 0:
            centred = np.where(is_known, values - values[is_known].mean(), 0)
            within = centred - (np.bincount(groups, centred) / sizes)[groups]
            shares_within.append(within @ within / (centred @ centred))
    return round(len(sizes) + (len(rows) - len(sizes)) * float(np.mean(shares_within or [0])))


@dataclass(frozen=True)
class Decision:
    costs: np.ndarray | None  # (actual, predicted); None for the nearest mean
    positive: int | None = None  # with a cut-off, the class that a row gets if its probability is above it
    cutoff: float | None = None

    @classmethod
    def of(
        cls,
        rule: Rule,
        classes: Sequence[str],
        priors: np.ndarray,
        costs: Mapping[str, Mapping[str, float]] | None = None,
    ) -> Self:
        """`priors` are the classes' shares where the model will be used."""
        if rule == "nearest-mean":
            return cls(None)
        balance = _BALANCED_SHARE[rule]
        importance = (1 - balance) + balance / (len(classes) * priors)
        return cls(importance[:, None] * _costs(costs or {}, classes))

    def labels(self, probabilities: np.ndarray) -> np.ndarray:
        """The class of least expected cost. A cut-off alone decides on its class."""
        expected_costs = probabilities @ self.costs
        if self.cutoff is not None:
            expected_costs[:, self.positive] = np.where(probabilities[:, self.positive] > self.cutoff, -np.inf, np.inf)
        return np.argmin(expected_costs, axis=1)

    def threshold(self, positive: int | None) -> float | None:
        """The probability above which a row is called positive. With two classes, costs imply one."""
        if self.cutoff is not None:
            return self.cutoff if positive == self.positive else None
        if positive is None or self.costs is None or len(self.costs) != 2:
            return None
        false_alarm, miss = (
            self.costs[label, 1 - label] - self.costs[label, label] for label in (1 - positive, positive)
        )
        return float(false_alarm / (false_alarm + miss)) if false_alarm + miss > 0 else None


def _position(label: str, classes: Sequence[str], option: str) -> int:
    if label not in classes:
        raise InputError(f"{option}: there is no class '{label}'. {suggest(label, classes)}")
    return classes.index(label)


def priors_by_position(given: Mapping[str, float], classes: Sequence[str]) -> np.ndarray:
    priors = np.zeros(len(classes))
    for label, prior in given.items():
        priors[_position(label, classes, "priors")] = prior
    if not priors.all():
        raise InputError(f"priors: give one for every class; '{classes[int(priors.argmin())]}' has none.")
    return priors / priors.sum()


def _costs(given: Mapping[str, Mapping[str, float]], classes: Sequence[str]) -> np.ndarray:
    costs = 1 - np.eye(len(classes))
    for actual, row in given.items():
        for predicted, cost in row.items():
            costs[_position(actual, classes, "costs"), _position(predicted, classes, "costs")] = cost
    return costs
