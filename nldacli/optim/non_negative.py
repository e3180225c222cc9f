"""Newton's method for a smooth convex function of a few non-negative variables.

Quasi-Newton methods stall where the variables are nearly interchangeable, as are the weights of members that all fit a
quantity closely.
"""

from collections.abc import Callable

import numpy as np

ValueAndGradient = Callable[[np.ndarray], tuple[float, np.ndarray]]

_MOST_STEPS, _MOST_HALVINGS = 30, 20
_NUDGE = 1e-5  # of a variable, for the Hessian by differences
_SETTLED = 1e-4  # after a smaller step, the next would be about its square


def minimise_non_negative(function: ValueAndGradient, start: np.ndarray) -> np.ndarray:
    """The variables should be of the order of 1."""
    point, (value, gradient) = start, function(start)
    for _ in range(_MOST_STEPS):
        nudged = point + _NUDGE * np.eye(len(point))
        hessian = np.array([function(each)[1] - gradient for each in nudged]) / _NUDGE
        step = _minimise_quadratic((hessian + hessian.T) / 2, gradient, point) - point
        for _ in range(_MOST_HALVINGS):
            if np.abs(step).max() < _SETTLED:
                return point + step
            new_value, new_gradient = function(point + step)
            if new_value < value:
                point, value, gradient = point + step, new_value, new_gradient
                break
            step = step / 2
    return point


def _minimise_quadratic(hessian: np.ndarray, gradient: np.ndarray, start: np.ndarray) -> np.ndarray:
    """By Lawson and Hanson's active set. `gradient` is that at `start`."""
    point, is_free = start, start > 0
    for _ in range(10 * len(start)):  # far more than it needs, unless rounding makes it cycle
        step, slopes = np.zeros(len(start)), gradient + hessian @ (point - start)
        step[is_free] = np.linalg.lstsq(hessian[np.ix_(is_free, is_free)], -slopes[is_free], rcond=None)[0]
        crossing = np.flatnonzero(point + step < 0)
        if len(crossing):
            shares = point[crossing] / -step[crossing]
            is_free[crossing[shares.argmin()]] = False
            point = np.where(is_free, point + shares.min() * step, 0.0).clip(min=0)
            continue
        point = point + step
        held_slopes = np.where(is_free, 0.0, slopes + hessian @ step)
        if held_slopes.min() >= 0:
            break
        is_free[held_slopes.argmin()] = True
    return point
