"""Columns that read as numbers, but are not the quantities that they seem."""

import re

import numpy as np

from nldacli.data.notation import format_number

_ROWS_EXAMINED, _FEWEST_ROWS = 2000, 20
_CODE_NAME = re.compile(r"(?i:(.*[\W_])?(code|mcc|sic|naics|icd\d*))|.*[a-z]Code")
_DATE_NAME = re.compile(r"(?i:(.*[\W_])?(date|datum|fecha|dob)([\W_].*)?)|.*[a-z]Date")
_SERIAL_DATES = (10_000, 60_000)  # a spreadsheet's numbers for the years 1927 to 2064
_ROWS_PER_CODE = 20


def _examined(values: np.ndarray) -> np.ndarray | None:
    """The first known values, if they are enough and none is negative."""
    values = values[:_ROWS_EXAMINED]
    values = values[~np.isnan(values)]
    return values if len(values) >= _FEWEST_ROWS and values.min() >= 0 else None


def holds_serial_dates(name: str, values: np.ndarray) -> bool:
    """A spreadsheet's dates that have lost their format."""
    known = _examined(values) if _DATE_NAME.fullmatch(name) else None
    if known is None or (known % 1).any():
        return False
    return bool(_SERIAL_DATES[0] < known.min() <= known.max() < _SERIAL_DATES[1])


def holds_codes(name: str, values: np.ndarray) -> bool:
    """A few whole numbers that are called a code, or that are large, scattered and not round."""
    is_named = bool(_CODE_NAME.fullmatch(name))
    known = _examined(values)
    if known is None or not (is_named or known.min() >= 1000) or (known % 1).any():
        return False
    levels = np.unique(known)
    # Years lie close together, and amounts that repeat are round or end in 9.
    are_scattered = np.ptp(levels) > 50 * len(levels) and np.mean((levels % 5 != 0) & (levels % 10 != 9)) > 0.5
    return 2 < len(levels) <= len(known) / _ROWS_PER_CODE and bool(is_named or are_scattered)


def thousands_points(values: np.ndarray) -> str | None:
    """817 beside 1.454: whole numbers in the hundreds, and far smaller ones that all end at three decimals."""
    known = _examined(values)
    if known is None or known.min() < 1 or not (known % 1).any():
        return None
    wholes, others = known[known % 1 == 0], known[known % 1 != 0]
    hundreds, thousands = wholes[wholes >= 100], others * 1000
    if len(hundreds) < max(3, len(wholes) / 2) or wholes.max() >= 1000 or 10 * np.median(others) > np.median(hundreds):
        return None
    if not np.allclose(thousands, thousands.round(), rtol=0, atol=1e-6) or np.mean(thousands.round() % 10 != 0) < 0.5:
        return None
    large, small = format_number(float(hundreds[0])), format_number(float(others[0]))
    return f"{large} beside {small}"
