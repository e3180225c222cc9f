"""Spreading jobs over this machine's cores.

joblib starts the worker processes, and jobs reach them through a pipe each. joblib's own pool, Parallel, is not used:
when one of its workers dies, every other run is lost too (tests/cli/test_workers.py). It also leaves this process
idle while workers start, which takes longer than a small experiment. Here this process takes jobs from the start,
and each worker joins in when it is ready. Where that is safe, workers are forked instead, and are ready at once.
"""

import gc
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing import Pipe, get_context, resource_tracker
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from nldacli.data.dataset import Dataset
from nldacli.experiment.execution.progress import Listener
from nldacli.experiment.runs import Job, attempt
from nldacli.models.options import ModelOptions
from nldacli.models.warming import warm_up
from nldacli.results.store import RunResult

_HEAD_START = 0.25  # seconds; an experiment that ends sooner starts no worker


class Task(NamedTuple):
    job: Job
    data: Dataset


Queue = deque[tuple[str, Task]]


def core_count() -> int:
    from joblib import cpu_count

    return cpu_count()


def run_here(
    tasks: Mapping[str, Task],
    workers: Sequence["Worker"],
    listener: Listener,
    threads: int,
    load: Callable[[], None] = lambda: None,
) -> None:
    """`load` gets this process ready, while the workers start. The listener is called from several threads."""
    queue = deque(tasks.items())
    with ThreadPoolExecutor(max(1, len(workers))) as pool:
        try:
            feeding = [pool.submit(worker.take_jobs, queue, listener) for worker in workers]
            load()
            # A BLAS with threads of its own would round differently for each number of cores. The limit reaches only
            # the libraries that are loaded by now.
            with threadpool_limits(1):
                _take_jobs(queue, lambda task, progress: attempt(task.job, task.data, threads, progress), listener)
            for worker, future in zip(workers, feeding, strict=True):
                if worker.has_joined:
                    future.result()
        finally:
            queue.clear()
            for worker in workers:
                worker.stop()


def _take_jobs(queue: Queue, perform: Callable[[Task, Callable[[float], None]], RunResult], listener: Listener) -> None:
    while True:
        try:
            key, task = queue.popleft()
        except IndexError:
            return
        listener.advance(key, 0.0)
        listener.finish(key, perform(task, partial(listener.advance, key)))


class Worker:
    """This process's end of one worker. A worker that dies costs the job that it had, and is replaced."""

    def __init__(self, models: Sequence[ModelOptions], threads: int = 1) -> None:
        self._models, self._threads = models, threads
        self._data: Dataset | None = None  # the one table that the worker holds
        self._stopped, self._starting = threading.Event(), threading.Lock()
        self._process: Any = None
        self.has_joined = False

    def take_jobs(self, queue: Queue, listener: Listener) -> None:
        if not self.has_joined and not self._stopped.wait(_HEAD_START) and queue:
            self.start()
            self.has_joined = True
        if self.has_joined:
            try:
                _take_jobs(queue, self.perform, listener)
            finally:
                queue.clear()  # after an error, such as a full disk, no other job is begun

    def stop(self) -> None:
        with self._starting:
            self._stopped.set()
            if self._process is not None:
                self._process.terminate()
                self._process.join()

    def start(self) -> None:
        # Unlike the standard library's, these processes do not run the caller's script again.
        from joblib.externals.loky import backend

        if sys.platform != "win32":
            resource_tracker.ensure_running()  # if the worker's start did this, it would lift the mask on Ctrl-C
        self._launch(backend.get_context("loky").Process, _serve)
        self._pipe.send(self._models)
        self._pipe.recv()

    def fork(self) -> None:
        """Start as a copy of this process, which must have its code loaded, and no other thread at work."""

        def serve(pipe: Connection) -> None:
            self._pipe.close()  # or else the parent's death would not close it
            gc.freeze()  # searching the parent's objects would copy their pages
            _serve(pipe, is_ready=True)

        self._launch(get_context("fork").Process, serve)
        self.has_joined = True

    def _launch(self, new_process: Callable[..., Any], serve: Callable[[Connection], None]) -> None:
        with self._starting:
            if self._stopped.is_set():
                raise InterruptedError
            self._pipe, far_end = Pipe()
            self._data = None
            process = new_process(target=serve, args=[far_end])
            with far_end, _ctrl_c_blocked():
                process.start()
                self._process = process

    def perform(self, task: Task, progress: Callable[[float], None]) -> RunResult:
        try:
            self._pipe.send((task.job, self._threads, None if task.data is self._data else task.data))
            self._data = task.data
            message = self._pipe.recv()
            while not isinstance(message, RunResult):
                progress(message)
                message = self._pipe.recv()
            return message
        except (EOFError, OSError):
            with suppress(EOFError, ConnectionError):  # if its replacement dies too, the next job tries again
                self.start()
            return RunResult({"error": "its worker process died, perhaps because memory ran out. Try --jobs 1"})


@contextmanager
def _ctrl_c_blocked() -> Iterator[None]:
    """A process started meanwhile inherits this, so Ctrl-C cannot break into its imports. Windows has no such mask."""
    if sys.platform == "win32":
        yield
        return
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _serve(pipe: Connection, is_ready: bool = False) -> None:
    """The life of a worker process. It ends when the pipe closes, so it cannot outlive a parent that was killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C for all
    gc.set_threshold(100_000)  # as in the command's own process
    inbox: SimpleQueue[Any] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                inbox.put(pipe.recv())
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    if not is_ready:
        warm_up(inbox.get())
    with threadpool_limits(1), suppress(ConnectionError):
        if not is_ready:
            pipe.send("ready")
        while True:
            job, threads, new_table = inbox.get()
            if new_table is not None:
                data = new_table
            pipe.send(attempt(job, data, threads, pipe.send))
