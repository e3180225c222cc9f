"""Dividing rows into training and test: stratified by class, with each group's rows on one side."""

import heapq
from dataclasses import dataclass
from typing import Literal

import numpy as np

from nldacli.data.dataset import Dataset
from nldacli.data.readers.table import quoted
from nldacli.errors import InputError

SplitKind = Literal["train", "test", "holdout", "cv"]

_SIZE_BLUR = 3  # groups within this factor in size can be dealt out in either order


@dataclass(frozen=True)
class Split:
    repeat: int
    fold: int
    train: np.ndarray  # sorted row numbers
    test: np.ndarray


def make_split(
    data: Dataset, kind: SplitKind, *, folds: int, test_share: float, seed: int, repeat: int, fold: int
) -> Split:
    """One split of those that `check_split` has approved. The folds of one repeat come from one draw."""
    rows, labels, groups = _training_part(data)
    if kind == "train":
        return Split(repeat, fold, rows, rows)
    if kind == "test":
        return Split(repeat, fold, rows, np.arange(len(rows), len(data.inputs)))
    rng = np.random.default_rng([seed, repeat])
    free = ~_needed_for_training(labels, groups)
    free_groups = None if groups is None else groups[free]
    held_out = np.zeros(len(rows), bool)
    if kind == "cv":
        held_out[free] = assign_folds(labels[free], int(free.sum()), folds, rng, free_groups) == fold
    else:
        held_out[free] = hold_out(labels[free], test_share, rng, free_groups)
    if groups is not None:
        # Groups of mixed classes can, by chance, take all of a class with them.
        for label in np.setdiff1d(labels, labels[~held_out]):
            held_out[groups == groups[np.argmax(labels == label)]] = False
    return Split(repeat, fold, rows[~held_out], rows[held_out])


def check_split(data: Dataset, kind: SplitKind, *, folds: int, test_share: float) -> tuple[str, ...]:
    """Refuse a split that cannot be made, and say where one will be uneven."""
    if kind == "test" and data.test_start is None:
        raise InputError(
            f"{data.name} has no test rows of its own. Give data.test_path, or set evaluation.split to cv or holdout."
        )
    rows, labels, groups = _training_part(data)
    if kind == "test" and groups is not None and data.groups is not None:
        shared = len(np.intersect1d(groups, data.groups[len(rows) :]))
        return (f"Groups with both training and test rows: {shared}.",) if shared else ()
    if kind in ("train", "test"):
        return ()
    if kind == "cv" and folds < 2:
        raise InputError(f"Cross-validation needs at least 2 folds, not {folds}. Raise evaluation.folds.")
    if kind == "holdout" and not 0 < test_share < 1:
        raise InputError(f"evaluation.test_share must lie between 0 and 1, and {test_share} does not.")
    unit, members = ("row", rows) if groups is None else ("group", groups)
    available = len(np.unique(members[~_needed_for_training(labels, groups)]))
    if available < (needed := folds if kind == "cv" else 2):
        remedy = "Lower evaluation.folds" if available >= 2 else f"Give every class two {unit}s or more"
        raise InputError(
            f"The split needs {needed} {unit}s that can be held out, and {data.name} has {available}. "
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
    unit_of_row, strata, sizes = _units(np.zeros(rows, np.int64) if labels is None else labels, groups)
    order = _shuffled_within(strata, rng)
    fold_of_unit = np.empty(len(order), np.int64)
    if groups is None:
        fold_of_unit[order] = np.arange(rows) % folds
        return fold_of_unit
    totals = [0] * folds
    for units in np.split(order, np.flatnonzero(np.diff(strata[order])) + 1):
        # Large groups first, each to the fold that has least of this class. A strict order would repeat one split.
        units = units[np.argsort(-sizes[units] * rng.uniform(1, _SIZE_BLUR, len(units)))]
        loads = sorted((0, total, fold) for fold, total in enumerate(totals))
        for unit, size in zip(units.tolist(), sizes[units].tolist(), strict=True):
            load, total, fold = loads[0]
            fold_of_unit[unit], totals[fold] = fold, total + size
            heapq.heapreplace(loads, (load + size, total + size, fold))
    return rng.permutation(folds)[fold_of_unit[unit_of_row]]


def hold_out(labels: np.ndarray, share: float, rng: np.random.Generator, groups: np.ndarray | None) -> np.ndarray:
    """A mask of about `share` of each class: never all of one, and never nothing at all."""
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
    return chosen[unit_of_row]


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
    """The rows that are not the data's own test rows, their classes (one, in regression) and their groups."""
    count = len(data.inputs) if data.test_start is None else data.test_start
    labels = np.zeros(count, np.int64) if data.classes is None else data.target[:count]
    return np.arange(count), labels, None if data.groups is None else data.groups[:count]


def _units_per_class(labels: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    if groups is None:
        return np.bincount(labels)
    classes = labels.max() + 1
    return np.bincount(np.unique(groups * classes + labels) % classes)


def _needed_for_training(labels: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """A mask of the rows, or whole groups, without which a class could not be learnt."""
    alone = _units_per_class(labels, groups)[labels] == 1
    return alone if groups is None else np.isin(groups, groups[alone])
