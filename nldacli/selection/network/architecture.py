"""The size of a network on the selected inputs: its units, and then its single weights."""

from dataclasses import dataclass, field, replace

from nldacli.models.network.shape import Shape
from nldacli.selection.elimination import Elimination, Snapshot, eliminate
from nldacli.selection.methods.wilks import log_spread
from nldacli.selection.network.inputs import Inputs
from nldacli.selection.network.knee import knee
from nldacli.selection.network.pruning import Removal, prune
from nldacli.selection.network.trained import Trained, usual_shape
from nldacli.selection.network.units import UnitTest, last_layer_test, last_layer_verdicts
from nldacli.selection.options import SelectionOptions
from nldacli.selection.problem import Problem


@dataclass
class Architecture:
    hidden: tuple[int, ...] = ()
    unit_steps: dict[int, Elimination] = field(default_factory=dict)  # by layer, from 1
    curve: list[tuple[dict[str, float], Snapshot]] = field(default_factory=list)  # R and its parts, for each width
    removals: list[Removal] = field(default_factory=list)
    pruned: Snapshot | None = None


def choose_architecture(problem: Problem, columns: tuple[int, ...], options: SelectionOptions) -> Architecture:
    inputs, model, seed = Inputs.of(problem, [(column,) for column in columns]), problem.network, problem.seed
    found, shape = Architecture(), usual_shape(model, inputs)
    if options.units == "r-curve":
        widths = sorted(set(options.widths))
        for width in widths:
            trained = Trained.from_scratch(model, _with_last_width(shape, width), inputs.sample, seed)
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
        trained = Trained.from_scratch(model, shape, inputs.sample, seed)
        trained, found.removals = prune(trained, options.weights, options.weights_tolerance)
        found.pruned = trained.snapshot(inputs)
    return found


def _with_last_width(shape: Shape, width: int) -> Shape:
    return replace(shape, widths=(*shape.widths[:-1], width))
