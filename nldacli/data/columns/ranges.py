"""The range of each numeric input in training, and new values that lie far outside it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from nldacli.data.columns.gap_codes import USUAL_CODES
from nldacli.data.dataset import Column
from nldacli.data.notation import FRACTION, format_number
from nldacli.errors import InputError, counted, quoted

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
    are_percentages = {sign, column.sign} <= {"%", FRACTION, ""}
    if sign and column.sign and not are_percentages:
        new, old = ("%" if each == FRACTION else each for each in (sign, column.sign))
        raise InputError(f"{label}: '{column.name}' is in {new}, but was in {old} in training. Convert it.")
    sizes = np.abs(values[np.abs(values) > 0])
    if column.range is None or not are_percentages or not len(sizes):
        return values, []
    would_grow = sign == FRACTION or column.sign == "%"
    converted = values * 100 if would_grow else values / 100
    if sign and column.sign:
        return converted, []
    # One table has bare numbers, so only their size can tell whether they are fractions.
    largest, usual = max(map(abs, column.range)), float(np.quantile(sizes, 0.9))
    if sign == FRACTION:
        converts = largest > max(2, 2 * usual)
    elif would_grow:
        converts = usual <= largest / 50 and sizes.max() <= largest / 10
    else:
        converts = usual > 2 * largest or (sign == "%" and largest <= 1)
    is_in_doubt = column.sign != FRACTION and is_plausible(usual * 100 if would_grow else usual / 100, column)
    if not converts and not is_in_doubt:
        return values, []
    bare, signed = ("training", label) if sign else (label, "training")
    are_fractions = converts == ("%" in (sign, column.sign))
    reading = "fractions: 20% is 0.2" if are_fractions else "percentages: 20% is 20"
    notice = f"'{column.name}' has % signs in {signed}, but bare numbers in {bare}. Those are read as {reading}."
    return converted if converts else values, [notice]


def limits(columns: Sequence[Column], widths: float = _FARTHEST) -> tuple[np.ndarray, np.ndarray]:
    """Each column's range, extended at both ends. By default, to where new values are cut off."""
    low, high = np.array([column.range or (-_LARGEST, _LARGEST) for column in columns]).T
    width = np.array([0.0 if column.range is None else column.range[1] - column.range[0] for column in columns])
    is_constant = low == high  # no model uses such an input
    low, high = np.where(is_constant, -_LARGEST, low), np.where(is_constant, _LARGEST, high)
    return low - widths * width, high + widths * width


def _tenths(columns: Sequence[Column]) -> np.ndarray:
    return np.array([max(0.0, column.range[0]) / 10 if column.range else 0.0 for column in columns])


def _in_smaller_units(matrix: np.ndarray, columns: Sequence[Column]) -> np.ndarray:
    """Values a tenth of the least in training, where that is the rule in a column. Widths of the range miss these."""
    is_small = (matrix > 0) & (matrix < _tenths(columns))
    return is_small & (4 * np.count_nonzero(is_small, axis=0) > len(matrix))


def unseen_codes(columns: Sequence[Column]) -> np.ndarray:
    """(USUAL_CODES, columns): whether the code is a gap in a new table, being far outside the training range."""
    low, high = limits(columns, _FAR)
    codes = np.array(USUAL_CODES)[:, None]
    return ((codes < low) | (codes > high)) & [column.expects_codes for column in columns]


def _without_unseen_codes(matrix: np.ndarray, columns: Sequence[Column], label: str) -> tuple[np.ndarray, list[str]]:
    listed = []
    for code, applies in zip(USUAL_CODES, unseen_codes(columns), strict=True):
        is_code = (matrix == code) & applies
        if is_code.any():
            matrix = np.where(is_code, np.nan, matrix)
            names = [column.name for column in compress(columns, is_code.any(axis=0))]
            listed.append(f"{code:g} in {quoted(names)}")
    notice = f"In {label}, far outside the training range and so read as a gap: {'; '.join(listed)}."
    return matrix, [notice] if listed else []


def bounded(matrix: np.ndarray, columns: Sequence[Column], label: str) -> tuple[np.ndarray, list[str]]:
    """New rows without codes for a gap and values so large that a model would overflow. Notices on what lies far."""
    low, high = limits(columns, _FAR)
    least, greatest = np.fmin.reduce(matrix, initial=np.inf), np.fmax.reduce(matrix, initial=-np.inf)
    notices: list[str] = []
    if ((least < low) | (greatest > high)).any():
        matrix, notices = _without_unseen_codes(matrix, columns, label)
    elif not ((least < _tenths(columns)) & (_tenths(columns) > 0)).any():
        return matrix, notices
    is_far = (matrix < low) | (matrix > high) | _in_smaller_units(matrix, columns)
    if not is_far.any():
        return matrix, notices
    rows = np.flatnonzero(is_far.any(axis=1))
    names = [columns[index].name for index in np.flatnonzero(is_far.any(axis=0)).tolist()]
    first = columns[index := int(np.argmax(is_far[rows[0]]))]
    usual = "" if first.range is None else ", against {} to {}".format(*map(format_number, first.range))
    notice = (
        f"In {counted(len(rows), 'row')} of {label}, {quoted(names)} is far outside the "
        f"training range: data row {rows[0] + 1} has {matrix[rows[0], index]:g} for '{first.name}'{usual}. "
        "The model has seen nothing like it; check the units."
    )
    return np.clip(matrix, *limits(columns)), [*notices, notice]
