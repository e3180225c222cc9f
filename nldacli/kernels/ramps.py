"""The greedy search for products of ramps, on histograms of the rows' slopes.

A row's `slopes` are one vector: the curvature of its loss, then its residuals. A new term is a gate times a ramp. Its
gain is the score statistic Σ (feature · residuals)² / (feature² · curvature + penalty), with the gate's mean taken out.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import float32, intp, uintp, void
from numba.extending import intrinsic

from nldacli.kernels.compiling import helper, kernel

LANES = 8
BINS = 256
_COARSE_BINS = 32  # enough to choose the input; the ramp is then placed on all the bins
_FEWEST_ROWS = 8
_SMOOTHNESS_BONUS = 1.03  # on the gain, for each doubling of a ramp's length


@intrinsic
def _add_row(_: Any, target: Any, target_row: Any, source: Any, source_row: Any, factor: Any) -> Any:
    """target[target_row] += factor · source[source_row], as one vector. Numba does not vectorise so short a loop."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector, index = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)
        into, taken = (
            builder.gep(
                builder.bitcast(
                    context.make_array(signature.args[i])(context, builder, arguments[i]).data, vector.as_pointer()
                ),
                [arguments[i + 1]],
            )
            for i in (0, 2)
        )
        factors = builder.insert_element(vector(None), arguments[4], index(0))
        factors = builder.shuffle_vector(factors, factors, ir.VectorType(index, LANES)(None))
        product = builder.fmul(factors, builder.load(taken, align=4, typ=vector))
        builder.store(builder.fadd(builder.load(into, align=4, typ=vector), product), into, align=4)

    return void(target, intp, source, intp, float32), emit


@helper
def _gather(gate: np.ndarray, slopes: np.ndarray, outputs: int, rows: np.ndarray, gated: np.ndarray) -> int:
    """List the training rows inside the gate, and their slopes less the gate's mean. The last row gets their sum."""
    count, total = intp(0), len(gated) - 1
    for lane in range(LANES):
        gated[total, lane] = 0
    for row in range(len(gate)):
        rows[count] = row
        count += 1 if gate[row] * slopes[row, 0] > 0 else 0
    for place in range(count):
        for lane in range(LANES):
            gated[place, lane] = 0
        _add_row(gated, place, slopes, rows[place], gate[rows[place]])
        _add_row(gated, total, gated, place, float32(1))
    for lane in range(1, outputs + 1):
        mean = gated[total, lane] / (gated[total, 0] + float32(1e-20))
        for place in range(count):
            gated[place, lane] -= mean * gated[place, 0]
    return count


@helper
def _cumulate(
    bins: np.ndarray, knots: int, size: int, rows: np.ndarray, count: int, gated: np.ndarray, sums: np.ndarray
) -> None:
    """sums[b] gets the slopes of all rows up to bin b, of at most `size` bins."""
    for place in range(min(size, knots)):
        for lane in range(LANES):
            sums[place, lane] = 0
    scale = min(BINS * size // knots, BINS)
    for place in range(count):
        _add_row(sums, (bins[rows[uintp(place)]] * scale) >> 8, gated, place, float32(1))
    for place in range(1, min(size, knots)):
        _add_row(sums, place, sums, place - 1, float32(1))


@helper
def _step_gain(sums: np.ndarray, bins: int, outputs: int, total: float, penalty: float) -> float:
    """The best gain of a sharp step."""
    best, inverse = 0.0, 1 / total
    for place in range(bins - 1):
        square, below = 0.0, sums[place, 0]
        for lane in range(1, outputs + 1):
            square += sums[place, lane] * sums[place, lane]
        spread = abs(below * (1 - below * inverse)) + penalty
        if square > best * spread:
            best = square / spread
    return best


@helper
def _best_ramp(sums: np.ndarray, knots: int, outputs: int, penalty: float, twice: np.ndarray) -> tuple[int, int]:
    """The first and last knot of the best ramp whose length in bins is a power of two.

    A ramp is the mean of the steps along it, so its sums are differences of `twice`: the cumulated sums, cumulated.
    """
    for lane in range(LANES + 1):
        twice[0, lane] = 0.0
    for place in range(knots):
        for lane in range(outputs + 1):
            twice[place + 1, lane] = twice[place, lane] + sums[place, lane]
        twice[place + 1, LANES] = twice[place, LANES] + place * sums[place, 0]
    total, best, first, last, length, bonus = sums[knots - 1, 0], -1.0, 0, 1, 1, 1.0
    while length < knots:
        for start in range(0, knots - length, max(1, length // 4)):
            stop, square = start + length, 0.0
            for lane in range(1, outputs + 1):
                along = twice[stop, lane] - twice[start, lane]
                square += along * along
            below = twice[stop, 0] - twice[start, 0]
            # The curvature's sum with the square of the falling ramp. Like the others, it is times length².
            squares = (2 * stop - 1) * below - 2 * (twice[stop, LANES] - twice[start, LANES])
            gain = bonus * square / (abs(squares - below * below / total) + penalty * length * length)
            if gain > best:
                best, first, last = gain, start, stop
        length, bonus = 2 * length, bonus * _SMOOTHNESS_BONUS
    return first, last


@kernel
def grow_terms(
    columns: np.ndarray,
    bins: np.ndarray,
    knots: np.ndarray,
    knot_counts: np.ndarray,
    slopes: np.ndarray,
    outputs: int,
    searched: np.ndarray,
    penalty: float,
    most_factors: int,
    features: np.ndarray,
    terms: np.ndarray,
    centres: np.ndarray,
    curvatures: np.ndarray,
) -> None:
    """Fill the last four arguments with new terms, best first. A term is its gate, column, first knot and last knot.

    Gate 0 is 1. Term t splits its gate into gate 2t + 1, which is that times the ramp, and gate 2t + 2, the rest. A
    gate is split once, on one of its `searched` columns.
    """
    size, count = len(slopes), 2 * len(terms) + 1
    gates, gated = np.empty((count, size), np.float32), np.empty((size + 1, LANES), np.float32)
    sums, twice = np.empty((BINS, LANES), np.float32), np.empty((BINS + 1, LANES + 1))
    rows, gains, found = np.empty(size + 1, np.uint32), np.empty((count, 1)), np.empty((count, 4), np.int64)
    for row in range(size):
        gates[0, row] = 1
    found[0, 3] = 0  # a gate's best column, its two knots, and how many factors the gate has
    for term in range(len(terms)):
        for gate in range(max(0, 2 * term - 1), 2 * term + 1):
            gains[gate, 0] = 0.0
            inside = _gather(gates[gate], slopes, outputs, rows, gated) if found[gate, 3] < most_factors else 0
            for column in range(len(bins) if inside >= _FEWEST_ROWS else 0):
                if searched[gate, column]:
                    _cumulate(bins[column], knot_counts[column], intp(_COARSE_BINS), rows, inside, gated, sums)
                    gain = _step_gain(sums, min(knot_counts[column], _COARSE_BINS), outputs, gated[size, 0], penalty)
                    if gain > gains[gate, 0]:
                        gains[gate, 0], found[gate, 0] = gain, column
            if gains[gate, 0] > 0:
                column = found[gate, 0]
                _cumulate(bins[column], knot_counts[column], intp(BINS), rows, inside, gated, sums)
                found[gate, 1], found[gate, 2] = _best_ramp(sums, knot_counts[column], outputs, penalty, twice)
        best = 0
        for gate in range(2 * term + 1):
            best = gate if gains[gate, 0] > gains[best, 0] else best
        if not gains[best, 0] > 0:
            return
        column, first, last = found[best, 0], found[best, 1], found[best, 2]
        terms[term, 0], terms[term, 1], terms[term, 2], terms[term, 3] = best, column, first, last
        gains[best, 0] = 0.0
        found[2 * term + 1, 3] = found[2 * term + 2, 3] = found[best, 3] + 1
        start, rise = knots[column, first], 1 / (knots[column, last] - knots[column, first])
        along, whole, own = 0.0, 1e-300, 0.0
        for row in range(size):
            outer = gates[best, row]
            inner = float32(outer * min(max((columns[column, row] - start) * rise, 0.0), 1.0))
            gates[2 * term + 1, row], gates[2 * term + 2, row] = inner, outer - inner
            along += slopes[row, 0] * outer * inner
            whole += slopes[row, 0] * outer * outer
            own += slopes[row, 0] * inner * inner
        centres[term], curvatures[term] = along / whole, max(own - along * along / whole, 0.0)
        for row in range(size):
            features[term, row] = gates[2 * term + 1, row] - float32(centres[term]) * gates[best, row]
