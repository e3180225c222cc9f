"""The perceptron's objective. Its weights are the hidden ones, then a linear output layer of (C, K + 1)."""

from functools import cached_property
from typing import Any

import numpy as np

from nldacli.models.network.batch import Passes
from nldacli.models.network.shape import Shape
from nldacli.models.thesis.curvature import (
    BlockPreconditioner,
    DiagonalPreconditioner,
    KroneckerPreconditioner,
    Preconditioner,
    RowGradients,
    Terms,
    curvature,
)
from nldacli.optim.steps import Point


class SquaredError:
    """mean ‖output − target‖² + (λ/N)·‖W‖². The moments of the last hidden layer determine it, as they do J."""

    def __init__(self, passes: Passes, coding: str, penalty: float = 0.0, decay: np.ndarray | None = None) -> None:
        self.passes, self._priors = passes, passes.batch.priors
        self.whole = Shape((*passes.shape.widths, len(self._priors)), passes.shape.activation)
        self.ridge = penalty / passes.batch.rows
        self.decay = self.ridge * (self.whole.penalised() if decay is None else decay)
        # Webb and Lowe's 1/√N_c, times √N so that the error stays of order 1 whatever the number of rows.
        self.targets = np.diag(self._priors**-0.5 if coding == "webb-lowe" else np.ones(len(self._priors)))

    def split(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The flat hidden weights, and the output layer."""
        size = self.passes.shape.size
        return weights[:size], weights[size:].reshape(len(self._priors), -1)

    def evaluate(self, weights: np.ndarray, held: Any = None) -> Point:
        hidden, output = self.split(weights)
        second, class_means = self._moments(hidden)
        crossed = (self._priors[:, None] * self.targets).T @ class_means
        half_slope = output @ second - crossed
        value = np.vdot(half_slope - crossed, output) + self._priors @ np.diag(self.targets) ** 2
        slope = self.passes.gradient(*self._terms(output[:, :-1], self.targets - output[:, -1], 2 * output[:, :-1].T))
        pull = self.decay * weights
        return Point(weights, float(value + pull @ weights), np.append(slope, 2 * half_slope) + 2 * pull)

    def criterion(self, point: Point) -> float:
        return max(0.0, point.value - float(self.decay @ point.weights**2))

    def information(self, point: Point, form: str) -> Preconditioner:
        """The Gauss–Newton matrix, 2·E[Y′ᵀY′]."""
        hidden, output = self.split(point.weights)
        rows, classes, last = self._rows, len(output), 2 * self._moments(hidden)[0]
        # A constant delta of √2 on one output gives that output's row of the Jacobian.
        constant = np.zeros((1, output.shape[1] - 1)), np.full((classes, 1), -np.sqrt(2))
        seeds = [self._terms(*constant, unit[:-1, None]) for unit in output]
        if form == "kronecker":
            by_layer = zip(*(rows.kronecker_factors(hidden, seed) for seed in seeds), strict=True)
            factors = [(np.sum([deltas for deltas, _ in layer], axis=0), layer[0][1]) for layer in by_layer]
            return KroneckerPreconditioner([*factors, (np.eye(classes), last)])
        if form == "diagonal":
            diagonal = np.sum([rows.diagonal(hidden, seed) for seed in seeds], axis=0)
            return DiagonalPreconditioner(np.append(diagonal, np.tile(np.diag(last), classes)) + 2 * self.decay)
        output_block = np.kron(np.eye(classes), last)
        if form == "layer":
            per_output = zip(*(rows.layer_blocks(hidden, seed) for seed in seeds), strict=True)
            blocks = [*(np.sum(layer, axis=0) for layer in per_output), output_block]
        else:
            crossed = np.sqrt(2) * np.hstack([rows.with_last_layer(hidden, seed) for seed in seeds])
            hidden_block = sum(rows.full(hidden, seed) for seed in seeds)
            blocks = [np.block([[hidden_block, crossed], [crossed.T, output_block]])]
        decays = np.split(2 * self.decay, np.cumsum([len(block) for block in blocks[:-1]], dtype=int))
        return BlockPreconditioner([block + np.diag(decay) for block, decay in zip(blocks, decays, strict=True)])

    def hessian(self, point: Point) -> np.ndarray:
        def delta_of(y: np.ndarray, labels: np.ndarray) -> np.ndarray:
            return 2 * (y - self.targets[labels])

        passes, metric = self.passes, 2 * np.eye(len(self._priors))
        sums = curvature(passes.batch, passes.shape, *self.split(point.weights), metric, delta_of, trains_output=True)
        return sums.hessian + np.diag(2 * self.decay)

    @cached_property
    def _rows(self) -> RowGradients:
        return RowGradients(self.passes)

    def _moments(self, hidden: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The raw second moments and the class means of (h, 1)."""
        moments = self.passes.moments(hidden)
        width, mean = moments.shape[1], np.append(moments[-1], 1)
        second, class_means = np.outer(mean, mean), np.tile(mean, (len(self._priors), 1))
        second[:width, :width] += moments[:width]
        class_means[:, :width] += moments[width:-1]
        return second, class_means

    def _terms(self, *matrices: np.ndarray) -> Terms:
        readout, aims, back = (np.ascontiguousarray(matrix, self.passes.dtype) for matrix in matrices)
        return readout, aims, back
