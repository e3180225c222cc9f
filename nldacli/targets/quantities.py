"""One quantity or several. A target is (rows, outputs) numbers, and scores are predictions in the same units."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nldacli.targets.interface import Loss, Outcome, Values
from nldacli.targets.metrics.interface import AnsweredRows, Estimate, Metric, headline, skill_headline, weighted_mean
from nldacli.targets.sample_size import SampleSize, for_quantity

_LEAST_NOISE = 1e-8  # of the target's variance: fits in single precision cannot tell less


@dataclass(frozen=True)
class SquaredLoss(Loss):
    """Half the squared error of the standardised target, so that a penalty means the same in any units."""

    centre: np.ndarray
    spread: np.ndarray

    def best_constant(self, weights: np.ndarray) -> np.ndarray:
        return self.target @ weights / weights.sum()

    def evaluate(self, outputs: np.ndarray, weights: np.ndarray) -> float:
        outputs -= self.target
        return float((outputs**2 * weights).sum(dtype=float)) / 2

    def curvature(self, outputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.ones_like(outputs)

    def dispersion(self, mean_loss: float) -> float:
        """The variance of the noise."""
        return max(2 * mean_loss / self.outputs, _LEAST_NOISE)

    @property
    def least_squares_target(self) -> np.ndarray:
        return self.target

    def to_scores(self, values: np.ndarray) -> np.ndarray:
        return super().to_scores(values) * self.spread

    @property
    def origin(self) -> np.ndarray:
        return self.centre


def standardise(
    values: np.ndarray, weights: np.ndarray | None, rescale: bool = True
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(values − centre) / spread as (outputs, rows), the centre and the spread, which is 1 unless `rescale`."""
    shifted = values - values[0]  # exact for a constant target, and keeps the digits of one near 1e12
    mean = np.average(shifted, axis=0, weights=weights)
    centred = shifted - mean
    spread = np.sqrt(np.average(centred**2, axis=0, weights=weights)) if rescale else np.ones_like(mean)
    return np.ascontiguousarray((centred / np.where(spread > 0, spread, 1.0)).T), values[0] + mean, spread


def _errors(rows: AnsweredRows) -> np.ndarray:
    return rows.predicted[:, : rows.outcome.size] - rows.actual


def interval_bounds(rows: AnsweredRows) -> tuple[np.ndarray, np.ndarray] | None:
    """Low and high, each (rows, outputs). None for a model that gives no intervals."""
    bounds = rows.predicted[:, rows.outcome.size :]
    return (bounds[:, ::2], bounds[:, 1::2]) if bounds.size and not np.isnan(bounds).any() else None


def mse(rows: AnsweredRows) -> Estimate | None:
    """With several outputs, this and the other metrics are means over them."""
    return weighted_mean((_errors(rows) ** 2).mean(axis=1), rows.weights)


def mae(rows: AnsweredRows) -> Estimate | None:
    return weighted_mean(np.abs(_errors(rows)).mean(axis=1), rows.weights)


def rmse(rows: AnsweredRows) -> Estimate | None:
    if (square := mse(rows)) is None:
        return None
    root = square.value**0.5
    return Estimate(root, lambda: square.influence() / (2 * root or 1))


def r2(rows: AnsweredRows) -> Estimate | None:
    shares = rows.weights / rows.weights.sum()
    errors = _errors(rows) ** 2
    deviations = (rows.actual - np.average(rows.actual, axis=0, weights=rows.weights)) ** 2
    if not (variances := shares @ deviations).all():
        return None
    unexplained = shares @ errors / variances
    return Estimate(
        float(np.mean(1 - unexplained)), lambda: shares * ((unexplained * deviations - errors) / variances).mean(axis=1)
    )


def coverage(rows: AnsweredRows) -> Estimate | None:
    if (bounds := interval_bounds(rows)) is None:
        return None
    return weighted_mean(((bounds[0] <= rows.actual) & (rows.actual <= bounds[1])).mean(axis=1), rows.weights)


def interval_width(rows: AnsweredRows) -> Estimate | None:
    if (bounds := interval_bounds(rows)) is None:
        return None
    return weighted_mean((bounds[1] - bounds[0]).mean(axis=1), rows.weights)


_METRICS = (
    headline("mse", "MSE", "lower", "number", mse, "rows", "log"),
    headline("rmse", "RMSE", "lower", "number", rmse, "rows", "log"),
    headline("mae", "MAE", "lower", "number", mae, "rows", "log"),
    skill_headline("r2", "R²", "higher", "number", r2, "rows", "log of 1 minus", chance=lambda rows: 0.0),
    Metric("coverage", "In 90 % interval,", None, "share", coverage, "rows", "wilson"),
    Metric("interval_width", "Interval's width", "lower", "number", interval_width, "rows", "log"),
)


@dataclass(frozen=True)
class Quantities(Outcome):
    task = "regression"
    noun = "a quantity"
    loss_name = "mse"
    loss_words = "mean squared error"
    score_name = "prediction"
    metrics = _METRICS
    brief_metrics = ("mse", "r2")
    window_metrics = ("rmse", "r2", "coverage")
    metrics_sentence = (
        "Each prediction had a 90 % interval, from the conformal quantiles of inner held-out residuals that were "
        "scaled by a model of their size. We report the share of the tested rows within it, and its mean width."
    )
    has_intervals = True
    usual_models = (
        {"kind": "linear"},
        {"kind": "additive"},
        {"kind": "nlda"},
        {"kind": "mean"},
    )

    def loss(self, target: np.ndarray, weights: np.ndarray) -> SquaredLoss:
        return SquaredLoss(*standardise(target, weights))

    def expected(self, scores: Values) -> Values:
        return scores

    def explained_words(self, targets: Sequence[str], positive: str | None) -> str:
        return f"predicted {' or '.join(targets)}"

    def sample_size(
        self, target: np.ndarray, weights: np.ndarray | None, parameters: int, figures: Mapping[str, float]
    ) -> SampleSize:
        return for_quantity(parameters, figures.get("r2"))

    def row_losses(self, scores: np.ndarray, target: np.ndarray) -> np.ndarray:
        return ((scores - target[:, None]) ** 2).mean(axis=-1)
