"""Networks whose hidden weights are tuned, which a regression committee adds to its random ones.

Random neurons rarely point along the few directions in which a target bends. Tuning finds them, but it spoils the
leave-one-out formula. So each of five networks is tuned without one fold of the rows, and is judged on that fold.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nldacli.data.splits import assign_folds
from nldacli.models.elm.layer import HiddenLayer
from nldacli.models.elm.training import ElmProblem, Network, weighted_sum
from nldacli.optim.loop import Descent
from nldacli.optim.steps import LimitedMemory, LineSearch, Point

FOLDS = 5
NEURONS = 24  # of each fold's network
PENALTIES = (10.0, 5.0, 2.5, 1.2, 0.6, 0.3, 0.3, 0.3, 0.3, 0.3)  # of each stage, in units of the noise variance
STEPS_PER_STAGE = 10
PATIENCE = 3  # stages in a row that lower the held-out error by less than LEAST_GAIN
LEAST_GAIN = 0.002
LEAST_ROWS = 20
MOST_ROWS = 10_000  # for each network, or a fifth of the table if that is more
MOST_WHITENED_INPUTS = 256
WHITENING_FLOOR = 0.03  # added to each principal variance, so that nearly constant directions are not blown up
NORM_FLOOR = 0.1  # rounds off the penalty's corner where an input's weights are all zero
LEAST_RIDGE = 1e-6  # for each row: what a Gram matrix in float32 needs


def add_tuned_networks(committee: Network, problem: ElmProblem, rng: np.random.Generator) -> tuple[Network, float]:
    """A weighted mean of the committee and the tuned networks, and the share of the latter."""
    noise = problem.error(committee.left_out)
    if problem.independent_rows < LEAST_ROWS or not problem.x.size or noise == 0:
        return committee, 0.0
    folds = FOLDS if problem.groups is None else min(FOLDS, problem.groups.max() + 1)
    tuned = _tune(problem, folds, noise / problem.row_worth, rng)
    share = _tuned_share(committee.left_out, tuned.left_out, problem)
    if share in (0, 1):
        return tuned if share == 1 else committee, share
    return weighted_sum([committee, tuned], np.array([1 - share, share])), share


def _tuned_share(random: np.ndarray, tuned: np.ndarray, problem: ElmProblem) -> float:
    """The largest share of the tuned networks whose left-out error is within half a standard error of the least.

    The least error would give them too little. The random neurons were chosen on the rows that judge them, while a
    tuned network is judged alone, and is then averaged with the others.
    """
    shares = np.linspace(0, 1, 101)
    at_zero, at_half, at_one = (problem.error(random + share * (tuned - random)) for share in (0, 0.5, 1))
    errors = np.polyval(np.polyfit([0, 0.5, 1], [at_zero, at_half, at_one], 2), shares)  # exact: it is a parabola
    least = errors.min()
    return float(shares[errors <= least + abs(least) * 0.5 * math.sqrt(2 / problem.independent_rows)][-1])


def _tune(problem: ElmProblem, folds: int, noise: float, rng: np.random.Generator) -> Network:
    """The mean of the folds' networks, at the stage where their error on the rows that each left out is least."""
    x = problem.x
    fold_of_row = assign_folds(None, len(x), folds, rng, problem.groups)
    whitening = _whitening(x[:: 1 + len(x) // MOST_ROWS])
    runs = [_start(problem, fold_of_row == fold, whitening, rng) for fold in range(folds)]
    best: list[Network] = []
    least_error, stages_without_gain = math.inf, 0
    for penalty in PENALTIES:
        left_out = np.empty_like(problem.target)
        stage = [run.advance(penalty * noise, left_out) for run in runs]
        error = problem.error(left_out)
        stages_without_gain = 0 if error < (1 - LEAST_GAIN) * least_error else stages_without_gain + 1
        if error < least_error:
            best, least_error = stage, error
        if stages_without_gain == PATIENCE:
            break
    return weighted_sum(best, np.full(folds, 1 / folds))


def _whitening(x: np.ndarray) -> np.ndarray | None:
    """A symmetric matrix that about decorrelates the inputs. L-BFGS is slow on correlated ones."""
    if x.shape[1] > MOST_WHITENED_INPUTS:
        return None
    variances, axes = np.linalg.eigh(x.T @ x / len(x))
    return axes / np.sqrt(variances + WHITENING_FLOOR) @ axes.T


class ProfiledError:
    """The penalised squared error of tanh neurons, as a function of their hidden weights W and biases alone.

    It is (Σ_i weight_i ‖t_i − b − Vᵀh_i‖² + penalty · (‖V‖² + 2 Σ_j ‖W_j‖)) / rows, with V and b solved for at each
    point. W_j are the weights from input j: their norm, unsquared, switches off the inputs that do not help.
    The parameters are a matrix (neurons, inputs + 1): W in whitened coordinates, then the biases.
    """

    def __init__(
        self, x: np.ndarray, target: np.ndarray, weights: np.ndarray, whitening: np.ndarray | None, dtype: type
    ) -> None:
        self.penalty = 0.0
        self._x: np.ndarray = np.vstack([x.T, np.ones(len(x))], dtype=dtype)
        self._roots = np.sqrt(weights).astype(dtype)
        self._target = target.astype(dtype) * self._roots
        self._whitening = whitening

    def hidden_weights(self, parameters: np.ndarray) -> np.ndarray:
        """(neurons, inputs + 1): W, then the biases. Being symmetric, the same map takes a gradient back."""
        matrix = parameters.reshape(-1, len(self._x)).copy()
        if self._whitening is not None:
            matrix[:, :-1] = matrix[:, :-1] @ self._whitening
        return matrix

    def evaluate(self, weights: np.ndarray, held: Any = None) -> Point:
        hidden_weights, rows = self.hidden_weights(weights), len(self._roots)
        hidden, design, solution, ridge = self.solve(hidden_weights)
        output_weights = solution[:-1]
        residuals = solution.T.astype(design.dtype) @ design - self._target
        norms = np.sqrt(np.sum(hidden_weights[:, :-1] ** 2, axis=0) + NORM_FLOOR**2)
        value = np.square(residuals).sum(dtype=float) + ridge * np.sum(output_weights**2)
        value += 2 * self.penalty * norms.sum()

        slopes = np.subtract(1, np.square(hidden, out=hidden), out=hidden)
        slopes *= np.dot(output_weights.astype(design.dtype), residuals * self._roots)
        gradient = (slopes @ self._x.T).astype(float)
        gradient[:, :-1] += self.penalty * hidden_weights[:, :-1] / norms
        return Point(weights, value / rows, self.hidden_weights(gradient).ravel() * (2 / rows))

    def criterion(self, point: Point) -> float:
        return point.value

    def solve(self, hidden_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        """H (neurons, rows), [H; 1] times √weight, the best [V; b], and the ridge that V got."""
        hidden = hidden_weights.astype(self._x.dtype) @ self._x
        np.tanh(hidden, out=hidden)
        design = np.empty((len(hidden) + 1, len(self._roots)), hidden.dtype)
        np.multiply(hidden, self._roots, out=design[:-1])
        design[-1] = self._roots
        ridge = max(self.penalty, LEAST_RIDGE * len(self._roots))
        gram = design @ design.T + np.diag([ridge] * len(hidden) + [0.0])
        return hidden, design, np.linalg.solve(gram, design @ self._target.T), ridge


@dataclass
class _Run:
    """The tuning of one fold's network."""

    objective: ProfiledError
    descent: Descent
    parameters: np.ndarray
    held_out: np.ndarray  # (rows,) bool
    held_out_x: np.ndarray

    def advance(self, penalty: float, left_out: np.ndarray) -> Network:
        """Take one stage's steps, and write the held-out rows' outputs into `left_out`, which the folds share."""
        self.objective.penalty = penalty
        start = self.objective.evaluate(self.parameters)
        self.parameters = (self.descent.epoch(self.objective, start) or start).weights
        hidden_weights = self.objective.hidden_weights(self.parameters)
        solution = self.objective.solve(hidden_weights)[2]
        # tanh(a) = 2·logistic(2a) − 1
        layer = HiddenLayer.logistic(2 * hidden_weights[:, :-1], 2 * hidden_weights[:, -1])
        output_weights, output_biases = 2 * solution[:-1], solution[-1] - solution[:-1].sum(axis=0)
        left_out[:, self.held_out] = output_weights.T @ layer.activations(self.held_out_x) + output_biases[:, None]
        return Network(layer, output_weights, output_biases, left_out)


def _start(problem: ElmProblem, held_out: np.ndarray, whitening: np.ndarray | None, rng: np.random.Generator) -> _Run:
    x, inputs = problem.x, problem.x.shape[1]
    rows = rng.permutation(np.flatnonzero(~held_out))[: max(MOST_ROWS, len(x) // FOLDS)]
    weights = np.ones(len(rows)) if problem.weights is None else problem.weights[rows]
    objective = ProfiledError(x[rows], problem.target[:, rows], weights, whitening, np.float32)
    first = rng.normal(scale=0.5, size=(NEURONS, inputs + 1))
    first[:, :-1] /= math.sqrt(inputs)
    if whitening is not None:
        first[:, :-1] = np.linalg.solve(whitening, first[:, :-1].T).T
    descent = Descent(LimitedMemory(first.size), LineSearch(), STEPS_PER_STAGE)
    return _Run(objective, descent, first.ravel(), held_out, x[held_out])
