"""The target: whether it is a class or a quantity, and its values."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nldacli.data.columns.aggregates import summary_notices, summary_rows
from nldacli.data.columns.fields import Fields, Labels
from nldacli.data.columns.gap_codes import codes_among
from nldacli.data.columns.inference import FEW_LEVELS, common_sign, holds_numbers
from nldacli.data.columns.matching import labels_as_trained
from nldacli.data.dataset import Task
from nldacli.data.notation import format_number, is_blank, is_number, truth_of, without_zero_fraction
from nldacli.data.readers.table import MAX_CLASSES
from nldacli.errors import InputError, counted, quoted

_FEW_WHOLE_NUMBERS = 20  # more than these are a quantity, unless the models are classifiers
_ROWS_PER_CLASS = 5


@dataclass(frozen=True)
class Target:
    rows: np.ndarray  # the rows that have one
    values: np.ndarray
    classes: tuple[str, ...] | None
    notices: list[str]


def without_target_gaps(
    fields: Fields, names: Sequence[str], finds_codes: bool, known: Collection[str] = (), named: Collection[str] = ()
) -> tuple[Fields, dict[str, dict[str, str]]]:
    """With gaps for NA among numbers and for codes such as −999, unless they are `known` or `named` classes.

    Also the codes by column, as a recoding.
    """
    gathered, notices, recodings = dict(fields.gathered), [], {}
    for name in names:
        field = fields[name]
        if isinstance(field, Labels):
            field = gathered[name] = field.without(set(_marks_for_gaps(field.names, known)).difference(named))
            if not all(is_number(label) or is_blank(label) for label in field.names):
                continue
        if not finds_codes:
            continue
        numbers = fields.numbers(name)
        # A class can well be called 9 or −1.
        codes = [code for code in codes_among(numbers) if code < -1 or code > 9 or not isinstance(field, Labels)]
        codes = [code for code in codes if format_number(code) not in map(without_zero_fraction, (*known, *named))]
        if not codes:
            continue
        if isinstance(field, Labels):
            gathered[name] = field.without([label for label in field.names if fields.notation.number(label) in codes])
        else:
            gathered[name] = [np.where(np.isin(numbers, codes), np.nan, numbers)]
        recodings[name] = dict.fromkeys(map(format_number, codes), "")
        notices.append(
            f"Far from the other values of the target '{name}', and so read as a gap: {', '.join(recodings[name])}. "
            "To use it as a value, set data.gap_codes=false."
        )
    table = replace(fields.table, notices=(*fields.table.notices, *notices))
    return replace(fields, table=table, gathered=gathered), recodings


def _marks_for_gaps(labels: Sequence[str], known: Collection[str]) -> list[str]:
    """NA and its like, among numbers or beside yes and no. Among other words, NA may be North America."""
    marks = [label for label in labels if is_blank(label) and label not in known]
    if known or not marks:
        return marks
    others = [label for label in labels if label not in marks]
    if len(others) == 2 and set(map(truth_of, others)) == {True, False}:
        return marks
    if len(others) < 2 or not all(map(is_number, others)):
        return []
    has_zero = "0" in map(without_zero_fraction, others)
    return [mark for mark in marks if has_zero or mark.lower() != "none"]  # none, 1, 2 and 3 are four classes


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


def read_target(
    fields: Fields,
    names: tuple[str, ...],
    has_classes: bool,
    known: tuple[str, ...] | None = None,
    class_labels: Mapping[str, str] | None = None,
    named: Collection[str] = (),
) -> Target:
    """For test rows, `known` are the training table's classes, and `class_labels` their labels by code.

    `named` are those that the user has called classes.
    """
    label = fields.table.label
    if has_classes and len(names) > 1:
        raise InputError(f"{label}: classification takes one target, not {quoted(names)}. Change data.target.")
    if not has_classes:
        values = np.column_stack([fields.numbers(name) for name in names])
        rows = np.flatnonzero(~np.isnan(values).any(axis=1))
    else:
        labels = labels_as_trained(fields, names[0], known, class_labels or {}) if known else fields.labels(names[0])
        rows = np.flatnonzero(labels.codes >= 0)
    summaries = summary_rows(fields) if fields.origins is None else rows[:0]  # an expanded table has none left
    rows = np.delete(rows, np.flatnonzero(np.isin(rows, summaries)))
    if not len(rows):
        raise InputError(f"{label}: no row has a value for the target {quoted(names)}. Check data.target.")
    absent = len(fields.lines) - len(rows) - len(summaries)
    notices = [f"Left out {counted(absent, 'row')} of {label} with no value for {quoted(names)}."] if absent else []
    notices += summary_notices(fields, summaries)
    if not has_classes:
        return Target(rows, values[rows], None, notices)
    if known is not None:
        codes = labels.positions_in(known)[rows]
        if (codes < 0).any():
            row = rows[np.argmax(codes < 0)]
            raise InputError(
                f"{fields.place(row, names[0])}: the training rows have no class '{labels.names[labels.codes[row]]}'. "
                f"Their classes are {quoted(known)}: set data.recode for another spelling, or delete "
                "any row of another class."
            )
        return Target(rows, codes, known, notices)
    _check_class_count(f"{label}: the target '{names[0]}'", labels, len(rows))
    typed, labels = labels, labels.select(rows)
    if len(labels.names) == 1:
        raise InputError(
            f"{label}: the target '{names[0]}' has only one class, {quoted(labels.names)}, and at least two are "
            "needed. Check data.target."
            + (" A gap in one column only is written as data.missing.COLUMN=VALUE." if fields.notation.missing else "")
        )
    notices += case_notices(names[0], labels.names)
    if merged := [name for name in typed.names if name not in labels.names and name != without_zero_fraction(name)]:
        notices.append(f"In '{names[0]}', {quoted(merged)} is read as the same class as the whole number.")
    if marks := [name for name in labels.names if is_blank(name) and name not in named]:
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
