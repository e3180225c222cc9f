"""Prediction intervals whose width follows the noise, by locally weighted conformal prediction (Lei et al., 2018).

A sum of curves, one for each input and one for the prediction, models the logarithm of the size of the held-out
residuals. One more curve, of that sum, catches noise that needs several inputs at once. Each residual is divided by
the size that a fit without its case foretells. The quantiles of these ratios, times a new row's size, bound its error.
The two tails are taken apart, so an interval leans as skewed noise does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nldacli.data.splits import assign_folds
from nldacli.models.blend.curves import curve_path
from nldacli.models.blend.members import Rows
from nldacli.models.interface import HeldOut, Sample
from nldacli.models.linear.folds import Folds, best_stages
from nldacli.models.terms import Blend
from nldacli.targets.interface import Loss, Values

_FOLDS, _PIECES, _SHAPES, _STAGES_KEPT = 5, 8, 3, 2
_MOST_ROWS, _MOST_CELLS = 20_000, 300_000
_FEWEST_INPUTS = 50
_LEAST_SIZE = 0.01  # of the mean size; rows that are predicted exactly would take the logarithm to −∞
_LARGEST_SIZES = 0.005  # this share of the residuals is capped, so that a typing error does not shape a curve
_ROWS_FOR_DISAGREEMENT, _MOST_DISAGREEMENT = 500, 0.3
_MOST_STRETCH, _ROWS_OF_SHRINKAGE = 0.2, 200
_COMMON_VALUE = 0.2
_KNOTS = 200
_FOLDS_STREAM = 4000


class SizeLoss(Loss):
    """The target is the residuals' sizes, and the output the logarithm of their mean: Laplace's likelihood."""

    def best_constant(self, weights: np.ndarray) -> np.ndarray:
        return np.log(self.target @ weights / weights.sum())

    def evaluate(self, outputs: np.ndarray, weights: np.ndarray) -> float:
        ratios = self.curvature(outputs, weights)
        value = float(((ratios + outputs - np.log(self.target)) * weights).sum(dtype=float))
        np.subtract(1, ratios, out=outputs)
        return value

    def curvature(self, outputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return self.target * np.exp(-outputs.clip(-30, 30))


@dataclass(frozen=True)
class Spread:
    """Of one output's errors."""

    columns: np.ndarray  # the encoded inputs that `log_size` takes, before the prediction
    log_size: Blend
    correction: Blend  # a curve of `log_size`, which is added to it
    ratios: np.ndarray  # rising quantiles of residual / size
    log_odds: np.ndarray  # that a new row's ratio is below each of them
    floor: float | None = None  # 0 for a quantity that was never negative

    def size(self, x: Values, predicted: Values) -> Values:
        """(rows, 1), as `predicted` is."""
        log_size = self.log_size.scores(np.hstack([x[:, self.columns], predicted]))
        return np.exp(log_size + self.correction.scores(log_size))

    def bounds(self, x: Values, predicted: Values, level: float) -> list[Values]:
        """Low and high, each (rows, 1). It is also exported, so it is a formula as a term's."""
        size = self.size(x, predicted)
        low, high = (predicted + size * ratio for ratio in self._ratios_at(level))
        if self.floor is None:
            return [low, high]
        return [np.minimum(np.maximum(low, self.floor), predicted), np.maximum(high, self.floor)]

    def _ratios_at(self, level: float) -> tuple[float, float]:
        """The tails are equal, unless a narrow interval of skewed noise would then miss the prediction itself."""
        below_prediction = 1 / (1 + np.exp(-np.interp(0.0, self.ratios, self.log_odds)))
        below = np.clip((1 - level) / 2, below_prediction - level, below_prediction)
        shares = np.array([below, below + level]).clip(1e-15, 1 - 1e-15)
        wanted = np.log(shares / (1 - shares))
        # Past the last residual, a tail falls off as Laplace's does.
        beyond = (wanted - wanted.clip(self.log_odds[0], self.log_odds[-1])) * np.sign(np.ptp(self.ratios))
        low, high = np.interp(wanted, self.log_odds, self.ratios) + beyond
        return min(float(low), 0.0), max(float(high), 0.0)


def fit_spreads(sample: Sample, held_out: HeldOut, seed: int, uses_inputs: bool = True) -> tuple[Spread, ...]:
    """One for each output, or none if fewer than two rows were held out."""
    rng = np.random.default_rng([seed, _FOLDS_STREAM])
    kept = rng.permutation(len(held_out.rows))[:_MOST_ROWS]
    if len(kept) < 2:
        return ()
    held, predictions = sample.subset(held_out.rows[kept]), sample.outcome.expected(held_out.scores[kept])
    count = held.possible_folds(min(_FOLDS, len(kept)))
    folds = assign_folds(None, len(kept), count, rng, held.groups)
    first = kept[:_ROWS_FOR_DISAGREEMENT]
    disagreements = _disagreements(held_out.models, held.x[: len(first)], held_out.folds[first], predictions.shape[1])
    spreads = []
    for output, predicted in enumerate(predictions.T):
        residuals = held.target[:, output] - predicted
        if uses_inputs and count > 1 and residuals.any():
            columns = _likeliest_columns(held.x, predicted)
            log_size, held_sizes = _fit_sizes(np.column_stack([held.x[:, columns], predicted]), residuals, held, folds)
            correction, held_sizes = _fit_correction(held_sizes, residuals, held, folds)
        else:
            held_sizes = np.abs(residuals).mean(keepdims=True).clip(1e-300)
            columns, log_size, correction = np.arange(0), Blend(np.log(held_sizes)), Blend(np.zeros(1))
        ratios = residuals / held_sizes
        # Where many rows have one value, their ratios end at a sharp edge, which averaging does not move.
        if np.unique(held.target[:, output], return_counts=True)[1].max() < _COMMON_VALUE * len(kept):
            ratios *= _gain_of_averaging(ratios, disagreements[:, output] / held_sizes[: len(disagreements)])
        quantiles = conformal_quantiles(ratios, held.row_weights, held.groups)
        spreads.append(
            Spread(columns, log_size, correction, *quantiles, 0.0 if sample.target[:, output].min() >= 0 else None)
        )
    return tuple(spreads)


def _disagreements(models: Sequence[Any], x: np.ndarray, folds: np.ndarray, outputs: int) -> np.ndarray:
    """(rows, outputs): the standard deviation of the folds' models about their mean.

    It is estimated from those that trained on the row, since the one that did not differs by the row's own pull.
    """
    if len(models) < 3:
        return np.zeros((len(x), outputs))
    scores, has_trained = np.array([model.scores(x) for model in models]), folds != np.arange(len(models))[:, None]
    return np.sqrt(scores.var(axis=0, ddof=1, where=has_trained[..., None]) * (1 - 1 / len(models)))


def _gain_of_averaging(ratios: np.ndarray, disagreements: np.ndarray) -> float:
    """A held-out residual is one fold's model's. The mean of the models has their squared error less their variance."""
    share = np.mean(disagreements**2) / (np.mean(ratios**2) or 1)
    return float(np.sqrt(1 - min(share, _MOST_DISAGREEMENT)))


def _likeliest_columns(x: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Of many inputs, those that go most with the prediction. A choice by the residuals would flatter the sizes."""
    centred = x - x.mean(axis=0)
    likeness = np.abs((predicted - predicted.mean()) @ centred) / (np.linalg.norm(centred, axis=0) + 1e-300)
    return np.sort(np.argsort(-likeness, kind="stable")[: max(_FEWEST_INPUTS, _MOST_CELLS // len(x))])


def _fit_sizes(x: np.ndarray, residuals: np.ndarray, held: Sample, fold_of_row: np.ndarray) -> tuple[Blend, np.ndarray]:
    """The model of the logarithm of the size, and each row's size by the folds that left it out."""
    sizes = np.abs(residuals)
    sizes = sizes.clip(max=np.quantile(sizes[sizes > 0], 1 - _LARGEST_SIZES))
    unit = sizes.mean()
    loss = SizeLoss((sizes[None] / unit + _LEAST_SIZE).astype(np.float32))
    folds = Folds(loss, np.zeros(len(x), int), held.row_weights, fold_of_row, fold_of_row.max() + 1, held.groups)
    path, as_model = curve_path(Rows(x, folds), _PIECES, _SHAPES)
    stages = best_stages(path, _STAGES_KEPT, patience=2)
    coefficients = np.mean([stage.coefficients for stage in stages], axis=(0, 1)).T
    coefficients[0] += np.log(unit)
    return as_model(coefficients), unit * np.exp(np.mean([stage.held_outputs[0] for stage in stages], axis=0))


def _fit_correction(
    sizes: np.ndarray, residuals: np.ndarray, held: Sample, fold_of_row: np.ndarray
) -> tuple[Blend, np.ndarray]:
    """A curve of the logarithm of the size, and the sizes after it.

    On few rows the penalty draws all sizes together, which leaves the noisiest rows short. So the curve stretches them.
    """
    logs, stretch = np.log(sizes), min(_MOST_STRETCH, _ROWS_OF_SHRINKAGE / len(sizes))
    curve, factors = _fit_sizes(logs[:, None], residuals / sizes, held, fold_of_row)
    correction = Blend.weighted_sum([(1.0, curve), (stretch, Blend.linear(np.array([[-logs.mean()], [1.0]])))])
    return correction, sizes * factors * np.exp(stretch * (logs - logs.mean()))


def conformal_quantiles(
    ratios: np.ndarray, weights: np.ndarray, groups: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Some of the sorted ratios, and the log-odds that a new row's is below each.

    Of n independent ratios, the k-th has k / (n + 1) of new ones below it. Unequal weights, and cases whose rows err
    together, count for a smaller n, which widens the interval.
    """
    order, shares = np.argsort(ratios), weights / weights.sum()
    below = np.empty(len(ratios))
    below[order] = np.cumsum(shares[order]) - shares[order] / 2
    count = 1 / (shares @ shares)
    if groups is not None:
        influences = shares * (below - 0.5)
        by_case = np.bincount(groups, influences)
        count /= max(1.0, (by_case @ by_case) / (influences @ influences))
    below = (count * below[order] + 0.5) / (count + 1)
    log_odds = np.log(below / (1 - below))
    knots = np.unique(log_odds.searchsorted(np.linspace(log_odds[0], log_odds[-1], _KNOTS)))
    return ratios[order][knots], log_odds[knots]
