"""95 % intervals for a figure, and for the difference between two models on the same rows."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nldacli.evidence.sampling import Sampled, overlap_factor
from nldacli.targets.metrics.interface import Metric

TOO_FEW_CASES = "none: too few independent cases"
_UPPER_TAIL = 0.975
_FEWEST_DEGREES = 5  # where a few rows carry a loss; fewer would stretch the log scale past all use
_NAMES = {"wilson": "Wilson", "delong": "DeLong, logit scale"}
_NEAR = 1e-12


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


def interval(metric: Metric, figure: Sampled, factor: float = 1.0) -> Interval:
    """`factor` multiplies the variance. The bounds are NaN where the cases are too few to estimate them from."""
    value, variance, scale = figure.value, factor * figure.variance, metric.interval
    is_share, is_grouped = scale in ("wilson", "delong", "logit"), figure.groups is not None
    if is_share and not _NEAR < value < 1 - _NEAR:
        # No row erred, so no variance shows. Count each group as one row, the most that the groups can cost.
        scale, reach, size = "wilson", t_quantile(math.inf), min(figure.rows, figure.units) / factor
    elif figure.has_too_few_cases and (is_grouped or scale != "wilson"):
        return Interval(value, math.nan, math.nan, ", ".join(filter(None, [TOO_FEW_CASES, figure.remark])))
    else:
        if scale in _NAMES and not is_grouped and not figure.is_jackknifed:
            reach = t_quantile(math.inf)
        else:
            degrees = figure.units - 1 if is_share else _degrees(figure.case_influences, figure.units)
            reach = t_quantile(degrees) * math.sqrt(figure.units / (figure.units - 1))
        size = value * (1 - value) / variance if variance > _NEAR**2 else figure.rows
        if not figure.has_fixed_classes:  # with given shares of the classes, a share can be surer than its rows
            size = min(size, figure.rows)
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
    if figure.excess:
        low *= 1 - figure.excess / value
    source = "jackknife" if figure.is_jackknifed else "delta method"
    overlap = f"variance times {factor:.2f} for shared training rows" if factor >= 1.005 else ""
    parts = [_NAMES.get(scale, f"{source}, {scale} scale"), figure.remark, overlap, "by group" if is_grouped else ""]
    return Interval(value, min(low, value), max(high, value), ", ".join(filter(None, parts)))


def difference(figure: Sampled, baseline: Sampled, mutual: float = 0.0) -> Difference:
    """Paired: a row that both models get wrong adds nothing to the variance. The p-value is two-sided."""
    from scipy.special import stdtr

    gap, influences = figure.value - baseline.value, figure.influences.astype(float) - baseline.influences
    paired = replace(figure, value=abs(gap), influences=influences, units=max(figure.units, baseline.units))
    units, variance = paired.units, paired.variance
    if abs(gap) <= _NEAR * abs(figure.value) and variance <= (_NEAR * figure.value) ** 2:
        return Difference(0.0, 0.0, 0.0, 1.0)
    if paired.has_too_few_cases or not variance:
        return Difference(gap, math.nan, math.nan, math.nan)
    variance *= overlap_factor(mutual, paired.standard_errors_above(0))
    error = math.sqrt(variance * units / (units - 1))
    margin = t_quantile(units - 1) * error
    return Difference(gap, gap - margin, gap + margin, float(2 * stdtr(units - 1, -abs(gap) / error)))


def t_quantile(degrees: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees, _UPPER_TAIL))


def _degrees(influences: np.ndarray, units: float) -> float:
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
