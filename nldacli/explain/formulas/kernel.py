"""The inner loops of Mixtures. Arrays have the lanes innermost, and outputs are (outputs, paths, steps, lanes).

`paths` is (starts, steps, bounds, cumulative), where the columns of input j are bounds[j] to bounds[j + 1]. `values`
is (columns, rows), and its last rows are the donors.
"""

import numpy as np
from numba import carray, intp, uintp

from nldacli.kernels.activation import activate
from nldacli.kernels.compiling import borrowed, helper, kernel
from nldacli.kernels.layers import BLOCK, address_of, forward, layer_rows
from nldacli.kernels.products import multiply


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


@kernel
def mixed_trees(paths: tuple, trees: tuple, outputs: np.ndarray) -> None:
    """A step flips its input's bits of a leaf's number where the two rows differ in them, and a second flips them back.

    A leaf has its features side by side, so here the outputs are (paths, steps, lanes, features).
    """
    starts, steps, bounds, cumulative = paths
    numbers, leaves, tree_of, bits, sums = trees
    (count, length, lanes, width), size = outputs.shape, len(leaves)
    state, differing, totals = np.empty(size, np.uint8), np.empty(size, np.uint8), np.empty(width)
    moved, old, new = np.empty(size + 1, np.uint32), np.empty(size + 1, np.uint8), np.empty(size + 1, np.uint8)
    for path in range(count):
        for lane in range(lanes):
            start, donor = starts[path] if cumulative else lane, len(numbers) - lanes + lane
            for tree in range(size):
                state[tree], differing[tree] = numbers[start, tree], numbers[start, tree] ^ numbers[donor, tree]
            for step in range(length):
                taken, changes = steps[path, step], uintp(0)
                for output in range(width if step == 0 or not cumulative else 0):
                    totals[output] = sums[start, output]
                # Listing the trees that move first spares a branch that cannot be foreseen.
                for entry in range(uintp(bounds[taken]), uintp(bounds[taken + 1])):
                    tree = tree_of[entry]
                    flipped = differing[tree] & bits[entry]
                    moved[changes], old[changes], new[changes] = tree, state[tree], state[tree] ^ flipped
                    if cumulative:
                        state[tree] ^= flipped
                    changes += uintp(flipped != 0)
                for output in range(width):
                    total = totals[output]
                    for change in range(changes):
                        total += leaves[moved[change], new[change], output] - leaves[moved[change], old[change], output]
                    outputs[path, step, lane, output] = totals[output] = total
