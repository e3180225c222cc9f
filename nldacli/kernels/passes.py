"""The two passes over the table from which every criterion and gradient is made.

The first sums the moments of the last hidden layer h. From these a criterion gives three small matrices, and the
second back-propagates `back @ (readout @ h − aims[class])`.

Rows are sorted by class, which starts at `bounds[class]`. `roots` are the square roots of the rows' weights, which sum
to 1; padding has weight 0. Each chunk of blocks has a sum of its own, and chunks are added in order, so the result is
the same however threads share them. `taken` has a counter for each thread, which starts at 0.

Rows can instead belong to every class in part, which is how a quantity is fitted. All then lie within the first class's
bounds, and `shares[block]` has their memberships of the other classes, times their roots. Otherwise it is empty.

`kept` holds the units of the first blocks between the passes; those of any others are computed again. `work` is a
thread's room for the units, deltas and errors of one block, and for the units of the first rows.
"""

from typing import Any

import numpy as np
from numba import intp
from numba.extending import intrinsic

from nldacli.kernels.compiling import borrowed, helper, kernel, summing_helper
from nldacli.kernels.criteria import eliminated, merge_moments
from nldacli.kernels.layers import (
    address_of,
    backward,
    class_rows,
    forward,
    layer_matrix,
    layer_rows,
    output_errors,
    rows_in,
)
from nldacli.kernels.products import add_dots
from nldacli.kernels.tiles import ROW_MULTIPLE

_FLOAT32_MARGIN = 1e-6  # on the variances; it outweighs the rounding, and so keeps the scatter positive definite


@intrinsic
def _count_up(_: Any, counter: Any) -> Any:
    """Add 1 to the counter at this address atomically, and return what it held."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.atomic_rmw("add", arguments[0], context.get_constant(intp, 1), "monotonic")

    return intp(counter), emit


@helper
def _take_chunk(taken: np.ndarray, thread: int, chunks: int, backwards: np.bool_) -> int:
    """A chunk that no thread has begun, or −1.

    A thread starts on its own run of chunks, which its cache may still hold, and then helps the others with theirs.
    """
    threads = len(taken)
    for offset in range(threads):
        owner = (thread + offset) % threads
        first, stop = _share_of(owner, threads, chunks)
        begun = _count_up(address_of(taken, owner))
        if begun < stop - first:
            return stop - 1 - begun if backwards else first + begun
    return -1


@helper
def _share_of(part: int, parts: int, count: int) -> tuple[int, int]:
    """Where one of nearly equal parts starts and stops: a chunk among the blocks, or a thread's run of chunks."""
    return part * count // parts, (part + 1) * count // parts


@helper
def _begin_sums(last: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(sums)):
        for unit in range(sums.shape[1]):
            sums[row, unit] = last[unit, 0] if row == len(sums) - 1 else 0.0


@summing_helper
def _centre(
    last: np.ndarray, roots: np.ndarray, bounds: np.ndarray, block: int, centred: np.ndarray, sums: np.ndarray
) -> None:
    width, real = sums.shape[1], last.dtype.type
    for label in range(len(bounds) - 1):
        start, stop = class_rows(bounds, block, label)
        if start < stop:
            for unit in range(width):
                shift, total = real(sums[-1, unit]), real(0)
                for row in range(start, stop):
                    value = (last[unit, row] - shift) * roots[row]
                    centred[unit, row] = value
                    total += value * roots[row]
                sums[width + label, unit] += total


@summing_helper
def _share_sums(shares: np.ndarray, centred: np.ndarray, rows: int, sums: np.ndarray) -> None:
    """Move to the other classes their shares of the first one's sums."""
    width = sums.shape[1]
    for other in range(len(shares)):
        for unit in range(width):
            total = centred.dtype.type(0)
            for row in range(rows):
                total += centred[unit, row] * shares[other, row]
            sums[width + 1 + other, unit] += total
            sums[width, unit] -= total


@helper
def _share_errors(shares: np.ndarray, roots: np.ndarray, aims: np.ndarray, rows: int, errors: np.ndarray) -> None:
    """Move each row's aim from the first class's towards the others', by its shares of them."""
    for other in range(len(shares)):
        for output in range(aims.shape[1]):
            step = aims[1 + other, output] - aims[0, output]
            for row in range(rows):
                errors[output, row] -= step * shares[other, row] * roots[row]


@kernel
def sum_moments(
    weights: np.ndarray,
    widths: np.ndarray,
    gain: float,
    inputs: np.ndarray,
    roots: np.ndarray,
    bounds: np.ndarray,
    shares: np.ndarray,
    kept: np.ndarray,
    work: np.ndarray,
    centred: np.ndarray,
    sums: np.ndarray,
    taken: np.ndarray,
    thread: int,
) -> None:
    """sums[chunk] gets K rows of second moments, C rows of class sums and, last, the shift taken off h before.

    The shift is the first row's h. Without one, the moments of a saturated unit would lose all their digits.
    """
    weights, widths, inputs, roots, bounds = borrowed((weights, widths, inputs, roots, bounds))
    shares, kept, work, centred, sums = borrowed((shares, kept, work, centred, sums))
    width, top = widths[-1], len(widths) - 2
    forward(weights, widths, gain, inputs[0], work[3], intp(ROW_MULTIPLE))
    for _ in range(len(sums)):
        chunk = _take_chunk(taken, thread, len(sums), np.bool_(False))
        if chunk < 0:
            break
        _begin_sums(layer_rows(work[3], widths, top), sums[chunk])
        for block in range(*_share_of(chunk, len(sums), len(inputs))):
            rows = rows_in(bounds, block)
            units = kept[block] if block < len(kept) else work[0]
            forward(weights, widths, gain, inputs[block], units, rows)
            _centre(layer_rows(units, widths, top), roots[block], bounds, block, centred, sums[chunk])
            _share_sums(shares[block], centred, rows, sums[chunk])
            add_dots(centred, centred, sums[chunk][:width], rows, np.bool_(True), (units, units))
        if inputs.itemsize == 4:
            for unit in range(width):
                sums[chunk, unit, unit] *= 1 + _FLOAT32_MARGIN


@kernel
def sum_gradient(
    weights: np.ndarray,
    widths: np.ndarray,
    gain: float,
    inputs: np.ndarray,
    roots: np.ndarray,
    bounds: np.ndarray,
    shares: np.ndarray,
    kept: np.ndarray,
    work: np.ndarray,
    readout: np.ndarray,
    aims: np.ndarray,
    back: np.ndarray,
    sums: np.ndarray,
    taken: np.ndarray,
    thread: int,
) -> None:
    """sums[chunk] gets that chunk's share of the gradient. `sum_moments` must have run on the same weights."""
    weights, widths, inputs, roots, bounds = borrowed((weights, widths, inputs, roots, bounds))
    shares, kept, work, readout, aims, back, sums = borrowed((shares, kept, work, readout, aims, back, sums))
    top = len(widths) - 2
    deltas, errors = work[1], work[2]
    for _ in range(len(sums)):
        # Last chunk first: the cache still holds it, and will hold the first for the next `sum_moments`.
        chunk = _take_chunk(taken, thread, len(sums), np.bool_(True))
        if chunk < 0:
            break
        for weight in range(sums.shape[1]):
            sums[chunk, weight] = 0.0
        for block in range(*_share_of(chunk, len(sums), len(inputs))):
            rows = rows_in(bounds, block)
            units = kept[block] if block < len(kept) else work[0]
            if block >= len(kept):
                forward(weights, widths, gain, inputs[block], units, rows)
            output_errors(readout, aims, layer_rows(units, widths, top), roots[block], bounds, block, errors)
            _share_errors(shares[block], roots[block], aims, rows, errors)
            backward(weights, widths, gain, units, errors, back, deltas, rows)
            for layer in range(top + 1):
                source = layer_rows(units, widths, layer - 1) if layer else inputs[block]
                out = layer_matrix(sums[chunk], widths, layer)
                add_dots(layer_rows(deltas, widths, layer), source, out, rows, np.bool_(False), (source, units))


@kernel
def profiled_criterion(
    weights: np.ndarray,
    widths: np.ndarray,
    gain: float,
    inputs: np.ndarray,
    roots: np.ndarray,
    bounds: np.ndarray,
    shares: np.ndarray,
    kept: np.ndarray,
    work: np.ndarray,
    centred: np.ndarray,
    moment_sums: np.ndarray,
    priors: np.ndarray,
    scores: np.ndarray,
    criterion: int,
    ridge: float,
    gradient: np.ndarray,
) -> float:
    """log J with V eliminated, and its gradient, in one call: for a table of one chunk, calls are most of the cost."""
    taken, thread = np.empty(1, intp), intp(0)
    taken[0] = 0
    sum_moments(weights, widths, gain, inputs, roots, bounds, shares, kept, work, centred, moment_sums, taken, thread)
    value, readout, aims, back = eliminated(
        merge_moments(moment_sums, priors), scores, priors, criterion, ridge, weights
    )
    sums, taken[0] = gradient.reshape(1, len(gradient)), 0
    sum_gradient(
        weights, widths, gain, inputs, roots, bounds, shares, kept, work, readout, aims, back, sums, taken, thread
    )
    return value
