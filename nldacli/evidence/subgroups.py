"""The figures of some of the tested rows, and how much a figure differs between centres."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nldacli.evidence.assessment import Key, figures_to_compare, skill_factor
from nldacli.evidence.intervals import Interval, interval, t_quantile
from nldacli.evidence.sampling import Repeat, Sampler
from nldacli.targets.metrics.interface import Metric

_FEWEST_CENTRES = 3


class LevelFigure(NamedTuple):
    interval: Interval
    variance: float


def level_figures(
    repeats: Sequence[Repeat], rows: np.ndarray, groups: np.ndarray | None, mutual: float
) -> dict[Key, LevelFigure]:
    """The overall figures and those of the main events, on these sorted rows of the table. `groups` are theirs."""
    own = []
    for tested, answered in repeats:
        places = np.searchsorted(tested, rows).clip(max=len(tested) - 1)
        if (is_tested := tested[places] == rows).any():
            # Weights that fix the classes' shares in the whole table do not fix them in a part of it.
            part = replace(answered.subset(places[is_tested]), has_fixed_classes=False)
            own.append(Repeat(np.flatnonzero(is_tested), part))
    if not own:
        return {}
    groups = None if groups is None else np.unique(groups, return_inverse=True)[1]
    outcome = own[0].answered.outcome
    factor = skill_factor(Sampler(own, len(rows), groups), [answered for _, answered in own], mutual)
    found = {}
    for key, figure in figures_to_compare(own, len(rows), groups, outcome.metrics).items():
        metric = outcome.metric(key[0])
        own_factor = factor if metric.shows_skill else 1.0
        found[key] = LevelFigure(interval(metric, figure, own_factor), own_factor * figure.variance)
    return found


class _Scale(NamedTuple):
    """One on which a figure is about normal across centres (Snell and others, 2018)."""

    forward: Callable[[np.ndarray], np.ndarray]
    slope: Callable[[np.ndarray], np.ndarray]
    back: Callable[[np.ndarray], np.ndarray]


_LOGIT = _Scale(lambda x: np.log(x / (1 - x)), lambda x: 1 / (x * (1 - x)), lambda y: (1 + np.tanh(y / 2)) / 2)
_SCALES = dict.fromkeys(("wilson", "delong", "logit"), _LOGIT) | {
    "log": _Scale(np.log, np.reciprocal, np.exp),
    "log of 1 minus": _Scale(lambda x: -np.log1p(-x), lambda x: 1 / (1 - x), lambda y: -np.expm1(-y)),
    "plain": _Scale(np.positive, np.ones_like, np.positive),
}


class Heterogeneity(NamedTuple):
    levels: int  # that have the figure, with a variance
    estimate: float  # of a typical centre
    low: float
    high: float
    prediction_low: float  # for a new centre
    prediction_high: float
    i_squared: float
    p_value: float  # of Cochran's Q


def heterogeneity(metric: Metric, figures: Sequence[LevelFigure]) -> Heterogeneity | None:
    """A random-effects summary, with Paule and Mandel's variance between centres and t intervals."""
    from scipy.optimize import brentq
    from scipy.special import chdtrc

    scale = _SCALES[metric.interval]
    estimates = np.array([figure.interval.estimate for figure in figures])
    with np.errstate(all="ignore"):
        values = scale.forward(estimates)
        variances = np.array([figure.variance for figure in figures]) * scale.slope(estimates) ** 2
    has_interval = np.array([figure.interval.high > figure.interval.low for figure in figures], bool)
    is_usable = has_interval & np.isfinite(values) & np.isfinite(variances) & (variances > 1e-20 * values**2)
    values, variances = values[is_usable], variances[is_usable]
    if (count := len(values)) < _FEWEST_CENTRES:
        return None

    def cochran(between: float) -> float:
        weights = 1 / (variances + between)
        return float(weights @ (values - np.average(values, weights=weights)) ** 2)

    q, between, most = cochran(0), 0.0, 2 * values.var(ddof=1)
    if q > count - 1:
        between = most * brentq(lambda share: cochran(share * most) - (count - 1), 0, 1)
    weights = 1 / (variances + between)
    mean, variance = np.average(values, weights=weights), 1 / weights.sum()
    margin, reach = t_quantile(count - 1) * math.sqrt(variance), t_quantile(count - 2) * math.sqrt(variance + between)
    with np.errstate(over="ignore"):
        estimate, low, high, lowest, highest = scale.back(mean + np.array([0, -margin, margin, -reach, reach])).tolist()
    i_squared = 1 - (count - 1) / max(q, count - 1)
    return Heterogeneity(count, estimate, low, high, lowest, highest, i_squared, float(chdtrc(count - 1, q)))
