"""The inner loops of Mixtures. Arrays have the lanes innermost, and outputs are (outputs, paths, steps, lanes).

`paths` is (starts, steps, bounds, cumulative), where the columns of input j are bounds[j] to bounds[j + 1]. `values`
is (columns, rows), and its last rows are the donors.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import carray, intp, types, uintp
from numba.extending import intrinsic

from nldacli.kernels.activation import activate
from nldacli.kernels.compiling import borrowed, helper, kernel
from nldacli.kernels.layers import BLOCK, address_of, forward, layer_rows
from nldacli.kernels.products import multiply

SPAN = 16  # outputs of a tree that are added at once


@helper
def _begin(source: np.ndarray, start: int, is_shared: bool, lanes: int, target: np.ndarray) -> None:
    """Each lane gets the column `start` of the source, or else its own."""
    for feature in range(len(source)):
        if is_shared:
            shared = source[feature, start]
            for lane in range(lanes):
                target[feature, lane] = shared
        else:
            for lane in range(lanes):
                target[feature, lane] = source[feature, lane]


@helper
def _take_step(paths: tuple, path: int, step: int, inputs: tuple, running: np.ndarray, scratch: tuple) -> None:
    """Move the `running` sums, (units, lanes). `sums` are those of the rows themselves, (units, rows)."""
    (starts, steps, bounds), cumulative = borrowed(paths[:3]), paths[3]
    values, weights, sums = borrowed(inputs)
    changes, signs = borrowed(scratch)
    lanes, start, taken = running.shape[1], starts[path], steps[path, step]
    first_donor = uintp(values.shape[1] - lanes)
    if step == 0:
        for other in range(len(signs)):
            signs[other] = 1.0
    if step == 0 or not cumulative:
        _begin(sums, start, cumulative, lanes, running)
    for column in range(bounds[taken], bounds[taken + 1]):
        sign, shared, moves = signs[taken], values[column, start], False
        for lane in range(lanes):
            own = shared if cumulative else values[column, lane]
            changes[lane] = sign * (values[column, first_donor + uintp(lane)] - own)
            moves |= changes[lane] != 0
        for unit in range(len(running) if moves else 0):
            weight = weights[unit, column]
            for lane in range(lanes):
                running[unit, lane] += weight * changes[lane]
    signs[taken] = -signs[taken]


@helper
def _add(source: np.ndarray, outputs: np.ndarray, path: int, step: int) -> None:
    for output in range(len(outputs)):
        for lane in range(outputs.shape[3]):
            outputs[output, path, step, lane] += source[output, lane]


@kernel
def mixed_sums(paths: tuple, inputs: tuple, outputs: np.ndarray) -> None:
    units, count, steps, lanes = outputs.shape
    running, scratch = np.empty((units, lanes)), (np.empty(lanes), np.empty(len(paths[2])))
    for path in range(count):
        for step in range(steps):
            _take_step(paths, path, step, inputs, running, scratch)
            _add(running, outputs, path, step)


@kernel
def mixed_networks(paths: tuple, inputs: tuple, networks: tuple, outputs: np.ndarray) -> None:
    """One network at a time, so that its units stay in the cache. Its first layer's sums are in double precision."""
    values, weights, sums = borrowed(inputs)
    gain, exponential, widths, later, readouts, units, hidden, read = networks
    _, count, steps, lanes = outputs.shape
    width = widths[0]
    running, scratch = np.empty((width, lanes)), (np.empty(lanes), np.empty(len(paths[2])))
    for path in range(count):
        for network in range(len(readouts)):
            own = (
                values,
                weights[network * width : (network + 1) * width],
                sums[network * width : (network + 1) * width],
            )
            for step in range(steps):
                _take_step(paths, path, step, own, running, scratch)
                for unit in range(width):
                    for lane in range(lanes):
                        units[unit, lane] = running[unit, lane]
                activate(units, width, lanes, gain)
                if exponential:  # of the logistic function s of a, exp(a) is s / (1 − s)
                    for unit in range(width):
                        for lane in range(lanes):
                            units[unit, lane] /= np.float32(1) - units[unit, lane]
                last = units
                if len(widths) > 1:
                    forward(later[network], widths, gain, units, hidden, lanes)
                    last = layer_rows(hidden, widths, len(widths) - 2)
                multiply(readouts[network], last, read, lanes)
                _add(read, outputs, path, step)


@kernel
def mixed_products(paths: tuple, products: tuple, outputs: np.ndarray) -> None:
    """A step changes only the terms that have its input, each by its entry's change times its partners' entries.

    `slopes` has a block of (outputs, entries) for each input in turn.
    """
    starts, steps, bounds, cumulative = paths
    entries, partners, slopes, sums = products
    width, count, length, lanes = outputs.shape
    state, running = np.empty((len(entries), lanes), np.float32), np.empty((width, lanes))
    changes = np.zeros(((bounds[1:] - bounds[:-1]).max() + 1, BLOCK), np.float32)
    read, new = np.empty((width, BLOCK), np.float32), np.empty(lanes, np.float32)
    is_taken, first_donor = np.empty(len(bounds), np.bool_), uintp(entries.shape[1] - lanes)
    for path in range(count):
        _begin(entries, starts[path], cumulative, lanes, state)
        is_taken[:] = False
        for step in range(length):
            taken = steps[path, step]
            first, last = bounds[taken], bounds[taken + 1]
            if step == 0 or not cumulative:
                _begin(sums, starts[path], cumulative, lanes, running)
            for entry in range(uintp(first), uintp(last)):
                change, shared = uintp(entry - uintp(first)), entries[entry, starts[path]]
                for lane in range(lanes):
                    new[lane] = shared if is_taken[taken] else entries[entry, first_donor + uintp(lane)]
                    changes[change, lane] = new[lane] - state[entry, lane]
                for factor in range(len(partners)):
                    partner = partners[factor, entry]
                    for lane in range(lanes if partner < len(entries) - 1 else 0):
                        changes[change, lane] *= state[partner, lane]
                for lane in range(lanes if cumulative else 0):
                    state[entry, lane] = new[lane]
            is_taken[taken] ^= cumulative
            if last > first:
                multiply(carray(address_of(slopes, first * width), (width, intp(last - first))), changes, read, lanes)
                for output in range(width):
                    for lane in range(lanes):
                        running[output, lane] += read[output, lane]
            _add(running, outputs, path, step)


@intrinsic
def _add_difference(_: Any, totals: Any, place: Any, values: Any, new: Any, old: Any) -> Any:
    """totals[place:] += values[new:] − values[old:] for SPAN numbers, as one vector. So short a loop would not be."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def pointer(array: int, index: int) -> Any:
            data = context.make_array(signature.args[array])(context, builder, arguments[array]).data
            vector = ir.VectorType(ir.FloatType(), SPAN)
            return builder.bitcast(builder.gep(data, [arguments[index]]), vector.as_pointer())

        total, plus, minus = (builder.load(pointer(*where), align=4) for where in ((0, 1), (2, 3), (2, 4)))
        builder.store(builder.fadd(total, builder.fsub(plus, minus)), pointer(0, 1), align=4)

    return types.void(totals, types.intp, values, types.intp, types.intp), emit


@intrinsic
def _prefetch(_: Any, values: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        byte, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        address = builder.gep(context.make_array(values)(context, builder, arguments[0]).data, [arguments[1]])
        function = builder.module.declare_intrinsic(
            "llvm.prefetch", [byte], ir.FunctionType(ir.VoidType(), [byte, word, word, word])
        )
        builder.call(function, [builder.bitcast(address, byte), word(0), word(3), word(1)])

    return types.void(values, types.intp), emit


@kernel
def mixed_trees(paths: tuple, trees: tuple, outputs: np.ndarray) -> None:
    """A tree's mask has the bits of its leaf's number that are the donor's. A step flips those of its input.

    `leaves` is (trees, leaves, outputs), flat, and then SPAN zeros. What is read past a leaf's outputs is not used.
    """
    starts, steps, bounds, cumulative = paths
    numbers, leaves, tree_of, bits = trees
    (width, count, length, lanes), size, zeros = outputs.shape, len(numbers), len(leaves) - SPAN
    masks, totals = np.empty(size, np.uint8), np.empty(lanes * SPAN, np.float32)
    first_donor, stride, origins = uintp(numbers.shape[1] - lanes), uintp(not cumulative), np.empty_like(totals)
    for path in range(count):
        start = uintp(starts[path])
        for first in range(0, width, SPAN):
            masks[:], origins[:] = 0, 0
            for tree in range(size):
                for lane in range(1 if cumulative else lanes):
                    leaf = tree * (zeros // size) + first + width * numbers[tree, start + uintp(lane)]
                    _add_difference(origins, lane * SPAN, leaves, leaf, zeros)
            for lane in range(lanes * SPAN):
                totals[lane] = origins[lane % SPAN if cumulative else lane]
            for step in range(length):
                for entry in range(bounds[steps[path, step]], bounds[steps[path, step] + 1]):
                    tree = tree_of[entry]
                    before, after, place = masks[tree], masks[tree] ^ bits[entry], tree * (zeros // size) + first
                    masks[tree] = after if cumulative else before
                    ahead = tree_of[min(entry + 1, len(tree_of) - 1)] * (zeros // size) + first
                    for leaf in range(0, zeros // size, max(width, SPAN)):  # the trees do not fit in the cache
                        _prefetch(leaves, ahead + leaf)
                    for lane in range(lanes):
                        own = numbers[uintp(tree), start + stride * uintp(lane)]
                        differing = own ^ numbers[uintp(tree), first_donor + uintp(lane)]
                        new, old = intp(own ^ (differing & after)), intp(own ^ (differing & before))
                        _add_difference(totals, lane * SPAN, leaves, place + width * new, place + width * old)
                for output in range(min(SPAN, width - first)):
                    for lane in range(lanes):
                        outputs[first + output, path, step, lane] = totals[lane * SPAN + output]
                for lane in range(0 if cumulative else lanes * SPAN):
                    totals[lane] = origins[lane]
