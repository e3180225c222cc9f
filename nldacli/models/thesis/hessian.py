"""Exact second derivatives of a network's outputs y, summed block by block."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nldacli.models.network.batch import Batch
from nldacli.models.network.shape import Shape


class Curvature(NamedTuple):
    """Weighted sums over the rows. Y′ is a row's Jacobian, (outputs, weights)."""

    hessian: np.ndarray  # Σ δ·y″ + Y′ᵀ metric Y′
    class_jacobians: np.ndarray  # Σ Y′ over each class: (classes, outputs, weights)
    output_jacobians: np.ndarray  # Σ y_a Y′_b: (outputs, outputs, weights)


def curvature(
    batch: Batch,
    shape: Shape,
    weights: np.ndarray,
    output_layer: np.ndarray,
    metric: np.ndarray,
    delta_of: Callable[[np.ndarray, np.ndarray], np.ndarray],
    *,
    trains_output: bool,
) -> Curvature:
    """`output_layer` is (outputs, units + 1), and its weights follow the hidden ones if it `trains_output`.

    `delta_of(y, labels)` gives the rows' δ. The chain rule makes δ·y″ of two kinds of term: each unit's f″ times the
    outer product of its net input's gradient, and each weight's delta times the gradient of the unit that feeds it.
    """
    layers = [*shape.layers(weights), output_layer]
    starts = np.cumsum([0, *(layer.size for layer in layers)])
    trained = len(layers) - (not trains_output)
    size, outputs, gain = starts[trained], len(output_layer), shape.gain
    hessian, cross = np.zeros((size, size)), np.zeros((size, size))
    class_jacobians, output_jacobians = np.zeros((len(batch.priors), outputs, size)), np.zeros((outputs, outputs, size))
    for block in range(len(batch.inputs)):
        x, labels, shares = batch.block(block)
        rows = len(x)
        sources = [np.column_stack([x, np.ones(rows)])]
        for layer in layers[:-1]:
            sources.append(np.column_stack([shape.activate(sources[-1] @ layer.T), np.ones(rows)]))
        y = sources[-1] @ output_layer.T
        delta = delta_of(y, labels) * shares[:, None]
        offsets = [source[:, :-1] - (1 - gain) for source in sources[1:]]
        slopes = [gain**2 - offset**2 for offset in offsets]

        # by_net[l] is ∂y/∂(net inputs of layer l): (rows, outputs, units).
        by_net = [np.broadcast_to(np.eye(outputs), (rows, outputs, outputs))]
        for above, slope in zip(layers[:0:-1], slopes[::-1], strict=True):
            by_net.insert(0, (by_net[0] @ above[:, :-1]) * slope[:, None])
        parts = [(by_net[i][..., None] * sources[i][:, None, None]).reshape(rows, outputs, -1) for i in range(trained)]
        jacobian = np.concatenate(parts, axis=2)
        weighted = jacobian * shares[:, None, None]
        hessian += weighted.reshape(-1, size).T @ (metric @ jacobian).reshape(-1, size)
        class_jacobians += np.tensordot(np.eye(len(batch.priors))[labels], weighted, (0, 0))
        output_jacobians += np.tensordot(y, weighted, (0, 0))

        deltas = [np.einsum("no,nok->nk", delta, part) for part in by_net]
        # f″ = −2·offset·f′, and the deltas already hold f′.
        bends = [-2 * offset * layer_delta for offset, layer_delta in zip(offsets, deltas, strict=False)]
        _add_first_layer(hessian, bends[0], sources[0])
        if trained > 1:
            _add_later_layers(hessian, cross, layers[:trained], starts, sources, slopes, deltas, bends)
    return Curvature(hessian + cross + cross.T, class_jacobians, output_jacobians)


def _add_first_layer(hessian: np.ndarray, bends: np.ndarray, source: np.ndarray) -> None:
    """A first-layer unit depends on its own weights alone, so its term is one small block."""
    fan = source.shape[1]
    for unit, bend in enumerate(bends.T):
        own = slice(unit * fan, (unit + 1) * fan)
        hessian[own, own] += (source.T * bend) @ source


def _add_later_layers(
    hessian: np.ndarray,
    cross: np.ndarray,
    layers: list[np.ndarray],
    starts: np.ndarray,
    sources: list[np.ndarray],
    slopes: list[np.ndarray],
    deltas: list[np.ndarray],
    bends: list[np.ndarray],
) -> None:
    def by_own_weights(layer: int) -> np.ndarray:
        units = len(layers[layer])
        return (np.eye(units)[:, :, None] * sources[layer][:, None, None]).reshape(-1, units, layers[layer].size)

    net_gradient = by_own_weights(0)  # (rows, units, weights so far)
    for layer in range(1, len(layers)):
        start, stop = starts[layer : layer + 2]
        unit_gradient = net_gradient * slopes[layer - 1][:, :, None]
        fed = np.tensordot(deltas[layer], unit_gradient, (0, 0))
        cross[start:stop, :start] += np.pad(fed, ((0, 0), (0, 1), (0, 0))).reshape(-1, start)
        if layer < len(bends):
            net_gradient = np.concatenate([layers[layer][:, :-1] @ unit_gradient, by_own_weights(layer)], axis=2)
            flat = net_gradient.reshape(-1, stop)
            hessian[:stop, :stop] += (flat.T * bends[layer].ravel()) @ flat
