"""Training in the span of the rows, so that a table of more inputs than rows costs no more than a square one.

The gradient of a unit's weights lies in that span, and the penalty removes what lies outside it.
"""

from dataclasses import replace

import numpy as np

from nldacli.models.network.shape import Shape

_RANK_TOLERANCE = 1e-10


def row_basis(x: np.ndarray) -> np.ndarray | None:
    """(inputs, rank) orthonormal columns that span the rows. None unless there are more inputs than rows."""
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
