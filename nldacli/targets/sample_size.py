"""How many cases a regression model needs, by Riley and others (BMJ 2020;368:m441).

R² is Cox and Snell's, as expected on new cases. Where it is not known, it is taken as 15 % of the most it can be.
"""

import math
from bisect import bisect_left
from typing import NamedTuple

_SHRINKAGE = 0.9  # the least calibration slope to expect
_OPTIMISM = 0.05  # the most by which the apparent R² may exceed the true one, as a share of the most it can be
_MARGIN = 0.05  # of the 95 % interval of the overall risk
_CASES_FOR_SPREAD = 234  # degrees of freedom that give the residuals' standard deviation within 10 %
_USUAL_SHARE = 0.15
_MOST_CASES = 10**12


class SampleSize(NamedTuple):
    r2: float
    is_assumed: bool
    needed: dict[str, int]  # cases, by the criterion


def for_two_classes(parameters: int, share: float, log_loss: float | None) -> SampleSize:
    """`share` is that of either class."""
    entropy = -share * math.log(share) - (1 - share) * math.log1p(-share)
    r2 = None if log_loss is None else -math.expm1(2 * min(log_loss - entropy, 0))
    return _for_risks(parameters, r2, -math.expm1(-2 * entropy), share * (1 - share))


def for_survival(parameters: int, event_share: float, hazard: float, r2: float | None) -> SampleSize:
    """`event_share` is the events a case, and `hazard` their rate times the horizon."""
    most = -math.expm1(2 * event_share * (math.log(event_share) - 1))
    return _for_risks(parameters, r2, most, (hazard * math.exp(-hazard)) ** 2 / event_share)


def r2_of_concordance(concordance: float, event_share: float) -> float:
    """By way of Royston's D and O'Quigley's R², as in Riley and others (Statistics in Medicine 2019;38:1276)."""
    lead = max(concordance - 0.5, 0)
    separation = 5.5 * lead + 10.26 * lead**3
    return 1 - (1 + math.pi / 8 * separation**2) ** -event_share


def for_quantity(parameters: int, r2: float | None) -> SampleSize:
    """Without the criterion on the mean, which depends on where the scale has its 0."""
    expected = min(r2, 1 - 1e-9) if r2 and r2 > 0 else _USUAL_SHARE

    def shrinks_little(cases: int) -> bool:
        apparent = (expected * (cases - parameters - 1) + parameters) / (cases - 1)
        return 1 + (parameters - 2) / (cases * math.log1p(-apparent)) >= _SHRINKAGE

    needed = {
        "shrinkage": bisect_left(range(_MOST_CASES), True, parameters + 2, key=shrinks_little),
        "optimism": math.ceil(round(1 + parameters * (1 - expected) / _OPTIMISM, 6)),
        "residual spread": _CASES_FOR_SPREAD + parameters,
    }
    return SampleSize(expected, not (r2 and r2 > 0), needed)


def _for_risks(parameters: int, r2: float | None, most: float, risk_variance: float) -> SampleSize:
    """`risk_variance` is that of the overall risk, for one case."""
    expected = min(r2 or _USUAL_SHARE * most, most, 0.99 * _SHRINKAGE)

    def cases_for(shrinkage: float) -> int:
        return math.ceil(parameters / ((shrinkage - 1) * math.log1p(-expected / shrinkage)))

    needed = {
        "shrinkage": cases_for(_SHRINKAGE),
        "optimism": cases_for(expected / (expected + _OPTIMISM * most)),
        "overall risk": math.ceil((1.96 / _MARGIN) ** 2 * risk_variance),
    }
    return SampleSize(expected, not r2, needed)
