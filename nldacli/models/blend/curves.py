"""The linear part, and the additive part: a piecewise-linear curve for each input, under a ridge."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nldacli.models.blend.members import Member, PartJob, Rows, best_members
from nldacli.models.linear.ridge import RidgeStage, assess_stage, penalty_path, with_intercept
from nldacli.models.terms import Blend, Ramps
from nldacli.targets.classes import LogLoss

_LEAST_VARIANCE = 1e-6  # for classes that are single points


def fit_linear(job: PartJob) -> list[Member]:
    x, folds = job.rows
    path = penalty_path(with_intercept(x), folds, np.arange(x.shape[1]) if job.recipe.adapts_line else None)
    members = best_members(job, path, Blend.linear, job.recipe.line_patience)
    if isinstance(folds.loss, LogLoss) and x.shape[1] < len(x) <= job.recipe.most_rows_for_fisher and len(folds.held):
        rival = _best_discriminant(job.rows, job.recipe.fisher_shrinkages)
        if folds.held_out_loss(rival.held_outputs) < folds.held_out_loss(members[0].held_outputs):
            return [rival, members[0]]
    return members


def _best_discriminant(rows: Rows, shrinkages: Sequence[float]) -> Member:
    """Fisher's, as log-odds. Where classes hardly overlap, logistic regression learns from the few rows between them,
    and this from all."""
    x, folds = rows
    indicators, tables = np.eye(folds.strata_count)[folds.strata], []
    for (weights,) in folds.training_weights:
        sizes = weights @ indicators
        means = (indicators.T * weights) @ x / sizes[:, None]
        deviations = x - means[folds.strata]
        variances, axes = np.linalg.eigh((deviations.T * weights) @ deviations / sizes.sum())
        shrunk = variances + np.multiply(shrinkages, variances.mean() + _LEAST_VARIANCE)[:, None, None]
        slopes = (means @ axes / shrunk) @ axes.T
        tables.append(np.dstack([np.log(sizes) - (slopes * means).sum(axis=2) / 2, slopes]))
    stages = np.array(tables).swapaxes(0, 1)  # (shrinkages, trials, classes, 1 + inputs)
    stages = np.diff(stages, axis=2) if folds.loss.outputs == 1 else stages - stages.mean(axis=2, keepdims=True)
    features = with_intercept(x, np.float64)
    best = min((assess_stage(features, folds, 0.0, stage) for stage in stages), key=lambda stage: stage.loss)
    return Member(best.held_outputs, [Blend.linear(folds.loss.to_scores(own)) for own in best.coefficients])


class _Curve(NamedTuple):
    """One input's features: (ramps between the knots − means) @ shapes."""

    knots: np.ndarray
    means: np.ndarray
    shapes: np.ndarray


def knots_of(ordered: np.ndarray, pieces: int) -> np.ndarray:
    """Every distinct value if they are few, and else quantiles. `ordered` is sorted."""
    distinct = ordered[np.append(True, ordered[1:] > ordered[:-1])]
    if len(distinct) <= pieces + 1:
        return distinct
    return np.unique(ordered[np.linspace(0, len(ordered) - 1, pieces + 1).round().astype(int)])


def _curve(values: np.ndarray, pieces: int, most_shapes: int) -> tuple[_Curve, np.ndarray]:
    """A ridge on the ramps' slopes penalises a curve's steps. The shapes are the ramps' principal components, which
    leaves that penalty as it is and makes the fit converge quickly."""
    knots = knots_of(np.sort(values), pieces)
    ramps = values - knots[:-1, None]
    ramps /= np.diff(knots)[:, None]
    means = ramps.clip(0, 1, out=ramps).mean(axis=1)
    ramps -= means[:, None]
    if len(ramps) <= 1:
        return _Curve(knots, means, np.eye(len(ramps))), ramps
    shapes = np.linalg.eigh(ramps @ ramps.T)[1][:, -most_shapes:] * 2 / np.sqrt(len(ramps))
    return _Curve(knots, means, shapes), shapes.T @ ramps


def fit_additive(job: PartJob) -> list[Member]:
    return best_members(job, *curve_path(job.rows, job.recipe.curve_pieces, job.recipe.curve_shapes))


def curve_path(rows: Rows, pieces: int, shapes: int) -> tuple[Iterator[RidgeStage], Callable[[np.ndarray], Blend]]:
    """The fits at falling penalties, and what makes a model of one trial's coefficients, (1 + features, scores)."""
    x, folds = rows
    room = np.empty((1 + x.shape[1] * min(pieces, shapes), len(x)), np.float32)  # what is not filled takes no memory
    room[0], filled, curves, sizes = 1, 1, [], []
    for values in x.T:
        curve, block = _curve(np.ascontiguousarray(values), pieces, shapes)
        room[filled : filled + len(block)] = block
        filled += len(block)
        curves.append(curve)
        sizes.append(len(block))
    features = room[:filled]
    columns = np.repeat(np.arange(len(curves)), [len(curve.means) for curve in curves])
    starts = np.concatenate([curve.knots[:-1] for curve in curves])
    lengths = np.concatenate([np.diff(curve.knots) for curve in curves])
    factors = np.arange(len(columns))[:, None]
    means, spans = np.concatenate([curve.means for curve in curves]), list(pairwise(np.cumsum([1, *sizes])))

    def as_model(table: np.ndarray) -> Blend:
        slopes = np.vstack(
            [curve.shapes @ table[start:stop] for curve, (start, stop) in zip(curves, spans, strict=True)]
        )
        return Blend(table[0] - means @ slopes, (Ramps(slopes, columns, starts, lengths, factors),))

    path = penalty_path(features, folds, inputs=np.repeat(np.arange(len(sizes)), sizes) if len(columns) else None)
    return path, as_model
