"""How people write numbers, missing values, labels, and yes and no in a cell."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property
from string import ascii_lowercase

ABSENT = frozenset({"", "?"})  # missing in any column
# These mean "missing" only among numbers: as a label, NA may be North America.
NO_NUMBER = frozenset({"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "<null>", "none", ".", "-", "–", "—"})
NO_NUMBER |= {"#null!", "\\n", *(f".{letter}" for letter in ascii_lowercase)}  # of SPSS, MySQL, and Stata or SAS
SUMMARY_CAPTION = re.compile(
    r"((grand |overall )?totals?|sum|average|avg|mean|median|min(imum)?|max(imum)?|count|sd|std|st(d|andard)?\.? ?dev"
    r"(iation)?|summe|gesamt|mittelwert|somme|moyenne|suma|promedio|totale|totaal|合计|合計|平均)[.:]?",
    re.IGNORECASE,
)
TRUTHS = {"true": 1.0, "false": 0.0}
FRACTION = "/100"  # in place of a sign, for a spreadsheet's percentages: it holds 0.2 where it shows 20%
# What a value below a detection limit becomes, as a share of that limit.
SHARES_OF_LIMIT = {"limit": 1.0, "sqrt2": math.sqrt(0.5), "half": 0.5, "zero": 0.0}
GAP = "(missing)"  # what results call a gap, where it stands beside levels
# Labels for yes and no. These say what they mean beside any other label.
_YES = {"yes", "true", "positive", "pos", "present", "detected", "checked", "ja", "oui", "sí", "si", "sim", "wahr"}
_NO = {"no", "not", "non", "none", "false", "negative", "neg", "absent", "without", "unchecked", "nein", "nee", "não"}
# These do so only as a pair: 1 beside 2 is a mere code, and F beside M is no "false".
_PAIRS = {("0", "1"), ("-1", "1"), ("-1", "+1"), ("n", "y"), ("n", "j"), ("f", "t"), ("-", "+"), ("control", "case")}
_PAIRS |= {("00", "01"), ("controls", "cases"), ("faux", "vrai"), ("falso", "verdadero"), ("off", "on")}
_TICKS = {"1", "y", "t", "x", "✓", "✔", "☑", "☒", "on", "selected", "vrai", "verdadero"}
_NO_TICKS = {"0", "n", "f", "☐", "off", "not selected", "falsch", "faux", "falso"}


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+)"
    return re.compile(rf"[+-]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PYTHON = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}
_CURRENCY_CODE = "(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|kr|zł)"
_SIGN = re.compile(rf"\s*([%€£¥₹₩₽₺₪฿]|[A-Z]{{0,2}}\$|^{_CURRENCY_CODE}(?=\s)|(?<=\s){_CURRENCY_CODE}$)\s*")
_DURATION = re.compile(r"(-?\d+) days?,? \+?(\d\d?):(\d\d):(\d\d(?:\.\d+)?)")  # as pandas writes one
_PLAIN_NUMBER = re.compile(r"[+-]?\d+(\.\d+|,\d\d?)?")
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
    if _NUMBER[decimal].fullmatch(text):
        return float(text.translate(_TO_PYTHON[decimal]))
    if " day" in text and (parts := _DURATION.fullmatch(text)):
        return 86400 * int(parts[1]) + 3600 * int(parts[2]) + 60 * int(parts[3]) + float(parts[4])
    return None


def split_sign(text: str) -> tuple[str, str]:
    """A text without its percent or currency sign, and that sign. An accountant's ($5) becomes -5."""
    parts = _SIGN.split(text)
    if len(parts) != 3 or (parts[0].strip("(+-−<>≤≥") and parts[2].strip(")")):
        return text, ""
    rest = parts[0] + parts[2]
    return f"-{rest[1:-1]}" if rest.startswith("(") and rest.endswith(")") else rest, parts[1]


def bare_number(text: str) -> str:
    """The text without a sign such as % or $, and without the < or > of a detection limit."""
    return split_sign(text)[0].lstrip("<>≤≥= ")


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


def label_meaning(label: str) -> object:
    """The same for 1, 01, 1.0, 1,0, +1 and TRUE, and for words that differ in case or spacing."""
    if _PLAIN_NUMBER.fullmatch(label):
        return Decimal(label.replace(",", "."))
    folded = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    return TRUTHS.get(folded, folded)


def format_number(value: float) -> str:
    return "" if math.isnan(value) else repr(value).removesuffix(".0")


def cell_text(value: object) -> str:
    """A value of a spreadsheet or a data frame, as a CSV file would hold it."""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        return format_number(float(value))
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)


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
    detection_limit: str | None = None  # a key of SHARES_OF_LIMIT

    def is_missing(self, text: str) -> bool:
        return is_blank(text) or text in self.missing

    def number(self, text: str, sign: str = "") -> float | None:
        """NaN for a missing value, None for what is no finite number. All but 0 must have the column's `sign`."""
        if self.is_missing(text):
            return math.nan
        share, own_sign = 1.0, ""
        if sign:
            text, own_sign = split_sign(text)
            if text == "-":  # an accountant's zero
                return 0.0
        if self.detection_limit is not None and text.startswith(("<", "≤", ">", "≥")):
            share = SHARES_OF_LIMIT[self.detection_limit] if text[0] in "<≤" else 1.0
            text = text[1:].lstrip("= ")
        value = parse_number(text, self.decimal)
        if value is None or not math.isfinite(value):
            return None
        return share * value if own_sign == sign or value == 0 or value in self.missing_numbers else None

    @cached_property
    def missing_numbers(self) -> list[float]:
        """The marks that are numbers, so that -999 also stands for -999.0, and 99.9 for 99,9.

        A mark is read as this table's cells are, and as a spec writes numbers. Failing both, it has a decimal comma.
        """
        numbers = set[float]()
        for mark in self.missing:
            readings = {parse_number(mark, self.decimal), parse_number(mark, ".") if "," not in mark else None} - {None}
            numbers |= {value for value in readings or [parse_number(mark, ",")] if value is not None}
        return sorted(numbers)


def truth_of(label: str) -> bool | None:
    """Whether a cell says that its box is ticked. None for any other label."""
    word = without_zero_fraction(label).casefold()
    return True if word in _YES | _TICKS else False if word in _NO | _NO_TICKS else None


def affirmative_label(first: str, second: str) -> int | None:
    """The position of the label that says yes, as in 0 and 1, No and Yes, or "no stroke" and "stroke"."""
    labels = [without_zero_fraction(label).casefold() for label in (first, second)]
    says_yes = [_affirms(labels[0], labels[1]), _affirms(labels[1], labels[0])]
    return says_yes.index(True) if sum(says_yes) == 1 else None


def _affirms(label: str, other: str) -> bool:
    if (other, label) in _PAIRS or other in (f"non{label}", f"not{label}", f"no{label}"):
        return True
    words, other_words = (set(re.findall(r"[^\W\d_]+", text)) for text in (label, other))
    own, others = words - other_words, other_words - words
    return not own & _NO and bool(own & _YES or others & _NO)
