"""Which way to go from a point. How far is the step rule's business."""

import numpy as np

from nldacli.kernels.lbfgs import remember, two_loop
from nldacli.optim.objective import Point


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
