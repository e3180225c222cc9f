"""The compiled loops of the thesis's optimisers. `moments` is as in kernels/criteria.py.

The criteria here hold the projection V fixed.

Every form of the information matrix is read from means of products of four signals.
A row's derivative by one weight is a delta times an input, so an entry of the matrix is the mean of
(delta · delta′) · (input · input′). Within a layer both brackets are symmetric, which leaves a quarter of the entries
to compute. The derivatives of all rows by all weights are never formed.

On-line descent makes one update a row, so there is nothing to vectorise across rows.
"""

import math

import numpy as np

from nldacli.kernels.compiling import helper, kernel
from nldacli.kernels.criteria import J1, J2, VARIANCE_FLOOR
from nldacli.kernels.layers import BLOCK, backward, forward, layer_matrix, layer_rows, output_errors, rows_in
from nldacli.kernels.products import add_dots
from nldacli.kernels.small import cholesky, log_determinant, product, scaled, solve, trace, transposed

# BLAS packs its operands for the cache, which pays once both are this tall.
BLAS_HEIGHT = 400


@kernel
def projected_scatter(
    moments: np.ndarray, priors: np.ndarray, vectors: np.ndarray, ridge: float
) -> tuple[np.ndarray, np.ndarray]:
    """T = Vᵀ(S_T + ridge·Id)V and B = VᵀS_B V."""
    width, outputs = vectors.shape
    spread = product(moments[:width], vectors)
    means = product(moments[width:-1], vectors)
    weighted_means = transposed(means)
    for output in range(outputs):
        for unit in range(width):
            spread[unit, output] += (ridge + VARIANCE_FLOOR) * vectors[unit, output]
        for label in range(len(priors)):
            weighted_means[output, label] *= priors[label]
    return product(transposed(vectors), spread), product(weighted_means, means)


@kernel
def criterion_slopes(
    total: np.ndarray, between: np.ndarray, ratios: np.ndarray, criterion: int
) -> tuple[float, np.ndarray, np.ndarray]:
    """J, P = ∂J/∂T and Q = −∂J/∂B. `ratios` is the diagonal of Λ, which only J2 reads."""
    identity = np.zeros(total.shape)
    for i in range(len(total)):
        identity[i, i] = 1.0
    if criterion == J2:
        size = trace(between)
        by_total = scaled(identity, 1 / size, total)
        for i in range(len(total)):
            by_total[i, i] *= ratios[i]
        value = trace(product(by_total, total))
        return value, by_total, scaled(identity, value / size, total)
    total_factor = cholesky(total, 0.0)
    inverse = solve(total_factor, identity)
    if criterion == J1:
        between_factor = cholesky(between, 0.0)
        value = math.exp(log_determinant(total_factor) - log_determinant(between_factor))
        return value, scaled(inverse, value, total), scaled(solve(between_factor, identity), value, total)
    explained = product(inverse, between)
    value = 1 / trace(explained)
    return value, scaled(product(explained, inverse), value**2, total), scaled(inverse, value**2, total)


@kernel
def backward_terms(
    moments: np.ndarray, vectors: np.ndarray, by_total: np.ndarray, by_between: np.ndarray, like: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`readout`, `aims` and `back` for the row delta 2P(y − ȳ) − 2Q(ȳ_class − ȳ), in the precision of `like`."""
    width = len(vectors)
    pull = product(vectors, by_total)
    aims = product(moments[width:-1], product(vectors, by_between))
    centre = product(moments[-1:], pull)
    for label in range(len(aims)):
        for output in range(aims.shape[1]):
            aims[label, output] += centre[0, output]
    return scaled(transposed(pull), 1.0, like), scaled(aims, 1.0, like), scaled(vectors, 2.0, like)


@kernel
def fisher_vectors(moments: np.ndarray, priors: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
    """The C−1 leading solutions of S_B v = ρ(S_T + ridge·Id)v: unit-length vectors as columns, and their ρ.

    With S_B = RᵀR they are S_T⁻¹Rᵀ times the eigenvectors of R S_T⁻¹Rᵀ, which is only C × C.
    """
    width, classes = moments.shape[1], len(priors)
    root = scaled(moments[width:-1], 1.0, moments)
    for label in range(classes):
        for unit in range(width):
            root[label, unit] *= math.sqrt(priors[label])
    regression = solve(cholesky(moments[:width], ridge + VARIANCE_FLOOR), transposed(root))
    explained = product(root, regression)
    vectors, ratios = np.full((width, classes - 1), np.nan), np.full(classes - 1, np.nan)
    if not math.isfinite(trace(explained)):
        return vectors, ratios
    values, rotation = np.linalg.eigh(explained)
    directions = product(regression, rotation)
    for output in range(classes - 1):
        column = classes - 1 - output
        length = 0.0
        for unit in range(width):
            length += directions[unit, column] ** 2
        for unit in range(width):
            vectors[unit, output] = directions[unit, column] / math.sqrt(length)
        ratios[output] = values[column]
    return vectors, ratios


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
