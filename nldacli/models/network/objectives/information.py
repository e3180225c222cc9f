"""Second moments of the rows' gradients, E[ZZᵀ], in the forms that the natural gradient uses."""

from itertools import combinations

import numpy as np

from nldacli.kernels.layers import BLOCK
from nldacli.kernels.thesis.fourth_moments import fourth_moments
from nldacli.models.network.batch import Passes, aligned_zeros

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
