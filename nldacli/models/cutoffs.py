"""Choosing the cut-off of `sensitivity` or `alert_share`. It is a fitted parameter, so it comes from held-out rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nldacli.errors import TrainingError
from nldacli.models.decisions import Goal
from nldacli.models.interface import Fit, HeldOut, Sample

_SMALL_TABLE = 5000
_LEAST_TIED_ROWS = 10
_DIGITS = 9  # of log-odds; equal rows can differ beyond them, by their place in a matrix product
_SPREAD_OF_A_TIE = 1e-3  # of held-out log-odds, which some kinds compute in single precision


class Cutoff(NamedTuple):
    probability: float
    attainable_share: float | None = None  # what it achieves, where tied rows keep it from its goal


class ScoredRows(NamedTuple):
    """The held-out rows of a fit, and their probabilities of the positive class."""

    held_out: np.ndarray  # from the model of each row's inner fold
    final: np.ndarray  # from the model that the cut-off is for
    folds: np.ndarray
    groups: np.ndarray | None
    weights: np.ndarray  # such that the classes have the shares of the population
    is_positive: np.ndarray


def with_held_out(fit: Fit, refit: Callable[[Sample], Fit], sample: Sample, seed: int) -> Fit:
    """The fit, and its best member, with held-out scores: its own, or else from inner cross-validation."""
    if fit.held_out is not None and (fit.best_member is None or fit.best_member.held_out is not None):
        return fit
    # On a small table, a model of fewer rows has noticeably different scores, and so would have another cut-off.
    count = 10 if len(sample.target) < _SMALL_TABLE else 5
    folds = sample.folds(count, np.random.default_rng(seed))
    held = [np.flatnonzero(folds == fold) for fold in np.unique(folds[folds >= 0])]
    if not held:
        raise TrainingError("no row can be held out to choose a cut-off on. Give threshold, or add rows")
    fits = [refit(sample.subset(np.flatnonzero(folds != folds[rows[0]]))) for rows in held]

    def held_out(models: list[Fit]) -> HeldOut:
        scores = [model.scores(sample.x[rows]) for model, rows in zip(models, held, strict=True)]
        places = np.repeat(np.arange(len(held)), [len(rows) for rows in held])
        return HeldOut(np.concatenate(held), places, np.vstack(scores), tuple(models))

    best = fit.best_member
    if best is not None:
        best = replace(best, held_out=held_out([inner.best_member or inner for inner in fits]))
    return replace(fit, held_out=fit.held_out or held_out(fits), best_member=best)


def holds_out_enough(held_out: HeldOut, goal: Goal, sample: Sample, positive: int) -> bool:
    """A fit on a large table holds out only some rows, which may be too few for an extreme goal."""
    is_counted = sample.target == positive if goal.option == "sensitivity" else np.ones(len(sample.target), bool)
    return bool(is_counted[held_out.rows].sum() >= min(goal.cases_needed, is_counted.sum()))


def choose_cutoff(goal: Goal, rows: ScoredRows) -> Cutoff:
    """Tied rows are flagged together: always under `sensitivity`, and under `alert_share` if that comes nearer."""
    scores = np.where(_are_tied(rows), rows.final, rows.held_out)
    is_counted = rows.is_positive if goal.option == "sensitivity" else np.ones(len(scores), bool)
    if not rows.is_positive.any():
        raise TrainingError("no positive row can be held out to choose a cut-off on. Give threshold, or add rows")
    weights = np.where(is_counted, rows.weights, 0) / rows.weights[is_counted].sum()
    quantile = upper_quantile(goal.value, scores[is_counted], weights[is_counted])
    levels, level = _log_odds(scores), _log_odds(np.array(quantile))
    is_above, is_at, is_below = levels > level, levels == level, levels < level
    if np.count_nonzero(is_at & is_counted) < 2:
        return Cutoff(float(np.nextafter(quantile, -1)))
    share_without, share_with = weights[is_above].sum(), weights[~is_below].sum()
    is_nearer = share_with - goal.value < goal.value - share_without
    is_only_alert = not is_above.any() and is_below.any()
    # Half way to the next score, so that rounding cannot carry the tied rows across.
    if goal.option == "sensitivity" or is_nearer or is_only_alert:
        neighbour, share = scores[is_below].max(initial=0.0), share_with
    else:
        neighbour, share = scores[is_above].min(initial=1.0), share_without
    cutoff = (quantile + neighbour) / 2
    if neighbour == quantile == 0 and share == share_with:  # a row is flagged only above the cut-off
        cutoff = np.nextafter(0, -1)
    return Cutoff(float(cutoff), float(share))


def _are_tied(rows: ScoredRows) -> np.ndarray:
    """The rows that tie with many others under every model, as rows with equal inputs do.

    New rows like them get exactly the final model's score, which no fold's model gives. Training rows that tie only
    because the final model has memorised them do not count: the folds' models tell them apart.
    """
    _, ties, sizes = np.unique(_log_odds(rows.final), return_inverse=True, return_counts=True)
    is_tie = sizes >= _LEAST_TIED_ROWS
    spreads = _spread_within(ties * (rows.folds.max() + 1) + rows.folds, _log_odds(rows.held_out))
    is_tie[ties[spreads > _SPREAD_OF_A_TIE]] = False
    if rows.groups is not None:  # copies within one case say nothing of new cases
        is_tie[ties[_spread_within(ties, rows.groups) == 0]] = False
    return is_tie[ties]


def _spread_within(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each row, the range of the values of the rows with its key."""
    lowest, highest = np.full(keys.max() + 1, np.inf), np.full(keys.max() + 1, -np.inf)
    np.minimum.at(lowest, keys, values)
    np.maximum.at(highest, keys, values)
    return highest[keys] - lowest[keys]


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    bounded = probabilities.clip(np.finfo(float).tiny, 1 - np.finfo(float).epsneg)
    return (np.log(bounded) - np.log1p(-bounded)).round(_DIGITS)


def upper_quantile(share: float, scores: np.ndarray, weights: np.ndarray) -> float:
    """The score that this share of new rows is expected to exceed.

    A new score falls with equal chance into each of the n + 1 gaps that n scores leave, so the k-th lowest has
    k / (n + 1) of new scores below it.
    """
    order = np.argsort(scores)
    weights = weights[order] / weights.mean()
    below = (np.cumsum(weights) + (1 - weights) / 2) / (len(scores) + 1)
    return float(np.interp(1 - share, below, scores[order]))
