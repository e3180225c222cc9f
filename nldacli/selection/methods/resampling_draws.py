"""Draws of one input from its distribution given the other inputs. The class is never looked at."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from nldacli.models.elm.model import fit_elm
from nldacli.models.elm.options import CommitteeOptions
from nldacli.models.interface import Sample

DRAWS = 8
_NEIGHBOURS = 24
_FEW_VALUES = 12
_REGRESSOR = CommitteeOptions(kind="committee", neurons=60, members=4)


def conditional_draws(x: np.ndarray, span: range, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Values for the columns `span` of every row, several times over. Each is a value that some row has.

    A committee predicts the input from the others, and a row borrows from a row with a like prediction: that row's
    value if the input is a category or has few values, and otherwise its residual.
    """
    values, others = x[:, span], np.delete(x, span, axis=1)
    expected = np.zeros_like(values)
    if others.size and np.ptp(others, axis=0).any():
        expected = fit_elm(_REGRESSOR, Sample(others, values, None), rng).model.outputs(others)
    # The jitter breaks ties at random, and not by the order of the rows.
    places = expected + 1e-6 * (values.std() or 1) * rng.normal(size=expected.shape)
    count = min(_NEIGHBOURS, max(1, len(x) // 4))
    neighbours = KDTree(places).query(places, np.arange(2, count + 2))[1]
    levels, first_rows = np.unique(values[:, 0], return_index=True)
    for donors in rng.permuted(neighbours, axis=1).T[:DRAWS]:
        if len(levels) <= _FEW_VALUES:
            yield values[donors]
        else:
            wanted = expected[:, 0] + (values - expected)[donors, 0]
            yield values[first_rows[np.searchsorted((levels[1:] + levels[:-1]) / 2, wanted)]]
