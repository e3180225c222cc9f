"""The size of a network on the selected inputs: its units, and then its single weights.

The last layer's units get Wilks's test, and those of earlier layers Wald's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from nldacli.models.interface import Sample
from nldacli.models.network.options import NldaOptions
from nldacli.models.network.shape import Shape
from nldacli.selection.elimination import Elimination, Snapshot, Verdict, eliminate
from nldacli.selection.methods.wilks import wilks_verdicts
from nldacli.selection.options import SelectionOptions
from nldacli.selection.problem import Problem
from nldacli.selection.retraining import EncodedInputs, EncodedTest, RetrainableNetwork, usual_shape
from nldacli.selection.thesis.pruning import Removal, prune
from nldacli.selection.thesis.wald import wald_verdicts

_TEST_SHARE = 0.4  # of the training rows, for Wilks's test on held-out rows
_TEST_STREAM = 2000


@dataclass
class Architecture:
    hidden: tuple[int, ...] = ()
    unit_steps: dict[int, Elimination] = field(default_factory=dict)  # by layer, from 1
    curve: list[tuple[dict[str, float], Snapshot]] = field(default_factory=list)  # R and its parts, for each width
    removals: list[Removal] = field(default_factory=list)
    pruned: Snapshot | None = None


def choose_architecture(problem: Problem, columns: tuple[int, ...], options: SelectionOptions) -> Architecture:
    inputs, model, seed = EncodedInputs.of(problem, [(column,) for column in columns]), problem.network, problem.seed
    found, shape = Architecture(), usual_shape(model, inputs)
    if options.units == "r-curve":
        widths = sorted(set(options.widths))
        for width in widths:
            trained = RetrainableNetwork.from_scratch(model, _with_last_width(shape, width), inputs.sample, seed)
            found.curve.append((log_spread(last_layer_verdicts(trained, inputs.sample)), trained.snapshot(inputs)))
        shape = _with_last_width(shape, int(knee(widths, [spread["r"] for spread, _ in found.curve])))
    elif options.units != "none":
        holds_out, last = options.units == "holdout-wilks", len(shape.widths) - 1
        test = last_layer_test(inputs, model, shape, holds_out, seed)
        found.unit_steps[last] = eliminate(test, options.alpha, len(inputs.sample.priors) - 1)
        if not holds_out:  # the earlier layers have only Wald's test, which uses the training rows
            for level in range(last - 1, 0, -1):
                test = UnitTest(inputs, test.trained, level, inputs.sample)
                found.unit_steps[level] = eliminate(test, options.alpha, 1)
        shape = test.trained.network.shape
    found.hidden = shape.widths[1:]
    if options.weights != "none":
        trained = RetrainableNetwork.from_scratch(model, shape, inputs.sample, seed)
        trained, found.removals = prune(trained, options.weights, options.weights_tolerance)
        found.pruned = trained.snapshot(inputs)
    return found


def _with_last_width(shape: Shape, width: int) -> Shape:
    return replace(shape, widths=(*shape.widths[:-1], width))


class UnitTest(EncodedTest):
    """The units of hidden layer `level`, counted from 1. Wilks's test uses `test_rows`."""

    def __init__(self, inputs: EncodedInputs, trained: RetrainableNetwork, level: int, test_rows: Sample) -> None:
        super().__init__(inputs)
        self.trained, self._level, self._test_rows = trained, level, test_rows
        self.kept = list(range(trained.network.shape.widths[level]))

    def verdicts(self) -> list[Verdict]:
        trained = self.trained
        if self._level == len(trained.network.shape.widths) - 1:
            return last_layer_verdicts(trained, self._test_rows, self.inputs.is_series)
        units, share = _one_part_each(len(self.kept)), self.inputs.cases_a_row
        return wald_verdicts(trained.trainer, trained.network, trained.options.criterion, self._level, units, share)

    def drop(self, parts: list[int]) -> None:
        self.trained = self.trained.without(self._level, [self.kept.index(part) for part in parts], self.inputs.sample)
        self.kept = [unit for unit in self.kept if unit not in parts]

    def snapshot(self) -> Snapshot:
        return self.trained.snapshot(self.inputs)


def last_layer_test(inputs: EncodedInputs, model: NldaOptions, shape: Shape, holds_out: bool, seed: int) -> UnitTest:
    test_rows = inputs.sample
    if holds_out:
        held = test_rows.hold_out(_TEST_SHARE, np.random.default_rng([seed, _TEST_STREAM]))
        inputs = replace(inputs, sample=test_rows.subset(np.flatnonzero(~held)))
        test_rows = test_rows.subset(np.flatnonzero(held))
        if model.widths is None:  # the test needs more rows than units
            classes = len(inputs.sample.priors)
            width = max(classes - 1, min(shape.widths[-1], len(test_rows.x) // 3))
            shape = _with_last_width(shape, width)
    trained = RetrainableNetwork.from_scratch(model, shape, inputs.sample, seed)
    return UnitTest(inputs, trained, len(shape.widths) - 1, test_rows)


def last_layer_verdicts(trained: RetrainableNetwork, rows: Sample, is_series: bool = False) -> list[Verdict]:
    shape, weights = trained.network.shape, trained.network.weights
    return wilks_verdicts(rows, lambda x: shape.hidden(weights, x), _one_part_each(shape.widths[-1]), is_series)


def _one_part_each(count: int) -> list[range]:
    return [range(index, index + 1) for index in range(count)]


def log_spread(verdicts: Sequence[Verdict]) -> dict[str, float]:
    """The mean and standard deviation of the logarithms of the units' statistics, and their ratio: the thesis's R."""
    logs = np.log10([max(verdict.statistic, 1e-12) for verdict in verdicts])
    mean, sd = float(logs.mean()), float(logs.std(ddof=1))
    return {"r": mean / max(sd, 1e-12), "log_mean": mean, "log_sd": sd}


def knee(x: ArrayLike, y: ArrayLike) -> float:
    """The inner x, of three or more in order, at which two straight lines that meet there fit y best."""
    x, y = np.asarray(x, float), np.asarray(y, float)

    def misfit(bend: float) -> float:
        lines = np.column_stack([np.ones(len(x)), x, np.maximum(x - bend, 0)])
        return float(np.sum((y - lines @ np.linalg.lstsq(lines, y)[0]) ** 2))

    return float(min(x[1:-1], key=misfit))
