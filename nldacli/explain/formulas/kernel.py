"""The inner loops of Mixtures. The columns of input j are bounds[j] to bounds[j + 1], and `sums` are the rows' own."""

import numpy as np
from numba import intp, uintp

from nldacli.kernels.activation import activate
from nldacli.kernels.compiling import borrowed, helper, kernel, summing_helper
from nldacli.kernels.layers import BLOCK, forward, layer_rows
from nldacli.kernels.products import multiply


@helper
def _walk(problem: tuple, pair: int, running: np.ndarray, signs: np.ndarray, results: np.ndarray) -> None:
    """Write the sums after each step of one pair into `results`, (steps, units)."""
    values, weights, sums, bounds, pairs, steps, cumulative = problem
    start, donor = pairs[pair, 0], pairs[pair, 1]
    for taken in range(len(signs)):
        signs[taken] = 1.0
    for step in range(steps.shape[1]):
        if step == 0 or not cumulative:
            for unit in range(len(running)):
                running[unit] = sums[start, unit]
        taken = steps[pair, step]
        for column in range(bounds[taken], bounds[taken + 1]):
            change = signs[taken] * (values[donor, column] - values[start, column])
            if change != 0:
                for unit in range(len(running)):
                    running[unit] += change * weights[column, unit]
        signs[taken] = -signs[taken]
        for unit in range(len(running)):
            results[step, unit] = running[unit]


@kernel
def mixed_sums(problem: tuple, outputs: np.ndarray) -> None:
    _, weights, _, bounds, pairs, steps, _ = problem
    width, count = weights.shape[1], steps.shape[1]
    running, signs, sums = np.empty(width), np.empty(len(bounds)), np.empty((count, width))
    for pair in range(len(pairs)):
        _walk(problem, pair, running, signs, sums)
        for unit in range(width):
            for step in range(count):
                outputs[unit, pair * count + step] = sums[step, unit]


@kernel
def _finish_block(networks: tuple, units: np.ndarray, rows: int, outputs: np.ndarray, first: int) -> None:
    """From the first layers' sums, (units, BLOCK), through each network's later layers and readout."""
    gain, exponential, widths, later, readouts, hidden, read = networks
    activate(units, len(units), rows, gain)
    if exponential:  # of the logistic function s of a, exp(a) is s / (1 − s)
        for unit in range(len(units)):
            for row in range(rows):
                units[unit, row] /= np.float32(1) - units[unit, row]
    for network in range(len(readouts)):
        last = units[network * (len(units) // len(readouts)) :]
        if len(widths) > 1:
            forward(later[network], widths, gain, last, hidden, rows)
            last = layer_rows(hidden, widths, len(widths) - 2)
        multiply(readouts[network], last, read, rows)
        for output in range(len(outputs)):
            totals = outputs[output, first : first + rows]
            for row in range(rows):
                totals[row] += read[output, row]


@kernel
def mixed_networks(problem: tuple, networks: tuple, outputs: np.ndarray) -> None:
    """A walk has the units innermost, and the layers have the mixtures innermost, so the sums are transposed."""
    _, weights, _, bounds, pairs, steps, _ = problem
    width, count = weights.shape[1], steps.shape[1]
    running, signs, sums = np.empty(width), np.empty(len(bounds)), np.empty((count, width), np.float32)
    units, rows, done = np.zeros((width, BLOCK), np.float32), intp(0), intp(0)
    for pair in range(len(pairs)):
        _walk(problem, pair, running, signs, sums)
        for step in range(count):
            for unit in range(width):
                units[unit, uintp(rows)] = sums[step, unit]
            rows += 1
            if rows == BLOCK or done + rows == outputs.shape[1]:
                _finish_block(networks, units, rows, outputs, done)
                rows, done = intp(0), done + rows


@summing_helper
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for index in range(len(first)):
        total += first[index] * second[index]
    return total


@helper
def _sum_of_terms(entries: np.ndarray, entry_of: np.ndarray, slopes: np.ndarray, sums: np.ndarray) -> None:
    for term in range(len(entry_of)):
        product = 1.0
        for factor in range(entry_of.shape[1]):
            product *= entries[entry_of[term, factor]]
        for output in range(len(sums)):
            sums[output] += product * slopes[term, output]


@kernel
def mixed_products(problem: tuple, cumulative: bool, scratch: np.ndarray, outputs: np.ndarray) -> None:
    """A step changes only the terms that have its input, each by its entry's change times its partners' entries."""
    entries, partners, entry_of, slopes, entry_slopes, bounds, pairs, steps = borrowed(problem)
    count, classes = steps.shape[1], len(outputs)
    (rows,) = borrowed((scratch,))
    state, changes, running = rows[0], rows[1], np.empty(classes)
    sums, is_summed = np.zeros((len(entries), classes)), np.zeros(len(entries), np.bool_)
    is_taken = np.empty(len(bounds), np.bool_)
    for pair in range(len(pairs)):
        start, donor = pairs[pair, 0], pairs[pair, 1]
        if not is_summed[start]:
            _sum_of_terms(entries[start], entry_of, slopes, sums[start])
            is_summed[start] = True
        for entry in range(len(state)):
            state[entry] = entries[start, entry]
        for output in range(classes):
            running[output] = sums[start, output]
        for taken in range(len(is_taken)):
            is_taken[taken] = False
        for step in range(count):
            taken = steps[pair, step]
            first, last = bounds[taken], bounds[taken + 1]
            new, old, change = (
                entries[start if is_taken[taken] else donor, first:last],
                state[first:last],
                changes[first:last],
            )
            for entry in range(len(change)):
                change[entry] = new[entry] - old[entry]
            for factor in range(len(partners)):
                others = partners[factor, first:last]
                for entry in range(len(change)):
                    change[entry] *= state[others[entry]]
            for output in range(classes):
                total = running[output] + _dot(change, entry_slopes[output, first:last])
                outputs[output, pair * count + step] = total
                if cumulative:
                    running[output] = total
            if cumulative:
                is_taken[taken] = not is_taken[taken]
                for entry in range(len(change)):
                    old[entry] = new[entry]
