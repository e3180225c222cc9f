"""Removing single weights: optimal brain damage (OBD) and optimal brain surgeon (OBS)."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nldacli.errors import TrainingError
from nldacli.models.thesis.alternating import AlternatingCriterion
from nldacli.selection.retraining import RetrainableNetwork
from nldacli.selection.thesis.wald import spectrum

_SHARE_A_STEP = 0.04  # of the weights that are left, between two retrainings
_DAMPING = 1e-6  # of the largest curvature: J ignores the scale of h, so H is always close to singular


class Removal(NamedTuple):
    step: int
    weight: int
    saliency: float
    criterion_value: float  # after retraining
    hessian: str


def cut(
    hessian: np.ndarray, weights: np.ndarray, method: str, candidates: np.ndarray, count: int
) -> tuple[np.ndarray, dict[int, float]]:
    """The weights after the `count` least salient candidates are set to 0, and their saliencies. H is definite."""
    weights, candidates, saliencies = weights.copy(), candidates.copy(), {}
    inverse = np.linalg.inv(hessian)
    for _ in range(count):
        free = np.flatnonzero(candidates)
        costs = weights[free] ** 2 * (np.diag(hessian)[free] if method == "obd" else 1 / np.diag(inverse)[free]) / 2
        least = int(free[costs.argmin()])
        if method == "obs":
            column = inverse[:, least] / inverse[least, least]
            weights -= weights[least] * column
            inverse -= np.outer(column, inverse[least])
        saliencies[least], candidates[least] = float(costs.min()), False
        weights[list(saliencies)] = 0
    return weights, saliencies


def prune(trained: RetrainableNetwork, method: str, tolerance: float) -> tuple[RetrainableNetwork, list[Removal]]:
    """Cut and retrain, until that would leave J more than `tolerance` above its first value. Biases stay."""
    trainer, network = trained.trainer, trained.network
    objective = AlternatingCriterion(trainer.passes, trained.options.criterion, network.penalty)
    ceiling, is_weight = (1 + tolerance) * network.criterion_value, network.shape.penalised() > 0
    alive, removals = np.ones(network.shape.size, bool), list[Removal]()
    while (left := int(np.sum(alive & is_weight))) > 1:
        hessian = objective.hessian(objective.evaluate(network.weights))[np.ix_(alive, alive)]
        values, vectors, state = spectrum(hessian)
        definite = vectors * np.abs(values) @ vectors.T + _DAMPING * np.abs(values).max() * np.eye(len(hessian))
        weights, places, remaining = network.weights.copy(), np.flatnonzero(alive), alive.copy()
        count = max(1, int(_SHARE_A_STEP * left))
        weights[alive], saliencies = cut(definite, weights[alive], method, is_weight[alive], count)
        remaining[places[list(saliencies)]] = False
        try:
            retrained = trainer.train(weights, network.penalty, alive=remaining)
        except TrainingError:
            break
        if not retrained.criterion_value <= ceiling:
            break
        network, alive, step = retrained, remaining, removals[-1].step + 1 if removals else 1
        removals += [
            Removal(step, int(places[i]), cost, network.criterion_value, state) for i, cost in saliencies.items()
        ]
    return replace(trained, network=network), removals
