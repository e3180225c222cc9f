"""Fisher's linear discriminant."""

from typing import Literal

import numpy as np

from nldacli.data.columns.encoding import Scaling
from nldacli.models.interface import Fit, Kind, Sample
from nldacli.models.linear.discriminant import ARCHIVE, RANK_TOLERANCE, Discriminant, fisher_step, moments_of
from nldacli.models.network.shape import Shape
from nldacli.models.options import DecisionOptions

Criterion = Literal["J1", "J2", "J3"]


class FisherOptions(DecisionOptions):
    criterion: Criterion = "J3"

    @property
    def chosen_scaling(self) -> Scaling:
        return "none"


def criteria(ratios: np.ndarray) -> dict[str, float]:
    """The three criteria at Fisher's vectors. One that is infinite is left out."""
    with np.errstate(divide="ignore", over="ignore"):
        values = {"J1": 1 / ratios.prod(), "J2": 1 / ratios.max(initial=0), "J3": 1 / ratios.sum()}
    return {name: float(value) for name, value in values.items() if len(ratios) and np.isfinite(value)}


def fit_fisher(sample: Sample, criterion: str) -> Fit:
    x, priors, shape = sample.x, sample.priors, Shape(sample.x.shape[1:])
    if x.shape[1] <= len(x):
        moments = moments_of(sample, lambda block: block)
        vectors, ratios = fisher_step(moments, priors)
        model = Discriminant.gaussian(shape, np.empty(0), vectors, moments, priors)
    else:
        # The rows span few of the inputs' directions, and the covariance of all of them might not fit in memory.
        spreads = x.std(axis=0)
        scales = 1 / np.where(spreads > 0, spreads, np.inf)
        _, sizes, axes = np.linalg.svd((x - x.mean(axis=0)) * scales, full_matrices=False)
        basis = scales[:, None] * axes[sizes**2 >= RANK_TOLERANCE * sizes[0] ** 2].T
        moments = moments_of(sample, lambda block: block @ basis)
        within, ratios = fisher_step(moments, priors)
        within /= np.linalg.norm(basis @ within, axis=0)
        head = Discriminant.gaussian(shape, np.empty(0), within, moments, priors)
        vectors, slopes = basis @ head.vectors, basis @ head.slopes
        model = Discriminant(shape, head.weights, vectors, head.class_means, slopes, head.intercepts)
    values = criteria(ratios)
    eigenvalues = {f"rho_{number}": float(ratio) for number, ratio in enumerate(ratios[:3], 1)}
    return Fit(model, {"criterion_value": values.get(criterion), **values, **eigenvalues})


FISHER = Kind(
    FisherOptions,
    lambda options, sample, context: fit_fisher(sample, options.criterion),
    ARCHIVE,
    projects=True,
    selection="linear",
    description="Fisher's linear discriminant",
    is_linear=lambda options: True,
)
