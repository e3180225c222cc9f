"""`data.subgroups`: the columns for whose levels the figures are also given, and each row's level in them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from nldacli.data.columns.fields import FieldKind, Fields, Labels
from nldacli.data.columns.gap_codes import find_gap_codes
from nldacli.data.dataset import Column, Dataset, Subgrouping
from nldacli.data.notation import GAP, cell_text, format_number, sort_labels
from nldacli.data.readers.table import MAX_SUBGROUP_LEVELS, Table
from nldacli.data.source import DataSource
from nldacli.errors import InputError

_MOST_UNCUT_VALUES = 10
ROWS_OF_A_CENTRE = 20  # the median. Smaller groups are subjects, whose own figures would say nothing.
_ROUNDING = 0.03  # the share of the rows that a rounder cut may move

FileRows = tuple[Fields, np.ndarray]  # a file, and those of its rows that are in the data set


def subgroup_kinds(table: Table, source: DataSource) -> dict[str, FieldKind]:
    """How to read each column, unless it has another role."""
    labels = {*table.categorical, *table.textual, *table.dates, *source.categorical}
    return {
        name: "numbers" if cuts else "labels" if name in labels else "input" for name, cuts in source.subgroups.items()
    }


def with_subgroups(data: Dataset, files: Sequence[FileRows], source: DataSource) -> Dataset:
    if not source.subgroups:
        return data
    subgroupings, codes, notices = [], [], []
    for name, cuts in source.subgroups.items():
        if name in data.target_names:
            raise InputError(f"data.subgroups names the target, '{name}'. Name a column that describes the cases.")
        values = None
        if cuts or not any(isinstance(fields[name], Labels) for fields, _ in files):
            values = _numbers(data, files, name, source)
            if not cuts and len(np.unique(values[~np.isnan(values)])) > _MOST_UNCUT_VALUES:
                cuts = _thirds(values[~np.isnan(values)])
                listed = ", ".join(map(format_number, cuts))
                notices.append(
                    f"The subgroups of '{name}' are cut at {listed}, near its thirds. Choose the cuts as in "
                    f"data.subgroups={{{name}: [{listed}]}} or, if its numbers are codes, list it in data.categorical."
                )
        if values is None:
            labels = _joined([fields.labels(name).select(rows) for fields, rows in files])
        else:
            labels = _bands(values, cuts) if cuts else _as_labels(values)
        if len(labels.names) > MAX_SUBGROUP_LEVELS:
            raise InputError(
                f"'{name}' has {len(labels.names)} levels, and data.subgroups takes at most {MAX_SUBGROUP_LEVELS}. "
                "Join some with data.recode, or name another column."
            )
        subgroupings.append(Subgrouping(name, (*labels.names, GAP), cuts))
        codes.append(np.where(labels.codes < 0, len(labels.names), labels.codes))
    return replace(
        data,
        subgroupings=tuple(subgroupings),
        subgroup_levels=np.column_stack(codes),
        notices=(*data.notices, *notices),
    )


def remembered_subgroups(data: Dataset) -> Mapping[str, Sequence[float]]:
    """For a model's file, so that a later table has the same bands."""
    return {each.name: list(each.cuts) for each in data.subgroupings}


def with_remembered(source: DataSource, remembered: Mapping[str, Sequence[float]], table: Table) -> DataSource:
    """With those of the training table's subgroups that this table has. What was not cut then is not cut now."""
    subgroups = {name: tuple(cuts) for name, cuts in remembered.items() if name in table.names}
    uncut = (name for name, cuts in subgroups.items() if not cuts)
    return source.model_copy(update={"subgroups": subgroups, "categorical": (*source.categorical, *uncut)})


def subgroups_of(data: Dataset) -> dict[str, Labels]:
    """Those that were asked for and, where the groups are few and large, as centres are, the groups too."""
    found = {}
    if data.subgroup_levels is not None:
        for each, codes in zip(data.subgroupings, data.subgroup_levels.T, strict=True):
            found[each.name] = Labels(each.levels, codes)
    key, names, groups = data.cases.key, data.cases.names, data.cases.groups
    if key is None or names is None or groups is None or key.certainty == "possible" or key.column in found:
        return found
    sizes = np.unique(groups, return_counts=True)[1]
    if 1 < len(sizes) <= MAX_SUBGROUP_LEVELS and np.median(sizes) >= ROWS_OF_A_CENTRE:
        labels = _as_labels(key.read(names))
        if len(labels.names) <= MAX_SUBGROUP_LEVELS:
            found[key.column] = Labels((*labels.names, GAP), labels.codes % (len(labels.names) + 1))
    return found


def with_centres(data: Dataset) -> Dataset:
    """With the centres among the subgroups, where they stay when they are no longer the cases."""
    found = subgroups_of(data)
    centres = [Subgrouping(name, labels.names) for name, labels in found.items()][len(data.subgroupings) :]
    if not centres:
        return data
    levels = np.column_stack([labels.codes for labels in found.values()])
    return replace(data, subgroupings=(*data.subgroupings, *centres), subgroup_levels=levels)


def _numbers(data: Dataset, files: Sequence[FileRows], name: str, source: DataSource) -> np.ndarray:
    """With gaps for codes such as −999, as an input has them."""
    for column, values in zip(data.columns, data.inputs.T, strict=True):
        if column.name == name and not column.reads_labels:
            return values
    values = np.concatenate([fields.numbers(name)[rows] for fields, rows in files])
    exempt = source.numeric if source.gap_codes else [name]
    return find_gap_codes(values[:, None], [Column(name)], exempt)[0][:, 0]


def _thirds(values: np.ndarray) -> tuple[float, ...]:
    """Each with the fewest digits that part the rows in nearly the same way. No band is empty."""
    above_least = values[values > values.min()].min()
    cuts = set()
    for exact in np.maximum(np.quantile(values, [1 / 3, 2 / 3], method="higher"), above_least):
        for digits in range(1, 18):
            cut = float(f"{exact:.{digits}g}")
            if values.min() < cut <= values.max() and np.mean((values < cut) != (values < exact)) <= _ROUNDING:
                cuts.add(cut)
                break
    return tuple(sorted(cuts))


def _bands(values: np.ndarray, cuts: Sequence[float]) -> Labels:
    texts = list(map(format_number, cuts))
    middle = (f"{low} to under {high}" for low, high in pairwise(texts))
    codes = np.where(np.isnan(values), -1, np.searchsorted(cuts, values, "right"))
    return Labels((f"under {texts[0]}", *middle, f"{texts[-1]} or more"), codes)


def _as_labels(values: np.ndarray) -> Labels:
    distinct, codes = np.unique(values, return_inverse=True)
    labels = Labels(tuple(map(cell_text, distinct.tolist())), codes).without([""])
    return labels.select(np.arange(len(values)))


def _joined(parts: Sequence[Labels]) -> Labels:
    """A later file may spell a level in another way."""
    names = set(parts[0].names)
    for labels in parts[1:]:
        is_new = Labels(labels.names, np.arange(len(labels.names))).positions_in(parts[0].names) < 0
        names.update(np.array(labels.names, object)[is_new])
    ordered = sort_labels(names)
    return Labels(ordered, np.concatenate([labels.positions_in(ordered) for labels in parts]))
