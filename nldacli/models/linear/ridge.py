"""Ridge regression on any loss, for all the inner folds at once, which makes a pass over the rows one product.

Features are (features, rows) where the trials share them, and then may be sparse; else (trials, features, rows). The
first is 1, and the fit is quickest if the others are centred. Coefficients are (trials, outputs, features).
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from nldacli.models.linear.folds import Folds, best_stages

PENALTIES = (3000, 1000, 300, 100, 30, 10, 3, 1, 0.3, 0.1, 0.03, 0.01)

_EXACT_PENALTIES = (*PENALTIES, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5, 1e-6)  # for little noise, and inputs such as spectra
_MOST_EXACT_WORK = 2e8  # multiplications, about, for one trial at one penalty
_ROUNDING = 1e-13  # of a diagonal; so much more keeps a matrix of repeated features regular
_PAIRS = 6
_PATH_ITERATIONS, _FINAL_ITERATIONS = 25, 300
_USUAL_CURVATURE = 0.4  # of a fitted model, as a share of that at the best constant

Solver = Callable[[Any], np.ndarray]  # from penalties to coefficients


class RidgeStage(NamedTuple):
    loss: float  # on held-out rows
    penalty: float
    coefficients: np.ndarray
    held_outputs: np.ndarray


def with_intercept(x: np.ndarray, dtype: Any = np.float32) -> np.ndarray:
    """Features from (rows, inputs)."""
    features = np.ones((x.shape[1] + 1, len(x)), dtype)
    features[1:] = x.T
    return features


def first_coefficients(folds: Folds, features: int) -> np.ndarray:
    coefficients = np.zeros((folds.trials, folds.loss.outputs, features))
    coefficients[:, :, 0] = folds.constant
    return coefficients


def usual_curvatures(features: Any, folds: Folds) -> np.ndarray:
    """About the second derivative of the summed loss by each coefficient."""
    if isinstance(features, np.ndarray):
        squares = np.einsum("...fr,...fr,r->...f", features, features, folds.weights.astype(features.dtype))
    else:
        squares = (features * features) @ folds.weights
    return _USUAL_CURVATURE * folds.loss.usual_curvature(folds.weights)[:, None] * squares[..., None, :]


def _times(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    if right.ndim == 3:
        return left @ right
    return (left.reshape(-1, left.shape[-1]) @ right).reshape(*left.shape[:-1], -1)


def outputs_of(coefficients: np.ndarray, features: np.ndarray) -> np.ndarray:
    return _times(coefficients.astype(features.dtype), features)


def fit_ridge(
    features: np.ndarray,
    folds: Folds,
    start: np.ndarray,
    penalties: np.ndarray | float,
    curvatures: np.ndarray,
    iterations: int,
    tolerance: float = 1e-4,
) -> np.ndarray:
    """Lower each trial's summed loss + Σ penalty · coefficient² / 2, with the intercepts free.

    L-BFGS works on coefficients scaled by their `curvatures`, and stops when the objective has twice fallen by less
    than the share `tolerance`.
    """
    # These bring in Numba, which prediction does without.
    from nldacli.optim.steps import LimitedMemory, LineSearch, Point

    total = folds.weights.sum()
    weights = (folds.training_weights / total).astype(features.dtype)
    pulls = np.broadcast_to(penalties / total, start.shape).copy()
    pulls[:, :, 0] = 0
    scales = (curvatures / total + pulls + 1e-12) ** -0.5
    transposed = features.T if features.ndim == 2 else features.swapaxes(1, 2)

    def evaluate(scaled: np.ndarray) -> Point:
        coefficients = scaled.reshape(start.shape) * scales
        errors, pull = outputs_of(coefficients, features), pulls * coefficients
        value = folds.loss.evaluate(errors, weights) + np.vdot(pull, coefficients) / 2
        errors *= weights
        return Point(scaled, value, ((_times(errors, transposed) + pull) * scales).ravel())

    direction, search = LimitedMemory(start.size, _PAIRS, is_preconditioned=True), LineSearch(most_trials=6)
    point, small_falls = evaluate((start / scales).ravel()), 0
    for _ in range(iterations):
        if small_falls == 2 or (reached := search.take(evaluate, point, direction)) is None:
            break
        direction.accept(point, reached)
        small_falls = small_falls + 1 if point.value - reached.value < tolerance * reached.value else 0
        point = reached
    return point.weights.reshape(start.shape) * scales


def exact_solver(features: np.ndarray, folds: Folds) -> Solver | None:
    """For least squares, what `fit_ridge` converges to. None for another loss, and where L-BFGS is much quicker."""
    target, (count, rows) = folds.loss.least_squares_target, features.shape[-2:]
    if target is None or count * min(count, rows) ** 2 > _MOST_EXACT_WORK or not isinstance(features, np.ndarray):
        return None
    solver = (_solver_by_features if count <= rows else _solver_by_rows)(features, target, folds)
    return lambda penalties: solver(np.broadcast_to(penalties, (folds.trials, 1, count))[:, 0, 1:])


def _solver_by_features(features: np.ndarray, target: np.ndarray, folds: Folds) -> Solver:
    """The normal equations."""

    def products(own: np.ndarray, rows: np.ndarray) -> np.ndarray:
        weighted = np.vstack([own[:, rows], target[:, rows]]) * np.sqrt(folds.weights[rows])
        return weighted @ weighted.T

    if features.ndim == 3:
        sums = np.array([products(own, folds.fold_of_row != trial) for trial, own in enumerate(features)])
    else:
        parts = {fold: products(features, folds.fold_of_row == fold) for fold in np.unique(folds.fold_of_row)}
        sums = np.array([sum(parts[fold] for fold in parts if fold != trial) for trial in range(folds.trials)])
    count = features.shape[-2]
    slopes = np.arange(1, count)

    def solve(penalties: np.ndarray | float) -> np.ndarray:
        grams = sums[:, :count, :count].copy()
        grams[:, slopes, slopes] += penalties + _ROUNDING * grams[:, slopes, slopes]
        return np.linalg.solve(grams, sums[:, :count, count:]).swapaxes(1, 2)

    return solve


def _solver_by_rows(features: np.ndarray, target: np.ndarray, folds: Folds) -> Solver:
    """With more features than rows, the slopes are a combination of the rows, which has fewer unknowns."""

    def solve_trial(own: np.ndarray, weights: np.ndarray, penalties: np.ndarray) -> np.ndarray:
        means, centre, roots = own @ weights / weights.sum(), target @ weights / weights.sum(), np.sqrt(weights)
        scaled = (own - means[:, None]) * roots / np.sqrt(penalties)[:, None]
        kernel = scaled.T @ scaled
        kernel += np.diag(1 + _ROUNDING * kernel.diagonal())
        slopes = (scaled @ np.linalg.solve(kernel, ((target - centre[:, None]) * roots).T)).T / np.sqrt(penalties)
        return np.column_stack([centre - slopes @ means, slopes])

    by_trial = np.broadcast_to(features, (folds.trials, *features.shape[-2:]))[:, 1:]
    return lambda penalties: np.array(list(map(solve_trial, by_trial, folds.training_weights[:, 0], penalties)))


def assess_stage(features: np.ndarray, folds: Folds, penalty: float, coefficients: np.ndarray) -> RidgeStage:
    held_outputs = folds.held_out(outputs_of(coefficients, features))
    return RidgeStage(folds.held_out_loss(held_outputs), penalty, coefficients, held_outputs)


def penalty_path(features: np.ndarray, folds: Folds, inputs: np.ndarray | None = None) -> Iterator[RidgeStage]:
    """Falling penalties, each fit starting from the last.

    Given the input that each feature but the first belongs to, an input whose coefficients were small at one stage
    gets a larger share of the next penalty, as in the adaptive lasso.
    """
    coefficients, curvatures = first_coefficients(folds, features.shape[-2]), usual_curvatures(features, folds)
    shares = np.ones((folds.trials, 1, features.shape[-2]))
    # A penalty far above every curvature leaves all coefficients near 0, and would only end the search early.
    strongest = max(30 * curvatures[..., 1:].max(initial=0), 1)
    solve = exact_solver(features, folds)
    for penalty in (penalty for penalty in (_EXACT_PENALTIES if solve else PENALTIES) if penalty <= strongest):
        if solve:
            coefficients = solve(penalty * shares)
        else:
            coefficients = fit_ridge(features, folds, coefficients, penalty * shares, curvatures, _PATH_ITERATIONS)
        yield assess_stage(features, folds, penalty, coefficients)
        if inputs is not None:
            for trial, squares in enumerate((coefficients[:, :, 1:] ** 2).sum(axis=1)):
                shares[trial, 0, 1:] = relevance_shares(np.sqrt(np.bincount(inputs, squares)))[inputs]


class FinalRidge(NamedTuple):
    coefficients: np.ndarray  # (outputs, features)
    penalty: float
    stage: RidgeStage | None  # the inner folds' fits at a penalty that they chose


def fit_on_all_rows(
    x: np.ndarray, folds: Folds, penalty: float | None, tolerance: float, path_dtype: type = np.float64
) -> FinalRidge:
    """For (rows, inputs). A penalty of None is chosen on the folds, and the fit then starts from their mean."""
    features, best = with_intercept(x, np.float64), None
    start = first_coefficients(folds.whole(), len(features))
    if penalty is None:
        (best,) = best_stages(penalty_path(features.astype(path_dtype, copy=False), folds), count=1, patience=2)
        penalty, start = best.penalty, best.coefficients.mean(axis=0, keepdims=True)
    curvatures = usual_curvatures(features, folds)
    (final,) = fit_ridge(features, folds.whole(), start, penalty, curvatures, _FINAL_ITERATIONS, tolerance)
    return FinalRidge(final, float(penalty), best)


def relevance_shares(sizes: np.ndarray, power: int = 1, floor: float = 0.1) -> np.ndarray:
    """Each input's share of a penalty, from the size of its weights. An unused input's is 1 / floor."""
    return 1 / ((sizes / (np.sqrt(np.mean(sizes**2)) or 1)) ** power + floor)
