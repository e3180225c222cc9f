"""The radial part, for rows that lie in clumps: a ridge fit on Gaussian bumps.

It is Nyström's approximation to a kernel method, with the bumps' centres as the landmarks.
"""

import numpy as np

from nldacli.models.blend.members import Member, PartJob, best_members
from nldacli.models.centres import mixed_centres, squared_distances
from nldacli.models.linear.ridge import penalty_path, with_intercept
from nldacli.models.terms import Blend, Bumps

_RANK_TOLERANCE = 1e-5
_SEEDS_STREAM = 3000


def fit_radial(job: PartJob) -> list[Member]:
    (x, folds), recipe = job.rows, job.recipe
    seeds = x[np.random.default_rng([job.context.seed, _SEEDS_STREAM]).permutation(len(x))[: recipe.bumps]]
    distances = squared_distances(seeds, x)
    centres = mixed_centres(x, folds.groups, distances)
    apart = distances[distances > 1e-9 * distances.max()]
    precision = recipe.bump_sharpness / float(np.median(apart)) if len(apart) else 1.0
    # Whitened by the bumps' values at the centres, the ridge is the kernel's own norm of the fitted function.
    squares, axes = np.linalg.eigh(np.exp(-precision * squared_distances(centres, centres)))
    kept = squares > _RANK_TOLERANCE
    whitening = recipe.bump_scale * axes[:, kept] / np.sqrt(squares[kept])
    values = np.exp(-precision * squared_distances(x, centres))
    means = values.mean(axis=0)
    features = (values - means) @ whitening
    rotation = np.linalg.eigh(features.T @ features)[1]

    def as_model(table: np.ndarray) -> Blend:
        slopes = whitening @ (rotation @ table[1:])
        return Blend(table[0] - means @ slopes, (Bumps(slopes, centres, np.full((1, x.shape[1]), precision)),))

    return best_members(job, penalty_path(with_intercept(features @ rotation), folds), as_model)
