"""The inputs: which columns are worth keeping, and their matrix."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nldacli.data.columns.fields import Field, Fields, Labels
from nldacli.data.columns.inference import holds_numbers
from nldacli.data.columns.targets import case_notices
from nldacli.data.dataset import Column
from nldacli.data.limits import MAX_CATEGORIES
from nldacli.data.notation import is_number
from nldacli.data.readers.table import counted, quoted
from nldacli.data.source import DataSource
from nldacli.errors import InputError

_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")
_IDENTIFIER_NAME = re.compile(r"(?i:(.*[\W_])?id|id[\W_].*|index|row[\W_]?(names?|number|id)?|#)|.*[a-z]I[Dd]")
_DATE = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?([-/.])(\d\d?|[A-Za-z]{3})\2(\d\d|\d{4}))([ T]\d\d?:.*)?")
_ENOUGH_ROWS = 10  # fewer can all differ, or count up, by chance


def choose_columns(
    fields: Fields, names: Sequence[str], rows: np.ndarray, source: DataSource
) -> tuple[tuple[Column, ...], list[str]]:
    """The columns among `names` that can serve as inputs, and what the user should know of them."""
    declared = fields.table.categorical.union(source.categorical)
    insisted = declared.union(source.features)
    columns, notices = [], []
    left_out: dict[str, list[str]] = {}
    for name in names:
        field = fields[name]
        if isinstance(field, Labels) and name not in declared and holds_numbers(field.counts(), fields.notation):
            _check_complete(fields, name, field)
            field = fields.numbers(name)  # it was empty throughout the first block
        if reason := _reason_to_leave_out(name, field, name in insisted, len(names) == 1):
            left_out.setdefault(reason, []).append(name)
        elif isinstance(field, Labels):
            _check_complete(fields, name, field)
            categories = field.select(rows).names
            columns.append(Column(name, categories))
            notices += case_notices(name, categories)
            if name not in declared and any(map(is_number, categories)):
                notices.append(f"'{name}' mixes numbers and words, and is read as categories: {quoted(categories)}.")
        else:
            columns.append(Column(name))
            if name not in insisted and (_IDENTIFIER_NAME.fullmatch(name) or _follows_the_rows(field)):
                notices.append(
                    f"'{name}' may be an identifier, and is used as a number; "
                    "data.drop, data.categorical or data.group may suit it."
                )
    notices += [f"Left out {quoted(names)}: {reason}." for reason, names in left_out.items()]
    if not columns:
        raise InputError(f"{fields.table.label} has no usable input. {' '.join(notices)}")
    return tuple(columns), notices


def fill_inputs(matrix: np.ndarray, fields: Fields, columns: Sequence[Column], rows: np.ndarray) -> list[str]:
    """Write the rows into `matrix`, and say what is missing or unknown in them."""
    notices, gaps = [], {}
    for index, column in enumerate(columns):
        if column.categories is None:
            values = fields.numbers(column.name)[rows]
            missing = np.isnan(values)
        else:
            labels = fields.labels(column.name)
            codes = labels.positions_in(column.categories)[rows]
            values = np.where(codes < 0, np.nan, codes)
            missing = labels.codes[rows] < 0
            if (unknown := rows[(codes < 0) & ~missing]).size:
                new = sorted(labels.names[code] for code in np.unique(labels.codes[unknown]))
                notices.append(
                    f"In {counted(len(unknown), 'row')} of {fields.table.label}, '{column.name}' has a category "
                    f"not seen in training, which is treated as unknown: {quoted(new)}."
                )
        matrix[:, index] = values
        if missing.any():
            gaps[column.name] = int(missing.sum())
    if gaps:
        listed = ", ".join(f"{count} in '{name}'" for name, count in list(gaps.items())[:6])
        notices.append(
            f"{fields.table.label} has {counted(sum(gaps.values()), 'missing value')}, to be imputed from the "
            f"training rows: {listed}{', …' if len(gaps) > 6 else ''}."
        )
    return notices


def with_ranges(columns: Sequence[Column], matrix: np.ndarray) -> tuple[Column, ...]:
    ranges = zip(np.fmin.reduce(matrix).tolist(), np.fmax.reduce(matrix).tolist(), strict=True)
    return tuple(
        column if column.categories is not None or np.isnan(low) else replace(column, range=(low, high))
        for column, (low, high) in zip(columns, ranges, strict=True)
    )


def redundancy_notices(matrix: np.ndarray, columns: Sequence[Column]) -> list[str]:
    is_constant = np.fmin.reduce(matrix) == np.fmax.reduce(matrix)
    names = [column.name for column, constant in zip(columns, is_constant, strict=True) if constant]
    notices = [f"Constant, and so of no use as an input: {quoted(names)}."] if names else []
    alike: dict[bytes, list[str]] = {}
    for index in np.flatnonzero(~is_constant).tolist():
        alike.setdefault(hashlib.sha256(matrix[:, index].tobytes()).digest(), []).append(columns[index].name)
    if copies := [f"'{name}' (as '{first}')" for first, *rest in alike.values() for name in rest]:
        notices.append(f"A copy of another input: {', '.join(copies[:6])}{', …' * (len(copies) > 6)}.")
    return notices


def _follows_the_rows(values: np.ndarray) -> bool:
    """Whole numbers that only rise or only fall, as a register's do. In a sorted file they give the class away."""
    steps = np.diff(values)
    is_monotonic = bool((steps > 0).all() or (steps < 0).all())
    return is_monotonic and len(values) >= _ENOUGH_ROWS and not (values % 1).any()


def _check_complete(fields: Fields, name: str, labels: Labels) -> None:
    if not labels.complete or len(labels.names) > MAX_CATEGORIES:
        raise InputError(
            f"{fields.table.label}: column '{name}' has more than {MAX_CATEGORIES} categories, which is the limit. "
            "Merge them, or name the column in data.drop or data.group."
        )


def _reason_to_leave_out(name: str, field: Field, insisted: bool, alone: bool) -> str | None:
    present = field.codes[field.codes >= 0] if isinstance(field, Labels) else field[~np.isnan(field)]
    if not len(present):
        return "no values"
    if insisted:
        return None
    identifier = "an identifier or row number (data.features keeps a column)"
    if _INDEX_NAME.fullmatch(name):
        return identifier
    named = bool(_IDENTIFIER_NAME.fullmatch(name))
    enough = len(present) >= _ENOUGH_ROWS
    if isinstance(field, Labels):
        if all(map(_DATE.fullmatch, field.names)):
            return "dates, which are neither numbers nor categories"
        many = named or len(field.names) > MAX_CATEGORIES
        share = len(field.names) / len(present)
        return identifier if (many and share > 0.5) or (enough and share > 0.9) else None
    counts_rows = enough and not alone and present.min() in (0, 1) and np.ptp(present) == len(present) - 1
    if not (named or counts_rows) or (present != np.round(present)).any():
        return None
    distinct = len(np.unique(present))
    return identifier if distinct == len(present) or (named and distinct > len(present) / 2) else None
