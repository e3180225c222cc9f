"""The target: whether it is a class or a quantity, and its values."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from nldacli.data.columns.fields import Fields, Labels
from nldacli.data.columns.inference import FEW_LEVELS, common_sign, holds_numbers
from nldacli.data.columns.summaries import summary_rows
from nldacli.data.dataset import Task
from nldacli.data.limits import MAX_CLASSES
from nldacli.data.notation import is_blank, without_zero_fraction
from nldacli.data.readers.table import counted, quoted
from nldacli.errors import InputError

_FEW_WHOLE_NUMBERS = 20  # more than these are a quantity, unless the models are classifiers
_ROWS_PER_CLASS = 5


@dataclass(frozen=True)
class Target:
    rows: np.ndarray  # the rows that have one
    values: np.ndarray
    classes: tuple[str, ...] | None
    notices: list[str]


def infer_task(fields: Fields, names: tuple[str, ...], default: Task | None) -> Task:
    if len(names) > 1:
        return "regression"
    field = fields[names[0]]
    if isinstance(field, Labels):
        if not holds_numbers(field.counts(), fields.notation):
            return "classification"
        if len(field.names) <= FEW_LEVELS and common_sign(field.names):
            return "classification"
    numbers = fields.numbers(names[0])
    numbers = numbers[~np.isnan(numbers)]
    distinct = np.unique(numbers)
    if (distinct != np.round(distinct)).any():
        return "regression"
    if len(distinct) <= 2:
        return "classification"
    if len(distinct) <= min(_FEW_WHOLE_NUMBERS, len(numbers) / 2):
        return default or "classification"
    if len(distinct) <= min(MAX_CLASSES, len(numbers) / _ROWS_PER_CLASS):
        return default or "regression"
    return "regression"


def read_target(fields: Fields, names: tuple[str, ...], task: Task, known: tuple[str, ...] | None = None) -> Target:
    """`known` are the training table's classes, when these are test rows."""
    label = fields.table.label
    if task == "classification" and len(names) > 1:
        raise InputError(f"{label}: classification takes one target, not {quoted(names)}. Change data.target.")
    if task == "regression":
        values = np.column_stack([fields.numbers(name) for name in names])
        rows = np.flatnonzero(~np.isnan(values).any(axis=1))
    else:
        labels = fields.labels(names[0])
        rows = np.flatnonzero(labels.codes >= 0)
    summaries = summary_rows(fields)
    rows = np.delete(rows, np.flatnonzero(np.isin(rows, summaries)))
    if not len(rows):
        raise InputError(f"{label}: no row has a value for the target {quoted(names)}. Check data.target.")
    absent = len(fields.lines) - len(rows) - len(summaries)
    notices = [f"Left out {counted(absent, 'row')} of {label} with no value for {quoted(names)}."] if absent else []
    if len(summaries):
        places = f"{fields.table.row_word} {', '.join(map(str, fields.lines[summaries[:10]].tolist()))}"
        notices.append(f"Left out {counted(len(summaries), 'row')} of {label} with totals or averages: {places}.")
    if task == "regression":
        return Target(rows, values[rows], None, notices)
    if known is not None:
        codes = labels.positions_in(known)[rows]
        if (codes < 0).any():
            row = rows[np.argmax(codes < 0)]
            raise InputError(
                f"{fields.place(row, names[0])}: the training rows have no class '{labels.names[labels.codes[row]]}'. "
                f"Their classes are {quoted(known)}: recode the column, or delete any row of another class."
            )
        return Target(rows, codes, known, notices)
    _check_class_count(f"{label}: the target '{names[0]}'", labels, len(rows))
    typed, labels = labels, labels.select(rows)
    if len(labels.names) == 1:
        raise InputError(
            f"{label}: the target '{names[0]}' has only one class, {quoted(labels.names)}, and at least two are "
            "needed. Check data.target."
        )
    notices += case_notices(names[0], labels.names)
    if merged := [name for name in typed.names if name not in labels.names and name != without_zero_fraction(name)]:
        notices.append(f"In '{names[0]}', {quoted(merged)} is read as the same class as the whole number.")
    if marks := [name for name in labels.names if is_blank(name)]:
        notices.append(f"{quoted(marks)} in '{names[0]}' is read as a class; if it is a gap, list it in data.missing.")
    return Target(rows, labels.codes, labels.names, notices)


def case_notices(column: str, labels: Iterable[str]) -> list[str]:
    spellings = defaultdict(list)
    for label in labels:
        spellings[without_zero_fraction(unicodedata.normalize("NFKC", label).casefold().rstrip("."))].append(label)
    alike = [label for group in spellings.values() if len(group) > 1 for label in group]
    return [f"In '{column}', labels that differ only in case or form are kept apart: {quoted(alike)}."] if alike else []


def _check_class_count(subject: str, labels: Labels, rows: int) -> None:
    remedy = "Set data.target to the column of classes, or data.task to regression."
    if len(labels.names) > MAX_CLASSES:
        raise InputError(f"{subject} has {len(labels.names)} classes; the limit is {MAX_CLASSES}. {remedy}")
    if len(labels.names) == rows > 2:
        raise InputError(f"{subject} has a different value in every row. {remedy}")
