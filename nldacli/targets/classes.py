"""Classes without an order. A target is (rows,) labels, and scores are log-probabilities up to a constant a row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nldacli.data.dataset import Dataset
from nldacli.targets.interface import Loss, Outcome, Values


def softmax(scores: Values) -> Values:
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def log_sum_exp(scores: np.ndarray) -> np.ndarray:
    """Over the last axis. SciPy's takes several times as long."""
    largest = scores.max(axis=-1)
    return largest + np.log(np.exp(scores - largest[..., None]).sum(axis=-1))


class LogLoss(Loss):
    """The target is the classes' indicators. Two classes have one output, the second class against the first."""

    def best_constant(self, weights: np.ndarray) -> np.ndarray:
        if self.outputs == 1:
            return np.diff(np.log(np.bincount(self.target[0].astype(int), weights)))
        logs = np.log(np.bincount(self.target.argmax(axis=0), weights))
        return logs - logs.mean()

    def evaluate(self, outputs: np.ndarray, weights: np.ndarray) -> float:
        losses = self._turn_into_probabilities(outputs)
        outputs -= self.target
        return float((losses * weights).sum(dtype=float))

    def curvature(self, outputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
        probabilities = outputs.copy()
        self._turn_into_probabilities(probabilities)
        return probabilities * (1 - probabilities)

    def usual_curvature(self, weights: np.ndarray) -> np.ndarray:
        shares = self.target @ weights / weights.sum()
        return shares * (1 - shares)

    def to_scores(self, values: np.ndarray) -> np.ndarray:
        return super().to_scores(np.concatenate([-values, values]) / 2 if self.outputs == 1 else values)

    def _turn_into_probabilities(self, log_odds: np.ndarray) -> np.ndarray:
        """In place. Returns the rows' losses."""
        if self.outputs == 1:
            np.clip(log_odds, -60, 60, out=log_odds)
            explained = log_odds * self.target
            totals = np.exp(log_odds, out=log_odds) + 1
        else:
            log_odds -= log_odds.max(axis=-2, keepdims=True)
            explained = np.einsum("...or,or->...r", log_odds, self.target)[..., None, :]
            np.maximum(log_odds, -40, out=log_odds)  # subnormal numbers would slow every later product
            totals = np.exp(log_odds, out=log_odds).sum(axis=-2, keepdims=True)
        log_odds /= totals
        return np.log(totals) - explained


@dataclass(frozen=True)
class Classes(Outcome):
    task = "classification"
    noun = "classes"
    loss_name = "log_loss"
    usual_models = ({"kind": "fisher"}, {"kind": "logistic"}, {"kind": "nlda"}, {"kind": "majority"})
    has_classes = True

    @classmethod
    def of(cls, data: Dataset) -> Self:
        return cls(len(data.classes or ()))

    def loss(self, target: np.ndarray, weights: np.ndarray) -> LogLoss:
        labels = np.arange(1 if self.size == 2 else 0, self.size)
        return LogLoss((target == labels[:, None]).astype(np.float32))

    def expected(self, scores: Values) -> Values:
        return softmax(scores)

    def row_losses(self, scores: np.ndarray, target: np.ndarray) -> np.ndarray:
        return log_sum_exp(scores) - scores[np.arange(len(scores)), :, target]

    def as_numbers(self, target: np.ndarray) -> np.ndarray:
        return np.eye(self.size)[target]

    def centred(self, target: np.ndarray) -> np.ndarray:
        return self.as_numbers(target) - np.bincount(target, minlength=self.size) / len(target)

    def strata(self, target: np.ndarray) -> np.ndarray:
        return target

    @property
    def contrasts(self) -> np.ndarray:
        return np.linalg.qr(np.ones((self.size, 1)), mode="complete")[0][:, 1:]

    def explained(self, scores: np.ndarray, output: int) -> np.ndarray:
        """The log-odds of one class against all the others."""
        if self.size == 2:
            return scores[..., output] - scores[..., 1 - output]
        return scores[..., output] - log_sum_exp(np.delete(scores, output, axis=-1))

    def each_explained(self, scores: np.ndarray) -> np.ndarray:
        is_best = np.arange(self.size) == scores.argmax(axis=-1)[..., None]
        shifted = scores - scores.max(axis=-1, keepdims=True)
        odds = np.where(is_best, 0.0, np.exp(shifted))
        against_best = log_sum_exp(np.where(is_best, -np.inf, shifted))[..., None]
        return shifted - np.where(is_best, against_best, np.log1p(odds.sum(axis=-1, keepdims=True) - odds))

    def columns(self, targets: Sequence[str], classes: Sequence[str]) -> list[str]:
        return ["prediction", *(f"p_{name}" for name in classes)]
