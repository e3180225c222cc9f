"""Estimating the time and the memory of an experiment, from trial runs on samples of its rows.

A trial is a real run, so no kind of model needs a formula for its cost. Trials take place in a worker process, which
is stopped if they overrun.
"""

import time
import tracemalloc
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from threading import Timer
from typing import Any, NamedTuple

import numpy as np
import psutil

from nldacli.data.dataset import Dataset
from nldacli.experiment.execution.scheduling import Execution, is_large, model_of
from nldacli.experiment.execution.workers import Task, Worker
from nldacli.experiment.runs import Job
from nldacli.models.warming import warm_up
from nldacli.results.store import RunResult

SECONDS = 6.0  # of processor time, for all trials together
_OVERRUN = 3  # trials are stopped after this many times as long, by the clock
_FIRST_ROWS = 1000
_MOST_ROWS = 100_000
_GROWTH = 8  # from one trial's rows to the next
_ROWS_WORTH_TRACING = 20_000
_ROWS_OF_A_CLASS = 20  # at least, so that a sample can be split as the table is


class Cost(NamedTuple):
    rows: int
    seconds: float
    bytes: float


@dataclass(frozen=True)
class Forecast:
    run_seconds: Mapping[str, float]  # on one core, for each model that could be timed
    seconds: float  # of all runs together, on the cores that will be used
    cores: int
    bytes: float
    is_lower_bound: bool  # a trial had to be stopped before it showed any progress


def forecast(execution: Execution, jobs: Sequence[Job]) -> Forecast | None:
    """For these jobs, on this machine. None if no trial gave a figure."""
    data, examples = execution.experiment.data, {model_of(job): job for job in jobs}
    models = [model.options for model in execution.experiment.models]
    execution.runner.load(warm_up, models)
    worker = Worker(models)
    trials = _Trials(worker, sample_rows(data, _MOST_ROWS), len(data.inputs))
    overrun = Timer(_OVERRUN * SECONDS, worker.stop)
    try:
        with suppress(EOFError, OSError):  # the worker was stopped, or could not start
            worker.start()
            overrun.start()
            trials.run(examples)
    finally:
        overrun.cancel()
        worker.stop()
    costs = {model: extrapolate(timed, len(data.inputs)) for model, timed in trials.costs.items() if timed}
    if not costs:
        return None
    # A model that was not reached, as in a large grid, is taken to be like the average of the others.
    seconds = {model: cost.seconds for model, cost in costs.items()}
    average = float(np.mean(list(seconds.values())))
    total = sum(runs * seconds.get(model, average) for model, runs in Counter(map(model_of, jobs)).items())
    processes, threads = execution.runner.share_cores(len(jobs), is_large(execution.experiment))
    each_process = psutil.Process().memory_info().rss + max(cost.bytes for cost in costs.values())
    elapsed = max(total / processes, *seconds.values()) / threads
    return Forecast(seconds, elapsed, processes * threads, processes * each_process, trials.was_cut_short)


def extend_to_study(timed: Mapping[int, Forecast | None], tables: Sequence[tuple[Dataset, int]]) -> Forecast | None:
    """`tables` have their numbers of runs, and rise in size. `timed` has the forecasts of some, by their positions.

    Between those, the time of a run is taken to be a power of the table's size.
    """
    known = {place: each for place, each in sorted(timed.items()) if each is not None}
    if not known:
        return None
    sizes, runs = np.log([data.inputs.size for data, _ in tables]), np.array([count for _, count in tables])
    logs = np.log([max(each.seconds, 1e-6) / runs[place] for place, each in known.items()])
    seconds = float(np.exp(np.interp(sizes, sizes[list(known)], logs)) @ runs)
    largest, is_lower_bound = known[max(known)], any(each.is_lower_bound for each in known.values())
    held = sum(data.inputs.nbytes for data, _ in tables[:-1])
    return Forecast({}, seconds, largest.cores, largest.bytes + held, is_lower_bound)


def extrapolate(costs: Sequence[Cost], rows: int) -> Cost:
    """Along the line through the last two trials, which allows for a fixed cost. From one trial, in proportion."""
    before, last = [Cost(0, 0.0, 0.0), *costs][-2:]

    def at_full_size(earlier: float, later: float) -> float:
        return later + max(later - earlier, 0.0) * (rows - last.rows) / (last.rows - before.rows)

    return Cost(rows, at_full_size(before.seconds, last.seconds), at_full_size(before.bytes, last.bytes))


def sample_rows(data: Dataset, count: int) -> Dataset:
    """About `count` rows, in the table's order, with some of every class."""
    size = len(data.inputs)
    if count >= size:
        return data
    order = np.random.default_rng(0).permutation(size)
    rows = order[:count]
    if data.outcome.has_classes:
        by_class = order[np.argsort(data.target[order], kind="stable")]
        labels = data.target[by_class]
        rows = np.append(rows, by_class[np.arange(size) - np.searchsorted(labels, labels) < _ROWS_OF_A_CLASS])
    return data.of_rows(np.unique(rows))


class _Trials:
    def __init__(self, worker: Worker, sample: Dataset, rows: int) -> None:
        self._worker, self._sample, self._rows = worker, sample, rows
        self.costs: dict[str, list[Cost]] = {}
        self.was_cut_short = False

    def run(self, jobs: Mapping[str, Job]) -> None:
        """Each model on a small sample, and then on larger ones while there is time."""
        left, sizes = SECONDS, dict.fromkeys(jobs, min(_FIRST_ROWS, self._rows))
        while sizes and left > 0:
            model, rows = next(iter(sizes.items()))
            del sizes[model]
            if (cost := self._time(model, jobs[model], rows)) is None:
                continue
            left -= cost.seconds
            rows = min(_GROWTH * cost.rows, _MOST_ROWS, self._rows)
            # One trial cannot tell a fixed cost from a cost for each row, so a second is always worth trying.
            is_affordable = len(self.costs[model]) == 1 or extrapolate(self.costs[model], rows).seconds < left
            if rows >= 2 * cost.rows and is_affordable:
                sizes[model] = rows

    def _time(self, model: str, job: Job, rows: int) -> Cost | None:
        timed, started, shares = self.costs.setdefault(model, []), time.monotonic(), [0.0]
        try:
            result = self._worker.perform(Task(_TimedJob(job, rows), self._sample), shares.append)
        except InterruptedError:
            seconds = time.monotonic() - started
            if not timed and shares[-1] > 0:
                timed.append(Cost(rows, seconds / shares[-1], 0.0))
            elif not timed:
                timed.append(Cost(self._rows, seconds, 0.0))
                self.was_cut_short = True
            raise
        if result.error is not None:
            return None
        timed.append(Cost(**result.record))
        return timed[-1]


@dataclass(frozen=True)
class _TimedJob:
    job: Job
    rows: int

    def settings(self) -> Any:
        return [self.job.settings(), self.rows]

    def perform(self, data: Dataset, threads: int) -> RunResult:
        sample = sample_rows(data, self.rows)
        if len(data.inputs) > _ROWS_WORTH_TRACING:  # tracing slows a fit, and a small table's memory does not matter
            tracemalloc.start()
        try:
            started = time.process_time()
            self.job.perform(sample, threads)
            cost = Cost(len(sample.inputs), time.process_time() - started, tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
        return RunResult(cost._asdict())
