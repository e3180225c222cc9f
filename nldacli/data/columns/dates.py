"""The column of `data.time`: numbers, or dates and times as people write them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np

from nldacli.data.notation import parse_number
from nldacli.errors import InputError

_CLOCK = re.compile(
    r"(?:^|(?<=\d)t|,?\s+(?:at )?)(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?|(?= ?[ap]\.?m))"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?:z|utc|gmt)? ?(?:(?P<zone_hours>[+-]\d\d):?(?P<zone_minutes>\d\d)?)?$"
)
_DECORATION = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\bof\b|(?<=sep)t\b")
_QUARTER = re.compile(r"(?:(\d{4}) )?q ([1-4])(?: (\d{4}))?")
_MONTH_AND_YEAR = re.compile(r"(0[1-9]|1[0-2])\.(19|20)\d\d")
# Formats for a date whose parts are set apart by spaces. These can be read in one way only:
_CLEAR_FORMATS = (
    *("%Y %m %d", "%Y %m", "%m %Y", "%Y"),
    *(form.format(month) for month in ("%b", "%B") for form in ("%d {} %Y", "{} %d %Y", "%Y {} %d", "{} %Y", "%Y {}")),
    *("%d %b %y", "%b %d %y"),
)
_FORMATS_BY_ORDER = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_DAY = 86400.0
_USUAL_DAYS = range(datetime(1800, 1, 1).toordinal(), datetime(2200, 1, 1).toordinal())


class DateError(InputError):
    """A message about the text at `position`, to which the caller adds its place in the file."""

    def __init__(self, position: int, message: str) -> None:
        super().__init__(message)
        self.position = position


def read_times(texts: Sequence[str], decimal: str, order: str | None) -> np.ndarray:
    """Numbers that rise with time. The order of day, month and year is the only one that fits every text."""
    if not all(map(_MONTH_AND_YEAR.fullmatch, texts)) and parse_number(texts[0], decimal) is not None:
        numbers = [parse_number(text, decimal) for text in texts]
        if None not in numbers:
            _refuse_packed_dates(texts)
            return np.array(numbers)
    days, seconds = zip(*map(_day_and_seconds, texts), strict=True)
    if any(days) and not all(days):
        raise DateError(days.index(""), f"'{texts[days.index('')]}' has a time but no date. Correct the cell.")
    distinct = list(dict.fromkeys(days))
    orders = [order] if order else list(_FORMATS_BY_ORDER)
    readings = {each: [_day_number(day, each) for day in distinct] for each in orders}
    fitting = {each: numbers for each, numbers in readings.items() if None not in numbers}
    if not fitting:
        likeliest = min(readings.values(), key=lambda numbers: numbers.count(None))
        position = days.index(distinct[likeliest.index(None)])
        raise DateError(
            position,
            f"'{texts[position]}' is not a date, or has its day and month in another order than the other rows "
            "(data.date_order). Write it as 2024-01-31.",
        )
    for day, *numbers in zip(distinct, *fitting.values(), strict=True):
        if len(set(numbers)) > 1:
            choices = " or ".join(f"{each} ({_ORDER_NAMES[each]})" for each in fitting)
            position = days.index(day)
            raise DateError(position, f"'{texts[position]}' is an ambiguous date. Set data.date_order to {choices}.")
    number_of = dict(zip(distinct, next(iter(fitting.values())), strict=True))
    return _DAY * np.array([number_of[day] for day in days]) + seconds


def shown_time(time: float, with_clock: bool) -> str:
    """The reverse of `read_times`. A date is some 6e10 seconds, which is far from any usual count of time."""
    if int(time // _DAY) not in _USUAL_DAYS:
        return f"{time:.15g}"
    return (datetime.min + timedelta(seconds=time - _DAY)).strftime("%Y-%m-%d %H:%M" if with_clock else "%Y-%m-%d")


def _refuse_packed_dates(texts: Sequence[str]) -> None:
    """20240131 rises with time, but 31012024 does not."""
    if len(texts) > 2 and all(re.fullmatch(r"[0-3]?\d[0-3]\d(19[5-9]|20[0-4])\d", text) for text in texts):
        raise DateError(0, f"'{texts[0]}' looks like a date with the year last. Write it as 2024-01-31.")


def _day_and_seconds(text: str) -> tuple[str, float]:
    """The text of the date, and the seconds from its midnight in UTC."""
    text = text.lower()
    clock = _CLOCK.search(text)
    if clock is None:
        return text, 0.0
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"] == "p" else 0)
    seconds = 3600 * hour + 60 * int(clock["minute"] or 0) + float((clock["second"] or "0").replace(",", "."))
    if zone := clock["zone_hours"]:
        seconds -= 3600 * int(zone) + 60 * int(zone[0] + (clock["zone_minutes"] or "0"))
    return text[: clock.start()], seconds


def _day_number(day: str, order: str) -> int | None:
    if not day:
        return 0
    words = " ".join(re.findall(r"\d+|[^\W\d_]+", _DECORATION.sub("", day)))
    if quarter := _QUARTER.fullmatch(words):
        words = f"{quarter[1] or quarter[3]} {3 * int(quarter[2]) - 2}"
    return _first_reading(words, _CLEAR_FORMATS) or _first_reading(words, _FORMATS_BY_ORDER[order])


def _first_reading(words: str, formats: tuple[str, ...]) -> int | None:
    for form in formats:
        with suppress(ValueError):
            return datetime.strptime(words, form).toordinal()
    return None
