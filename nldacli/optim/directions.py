"""Which way to go from a point. How far is the step rule's business."""

from collections.abc import Callable

import numpy as np

from nldacli.kernels.lbfgs import remember, two_loop
from nldacli.optim.objective import Metric, Point


class Direction:
    """Steepest descent, and what other directions override."""

    # Whether a step of length 1 is the natural first try, and how far a line search must flatten the slope.
    is_scaled = False
    flatness = 0.5

    def propose(self, point: Point) -> np.ndarray:
        return -point.gradient

    def accept(self, before: Point, after: Point) -> bool:
        """Learn from a step, and say whether it stands."""
        return True

    def recover(self) -> bool:
        """After a step that failed or was undone: whether another proposal from the same point would differ."""
        return False

    def restart(self) -> None:
        """Forget the past, because the function has changed."""


class Damped(Direction):
    """−(M + λ·Id)⁻¹∇J: natural gradient, Newton or Levenberg–Marquardt, according to M.

    λ falls tenfold after a step that lowers the value. After one that does not, it rises tenfold and the step is
    undone.
    """

    LEAST, FIRST, MOST = 1e-9, 1e-3, 1e12
    flatness = 0.1

    def __init__(self, metric_at: Callable[[Point], Metric], least: float = LEAST) -> None:
        self.damping, self._least = self.FIRST, least
        self._metric_at = metric_at
        self._known: tuple[Point, Metric] | None = None

    def propose(self, point: Point) -> np.ndarray:
        if self._known is None or self._known[0] is not point:
            self._known = point, self._metric_at(point)
        while (solution := self._known[1].solve(point.gradient, self.damping)) is None:
            if not self.recover():
                return -point.gradient / self.damping
        return -solution

    def accept(self, before: Point, after: Point) -> bool:
        if after.value < before.value:
            self.damping = max(self.damping / 10, self._least)
        return after.value < before.value

    def recover(self) -> bool:
        if self.damping >= self.MOST:
            return False
        self.damping *= 10
        return True


class Newton(Damped):
    is_scaled = True
    flatness = 0.9


class ConjugateGradient(Direction):
    """−g + β·d, where d is the last direction. A negative β, or a direction that climbs, starts afresh."""

    flatness = 0.1

    def __init__(self, variant: str) -> None:
        self._variant = variant
        self._last: tuple[np.ndarray, np.ndarray] | None = None
        self._is_steepest = True

    def propose(self, point: Point) -> np.ndarray:
        gradient, direction = point.gradient, -point.gradient
        self._is_steepest = True
        if self._last is not None:
            old_gradient, old_direction = self._last
            change = gradient - old_gradient
            above = gradient @ (gradient if self._variant == "fletcher-reeves" else change)
            below = old_direction @ change if self._variant == "hestenes-stiefel" else old_gradient @ old_gradient
            if above > 0 and below > 0 and (conjugate := direction + above / below * old_direction) @ gradient < 0:
                direction, self._is_steepest = conjugate, False
        self._last = gradient, direction
        return direction

    def recover(self) -> bool:
        self.restart()
        return not self._is_steepest

    def restart(self) -> None:
        self._last = None


class QuasiNewton(Direction):
    """−H·g, where H estimates the inverse Hessian by the BFGS or the DFP update."""

    flatness = 0.1

    def __init__(self, update: str) -> None:
        self._update = update
        self._inverse: np.ndarray | None = None

    def propose(self, point: Point) -> np.ndarray:
        return -point.gradient if self._inverse is None else -(self._inverse @ point.gradient)

    def accept(self, before: Point, after: Point) -> bool:
        step, change = after.weights - before.weights, after.gradient - before.gradient
        curvature = step @ change
        if curvature > 1e-10 * np.sqrt((step @ step) * (change @ change)):
            if self._inverse is None:
                self._inverse = np.eye(len(step)) * (curvature / (change @ change))
            pulled = self._inverse @ change
            bent = change @ pulled
            if self._update == "bfgs":
                mixing = np.array([[1 + bent / curvature, -1], [-1, 0]]) / curvature
            else:
                mixing = np.diag([1 / curvature, -1 / bent])
            basis = np.array([step, pulled])
            self._inverse += basis.T @ (mixing @ basis)
        return True

    def recover(self) -> bool:
        had_memory = self._inverse is not None
        self.restart()
        return had_memory

    def restart(self) -> None:
        self._inverse = None


class LimitedMemory(Direction):
    """L-BFGS. Where the objective `is_preconditioned`, its Hessian is near Id, and the first step is the gradient."""

    is_scaled = True
    flatness = 0.9

    def __init__(self, size: int, pairs: int = 20, is_preconditioned: bool = False) -> None:
        self._is_preconditioned = is_preconditioned
        self._memory = np.empty((pairs, 2, size))
        self._count = 0

    def propose(self, point: Point) -> np.ndarray:
        if self._count == 0 and not self._is_preconditioned:
            return -point.gradient / max(float(np.linalg.norm(point.gradient)), 1e-300)
        return two_loop(self._memory, self._count, point.gradient)

    def accept(self, before: Point, after: Point) -> bool:
        self._count = remember(
            self._memory, self._count, before.weights, after.weights, before.gradient, after.gradient
        )
        return True

    def recover(self) -> bool:
        had_memory = self._count > 0
        self.restart()
        return had_memory

    def restart(self) -> None:
        self._count = 0
