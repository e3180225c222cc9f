"""The inputs: which columns are worth keeping, and their matrix."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nldacli.data.columns.answers import SEPARATORS, answer_flags, find_separator, read_answers, tick_flag
from nldacli.data.columns.fields import Field, Fields, Labels
from nldacli.data.columns.gap_codes import read_codes
from nldacli.data.columns.identifiers import DATES, POSTCODE_NAME, compound_form, reason_to_leave_out
from nldacli.data.columns.inference import (
    has_leading_zeros,
    holds_codes,
    holds_numbers,
    holds_serial_dates,
    thousands_points,
)
from nldacli.data.columns.matching import labels_as_trained
from nldacli.data.columns.ranges import in_training_units
from nldacli.data.columns.recoding import remembered_recodings
from nldacli.data.columns.targets import case_notices
from nldacli.data.dataset import Column
from nldacli.data.notation import format_number, is_blank, is_number
from nldacli.data.readers.layout import check_size
from nldacli.data.readers.table import MAX_CATEGORIES
from nldacli.data.source import DataSource
from nldacli.errors import InputError, counted, quoted

_ROWS_THAT_TELL_APART = 100  # most columns; only the others are compared whole
_ROWS_FOR_AN_EMPTY_COLUMN = 20  # fewer may all have a gap by chance


class ChosenColumns(NamedTuple):
    columns: tuple[Column, ...]
    left_out: list[str]
    notices: list[str]


class Matrix(NamedTuple):
    inputs: np.ndarray
    has_input: np.ndarray  # for each row, whether any of its cells says something that the model knows
    notices: list[str]


def choose_columns(fields: Fields, names: Sequence[str], rows: np.ndarray, source: DataSource) -> ChosenColumns:
    """The inputs that the columns `names` give, and what the user should know of them."""
    table = fields.table
    declared = table.categorical.union(source.categorical, source.several_answers)
    insisted = declared.union(source.features, source.numeric, source.keep)
    recodings = remembered_recodings(table, source)
    columns: list[Column] = []
    notices, ticks = [], []
    left_out: dict[str, list[str]] = {}
    for name in names:
        is_text = name in declared or name in table.textual or name in table.dates
        field = fields[name]
        if not is_text and name not in source.numeric:
            field, said = _numbers_or_labels(fields, name, source)
            notices += said
        made = _flags(name, field, rows, source)
        is_empty = (field.codes < 0).all() if isinstance(field, Labels) else np.isnan(field).all()
        reason = "no values" if is_empty else None
        if reason is None and name not in insisted and not made:
            is_date = name in table.dates or (not isinstance(field, Labels) and holds_serial_dates(name, field))
            reason = DATES if is_date else reason_to_leave_out(name, field, len(names) == 1)
        if reason is not None:
            left_out.setdefault(reason, []).append(name)
            continue
        if made and made[0].separator:
            notices.append(
                f"'{name}' holds several answers in a cell, and becomes {counted(len(made), 'flag')}: "
                f"{quoted(flag.name for flag in made)}. data.categorical undoes that."
            )
        elif made:
            ticks.append(name)
        elif isinstance(field, Labels):
            _check_complete(fields, name, field)
            categories = field.select(rows).names
            made = [Column(name, categories)]
            notices += case_notices(name, categories)
            notices += [] if is_text else _category_notices(name, categories, name in insisted)
        else:
            made = [Column(name, sign=fields.signs.get(name, ""))]
        if name in recodings or name in table.value_labels:
            labelled, pairs = table.value_labels.get(name, {}), recodings.get(name, {})
            if not made[0].reads_labels:  # a scale with labels at its ends, which an export may write in their place
                codes = {
                    label: pairs.get(code, code) for code, label in labelled.items() if label and not is_number(label)
                }
                labelled, pairs = {}, codes | pairs
            made = [replace(each, recoded=tuple(pairs.items()), value_labels=tuple(labelled.items())) for each in made]
        columns += made
    if ticks:
        notices.append(f"One label or an empty cell, and so read as ticked or not: {quoted(ticks)}.")
    notices += [f"Left out {quoted(names)}: {reason}." for reason, names in left_out.items()]
    if not columns:
        raise InputError(f"{fields.table.label} has no usable input. {' '.join(notices)}")
    check_size(table.label, len(rows), len(columns))
    return ChosenColumns(tuple(columns), [name for names in left_out.values() for name in names], notices)


def _numbers_or_labels(fields: Fields, name: str, source: DataSource) -> tuple[Field, list[str]]:
    """A column whose type nobody has declared."""
    field = fields[name]
    if isinstance(field, Labels) and _turned_out_numeric(field, fields):
        _check_complete(fields, name, field)
        field = fields.numbers(name)
    is_postcode = bool(POSTCODE_NAME.fullmatch(name))
    if is_postcode or (not isinstance(field, Labels) and holds_codes(name, field)):
        cause = "is named like a postcode" if is_postcode else "has a few whole numbers that look like codes"
        return fields.labels(name), [f"'{name}' {cause}, so its values are read as codes; data.numeric undoes that."]
    may_be_misread = fields.table.delimiter is not None and source.decimal is None and fields.notation.decimal == "."
    if may_be_misread and not isinstance(field, Labels) and (examples := thousands_points(field)):
        raise InputError(
            f"{fields.table.label}: '{name}' has {examples}. If that point separates thousands, set "
            "data.decimal=comma, and otherwise data.decimal=point."
        )
    return field, []


def _flags(name: str, field: Field, rows: np.ndarray, source: DataSource) -> list[Column]:
    """The flags of a column of ticks or of several answers. Any other column has none."""
    if not isinstance(field, Labels):
        mark = float(np.fmax.reduce(field))
        is_tick = mark >= 1 and mark % 1 == 0 and np.fmin.reduce(field) == mark and np.isnan(field[rows]).any()
        tick = tick_flag(name, {format_number(mark): 1}) if is_tick and name not in source.numeric else None
        return [tick] if tick else []
    used = Labels(field.names, field.codes[rows])
    counts = {label: count for label, count in used.counts().items() if count}
    if name in source.several_answers:
        text = "".join(counts)
        separator = find_separator(list(counts)) or next((each for each in (*SEPARATORS, " ") if each in text), ",")
        return answer_flags(name, counts, separator)
    if (used.codes < 0).any() and (tick := tick_flag(name, counts)):
        return [tick]
    found = None if name in source.categorical else find_separator(sorted(counts))
    return answer_flags(name, counts, found) if found else []


def _category_notices(name: str, categories: Sequence[str], is_insisted: bool) -> list[str]:
    if POSTCODE_NAME.fullmatch(name):
        return []
    if has_leading_zeros(categories):
        return [f"'{name}' has leading zeros, so its values are read as codes; data.numeric undoes that."]
    if not is_insisted and (form := compound_form(categories)):
        return [f"'{name}' is read as categories, but seems to hold {form}."]
    if any(map(is_number, categories)) and not all(map(is_number, categories)):
        return [f"'{name}' mixes numbers and words, and is read as categories: {quoted(categories)}."]
    return []


def _turned_out_numeric(labels: Labels, fields: Fields) -> bool:
    """A column that is empty throughout the first block of rows was gathered as labels."""
    early = np.unique(labels.codes[fields.lines <= fields.table.first.lines[-1]]).tolist()
    is_empty = all(code < 0 or fields.notation.is_missing(labels.names[code]) for code in early)
    return is_empty and holds_numbers(labels.counts(), fields.notation)


def input_matrix(
    columns: Sequence[Column], fields: Fields, rows: np.ndarray, tells_of_gaps: bool = True, by_column: bool = False
) -> Matrix:
    """These rows as inputs, with notices on what is missing or unknown in them.

    A matrix that is stored `by_column` is much quicker to fill, and slow to draw rows from, as training does.
    """
    inputs = np.empty((len(rows), len(columns)), order="F" if by_column else "C")
    has_input = np.zeros(len(rows), bool)
    has_only_answers = all(column.answer is not None for column in columns)
    notices, gaps = [], {}
    places_of: dict[str, list[int]] = {}
    for index, column in enumerate(columns):
        places_of.setdefault(column.source, []).append(index)
    for name, places in places_of.items():
        column = columns[places[0]]
        if column.answer is not None:
            labels = labels_as_trained(fields, name, column.answers, dict(column.value_labels))
            codes = labels.codes[rows]
            flags, unknown = read_answers(labels.names, column)
            for index in places:
                inputs[:, index] = flags[codes, column.answers.index(columns[index].answer)]
            says_something = [not is_blank(cell) and not new for cell, new in zip(labels.names, unknown, strict=True)]
            has_input |= (np.array([*says_something, has_only_answers]) | (flags == 1).any(axis=1))[codes]
            notices += _new_answer_notices(fields, name, unknown, codes)
            continue
        if column.categories is None:
            sign = fields.signs.get(name, column.sign)
            values, converted = in_training_units(fields.numbers(name)[rows], sign, column, fields.table.label)
            notices += converted
            missing = np.isnan(values)
        else:
            labels = labels_as_trained(fields, name, column.categories, dict(column.value_labels))
            codes = labels.positions_in(column.categories)[rows]
            values = np.where(codes < 0, np.nan, codes)
            missing = labels.codes[rows] < 0
            if (new_rows := rows[(codes < 0) & ~missing]).size:
                new = sorted(labels.names[code] for code in np.unique(labels.codes[new_rows]))
                notices.append(
                    f"In {counted(len(new_rows), 'row')} of {fields.table.label}, '{name}' has a category "
                    f"not seen in training, which is treated as unknown: {quoted(new)}."
                )
        has_input |= ~np.isnan(values)
        for index in places:
            inputs[:, index] = read_codes(values, columns[index])
        if missing.any():
            gaps[name] = int(missing.sum())
    return Matrix(inputs, has_input, notices + _gap_notices(fields, gaps, len(rows), tells_of_gaps))


def _new_answer_notices(fields: Fields, name: str, unknown: Sequence[list[str]], codes: np.ndarray) -> list[str]:
    affected = codes[np.array([*map(bool, unknown), False])[codes]]
    if not len(affected):
        return []
    new = sorted({answer for code in np.unique(affected).tolist() for answer in unknown[code]})
    return [
        f"In {counted(len(affected), 'row')} of {fields.table.label}, '{name}' has an answer for which the model has "
        f"no flag: {quoted(new)}."
    ]


def _gap_notices(fields: Fields, gaps: Mapping[str, int], rows: int, tells_of_gaps: bool) -> list[str]:
    notices = []
    if empty := [name for name, count in gaps.items() if count == rows >= _ROWS_FOR_AN_EMPTY_COLUMN]:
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
    beginnings = Counter(values.tobytes() for values in matrix[:_ROWS_THAT_TELL_APART].T)
    for index in np.flatnonzero(~is_constant).tolist():
        if beginnings[matrix[:_ROWS_THAT_TELL_APART, index].tobytes()] > 1:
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
