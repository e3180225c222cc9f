"""What each named optimiser is made of: a direction, a step rule, and how long it usually runs."""

from functools import partial
from typing import Any

import numpy as np

from nldacli.models.network.objectives.squared_error import OnlineDescent
from nldacli.models.network.options import NetworkOptions, NldaOptions
from nldacli.optim.directions import ConjugateGradient, Damped, Direction, LimitedMemory, Newton, QuasiNewton
from nldacli.optim.loop import Descent, Method
from nldacli.optim.metrics import BlockMetric
from nldacli.optim.steps import LineSearch, Scheduled

# The thesis's table 6.2, for iris.
_THESIS_RATES = {"gradient": {"J1": 0.001, "J2": 0.1, "J3": 0.1}, "natural": {"J1": 0.1, "J2": 0.01, "J3": 0.1}}
_OTHER_RATES = {"gradient": 0.1, "natural": 0.1, "online": 0.02}


def build_method(options: NetworkOptions, objective: Any, size: int, rng: np.random.Generator) -> Method:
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
    return Descent(_direction(options, objective, size), step, steps, follows_slope=not judged_as_held)


def _direction(options: NetworkOptions, objective: Any, size: int) -> Direction:
    match options.optimizer:
        case "lbfgs":
            return LimitedMemory(size, pairs=10 if options.chosen_precision == "float32" else 20)
        case "natural":
            # A line search always lowers J, so λ would fall until the flattest directions saturated the units.
            least = Damped.FIRST if options.searches else Damped.LEAST
            return Damped(partial(objective.information, form=options.information), least)
        case "levenberg-marquardt":
            return Newton(partial(objective.information, form=options.information))
        case "newton":
            return Newton(lambda point: BlockMetric([objective.hessian(point)]))
        case "conjugate-gradient":
            return ConjugateGradient(options.variant)
        case "bfgs" | "dfp":
            return QuasiNewton(options.optimizer)
    return Direction()
