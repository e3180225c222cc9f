"""Judging from a table's first block of rows what its columns hold and how its numbers are written."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from nldacli.data.notation import Notation, clean, is_number, parse_number
from nldacli.data.readers.table import Cells, Table
from nldacli.errors import InputError

_FEW_LEVELS = 10
_QUANTITY = re.compile(r"\(?-?[$€£¥]?\s?-?\d[\d.,\s]*(?:[^\d_]{1,12})?")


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


def holds_numbers(counts: Mapping[str, int], notation: Notation) -> bool:
    """Whether a column with these cells is meant as numbers, so that a word in it is a mistake."""
    present = {text: count for text, count in counts.items() if not notation.is_missing(text)}
    words = {text: count for text, count in present.items() if not is_number(text)}
    cells = sum(present.values())
    if not words:
        return cells > 0
    if len(present) <= _FEW_LEVELS and min(words.values()) >= max(3, cells / 20):
        return False  # levels such as 2, 3, 4 and "5 or more"
    if len(present) > _FEW_LEVELS and sum(map(bool, map(_QUANTITY.fullmatch, present))) > 0.9 * len(present):
        units = {re.sub(r"[\d.,\s()-]", "", text) for text in words}
        if len(units) <= 2:
            return True  # 12 kg and $5 must not become categories
    return sum(words.values()) < cells / 2 or len(words) < len(present) / 2


def detect_decimal(table: Table, columns: Iterable[int], known: str | None) -> str:
    """The decimal mark that most cells show. If only cells such as 1,234 have a mark, `known` or an error."""
    votes: Counter[str] = Counter()
    doubtful: dict[str, tuple[int, str]] = {}
    for index in columns:
        cells = table.first.columns[index]
        if isinstance(cells, np.ndarray):
            continue
        marked = [cell for cell in dict.fromkeys(cells) if "," in cell or "." in cell]
        for cell in marked[:100]:
            point, comma = (parse_number(clean(cell), mark) is not None for mark in ".,")
            if point and comma:
                doubtful.setdefault("," if "," in cell else ".", (index, cell))
            elif point or comma:
                votes["." if point else ","] += 1
    if votes:
        return max(".,", key=votes.__getitem__)
    doubtful.pop(table.usual_decimal or "", None)
    if known or not doubtful:
        return known or "."
    index, cell = next(iter(doubtful.values()))
    line = table.first.lines[list(table.first.columns[index]).index(cell)]
    raise InputError(
        f"{table.place(line, table.names[index])}: '{clean(cell)}' may have a decimal mark or a thousands separator. "
        "Set data.decimal to point or comma, whichever is this file's decimal mark."
    )
