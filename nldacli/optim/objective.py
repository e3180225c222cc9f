"""What an optimiser may ask of the function that it minimises."""

from typing import Any, NamedTuple, Protocol

import numpy as np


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
