"""How far to go along a direction."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from nldacli.optim.directions import Direction
from nldacli.optim.objective import Point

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
