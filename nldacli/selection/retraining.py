"""Encoded inputs and a single network on them, which can each do without some of their parts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Self

import numpy as np

from nldacli.errors import TrainingError
from nldacli.models.interface import FitContext, Sample
from nldacli.models.network.fitting import search_penalty
from nldacli.models.network.options import NldaOptions
from nldacli.models.network.shape import Shape
from nldacli.models.network.trainer import TrainedNetwork, Trainer
from nldacli.selection.elimination import Snapshot
from nldacli.selection.problem import Problem


@dataclass(frozen=True)
class EncodedInputs:
    """Encoded rows, in which each part has a span of adjacent columns."""

    sample: Sample
    kept: tuple[int, ...]  # the parts' numbers
    sizes: tuple[int, ...]  # the lengths of their spans
    sources: tuple[tuple[int, ...], ...]  # their columns in the table
    is_series: bool = False  # whether the sample's groups are blocks, in order of time

    @classmethod
    def of(cls, problem: Problem, parts: Sequence[tuple[int, ...]]) -> Self:
        encoder, sample = problem.encoded
        spans = encoder.spans
        encoded = [[place for column in part for place in spans[column]] for part in parts]
        x = np.take(sample.x, np.concatenate(encoded), axis=1)
        kept, sizes = tuple(range(len(parts))), tuple(map(len, encoded))
        return cls(replace(sample, x=x), kept, sizes, tuple(parts), problem.data.cases.blocks is not None)

    @property
    def spans(self) -> list[range]:
        return [range(*ends) for ends in pairwise(accumulate(self.sizes, initial=0))]

    @property
    def table_columns(self) -> tuple[int, ...]:
        return tuple(column for part in self.sources for column in part)

    @property
    def cases_a_row(self) -> float:
        groups = self.sample.groups
        return 1.0 if groups is None else len(np.unique(groups)) / len(groups)

    def columns_of(self, parts: Sequence[int]) -> list[int]:
        return [column for kept, span in zip(self.kept, self.spans, strict=True) if kept in parts for column in span]

    def without(self, parts: Sequence[int]) -> "EncodedInputs":
        sample = replace(self.sample, x=np.delete(self.sample.x, self.columns_of(parts), axis=1))
        left = [entry for entry in zip(self.kept, self.sizes, self.sources, strict=True) if entry[0] not in parts]
        kept, sizes, sources = zip(*left, strict=True)
        return EncodedInputs(sample, kept, sizes, sources, self.is_series)


class EncodedTest:
    """What the tests on encoded inputs share. One part is dropped at a time."""

    def __init__(self, inputs: EncodedInputs) -> None:
        self.inputs, self.kept = inputs, list(inputs.kept)

    def droppable_together(self, parts: list[int]) -> list[int]:
        return parts[:1]

    def drop(self, parts: list[int]) -> None:
        self.inputs = self.inputs.without(parts)
        self.kept = list(self.inputs.kept)


@dataclass(frozen=True)
class RetrainableNetwork:
    """One network on one set of rows."""

    options: NldaOptions
    trainer: Trainer
    network: TrainedNetwork

    @classmethod
    def from_scratch(cls, options: NldaOptions, shape: Shape, sample: Sample, seed: int) -> Self:
        trainer, penalty = Trainer.on(options, shape, sample), options.fixed_penalty
        if penalty is not None:
            return cls(options, trainer, trainer.train(trainer.first_weights(seed, 0), penalty))
        stages, _ = search_penalty(options, shape, sample, FitContext(seed))
        start = stages[0].networks[0]
        return cls(options, trainer, trainer.train(start.weights, start.penalty))

    def without(self, level: int, columns: list[int], sample: Sample) -> "RetrainableNetwork":
        """Retrained without these units of layer `level`; level 0 is the inputs."""
        shape, weights = self.network.shape.without(self.network.weights, level, columns)
        trainer = Trainer.on(self.options, shape, sample)
        try:
            network = trainer.train(weights, self.network.penalty)
        except TrainingError:  # what is left of saturated units can be constant
            network = trainer.train(trainer.first_weights(0, 0), self.network.penalty)
        return RetrainableNetwork(self.options, trainer, network)

    def snapshot(self, inputs: EncodedInputs) -> Snapshot:
        network = self.network
        model = self.trainer.plain_model(network.weights, network.penalty)
        return Snapshot(inputs.table_columns, network.shape.widths[1:], network.criterion_value, model)


def usual_shape(model: NldaOptions, inputs: EncodedInputs) -> Shape:
    return model.shape(len(inputs.sample.x), sum(inputs.sizes), len(inputs.sample.priors))


def shape_for_input_tests(model: NldaOptions, inputs: EncodedInputs) -> Shape:
    """One hidden layer, unless the user chose the layers: it finds the same inputs as two, and much sooner."""
    shape = usual_shape(model, inputs)
    return Shape(shape.widths[:2], shape.activation) if model.widths is None else shape
