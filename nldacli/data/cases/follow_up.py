"""Follow-up that would be misread: a time and a status as input and target, or a row for each period."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from nldacli.data.cases.tags import as_typed, ticks_evenly
from nldacli.data.columns.events import EVENT_WORDS, says_event, words_of
from nldacli.data.dataset import Dataset
from nldacli.data.notation import truth_of
from nldacli.data.source import DataSource
from nldacli.errors import InputError, quoted

# A name counts only if all its words are of these, so that neither `smoking_status` nor `clotting_time` does.
_ENDPOINTS = {"os", "pfs", "dfs", "rfs", "dss", "efs", "pfi", "dfi", "survival", "surv"}
_FOLLOWING = {"follow", "followup", "fu", "fup", "tte", "lenfol", "futime", "survtime", "stime", "rfstime", "aval"}
_FOLLOWING |= {"stop", "tstop", "dtime", "rtime", "ptime"}
_TIMES = {"time", "times", "t", "duration", "day", "days", "week", "weeks", "month", "months", "year", "years", "yrs"}
_CENSORING = {"censored", "censor", "cens", "censoring", "cnsr", "alive", "fustat", "fstat"}
_STATUSES = EVENT_WORDS | _CENSORING | {"status", "events", "mortality", "observed", "delta", "e", "recur", "pstat"}
_FILLERS = {"to", "of", "in", "is", "n", "up", "last", "overall", "vital", "free", "until", "flag", "d"}
_VOCABULARY = _ENDPOINTS | _FOLLOWING | _TIMES | _STATUSES | _FILLERS
_START = re.compile(r"(?i)(t|time)?[\W_]?(start|entry|enter|begin)[\W_]?(t|time|days?|age)?|t_?0|time_?[01]|age_?entry")
_STOP = re.compile(r"(?i)(t|time)?[\W_]?(stop|exit|end)[\W_]?(t|time|days?|age)?|t_?1|time_?2|age_?exit")
_MOST_STATUSES = 4
_FEWEST_TIMES = 5
_FEWEST_SUBJECTS = 20


def is_time_name(name: str) -> bool:
    words = set(words_of(name))
    return words <= _VOCABULARY and bool(words & (_TIMES | _FOLLOWING | _ENDPOINTS)) and "status" not in words


def _are_named_as_pair(time: str, status: str) -> bool:
    """By the usual words, or by a stem that they share, as `time_to_stroke` and `stroke_status` do."""
    of_time, of_status = set(words_of(time)), set(words_of(status))
    if is_time_name(time):
        return of_status <= _VOCABULARY and bool(of_status & (_STATUSES | _ENDPOINTS)) and not of_status & _TIMES
    is_marked = bool(of_status & _STATUSES or of_time & {"to", "until"})
    return is_marked and bool(of_time & _TIMES) and of_time - _VOCABULARY == of_status - _VOCABULARY


def _holds_times(values: np.ndarray) -> bool:
    """Not the readings of a clock, which start far from 0 or tick evenly."""
    if values.dtype == object:
        return False
    known = values[~np.isnan(values)]
    distinct = np.unique(known)
    starts_near_zero = len(distinct) >= _FEWEST_TIMES and -distinct[-1] / 10 <= distinct[0] < distinct[-1] / 2
    return starts_near_zero and not ticks_evenly(known)


def may_be_follow_up(name: str, values: np.ndarray) -> bool:
    """Of a column that could also be a clock. A bare unit, such as `week`, is taken for the calendar's."""
    return bool(set(words_of(name)) & {"t", "time", "duration", *_FOLLOWING, *_ENDPOINTS}) and _holds_times(values)


def _holds_statuses(values: np.ndarray) -> bool:
    if values.dtype != object:
        codes = np.unique(values[~np.isnan(values)])
        return 2 <= len(codes) <= _MOST_STATUSES and bool(np.isin(codes, range(-1, _MOST_STATUSES)).all())
    labels = set(values.tolist()) - {""}
    is_code = [truth_of(label) is not None or label in ("2", "3", "-1", "C", "D", "CL") for label in labels]
    return 2 <= len(labels) <= _MOST_STATUSES and (all(is_code) or any(says_event(each) is not None for each in labels))


def _pairs(data: Dataset, names: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each time among these inputs and targets, with each status that goes with it."""

    def values(name: str) -> np.ndarray:
        if name not in data.target_names:
            return as_typed(data, name)
        if data.classes:
            return np.array(data.classes, object)[data.target]
        return data.target[:, data.target_names.index(name)]

    def times(name: str) -> np.ndarray:
        is_class = data.classes and name in data.target_names and all(map(str.isdecimal, data.classes))
        return values(name).astype(float) if is_class else values(name)

    for time in (name for name in names if set(words_of(name)) & (_TIMES | _FOLLOWING | _ENDPOINTS)):
        if _holds_times(times(time)):
            yield from (
                (time, status)
                for status in names
                if _are_named_as_pair(time, status) and _holds_statuses(values(status))
            )


def refuse_unread_follow_up(data: Dataset, source: DataSource) -> Dataset:
    """For a table that is not read as a time to an event. One whose task or inputs were stated gets a warning."""
    names = [*data.target_names, *(column.name for column in data.columns)]
    for time, status in _pairs(data, names):
        if (time in data.target_names) == (status in data.target_names):
            continue
        other = status if time in data.target_names else time
        fault = (
            f"'{time}' and '{status}' look like a time followed and whether it ended in an event. As an input, "
            f"'{other}' gives the outcome away, and censored rows are misread. For a time to an event, use --target "
            f"{time} --event {status} (data.event)."
        )
        if other in source.keep:
            continue
        if source.task is None and other not in source.features:
            raise InputError(f"{data.name}: {fault} If '{other}' is known beforehand, set data.keep={other}.")
        return replace(data, warnings=(*data.warnings, fault))
    return data


def other_endpoints(data: Dataset) -> list[str]:
    """The inputs that are the time and status of another event, which are not known when the follow-up starts."""
    names = [column.name for column in data.columns]
    return list(dict.fromkeys(name for pair in _pairs(data, names) for name in pair))


def refuse_periods(data: Dataset, columns: Collection[str], source: DataSource) -> None:
    """A row must be a whole follow-up, from time 0. `columns` are all those of the table."""
    time, (stops, events) = data.target_names[0], data.target.T
    remedy = "nlda takes one row for each subject, with the inputs at the start and the time from then to the end."
    starts = [name for name in columns if _START.fullmatch(name) and name != time and _STOP.fullmatch(time)]
    for column, values in zip(data.columns, data.inputs.T, strict=True):
        if column.categories is None and (values <= stops).all() and (values >= 0).all():
            continues = (values[1:] == stops[:-1]) & (events[:-1] == 0) & (values[1:] > 0)
            is_chained = continues.sum() > max(_FEWEST_TIMES, 0.6 * np.count_nonzero(values))
            if not values.any():
                starts = [name for name in starts if name != column.name]
            elif is_chained or _START.fullmatch(column.name):
                starts.append(column.name)
    if starts := [name for name in starts if name not in source.keep]:
        raise InputError(
            f"{data.name}: {quoted([starts[0], time])} look like the start and the stop of a period, as in a counting "
            f"process or with late entry, and every row would be misread as followed from time 0. {remedy} If "
            f"'{starts[0]}' is no such start, set data.keep={starts[0]}."
        )
    if (groups := data.cases.groups) is not None and not source.independent:
        last, first = np.zeros(groups.max() + 1), np.full(groups.max() + 1, np.inf)
        np.maximum.at(last, groups, stops)
        np.minimum.at(first, groups, stops)
        telling = (events > 0) & (first < last)[groups]
        if telling.sum() >= _FEWEST_SUBJECTS and np.mean(stops[telling] == last[groups[telling]]) > 0.98:
            raise InputError(
                f"{data.name}: a subject has several rows, and an event only ever in the one of the longest time, so "
                f"the rows look like periods of one follow-up, as in start-stop form. {remedy}"
            )
