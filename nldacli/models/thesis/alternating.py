"""The thesis's objective: J as a function of the hidden weights, with V from the last Fisher step."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nldacli.kernels.criteria import J1, J2, J3
from nldacli.models.network.batch import Passes
from nldacli.models.thesis.curvature import (
    BlockPreconditioner,
    DiagonalPreconditioner,
    KroneckerPreconditioner,
    Preconditioner,
    RowGradients,
    curvature,
)
from nldacli.models.thesis.kernels import backward_terms, criterion_slopes, fisher_vectors, projected_scatter
from nldacli.optim.steps import Point

_CODES = {"J1": J1, "J2": J2, "J3": J3}


class Projection(NamedTuple):
    vectors: np.ndarray  # V
    ratios: np.ndarray  # the diagonal of Λ


class _State(NamedTuple):
    moments: np.ndarray
    total: np.ndarray  # T
    between: np.ndarray  # B
    value: float  # J
    by_total: np.ndarray  # P
    by_between: np.ndarray  # Q


class AlternatingCriterion:
    """J itself or, with a penalty λ, log J(S_T + (λ/N)·Id) + (λ/N)·‖W‖², as in the default training."""

    def __init__(self, passes: Passes, criterion: str, penalty: float = 0.0, decay: np.ndarray | None = None) -> None:
        self.passes, self._code = passes, _CODES[criterion]
        self.ridge = penalty / passes.batch.rows
        self._priors = passes.batch.priors
        self._twice_decay = 2 * self.ridge * (passes.shape.penalised() if decay is None else decay)

    def evaluate(self, weights: np.ndarray, held: Projection | None = None) -> Point:
        moments = self.passes.moments(weights)
        held = held or self._fisher_step(moments, self.ridge)
        state = self._state(moments, held, self.ridge)
        terms = backward_terms(moments, held.vectors, state.by_total, state.by_between, self.passes.weights)
        value, gradient = state.value, self.passes.gradient(*terms)
        if not 0 < value < math.inf:
            value = math.inf
        elif self.ridge:
            pull = self._twice_decay * weights
            value, gradient = math.log(value) + 0.5 * float(pull @ weights), gradient / value + pull
        return Point(weights, value, gradient, held)

    def criterion(self, point: Point) -> float:
        if not self.ridge:
            return point.value
        moments = self.passes.moments(point.weights)
        return self._state(moments, self._fisher_step(moments, 0.0), 0.0).value

    def information(self, point: Point, form: str) -> Preconditioner:
        """I = E[ΨΨᵀ], with Ψ = Z − μ. The Kronecker form factors E[ZZᵀ], its leading term."""
        state = self._state(self.passes.moments(point.weights), point.held, self.ridge)
        scale, slope = 1.0, point.gradient
        if self.ridge:
            scale, slope = 1 / state.value, point.gradient - self._twice_decay * point.weights
        by_total = scale * state.by_total
        terms = backward_terms(state.moments, point.held.vectors, by_total, 0 * by_total, self.passes.weights)
        if form == "kronecker":
            return KroneckerPreconditioner(self._rows.kronecker_factors(point.weights, terms))
        # E[Ψ] is the slope, so I = cov Z + slope·slopeᵀ.
        mean = self.passes.gradient(*terms)
        if form == "diagonal":
            return DiagonalPreconditioner(self._rows.diagonal(point.weights, terms) - mean**2 + slope**2)
        blocks = (
            [self._rows.full(point.weights, terms)] if form == "full" else self._rows.layer_blocks(point.weights, terms)
        )
        start = 0
        for block in blocks:
            part = slice(start, start + len(block))
            block += np.array([slope[part], -mean[part]]).T @ np.array([slope[part], mean[part]])
            start = part.stop
        return BlockPreconditioner(blocks)

    def hessian(self, point: Point) -> np.ndarray:
        """The exact Hessian of the value, V and Λ held fixed. Its diagonal blocks are those of the thesis's §5.4."""
        vectors, priors, batch, shape = point.held.vectors, self._priors, self.passes.batch, self.passes.shape
        state = self._state(self.passes.moments(point.weights), point.held, self.ridge)
        by_total, by_between = state.by_total, state.by_between
        class_means = state.moments[len(vectors) : -1] @ vectors
        centring = np.column_stack([vectors.T, -state.moments[-1] @ vectors])

        def delta_of(y: np.ndarray, labels: np.ndarray) -> np.ndarray:
            return 2 * y @ by_total - 2 * (class_means @ by_between)[labels]

        sums = curvature(batch, shape, point.weights, centring, 2 * by_total, delta_of, trains_output=False)
        mean_jacobian = sums.class_jacobians.sum(axis=0)
        class_jacobians = sums.class_jacobians / priors[:, None, None] - mean_jacobian
        weighted = priors[:, None, None] * class_jacobians
        hessian = sums.hessian - 2 * mean_jacobian.T @ by_total @ mean_jacobian
        hessian -= 2 * np.tensordot(weighted, by_between @ class_jacobians, ((0, 1), (0, 1)))

        # What is left comes from P and Q, which move with T and B. One (outputs, outputs) slope a weight.
        total_slopes = _plus_transpose(sums.output_jacobians.transpose(2, 0, 1))
        between_slopes = _plus_transpose(np.einsum("ca,cbw->wab", class_means, weighted))
        slope = _traces(total_slopes, by_total) - _traces(between_slopes, by_between)
        hessian += self._second_order(state, total_slopes, between_slopes, slope)
        if self.ridge:
            hessian = hessian / state.value - np.outer(slope, slope) / state.value**2 + np.diag(self._twice_decay)
        return (hessian + hessian.T) / 2

    def _second_order(
        self, state: _State, of_total: np.ndarray, of_between: np.ndarray, slope: np.ndarray
    ) -> np.ndarray:
        """The second derivative of J as a function of T and B, along each pair of the weights' slopes."""
        value, squared_slope = state.value, np.outer(slope, slope)
        if self._code == J2:
            return -_plus_transpose(np.outer(slope, np.einsum("waa->w", of_between))) / np.trace(state.between)
        inverse = np.linalg.pinv(state.total, hermitian=True)
        by_total = inverse @ of_total
        if self._code == J1:
            by_between = state.by_between @ of_between / value
            return squared_slope / value + value * (
                _pair_traces(by_between, by_between) - _pair_traces(by_total, by_total)
            )
        moved = _pair_traces(by_total, by_total @ (inverse @ state.between) - inverse @ of_between)
        return 2 * squared_slope / value - value**2 * _plus_transpose(moved)

    @cached_property
    def _rows(self) -> RowGradients:
        return RowGradients(self.passes)

    def _fisher_step(self, moments: np.ndarray, ridge: float) -> Projection:
        vectors, eigenvalues = fisher_vectors(moments, self._priors, ridge)
        return Projection(vectors, eigenvalues / (eigenvalues[0] or 1.0))

    def _state(self, moments: np.ndarray, held: Projection, ridge: float) -> _State:
        total, between = projected_scatter(moments, self._priors, held.vectors, ridge)
        return _State(moments, total, between, *criterion_slopes(total, between, held.ratios, self._code))


def _plus_transpose(matrices: np.ndarray) -> np.ndarray:
    return matrices + matrices.swapaxes(-1, -2)


def _traces(matrices: np.ndarray, symmetric: np.ndarray) -> np.ndarray:
    return matrices.reshape(len(matrices), -1) @ symmetric.ravel()


def _pair_traces(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """tr(left[p] @ right[q]) for every p and q."""
    return left.reshape(len(left), -1) @ right.swapaxes(1, 2).reshape(len(right), -1).T
