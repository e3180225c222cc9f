"""The one loop under every optimiser: epochs of a direction and a step rule, until a stopping rule speaks."""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from nldacli.errors import TrainingError
from nldacli.optim.steps import Direction, Evaluate, Objective, Point, StepRule

Observer = Callable[[int, Point], None]

_SETTLED = 1e-9  # a relative fall below this ends an epoch's inner steps
_LARGEST_WEIGHT = 1e8
_MOST_RISE = 0.05  # sound steps on J2 can raise it a little, since its weights Λ move too
_WINDOW = 10  # single epochs can be undone or nearly flat long before the end


@dataclass(frozen=True)
class Stopping:
    epochs: int
    tolerance: float = 0.0  # on the change per epoch, relative to the value where that is above 1
    seconds: float | None = None
    target: float | None = None
    validation_error: Callable[[Point], float] | None = None
    patience: int = 20


class Referee:
    """Applies the stopping rules to one run, and keeps the point that it should end with."""

    def __init__(self, rules: Stopping, objective: Objective, start: Point) -> None:
        self._rules, self._objective = rules, objective
        self._started = time.perf_counter()
        self._recent = deque([start.value], maxlen=_WINDOW + 1)
        self._least_error, self._best_epoch = math.inf, 0
        self.best = start

    def reason_to_stop(self, epoch: int, point: Point) -> str | None:
        rules, recent = self._rules, self._recent
        recent.append(point.value)
        if rules.validation_error is None:
            self.best = point
        elif (error := rules.validation_error(point)) < self._least_error:
            self.best, self._least_error, self._best_epoch = point, error, epoch
        elif epoch - self._best_epoch >= rules.patience:
            return "validation"
        if rules.target is not None and self._objective.criterion(point) <= rules.target:
            return "target"
        if epoch >= _WINDOW and abs(recent[0] - point.value) < _WINDOW * rules.tolerance * max(1, abs(point.value)):
            return "small-change"
        if rules.seconds is not None and time.perf_counter() - self._started >= rules.seconds:
            return "time"
        return "epochs" if epoch >= rules.epochs else None


class Minimum(NamedTuple):
    point: Point
    epochs: int
    reason: str


class EpochMethod(Protocol):
    def epoch(self, objective: Objective, point: Point) -> Point | None:
        """The point after one epoch, or None where no step can improve on this one."""


@dataclass(frozen=True)
class Descent:
    direction: Direction
    step: StepRule
    inner_steps: int = 1
    alternates: bool = False  # whether a step is judged after the next alternation, which saves evaluating it twice

    def epoch(self, objective: Objective, point: Point) -> Point | None:
        if point.held is None or self.alternates:
            return self._steps(objective.evaluate, point)
        self.direction.restart()
        reached = self._steps(partial(objective.evaluate, held=point.held), point)
        if reached is None or reached is point:
            return reached
        refitted = objective.evaluate(reached.weights)
        return refitted if math.isfinite(refitted.value) else reached

    def _steps(self, evaluate: Evaluate, start: Point) -> Point | None:
        point = start
        for _ in range(self.inner_steps):
            reached = self.step.take(evaluate, point, self.direction)
            if reached is not None and self.direction.accept(point, reached):
                point, fall = reached, point.value - reached.value
                if not abs(fall) > _SETTLED * abs(point.value):
                    break
            elif not self.direction.recover():
                return None if point is start else point
        return point


def minimise(
    objective: Objective, weights: np.ndarray, method: EpochMethod, stopping: Stopping, observe: Observer | None = None
) -> Minimum:
    """Run to the end. Raises TrainingError where the value is undefined at the start, or the steps diverge."""
    point = start = objective.evaluate(weights)
    if not math.isfinite(start.value):
        raise TrainingError(
            "the criterion is undefined at the first weights: the hidden units do not separate the class means in "
            "every direction. Use criterion J3, which does not need that, or more units"
        )
    referee = Referee(stopping, objective, start)
    if observe:
        observe(0, start)
    epoch, reason = 0, None
    with np.errstate(all="ignore"):
        while reason is None:
            reached = method.epoch(objective, point)
            if reached is None:
                return Minimum(referee.best, epoch, "no-descent")
            point, epoch = reached, epoch + 1
            if not (math.isfinite(point.value) and point.weights.dot(point.weights) < _LARGEST_WEIGHT**2):
                raise TrainingError(f"training diverged at epoch {epoch}: lower learning_rate, or set line_search")
            if observe:
                observe(epoch, point)
            reason = referee.reason_to_stop(epoch, point)
    if referee.best.value > start.value + _MOST_RISE * max(1, abs(start.value)):
        raise TrainingError("training diverged: it ended above its start. Lower learning_rate, or set line_search")
    return Minimum(referee.best, epoch, reason)
