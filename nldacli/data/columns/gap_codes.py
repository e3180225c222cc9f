"""Numbers that are no quantity: codes such as −999, and a spike such as 0 for "not measured".

They become gaps. A model has a flag for a column's gaps, so whatever the number meant is kept. Where a column has
several kinds of gap, flags of their own tell them apart.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from nldacli.data.dataset import Column
from nldacli.data.notation import format_number, parse_number
from nldacli.errors import quoted

# In a new table these are gaps even if training had none, where they lie far outside the column's range.
USUAL_CODES = (-99999.0, -9999.0, -999.0, -99.0, -9.0, 99.0, 999.0, 9999.0, 99999.0)

_CODE = re.compile(r"-[1789]|9|-?(9+[6789]|7{2,}|8{2,}|9+\.9+)|-999\.25|-3276[78]|32767|65535|-?214748364[78]")
_HUGE = 1e20  # fill values such as 1e30 and 9.97e36
_MOST_CODES = 4  # at one end, as 96 to 99 are
_MANY_COLUMNS = 500
_NEIGHBOURS = 10  # the distinct values that show how closely a column's end is filled
_SMALLEST_SPIKE = 5
_ROWS_SAMPLED = 2000


def find_gap_codes(
    inputs: np.ndarray, columns: Sequence[Column], exempt: Collection[str] = (), training_rows: int | None = None
) -> tuple[np.ndarray, tuple[Column, ...], list[str]]:
    """The inputs with gaps for their codes, the columns that remember them, and notices. `inputs` is not changed."""
    training = inputs[:training_rows]
    lowest, highest = np.fmin.reduce(training), np.fmax.reduce(training)
    may_have_spike = np.count_nonzero(training == lowest, axis=0) >= _SMALLEST_SPIKE
    is_wide = len(columns) > _MANY_COLUMNS
    found: list[Column] = []
    places: list[int] = []
    names_with: dict[float, list[str]] = {}
    for index, column in enumerate(columns):
        made = [column]
        if not column.reads_labels and column.name not in exempt:
            values, codes = training[:, index], []
            if _could_be_code(float(lowest[index])) or _could_be_code(float(highest[index])):
                codes = codes_among(values, is_wide)
            if codes or may_have_spike[index]:
                codes += _spike(values[~np.isin(values, codes)] if codes else values, is_wide)
            made = [replace(column, gap_codes=tuple(codes), expects_codes=True)]
            if codes:
                # The model's own flag for a gap stands for the empty cells or, without any, for the first code.
                flagged = codes if np.isnan(values).any() else codes[1:]
                made += [_flag_for(column, code) for code in flagged]
            for code in codes:
                names_with.setdefault(code, []).append(column.name)
        found += made
        places += [index] * len(made)
    if names_with:
        inputs = np.take(inputs, places, axis=1)
        for index, column in enumerate(found):
            inputs[:, index] = read_codes(inputs[:, index], column)
    return inputs, tuple(found), _notices(names_with)


def _flag_for(column: Column, code: float) -> Column:
    name = f"{column.name}={format_number(code)}"
    return replace(column, name=name, flag_of=column.name, gap_codes=(code,), range=None)


def _notices(names_with: dict[float, list[str]]) -> list[str]:
    if not names_with:
        return []
    names = list(dict.fromkeys(name for each in names_with.values() for name in each))
    listed = [f"{format_number(code)} in {quoted(each)}" for code, each in names_with.items()]
    key = f"data.numeric={names[0]}" if len(names) == 1 else "data.gap_codes=false"
    return [
        f"Far from the other values, and so read as a gap with a flag of its own: {'; '.join(listed[:6])}"
        f"{'; …' * (len(listed) > 6)}. To use it as a number, set {key}."
    ]


def read_codes(values: np.ndarray, column: Column) -> np.ndarray:
    """A numeric input from the numbers in its table's column."""
    if not column.gap_codes:
        return values
    is_code = np.isin(values, column.gap_codes)
    return np.where(is_code, np.nan, values) if column.flag_of is None else is_code.astype(float)


def without_gap_codes(numbers: np.ndarray, columns: Sequence[Column]) -> np.ndarray:
    """A model's inputs from a plain array, which has the table's numbers for each of them."""
    changed = [index for index, column in enumerate(columns) if column.gap_codes or column.recoded or column.answer]
    inputs = numbers.copy() if changed else numbers
    for index in changed:
        column = columns[index]
        for old, new in recoded_numbers(column).items():
            inputs[numbers[:, index] == old, index] = new
        if column.answer is None:
            inputs[:, index] = read_codes(inputs[:, index], column)
        else:
            inputs[:, index] = inputs[:, index] == (parse_number(column.answer, ".") or 1)
    return inputs


def recoded_numbers(column: Column) -> dict[float, float]:
    """The part of the column's recoding that turns a number into another, or into a gap."""
    pairs = [(parse_number(old, "."), parse_number(new, ".") if new else np.nan) for old, new in column.recoded]
    return {old: new for old, new in pairs if old is not None and new is not None}


def _could_be_code(value: float) -> bool:
    return abs(value) >= _HUGE or bool(_CODE.fullmatch(format_number(value)))


def codes_among(values: np.ndarray, is_one_of_many: bool = False) -> list[float]:
    """Values such as −999 or 99 at either end of a column, if a wide space sets them apart from the rest."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    low = _codes_at_top(-distinct[::-1], counts[::-1], -1)
    high = _codes_at_top(distinct[low:], counts[low:], 1)
    if high and not low:  # a far code at the top can hide a near one at the bottom
        low = _codes_at_top(-distinct[:-high][::-1], counts[:-high][::-1], -1)
    places = [*range(low), *range(len(distinct) - high, len(distinct))]
    # Among thousands of skewed columns, some have 999 as their largest value by chance.
    return [
        float(distinct[place])
        for place in places
        if not (is_one_of_many and counts[place] == 1 and 0 < distinct[place] < _HUGE)
    ]


def _codes_at_top(ordered: np.ndarray, counts: np.ndarray, sign: int) -> int:
    """How many of the last values are codes. `ordered` are a column's distinct values times `sign`."""
    codes = 0
    for taken in range(1, min(_MOST_CODES, len(ordered) - 2) + 1):
        value, rest, rows = float(ordered[-taken]), ordered[:-taken], counts[-taken:].sum()
        if not _could_be_code(sign * value):
            break
        space, step = value - rest[-1], np.diff(rest[-_NEIGHBOURS - 1 :]).max()
        is_far = space > 2 * (rest[-1] - rest[0]) and (rows >= 3 or abs(value) >= 77)
        is_heap = space >= 4 * step and rows >= 3
        is_the_only_negative = sign == -1 and rest[-1] <= 0 < value
        if is_the_only_negative and value == 1:  # −1 can be the end of a scale, but then it is no commoner than 0
            is_the_only_negative = len(rest) >= _NEIGHBOURS and counts[-taken] >= max(5, 3 * counts[-taken - 1])
        if is_far or is_heap or is_the_only_negative:
            codes = taken
    return codes


def _spike(values: np.ndarray, is_one_of_many: bool) -> list[float]:
    """The least value, if many rows have it and the others start far above it."""
    sample = values[:: 1 + len(values) // _ROWS_SAMPLED]
    if len(sample) < len(values) and len(np.unique(sample)) < _NEIGHBOURS // 2:
        return []  # spares the sorting of a long column of flags
    known = values[~np.isnan(values)]
    distinct, counts = np.unique(known, return_counts=True)
    if len(distinct) <= _NEIGHBOURS or counts[0] < max(_SMALLEST_SPIKE, 3 * np.median(counts[1:_NEIGHBOURS])):
        return []
    if counts[0] > (0.5 if is_one_of_many else 0.8) * len(known):
        return []  # a sparse column, such as a word's weight, which is nearly a flag as it stands
    least = distinct[0]
    if distinct[1] - least <= 4 * np.median(np.diff(distinct[1 : _NEIGHBOURS + 1])):
        return []
    if counts[1:].max() > counts[1:].sum() / 2:
        return []  # the others are a heap themselves, and no measurement
    start, lower_quartile, upper_quartile = np.quantile(known[known > least], [0.02, 0.25, 0.75])
    spread = upper_quartile - lower_quartile
    # Any other number than 0 may be the end of a scale, at which an instrument saturates, so it must lie farther.
    is_far = start - least > spread if least == 0 else distinct[1] - least > 2 * spread
    return [float(least)] if is_far else []
