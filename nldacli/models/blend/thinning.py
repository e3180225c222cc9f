"""Fewer rows for a large table, chosen so that a rare class, or other stratum, loses nothing."""

from dataclasses import replace

import numpy as np

from nldacli.models.blend.members import Rows
from nldacli.models.linear.ridge import first_coefficients, fit_ridge, outputs_of, usual_curvatures, with_intercept
from nldacli.models.network.shape import row_blocks
from nldacli.models.recipe import SAMPLING
from nldacli.targets.classes import Classes, LogLoss


def _drawn(rows: Rows, chances: np.ndarray, rng: np.random.Generator) -> Rows:
    """Weights of 1/chance make every sum over the drawn rows an unbiased estimate of the sum over all."""
    kept = np.flatnonzero(rng.random(len(chances)) < chances)
    return Rows(
        rows.x[kept].astype(float, copy=False), rows.folds.subset(kept, rows.folds.weights[kept] / chances[kept])
    )


def thin_commonest_stratum(rows: Rows, rng: np.random.Generator) -> Rows:
    """Where one class dwarfs the rest, keep a sample of it: half at random, and half of rows that a linear fit finds
    hard, since those decide the precision of the first alerts (Fithian and Hastie's local case-control sampling)."""
    x, folds = rows
    commonest = np.bincount(folds.strata).argmax()
    is_common = folds.strata == commonest
    share = max(SAMPLING.least_common_rows, SAMPLING.common_rows_per_other * np.sum(~is_common)) / is_common.sum()
    if share > 0.5:
        return rows
    pilot_x, pilot = _drawn(rows, np.where(is_common, share, 1.0), rng)
    pilot = replace(pilot.whole(), loss=Classes(2).loss(pilot.strata != commonest, pilot.weights))
    features = with_intercept(pilot_x)
    start, curvatures = first_coefficients(pilot, len(features)), usual_curvatures(features, pilot)
    coefficients = fit_ridge(features, pilot, start, SAMPLING.pilot_penalty, curvatures, iterations=20)
    doubts = np.concatenate(
        [outputs_of(coefficients, with_intercept(x[part]))[0] for part in row_blocks(len(x))], axis=1
    )
    LogLoss(np.zeros_like(doubts)).evaluate(doubts, folds.weights)  # its gradient is the probability of another stratum
    chances = share / 2 * (1 + doubts[0] / doubts[0, is_common].mean())
    return _drawn(rows, np.where(is_common, np.minimum(chances, 1), 1.0), rng)


def at_most(rows: Rows, count: int, rng: np.random.Generator) -> Rows:
    """About `count` rows, shared equally between the strata as far as they have rows, and between the held-out rows
    and the others."""
    folds = rows.folds
    if len(rows.x) <= count:
        return rows
    layers = 2 * folds.strata
    layers[folds.held] += 1
    sizes = np.bincount(layers)
    # The largest size of a layer at which all of them together fit.
    ordered = np.sort(sizes)
    largest = np.max((count - np.cumsum(ordered) + ordered) / np.arange(len(sizes), 0, -1))
    return _drawn(rows, np.minimum(max(largest, 50) / sizes[layers], 1), rng)
