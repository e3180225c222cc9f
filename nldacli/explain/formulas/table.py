"""The table of formulas: for each class of fitted model, the way from encoded inputs to scores.

Scores are the classes' log-probabilities, up to a constant in each row, or the outputs of a regression. A formula is
written once, in NumPy's notation, and is given one of three things as `x`: an array; `Mixtures`, which evaluates it on
the many altered rows that an explanation needs; or a `Tensor`, which records it as an ONNX graph.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import mul
from typing import Any

import numpy as np

from nldacli.models.baselines.constant import Constant
from nldacli.models.blend.model import Blend, NetworkSum, Ramps, RampSum
from nldacli.models.calibration import LEAST_LOGIT, SOFTNESS, Calibration
from nldacli.models.elm.model import ElmModel
from nldacli.models.linear.discriminant import Discriminant
from nldacli.models.linear.logistic import Logistic
from nldacli.models.network.shape import Shape

Values = Any  # (rows, columns): an array, Mixtures or a Tensor


def _activate(net_input: Values, gain: float) -> Values:
    return np.tanh(net_input) if gain == 1 else (1 - gain) + gain * np.tanh(gain * net_input)


def _calibrated(calibration: Calibration | None, estimates: Values) -> Values:
    if calibration is None:
        return estimates
    bounded = np.minimum(np.maximum(estimates, -1.0), 2.0)
    logs = np.log(np.log(1.0 + np.exp(bounded / SOFTNESS)))
    logits = calibration.power * logs + _times(bounded, calibration.mixing) + calibration.offsets
    return np.maximum(logits - logits.max(axis=1, keepdims=True), LEAST_LOGIT)


def _times(values: Values, matrix: np.ndarray) -> Values:
    """values @ matrix. An array keeps its columns contiguous, which makes sums over a few classes much faster."""
    return (matrix.T @ values.T).T if isinstance(values, np.ndarray) else values @ matrix


def _sum(parts: Sequence[Values]) -> Values:
    return sum(parts[1:], parts[0])


def _networks(x: Values, networks: Sequence[NetworkSum]) -> Values:
    """The sum of their outputs. Networks of one shape are taken together."""
    parts = []
    for shape in dict.fromkeys(network.shape for network in networks):
        alike = [network for network in networks if network.shape == shape]
        weights, readouts = np.array([each.weights for each in alike]), np.array([each.slopes for each in alike])
        if hasattr(x, "through_networks"):  # this is where the time goes, so Mixtures has kernels
            parts.append(x.through_networks(shape, weights, readouts))
            continue
        values = x  # and after the first layer (networks, rows, units)
        for layers in zip(*map(shape.layers, weights), strict=True):
            stacked = np.array(layers).swapaxes(1, 2)
            values = _activate(values @ stacked[:, :-1] + stacked[:, -1:], shape.gain)
        parts.append((values @ readouts).sum(axis=0, keepdims=False))
    return _sum(parts)


def _bumps(x: Values, centres: np.ndarray, precisions: np.ndarray, readout: np.ndarray) -> Values:
    """exp(−Σ precisions · (x − centres)²) @ readout, with a row of centres and of precisions for each bump."""
    if hasattr(x, "through_bumps"):
        return x.through_bumps(centres, precisions, readout)
    pulls = precisions * centres
    return np.exp(x @ (2 * pulls.T) - np.square(x) @ precisions.T - (pulls * centres).sum(axis=1)) @ readout


def _read_features(model: Discriminant, x: Values, readout: np.ndarray) -> Values:
    """h @ readout, for the discriminant's features h."""
    if len(model.shape.widths) == 1:
        return x @ readout
    members = zip(model.weights, np.split(readout, len(model.weights)), strict=True)
    return _networks(x, [NetworkSum(model.shape, *member) for member in members])


def _discriminant(model: Discriminant, x: Values) -> Values:
    return _calibrated(model.calibration, _read_features(model, x, model.slopes) + model.intercepts)


def _joined(parts: Sequence[RampSum]) -> RampSum:
    """Their sum as one, which takes fewer steps to evaluate."""
    each = [part.ramps for part in parts]
    ends, width = np.cumsum([len(ramps.columns) for ramps in each]), max(ramps.factors.shape[1] for ramps in each)
    factors = []
    for ramps, end in zip(each, ends, strict=True):
        count = len(ramps.columns)
        own = np.pad(ramps.factors, ((0, 0), (0, width - ramps.factors.shape[1])), constant_values=count)
        factors.append(np.where(own == count, ends[-1], own + end - count))
    columns, starts, lengths = map(np.concatenate, zip(*((r.columns, r.starts, r.lengths) for r in each), strict=True))
    return RampSum(Ramps(columns, starts, lengths, np.vstack(factors)), np.vstack([part.slopes for part in parts]))


def _ramp_sum(part: RampSum, x: Values) -> Values:
    ramps, factors = part.ramps, part.ramps.factors
    # One more ramp, which is clipped to 1, fills up the terms of fewer factors.
    rises = (x[:, np.append(ramps.columns, 0)] - np.append(ramps.starts, 0)) / np.append(ramps.lengths, 1)
    values = np.minimum(np.maximum(rises, np.append(np.zeros(len(ramps.columns)), 1)), 1.0)
    if hasattr(values, "through_products"):
        return values.through_products(factors, part.slopes)
    return reduce(mul, (values[:, factor] for factor in factors.T)) @ part.slopes


def _blend(model: Blend, x: Values) -> Values:
    parts = [_ramp_sum(_joined(model.ramp_sums), x)] if model.ramp_sums else []
    if model.slopes is not None:
        parts.append(x @ model.slopes)
    if bumps := model.bumps:
        parts.append(_bumps(x, bumps.centres, np.full(bumps.centres.shape, bumps.precision), bumps.slopes))
    if model.networks:
        parts.append(_networks(x, model.networks))
    return _sum(parts) + model.intercepts if parts else _for_every_row(x, model.intercepts)


def _logistic(model: Logistic, x: Values) -> Values:
    return x @ model.slopes + model.intercepts


def _elm(model: ElmModel, x: Values) -> Values:
    layer, (linear, logistic, gaussian) = model.layer, model.layer.by_type(model.output_weights)
    if not len(layer):
        return _calibrated(model.calibration, _for_every_row(x, model.output_biases))
    x = np.minimum(np.maximum(x[:, model.used_inputs], model.lower_limits), model.upper_limits)
    outputs = model.output_biases
    if len(linear):
        outputs = outputs + x[:, layer.linear_inputs] @ linear
    if len(logistic):
        shape = Shape((len(model.used_inputs), len(logistic)), "logistic")
        weights = np.column_stack([layer.logistic_weights, layer.logistic_biases]).ravel()
        outputs = outputs + _networks(x, [NetworkSum(shape, weights, logistic)])
    if len(gaussian):
        outputs = outputs + _bumps(x, layer.gaussian_centres, layer.gaussian_precisions, gaussian)
    return _calibrated(model.calibration, outputs)


def _for_every_row(x: Values, values: np.ndarray) -> Values:
    return x[:, np.arange(1)] @ np.zeros((1, len(values))) + values


def _constant(model: Constant, x: Values) -> Values:
    return _for_every_row(x, model.values)


def _constant_shares(model: Constant, x: Values) -> Values:
    return np.log(_constant(model, x))


Formula = Callable[[Any, Values], Values]

FORMULAS: dict[type, Formula] = {
    Blend: _blend,
    Discriminant: _discriminant,
    Logistic: _logistic,
    ElmModel: _elm,
    Constant: _constant,
}
_FOR_CLASSES: dict[type, Formula] = {Constant: _constant_shares}  # where it differs from the one for a quantity
_PROJECTIONS: dict[type, Formula] = {  # for the rule nearest-mean
    Blend: lambda model, x: _blend(model, x) @ model.vectors,
    Discriminant: lambda model, x: _read_features(model, x, model.vectors),
}


def formula_of(model: Any, classifies: bool) -> Formula | None:
    formulas = FORMULAS | _FOR_CLASSES if classifies else FORMULAS
    return formulas.get(type(model))


def nearest_mean_scores(model: Any, x: Values) -> Values:
    """The largest in each row is that of the class whose projected mean is nearest."""
    centre = model.class_means.mean(axis=0)
    means = model.class_means - centre
    return (_PROJECTIONS[type(model)](model, x) - centre) @ means.T - (means**2).sum(axis=1) / 2
