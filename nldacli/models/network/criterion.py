"""The default objective: log J with the projection V solved for, and a penalty at both ends."""

import math
from typing import Any

import numpy as np

from nldacli.kernels.criteria import J1, J3, eliminated, merge_moments
from nldacli.kernels.passes import profiled_criterion
from nldacli.models.network.batch import Passes, class_scores
from nldacli.optim.steps import Point


class ProfiledCriterion:
    """log J(S_T + (λ/N)·Id) + (λ/N)·Σ decay·w². `decay` is 1 for a weight and 0 for a bias, unless it is given.

    J2 is accepted for two classes, where the three criteria are one function.
    """

    def __init__(self, passes: Passes, criterion: str, penalty: float, decay: np.ndarray | None = None) -> None:
        self.passes, self._code = passes, J1 if criterion == "J1" else J3
        self.ridge = penalty / passes.batch.rows
        self._twice_decay = 2 * self.ridge * (passes.shape.penalised() if decay is None else decay)
        self._priors = passes.batch.priors
        self._scores = class_scores(self._priors)
        memory = (passes.batch.shares, passes.kept, passes.work[0], passes.centred[0], passes.moment_sums)
        self._arguments = (*passes.table, *memory, self._priors, self._scores, self._code, self.ridge)
        self._latest: np.ndarray | None = None

    def evaluate(self, weights: np.ndarray, held: Any = None) -> Point:
        passes = self.passes
        # One call saves microseconds and takes seconds to compile, which the default's float32 is spared.
        if passes.chunks == 1 and passes.dtype == np.float64:
            gradient = np.empty(len(weights))
            value = profiled_criterion(weights, *self._arguments, gradient)
        else:
            moments = passes.moments(weights)
            value, *terms = eliminated(moments, self._scores, self._priors, self._code, self.ridge, passes.weights)
            gradient = passes.gradient(*terms)
        if self.ridge:
            pull = self._twice_decay * weights
            value += 0.5 * float(pull.dot(weights))
            gradient += pull
        self._latest = weights
        return Point(weights, value, gradient)

    def criterion(self, point: Point) -> float:
        value, passes = point.value, self.passes
        if self.ridge:
            if point.weights is not self._latest:
                self.evaluate(point.weights)
            moments = merge_moments(passes.moment_sums, self._priors)
            value = eliminated(moments, self._scores, self._priors, self._code, 0.0, passes.weights)[0]
        return math.exp(value) if value < 700 else math.inf
