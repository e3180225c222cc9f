"""Dependence in time. Where both the target and an input change slowly, a model can learn the date instead."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nldacli.data.cases.follow_up import may_be_follow_up
from nldacli.data.cases.likeness import ComparedTarget, nearest_to, spread_over
from nldacli.data.cases.tags import TIME_NAME, Tags, as_typed, calendar_times, holds_dates, ticks_evenly, times_of
from nldacli.data.dataset import Dataset

_FEWEST_ROWS = 40
_FEWEST_TIMES = 12
_MOST_COLUMNS = 32
_ROWS_READ = 50_000  # in one stretch; a longer series is also read at wider intervals
_ROWS_COMPARED = 5000
_WINDOWS = 6  # of the usual split by time
_MEMORIES_PER_BLOCK = 4  # blocks of two leave a quarter of the variance between neighbours, unseen
_BIRTH = re.compile(r"(?i:birth|born|dob)")
_LONGEST_CYCLE = 60  # of the hours, days or weeks that come round again
_EARLIEST_YEAR = 1000
_EARLIEST_STAMP = 10_000  # as a spreadsheet's days, Unix time and 20240131 are


class _Drift(NamedTuple):
    """What the inputs must show, where no column surely holds the time of each row."""

    share: float  # of the inputs, and at least two
    correlation: float  # of each with itself in the next row


_MOST_INPUTS_DRIFT = _Drift(0.6, 0.75)
_SOME_INPUTS_DRIFT = _Drift(0.25, 0.4)


class Series(NamedTuple):
    times: np.ndarray
    column: str | None  # None where only the file's order shows the time
    memory: float  # over about how many rows, in order of time, a series says the same thing again


def find_series(
    data: Dataset, tags: Tags, time_name: str | None, has_subjects: bool, rows: np.ndarray
) -> Series | None:
    """By the column that the user named, or else by one that looks like a time. `rows` are those that are no copies."""
    clocks = _clocks(data, tags) if data.cases.times is None else [(time_name, data.cases.times)]
    for name, times in clocks:
        columns = [index for index, column in enumerate(data.columns) if column.name != name]
        shuffled = np.random.default_rng(0).permutation(rows)  # the order within one time may be that of the classes
        groups = data.cases.groups
        if has_subjects and groups is not None and _are_brief(groups, times):
            shuffled = shuffled[np.sort(np.unique(groups[shuffled], return_index=True)[1])]
        order = shuffled[np.argsort(times[shuffled], kind="stable")]
        paths = [(order, 1)] if has_subjects else _paths(data, order, times)
        # In order of follow-up, too, the share of events and the risk factors change slowly, but only by a trend.
        drift = _SOME_INPUTS_DRIFT if data.cases.times is None and may_be_follow_up(str(name), times) else None
        if len(order) < _FEWEST_ROWS:
            continue
        # Series that run side by side hide much of each other's memory, so the longest is the true one.
        if memory := max(width * _memory(data, path, columns, drift) for path, width in paths):
            return Series(times, name, memory * len(times) / len(order))
    return None


def _first_times(groups: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each row, the first time of its group."""
    first = np.full(groups.max() + 1, np.inf)
    np.minimum.at(first, groups, times)
    return first[groups]


def _are_brief(groups: np.ndarray, times: np.ndarray) -> bool:
    """As a patient's visits are in a long study, and the readings of a station are not."""
    return bool(np.mean(times - _first_times(groups, times)) < np.ptp(times) / 6)


def memory_in_order(data: Dataset, order: np.ndarray, points: np.ndarray) -> float:
    """For the file's order, or that of a running number. These need more evidence than a column of times does."""
    if len(order) < _FEWEST_ROWS:
        return 0.0
    columns = list(range(len(data.columns)))
    if memory := _memory(data, order, columns, _MOST_INPUTS_DRIFT):
        return memory
    memory = _memory(data, order, columns, _SOME_INPUTS_DRIFT)
    return memory if memory and _inputs_tell_the_time(points[order[:_ROWS_COMPARED]]) else 0.0


def _inputs_tell_the_time(points: np.ndarray) -> bool:
    """Whether the row that is most like a row is often just above or below it, in a file that no input has sorted."""
    rises = np.diff(points, axis=0)
    if points.shape[1] < 2 or (np.maximum(np.mean(rises >= 0, axis=0), np.mean(rises <= 0, axis=0)) > 0.9).any():
        return False
    found = nearest_to(points, spread_over(len(points), 300), 1)
    if np.mean(points[found.rows] == points[found.nearest[:, 0]]) > 0.4:
        return False  # the runs of an experiment, which share their settings
    reach = min(15, len(points) // 40 + 2)
    return bool(np.mean(np.abs(found.nearest[:, 0] - found.rows) <= reach) > 0.1 + 2 * reach / len(points))


def blocks_and_gap(series: Series, groups: np.ndarray | None) -> tuple[np.ndarray, float]:
    """A block for each row, and the time to leave between training and test rows."""
    times = series.times
    if groups is not None and _are_brief(groups, times):
        times = _first_times(groups, times)
    ordered = np.sort(times)
    count = _WINDOWS * max(2, round(len(times) / (_MEMORIES_PER_BLOCK * series.memory) / _WINDOWS))
    starts = ordered[np.arange(1, count) * len(times) // count]
    blocks = np.unique(np.searchsorted(starts, times, side="right"), return_inverse=True)[1]
    lag = int(np.clip(series.memory, 1, len(times) // _WINDOWS // 2))
    return blocks, float(np.median(ordered[lag:] - ordered[:-lag]))


def stretches(points: np.ndarray, memory: float, classes: int) -> np.ndarray:
    """A group for each row of a file that cannot be tested forward. Groups end where the inputs jump the most.

    The file is sorted by class, and a class needs several groups, or no fold could both learn it and test it.
    """
    length = int(np.clip(3 * memory, 4, max(4, len(points) // max(20, 5 * classes))))
    jumps = np.linalg.norm(np.diff(points, axis=0, prepend=points[:1]), axis=1)
    is_start, start = np.zeros(len(points), bool), 0
    while start + 2 * length <= len(points):
        start += length // 2 + int(np.argmax(jumps[start + length // 2 : start + 3 * length // 2]))
        is_start[start] = True
    return np.cumsum(is_start)


def _clocks(data: Dataset, tags: Tags) -> Iterator[tuple[str | None, np.ndarray]]:
    """The columns that may hold the time of each row."""
    candidates = {name: values for name, values in tags.items() if TIME_NAME.fullmatch(name) or holds_dates(values)}
    for column, values in zip(data.columns, data.inputs.T, strict=True):
        if column.categories is None and TIME_NAME.fullmatch(column.name) and _may_count_time(column.name, values):
            candidates[column.name] = values
        elif column.categories and holds_dates(np.array(column.categories[:50], object)):
            candidates[column.name] = as_typed(data, column.name)
    for name in (*tags, *(column.name for column in data.columns)):
        if (dates := calendar_times(name, data, tags)) is not None:
            candidates[name] = dates
    for name, values in list(candidates.items())[:4]:
        times = None if _BIRTH.search(name) else times_of(values)
        if times is not None and len(np.unique(times)) >= _FEWEST_TIMES and not _gives_an_age(data, times):
            yield name, times


def _may_count_time(name: str, values: np.ndarray) -> bool:
    """The hour of the day comes round again, and durations crowd at one end. Dates are in order, even, or large."""
    steps, moments = np.diff(values), np.unique(values[~np.isnan(values)])
    is_sorted = (steps >= 0).all() or (steps <= 0).all()
    if is_sorted or (may_be_follow_up(name, values) and len(moments) > max(_LONGEST_CYCLE, len(values) / 2)):
        spread = np.histogram(values[~np.isnan(values)], 5)[0]
        return bool(spread.max() < 4 * spread.min())
    if moments[0] > max(_EARLIEST_STAMP, 4 * np.ptp(moments)):
        return True
    return (len(moments) > _LONGEST_CYCLE or moments[0] > _EARLIEST_YEAR) and ticks_evenly(values)


def _gives_an_age(data: Dataset, times: np.ndarray) -> bool:
    rows = spread_over(len(times), 500)
    inputs = _standardised(data.inputs[rows][:, :200])
    return bool((_standardised(times[rows, None]).T @ inputs / len(rows) < -0.995).any())


def _paths(data: Dataset, order: np.ndarray, times: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    """Orders in which to look for dependence, each with the number of series that run side by side in it."""
    yield order, 1
    start = order[:5000]
    moments = np.unique(times[start], return_inverse=True)[1]
    if moments.max() > len(start) / 1.5:
        return
    if np.mean(np.diff(times[np.sort(order)]) > 0) > 0.8:  # one series below the other
        yield np.sort(order), round(len(start) / (moments.max() + 1))
        return
    for values in data.inputs.T[:200]:  # a station, say, which has one row at each time
        levels, codes = np.unique(values[start], return_inverse=True)
        is_key = len(np.unique(moments * len(levels) + codes)) == len(start)
        if is_key and len(levels) <= 1.5 * np.bincount(moments).max():
            yield order[np.argsort(values[order], kind="stable")], len(levels)
            return


def _memory(data: Dataset, path: np.ndarray, columns: list[int], drift: _Drift | None = None) -> float:
    """The integrated autocorrelation time of a product of the target and a slow input, or 0 if there is none.

    That is the factor by which dependence widens the variance of their correlation.
    """
    columns = [columns[index] for index in spread_over(len(columns), _MOST_COLUMNS)]
    stride = -(-len(path) // _ROWS_READ)
    memory = _memory_of_rows(data, path[:_ROWS_READ], columns, drift)
    if stride > 1 and (memory > _ROWS_READ / 100 or not memory):
        return max(memory, stride * _memory_of_rows(data, path[::stride], columns, drift))
    return memory


def _memory_of_rows(data: Dataset, rows: np.ndarray, columns: list[int], drift: _Drift | None) -> float:
    compared = ComparedTarget.of(data.target[rows])
    common = np.argsort(-np.bincount(compared.values))[:8] if compared.is_class else None
    targets = _standardised(compared.values[:, None] if common is None else 1.0 * (compared.values[:, None] == common))
    if not columns or not _is_slow(targets, 3.0).any():
        return 0.0
    inputs = _standardised(data.inputs[np.ix_(rows, np.array(columns))])
    # An input that merely follows the target is as slow as the target, and is a fair predictor.
    own = _standardised(inputs - targets @ np.linalg.lstsq(targets, inputs, rcond=1e-6)[0])
    is_slow = _is_slow(own, 3.5 + np.log10(len(columns)))
    fewest = 1.0
    if drift is not None:
        # The settings of an experiment stay the same for a run of rows, and then jump. A series drifts.
        is_moving = np.mean(inputs[1:] != inputs[:-1], axis=0) > 0.5
        is_slow &= is_moving & (np.mean(own[1:] * own[:-1], axis=0) > drift.correlation)
        fewest = max(2, drift.share * np.count_nonzero(own.any(axis=0)))
    if is_slow.sum() < fewest:
        return 0.0
    products = _autocorrelations(targets) * _autocorrelations(inputs[:, is_slow])
    return float(1 + 2 * products.sum())


def _standardised(values: np.ndarray) -> np.ndarray:
    """A gap becomes 0, and far values are drawn in, so that two of them side by side make no series."""
    is_known = ~np.isnan(values)
    values = np.where(is_known, values, 0).clip(-1e100, 1e100)
    values = (values - values.sum(axis=0) / np.maximum(is_known.sum(axis=0), 1)) * is_known
    spread = values.std(axis=0)
    values = (values / np.where(spread > 1e-9 * np.abs(values).max(), spread, np.inf)).clip(-4, 4)
    values -= values.mean(axis=0)
    return values / np.maximum(values.std(axis=0), 1e-12)


def _is_slow(values: np.ndarray, least_z: float) -> np.ndarray:
    """For each column, whether the means of stretches of some length vary more than those of independent rows."""
    is_slow = np.mean(values[1:] * values[:-1], axis=0) > max(least_z / np.sqrt(len(values)), 0.05)
    length = 4
    while (count := len(values) // length) >= 5:
        ratios = length * values[: count * length].reshape(count, length, -1).mean(axis=1).var(axis=0, ddof=1)
        spread = 2 / (9 * (count - 1))  # Wilson and Hilferty's normal approximation of chi-squared
        is_slow |= (np.cbrt(ratios) > 1 - spread + least_z * np.sqrt(spread)) & (ratios > 1 + 0.02 * length)
        length *= 2
    return is_slow


def _autocorrelations(values: np.ndarray) -> np.ndarray:
    """The mean over the columns, from lag 1 on, and 0 after it first falls that low."""
    power = np.abs(np.fft.rfft(values, 2 * len(values), axis=0)) ** 2
    sums = np.fft.irfft(power.sum(axis=1))[: len(values) // 2]
    correlations = sums[1:] / sums[0]
    smoothed = np.convolve(correlations, np.ones(5) / 5)[4:]
    return np.where(np.minimum.accumulate(np.maximum(smoothed, correlations)) > 0, correlations.clip(0), 0)
