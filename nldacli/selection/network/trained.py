"""A single network that can be retrained without some of its inputs or units."""

from dataclasses import dataclass
from typing import Self

from nldacli.errors import TrainingError
from nldacli.models.interface import Sample
from nldacli.models.network.options import NldaOptions
from nldacli.models.network.recipe import Trials
from nldacli.models.network.shape import Shape
from nldacli.models.network.trainer import TrainedNetwork, Trainer
from nldacli.selection.elimination import Snapshot
from nldacli.selection.network.inputs import Inputs


@dataclass(frozen=True)
class Trained:
    """One network on one set of rows."""

    options: NldaOptions
    trainer: Trainer
    network: TrainedNetwork

    @classmethod
    def from_scratch(cls, options: NldaOptions, shape: Shape, sample: Sample, seed: int) -> Self:
        trainer, penalty = Trainer.on(options, shape, sample), options.fixed_penalty
        if penalty is not None:
            return cls(options, trainer, trainer.train(trainer.first_weights(seed, 0), penalty))
        start = Trials(options, shape, sample, seed).ranked_stages()[0].networks[0]
        return cls(options, trainer, trainer.train(start.weights, start.penalty))

    def without(self, level: int, columns: list[int], sample: Sample) -> "Trained":
        """Retrained without these units of layer `level`; level 0 is the inputs."""
        shape, weights = self.network.shape.without(self.network.weights, level, columns)
        trainer = Trainer.on(self.options, shape, sample)
        try:
            network = trainer.train(weights, self.network.penalty)
        except TrainingError:  # what is left of saturated units can be constant
            network = trainer.train(trainer.first_weights(0, 0), self.network.penalty)
        return Trained(self.options, trainer, network)

    def snapshot(self, inputs: Inputs) -> Snapshot:
        network = self.network
        model = self.trainer.plain_model(network.weights, network.penalty)
        return Snapshot(inputs.table_columns, network.shape.widths[1:], network.criterion_value, model)


def usual_shape(model: NldaOptions, inputs: Inputs) -> Shape:
    return model.shape(len(inputs.sample.x), sum(inputs.sizes), len(inputs.sample.priors))


def shape_for_input_tests(model: NldaOptions, inputs: Inputs) -> Shape:
    """One hidden layer, unless the user chose the layers: it finds the same inputs as two, and much sooner."""
    shape = usual_shape(model, inputs)
    return Shape(shape.widths[:2], shape.activation) if model.widths is None else shape
