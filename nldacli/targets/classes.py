"""Classes without an order. A target is (rows,) labels, and scores are log-probabilities up to a constant a row."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from nldacli.targets.interface import Loss, Outcome, Values
from nldacli.targets.metrics.calibration import calibration_in_the_large, slope_within_folds
from nldacli.targets.metrics.interface import (
    AnsweredRows,
    Estimate,
    EventRows,
    Metric,
    headline,
    rule_headline,
    skill_headline,
    weighted_mean,
)
from nldacli.targets.metrics.ranking import average_precision, roc_auc
from nldacli.targets.sample_size import SampleSize, for_two_classes

LEAST_PROBABILITY = 1e-15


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
        losses = self.turn_into_probabilities(outputs)
        outputs -= self.target
        return float((losses * weights).sum(dtype=float))

    def curvature(self, outputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
        probabilities = outputs.copy()
        self.turn_into_probabilities(probabilities)
        return probabilities * (1 - probabilities)

    def usual_curvature(self, weights: np.ndarray) -> np.ndarray:
        shares = self.target @ weights / weights.sum()
        return shares * (1 - shares)

    def to_scores(self, values: np.ndarray) -> np.ndarray:
        return super().to_scores(np.concatenate([-values, values]) / 2 if self.outputs == 1 else values)

    def turn_into_probabilities(self, log_odds: np.ndarray) -> np.ndarray:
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


def accuracy(rows: AnsweredRows) -> Estimate | None:
    return weighted_mean(rows.predicted == rows.actual, rows.weights)


def balanced_accuracy(rows: AnsweredRows) -> Estimate:
    """The mean recall of the classes that the rows have."""
    hits, present, weights = rows.predicted == rows.actual, np.flatnonzero(rows.class_weights), _evened_weights(rows)
    totals = np.bincount(rows.actual, weights, len(rows.class_weights)).clip(1e-300)
    recalls = np.bincount(rows.actual[hits], weights[hits], len(totals)) / totals

    def influence() -> np.ndarray:
        return (hits - recalls[rows.actual]) * weights / (len(present) * totals[rows.actual])

    rarest = present[rows.class_weights[present].argmin()]
    remark = "" if weights is rows.weights else "within folds"
    return Estimate(float(recalls[present].mean()), influence, (rows.actual == rarest) & (weights > 0), remark)


def _evened_weights(rows: AnsweredRows) -> np.ndarray:
    """With these a fold counts alike in every class's recall, so a model gains nothing by following the folds' shares.

    A fold counts as it does in the ROC AUC, and so not at all if it has one class. If that would leave out a whole
    class, as with one row a fold, the rows keep their weights.
    """
    if rows.folds is None or rows.folds.min() == rows.folds.max():
        return rows.weights
    classes, folds = len(rows.class_weights), int(rows.folds.max()) + 1
    cells = rows.folds * classes + rows.actual
    counts = np.bincount(cells, minlength=folds * classes).reshape(folds, classes)
    sizes, commonest = counts.sum(axis=1), counts.max(axis=1)
    fold_weights = commonest * (sizes - commonest) / sizes.clip(1)
    if not (fold_weights @ counts)[rows.class_weights > 0].all():
        return rows.weights
    return rows.weights * fold_weights[rows.folds] / np.bincount(cells, rows.weights).clip(1e-300)[cells]


def log_loss(rows: AnsweredRows) -> Estimate | None:
    if rows.probabilities is None:
        return None
    likelihoods = rows.probabilities[np.arange(len(rows.actual)), rows.actual]
    return weighted_mean(-np.log(likelihoods.clip(LEAST_PROBABILITY)), rows.weights)


def brier(rows: AnsweredRows) -> Estimate | None:
    """The squared error of the probabilities, summed over the classes. With two classes, that of one of them."""
    if (probabilities := rows.probabilities) is None:
        return None
    if rows.outcome.size == 2:
        return weighted_mean((probabilities[:, 1] - rows.actual) ** 2, rows.weights)
    likelihoods = probabilities[np.arange(len(rows.actual)), rows.actual]
    squares = np.einsum("rc,rc->r", probabilities, probabilities)
    return weighted_mean(squares - likelihoods**2 + (1 - likelihoods) ** 2, rows.weights)


def calibration_intercept(rows: AnsweredRows) -> Estimate | None:
    return calibration_in_the_large(rows.focus)


def calibration_slope(rows: AnsweredRows) -> Estimate | None:
    return slope_within_folds(rows.focus)


def sensitivity(rows: EventRows) -> Estimate | None:
    return weighted_mean(rows.predicted, rows.weights, among=rows.actual)


def specificity(rows: EventRows) -> Estimate | None:
    return weighted_mean(~rows.predicted, rows.weights, among=~rows.actual)


def ppv(rows: EventRows) -> Estimate | None:
    return weighted_mean(rows.actual, rows.weights, among=rows.predicted)


def npv(rows: EventRows) -> Estimate | None:
    return weighted_mean(~rows.actual, rows.weights, among=~rows.predicted)


def alert_share(rows: EventRows) -> Estimate | None:
    return weighted_mean(rows.predicted, rows.weights)


def observed_expected(rows: EventRows) -> Estimate | None:
    """The rows of the class, over the number that the probabilities foretell."""
    if (probabilities := rows.probabilities) is None or not (expected := rows.weights @ probabilities):
        return None
    ratio = float(rows.weights @ rows.actual / expected)
    return Estimate(ratio, lambda: (rows.actual - ratio * probabilities) * rows.weights / expected) if ratio else None


_METRICS: tuple[Metric, ...] = (
    rule_headline("accuracy", "Accuracy", "higher", "share", accuracy, "rows", "wilson"),
    rule_headline(
        "balanced_accuracy",
        "Balanced",
        "higher",
        "share",
        balanced_accuracy,
        "rows",
        "logit",
        chance=lambda rows: 1 / np.count_nonzero(rows.class_weights),
    ),
    skill_headline(
        *("roc_auc", "ROC AUC", "higher", "share", roc_auc, "event", "delong"),
        is_averaged=True,
        is_symmetric=True,
        ignores_prevalence=True,
        chance=lambda rows: 0.5,
    ),
    skill_headline(
        "average_precision", "Avg prec.", "higher", "share", average_precision, "event", "logit", is_averaged=True
    ),
    headline("log_loss", "Log loss", "lower", "number", log_loss, interval="log"),
    Metric("sensitivity", "Sensitivity", "higher", "share", sensitivity, "event", "wilson"),
    Metric("specificity", "Specificity", "higher", "share", specificity, "event", "wilson"),
    Metric("ppv", "PPV", "higher", "share", ppv, "event", "wilson"),
    Metric("npv", "NPV", "higher", "share", npv, "event", "wilson"),
    Metric("alert_share", "Flagged", None, "share", alert_share, "event", "wilson"),
    Metric("brier", "Brier score", "lower", "number", brier, interval="log"),
    Metric("calibration_slope", "Calibration slope", None, "coefficient", calibration_slope, shows_skill=True),
    Metric("calibration_intercept", "Calibration intercept", None, "coefficient", calibration_intercept),
    Metric("observed_expected", "Observed/expected", None, "coefficient", observed_expected, "event", "log"),
)


@dataclass(frozen=True)
class Classes(Outcome):
    task = "classification"
    noun = "classes"
    loss_name = "log_loss"
    loss_words = "log loss"
    score_name = "log-odds"
    metrics: ClassVar[Sequence[Metric]] = _METRICS
    brief_metrics: ClassVar[Sequence[str]] = ("accuracy", "balanced_accuracy", "log_loss")
    window_metrics = ("accuracy", "roc_auc", "log_loss")
    metrics_sentence = (
        "We report discrimination by the area under the ROC curve and average precision, overall fit by log loss and "
        "the Brier score, and calibration by a smoothed curve and by the slope and intercept of a logistic fit on the "
        "predicted log-odds."
    )
    usual_models = (
        {"kind": "fisher"},
        {"kind": "logistic"},
        {"kind": "additive"},
        {"kind": "nlda"},
        {"kind": "majority"},
    )
    has_classes = True

    @classmethod
    def of(cls, target: np.ndarray, classes: Sequence[str]) -> Self:
        return cls(len(classes))

    def loss(self, target: np.ndarray, weights: np.ndarray) -> Loss:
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

    def split_strata(self, target: np.ndarray) -> np.ndarray:
        return target

    def is_informative(self, target: np.ndarray) -> np.ndarray:
        return target != np.bincount(target).argmax()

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

    def explained_words(self, targets: Sequence[str], positive: str | None) -> str:
        return f"log-odds of {positive or 'the predicted class'}"

    def explained_probability(self, total: float) -> float:
        return (1 + math.tanh(total / 2)) / 2

    def answers(self, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return expected.argmax(axis=1), expected

    def expected_without_inputs(self, target: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        totals = np.bincount(target, weights, self.size)
        return totals / totals.sum()

    @property
    def subgroup_metrics(self) -> Sequence[str]:
        at_cutoff = ("sensitivity", "specificity") if self.size == 2 else ("accuracy", "log_loss")
        return "roc_auc", "observed_expected", "calibration_slope", *at_cutoff

    @property
    def leading_metrics(self) -> Sequence[str]:
        """A proper score, which no cut-off affects, and then one for models that give no probabilities."""
        return self.loss_name, "balanced_accuracy"

    @property
    def events(self) -> int:
        return self.size

    def event(self, rows: AnsweredRows, label: int | None) -> EventRows:
        """Being of one class or, without one, that the likeliest class is right."""
        probabilities = rows.probabilities
        if label is not None:
            own = None if probabilities is None else np.ascontiguousarray(probabilities[:, label])
            return EventRows(rows.actual == label, rows.predicted == label, own, rows.weights, rows.folds)
        likeliest = rows.predicted if probabilities is None else probabilities.argmax(axis=1)
        largest = None if probabilities is None else probabilities.max(axis=1)
        return EventRows(likeliest == rows.actual, np.ones(len(likeliest), bool), largest, rows.weights, rows.folds)

    def sample_size(
        self, target: np.ndarray, weights: np.ndarray | None, parameters: int, figures: Mapping[str, float]
    ) -> SampleSize | None:
        """The criteria are for two classes."""
        share = float(self.expected_without_inputs(target, weights)[0])
        return for_two_classes(parameters, share, figures.get("log_loss")) if self.size == 2 else None

    def count_events(self, target: np.ndarray, label: int | None, positive: int | None) -> int:
        """Without a class of interest, those that are not of the commonest."""
        counts, label = np.bincount(target, minlength=self.size), positive if label is None else label
        return int(counts.sum() - counts.max() if label is None else counts[label])

    def event_names(self, classes: Sequence[str]) -> Sequence[str]:
        return classes

    def main_events(self, positive: int | None) -> Sequence[int | None]:
        return [positive]

    def probability_columns(self, classes: Sequence[str]) -> list[str]:
        return [f"p_{name}" for name in classes]

    def shown_target(self, target: np.ndarray, classes: Sequence[str]) -> np.ndarray:
        return np.array(classes)[target]

    def summarise(self, target: np.ndarray, targets: Sequence[str], classes: Sequence[str]) -> dict[str, float]:
        return dict(zip(classes, self.expected_without_inputs(target, None).tolist(), strict=True))
