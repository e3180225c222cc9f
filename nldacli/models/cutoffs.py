"""Choosing the cut-off of `sensitivity` or `alert_share`. It is a fitted parameter, so it comes from held-out rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from nldacli.errors import TrainingError
from nldacli.models.decisions import Decision
from nldacli.models.interface import Fit, HeldOut, Sample

_SMALL_TABLE = 5000


def with_held_out(fit: Fit, refit: Callable[[Sample], Fit], sample: Sample, seed: int) -> Fit:
    """The fit, and its best member, with held-out probabilities: its own, or else from inner cross-validation."""
    if fit.held_out is not None and (fit.best_member is None or fit.best_member.held_out is not None):
        return fit
    # On a small table, a model of fewer rows has noticeably different scores, and so would have another cut-off.
    count = 10 if len(sample.target) < _SMALL_TABLE else 5
    folds = sample.folds(count, np.random.default_rng(seed))
    if not (held := [rows for fold in range(count) if len(rows := np.flatnonzero(folds == fold))]):
        raise TrainingError("no row can be held out to choose a cut-off on. Give threshold, or add rows")
    fits = [refit(sample.subset(np.flatnonzero(folds != folds[rows[0]]))) for rows in held]

    def held_out(models: list[Any]) -> HeldOut:
        probabilities = [model.probabilities(sample.x[rows]) for model, rows in zip(models, held, strict=True)]
        places = np.repeat(np.arange(len(held)), [len(rows) for rows in held])
        return HeldOut(np.concatenate(held), places, np.vstack(probabilities), tuple(models))

    best = fit.best_member
    if best is not None:
        best = replace(best, held_out=held_out([(inner.best_member or inner).model for inner in fits]))
    return replace(fit, held_out=fit.held_out or held_out([inner.model for inner in fits]), best_member=best)


def choose_cutoff(
    goal: tuple[str, float], decision: Decision, sample: Sample, held_out: HeldOut, class_shares: np.ndarray
) -> float:
    option, share = goal
    labels = sample.target[held_out.rows]
    scores = held_out.probabilities[:, decision.positive]
    weights = np.ones(len(labels)) if sample.weights is None else sample.weights[held_out.rows]
    if option == "alert_share":
        # The held-out rows of a large table may favour a rare class, and the user's priors may differ from the table's.
        return upper_quantile(share, scores, weights * class_shares[labels] / np.bincount(labels, weights)[labels])
    if not (is_positive := labels == decision.positive).any():
        raise TrainingError("no positive row can be held out to choose a cut-off on. Give threshold, or add rows")
    # Just below, so that rows which tie with the cut-off are found. Under an alert budget they are not flagged.
    return float(np.nextafter(upper_quantile(share, scores[is_positive], weights[is_positive]), -1))


def upper_quantile(share: float, scores: np.ndarray, weights: np.ndarray) -> float:
    """The score that this share of new rows is expected to exceed.

    A new score falls with equal chance into each of the n + 1 gaps that n scores leave, so the k-th lowest has
    k / (n + 1) of new scores below it.
    """
    order = np.argsort(scores)
    weights = weights[order] / weights.mean()
    below = (np.cumsum(weights) + (1 - weights) / 2) / (len(scores) + 1)
    return float(np.interp(1 - share, below, scores[order]))
