"""Subjects that no column names: rows that lie much nearer to one another than to the rest, and share their target.

Where rows are independent, the volume within the j-th neighbour of a row grows evenly with j. The logarithms of the
steps, times j, are then exponential with one mean. The last replicate of a subject is followed by a far longer step.
"""

import numpy as np

from nldacli.data.cases.likeness import (
    FEWEST_VALUES,
    ComparedTarget,
    Neighbours,
    nearest_of_all,
    nearest_to,
    spread_over,
)

_FEWEST_ROWS = 24
_MOST_NEIGHBOURS = 100
_LOCAL_NEIGHBOURS = 48
_LONG_STEP = 9.0  # times the usual one, which chance gives to one step in 8000
_BLUR = 0.15  # of the step from one grade to the next
_LARGEST_SHARE = 0.05  # of the rows, in one subject


def _probe_count(rows: int) -> int:
    """How many rows are compared with all the others, to see whether a table needs a full search."""
    return int(np.clip(4e6 / rows, 100, 400))


def find_near_copies(points: np.ndarray, compared: ComparedTarget, start: int = 0) -> np.ndarray | None:
    """A number for each row, the same for the rows of one subject. None if those from `start` on are independent."""
    if points.shape[1] < 2:
        return None
    probes = start + spread_over(len(points) - start, _probe_count(len(points)))
    rows = point_of_row = np.arange(len(points))
    # Rows that are equal in their measurements are one point. Whether they are copies is another question.
    factors = np.random.default_rng(0).uniform(1, 2, points.shape[1])
    sums = np.einsum("ij,j->i", np.nan_to_num(points), factors, dtype=float)
    if not np.diff(np.sort(sums)).all():
        _, rows, point_of_row = np.unique(sums, return_index=True, return_inverse=True)
        points, compared, probes = points[rows], compared.of_rows(rows), np.unique(point_of_row[probes])
    if len(points) < _FEWEST_ROWS:
        return None
    exact, points = points, _off_the_grid(points)
    found = nearest_to(points, probes, min(_MOST_NEIGHBOURS, len(points) // 3))
    if not _shows_subjects(found, compared, points.shape[1]) or _is_a_design(exact, found, compared):
        return None
    # Later rows may have replicates only among themselves. Doubtful links would then tie them to the first for nothing.
    later, count, is_widespread = np.flatnonzero(rows >= start), found.nearest.shape[1], True
    if len(points) - len(later) > count:
        is_widespread = _shows_subjects(nearest_to(points, probes, count, later), compared, points.shape[1])
    if len(probes) < len(points):
        found = nearest_of_all(points, _neighbours_needed(found))
    nearness = found.distances / found.distances[:, _neighbours_needed(found) - 1, None]
    is_linked = np.arange(nearness.shape[1]) < _replicates(found)[:, None]
    if is_widespread:
        is_linked |= nearness <= _reach_of_the_target(found, nearness, compared)
    first, places = np.nonzero(is_linked)
    return _join(len(points), first, found.nearest[is_linked], nearness[first, places])[point_of_row]


def _off_the_grid(points: np.ndarray) -> np.ndarray:
    """Among grades many neighbours tie, and then a long step follows. A little noise spreads them out."""
    steps = np.diff(np.sort(points[spread_over(len(points), 2000)], axis=0), axis=0)
    is_grade = np.count_nonzero(steps > 0, axis=0) + 1 < FEWEST_VALUES
    if not is_grade.any():
        return points
    sizes = _BLUR * is_grade * np.min(steps, axis=0, where=steps > 0, initial=1)
    return points + sizes.astype(np.float32) * np.random.default_rng(0).standard_normal(points.shape, np.float32)


def _steps(found: Neighbours) -> np.ndarray:
    """From each neighbour to the next, in units of the usual step."""
    logarithms = np.log(np.maximum(found.distances, 1e-12))
    steps = np.diff(logarithms, axis=1) * np.arange(1, logarithms.shape[1])
    # On a grid many neighbours tie, and the mean of the later steps is the safer unit. Else the median is robust.
    near = steps[:, :_LOCAL_NEIGHBOURS]  # farther out, the table's edges shorten the steps
    later = near[:, near.shape[1] // 2 :]
    usual = max(np.median(near) / np.log(2), np.minimum(later, np.quantile(later, 0.95)).mean(), 1e-12)
    return steps / usual


def _replicates(found: Neighbours) -> np.ndarray:
    """For each row, how many neighbours come before its last long step."""
    is_long = _steps(found)[:, :-2] > _LONG_STEP
    is_long &= found.distances[:, 1:-2] > 1.15 * found.distances[:, :-3]
    return np.where(is_long.any(axis=1), is_long.shape[1] - np.argmax(is_long[:, ::-1], axis=1), 0)


def _neighbours_needed(probes: Neighbours) -> int:
    return min(max(2 * int(np.quantile(_replicates(probes), 0.95)) + 4, 24), probes.nearest.shape[1])


def _shows_subjects(probes: Neighbours, compared: ComparedTarget, dimensions: int) -> bool:
    replicates = _replicates(probes)
    apart = np.flatnonzero(replicates)
    rows, sizes = probes.rows[apart], replicates[apart]
    inside = compared.likeness(rows, probes.nearest[apart, sizes // 2])
    subjects = np.sum(1 / (sizes + 1)) * len(compared.values) / len(replicates)
    classes = len(np.unique(compared.values)) if compared.is_class else 1
    if len(apart) > max(8, len(replicates) / 2) and subjects >= max(10, 3 * classes) and inside > 0.25:
        return True
    if classes > max(3, len(compared.values) / 30):
        return False  # each of many small classes may well come in two or three clumps
    if len(apart) >= max(8, 0.04 * len(replicates)) and subjects >= 4:
        # Real tables have clumps too, so those of a few rows must be tight, and know more than their surroundings.
        is_tight = np.median(probes.distances[apart, sizes - 1] / probes.distances[apart, sizes]) < 0.45
        outside = compared.likeness(rows, probes.nearest[apart, sizes])
        if is_tight and inside > 0.6 and inside - outside > max(0.25, 2.5 / np.sqrt(len(apart))):
            return True
    # Noisy replicates leave no one long step, but the early steps are long on average.
    early = np.minimum(_steps(probes)[:, :8], _LONG_STEP).mean(axis=0)
    excess = np.max(np.cumsum(early - 1) / np.sqrt(np.arange(1, len(early) + 1)))
    first, later = probes.nearest[:, 0], probes.nearest[:, 6:16]
    farther = compared.likeness(probes.rows[:, None], later)
    gain = compared.likeness(probes.rows, first) - farther
    if excess > max(0.9, 5 / np.sqrt(len(replicates))) and gain > 0.5:
        return True
    # In several dimensions the tenth neighbour is hardly farther than the first, so no true effect fades in between.
    # The clearer the clumps, the less of the target they need share: an outcome may change from visit to visit.
    error = 1 / np.sqrt(len(replicates))
    least_gain = 3 * error if excess > 2 else max(0.3, 4.5 * error)
    return dimensions >= 4 and excess > 0 and gain > max(least_gain, 2.5 * farther)


def _is_a_design(points: np.ndarray, probes: Neighbours, compared: ComparedTarget) -> bool:
    """Whether rows are near because they share settings, while another is varied and the target responds to it."""
    shared_settings = np.mean(points[probes.rows] == points[probes.nearest[:, 0]])
    return bool(shared_settings > 0.5 and compared.likeness(probes.rows, probes.nearest[:, 0]) < 0.9)


def _reach_of_the_target(found: Neighbours, nearness: np.ndarray, compared: ComparedTarget) -> float:
    """The nearness up to which neighbours share their target much more often than the later ones do.

    The targets choose this one number and no single link, or else each test row would be left with neighbours of
    other classes to be trained on.
    """
    differences = compared.differences(found.rows[:, None], found.nearest)
    first, later = differences[:, 0].mean(), differences[:, differences.shape[1] // 2 :].mean()
    if later - first < 0.2 * compared.usual_difference:
        return 0.0
    order = np.argsort(nearness, axis=None)
    gains = np.cumsum((first + 0.6 * (later - first)) - differences.ravel()[order])
    return float(nearness.ravel()[order[np.argmax(gains)]])


def _join(rows: int, first: np.ndarray, second: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Follow the links from the shortest on, but not where a chain of them would swallow the table."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import minimum_spanning_tree

    ends = first.astype(np.int32), second.astype(np.int32)  # SciPy 1.13 takes no wider index
    tree = minimum_spanning_tree(coo_array((lengths + 1.0, ends), shape=(rows, rows))).tocoo()
    order = np.argsort(tree.data, kind="stable")
    largest = max(_LARGEST_SHARE * rows, 2 * np.quantile(np.bincount(first, minlength=rows), 0.9) + 2)
    leaders, sizes = list(range(rows)), [1] * rows

    def leader_of(row: int) -> int:
        while leaders[row] != row:
            leaders[row] = row = leaders[leaders[row]]
        return row

    for one, other in zip(tree.row[order].tolist(), tree.col[order].tolist(), strict=True):
        one, other = leader_of(one), leader_of(other)
        if sizes[one] + sizes[other] <= largest:
            leaders[other] = one
            sizes[one] += sizes[other]
    return np.array([leader_of(row) for row in range(rows)])
