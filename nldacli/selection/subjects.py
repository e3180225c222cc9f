"""The models that elimination works on: each pairs a way to retrain with a test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import numpy as np

from nldacli.errors import TrainingError
from nldacli.models.interface import Sample
from nldacli.models.linear.discriminant import Discriminant
from nldacli.models.linear.fisher import fit_fisher
from nldacli.models.network.options import NldaOptions
from nldacli.models.network.recipe import Trials, stage_epochs
from nldacli.models.network.shape import Shape
from nldacli.models.network.trainer import TrainedNetwork, Trainer
from nldacli.selection.elimination import Verdict
from nldacli.selection.resampling import resampling
from nldacli.selection.wald import wald
from nldacli.selection.wilks import wilks

_ONE_AT_A_TIME = 25  # with more inputs than this, several may go in a step
_UNRELATED = 0.5  # the largest correlation between two that go together
_MOST_WALD_WORK = 3e10  # rows × outputs × weights², for the statistic shown beside the resampling test


class Snapshot(NamedTuple):
    """A step's model, so that it can be reported on once everything is decided."""

    inputs: tuple[int, ...]
    hidden: tuple[int, ...]
    criterion_value: float | None
    model: Discriminant | None


@dataclass(frozen=True)
class Inputs:
    """Encoded rows, and which of the table's inputs their columns belong to."""

    sample: Sample
    kept: tuple[int, ...]
    sizes: tuple[int, ...]

    @property
    def spans(self) -> list[range]:
        return [range(*ends) for ends in pairwise(accumulate(self.sizes, initial=0))]

    def columns_of(self, inputs: Sequence[int]) -> list[int]:
        return [column for kept, span in zip(self.kept, self.spans, strict=True) if kept in inputs for column in span]

    def without(self, inputs: Sequence[int]) -> "Inputs":
        sample = replace(self.sample, x=np.delete(self.sample.x, self.columns_of(inputs), axis=1))
        kept, sizes = zip(
            *(pair for pair in zip(self.kept, self.sizes, strict=True) if pair[0] not in inputs), strict=True
        )
        return Inputs(sample, kept, sizes)


@dataclass(frozen=True)
class Trained:
    """One network on one set of rows."""

    options: NldaOptions
    trainer: Trainer
    network: TrainedNetwork

    @classmethod
    def afresh(cls, options: NldaOptions, shape: Shape, sample: Sample, seed: int) -> Self:
        trainer, penalty = Trainer.on(options, shape, sample), options.fixed_penalty
        if penalty is not None:
            return cls(options, trainer, trainer.train(trainer.first_weights(seed, 0), penalty))
        start = Trials(options, shape, sample, seed).ranked_stages()[0].networks[0]
        return cls(options, trainer, trainer.train(start.weights, start.penalty))

    def without(self, level: int, columns: list[int], sample: Sample) -> "Trained":
        shape, weights = self.network.shape.without(self.network.weights, level, columns)
        trainer = Trainer.on(self.options, shape, sample)
        try:
            network = trainer.train(weights, self.network.penalty)
        except TrainingError:  # what is left of saturated units can be constant
            network = trainer.train(trainer.first_weights(0, 0), self.network.penalty)
        return Trained(self.options, trainer, network)

    def last_layer(self, rows: Sample) -> list[Verdict]:
        shape, weights = self.network.shape, self.network.weights
        return wilks(rows, lambda x: shape.hidden(weights, x), _singly(shape.widths[-1]))

    def snapshot(self, inputs: Inputs) -> Snapshot:
        network = self.network
        model = self.trainer.plain_model(network.weights, network.penalty)
        return Snapshot(inputs.kept, network.shape.widths[1:], network.criterion_value, model)


def _singly(count: int) -> list[range]:
    return [range(index, index + 1) for index in range(count)]


class _Subject:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.kept = inputs, list(inputs.kept)

    def droppable_together(self, parts: list[int]) -> list[int]:
        return parts[:1]

    def drop(self, parts: list[int]) -> None:
        self.inputs = self.inputs.without(parts)
        self.kept = list(self.inputs.kept)


class FisherInputs(_Subject):
    def __init__(self, inputs: Inputs, criterion: str) -> None:
        super().__init__(inputs)
        self._criterion = criterion

    def verdicts(self) -> list[Verdict]:
        return wilks(self.inputs.sample, lambda x: x, self.inputs.spans)

    def snapshot(self) -> Snapshot:
        fit = fit_fisher(self.inputs.sample, self._criterion)
        return Snapshot(self.inputs.kept, (), fit.details["criterion_value"], fit.model)


class WaldInputs(_Subject):
    def __init__(self, inputs: Inputs, trained: Trained) -> None:
        super().__init__(inputs)
        self._trained = trained

    def verdicts(self) -> list[Verdict]:
        trained = self._trained
        return wald(trained.trainer, trained.network, trained.options.criterion, 0, self.inputs.spans)

    def drop(self, parts: list[int]) -> None:
        columns = self.inputs.columns_of(parts)
        super().drop(parts)
        self._trained = self._trained.without(0, columns, self.inputs.sample)

    def snapshot(self) -> Snapshot:
        return self._trained.snapshot(self.inputs)


class ResampledInputs(_Subject):
    """A network for each fold. Each goes on from its own weights, and so never sees its fold."""

    def __init__(self, inputs: Inputs, options: NldaOptions, shape: Shape, seed: int) -> None:
        super().__init__(inputs)
        self._options, self._seed, self._rng = options, seed, np.random.default_rng(seed)
        self._trials = Trials(options, shape, inputs.sample, seed)
        self._networks = self._trials.ranked_stages()[0].networks

    def verdicts(self) -> list[Verdict]:
        sample, spans, network = self.inputs.sample, self.inputs.spans, self._networks[0]
        verdicts = resampling(sample, self._networks, self._trials.held, spans, self._rng)
        size = network.shape.size
        if (len(sample.x) * len(sample.priors) + 10 * size) * size**2 <= _MOST_WALD_WORK:
            trainer = Trainer.on(self._options, network.shape, sample)
            whole = trainer.train(network.weights, network.penalty)
            for verdict, beside in zip(verdicts, wald(trainer, whole, self._options.criterion, 0, spans), strict=True):
                verdict.details.update(wald_statistic=beside.statistic, **beside.details)
        return verdicts

    def droppable_together(self, parts: list[int]) -> list[int]:
        """Each of two near-copies looks irrelevant beside the other, so related inputs never go in one step."""
        most = min(len(parts) // 3, len(self.kept) - _ONE_AT_A_TIME)
        if most < 2:
            return parts[:1]
        with np.errstate(invalid="ignore", divide="ignore"):
            related = np.abs(np.corrcoef(self.inputs.sample.x.T)) > _UNRELATED
        chosen = parts[:1]
        for part in parts[1:]:
            pairs = np.ix_(self.inputs.columns_of([part]), self.inputs.columns_of(chosen))
            if len(chosen) < most and not related[pairs].any():
                chosen.append(part)
        return chosen

    def drop(self, parts: list[int]) -> None:
        columns, is_chosen = self.inputs.columns_of(parts), self._options.fixed_penalty is None
        super().drop(parts)
        shapes, starts = zip(*(net.shape.without(net.weights, 0, columns) for net in self._networks), strict=True)
        self._trials = Trials(self._options, shapes[0], self.inputs.sample, self._seed)
        epochs = 2 * stage_epochs(self._options) if is_chosen else None
        self._networks = self._trials.stage(list(starts), self._networks[0].penalty, epochs, None, is_chosen).networks

    def snapshot(self) -> Snapshot:
        return Snapshot(self.inputs.kept, self._networks[0].shape.widths[1:], None, None)


class Units(_Subject):
    """Those of hidden layer `level`, from 1: Wilks's test on `judged` rows in the last layer, and Wald's before it."""

    def __init__(self, inputs: Inputs, trained: Trained, level: int, judged: Sample) -> None:
        super().__init__(inputs)
        self.trained, self._level, self._judged = trained, level, judged
        self.kept = list(range(trained.network.shape.widths[level]))

    def verdicts(self) -> list[Verdict]:
        trained = self.trained
        if self._level == len(trained.network.shape.widths) - 1:
            return trained.last_layer(self._judged)
        return wald(trained.trainer, trained.network, trained.options.criterion, self._level, _singly(len(self.kept)))

    def drop(self, parts: list[int]) -> None:
        self.trained = self.trained.without(self._level, [self.kept.index(part) for part in parts], self.inputs.sample)
        self.kept = [unit for unit in self.kept if unit not in parts]

    def snapshot(self) -> Snapshot:
        return self.trained.snapshot(self.inputs)
