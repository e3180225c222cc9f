"""The inputs: which columns are worth keeping, and their matrix."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nldacli.data.columns.fields import Fields, Labels
from nldacli.data.columns.identifiers import (
    DATES,
    POSTCODE_NAME,
    compound_form,
    reason_to_leave_out,
)
from nldacli.data.columns.inference import has_leading_zeros, holds_numbers
from nldacli.data.columns.quantities import doubt_about_quantity
from nldacli.data.columns.ranges import in_training_units, with_ranges
from nldacli.data.columns.targets import case_notices
from nldacli.data.dataset import Column
from nldacli.data.limits import MAX_CATEGORIES
from nldacli.data.notation import is_number
from nldacli.data.readers.table import counted, quoted
from nldacli.data.source import DataSource
from nldacli.errors import InputError

_ROWS_FOR_AN_EMPTY_COLUMN = 20  # fewer may all have a gap by chance


class Choice(NamedTuple):
    columns: tuple[Column, ...]
    left_out: list[str]
    notices: list[str]


def choose_columns(fields: Fields, names: Sequence[str], rows: np.ndarray, source: DataSource) -> Choice:
    """The columns among `names` that can serve as inputs, and what the user should know of them."""
    table = fields.table
    declared = table.categorical.union(source.categorical)
    insisted = declared.union(source.features, source.numeric, source.keep)
    columns, notices = [], []
    left_out: dict[str, list[str]] = {}
    for name in names:
        field = fields[name]
        is_text = name in declared or name in table.textual or name in table.dates
        if isinstance(field, Labels) and not is_text and _turned_out_numeric(field, fields):
            _check_complete(fields, name, field)
            field = fields.numbers(name)
        is_postcode = not is_text and name not in source.numeric and bool(POSTCODE_NAME.fullmatch(name))
        if is_postcode:
            field = fields.labels(name)
        values = np.where(field.codes < 0, np.nan, field.codes) if isinstance(field, Labels) else field
        reason = "no values" if np.isnan(values).all() else None
        if reason is None and name not in insisted:
            reason = DATES if name in table.dates else reason_to_leave_out(name, field, len(names) == 1)
        if reason is not None:
            left_out.setdefault(reason, []).append(name)
        elif isinstance(field, Labels):
            _check_complete(fields, name, field)
            categories = field.select(rows).names
            columns.append(Column(name, categories))
            notices += case_notices(name, categories)
            if is_postcode or (not is_text and has_leading_zeros(categories)):
                cause = "is named like a postcode" if is_postcode else "has leading zeros"
                notices.append(f"'{name}' {cause}, so its values are read as codes; data.numeric undoes that.")
            elif name not in insisted and (form := compound_form(categories)):
                notices.append(f"'{name}' is read as categories, but seems to hold {form}.")
            elif not is_text and any(map(is_number, categories)):
                notices.append(f"'{name}' mixes numbers and words, and is read as categories: {quoted(categories)}.")
        else:
            columns += with_ranges([Column(name, sign=fields.signs.get(name, ""))], field[rows, None])
            if name not in insisted and (doubt := doubt_about_quantity(name, field)):
                notices.append(f"'{name}' {doubt}.")
    notices += [f"Left out {quoted(names)}: {reason}." for reason, names in left_out.items()]
    if not columns:
        raise InputError(f"{fields.table.label} has no usable input. {' '.join(notices)}")
    return Choice(tuple(columns), [name for names in left_out.values() for name in names], notices)


def _turned_out_numeric(labels: Labels, fields: Fields) -> bool:
    """A column that is empty throughout the first block of rows was gathered as labels."""
    early = np.unique(labels.codes[: len(fields.table.first.lines)]).tolist()
    is_empty = all(code < 0 or fields.notation.is_missing(labels.names[code]) for code in early)
    return is_empty and holds_numbers(labels.counts(), fields.notation)


def input_matrix(
    columns: Sequence[Column], parts: Sequence[tuple[Fields, np.ndarray]], tells_of_gaps: bool = True
) -> tuple[np.ndarray, list[str]]:
    """The given rows of each part, one after another, and notices on what is missing or unknown in them."""
    inputs = np.empty((sum(len(rows) for _, rows in parts), len(columns)))
    notices, start = [], 0
    for fields, rows in parts:
        notices += _fill_inputs(inputs[start : start + len(rows)], fields, columns, rows, tells_of_gaps)
        start += len(rows)
    return inputs, notices


def _fill_inputs(
    matrix: np.ndarray, fields: Fields, columns: Sequence[Column], rows: np.ndarray, tells_of_gaps: bool
) -> list[str]:
    """Write the rows into `matrix`, and say what is missing or unknown in them."""
    notices, gaps = [], {}
    for index, column in enumerate(columns):
        if column.categories is None:
            values = fields.numbers(column.name)[rows]
            sign = fields.signs.get(column.name, column.sign)
            values, converted = in_training_units(values, sign, column, fields.table.label)
            notices += converted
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
    if empty := [name for name, count in gaps.items() if count == len(rows) >= _ROWS_FOR_AN_EMPTY_COLUMN]:
        notices.append(f"No row of {fields.table.label} has a value for {quoted(empty)}.")
    if gaps and tells_of_gaps:
        listed = ", ".join(f"{count} in '{name}'" for name, count in list(gaps.items())[:6])
        notices.append(
            f"{fields.table.label} has {counted(sum(gaps.values()), 'missing value')}, to be imputed from the "
            f"training rows: {listed}{', …' if len(gaps) > 6 else ''}."
        )
    return notices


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


def _check_complete(fields: Fields, name: str, labels: Labels) -> None:
    if len(labels.names) > MAX_CATEGORIES:
        raise InputError(
            f"{fields.table.label}: column '{name}' has more than {MAX_CATEGORIES} categories, which is the limit. "
            "Merge them, or name the column in data.drop or data.group."
        )
