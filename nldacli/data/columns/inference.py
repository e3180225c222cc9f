"""Judging from its cells whether a column holds numbers, and whether those are quantities."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from nldacli.data.notation import Notation, bare_number, clean, format_number, is_number, split_sign
from nldacli.data.readers.table import Cells

_ROWS_EXAMINED, _FEWEST_ROWS = 2000, 20
FEW_LEVELS = 10
WITH_UNIT = re.compile(r"\(?-?[$€£¥]?\s?-?\d[\d.,\s]*(?:[^\d_]{1,12})?")
ABBREVIATED = re.compile(r"[$€£¥] ?[\d.,]+ ?([kKmMbB]|bn|mn)|[\d.,]+ ?[kKMB] ?[$€£¥]?")
_ZERO_PADDED = re.compile(r"\n ?0\d+ ?\n")
_CODE_NAME = re.compile(r"(?i:(.*[\W_])?(code|mcc|sic|naics|icd\d*))|.*[a-z]Code")
_DATE_NAME = re.compile(r"(?i:(.*[\W_])?(date|datum|fecha|dob)([\W_].*)?)|.*[a-z]Date")
_SERIAL_DATES = (10_000, 60_000)  # a spreadsheet's numbers for the years 1927 to 2064
_ROWS_PER_CODE = 20


def count_texts(cells: Cells) -> Counter[str]:
    counts: Counter[str] = Counter()
    for cell, count in Counter(cells).items():
        counts[clean(cell)] += count
    return counts


def plain_numbers(cells: Cells) -> np.ndarray | None:
    """The cells as numbers if Python reads them all as they stand, which is the usual case and the fast one."""
    if isinstance(cells, np.ndarray):
        return cells
    try:
        return None if "_" in "".join(cells) else np.array(cells, dtype=np.float64)
    except ValueError:
        return None


def has_leading_zeros(cells: Iterable[str]) -> bool:
    return bool(_ZERO_PADDED.search("\n" + "\n".join(cells) + "\n"))


def common_sign(texts: Iterable[str]) -> str:
    """The percent or currency sign that most of the texts have, or nothing."""
    signs = Counter(split_sign(text)[1] for text in texts if any(digit in text for digit in "123456789"))
    return max(signs, key=signs.__getitem__, default="")


def holds_numbers(counts: Mapping[str, int], notation: Notation) -> bool:
    """Whether a column with these cells is meant as numbers, so that a word in it is a mistake."""
    present = {text: count for text, count in counts.items() if not notation.is_missing(text)}
    words = {text: count for text, count in present.items() if not is_number(text)}
    are_whole = all(text.isdigit() for text in present if text not in words)
    if are_whole and has_leading_zeros(present):
        return False  # codes, such as postcodes
    if len({split_sign(text)[1] for text in words} - {""}) == 1:
        words = {text: count for text, count in words.items() if not is_number(split_sign(text)[0])}
    if notation.detection_limit is not None or not are_whole:
        words = {
            text: count for text, count in words.items() if text[0] not in "<>≤≥" or not is_number(bare_number(text))
        }
    cells, word_cells = sum(present.values()), sum(words.values())
    if not words:
        return cells > 0
    if len(present) <= FEW_LEVELS:
        if min(words.values()) >= max(3, cells / 20):
            return False  # levels such as 2, 3, 4 and "5 or more"
    elif sum(map(bool, map(ABBREVIATED.fullmatch, words))) > max(2, len(words) / 2):
        return False
    elif sum(map(bool, map(WITH_UNIT.fullmatch, present))) > 0.9 * len(present):
        units = {re.sub(r"[\d.,\s()-]", "", text) for text in words} - {""}  # 31.01.2024 has none
        if 0 < len(units) <= 2:
            return True  # 12 kg must not become a category
    elif are_whole and word_cells > cells / 20 and sum(map(_is_code, words)) >= 5:
        return False  # ticket numbers such as 113803 and PC 17599
    return word_cells < cells / 2 or len(words) < len(present) / 2


def _is_code(text: str) -> bool:
    return any(map(str.isdigit, text)) and not is_number(bare_number(text))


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
