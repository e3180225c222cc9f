"""Columns that read as numbers, but may not be the quantities that they seem."""

import re

import numpy as np

from nldacli.data.notation import format_number

_ROWS_EXAMINED, _FEWEST_ROWS = 2000, 20
_CODE_NAME = re.compile(r"(?i:(.*[\W_])?(code|mcc|sic|naics|icd\d*))|.*[a-z]Code")
_DATE_NAME = re.compile(r"(?i:(.*[\W_])?(date|datum|fecha|dob)([\W_].*)?)|.*[a-z]Date")
_SERIAL_DATES = (10_000, 60_000)  # a spreadsheet's numbers for the years 1927 to 2064
_ROWS_PER_CODE = 20


def doubt_about_quantity(name: str, values: np.ndarray) -> str | None:
    """The rest of a sentence that starts with the column's name, or None."""
    values = values[:_ROWS_EXAMINED]
    values = values[~np.isnan(values)]
    if len(values) < _FEWEST_ROWS or (least := values.min()) < 0:
        return None
    is_whole = values % 1 == 0
    if not is_whole.all():
        return _thousands_points(values[is_whole], values[~is_whole]) if least >= 1 else None
    if _DATE_NAME.fullmatch(name) and _SERIAL_DATES[0] < least <= values.max() < _SERIAL_DATES[1]:
        return "seems to hold a spreadsheet's dates, and is read as a number; data.drop or data.time may suit it"
    if _CODE_NAME.fullmatch(name) or least >= 1000:
        levels = np.unique(values)
        # Years lie close together, and amounts that repeat are round.
        are_scattered = np.ptp(levels) > 50 * len(levels) and np.mean(levels % 5 != 0) > 0.5
        if 2 < len(levels) <= len(values) / _ROWS_PER_CODE and (are_scattered or _CODE_NAME.fullmatch(name)):
            return (
                f"may hold codes, such as {format_number(float(least))}, and is read as a number; see data.categorical"
            )
    return None


def _thousands_points(wholes: np.ndarray, others: np.ndarray) -> str | None:
    """817 beside 1.454: whole numbers in the hundreds, and far smaller ones that all end at three decimals."""
    hundreds, thousands = wholes[wholes >= 100], others * 1000
    if len(hundreds) < max(3, len(wholes) / 2) or wholes.max() >= 1000 or 10 * np.median(others) > np.median(hundreds):
        return None
    if not np.allclose(thousands, thousands.round(), rtol=0, atol=1e-6) or np.mean(thousands.round() % 10 != 0) < 0.5:
        return None
    large, small = format_number(float(hundreds[0])), format_number(float(others[0]))
    return f"has {large} beside {small}. If that point separates thousands, set data.decimal=comma"
