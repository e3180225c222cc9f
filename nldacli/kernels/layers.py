"""One block of rows through the hidden layers, forwards and backwards.

A block is (features, BLOCK) with the row index innermost. `widths` is [inputs, first layer, …, last layer]. The flat
weights hold each layer as (units, fan-in + 1), bias last. `units` stacks the layers' outputs, each followed by a row
of ones for the next bias; `deltas` is laid out in the same way.
"""

from typing import Any

import numpy as np
from numba import carray, types, uintp
from numba.extending import intrinsic

from nldacli.kernels.activation import activate, apply_slope
from nldacli.kernels.compiling import helper, inlined_helper
from nldacli.kernels.products import multiply
from nldacli.kernels.tiles import ROW_MULTIPLE

# Not a power of two: the features of one row would then compete for the same few cache sets.
BLOCK = 7 * ROW_MULTIPLE


@intrinsic
def address_of(_: Any, flat: Any, index: Any) -> Any:
    """Of flat[index]. A view made from it compiles much faster than a slice that is reshaped."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(context.make_array(flat)(context, builder, arguments[0]).data, [arguments[1]])

    return types.CPointer(flat.dtype)(flat, types.intp), emit


@helper
def layer_matrix(weights: np.ndarray, widths: np.ndarray, layer: int) -> np.ndarray:
    start = 0
    for earlier in range(layer):
        start += widths[earlier + 1] * (widths[earlier] + 1)
    return carray(address_of(weights, start), (widths[layer + 1], widths[layer] + 1))


@helper
def layer_rows(stack: np.ndarray, widths: np.ndarray, layer: int) -> np.ndarray:
    start = 0
    for earlier in range(layer):
        start += widths[earlier + 1] + 1
    return stack[start:]


@helper
def rows_in(bounds: np.ndarray, block: int) -> int:
    return min(BLOCK, bounds[-1] - block * BLOCK)


@helper
def class_rows(bounds: np.ndarray, block: int, label: int) -> tuple[int, int]:
    """Where a class lies within a block. Unsigned, so that indexing with it has no wrap-around to check."""
    start = block * BLOCK
    return uintp(min(max(bounds[label] - start, 0), BLOCK)), uintp(min(max(bounds[label + 1] - start, 0), BLOCK))


@inlined_helper
def forward(
    weights: np.ndarray, widths: np.ndarray, gain: float, inputs: np.ndarray, units: np.ndarray, rows: int
) -> None:
    source = inputs
    for layer in range(len(widths) - 1):
        target = layer_rows(units, widths, layer)
        multiply(layer_matrix(weights, widths, layer), source, target, rows)
        activate(target, widths[layer + 1], rows, gain)
        source = target


@helper
def _outgoing(above: np.ndarray) -> np.ndarray:
    """A layer's weights, transposed and without the biases."""
    matrix = np.empty((above.shape[1] - 1, len(above)), above.dtype)
    for unit in range(len(matrix)):
        for successor in range(len(above)):
            matrix[unit, successor] = above[successor, unit]
    return matrix


@inlined_helper
def backward(
    weights: np.ndarray,
    widths: np.ndarray,
    gain: float,
    units: np.ndarray,
    errors: np.ndarray,
    back: np.ndarray,
    deltas: np.ndarray,
    rows: int,
) -> None:
    """Fill `deltas` with the derivatives by each unit's net input, from `back @ errors` at the last layer's outputs."""
    last = len(widths) - 2
    source, matrix = errors, back
    for layer in range(last, -1, -1):
        target = layer_rows(deltas, widths, layer)
        if layer < last:
            matrix = _outgoing(layer_matrix(weights, widths, layer + 1))
        multiply(matrix, source, target, rows)
        apply_slope(target, layer_rows(units, widths, layer), widths[layer + 1], rows, gain)
        source = target


@inlined_helper
def output_errors(
    readout: np.ndarray,
    aims: np.ndarray,
    last: np.ndarray,
    roots: np.ndarray,
    bounds: np.ndarray,
    block: int,
    errors: np.ndarray,
) -> None:
    """errors[:, n] = roots[n]² · (readout @ last[:, n] − aims[class of n])."""
    multiply(readout, last, errors, rows_in(bounds, block))
    _weigh_errors(aims, roots, bounds, block, errors)


@helper
def _weigh_errors(aims: np.ndarray, roots: np.ndarray, bounds: np.ndarray, block: int, errors: np.ndarray) -> None:
    for label in range(len(aims)):
        start, stop = class_rows(bounds, block, label)
        if start < stop:
            for output in range(aims.shape[1]):
                aim = aims[label, output]
                for row in range(start, stop):
                    errors[output, row] = (errors[output, row] - aim) * (roots[row] * roots[row])
