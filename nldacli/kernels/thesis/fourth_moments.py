"""Means of products of four signals, from which every form of the information matrix is read.

A row's derivative by one weight is a delta times an input, so an entry of the matrix is the mean of
(delta · delta′) · (input · input′). Within a layer both brackets are symmetric, which leaves a quarter of the entries
to compute. The derivatives of all rows by all weights are never formed.
"""

import numpy as np

from nldacli.kernels.compiling import helper, kernel
from nldacli.kernels.layers import BLOCK, backward, forward, layer_rows, output_errors, rows_in
from nldacli.kernels.products import add_dots

# BLAS packs its operands for the cache, which pays once both are this tall.
BLAS_HEIGHT = 400


@helper
def _copy_rows(source: np.ndarray, target: np.ndarray, rows: int) -> None:
    for signal in range(len(source)):
        for row in range(rows):
            target[signal, row] = source[signal, row]


@helper
def _pair_products(signals: np.ndarray, pairs: np.ndarray, roots: np.ndarray, out: np.ndarray, rows: int) -> None:
    for pair in range(len(pairs)):
        first, second = pairs[pair, 0], pairs[pair, 1]
        for row in range(rows):
            out[pair, row] = signals[first, row] * signals[second, row] * roots[row]


@kernel
def fourth_moments(
    weights: np.ndarray,
    widths: np.ndarray,
    gain: float,
    inputs: np.ndarray,
    roots: np.ndarray,
    bounds: np.ndarray,
    work: np.ndarray,
    readout: np.ndarray,
    aims: np.ndarray,
    back: np.ndarray,
    left_pairs: np.ndarray,
    right_pairs: np.ndarray,
    room: np.ndarray,
) -> np.ndarray:
    """The weighted mean of each left pair's product times each right pair's. Arguments are as in `passes`.

    Pairs index the signals of a row: its inputs and a one, then its units, then its deltas. `room` has a row for each
    signal and each pair.
    """
    features, stacked = inputs.shape[1], len(widths) - 1 + widths[1:].sum()
    signals = room[: features + 2 * stacked]
    left = room[len(signals) : len(signals) + len(left_pairs)]
    right = room[len(signals) + len(left) : len(signals) + len(left) + len(right_pairs)]
    units, deltas, errors = work[0], work[1], work[2]
    unweighted = np.ones(BLOCK, weights.dtype)
    result = np.zeros((len(left), len(right)))
    for block in range(len(inputs)):
        rows = rows_in(bounds, block)
        forward(weights, widths, gain, inputs[block], units, rows)
        output_errors(readout, aims, layer_rows(units, widths, len(widths) - 2), unweighted, bounds, block, errors)
        backward(weights, widths, gain, units, errors, back, deltas, rows)
        _copy_rows(inputs[block], signals, rows)
        _copy_rows(units[:stacked], signals[features:], rows)
        _copy_rows(deltas[:stacked], signals[features + stacked :], rows)
        _pair_products(signals, left_pairs, roots[block], left, rows)
        _pair_products(signals, right_pairs, roots[block], right, rows)
        if rows == BLOCK and min(len(left), len(right)) >= BLAS_HEIGHT:
            result += left @ right.T
        else:
            add_dots(left, right, result, rows, np.bool_(False), (inputs[block], inputs[block]))
    return result
