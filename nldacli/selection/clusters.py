"""Dividing a table's inputs into the parts that are tested and dropped whole: single inputs, and clusters."""

from collections.abc import Mapping, Sequence

import numpy as np

from nldacli.data.dataset import Dataset

NEAR_COPY = 0.85  # the share of their variance that two inputs have in common; for numbers, a correlation of 0.92

_MOST_ROWS = 5000
_INPUTS_AT_ONCE = 200


def near_copies(data: Dataset, rows: np.ndarray) -> dict[str, tuple[str, ...]]:
    """Each input, in the table's order, gathers its near-copies among the inputs that have no cluster yet.

    The target is not looked at. A cluster is named after its first input.
    """
    from nldacli.selection.scores.features import features_of

    rows, names = rows[:: 1 + len(rows) // _MOST_ROWS], [column.name for column in data.columns]
    features = features_of(data, rows, [(index,) for index in range(len(names))])
    # A number's flag for gaps is left out: two numbers that are missing together are not copies for that.
    bases = [
        _basis(own if column.categories else own[:, :1]) for own, column in zip(features, data.columns, strict=True)
    ]
    sizes = np.array([basis.shape[1] for basis in bases])
    stacked, starts = np.hstack(bases), np.cumsum(sizes) - sizes
    free, clusters = np.ones(len(names), bool), {}
    for first in range(0, len(names), _INPUTS_AT_ONCE):
        block = slice(first, first + _INPUTS_AT_ONCE)
        squares = (np.hstack(bases[block]).T @ stacked) ** 2
        # The sum of two inputs' squared canonical correlations.
        shared = np.add.reduceat(np.add.reduceat(squares, starts, axis=1), starts[block] - starts[first], axis=0)
        for index, is_copy in enumerate(shared >= NEAR_COPY * np.maximum.outer(sizes[block], sizes), first):
            members = np.flatnonzero(is_copy & free)
            if free[index] and len(members) > 1:
                clusters[f"{names[index]} +{len(members) - 1}"] = tuple(names[member] for member in members)
                free[members] = False
    return clusters


def parts_of(
    data: Dataset, clusters: Mapping[str, Sequence[str]]
) -> tuple[tuple[tuple[int, ...], ...], tuple[str, ...]]:
    """The columns of each part, and its name, in the order of the table."""
    places = {column.name: index for index, column in enumerate(data.columns)}
    parts = [(tuple(sorted(places[member] for member in members)), name) for name, members in clusters.items()]
    clustered = {member for members in clusters.values() for member in members}
    parts += [((index,), name) for name, index in places.items() if name not in clustered]
    columns, names = zip(*sorted(parts), strict=True)
    return columns, names


def _basis(features: np.ndarray) -> np.ndarray:
    """Orthonormal columns with the same span; for a constant, one column of zeros."""
    if features.shape[1] == 0:
        return np.zeros((len(features), 1), np.float32)
    vectors, values, _ = np.linalg.svd(features, full_matrices=False)
    return vectors[:, values > 1e-6 * values[0]].astype(np.float32)
