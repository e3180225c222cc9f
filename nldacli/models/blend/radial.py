"""The radial part, for classes that lie in clumps: a ridge logistic fit on Gaussian bumps.

It is Nyström's approximation to kernel logistic regression, with the bumps' centres as the landmarks.
"""

import numpy as np

from nldacli.models.blend.members import STAGES_KEPT, Job, Member
from nldacli.models.blend.model import Blend, BumpSum
from nldacli.models.centres import mixed_centres, squared_distances
from nldacli.models.linear.folds import best_stages, by_class
from nldacli.models.linear.ridge import penalty_path, with_intercept

_BUMPS = 100
_SHARPNESS = 4.0  # a bump falls to exp(−this) at the median distance between rows
_FEATURE_SCALE = 6.0  # brings the best penalty into the range that is searched
_RANK_TOLERANCE = 1e-5
_MOST_CELLS = 2e6  # on a larger table, the networks do as well


def fit_radial(job: Job) -> list[Member]:
    x, folds = job.rows
    if (job.is_wide or not folds.tests_every_row or x.size > _MOST_CELLS) and job.options.parts is None:
        return []
    seeds = x[np.random.default_rng([job.context.seed, 3000]).permutation(len(x))[:_BUMPS]]
    distances = squared_distances(seeds, x)
    centres = mixed_centres(x, folds.groups, distances)
    apart = distances[distances > 1e-9 * distances.max()]
    bumps = BumpSum(centres, _SHARPNESS / float(np.median(apart)) if len(apart) else 1.0, np.empty(0))
    # Whitened by the bumps' values at the centres, the ridge is the kernel's own norm of the fitted function.
    squares, axes = np.linalg.eigh(bumps.values(centres))
    whitening = _FEATURE_SCALE * axes[:, squares > _RANK_TOLERANCE] / np.sqrt(squares[squares > _RANK_TOLERANCE])
    values = bumps.values(x)
    means = values.mean(axis=0)
    features = (values - means) @ whitening
    rotation = np.linalg.eigh(features.T @ features)[1]

    def model(coefficients: np.ndarray) -> Blend:
        table = by_class(coefficients)
        slopes = whitening @ (rotation @ table[1:])
        return Blend(table[0] - means @ slopes, bumps=BumpSum(centres, bumps.precision, slopes))

    stages = best_stages(penalty_path(with_intercept(features @ rotation), folds), STAGES_KEPT, patience=2)
    return [Member(stage.held_odds, [model(coefficients) for coefficients in stage.coefficients]) for stage in stages]
