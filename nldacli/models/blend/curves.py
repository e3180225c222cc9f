"""The linear part, and the additive part: a piecewise-linear curve for each input, under a ridge logistic fit."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nldacli.models.blend.members import STAGES_KEPT, Job, Member
from nldacli.models.blend.model import Blend, Ramps, RampSum
from nldacli.models.linear.folds import best_stages, by_class
from nldacli.models.linear.ridge import penalty_path, with_intercept

_PIECES = 12
_FEWEST_SHAPES = 3
_WORK = 4e7  # multiply-adds in a pass over the additive features, beyond which each curve gets fewer shapes
_MOST_WORK = 5e6  # cells × outputs; on more, the networks and the products learn the curves for less


def fit_linear(job: Job) -> list[Member]:
    x, folds = job.rows
    path = penalty_path(with_intercept(x), folds, inputs=np.arange(x.shape[1]))
    members = []
    for stage in best_stages(path, STAGES_KEPT, patience=2):
        tables = [by_class(coefficients) for coefficients in stage.coefficients]
        members.append(Member(stage.held_odds, [Blend(table[0], table[1:]) for table in tables]))
    return members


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


def _curve(values: np.ndarray, most_shapes: int) -> tuple[_Curve, np.ndarray]:
    """A ridge on the ramps' slopes penalises a curve's steps. The shapes are the ramps' principal components, which
    leaves that penalty as it is and makes the fit converge quickly."""
    knots = knots_of(np.sort(values), _PIECES)
    ramps = np.clip((values - knots[:-1, None]) / np.diff(knots)[:, None], 0, 1)
    means = ramps.mean(axis=1)
    ramps -= means[:, None]
    if len(ramps) <= 1:
        return _Curve(knots, means, np.eye(len(ramps))), ramps.astype(np.float32)
    shapes = np.linalg.eigh(ramps @ ramps.T)[1][:, -most_shapes:] * 2 / np.sqrt(len(ramps))
    return _Curve(knots, means, shapes), (shapes.T @ ramps).astype(np.float32)


def fit_additive(job: Job) -> list[Member]:
    x, folds = job.rows
    if (job.is_wide or x.size * folds.outputs > _MOST_WORK) and job.options.parts is None:
        return []
    most_shapes = max(_FEWEST_SHAPES, int(_WORK / (x.size * folds.trials * max(folds.outputs, 2))))
    curves, blocks = zip(*(_curve(np.ascontiguousarray(values), most_shapes) for values in x.T), strict=True)
    sizes = [len(block) for block in blocks]
    features = np.vstack([np.ones((1, len(x)), np.float32), *blocks])
    del blocks
    columns = np.repeat(np.arange(len(curves)), [len(curve.means) for curve in curves])
    starts = np.concatenate([curve.knots[:-1] for curve in curves])
    lengths = np.concatenate([np.diff(curve.knots) for curve in curves])
    ramps = Ramps(columns, starts, lengths, np.arange(len(columns))[:, None])
    means, spans = np.concatenate([curve.means for curve in curves]), list(pairwise(np.cumsum([1, *sizes])))

    def model(coefficients: np.ndarray) -> Blend:
        table = by_class(coefficients)
        slopes = np.vstack(
            [curve.shapes @ table[start:stop] for curve, (start, stop) in zip(curves, spans, strict=True)]
        )
        return Blend(table[0] - means @ slopes, ramp_sums=(RampSum(ramps, slopes),))

    path = penalty_path(features, folds, inputs=np.repeat(np.arange(len(sizes)), sizes) if len(columns) else None)
    stages = best_stages(path, STAGES_KEPT, patience=2)
    return [Member(stage.held_odds, [model(coefficients) for coefficients in stage.coefficients]) for stage in stages]
