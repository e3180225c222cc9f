"""Dividing rows into training and test: stratified by class or in order of time, with each group's rows on one side."""

import heapq
from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np

from nldacli.data.dataset import Dataset
from nldacli.errors import InputError, counted, quoted

SplitKind = Literal["train", "test", "holdout", "cv", "time"]
KINDS_WITH_FOLDS = ("cv", "time")

_SIZE_BLUR = 3  # groups within this factor in size can be dealt out in either order
_LARGEST_GROUPS = 500  # of a class: these are placed one by one, and the rest in one step


@dataclass(frozen=True)
class Split:
    repeat: int
    fold: int
    train: np.ndarray  # sorted row numbers
    test: np.ndarray


def usual_split(data: Dataset) -> SplitKind:
    if data.test_start is not None:
        return "test"
    return "cv" if data.cases.times is None else "time"


def make_split(
    data: Dataset, kind: SplitKind, *, folds: int, test_share: float, seed: int, repeat: int, fold: int
) -> Split:
    """One split of those that `check_split` has approved. The folds of one repeat come from one draw."""
    rows, labels, groups = _training_part(data)
    if kind == "train":
        return Split(repeat, fold, rows, rows)
    if kind == "test":
        return Split(repeat, fold, rows, np.arange(len(rows), len(data.inputs)))
    if kind == "time":
        return Split(repeat, fold, *_time_folds(data, folds)[fold])
    rng = np.random.default_rng([seed, repeat])
    free = ~_needed_for_training(labels, groups)
    free_groups = None if groups is None else groups[free]
    held_out = np.zeros(len(rows), bool)
    if kind == "cv":
        held_out[free] = assign_folds(labels[free], int(free.sum()), folds, rng, free_groups) == fold
        _return_lost_classes(held_out, labels, groups)
    else:
        held_out[free] = hold_out(labels[free], test_share, rng, free_groups)
    return Split(repeat, fold, rows[~held_out], rows[held_out])


def sklearn_split(data: Dataset, folds: int, seed: int, repeat: int, fold: int) -> Split:
    """A fold of scikit-learn's, for figures that are to stand beside those of a script."""
    from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold

    rows, labels, _ = _training_part(data)
    splitter = RepeatedStratifiedKFold if labels.any() else RepeatedKFold
    splits = splitter(n_splits=folds, n_repeats=repeat + 1, random_state=seed).split(rows, labels)
    return Split(repeat, fold, *next(islice(splits, repeat * folds + fold, None)))


def check_sklearn_split(data: Dataset, kind: SplitKind, folds: int, seed: int) -> None:
    _, labels, groups = _training_part(data)
    if kind != "cv" or seed >= 2**32:
        raise InputError("scikit-learn's folds need evaluation.split: cv, and a seed below 2**32.")
    if groups is not None:
        raise InputError(
            f"scikit-learn's folds would part the rows of one case, which in {data.name} is {data.cases.noun}. Remove "
            "evaluation.splitter or, if the rows are independent, set data.independent=true."
        )
    if np.bincount(labels)[labels].min() < folds:
        raise InputError(f"scikit-learn's folds need {folds} rows of each class. Remove evaluation.splitter.")


def check_split(data: Dataset, kind: SplitKind, *, folds: int, test_share: float) -> tuple[str, ...]:
    """Refuse a split that cannot be made, and say where one will be uneven."""
    if kind == "test" and data.test_start is None:
        raise InputError(
            f"{data.name} has no test rows of its own. Give data.test_path, or set evaluation.split to cv or holdout."
        )
    rows, labels, groups = _training_part(data)
    if kind == "time":
        return _check_time_split(data, folds)
    if kind in ("train", "test"):
        return ()
    if kind == "cv" and folds < 2:
        raise InputError(f"Cross-validation needs at least 2 folds, not {folds}. Raise evaluation.folds.")
    if kind == "holdout" and not 0 < test_share < 1:
        raise InputError(f"evaluation.test_share must lie between 0 and 1, and {test_share} does not.")
    unit, members = ("row", rows) if groups is None else ("case", groups)
    available = np.count_nonzero(np.bincount(members[~_needed_for_training(labels, groups)]))
    if available < (needed := folds if kind == "cv" else 2):
        remedy = "Lower evaluation.folds" if available >= 2 else f"Give every class two {unit}s or more"
        meaning = "" if groups is None else f" A case is {data.cases.noun} (data.group, data.independent)."
        raise InputError(
            f"The split needs {needed} {unit}s that can be held out, and {data.name} has {available}.{meaning} "
            f"{remedy}, or set evaluation.split to train."
        )
    sizes = list(zip(data.classes or (), _units_per_class(labels, groups), strict=False))
    notices = []
    if single := [name for name, size in sizes if size == 1]:
        notices.append(f"Classes with a single {unit} stay in the training rows and are not tested: {quoted(single)}.")
    if kind == "cv" and (small := [name for name, size in sizes if 1 < size < folds]):
        notices.append(f"Classes with fewer {unit}s than the {folds} folds are absent from some: {quoted(small)}.")
    return tuple(notices)


def assign_folds(
    labels: np.ndarray | None, rows: int, folds: int, rng: np.random.Generator, groups: np.ndarray | None = None
) -> np.ndarray:
    """A fold number for each row, so that every fold has its share of each class."""
    labels = np.zeros(rows, np.int64) if labels is None else labels
    if groups is None:
        fold_of_row = np.empty(rows, np.int64)
        fold_of_row[_shuffled_within(labels, rng)] = np.arange(rows) % folds
        return fold_of_row
    _, group_of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    fold_of_group = np.full(len(sizes), -1)
    totals = np.zeros(folds)
    # The rarest class goes first, since it most needs spreading. Its groups bring rows of other classes with them.
    for members in sorted(_rows_by_class(labels), key=len):
        own, counts = np.unique(group_of_row[members], return_counts=True)
        placed = fold_of_group[own] >= 0
        loads = np.bincount(fold_of_group[own[placed]], counts[placed], folds).astype(float)
        new = own[~placed]
        fold_of_group[new] = _deal(counts[~placed], sizes[new], loads, totals, rng)
        totals += np.bincount(fold_of_group[new], sizes[new], folds)
    return rng.permutation(folds)[fold_of_group[group_of_row]]


def _deal(
    counts: np.ndarray, sizes: np.ndarray, loads: np.ndarray, totals: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """A fold for each group, so that the rows of one class come out even.

    The groups have `counts` rows of that class and `sizes` rows in all. The folds so far have `loads` and `totals`.
    """
    # A strict order of size would give the same split in every repeat.
    order = np.argsort(-counts * rng.uniform(1, _SIZE_BLUR, len(counts)))
    dealt = np.empty(len(counts), np.int64)
    heap = sorted(zip(loads.tolist(), totals.tolist(), range(len(loads)), strict=True))
    for group in order[:_LARGEST_GROUPS].tolist():
        load, total, fold = heap[0]
        dealt[group] = fold
        heapq.heapreplace(heap, (load + counts[group], total + sizes[group], fold))
    rest = rng.permutation(order[_LARGEST_GROUPS:])
    if len(rest):
        loads = loads + np.bincount(dealt[order[:_LARGEST_GROUPS]], counts[order[:_LARGEST_GROUPS]], len(loads))
        ends = np.cumsum(counts[rest])
        room = np.maximum((loads.sum() + ends[-1]) / len(loads) - loads, 0)
        dealt[rest] = np.searchsorted(np.cumsum(room) / room.sum() * ends[-1], ends - counts[rest] / 2)
    return dealt


def hold_out(labels: np.ndarray, share: float, rng: np.random.Generator, groups: np.ndarray | None) -> np.ndarray:
    """A mask of about `share` of each class: never all of one, and nothing only if no group can be spared."""
    unit_of_row, strata, sizes = _units(labels, groups)
    order = _shuffled_within(strata, rng)
    chosen = np.zeros(len(order), bool)
    owed = 0.0  # carried from class to class, so that rounding does not add up
    by_class = np.split(order, np.flatnonzero(np.diff(strata[order])) + 1)
    for units in by_class:
        owed += share * sizes[units].sum()
        taken = units[:-1][np.cumsum(sizes[units[:-1]]) - sizes[units[:-1]] / 2 <= owed]
        chosen[taken] = True
        owed -= sizes[taken].sum()
    if not chosen.any():
        chosen[max(by_class, key=len)[0]] = True
    held_out = chosen[unit_of_row]
    _return_lost_classes(held_out, labels, groups)
    if held_out.any():
        return held_out
    spare = unit_of_row[~_needed_for_training(labels, groups)]
    return unit_of_row == rng.choice(spare) if len(spare) else held_out


def _return_lost_classes(held_out: np.ndarray, labels: np.ndarray, groups: np.ndarray | None) -> None:
    """Groups of mixed classes can take all of a class with them. One of its groups then goes back to training."""
    if groups is not None:
        totals = np.bincount(labels)
        for label in np.flatnonzero((totals > 0) & (np.bincount(labels[held_out], minlength=len(totals)) == totals)):
            held_out[groups == groups[np.argmax(labels == label)]] = False


def _time_windows(data: Dataset, folds: int) -> np.ndarray:
    """Each row's window, from 0 to `folds`. Windows hold about equally many rows, and never part equal times.

    The first window is only trained on, and is lengthened until it holds every class.
    """
    rows, labels, _ = _training_part(data)
    if data.cases.times is None:
        raise InputError("A split by time needs the column that holds each row's date or time. Set data.time.")
    times = data.cases.times[: len(rows)]
    _, moment_of_row, sizes = np.unique(times, return_inverse=True, return_counts=True)
    if len(sizes) <= folds:
        raise InputError(
            f"A split by time into {folds} folds needs {folds + 1} different times, and {data.name} has "
            f"{len(sizes)}. Lower evaluation.folds."
        )
    first_seen = [moment_of_row[members].min() for members in _rows_by_class(labels)]
    if max(first_seen) >= len(sizes) - folds:
        late = f"The class '{data.classes[int(np.argmax(first_seen))]}'" if data.classes else "An event, or censoring,"
        raise InputError(
            f"{late} first occurs too late to be trained on before {folds} windows of test rows. "
            "Lower evaluation.folds, or check data.time."
        )
    rows_until, ends = np.cumsum(sizes), []  # `ends` are the windows' last moments
    done, earliest = 0, max(first_seen)
    for later_windows in range(folds, 0, -1):
        nearest = np.abs(rows_until - done - (len(rows) - done) / (later_windows + 1)).argmin()
        ends.append(min(max(nearest, earliest), len(sizes) - 1 - later_windows))
        done, earliest = rows_until[ends[-1]], ends[-1] + 1
    return np.searchsorted(ends, moment_of_row)


def _time_folds(data: Dataset, folds: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each fold trains on the windows up to one, and is tested on the new subjects of the next."""
    windows, cases = _time_windows(data, folds), data.cases
    labels = _training_part(data)[1]
    pairs = [(np.flatnonzero(windows <= fold), np.flatnonzero(windows == fold + 1)) for fold in range(folds)]
    if cases.gap and cases.times is not None:
        times = cases.times
        pairs = [(_spared(train, times[train] > times[test].min() - cases.gap, labels), test) for train, test in pairs]
    if (groups := cases.groups) is None:
        return pairs
    new = [test[~np.isin(groups[test], groups[train])] for train, test in pairs]
    if all(len(rows) >= len(test) / folds for rows, (_, test) in zip(new, pairs, strict=True)):
        return [(train, rows) for rows, (train, _) in zip(new, pairs, strict=True)]
    # The same subjects are followed throughout, so each fold sets some aside, to be new when their turn comes.
    turns = assign_folds(labels, len(labels), folds, np.random.default_rng(0), groups[: len(labels)])
    turns = np.unique(turns, return_inverse=True)[1]
    kept = [_spared(train, turns[train] == fold % (turns.max() + 1), labels) for fold, (train, _) in enumerate(pairs)]
    return [(train, test[~np.isin(groups[test], groups[train])]) for train, (_, test) in zip(kept, pairs, strict=True)]


def _spared(rows: np.ndarray, is_unwanted: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The rows without the unwanted ones, unless their class would be lost."""
    is_left = np.bincount(labels[rows[~is_unwanted]], minlength=labels.max() + 1) > 0
    return rows[~is_unwanted | ~is_left[labels[rows]]]


def _check_time_split(data: Dataset, folds: int) -> tuple[str, ...]:
    windows = _time_windows(data, folds)
    tested = [len(test) for _, test in _time_folds(data, folds)]
    if not all(tested):
        raise InputError(
            f"In window {tested.index(0) + 1} of the split by time, every row is a copy of an earlier row or belongs "
            "to an earlier group, so none can be tested. Lower evaluation.folds. To test on later rows of known "
            "groups, remove data.group and set data.independent=true."
        )
    first = np.count_nonzero(windows == 0)
    notices = [f"Split by time: the earliest {counted(first, 'row')} serve for training only."]
    if seen := len(windows) - first - sum(tested):
        notices.append(f"Not tested, since the model has met their case at an earlier time: {counted(seen, 'row')}.")
    return tuple(notices)


def _rows_by_class(labels: np.ndarray) -> list[np.ndarray]:
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def _units(labels: np.ndarray, groups: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What is dealt out whole, rows or groups: each row's unit, and each unit's stratum and size."""
    if groups is None:
        return np.arange(len(labels)), labels, np.ones(len(labels), np.int64)
    _, unit_of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    # A group counts as its rarest class, which is the one that most needs spreading.
    rarity = np.argsort(np.argsort(np.bincount(labels), kind="stable"))
    strata = np.full(len(sizes), len(rarity))
    np.minimum.at(strata, unit_of_row, rarity[labels])
    return unit_of_row, strata, sizes


def _shuffled_within(strata: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    order = rng.permutation(len(strata))
    return order[np.argsort(strata[order], kind="stable")]


def _training_part(data: Dataset) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The rows that are not the data's own test rows, their strata and their cases."""
    count = len(data.inputs) if data.test_start is None else data.test_start
    labels = data.outcome.split_strata(data.target[:count])
    return np.arange(count), labels, None if data.cases.units is None else data.cases.units[:count]


def _units_per_class(labels: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    if groups is None:
        return np.bincount(labels)
    return np.array([np.count_nonzero(np.diff(np.sort(groups[members]))) + 1 for members in _rows_by_class(labels)])


def _needed_for_training(labels: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """A mask of the rows, or whole groups, without which a class could not be learnt."""
    if groups is None:
        return np.bincount(labels)[labels] == 1
    by_class = [groups[members] for members in _rows_by_class(labels)]
    return np.isin(groups, [own[0] for own in by_class if (own == own[0]).all()])
