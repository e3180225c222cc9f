"""The thesis's Wald test: whether all the weights that leave an input or a unit could be 0."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from nldacli.models.network.trainer import TrainedNetwork, Trainer
from nldacli.models.thesis.alternating import AlternatingCriterion
from nldacli.models.thesis.curvature import BlockPreconditioner
from nldacli.selection.elimination import Snapshot, Verdict
from nldacli.selection.problem import Problem
from nldacli.selection.retraining import EncodedInputs, EncodedTest, RetrainableNetwork, shape_for_input_tests

_SINGULAR = 1e-10  # of the largest eigenvalue


def spectrum(hessian: np.ndarray) -> tuple[np.ndarray, np.ndarray, str]:
    """The eigenvalues that are not lost in rounding, their vectors, and what is wrong with the matrix."""
    values, vectors = np.linalg.eigh(hessian)
    kept = np.abs(values) > _SINGULAR * np.abs(values).max()
    state = "indefinite" if (values[kept] < 0).any() else "definite" if kept.all() else "singular"
    return values[kept], vectors[:, kept], state


def wald_verdicts(
    trainer: Trainer,
    network: TrainedNetwork,
    criterion: str,
    level: int,
    parts: Sequence[range],
    cases_a_row: float = 1.0,
) -> list[Verdict]:
    """Each part is some of the sources of hidden layer `level`, counted from 0. Σ = H⁻¹ I H⁻¹ within that layer.

    The statistic grows with the number of cases, and not with that of their rows.
    """
    objective = AlternatingCriterion(trainer.passes, criterion, network.penalty)
    point = objective.evaluate(network.weights)
    if not np.isfinite(point.value):  # the units have collapsed onto fewer directions than the classes need
        return [Verdict(0.0, 1.0, {"hessian": "singular"}) for _ in parts]
    places = network.shape.layers(np.arange(network.shape.size))[level]
    own = slice(places[0, 0], places[-1, -1] + 1)
    values, vectors, state = spectrum(objective.hessian(point)[own, own])
    information = objective.information(point, "layer")
    assert isinstance(information, BlockPreconditioner)
    inverse = vectors / values @ vectors.T
    covariance = inverse @ information.blocks[level] @ inverse
    cases = cases_a_row / np.sum(trainer.passes.batch.roots**4)
    verdicts = []
    for part in parts:
        outgoing = places[:, part].ravel()
        block = covariance[np.ix_(outgoing - own.start, outgoing - own.start)]
        solution, _, rank, _ = np.linalg.lstsq(block, network.weights[outgoing], rcond=1e-12)
        statistic = max(0.0, float(cases * network.weights[outgoing] @ solution))
        verdicts.append(Verdict(statistic, float(chdtrc(max(rank, 1), statistic)), {"hessian": state}))
    return verdicts


class WaldTest(EncodedTest):
    def __init__(self, problem: Problem) -> None:
        inputs, model = EncodedInputs.of(problem, problem.parts), problem.network
        super().__init__(inputs)
        self._trained = RetrainableNetwork.from_scratch(
            model, shape_for_input_tests(model, inputs), inputs.sample, problem.seed
        )

    def verdicts(self) -> list[Verdict]:
        trained, inputs = self._trained, self.inputs
        return wald_verdicts(
            trained.trainer, trained.network, trained.options.criterion, 0, inputs.spans, inputs.cases_a_row
        )

    def drop(self, parts: list[int]) -> None:
        columns = self.inputs.columns_of(parts)
        super().drop(parts)
        self._trained = self._trained.without(0, columns, self.inputs.sample)

    def snapshot(self) -> Snapshot:
        return self._trained.snapshot(self.inputs)
