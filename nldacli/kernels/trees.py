"""Growing an oblivious tree on binned inputs. All nodes of one level of such a tree make the same split.

`bins` is (columns, rows). `slopes` is (2, outputs, rows): the weighted gradients of the rows' losses, then their
curvatures. Bit k of a row's leaf says whether it lies above the split of level k.

In a histogram, a gradient and a curvature are rounded and packed into the halves of one integer. A row then costs one
addition, and one histogram less another is exact.
"""

import numpy as np
from numba import float32, int32, int64, intp, uint8, uint32, uintp

from nldacli.kernels.compiling import helper, kernel, shared_helper, summing_helper

COARSE_BINS = 32
_FULL_SCALE = 2.0**30  # of a sum over all rows
# The n nodes of a level start at place n, and a node's parent lacks its highest bit. That of the root is 0.
_PARENTS = np.array([0, 0, *(size // 2 + node % (size // 2) for size in 2 ** np.arange(1, 9) for node in range(size))])


@summing_helper
def _pack(slopes: np.ndarray, contrast: np.ndarray, packed: np.ndarray) -> tuple[float, float]:
    """Each row's gradient and curvature in the direction of `contrast`. Returns the units of the two."""
    along = np.empty((2, len(packed)), np.float32)
    for row in range(len(packed)):
        along[0, row] = along[1, row] = 0
    for output in range(len(contrast)):
        share = contrast[output]
        for row in range(len(packed)):
            along[0, row] += share * slopes[0, output, row]
            along[1, row] += share * share * slopes[1, output, row]
    gradients = curvatures = float32(1e-20)
    for row in range(len(packed)):
        gradients += abs(along[0, row])
        curvatures += along[1, row]
    per_gradient, per_curvature = float32(_FULL_SCALE / gradients), float32(_FULL_SCALE / curvatures)
    for row in range(len(packed)):
        packed[row] = (int64(int32(along[0, row] * per_gradient)) << 32) + int32(along[1, row] * per_curvature)
    return gradients / _FULL_SCALE, curvatures / _FULL_SCALE


@helper
def _gain(packed: int, penalty: float) -> float:
    gradient = float32(int32(packed >> 32))
    return gradient * gradient / (float32(int32(packed)) + penalty)


@shared_helper
def _sum_gains(sums: np.ndarray, half: int, leaves: int, coarse: int, penalty: float, gains: np.ndarray) -> None:
    """gains[b] for a split after bin b. `sums` has the histograms of the leaves from `half` on. Before them are their
    parents' cumulated ones, which become those of their siblings."""
    for leaf in range(half, leaves):
        running = 0
        for cell in range(uintp(leaf * COARSE_BINS), uintp(leaf * COARSE_BINS + coarse)):
            running += sums[cell]
            sums[cell] = running
    for cell in range(half * COARSE_BINS):
        sums[cell] -= sums[uintp(cell + half * COARSE_BINS)]
    for place in range(COARSE_BINS):
        gains[place] = 0
    for leaf in range(leaves):
        total = sums[leaf * COARSE_BINS + coarse - 1]
        if total != 0:
            for place in range(COARSE_BINS):
                below = sums[leaf * COARSE_BINS + place]
                gains[place] += _gain(below, penalty) + _gain(total - below, penalty)


@kernel
def choose_splits(
    bins: np.ndarray, slopes: np.ndarray, draw: tuple, penalty: float, splits: np.ndarray, gains: np.ndarray
) -> np.ndarray:
    """Each level's best split, as its column and the first bin above it. Returns the rows' leaves.

    `draw` is a mask of the rows to choose on, a direction among the outputs, and the searches. A search is a column,
    its last bin, and a shift and an offset that make its bins coarse. The best coarse split is then moved to the best
    place within half a coarse bin of it. `gains` adds up what each column has gained.
    """
    is_drawn, contrast, searches = draw
    size, width = bins.shape[1], COARSE_BINS << (len(splits) - 1)
    packed, leaf_of, drawn = np.empty(size, np.int64), np.empty(size, np.uint8), np.empty(size + 1, np.uint32)
    rows, cells, amounts = np.empty(size + 1, np.uint32), np.empty(size, np.uint32), np.empty(size, np.int64)
    histograms, step_gains = np.empty((len(searches), width), np.int64), np.empty(COARSE_BINS, np.float32)
    fine = np.empty(width, np.int64)
    gradient_unit, curvature_unit = _pack(slopes, contrast, packed)
    ridge, count, flips = float32(penalty / curvature_unit + 1), 0, 0
    for row in range(size):
        leaf_of[row], drawn[uintp(count)] = 0, row
        count += is_drawn[row]
    for level in range(len(splits)):
        # Only the rows on the smaller side of the last split are summed. `flips` gives that side the higher numbers.
        half, inside = (1 << level) // 2, 0
        for place in range(count):
            rows[uintp(inside)] = drawn[place]
            inside += (leaf_of[drawn[place]] ^ flips) >= half
        for place in range(inside):
            cells[place], amounts[place] = (leaf_of[rows[place]] ^ flips) * COARSE_BINS, packed[rows[place]]
        best, unsplit, chosen, first = float32(-1), float32(0), 0, 0
        for search in range(len(searches)):
            sums, values = histograms[search], bins[searches[search, 0]]
            shift, offset = searches[search, 2], searches[search, 3]
            coarse = 1 + ((searches[search, 1] + offset) >> shift)
            for cell in range(uintp(half * COARSE_BINS), uintp(COARSE_BINS << level)):
                sums[cell] = 0
            for place in range(inside):
                sums[uintp(cells[place] + ((values[rows[place]] + offset) >> shift))] += amounts[place]
            _sum_gains(sums, half, 1 << level, coarse, ridge, step_gains)
            for place in range(coarse - 1):
                if step_gains[place] > best:
                    best, unsplit = step_gains[place], step_gains[coarse - 1]
                    chosen, first = search, ((place + 1) << shift) - offset
        column, reach = searches[chosen, 0], (1 << searches[chosen, 2]) // 2
        values = bins[column]
        if reach:
            lowest, highest = max(first - reach - 1, 0), min(first + reach, searches[chosen, 1])
            for cell in range(COARSE_BINS << level):
                fine[cell] = 0
            for row in drawn[:count]:
                fine[uintp(leaf_of[row] * COARSE_BINS + min(max(values[row], lowest), highest) - lowest)] += packed[row]
            _sum_gains(fine, intp(0), 1 << level, 1 + highest - lowest, ridge, step_gains)
            for place in range(highest - lowest):
                if step_gains[place] > best:
                    best, first = step_gains[place], lowest + place + 1
        splits[level, 0], splits[level, 1] = column, first
        if best > unsplit:
            gains[column] += (best - unsplit) * gradient_unit * gradient_unit / curvature_unit
        above = int32(0)
        for row in range(size):
            is_above = values[row] >= uint8(first)
            leaf_of[row] |= uint8(1 << level) if is_above else uint8(0)
            above += is_above
        flips |= (2 * above > size) << level
    return leaf_of


@kernel
def fit_leaves(
    leaf_of: np.ndarray, slopes: np.ndarray, penalty: float, rate: float, leaves: np.ndarray, outputs: np.ndarray
) -> None:
    """`leaves` (leaves, outputs) gets `rate` times Newton's steps. The outputs take them, and the gradients follow.

    The penalty pulls each node towards its parent, so a leaf of few rows says what a shallower tree would. A step keeps
    8 significant bits, which makes a model's file several times smaller.
    """
    width = len(leaves)
    gradients, curvatures = np.empty(2 * width, np.float32), np.empty(2 * width, np.float32)
    steps = np.empty(2 * width, np.float32)
    for output in range(len(outputs)):
        for node in range(2 * width):
            gradients[node] = curvatures[node] = steps[node] = 0
        for row in range(len(leaf_of)):
            gradients[uintp(width + leaf_of[row])] += slopes[0, output, row]
            curvatures[uintp(width + leaf_of[row])] += slopes[1, output, row]
        for node in range(2 * width - 1, 1, -1):
            gradients[_PARENTS[node]] += gradients[node]
            curvatures[_PARENTS[node]] += curvatures[node]
        for node in range(1, 2 * width):
            steps[node] = (penalty * steps[_PARENTS[node]] - gradients[node]) / (curvatures[node] + penalty)
        for leaf in range(width):
            bits = np.float32(rate * steps[width + leaf]).view(np.uint32)
            leaves[leaf, output] = steps[leaf] = np.uint32(bits & uint32(0xFFFF0000)).view(np.float32)
        for row in range(len(leaf_of)):
            step = steps[leaf_of[row]]
            outputs[output, row] += step
            slopes[0, output, row] += step * slopes[1, output, row]
