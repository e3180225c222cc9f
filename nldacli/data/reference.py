"""A few made-up rows that stand for a table: what a row is compared with when its answer is explained."""

import numpy as np

from nldacli.data.dataset import Column

REFERENCE_ROWS = 100
_MOST_SORTED = 50_000
_MOST_CLUSTERED = 2000
_CASES_PER_CLUSTER = 3


def reference_rows(inputs: np.ndarray, columns: tuple[Column, ...]) -> np.ndarray:
    """A few rows as they are, and more as made-up ones."""
    return inputs if len(inputs) <= REFERENCE_ROWS else made_up_rows(inputs, columns)


def made_up_rows(inputs: np.ndarray, columns: tuple[Column, ...], groups: np.ndarray | None = None) -> np.ndarray:
    """Rows with the table's means, shares of gaps and of categories, and roughly its dependence between columns.

    A numeric column holds the means of equal slices of its sorted values. To decide which values share a row, the
    cases are cut into clusters of three or more, and each column is ranked as one random case of a cluster has it. So
    a model file can hold them without holding the table's own records. A group, or a row with its copies, is one case.
    """
    rng, size = np.random.default_rng(0), int(np.clip(len(inputs) // 2, 1, REFERENCE_ROWS))
    sample = rng.choice(len(inputs), min(len(inputs), _MOST_SORTED), replace=False)
    some = inputs[sample[:_MOST_CLUSTERED]]
    ranks = rng.permuted(np.broadcast_to(np.arange(len(some))[:, None], some.shape), axis=0)  # to break ties
    ranks = np.lexsort((ranks, some), axis=0).argsort(axis=0)
    cases = _number_copies(some) if groups is None else groups[sample[:_MOST_CLUSTERED]]
    drawn = np.take_along_axis(ranks, _draw_donors(ranks, cases, size, rng), axis=0)
    slices = _slices(inputs[sample], np.array([column.categories is None for column in columns]), size)
    return np.take_along_axis(slices, drawn.argsort(axis=0).argsort(axis=0), axis=0)


def _number_copies(rows: np.ndarray) -> np.ndarray:
    """One number for a row and its copies."""
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in rows])


def _draw_donors(ranks: np.ndarray, cases: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """(size, columns): the row that each cell is ranked as. A cluster of cases serves as many as it has rows for."""
    _, firsts, counts = np.unique(cases, return_index=True, return_counts=True)
    by_case, starts = np.argsort(cases, kind="stable"), np.cumsum(counts) - counts
    count = int(np.clip(len(counts) // _CASES_PER_CLUSTER, 1, size))
    clusters = _clusters(ranks[firsts] - ranks.mean(axis=0), np.arange(len(counts)), count)
    ends = np.cumsum([counts[cluster].sum() for cluster in clusters])
    serving = np.searchsorted(ends, (np.arange(size) + 0.5) / size * len(cases))
    donors = np.array([rng.choice(clusters[cluster], ranks.shape[1]) for cluster in serving])
    return by_case[starts[donors] + rng.integers(counts[donors])]


def _clusters(points: np.ndarray, rows: np.ndarray, count: int) -> list[np.ndarray]:
    """`count` sets of rows of about one size, by halving along the direction of most spread."""
    if count == 1:
        return [rows]
    centred = points[rows] - points[rows].mean(axis=0)
    along = centred @ centred[0]
    for _ in range(3):
        along = centred @ (along @ centred)
    first, second = np.split(rows[np.argsort(along)], [len(rows) * (count // 2) // count])
    return _clusters(points, first, count // 2) + _clusters(points, second, count - count // 2)


def _slices(values: np.ndarray, is_number: np.ndarray, size: int) -> np.ndarray:
    """One row for each equal slice of the sorted columns. Gaps come last."""
    values.sort(axis=0)
    known, each = np.count_nonzero(~np.isnan(values), axis=0), np.arange(values.shape[1])
    counts = np.round(size * known / len(values))
    edges = np.minimum(np.arange(size + 1)[:, None] * known / np.maximum(counts, 1), known)

    def at(places: np.ndarray) -> np.ndarray:
        return values[places.astype(int).clip(0, np.maximum(known - 1, 0)), each]

    middle = at(known // 2)  # summing about a value of the column keeps the digits of one near 1e12
    sums = np.vstack([np.zeros(len(each)), np.cumsum(values - middle, axis=0)])
    areas = sums[edges.astype(int), each] + edges % 1 * (at(edges) - middle)
    means = middle + np.diff(areas, axis=0) / np.maximum(np.diff(edges, axis=0), 1e-300)
    means = np.clip(means, at(edges[:-1]), at(np.ceil(edges[1:]) - 1))
    slices = np.where(is_number, means, at((edges[:-1] + edges[1:]) / 2))
    return np.where(np.arange(size)[:, None] < counts, slices, np.nan)
