"""One whole selection on one set of training rows: inputs, then units, then single weights."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from nldacli.models.linear.fisher import FisherOptions
from nldacli.models.network.options import NldaOptions
from nldacli.models.network.shape import Shape
from nldacli.selection.elimination import Elimination, Snapshot, Test, eliminate
from nldacli.selection.inputs import Inputs
from nldacli.selection.knee import knee
from nldacli.selection.methods.table import METHODS
from nldacli.selection.methods.wilks import log_spread
from nldacli.selection.options import SelectionOptions
from nldacli.selection.pruning import Removal, prune
from nldacli.selection.trained import Trained, usual_shape
from nldacli.selection.units import UnitTest, last_layer_test, last_layer_verdicts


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
    shape = usual_shape(model, selection.inputs)
    if options.units == "r-curve":
        shape = _knee_of_curve(selection, model, shape, sorted(set(options.widths)), seed)
    elif options.units != "none":
        shape = _eliminate_units(selection, model, shape, options, seed)
    selection.hidden = shape.widths[1:]
    if options.weights != "none":
        trained = Trained.from_scratch(model, shape, selection.inputs.sample, seed)
        trained, selection.removals = prune(trained, options.weights, options.weights_tolerance)
        selection.pruned = trained.snapshot(selection.inputs)
    return selection


def input_test(inputs: Inputs, model: NldaOptions | FisherOptions, method: str, seed: int) -> Test:
    return METHODS[method].load()(inputs, model, seed)


def _eliminate_units(
    selection: Selection, model: NldaOptions, shape: Shape, options: SelectionOptions, seed: int
) -> Shape:
    inputs, holds_out = selection.inputs, options.units == "holdout-wilks"
    test = last_layer_test(inputs, model, shape, holds_out, seed)
    last = len(shape.widths) - 1
    selection.unit_steps[last] = eliminate(test, options.alpha, len(inputs.sample.priors) - 1)
    for level in () if holds_out else range(last - 1, 0, -1):
        test = UnitTest(inputs, test.trained, level, inputs.sample)
        selection.unit_steps[level] = eliminate(test, options.alpha, 1)
    return test.trained.network.shape


def _knee_of_curve(selection: Selection, model: NldaOptions, shape: Shape, widths: list[int], seed: int) -> Shape:
    sample, earlier = selection.inputs.sample, shape.widths[:-1]
    for width in widths:
        trained = Trained.from_scratch(model, replace(shape, widths=(*earlier, width)), sample, seed)
        selection.curve.append((log_spread(last_layer_verdicts(trained, sample)), trained.snapshot(selection.inputs)))
    return replace(shape, widths=(*earlier, int(knee(widths, [spread["r"] for spread, _ in selection.curve]))))
