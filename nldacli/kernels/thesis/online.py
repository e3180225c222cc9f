"""On-line descent for a perceptron: one update a row, so there is nothing to vectorise across rows."""

import math

import numpy as np

from nldacli.kernels.compiling import kernel
from nldacli.kernels.layers import BLOCK, layer_matrix


@kernel
def online_epoch(
    weights: np.ndarray,
    widths: np.ndarray,
    gain: float,
    inputs: np.ndarray,
    order: np.ndarray,
    labels: np.ndarray,
    targets: np.ndarray,
    row_weights: np.ndarray,
    decay: np.ndarray,
    rate: float,
) -> None:
    """Update `weights` in place for each row in `order`. The last of `widths` is the linear output layer.

    A row's loss is its weight times ‖output − targets[label]‖², plus Σ decay·w².
    """
    layers = len(widths) - 1
    signals, deltas = np.ones((layers + 1, widths.max() + 1)), np.zeros((layers + 1, widths.max() + 1))
    for row in order:
        for feature in range(widths[0]):
            signals[0, feature] = inputs[row // BLOCK, feature, row % BLOCK]
        for layer in range(layers):
            matrix = layer_matrix(weights, widths, layer)
            for unit in range(len(matrix)):
                net = 0.0
                for source in range(matrix.shape[1]):
                    net += matrix[unit, source] * signals[layer, source]
                if layer < layers - 1:
                    signals[layer + 1, unit] = 1 - gain + gain * math.tanh(gain * net)
                else:
                    deltas[layers, unit] = 2 * row_weights[row] * (net - targets[labels[row], unit])
        for layer in range(layers - 1, -1, -1):
            matrix, decays = layer_matrix(weights, widths, layer), layer_matrix(decay, widths, layer)
            for source in range(matrix.shape[1]):
                signal, passed = signals[layer, source], 0.0
                for unit in range(len(matrix)):
                    delta, weight = deltas[layer + 1, unit], matrix[unit, source]
                    passed += delta * weight
                    matrix[unit, source] = weight - rate * (delta * signal + 2 * decays[unit, source] * weight)
                deltas[layer, source] = passed * (gain * gain - (signal - 1 + gain) ** 2)
