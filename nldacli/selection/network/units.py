"""Tests of hidden units: Wilks's in the last layer, and Wald's in the layers before it."""

from dataclasses import replace

import numpy as np

from nldacli.models.interface import Sample
from nldacli.models.network.options import NldaOptions
from nldacli.models.network.shape import Shape
from nldacli.selection.elimination import Snapshot, Verdict
from nldacli.selection.methods.wald import wald
from nldacli.selection.methods.wilks import wilks
from nldacli.selection.network.inputs import EncodedTest, Inputs
from nldacli.selection.network.trained import Trained

_JUDGED_SHARE = 0.4  # of the training rows, for Wilks's test on held-out rows
_JUDGED_STREAM = 2000


class UnitTest(EncodedTest):
    """The units of hidden layer `level`, counted from 1. Wilks's test uses the `judged` rows."""

    def __init__(self, inputs: Inputs, trained: Trained, level: int, judged: Sample) -> None:
        super().__init__(inputs)
        self.trained, self._level, self._judged = trained, level, judged
        self.kept = list(range(trained.network.shape.widths[level]))

    def verdicts(self) -> list[Verdict]:
        trained = self.trained
        if self._level == len(trained.network.shape.widths) - 1:
            return last_layer_verdicts(trained, self._judged, self.inputs.is_series)
        units, share = _singly(len(self.kept)), self.inputs.cases_a_row
        return wald(trained.trainer, trained.network, trained.options.criterion, self._level, units, share)

    def drop(self, parts: list[int]) -> None:
        self.trained = self.trained.without(self._level, [self.kept.index(part) for part in parts], self.inputs.sample)
        self.kept = [unit for unit in self.kept if unit not in parts]

    def snapshot(self) -> Snapshot:
        return self.trained.snapshot(self.inputs)


def last_layer_test(inputs: Inputs, model: NldaOptions, shape: Shape, holds_out: bool, seed: int) -> UnitTest:
    judged = inputs.sample
    if holds_out:
        held = judged.hold_out(_JUDGED_SHARE, np.random.default_rng([seed, _JUDGED_STREAM]))
        inputs, judged = (
            replace(inputs, sample=judged.subset(np.flatnonzero(~held))),
            judged.subset(np.flatnonzero(held)),
        )
        if model.widths is None:  # the test needs more rows than units
            classes = len(inputs.sample.priors)
            width = max(classes - 1, min(shape.widths[-1], len(judged.x) // 3))
            shape = replace(shape, widths=(*shape.widths[:-1], width))
    return UnitTest(inputs, Trained.from_scratch(model, shape, inputs.sample, seed), len(shape.widths) - 1, judged)


def last_layer_verdicts(trained: Trained, rows: Sample, is_series: bool = False) -> list[Verdict]:
    shape, weights = trained.network.shape, trained.network.weights
    return wilks(rows, lambda x: shape.hidden(weights, x), _singly(shape.widths[-1]), is_series)


def _singly(count: int) -> list[range]:
    return [range(index, index + 1) for index in range(count)]
