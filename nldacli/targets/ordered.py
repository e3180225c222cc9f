"""Three or more classes that run from lowest to highest. Targets and scores are those of any classes, in that order."""

from dataclasses import dataclass, replace

import numpy as np

from nldacli.targets.classes import Classes, LogLoss
from nldacli.targets.interface import Loss
from nldacli.targets.metrics.interface import AnsweredRows, Estimate, headline, rule_headline, weighted_mean

_TREND_SCALE, _LEAST_SCALE = 1.5, 0.15


@dataclass(frozen=True)
class TrendLoss(Loss):
    """Log loss, whose outputs are smooth contrasts of the classes' scores. The target is their indicators.

    The first output is one latent axis, along which the classes lie in order. The others bend it, and are scaled
    down, so that any penalty on coefficients keeps a model near that axis unless the rows speak against it.
    """

    contrasts: np.ndarray  # (classes, outputs)

    @property
    def outputs(self) -> int:
        return self.contrasts.shape[1]

    def best_constant(self, weights: np.ndarray) -> np.ndarray:
        return np.linalg.pinv(self.contrasts) @ LogLoss(self.target).best_constant(weights)

    def evaluate(self, outputs: np.ndarray, weights: np.ndarray) -> float:
        contrasts = self.contrasts.astype(outputs.dtype)
        scores = contrasts @ outputs
        value = LogLoss(self.target).evaluate(scores, weights)
        np.matmul(contrasts.T, scores, out=outputs)
        return value

    def curvature(self, outputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
        contrasts = self.contrasts.astype(outputs.dtype)
        probabilities = contrasts @ outputs
        LogLoss(self.target).turn_into_probabilities(probabilities)
        return np.maximum(contrasts.T**2 @ probabilities - (contrasts.T @ probabilities) ** 2, 0)

    def to_scores(self, values: np.ndarray) -> np.ndarray:
        return super().to_scores(np.tensordot(self.contrasts, values, 1))


def ranked_probability_score(rows: AnsweredRows) -> Estimate | None:
    """The Brier score of being at or below a class, as a mean over the cuts between the classes."""
    if rows.probabilities is None:
        return None
    is_below = rows.actual[:, None] <= np.arange(rows.outcome.size - 1)
    return weighted_mean(((rows.probabilities.cumsum(axis=1)[:, :-1] - is_below) ** 2).mean(axis=1), rows.weights)


def mean_step_error(rows: AnsweredRows) -> Estimate | None:
    return weighted_mean(np.abs(rows.predicted - rows.actual), rows.weights)


def weighted_kappa(rows: AnsweredRows) -> Estimate | None:
    """Cohen's, with quadratic weights: 1 − the mean squared error in steps, over that of shuffled predictions."""
    shares = rows.weights / rows.weights.sum()
    actual, predicted = rows.actual.astype(float), rows.predicted.astype(float)
    if np.ptp(np.append(actual, predicted)) == 0:
        return None
    errors = (predicted - actual) ** 2
    by_chance = actual**2 + predicted**2 - 2 * (actual * (shares @ predicted) + predicted * (shares @ actual))
    chance_error = shares @ (actual**2 + predicted**2) - 2 * (shares @ actual) * (shares @ predicted)
    ratio = shares @ errors / chance_error
    changes = (ratio * by_chance - errors) / chance_error
    return Estimate(round(float(1 - ratio), 14), lambda: shares * (changes - shares @ changes))


_METRICS = (
    *(replace(metric, is_headline=metric.name in ("accuracy", "log_loss")) for metric in Classes.metrics),
    headline("ranked_probability_score", "RPS", "lower", "number", ranked_probability_score, "rows", "log"),
    rule_headline("weighted_kappa", "Kappa", "higher", "coefficient", weighted_kappa, "rows", "log of 1 minus"),
    rule_headline("mean_step_error", "Steps off", "lower", "number", mean_step_error, "rows", "log"),
)


@dataclass(frozen=True)
class OrderedClasses(Classes):
    task = "ordinal"
    noun = "ordered classes"
    metrics = _METRICS
    brief_metrics = ("ranked_probability_score", "log_loss")
    window_metrics = ("ranked_probability_score", "weighted_kappa", "mean_step_error")
    metrics_sentence = (
        "We report overall fit by the ranked probability score (RPS), averaged over the cuts between the classes, and "
        "by log loss; and agreement by Cohen's kappa with quadratic weights and by the mean absolute error in steps."
    )
    is_ordered = True

    def loss(self, target: np.ndarray, weights: np.ndarray) -> Loss:
        """The contrasts are cosines over the classes: half a wave, which rises throughout, then ever shorter ones."""
        degrees = np.arange(1, self.size)
        waves = -np.cos(np.pi * np.outer(np.arange(self.size) + 0.5, degrees) / self.size) * np.sqrt(2 / self.size)
        indicators = (target == np.arange(self.size)[:, None]).astype(np.float32)
        return TrendLoss(indicators, waves * np.maximum(_TREND_SCALE / degrees**2, _LEAST_SCALE))

    def trends(self, target: np.ndarray) -> np.ndarray:
        return target[:, None].astype(float)

    def loss_of_scores(self, target: np.ndarray, weights: np.ndarray) -> Loss:
        return super().loss(target, weights)

    @property
    def subgroup_metrics(self) -> tuple[str, ...]:
        return "weighted_kappa", "ranked_probability_score", "mean_step_error", "accuracy"

    @property
    def leading_metrics(self) -> tuple[str, ...]:
        return "ranked_probability_score", "mean_step_error"
