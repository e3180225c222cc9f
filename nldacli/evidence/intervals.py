"""95 % intervals for a figure, and for the difference between two models on the same rows.

The variance of a figure is the sum of the squared influences of its independent units, which are the rows or the
groups of rows. That is what resampling those units would find, for the cost of one pass over them.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nldacli.evidence.metrics import Metric

_UPPER_TAIL = 0.975
_FEWEST_DEGREES = 5  # where a few rows carry a loss; fewer would stretch the log scale past all use
_NAMES = {"wilson": "Wilson", "delong": "DeLong, logit scale"}
_NEAR = 1e-12


@dataclass(frozen=True)
class Sampled:
    """A figure, with how it would vary over other samples of rows."""

    value: float
    influences: np.ndarray  # of each unit; 0 for one that was not tested
    units: int  # how many units it rests on: for a share, those of which it is a share
    rows: float  # likewise the rows, with unequal weights counting as fewer
    is_grouped: bool
    remark: str = ""
    is_jackknifed: bool = False


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float
    method: str


class Difference(NamedTuple):
    estimate: float
    low: float
    high: float
    p_value: float


def interval(metric: Metric, figure: Sampled) -> Interval:
    """The bounds are NaN where one group leaves nothing to estimate them from."""
    value, variance, scale = figure.value, float(figure.influences @ figure.influences), metric.interval
    is_share = scale in ("wilson", "delong", "logit")
    if is_share and not _NEAR < value < 1 - _NEAR:
        # No row erred, so no variance shows. Count each group as one row, the most that the groups can cost.
        scale, reach, size = "wilson", _quantile(math.inf), min(figure.rows, figure.units)
    elif figure.units < 2 and (figure.is_grouped or scale != "wilson"):
        return Interval(value, math.nan, math.nan, "none: too few independent rows")
    else:
        if scale in _NAMES and not figure.is_grouped and not figure.is_jackknifed:
            reach = _quantile(math.inf)
        else:
            degrees = figure.units - 1 if is_share else _degrees(figure.influences, figure.units)
            reach = _quantile(degrees) * math.sqrt(figure.units / (figure.units - 1))
        size = min(figure.rows, value * (1 - value) / variance) if variance else figure.rows
    margin = reach * math.sqrt(variance)
    if scale == "wilson":
        low, high = wilson(value, size, reach)
    elif is_share:
        stretch = math.exp(min(margin / (value * (1 - value)), 30))
        low, high = (value * factor / (value * factor + 1 - value) for factor in (1 / stretch, stretch))
    elif scale == "log" and value > 0:
        stretch = math.exp(min(margin / value, 30))
        low, high = value / stretch, value * stretch
    elif scale == "log of 1 minus" and value < 1:
        stretch = math.exp(min(margin / (1 - value), 30))
        low, high = 1 - (1 - value) * stretch, 1 - (1 - value) / stretch
    else:
        low, high = value - margin, value + margin
    source = "jackknife" if figure.is_jackknifed else "delta method"
    parts = [_NAMES.get(scale, f"{source}, {scale} scale"), "by group" if figure.is_grouped else "", figure.remark]
    return Interval(value, min(low, value), max(high, value), ", ".join(filter(None, parts)))


def difference(figure: Sampled, baseline: Sampled) -> Difference:
    """Paired: a row that both models get wrong adds nothing to the variance. The p-value is two-sided."""
    from scipy.special import stdtr

    gap, influences = figure.value - baseline.value, figure.influences.astype(float) - baseline.influences
    units, variance = max(figure.units, baseline.units), float(influences @ influences)
    if abs(gap) <= _NEAR * abs(figure.value) and variance <= (_NEAR * figure.value) ** 2:
        return Difference(0.0, 0.0, 0.0, 1.0)
    if units < 2 or not variance:
        return Difference(gap, math.nan, math.nan, math.nan)
    error = math.sqrt(variance * units / (units - 1))
    margin = _quantile(units - 1) * error
    return Difference(gap, gap - margin, gap + margin, float(2 * stdtr(units - 1, -abs(gap) / error)))


def _quantile(degrees: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees, _UPPER_TAIL))


def _degrees(influences: np.ndarray, units: int) -> float:
    """Satterthwaite's degrees of freedom. A loss that a few rows carry has a less certain variance."""
    squares = influences**2
    if not (total := squares.sum()):
        return units - 1
    squares /= total
    excess = squares @ squares - 1 / units
    return min(units - 1, max(2 / excess, _FEWEST_DEGREES)) if excess > 0 else units - 1


def wilson(share: float, size: float, reach: float = 1.96) -> tuple[float, float]:
    pull = reach**2 / size
    centre, margin = share + pull / 2, math.sqrt(max(pull * share * (1 - share), 0) + pull**2 / 4)
    return max((centre - margin) / (1 + pull), 0.0), min((centre + margin) / (1 + pull), 1.0)
