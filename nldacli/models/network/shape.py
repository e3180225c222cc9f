"""The shape of the hidden layers, and what plain NumPy can do with their flat weights."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

GAINS = {"tanh": 1.0, "logistic": 0.5}
_ROWS_AT_ONCE = 4096
_RANK_TOLERANCE = 1e-10
_WIDE_FAN = 12  # standardised inputs then give a net input of variance 1


def row_blocks(rows: int, size: int = _ROWS_AT_ONCE) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, rows, size))


@dataclass(frozen=True)
class Shape:
    widths: tuple[int, ...]  # the inputs, then each hidden layer
    activation: str = "tanh"

    @property
    def gain(self) -> float:
        return GAINS[self.activation]

    @property
    def size(self) -> int:
        return sum((fan_in + 1) * units for fan_in, units in pairwise(self.widths))

    def layers(self, weights: np.ndarray) -> list[np.ndarray]:
        """Views of the flat weights, (units, fan-in + 1) a layer, bias last."""
        matrices, start = [], 0
        for fan_in, units in pairwise(self.widths):
            matrices.append(weights[start : start + units * (fan_in + 1)].reshape(units, fan_in + 1))
            start += matrices[-1].size
        return matrices

    def penalised(self) -> np.ndarray:
        """1 for each weight and 0 for each bias."""
        mask = np.ones(self.size)
        for layer in self.layers(mask):
            layer[:, -1] = 0
        return mask

    def activate(self, net_input: np.ndarray) -> np.ndarray:
        gain = self.gain
        return np.tanh(net_input) if gain == 1 else (1 - gain) + gain * np.tanh(gain * net_input)

    def hidden(
        self, weights: np.ndarray, x: np.ndarray, activate: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> np.ndarray:
        """The last hidden layer's outputs, (rows, units). `activate` can be a faster form of the shape's own."""
        for layer in self.layers(weights):
            x = (activate or self.activate)(x @ layer[:, :-1].T + layer[:, -1])
        return x

    def side_by_side(self, members: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The last hidden layers of several networks, each a row of `members`."""
        return np.hstack([self.hidden(weights, x) for weights in members])

    def first_weights(self, rng: np.random.Generator) -> np.ndarray:
        """U[−½, ½], narrowed where a unit has so many inputs that it would start saturated."""
        weights = rng.uniform(-0.5, 0.5, self.size)
        for layer in self.layers(weights):
            layer[:, :-1] *= min(1, (_WIDE_FAN / (layer.shape[1] - 1)) ** 0.5)
        return weights

    def without(self, weights: np.ndarray, level: int, removed: list[int]) -> tuple["Shape", np.ndarray]:
        """The network less some inputs (level 0) or units of hidden layer `level`."""
        layers = self.layers(weights)
        if level > 0:
            layers[level - 1] = np.delete(layers[level - 1], removed, axis=0)
        if level < len(layers):
            layers[level] = np.delete(layers[level], removed, axis=1)
        widths = tuple(width - len(removed) * (index == level) for index, width in enumerate(self.widths))
        return Shape(widths, self.activation), np.concatenate([layer.ravel() for layer in layers])


def row_basis(x: np.ndarray) -> np.ndarray | None:
    """(inputs, rank) orthonormal columns that span the rows. None unless there are more inputs than rows.

    Training in that span makes a wide table cost no more than a square one. The gradient of a unit's weights lies in
    it, and the penalty removes what lies outside.
    """
    if x.shape[1] <= len(x) or not x.any():
        return None
    squares, vectors = np.linalg.eigh(x @ x.T)
    kept = squares > _RANK_TOLERANCE * squares[-1]
    return x.T @ (vectors[:, kept] / np.sqrt(squares[kept]))


def on_inputs(shape: Shape, weights: np.ndarray, basis: np.ndarray | None) -> tuple[Shape, np.ndarray]:
    """The network that gives for x what this one gives for x @ basis."""
    if basis is None:
        return shape, weights
    first = shape.layers(weights)[0]
    widened = np.column_stack([first[:, :-1] @ basis.T, first[:, -1]])
    return replace(shape, widths=(len(basis), *shape.widths[1:])), np.append(widened, weights[first.size :])
