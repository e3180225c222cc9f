"""The inner loops of Mixtures. The columns of input j are bounds[j] to bounds[j + 1], and `sums` are the rows' own."""

import numpy as np

from nldacli.kernels.activation import activate
from nldacli.kernels.compiling import helper, kernel, summing_helper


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


@summing_helper
def _read(units: np.ndarray, readout: np.ndarray, outputs: np.ndarray, first: int) -> None:
    for step in range(len(units)):
        for output in range(len(readout)):
            total = np.float32(0)
            for unit in range(units.shape[1]):
                total += units[step, unit] * readout[output, unit]
            outputs[output, first + step] = total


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
def mixed_units(problem: tuple, gain: float, readout: np.ndarray, outputs: np.ndarray) -> None:
    _, weights, _, bounds, pairs, steps, _ = problem
    width, count = weights.shape[1], steps.shape[1]
    running, signs, units = np.empty(width), np.empty(len(bounds)), np.empty((count, width), np.float32)
    flat = units.reshape(1, count * width)
    for pair in range(len(pairs)):
        _walk(problem, pair, running, signs, units)
        activate(flat, len(flat), count * width, gain)
        _read(units, readout, outputs, pair * count)
