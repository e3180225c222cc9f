"""The thesis's optimisers: their directions and step rules, and what each named one is made of."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from nldacli.models.network.options import NetworkOptions, NldaOptions
from nldacli.models.thesis.curvature import BlockPreconditioner, Preconditioner
from nldacli.models.thesis.kernels import online_epoch
from nldacli.models.thesis.perceptron import SquaredError
from nldacli.optim.loop import Descent, EpochMethod
from nldacli.optim.steps import Direction, Evaluate, LineSearch, Objective, Point

# The thesis's table 6.2, for iris.
_THESIS_RATES = {"gradient": {"J1": 0.001, "J2": 0.1, "J3": 0.1}, "natural": {"J1": 0.1, "J2": 0.01, "J3": 0.1}}
_OTHER_RATES = {"gradient": 0.1, "natural": 0.1, "online": 0.02}


def build_method(options: NetworkOptions, objective: Any, rng: np.random.Generator) -> EpochMethod:
    name = options.optimizer
    rate = _OTHER_RATES.get(name, 1.0)
    if isinstance(options, NldaOptions) and name in _THESIS_RATES:
        rate = _THESIS_RATES[name][options.criterion]
    rate = options.learning_rate or rate
    # The thesis's η ← η(1 − η) is for rates below 1; it would stop or reverse a larger one.
    schedule = options.schedule or ("thesis" if rate < 1 else "constant")
    if name == "natural" and not (options.schedule or options.learning_rate):
        rate, schedule = _OTHER_RATES[name], "relative"  # the thesis's steps stall where J starts high
    if name == "online":
        return OnlineDescent(objective, rate, schedule, rng)
    step = LineSearch() if options.searches else Scheduled(rate, schedule)
    steps = options.steps_per_epoch
    # A step on J2 need not lower 1/ρ₁, so damping must judge it with V and Λ as they were.
    judged_as_held = isinstance(options, NldaOptions) and (name, options.criterion) == ("natural", "J2")
    is_lone_plain_step = steps == 1 and not options.searches
    return Descent(_direction(options, objective), step, steps, alternates=is_lone_plain_step and not judged_as_held)


def _direction(options: NetworkOptions, objective: Any) -> Direction:
    match options.optimizer:
        case "natural":
            # A line search always lowers J, so λ would fall until the flattest directions saturated the units.
            least = Damped.FIRST if options.searches else Damped.LEAST
            return Damped(partial(objective.information, form=options.information), least)
        case "levenberg-marquardt":
            return Newton(partial(objective.information, form=options.information))
        case "newton":
            return Newton(lambda point: BlockPreconditioner([objective.hessian(point)]))
        case "conjugate-gradient":
            return ConjugateGradient(options.variant)
        case "bfgs" | "dfp":
            return QuasiNewton(options.optimizer)
    return Direction()


class Damped(Direction):
    """−(M + λ·Id)⁻¹∇J: natural gradient, Newton or Levenberg–Marquardt, according to M.

    λ falls tenfold after a step that lowers the value. After one that does not, it rises tenfold and the step is
    undone.
    """

    LEAST, FIRST, MOST = 1e-9, 1e-3, 1e12
    flatness = 0.1

    def __init__(self, metric_at: Callable[[Point], Preconditioner], least: float = LEAST) -> None:
        self.damping, self._least = self.FIRST, least
        self._metric_at = metric_at
        self._known: tuple[Point, Preconditioner] | None = None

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


def learning_rates(first: float, schedule: str) -> Iterator[float]:
    """`inverse` is first/t and `thesis` is η ← η(1 − η). The others are constant."""
    rate = first
    for step in count(2):
        yield rate
        if schedule == "thesis":
            rate *= 1 - rate
        elif schedule == "inverse":
            rate = first / step


class Scheduled:
    """A step of the schedule's length, whatever it leads to.

    A natural step of length η lowers J by less than η, however large J is. So `relative` multiplies η by J, above 1.
    """

    def __init__(self, first: float, schedule: str) -> None:
        self._rates, self._is_relative = learning_rates(first, schedule), schedule == "relative"

    def take(self, evaluate: Evaluate, point: Point, direction: Direction) -> Point | None:
        length = next(self._rates) * (max(1.0, point.value) if self._is_relative else 1.0)
        return evaluate(point.weights + length * direction.propose(point))


class OnlineDescent:
    """An epoch visits every row once, in a new random order. The rate follows its schedule from epoch to epoch."""

    def __init__(self, error: SquaredError, rate: float, schedule: str, rng: np.random.Generator) -> None:
        self._error, self._rates, self._rng = error, learning_rates(rate, schedule), rng

    def epoch(self, objective: Objective, point: Point) -> Point | None:
        error, batch, weights = self._error, self._error.passes.batch, point.weights.copy()
        labels = np.searchsorted(batch.bounds, np.arange(batch.rows), side="right") - 1
        table = (
            np.array(error.whole.widths),
            error.whole.gain,
            batch.inputs,
            self._rng.permutation(batch.rows),
            labels,
        )
        row_weights = batch.rows * batch.roots.ravel() ** 2
        online_epoch(weights, *table, error.targets, row_weights, error.decay, next(self._rates))
        return objective.evaluate(weights)
