"""How people write numbers, missing values and labels in a cell."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

ABSENT = frozenset({"", "?"})  # missing in any column
# These mean "missing" only among numbers: as a label, NA may be North America.
NO_NUMBER = frozenset({"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "<null>", "none", ".", "-", "–", "—"})


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PYTHON = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}
_ZERO_FRACTION = re.compile(r"(?<=\d)[.,]0{1,2}$")


def clean(cell: str) -> str:
    """The cell without the spaces and quotes around it, its accents in one Unicode form."""
    text = cell.strip("\0\ufeff").strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1].strip()
    return unicodedata.normalize("NFC", text)


def parse_number(text: str, decimal: str) -> float | None:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-")
    if not _NUMBER[decimal].fullmatch(text):
        return None
    return float(text.translate(_TO_PYTHON[decimal]))


def is_number(text: str) -> bool:
    """Whether the text is a number with either decimal mark."""
    return parse_number(text, ".") is not None or parse_number(text, ",") is not None


def is_blank(text: str) -> bool:
    return text in ABSENT or text.lower() in NO_NUMBER


def is_word(text: str) -> bool:
    return not is_number(text) and not is_blank(text)


def without_zero_fraction(label: str) -> str:
    """`1` for `1.0`, which is how pandas writes whole numbers in a column with gaps."""
    return _ZERO_FRACTION.sub("", label) if is_number(label) else label


def format_number(value: float) -> str:
    return "" if math.isnan(value) else repr(value).removesuffix(".0")


def cell_text(value: object) -> str:
    """A value of a spreadsheet or a data frame, as a CSV file would hold it."""
    return format_number(float(value)) if isinstance(value, float) else str(value)


def sort_labels(labels: Iterable[str]) -> tuple[str, ...]:
    """In numeric order if all are numbers, otherwise alphabetically."""
    ordered = sorted(labels)
    if all(map(is_number, ordered)):
        ordered.sort(key=lambda label: parse_number(label.replace(",", "."), ".") or 0.0)
    return tuple(ordered)


@dataclass(frozen=True)
class Notation:
    """The conventions of one table."""

    decimal: str = "."
    missing: tuple[str, ...] = ()  # the user's own marks

    def is_missing(self, text: str) -> bool:
        return is_blank(text) or text in self.missing

    def number(self, text: str) -> float | None:
        """NaN for a missing value, None for what is no finite number."""
        if self.is_missing(text):
            return math.nan
        value = parse_number(text, self.decimal)
        return value if value is not None and math.isfinite(value) else None

    @property
    def missing_numbers(self) -> list[float]:
        """The marks that are numbers, so that -999 also stands for -999.0."""
        values = (parse_number(mark, self.decimal) for mark in self.missing)
        return [value for value in values if value is not None]
