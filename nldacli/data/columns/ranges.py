"""The range of each numeric input in training, and new values that lie far outside it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nldacli.data.dataset import Column
from nldacli.data.notation import format_number
from nldacli.data.readers.table import counted, quoted
from nldacli.errors import InputError

_FAR = 3  # widths of the range beyond either end
# Values are cut off here, so that no model overflows: in widths of the range, or outright where none was saved.
_FARTHEST, _LARGEST = 1e6, 1e30


def with_ranges(columns: Sequence[Column], matrix: np.ndarray) -> tuple[Column, ...]:
    ranges = zip(np.fmin.reduce(matrix).tolist(), np.fmax.reduce(matrix).tolist(), strict=True)
    return tuple(
        column if column.categories is not None or np.isnan(low) else replace(column, range=(low, high))
        for column, (low, high) in zip(columns, ranges, strict=True)
    )


def is_plausible(value: float, column: Column) -> bool:
    """Whether a value of a new table is of the size that the column had in training."""
    if column.range is None:
        return True
    smallest = max(0.0, column.range[0], -column.range[1])
    largest = max(map(abs, column.range))
    return smallest / 10 <= abs(value) <= largest * 10


def in_training_units(values: np.ndarray, sign: str, column: Column, label: str) -> tuple[np.ndarray, list[str]]:
    """A spreadsheet holds 0.181 where its CSV file says 18.1%, so one table can come in both units."""
    if sign == column.sign:
        return values, []
    if sign and column.sign:
        raise InputError(f"{label}: '{column.name}' is in {sign}, but was in {column.sign} in training. Convert it.")
    if column.range is None:
        return values, []
    largest = max(map(abs, column.range))
    if column.sign == "%" and 0 < np.fmax.reduce(np.abs(values)) <= largest / 50:
        notice = (
            f"'{column.name}' had % signs in training. Its small values in {label} are read as fractions: 0.2 is 20%."
        )
        return values * 100, [notice]
    if sign == "%" and largest <= 2:
        return values / 100, [f"'{column.name}' held fractions in training, so in {label} 20% is read as 0.2."]
    return values, []


def limits(columns: Sequence[Column], widths: float = _FARTHEST) -> tuple[np.ndarray, np.ndarray]:
    """Each column's range, extended at both ends. By default, to where new values are cut off."""
    low, high = np.array([column.range or (-_LARGEST, _LARGEST) for column in columns]).T
    width = np.array([0.0 if column.range is None else column.range[1] - column.range[0] for column in columns])
    is_constant = low == high  # no model uses such an input
    low, high = np.where(is_constant, -_LARGEST, low), np.where(is_constant, _LARGEST, high)
    return low - widths * width, high + widths * width


def bounded(matrix: np.ndarray, columns: Sequence[Column], label: str) -> tuple[np.ndarray, list[str]]:
    """New rows without values so large that a model would overflow, and a notice on those far out of range."""
    low, high = limits(columns, _FAR)
    is_far = (matrix < low) | (matrix > high)
    if not is_far.any():
        return matrix, []
    rows = np.flatnonzero(is_far.any(axis=1))
    names = [columns[index].name for index in np.flatnonzero(is_far.any(axis=0)).tolist()]
    first = columns[index := int(np.argmax(is_far[rows[0]]))]
    usual = "" if first.range is None else ", against {} to {}".format(*map(format_number, first.range))
    notice = (
        f"In {counted(len(rows), 'row')} of {label}, {quoted(names)} is far outside the "
        f"training range: data row {rows[0] + 1} has {matrix[rows[0], index]:g} for '{first.name}'{usual}. "
        "Predictions there are unreliable; check the units."
    )
    return np.clip(matrix, *limits(columns)), [notice]
