"""Tags: the columns that are no inputs, but may say whose a row is or when it was taken."""

import re
from collections.abc import Collection, Mapping

import numpy as np

from nldacli.data.cases.structure import SubjectKey
from nldacli.data.columns.dates import DateError, read_times
from nldacli.data.columns.identifiers import IDENTIFIER_NAME, PERSON
from nldacli.data.columns.inference import plain_numbers
from nldacli.data.dataset import Dataset
from nldacli.data.notation import format_number
from nldacli.data.readers.table import Table

# By the column's name, a value for each row: numbers with NaN for a gap, or str objects with "" for one.
Tags = Mapping[str, np.ndarray]

CASE_COLUMNS = "case_columns"  # among the read options: former inputs that tell whose a row is, or when
TIME_NAME = re.compile(
    r"(?i:(.*[\W_])?(ts?|time(stamp)?|date(time)?|year|quarter|month|week|day|hour|period|step|cycle|frame"
    r"|time[\W_]+(m?s|sec|seconds|min|h|utc)\W?))"
)
_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?([-/.]\d\d?)?|\d\d?([-/. ])(\d\d?|[A-Za-z]{3,9})\3(\d\d|\d{4})|\d{4}[- ]?Q[1-4]"
    r"|[A-Z][a-z]{2,8}[- ](\d\d?, )?(19|20)\d\d)([ T]\d\d?:.*)?"
)
_PARTS_OF_A_YEAR = {"year": 1, "month": 12, "day": 12 * 31, "hour": 12 * 31 * 24}
_MOST_UNUSED = 20


def unused_tags(table: Table, used: Collection[str]) -> list[str]:
    """The tags among the columns that have no role. To drop a patient's id does not make the visits independent."""
    named, textual = [], []
    for name, cells in zip(table.names, table.first.columns, strict=True):
        if name in used:
            continue
        if any(pattern.fullmatch(name) for pattern in (IDENTIFIER_NAME, PERSON, TIME_NAME)):
            named.append(name)
        elif plain_numbers(cells[:20]) is None:
            textual.append(name)
    return [*named, *textual][:_MOST_UNUSED]


def as_typed(data: Dataset, name: str) -> np.ndarray:
    """An input, as a tag."""
    index = [column.name for column in data.columns].index(name)
    values, levels = data.inputs[:, index].copy(), data.columns[index].categories
    return values if levels is None else np.array([*levels, ""], object)[np.nan_to_num(values, nan=-1).astype(int)]


def subject_names(key: SubjectKey, data: Dataset, tags: Tags) -> np.ndarray | None:
    """What each row has for its subject, or None if the table lacks the columns."""
    names = [column.name for column in data.columns]
    if key.column in tags and not key.others:
        return tags[key.column]
    if not {key.column, *key.others} <= set(names):
        return None
    if not key.others:
        return as_typed(data, key.column)
    cells = data.inputs[:, [names.index(name) for name in (key.column, *key.others)]]
    return np.array([" ".join(map(format_number, row)) for row in cells.tolist()], object)


def codes_of(values: np.ndarray) -> np.ndarray:
    """Numbers from 0, equal for equal values. A row with a gap gets one of its own."""
    if values.dtype != object:
        return np.unique(values, return_inverse=True, equal_nan=False)[1]
    numbers: dict[str | int, int] = {}
    return np.array([numbers.setdefault(text or row, len(numbers)) for row, text in enumerate(values.tolist())])


def holds_dates(values: np.ndarray) -> bool:
    texts = [text for text in values[:50].tolist() if text] if values.dtype == object else []
    return bool(texts) and all(map(_DATE.fullmatch, texts))


def calendar_times(year: str, data: Dataset, tags: Tags) -> np.ndarray | None:
    """In years, if `year` is one of the columns year, month and perhaps day and hour, which together hold a date."""
    if year.casefold() != "year":
        return None
    parts = {}
    for name in (*tags, *(column.name for column in data.columns)):
        if name.casefold() in _PARTS_OF_A_YEAR:
            parts[name.casefold()] = times_of(tags[name] if name in tags else as_typed(data, name))
    if parts.get("year") is None or parts.get("month") is None:
        return None
    return np.sum([values / _PARTS_OF_A_YEAR[name] for name, values in parts.items() if values is not None], axis=0)


def ticks_evenly(values: np.ndarray) -> bool:
    """As a clock's readings do, with nearly equal steps and nearly as many rows at each."""
    moments, sizes = np.unique(values, return_counts=True)
    steps = np.diff(moments)
    return bool(len(steps) and np.mean(np.isclose(steps, np.median(steps), 1e-4, 0)) > 0.9 and np.ptp(sizes) <= 2)


def times_of(values: np.ndarray) -> np.ndarray | None:
    """Numbers that rise with time, or None if the column has no such reading.

    A few rows without a time take that of the row above.
    """
    if values.dtype == object:
        texts = [text for text in dict.fromkeys(values.tolist()) if text]
        try:
            time_of = dict(zip(texts, read_times(texts, ".", None).tolist(), strict=True)) if texts else {}
        except DateError:
            return None
        values = np.array([time_of.get(text, np.nan) for text in values.tolist()])
    is_known = ~np.isnan(values)
    if is_known.mean() < 0.95:
        return None
    return values[np.maximum.accumulate(np.where(is_known, np.arange(len(values)), np.argmax(is_known)))]
