"""Kaplan–Meier curves of the rows in groups of predicted risk. Unlike weights, they let censoring differ by group."""

import numpy as np

from nldacli.targets.follow_up import FollowUp
from nldacli.targets.metrics.interface import AnsweredRows

_MOST_GROUPS, _EVENTS_PER_GROUP = 4, 15
_POINTS = 101


def risk_group_curves(rows: AnsweredRows, horizons: np.ndarray, cases: np.ndarray | None) -> dict[str, np.ndarray]:
    """For group g, from 1 for the lowest risk: its observed risk with a band, its rows at risk, and its predictions."""
    count = int(np.clip(rows.actual[:, 1].sum() // _EVENTS_PER_GROUP, 2, _MOST_GROUPS))
    groups = (count * _ranks_within_folds(rows.predicted[:, -1], rows.folds)).astype(int)
    times, curves = np.linspace(0, horizons[-1], _POINTS), dict[str, np.ndarray]()
    for number, group in enumerate(np.unique(groups) if np.ptp(groups) else (), 1):
        own = np.flatnonzero(groups == group)
        follow_up = FollowUp.of(rows.actual[own], rows.weights[own])
        at_risk = len(own) - np.sort(rows.actual[own, 0]).searchsorted(times)
        risks = np.where(at_risk > 0, follow_up.risks(times), np.nan)
        low, high = _band(follow_up, times, risks, None if cases is None else cases[own])
        lines = {"observed": risks, "low": low, "high": high, "rows": at_risk}
        curves |= {f"group-{number}-{name}": np.array([times, line]) for name, line in lines.items()}
        predicted = np.average(rows.predicted[own], axis=0, weights=rows.weights[own])
        curves[f"group-{number}-predicted"] = np.array([horizons, predicted])
    return curves


def _ranks_within_folds(risks: np.ndarray, folds: np.ndarray | None) -> np.ndarray:
    """Between 0 and 1. Tied rows share theirs."""
    ranks, folds = np.empty(len(risks)), np.zeros(len(risks), int) if folds is None else folds
    for fold in np.unique(folds):
        own = risks[folds == fold]
        ordered = np.sort(own)
        ranks[folds == fold] = (ordered.searchsorted(own) + ordered.searchsorted(own, "right")) / (2 * len(own))
    return ranks


def _band(follow_up: FollowUp, times: np.ndarray, risks: np.ndarray, cases: np.ndarray | None) -> np.ndarray:
    """Greenwood's, on the log-log scale. Weights and groups widen it as much as they do at its end."""
    variances = np.append(0, follow_up.timeline.log_variances)[follow_up.passed(times)]
    is_open = (risks > 0) & (risks < 1)
    if is_open.any() and (cases is not None or np.ptp(follow_up.weights)):
        end, risk, variance = (values[is_open][-1] for values in (times, risks, variances))
        weights = follow_up.weights * follow_up.censoring_weights(end)
        known = (follow_up.happened_by(end) - risk) * weights / weights.sum()
        influences = follow_up.with_estimated_censoring(known, end)
        of_cases = influences if cases is None else np.bincount(cases, influences)
        variances *= max(of_cases @ of_cases, influences @ influences) / ((1 - risk) ** 2 * variance)
    hazards = -np.log1p(-np.where(is_open, risks, np.nan))
    return -np.expm1(-hazards * np.exp(np.array([[-1.96], [1.96]]) * np.sqrt(variances) / hazards))
