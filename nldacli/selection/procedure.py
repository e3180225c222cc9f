"""One whole selection on one set of training rows: inputs, then units, then single weights."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from nldacli.models.linear.fisher import FisherOptions
from nldacli.models.network.options import NldaOptions
from nldacli.models.network.shape import Shape
from nldacli.selection.elimination import Elimination, Test, eliminate
from nldacli.selection.knee import knee
from nldacli.selection.options import SelectionOptions
from nldacli.selection.pruning import Removal, prune
from nldacli.selection.subjects import FisherInputs, Inputs, ResampledInputs, Snapshot, Trained, Units, WaldInputs
from nldacli.selection.wilks import log_spread

_JUDGED_SHARE = 0.4  # of the training rows, for Wilks's test on held-out rows
_JUDGED_STREAM = 2000


@dataclass
class Selection:
    inputs: Inputs
    hidden: tuple[int, ...] = ()
    input_steps: Elimination = field(default_factory=Elimination)
    unit_steps: dict[int, Elimination] = field(default_factory=dict)  # by layer, from 1
    curve: list[tuple[dict[str, float], Snapshot]] = field(default_factory=list)  # R and its parts, for each width
    removals: list[Removal] = field(default_factory=list)
    pruned: Snapshot | None = None


def select(
    inputs: Inputs, model: NldaOptions | FisherOptions, options: SelectionOptions, forced: Collection[int], seed: int
) -> Selection:
    selection = Selection(inputs)
    if options.inputs != "none":
        test = input_test(inputs, model, options.inputs, seed)
        selection.input_steps = eliminate(test, options.alpha, 1, forced, options.exhaustive)
        selection.inputs = inputs.without([part for part in inputs.kept if part not in selection.input_steps.selected])
    if isinstance(model, FisherOptions):
        return selection
    shape = _shape(model, selection.inputs)
    if options.units == "r-curve":
        shape = _knee_of_curve(selection, model, shape, sorted(set(options.widths)), seed)
    elif options.units != "none":
        shape = _eliminate_units(selection, model, shape, options, seed)
    selection.hidden = shape.widths[1:]
    if options.weights != "none":
        trained = Trained.afresh(model, shape, selection.inputs.sample, seed)
        trained, selection.removals = prune(trained, options.weights, options.weights_tolerance)
        selection.pruned = trained.snapshot(selection.inputs)
    return selection


def input_test(inputs: Inputs, model: NldaOptions | FisherOptions, method: str, seed: int) -> Test:
    if isinstance(model, FisherOptions):
        return FisherInputs(inputs, model.criterion)
    shape = _shape(model, inputs)
    if model.widths is None:  # one layer finds which inputs matter, at a fraction of the cost of two
        shape = replace(shape, widths=shape.widths[:2])
    if method == "wald":
        return WaldInputs(inputs, Trained.afresh(model, shape, inputs.sample, seed))
    return ResampledInputs(inputs, model, shape, seed)


def last_layer_test(inputs: Inputs, model: NldaOptions, shape: Shape, holds_out: bool, seed: int) -> Units:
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
    return Units(inputs, Trained.afresh(model, shape, inputs.sample, seed), len(shape.widths) - 1, judged)


def _shape(model: NldaOptions, inputs: Inputs) -> Shape:
    return model.shape(len(inputs.sample.x), sum(inputs.sizes), len(inputs.sample.priors))


def _eliminate_units(
    selection: Selection, model: NldaOptions, shape: Shape, options: SelectionOptions, seed: int
) -> Shape:
    inputs, holds_out = selection.inputs, options.units == "holdout-wilks"
    test = last_layer_test(inputs, model, shape, holds_out, seed)
    last = len(shape.widths) - 1
    selection.unit_steps[last] = eliminate(test, options.alpha, len(inputs.sample.priors) - 1)
    for level in () if holds_out else range(last - 1, 0, -1):
        test = Units(inputs, test.trained, level, inputs.sample)
        selection.unit_steps[level] = eliminate(test, options.alpha, 1)
    return test.trained.network.shape


def _knee_of_curve(selection: Selection, model: NldaOptions, shape: Shape, widths: list[int], seed: int) -> Shape:
    sample, earlier = selection.inputs.sample, shape.widths[:-1]
    for width in widths:
        trained = Trained.afresh(model, replace(shape, widths=(*earlier, width)), sample, seed)
        selection.curve.append((log_spread(trained.last_layer(sample)), trained.snapshot(selection.inputs)))
    return replace(shape, widths=(*earlier, int(knee(widths, [spread["r"] for spread, _ in selection.curve]))))
