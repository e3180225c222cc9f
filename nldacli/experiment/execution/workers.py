"""Spreading jobs over this machine's cores.

This process takes jobs from the start and workers join in as they become ready, so a short study never waits for them.
"""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from nldacli.data.dataset import Dataset
from nldacli.experiment.runs import Job, attempt
from nldacli.models.options import ModelOptions
from nldacli.models.warming import warm_up
from nldacli.results.store import RunResult

Done = Callable[[str, RunResult], None]

_HEAD_START = 0.25  # seconds; a study that ends sooner starts no worker

_worker_data: list[Dataset] = []


def core_count() -> int:
    from joblib import cpu_count

    return cpu_count()


def run_here(
    jobs: Mapping[str, Job], data: Dataset, models: Sequence[ModelOptions], done: Done, processes: int, threads: int
) -> None:
    """`done` is called as each job ends, from any thread. A worker is ready once it has loaded the models' code."""
    queue, stop = deque(jobs.items()), threading.Event()
    lanes = [_Lane(data, models, stop) for _ in range(min(processes, len(jobs)) - 1)]
    with ThreadPoolExecutor(max(1, len(lanes))) as pool:
        working = [pool.submit(lane.work, queue, done) for lane in lanes]
        try:
            _drain(queue, lambda job: attempt(job, data, threads), done, stop)
            for lane, future in zip(lanes, working, strict=True):
                if lane.is_ready:
                    future.result()
        finally:
            stop.set()
            for lane in lanes:
                lane.close()


def _drain(
    queue: deque[tuple[str, Job]], perform: Callable[[Job], RunResult], done: Done, stop: threading.Event
) -> None:
    while not stop.is_set():
        try:
            key, job = queue.popleft()
        except IndexError:
            return
        outcome = perform(job)
        if not stop.is_set():
            done(key, outcome)


class _Lane:
    """One worker process with a pool of its own, so that its death costs one job and no other."""

    def __init__(self, data: Dataset, models: Sequence[ModelOptions], stop: threading.Event) -> None:
        self._data, self._models, self._stop, self._starting = data, models, stop, threading.Lock()
        self._executor: Any = None
        self.is_ready = False

    def work(self, queue: deque[tuple[str, Job]], done: Done) -> None:
        if not self._stop.wait(_HEAD_START) and queue:
            self._start()
            self.is_ready = True
            try:
                _drain(queue, self._perform, done, self._stop)
            except BaseException:
                self._stop.set()
                raise

    def close(self) -> None:
        with self._starting:
            if self._executor is not None:
                self._executor.shutdown(kill_workers=True)

    def _start(self) -> None:
        from joblib.externals.loky import ProcessPoolExecutor

        with self._starting:
            if self._stop.is_set():
                return
            self._executor = ProcessPoolExecutor(1)
            ready = self._executor.submit(_settle, self._data, self._models, os.getpid())
        ready.result()

    def _perform(self, job: Job) -> RunResult:
        from joblib.externals.loky import BrokenProcessPool

        try:
            return self._executor.submit(_attempt_in_worker, job).result()
        except BrokenProcessPool:
            self._start()
            return RunResult({"error": "its worker process died, perhaps for want of memory. Try --jobs 1"})


def _settle(data: Dataset, models: Sequence[ModelOptions], parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C for all
    threading.Thread(target=_die_with, args=[parent], daemon=True).start()
    _worker_data.append(data)
    warm_up(models)


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


def _attempt_in_worker(job: Job) -> RunResult:
    return attempt(job, _worker_data[0])
