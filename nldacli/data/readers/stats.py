"""SPSS, Stata and SAS files, through pyreadstat."""

import codecs
import re
from collections.abc import Callable, Collection
from dataclasses import replace
from io import BytesIO
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike

from nldacli.data.notation import cell_text
from nldacli.data.readers.archives import File, with_random_access
from nldacli.data.readers.frames import read_frame
from nldacli.data.readers.layout import check_size
from nldacli.data.readers.table import Table
from nldacli.data.source import DataSource
from nldacli.errors import InputError, quoted

if TYPE_CHECKING:
    import pandas as pd

_FORMATS = {
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS", "read_por"),
    ".dta": ("Stata", "read_dta"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}
_ICONV_NAMES = {"utf-8-sig": "utf-8", "mac-roman": "macintosh", "euc_jp": "euc-jp", "euc_kr": "euc-kr"}
_WIDEST_LISTED_RANGE = 100

ValueLabels = dict[str, dict[float | str, str]]  # by column and code
_EPOCHS = {"SPSS": "1582-10-14", "Stata": "1960-01-01", "SAS": "1960-01-01"}
_SAS_DAYS = (
    r"DATE|DAY|DOWNAME|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|MONNAME|MONTH|QTRR?|YEAR|JULDAY|"
    r"JULIAN|WEEKDAT[EX]|WEEKDAY|WEEK[UVW]|WORDDAT[EX]|NLDATE\w*|EURDF(DD|DE|MY|WDX|WKX)|(B|E|IS)8601DA"
)
# By program: what the numbers count, and the formats that say so.
_UNITS = {
    "SPSS": {"seconds": r"[AEJS]?DATE|QYR|MOYR|WKYR|DATETIME|YMDHMS", "seconds of the day": r"[DM]?TIME"},
    "Stata": {
        "milliseconds": r"%-?t[cC].*",
        "days": r"%-?t?d.*",
        "weeks": r"%-?tw.*",
        "months": r"%-?tm.*",
        "quarters": r"%-?tq.*",
        "half-years": r"%-?th.*",
    },
    "SAS": {
        "days": _SAS_DAYS,
        "seconds": r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM\w*|(B|E|IS)8601D[TNZX]",
        "seconds of the day": r"TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|(B|E|IS)8601T[MZ]",
    },
}
_MONTHS = {"months": 1, "quarters": 3, "half-years": 6}
_MILLISECONDS = {"milliseconds": 1, "seconds": 1000, "seconds of the day": 1000, "days": 86_400_000}


def read_stats(label: str, file: File, source: DataSource, expected: Collection[str]) -> Table:
    """Values that the file declares missing are gaps. A column is a category if each of its values has a label."""
    program, function = _FORMATS[file.suffix.lower()]
    try:
        import pyreadstat
    except ImportError:
        raise InputError(f"{label} is a file of {program}. To read it, run: pip install pyreadstat") from None
    encoding = {} if source.encoding is None or function == "read_por" else {"encoding": _iconv_name(source.encoding)}
    read = getattr(pyreadstat, function)
    about = _call(read, file, program, metadataonly=True, **encoding)[1]
    check_size(label, about.number_rows or 0, about.number_columns)
    declared_gaps = {"user_missing": True} if function == "read_sav" else {}
    frame, about = _call(read, file, program, disable_datetime_conversion=True, **declared_gaps, **encoding)
    labelled, notices = about.variable_value_labels, []
    if program == "SAS" and (catalogue := _find_catalogue(file)):
        formats = _call(pyreadstat.read_sas7bcat, catalogue, program, **encoding)[1].value_labels
        if labelled := _labels_by_column(about.original_variable_types, formats):
            notices.append(f"The labels of {quoted(labelled)} are from {catalogue.name}.")
    gap_codes = {
        name: _empty_gaps(frame, name, ranges, labelled.get(name, {})) for name, ranges in about.missing_ranges.items()
    }
    dates = set()
    for name in frame.columns:
        stored_as = about.readstat_variable_types[name]
        if stored_as == "float":  # through text, so that 99.9 does not become 99.90000153
            frame[name] = frame[name].to_numpy(np.float32).astype(str).astype(np.float64)
        if stored_as != "string" and (texts := as_shown(frame[name], program, about.original_variable_types[name])):
            frame[name] = texts
            dates.add(name)
    labels = {name: {cell_text(code): text for code, text in pairs.items()} for name, pairs in labelled.items()}
    used = {name: set(map(cell_text, frame[name].dropna().unique())) - {""} for name in labels}
    complete = frozenset(name for name in labels if used[name] <= labels[name].keys())
    if partial := [name for name in labels if name not in complete and used[name] & labels[name].keys()]:
        notices.append(
            f"Only some values of {quoted(partial)} have labels, so all count as values. If a labelled one means "
            "'no answer', list its number in data.missing."
        )
    ordinal = [name for name, measure in about.variable_measure.items() if measure == "ordinal"]
    orders = {
        name: tuple(map(cell_text, sorted(frame[name].dropna().unique())))
        for name in ordinal
        if about.readstat_variable_types[name] != "string"
    }
    return replace(
        read_frame(label, frame),
        form=program,
        categorical=complete,
        dates=frozenset(dates),
        value_labels=labels,
        orders=orders,
        gap_codes=gap_codes,
        notices=tuple(notices),
    )


def _call(read: Callable[..., Any], file: File, program: str, **options: object) -> Any:
    import pyreadstat

    opened = with_random_access(file)
    try:
        return read(opened if isinstance(opened, BytesIO) else str(opened), **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        remedy = "Name its encoding in data.encoding" if "encoding" in str(error) else "Save it again, or as CSV"
        raise InputError(f"{file.name} cannot be read as a file of {program} ({error}). {remedy}.") from None


def _iconv_name(encoding: str) -> str:
    """pyreadstat takes iconv's names, which lack many of Python's, such as latin-1."""
    name = codecs.lookup(encoding).name
    return _ICONV_NAMES.get(name, name.replace("iso8859", "iso-8859"))


def _find_catalogue(file: File) -> File | None:
    """SAS keeps labels in a file of their own: one named like the table, or the folder's `formats`."""
    beside = {other.name.lower(): other for other in cast(File, file.parent).iterdir()}
    return beside.get(f"{file.stem.lower()}.sas7bcat") or beside.get("formats.sas7bcat")


def _labels_by_column(format_of: dict[str, str | None], formats: ValueLabels) -> ValueLabels:
    def bare(name: str | None) -> str:  # a column may give its format a width, as in SEX6.
        return (name or "").upper().rstrip("0123456789.")

    by_name = {bare(name): labels for name, labels in formats.items()}
    return {column: by_name[bare(name)] for column, name in format_of.items() if name and bare(name) in by_name}


def _empty_gaps(
    frame: "pd.DataFrame", name: str, ranges: list[dict[str, Any]], labels: Collection[float | str]
) -> tuple[str, ...]:
    """Turn a column's declared missing values into gaps. Gives their codes; of a wide range, those that are known."""
    codes = set()
    for bounds in ranges:
        low, high = bounds["lo"], bounds["hi"]
        if low == high:
            codes.add(low)
            continue
        codes.update(code for code in (*frame[name].dropna().unique().tolist(), *labels) if low <= code <= high)
        if high - low <= _WIDEST_LISTED_RANGE:
            codes.update(np.arange(np.ceil(low), np.floor(high) + 1).tolist())
    frame[name] = frame[name].mask(frame[name].isin(codes))
    return tuple(map(cell_text, sorted(codes)))


def as_shown(column: ArrayLike, program: str, display_format: str | None) -> list[str]:
    """A column of dates or times as ISO text, where a period is its first day. Nothing for any other format.

    They are numbers that count from an epoch, in a unit that the format implies. pyreadstat converts only some of the
    formats, and fails on a whole file for one date beyond the year 9999.
    """
    name = display_format or ""
    if program != "Stata":
        name = name.upper().rstrip("0123456789.")
    unit = next((unit for unit, formats in _UNITS[program].items() if re.fullmatch(formats, name)), None)
    if unit is None:
        return []
    counts = np.asarray(column, np.float64)
    is_known = np.isfinite(counts)
    counts = np.where(is_known, counts, 0)
    if unit == "seconds of the day":
        texts = list(map(_clock_time, counts.tolist()))
    else:
        moments = np.datetime_as_string(_moments(counts, unit, _EPOCHS[program]), "ms").tolist()
        texts = [text.replace("T", " ").removesuffix(".000").removesuffix(" 00:00:00") for text in moments]
    return [text if known else "" for text, known in zip(texts, is_known.tolist(), strict=True)]


def _moments(counts: np.ndarray, unit: str, epoch: str) -> np.ndarray:
    if unit in _MONTHS:
        return np.datetime64(epoch, "M") + _MONTHS[unit] * np.floor(counts).astype(np.int64)
    if unit == "weeks":  # Stata's year has 52 of them, and the first starts on 1 January
        years, weeks = np.divmod(np.floor(counts).astype(np.int64), 52)
        return (np.datetime64(epoch, "Y") + years).astype("datetime64[D]") + 7 * weeks
    return np.datetime64(epoch, "ms") + np.rint(counts * _MILLISECONDS[unit]).astype(np.int64)


def _clock_time(seconds: float) -> str:
    minutes, rest = divmod(round(abs(seconds), 3), 60)
    sign = "-" if seconds < 0 else ""
    return f"{sign}{minutes // 60:02.0f}:{minutes % 60:02.0f}:{rest:06.3f}".removesuffix(".000")
