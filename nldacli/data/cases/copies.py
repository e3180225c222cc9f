"""Finding the rows that are copies of one another, as opposed to rows that coincide by chance."""

import numpy as np

_CELLS_AT_ONCE = 1 << 16
_BLOCKS = 8
_DEPENDENCE = 20  # related columns make rows coincide this many times as often as independent ones would
_MOST_CONFLICTS = 0.05  # the share of repeated rows whose targets differ; copies never do
_WHOLESALE = 0.9  # a class in which this share of the rows is repeated has been copied as a whole
_LARGEST_SHARE = 0.1  # a likely row that fills more of the table is a default value, such as all zeros


def row_hashes(matrix: np.ndarray, first_column: int = 0) -> np.ndarray:
    """A 64-bit hash of each row. The hashes of adjoining blocks of columns add up to that of the whole row."""
    factors = _mixed(np.arange(1, matrix.shape[1] + 1, dtype=np.uint64) + np.uint64(first_column)) | np.uint64(1)
    hashes = np.empty(len(matrix), np.uint64)
    step = 1 + _CELLS_AT_ONCE // (1 + matrix.shape[1])
    for start in range(0, len(matrix), step):
        cells = matrix[start : start + step] + 0.0  # -0.0 becomes 0.0
        cells[np.isnan(cells)] = np.nan  # of NaN's many bit patterns, one
        hashes[start : start + step] = _mixed(cells.view(np.uint64)) @ factors
    return hashes


def find_copies(inputs: np.ndarray, target: np.ndarray, hashes: np.ndarray) -> np.ndarray | None:
    """For each row, the position of the first row that it is a copy of, or its own. None if there are no copies.

    Equal rows are copies where a class has far more of them than chance explains. `hashes` are those of `inputs`.
    """
    if not _any_equal(hashes) or inputs.shape[1] < 2:
        return None
    _, first, pattern, sizes = np.unique(hashes, return_index=True, return_inverse=True, return_counts=True)
    conflicts = np.bincount(pattern, (target != target[first][pattern]).reshape(len(target), -1).any(axis=1)) > 0
    chance = np.where(conflicts, 1.0, _chance_of_a_twin(inputs, first, hashes[first]))
    labels = target[first] if target.ndim == 1 else np.zeros(len(first), np.int64)
    unexplained, patterns = np.bincount(labels, (sizes - 1) * (1 - chance)), np.bincount(labels)
    is_repeated = sizes > 1
    is_copied = (np.bincount(labels, is_repeated) >= _WHOLESALE * patterns) & (unexplained > 0.1 * patterns)
    if conflicts[is_repeated].mean() < _MOST_CONFLICTS:
        expected = np.bincount(labels, chance)
        is_copied |= unexplained > expected + np.maximum(expected, 3 * np.sqrt(expected))
    if not is_copied.any():
        return None
    is_default = (chance == 1) & (sizes > _LARGEST_SHARE * len(inputs))
    has_copies = (is_copied[labels] & ~is_default) | (chance < 0.5)
    return np.where(has_copies[pattern], first[pattern], np.arange(len(inputs)))


def joined_groups(groups: np.ndarray | None, others: np.ndarray | None) -> np.ndarray | None:
    """The smallest groups that keep together the rows of each of `groups` and of each of `others`."""
    if groups is None or others is None:
        return others if groups is None else groups
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offset = groups.max() + 1
    size = offset + others.max() + 1
    links = coo_array((np.ones(len(groups), bool), (groups, others + offset)), shape=(size, size))
    return connected_components(links, directed=False)[1][groups].astype(np.int64)


def _chance_of_a_twin(inputs: np.ndarray, rows: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """For distinct rows with the hashes `whole`, a generous estimate of the chance that another row equals each.

    Where rows coincide by chance, near misses are common too. So we count the rows that agree with this one outside a
    block of columns, and multiply by the share of rows that agree with it inside that block.
    """
    blocks = np.array_split(np.arange(inputs.shape[1]), min(_BLOCKS, inputs.shape[1]))
    hashes = [row_hashes(inputs[:, block[0] : block[-1] + 1], block[0])[rows] for block in blocks]
    left = np.sum(hashes[: len(hashes) // 2], axis=0)
    expected = _smoothed(_count_equal(left)) * _smoothed(_count_equal(whole - left))
    for block in hashes:
        if (near_misses := _count_equal(whole - block)).any():
            expected += near_misses * _smoothed(_count_equal(block))
    return np.minimum(1.0, _DEPENDENCE * expected / len(rows))


def _count_equal(hashes: np.ndarray) -> np.ndarray:
    """How many others equal each one."""
    if not _any_equal(hashes):
        return np.zeros(len(hashes))
    _, inverse, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    return counts[inverse] - 1.0


def _smoothed(counts: np.ndarray) -> np.ndarray:
    """A value that was seen once could still recur, unless hardly any value does."""
    return counts + min(0.5, counts.mean() + 2 / len(counts))


def _any_equal(hashes: np.ndarray) -> bool:
    return not np.diff(np.sort(hashes)).all()


def _mixed(bits: np.ndarray) -> np.ndarray:
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ (bits >> np.uint64(29))
