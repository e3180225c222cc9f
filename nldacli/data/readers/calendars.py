"""The dates and times of SPSS, Stata and SAS: numbers that count from an epoch, in a unit that the format implies.

pyreadstat converts only some of the formats, and fails on a whole file for one date beyond the year 9999.
"""

import re

import numpy as np
from numpy.typing import ArrayLike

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


def as_shown(column: ArrayLike, program: str, display_format: str | None) -> list[str]:
    """A column of dates or times as ISO text, where a period is its first day. Nothing for any other format."""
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
