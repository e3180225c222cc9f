"""One step of descent: what is asked of the function, which way to go, and how far."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from nldacli.kernels.lbfgs import remember, two_loop


class Point(NamedTuple):
    weights: np.ndarray
    value: float
    gradient: np.ndarray
    held: Any = None  # what an alternating objective keeps fixed during an epoch


class Objective(Protocol):
    def evaluate(self, weights: np.ndarray, held: Any = None) -> Point:
        """The value and gradient. Without `held`, an alternating objective first solves for its other half."""

    def criterion(self, point: Point) -> float:
        """The figure that is reported, and that a target is held against: the value without any penalty."""


class Masked:
    """An objective in which some weights are held at 0."""

    def __init__(self, objective: Objective, alive: np.ndarray) -> None:
        self._objective, self._alive = objective, alive

    def evaluate(self, weights: np.ndarray, held: Any = None) -> Point:
        point = self._objective.evaluate(weights * self._alive, held)
        return point._replace(gradient=point.gradient * self._alive)

    def criterion(self, point: Point) -> float:
        return self._objective.criterion(point)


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


Evaluate = Callable[[np.ndarray], Point]


class StepRule(Protocol):
    def take(self, evaluate: Evaluate, point: Point, direction: Direction) -> Point | None:
        """The next point, or None where there is none."""


class _Trial(NamedTuple):
    length: float
    slope: float
    point: Point


class LineSearch:
    """A step that meets the strong Wolfe conditions, found by bracketing and cubic interpolation.

    A value that is not finite counts as too high, so the search backs away from a singular scatter.
    """

    _DECREASE = 1e-4
    _LONGEST_MOVE = 100.0  # a longer one only saturates units

    def __init__(self, most_trials: int = 25) -> None:
        self._most_trials = most_trials
        self._last_fall: float | None = None

    def take(self, evaluate: Evaluate, point: Point, direction: Direction) -> Point | None:
        way = direction.propose(point)
        slope = float(way.dot(point.gradient))
        if not -math.inf < slope < -1e-16 * abs(point.value) * direction.is_scaled:
            return None
        longest = self._LONGEST_MOVE / max(math.sqrt(way.dot(way)), 1e-300)
        if direction.is_scaled:
            length = min(1.0, longest)
        elif self._last_fall is None:
            length = longest / self._LONGEST_MOVE
        else:
            length = min(self._last_fall / slope, longest)
        low, high = _Trial(0.0, slope, point), None
        for _ in range(self._most_trials):
            reached = evaluate(point.weights + (way if length == 1 else length * way))
            trial = _Trial(length, float(way.dot(reached.gradient)), reached)
            ceiling = min(point.value + self._DECREASE * length * slope, low.point.value)
            if not (reached.value < ceiling and math.isfinite(trial.slope)):
                high = trial
            elif abs(trial.slope) <= -direction.flatness * slope or (length == longest and trial.slope < 0):
                low = trial
                break
            else:
                if trial.slope * (length - low.length) > 0:
                    high = low
                low = trial
            length = min(4 * length, longest) if high is None else _between(low, high)
        self._last_fall = low.length * slope if low.length else None
        return low.point if low.length else None


def _between(low: _Trial, high: _Trial) -> float:
    """The minimum of the cubic through two trials, kept away from both ends."""
    width = high.length - low.length
    first, last, rise = low.slope * width, high.slope * width, high.point.value - low.point.value
    cubic, square = first + last - 2 * rise, 3 * rise - 2 * first - last
    discriminant = square * square - 3 * cubic * first
    divisor = square + math.sqrt(discriminant) if discriminant >= 0 else math.nan
    share = -first / divisor if 0 < divisor < math.inf else 0.25
    return low.length + width * min(max(share, 0.02), 0.9)
