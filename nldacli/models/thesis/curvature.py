"""The matrices that second-order optimisers scale a gradient by.

The Hessian is the exact second derivatives of a network's outputs y, summed block by block. The information matrix is
the second moments of the rows' gradients, E[ZZᵀ], in the forms that the natural gradient uses.
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import lapack

from nldacli.kernels.layers import BLOCK
from nldacli.models.network.batch import Batch, Passes, aligned_zeros
from nldacli.models.network.shape import Shape
from nldacli.models.thesis.kernels import fourth_moments


class Curvature(NamedTuple):
    """Weighted sums over the rows. Y′ is a row's Jacobian, (outputs, weights)."""

    hessian: np.ndarray  # Σ δ·y″ + Y′ᵀ metric Y′
    class_jacobians: np.ndarray  # Σ Y′ over each class: (classes, outputs, weights)
    output_jacobians: np.ndarray  # Σ y_a Y′_b: (outputs, outputs, weights)


def curvature(
    batch: Batch,
    shape: Shape,
    weights: np.ndarray,
    output_layer: np.ndarray,
    metric: np.ndarray,
    delta_of: Callable[[np.ndarray, np.ndarray], np.ndarray],
    *,
    trains_output: bool,
) -> Curvature:
    """`output_layer` is (outputs, units + 1), and its weights follow the hidden ones if it `trains_output`.

    `delta_of(y, labels)` gives the rows' δ. The chain rule makes δ·y″ of two kinds of term: each unit's f″ times the
    outer product of its net input's gradient, and each weight's delta times the gradient of the unit that feeds it.
    """
    layers = [*shape.layers(weights), output_layer]
    starts = np.cumsum([0, *(layer.size for layer in layers)])
    trained = len(layers) - (not trains_output)
    size, outputs, gain = starts[trained], len(output_layer), shape.gain
    hessian, cross = np.zeros((size, size)), np.zeros((size, size))
    class_jacobians, output_jacobians = np.zeros((len(batch.priors), outputs, size)), np.zeros((outputs, outputs, size))
    for block in range(len(batch.inputs)):
        x, labels, shares = batch.block(block)
        rows = len(x)
        sources = [np.column_stack([x, np.ones(rows)])]
        for layer in layers[:-1]:
            sources.append(np.column_stack([shape.activate(sources[-1] @ layer.T), np.ones(rows)]))
        y = sources[-1] @ output_layer.T
        delta = delta_of(y, labels) * shares[:, None]
        offsets = [source[:, :-1] - (1 - gain) for source in sources[1:]]
        slopes = [gain**2 - offset**2 for offset in offsets]

        # by_net[l] is ∂y/∂(net inputs of layer l): (rows, outputs, units).
        by_net = [np.broadcast_to(np.eye(outputs), (rows, outputs, outputs))]
        for above, slope in zip(layers[:0:-1], slopes[::-1], strict=True):
            by_net.insert(0, (by_net[0] @ above[:, :-1]) * slope[:, None])
        parts = [(by_net[i][..., None] * sources[i][:, None, None]).reshape(rows, outputs, -1) for i in range(trained)]
        jacobian = np.concatenate(parts, axis=2)
        weighted = jacobian * shares[:, None, None]
        hessian += weighted.reshape(-1, size).T @ (metric @ jacobian).reshape(-1, size)
        class_jacobians += np.tensordot(np.eye(len(batch.priors))[labels], weighted, (0, 0))
        output_jacobians += np.tensordot(y, weighted, (0, 0))

        deltas = [np.einsum("no,nok->nk", delta, part) for part in by_net]
        # f″ = −2·offset·f′, and the deltas already hold f′.
        bends = [-2 * offset * layer_delta for offset, layer_delta in zip(offsets, deltas, strict=False)]
        _add_first_layer(hessian, bends[0], sources[0])
        if trained > 1:
            _add_later_layers(hessian, cross, layers[:trained], starts, sources, slopes, deltas, bends)
    return Curvature(hessian + cross + cross.T, class_jacobians, output_jacobians)


def _add_first_layer(hessian: np.ndarray, bends: np.ndarray, source: np.ndarray) -> None:
    """A first-layer unit depends on its own weights alone, so its term is one small block."""
    fan = source.shape[1]
    for unit, bend in enumerate(bends.T):
        own = slice(unit * fan, (unit + 1) * fan)
        hessian[own, own] += (source.T * bend) @ source


def _add_later_layers(
    hessian: np.ndarray,
    cross: np.ndarray,
    layers: list[np.ndarray],
    starts: np.ndarray,
    sources: list[np.ndarray],
    slopes: list[np.ndarray],
    deltas: list[np.ndarray],
    bends: list[np.ndarray],
) -> None:
    def by_own_weights(layer: int) -> np.ndarray:
        units = len(layers[layer])
        return (np.eye(units)[:, :, None] * sources[layer][:, None, None]).reshape(-1, units, layers[layer].size)

    net_gradient = by_own_weights(0)  # (rows, units, weights so far)
    for layer in range(1, len(layers)):
        start, stop = starts[layer : layer + 2]
        unit_gradient = net_gradient * slopes[layer - 1][:, :, None]
        fed = np.tensordot(deltas[layer], unit_gradient, (0, 0))
        cross[start:stop, :start] += np.pad(fed, ((0, 0), (0, 1), (0, 0))).reshape(-1, start)
        if layer < len(bends):
            net_gradient = np.concatenate([layers[layer][:, :-1] @ unit_gradient, by_own_weights(layer)], axis=2)
            flat = net_gradient.reshape(-1, stop)
            hessian[:stop, :stop] += (flat.T * bends[layer].ravel()) @ flat


Terms = tuple[np.ndarray, np.ndarray, np.ndarray]  # readout, aims and back, which define a row's delta


def _all_pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.column_stack([first.repeat(len(second)), np.tile(second, len(first))])


class _SymmetricPairs:
    """Each unordered pair of some signals, and where in that list to find the pair (i, j)."""

    def __init__(self, signals: np.ndarray) -> None:
        rows, columns = np.tril_indices(len(signals))
        self.pairs = np.column_stack([signals[rows], signals[columns]])
        self.squares = np.column_stack([signals, signals])
        self.position = np.empty((len(signals), len(signals)), int)
        self.position[rows, columns] = self.position[columns, rows] = np.arange(len(rows))


class RowGradients:
    """Z is the back-propagation of one row's delta. Weights are in the order of the flat vector."""

    def __init__(self, passes: Passes) -> None:
        self._passes = passes
        widths = passes.shape.widths
        starts = np.cumsum([0, *(width + 1 for width in widths)])
        # `_sources[l]` feeds layer l; the last entry is the last hidden layer with its one.
        self._sources = [np.arange(start, start + width + 1) for start, width in zip(starts, widths, strict=False)]
        self._deltas = [signals[:-1] + starts[-1] - starts[1] for signals in self._sources[1:]]
        self._signals = int(2 * starts[-1] - starts[1])
        self._one = np.full((1, 2), widths[0])
        self._pairs = [
            (_SymmetricPairs(deltas), _SymmetricPairs(sources))
            for deltas, sources in zip(self._deltas, self._sources, strict=False)
        ]
        self._layouts: dict[int, np.ndarray] = {}
        self._room = aligned_zeros((0, BLOCK))

    def full(self, weights: np.ndarray, terms: Terms) -> np.ndarray:
        blocks = self.layer_blocks(weights, terms)
        if len(blocks) == 1:
            return blocks[0]
        grid = [[block] * len(blocks) for block in blocks]
        for low, high in combinations(range(len(blocks)), 2):
            grid[low][high] = self._means(weights, terms, self._factors(low), self._factors(high))
            grid[high][low] = grid[low][high].T
        return np.block(grid)

    def layer_blocks(self, weights: np.ndarray, terms: Terms) -> list[np.ndarray]:
        blocks = []
        for layer, (deltas, sources) in enumerate(self._pairs):
            if layer not in self._layouts:
                layout = deltas.position[:, None, :, None] * len(sources.pairs) + sources.position[None, :, None, :]
                self._layouts[layer] = layout.reshape(len(deltas.position) * len(sources.position), -1)
            blocks.append(self._means(weights, terms, deltas.pairs, sources.pairs).take(self._layouts[layer]))
        return blocks

    def kronecker_factors(self, weights: np.ndarray, terms: Terms) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each layer, the second moments of its deltas and of its inputs."""
        factors = []
        for deltas, sources in self._pairs:
            means = self._means(weights, terms, self._one, np.vstack([deltas.pairs, sources.pairs]))[0]
            factors.append((means[deltas.position], means[len(deltas.pairs) + sources.position]))
        return factors

    def diagonal(self, weights: np.ndarray, terms: Terms) -> np.ndarray:
        parts = [self._means(weights, terms, deltas.squares, sources.squares) for deltas, sources in self._pairs]
        return np.concatenate(parts, axis=None)

    def with_last_layer(self, weights: np.ndarray, terms: Terms) -> np.ndarray:
        """E[Z (h, 1)ᵀ], where h is the last hidden layer."""
        factors = np.vstack([self._factors(layer) for layer in range(len(self._deltas))])
        return self._means(weights, terms, factors, _all_pairs(self._sources[-1], self._one[0, :1]))

    def _factors(self, layer: int) -> np.ndarray:
        return _all_pairs(self._deltas[layer], self._sources[layer])

    def _means(self, weights: np.ndarray, terms: Terms, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        passes, needed = self._passes, self._signals + len(left) + len(right)
        if len(self._room) < needed:
            self._room = aligned_zeros((needed, BLOCK))
        weights = weights.astype(passes.dtype, copy=False)
        return fourth_moments(weights, *passes.table, passes.work[0], *terms, left, right, self._room)


class Preconditioner(Protocol):
    """A matrix that rescales a gradient, in the form that is cheapest to invert."""

    def solve(self, gradient: np.ndarray, damping: float) -> np.ndarray | None:
        """(M + damping·Id)⁻¹ gradient, or None where that matrix is not positive definite."""


class BlockPreconditioner:
    """Symmetric blocks along the diagonal. A full matrix is one block."""

    def __init__(self, blocks: Sequence[np.ndarray]) -> None:
        self.blocks = blocks

    def solve(self, gradient: np.ndarray, damping: float) -> np.ndarray | None:
        solution, start = np.empty_like(gradient), 0
        for block in self.blocks:
            damped = block.copy()
            damped.flat[:: len(block) + 1] += damping
            part = slice(start, start + len(block))
            _, solution[part], failure = lapack.dposv(damped.T, gradient[part], lower=True, overwrite_a=True)
            if failure:
                return None
            start = part.stop
        return solution


class KroneckerPreconditioner:
    """One block A ⊗ B a layer, inverted exactly, damping included, in the factors' eigenvectors."""

    def __init__(self, factors: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
        self.factors = factors
        self._spectra = [(*np.linalg.eigh(left), *np.linalg.eigh(right)) for left, right in factors]

    def solve(self, gradient: np.ndarray, damping: float) -> np.ndarray | None:
        parts, start = [], 0
        for left_values, left, right_values, right in self._spectra:
            values = np.outer(left_values, right_values).clip(min=0) + damping
            rotated = left.T @ gradient[start : start + values.size].reshape(values.shape) @ right
            parts.append((left @ (rotated / values) @ right.T).ravel())
            start += values.size
        return np.concatenate(parts)


class DiagonalPreconditioner:
    def __init__(self, diagonal: np.ndarray) -> None:
        self.diagonal = diagonal

    def solve(self, gradient: np.ndarray, damping: float) -> np.ndarray | None:
        return gradient / (self.diagonal.clip(min=0) + damping)
