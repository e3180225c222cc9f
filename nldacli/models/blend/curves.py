"""The linear part, and the additive part: a piecewise-linear curve for each input, under a ridge."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nldacli.models.blend.members import Job, Member, Rows, best_members
from nldacli.models.blend.model import Blend
from nldacli.models.linear.ridge import RidgeStage, penalty_path, with_intercept
from nldacli.models.terms import Ramps


def fit_linear(job: Job) -> list[Member]:
    x, folds = job.rows
    path = penalty_path(with_intercept(x), folds, np.arange(x.shape[1]) if job.recipe.adapts_line else None)
    return best_members(job, path, Blend.linear, job.recipe.line_patience)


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
    ramps = np.clip((values - knots[:-1, None]) / np.diff(knots)[:, None], 0, 1)
    means = ramps.mean(axis=1)
    ramps -= means[:, None]
    if len(ramps) <= 1:
        return _Curve(knots, means, np.eye(len(ramps))), ramps.astype(np.float32)
    shapes = np.linalg.eigh(ramps @ ramps.T)[1][:, -most_shapes:] * 2 / np.sqrt(len(ramps))
    return _Curve(knots, means, shapes), (shapes.T @ ramps).astype(np.float32)


def fit_additive(job: Job) -> list[Member]:
    return best_members(job, *curve_path(job.rows, job.recipe.curve_pieces, job.recipe.curve_shapes))


def curve_path(rows: Rows, pieces: int, shapes: int) -> tuple[Iterator[RidgeStage], Callable[[np.ndarray], Blend]]:
    """The fits at falling penalties, and what makes a model of one trial's coefficients, (1 + features, scores)."""
    x, folds = rows
    curves, blocks = zip(*(_curve(np.ascontiguousarray(values), pieces, shapes) for values in x.T), strict=True)
    sizes = [len(block) for block in blocks]
    features = np.vstack([np.ones((1, len(x)), np.float32), *blocks])
    del blocks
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
