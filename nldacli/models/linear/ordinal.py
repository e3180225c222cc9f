"""The proportional-odds model: the log-odds of being above a cut between the classes are x · slopes − its threshold.

Parameters are one vector: the slopes, and then the thresholds, which rise.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from nldacli.models.interface import Fit, HeldOut, Sample
from nldacli.models.linear.folds import Folds, best_stages
from nldacli.models.linear.likelihood import Inference, Regression, maximise
from nldacli.models.linear.ridge import PENALTIES
from nldacli.models.steps import Thresholds
from nldacli.models.terms import Line

_PATH_TOLERANCE, _FINAL_TOLERANCE = 1e-6, 1e-14
_USUAL_CURVATURE = 0.25


class _Likelihood:
    """A row's is σ(u) · σ(l) · (1 − exp(−u − l)), where its score lies u below its class's upper threshold and l above
    the lower one."""

    def __init__(self, sample: Sample, x: np.ndarray) -> None:
        self._x, self._labels, self._weights, self._classes = x, sample.target, sample.row_weights, sample.outcome.size
        below = sample.priors.cumsum()[:-1]
        self.start = np.append(np.zeros(x.shape[1]), np.log(below / (1 - below)))

    def value(self, parameters: np.ndarray) -> float:
        is_rising = (np.diff(parameters[self._x.shape[1] :]) > 0).all()
        return self.value_and_gradient(parameters)[0] if is_rising else np.inf

    def value_and_gradient(self, parameters: np.ndarray) -> tuple[float, np.ndarray]:
        value, beyond, by_gap = self._terms(parameters)
        upper, lower = self._weights * (beyond + by_gap)
        totals = [np.bincount(self._labels, side, self._classes) for side in (upper, lower)]
        return value, np.append((upper - lower) @ self._x, totals[1][1:] - totals[0][:-1])

    def derivatives(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (_, beyond, by_gap), (upper, lower) = self._terms(parameters), self._jacobians()
        curvatures = self._weights * np.vstack([beyond * (1 - beyond), by_gap * (1 + by_gap)])
        hessians = [(rows.T * own) @ rows for rows, own in zip((upper, lower, upper + lower), curvatures, strict=True)]
        return self.influences(parameters).sum(axis=0), np.sum(hessians, axis=0)

    def influences(self, parameters: np.ndarray) -> np.ndarray:
        _, beyond, by_gap = self._terms(parameters)
        return -np.einsum("sr,srp->rp", self._weights * (beyond + by_gap), self._jacobians())

    def _terms(self, parameters: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The value; σ(−u) and σ(−l), as (2, rows); and the derivative of log(1 − exp(−u − l))."""
        inputs, labels = self._x.shape[1], self._labels
        edges, scores = np.concatenate([[-np.inf], parameters[inputs:], [np.inf]]), self._x @ parameters[:inputs]
        distances, gaps = np.array([edges[labels + 1] - scores, scores - edges[labels]]), np.diff(edges).clip(1e-12)
        losses, gap_shares = np.logaddexp(0, -distances), -np.expm1(-gaps)
        value = self._weights @ (losses.sum(axis=0) - np.log(gap_shares)[labels])
        return float(value), -np.expm1(-losses), (np.exp(-gaps) / gap_shares)[labels]

    def _jacobians(self) -> np.ndarray:
        """(2, rows, parameters): the derivatives of u and of l."""
        flags = np.eye(self._classes)[self._labels]
        return np.array([np.hstack([-self._x, flags[:, :-1]]), np.hstack([self._x, -flags[:, 1:]])])


class _OrdinalStage(NamedTuple):
    loss: float  # on held-out rows
    penalty: float
    parameters: list[np.ndarray]  # of each trial
    held_out: HeldOut


def fit_proportional_odds(sample: Sample, penalty: float | None, seed: int) -> Fit:
    """A penalty of None is chosen on inner folds."""
    start, held_out, inference = _Likelihood(sample, sample.x).start, None, None
    if penalty is None:
        path = _penalty_path(sample, Folds.of(sample, np.random.default_rng(seed)), start)
        (best,) = best_stages(path, count=1, patience=2)
        penalty, start, held_out = best.penalty, np.mean(best.parameters, axis=0), best.held_out
    if penalty == 0:
        slopes, thresholds, inference = maximise(partial(_Likelihood, sample), sample)
        parameters = np.append(slopes, thresholds)
    else:
        parameters = _fit_ridge(sample, penalty, start, _FINAL_TOLERANCE)
    fit = _as_fit(parameters, sample.x.shape[1], inference)
    return replace(fit, details={"penalty": float(penalty)}, held_out=held_out)


def _as_fit(parameters: np.ndarray, inputs: int, inference: Inference | None = None) -> Fit:
    line = Regression(np.zeros(1), (Line(parameters[:inputs, None]),), inference=inference)
    return Fit(line, steps=(Thresholds(parameters[inputs:]),))


def _penalty_path(sample: Sample, folds: Folds, start: np.ndarray) -> Iterator[_OrdinalStage]:
    found, held, held_folds = [start] * folds.trials, folds.held, folds.fold_of_row[folds.held]
    trials = [replace(sample, weights=weights) for weights in folds.training_weights[:, 0]]
    for penalty in PENALTIES:
        found = [_fit_ridge(trial, penalty, last, _PATH_TOLERANCE) for trial, last in zip(trials, found, strict=True)]
        fits = tuple(_as_fit(parameters, sample.x.shape[1]) for parameters in found)
        scores = np.empty((len(held), sample.outcome.size))
        for trial, fit in enumerate(fits):
            scores[held_folds == trial] = fit.scores(sample.x[held[held_folds == trial]])
        losses = sample.outcome.row_losses(scores[:, None], sample.target[held])[:, 0]
        yield _OrdinalStage(
            float(folds.weights[held] @ losses), penalty, found, HeldOut(held, held_folds, scores, fits)
        )


def _fit_ridge(sample: Sample, penalty: float, start: np.ndarray, tolerance: float) -> np.ndarray:
    """The least of loss + penalty · ‖slopes‖² / 2. Thresholds stay in order, as the search is over their log gaps."""
    from scipy.optimize import minimize

    likelihood, inputs = _Likelihood(sample, sample.x), sample.x.shape[1]
    totals = np.bincount(sample.target, sample.row_weights)
    squares = np.einsum("rf,rf,r->f", sample.x, sample.x, sample.row_weights)
    curvatures = [_USUAL_CURVATURE * squares + penalty, [_USUAL_CURVATURE * totals.sum()], totals[1:-1]]
    scales = np.concatenate(curvatures) ** -0.5

    def parameters_of(scaled: np.ndarray) -> np.ndarray:
        free = scaled * scales
        steps = np.append(free[inputs], np.exp(free[inputs + 1 :].clip(-20, 20)))
        return np.append(free[:inputs], steps.cumsum())

    def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        parameters = parameters_of(scaled)
        (loss, gradient), slopes = likelihood.value_and_gradient(parameters), parameters[:inputs]
        by_step = gradient[inputs:][::-1].cumsum()[::-1] * np.append(1, np.diff(parameters[inputs:]))
        return loss + penalty * (slopes @ slopes) / 2, np.append(gradient[:inputs] + penalty * slopes, by_step) * scales

    scaled = np.append(start[: inputs + 1], np.log(np.diff(start[inputs:]))) / scales
    settings = {"ftol": tolerance, "gtol": 1e-8, "maxiter": 500}
    return parameters_of(minimize(objective, scaled, jac=True, method="L-BFGS-B", options=settings).x)
