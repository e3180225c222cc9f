"""Sending jobs to a Dask cluster. Its workers need nlda, but no disk in common with this machine.

Tables and jobs travel as bytes, which a worker unpacks only after it has checked its version of nlda. A table
is the result of a task, so the scheduler forgets it when this command disconnects, even if the command is killed.
"""

import logging
import pickle
import platform
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client, KilledWorker
from distributed.versions import VersionMismatchWarning
from threadpoolctl import threadpool_limits

from nldacli.errors import InputError
from nldacli.experiment.definition import code_digest
from nldacli.experiment.execution.progress import Listener
from nldacli.experiment.execution.workers import Task
from nldacli.experiment.runs import attempt
from nldacli.results.store import RunResult

_CONNECT_SECONDS = 4
_POLL_SECONDS = 0.5
_RESUME = "Finished runs are kept, and the same command resumes."


def run_on_cluster(
    tasks: Mapping[str, Task], listener: Listener, address: str, wait: float, notify: Callable[[str], None]
) -> None:
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # it is the table, and it is sent once
        warnings.simplefilter("ignore", VersionMismatchWarning)  # _check_versions says so in one line
        with _connect(address) as client:
            try:
                _check_versions(client, notify)
                keys = dict(zip(_submit(client, list(tasks.values())), tasks, strict=True))
                for future in _as_finished(client, list(keys), wait, notify):
                    listener.finish(keys[future], _result(future))
                    future.release()
            except (CancelledError, _LostError):
                raise InputError(f"The connection to the scheduler at {address} was lost. {_RESUME}") from None


def _submit(client: Any, tasks: list[Task]) -> list[Any]:
    """Each table is sent once, and the cluster forgets it after its last job."""
    tables = {id(task.data): task.data for task in tasks}
    sent = {identity: client.submit(bytes, pickle.dumps(data), pure=False) for identity, data in tables.items()}
    jobs = [pickle.dumps(task.job) for task in tasks]
    return client.map(_remote_run(), jobs, [sent[id(task.data)] for task in tasks], pure=False)


class _LostError(Exception):
    """The scheduler does not answer. An OSError would not do, since a full disk is one too."""


def _connect(address: str) -> Any:
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Start one with 'dask scheduler', and give the address "
            "that it prints, such as tcp://HOST:8786."
        ) from None


def _check_versions(client: Any, notify: Callable[[str], None]) -> None:
    versions = client.get_versions()
    ours = versions["client"]["packages"]
    for name, other in {"the scheduler": versions["scheduler"], **versions["workers"]}.items():
        theirs = other["packages"]
        if theirs["python"].split(".")[:2] != ours["python"].split(".")[:2]:
            raise InputError(
                f"Dask needs one version of Python everywhere. This is {platform.python_version()}, and {name} has "
                f"{theirs['python']}."
            )
        if others := [package for package in ("distributed", "numpy") if theirs.get(package) != ours[package]]:
            return notify(f"Note: {name} has another version of {' and '.join(others)}, so runs may fail or differ.")


def _remote_run() -> Callable[[bytes, bytes], bytes | str]:
    """Dask sends a nested function whole, so this one runs even where nlda is not installed, and can say so."""
    digest = code_digest()

    def run(job: bytes, table: bytes) -> bytes | str:
        from distributed import get_worker

        try:
            from nldacli.experiment.definition import code_digest

            if code_digest() != digest:
                return f"The worker {get_worker().address} has another version of nlda"
            from nldacli.experiment.execution.cluster import attempt_packed
        except ImportError as error:
            return f"The worker {get_worker().address} cannot run this version of nlda ({error})"
        return attempt_packed(job, table)

    return run


def attempt_packed(job: bytes, table: bytes) -> bytes:
    import scipy.linalg  # noqa: F401 (it has a BLAS of its own, which the limit must find)

    threadpool_limits(1)
    return pickle.dumps(attempt(pickle.loads(job), pickle.loads(table)))


def _as_finished(client: Any, futures: list[Any], wait: float, notify: Callable[[str], None]) -> Iterator[Any]:
    """Dask's as_completed would wait for ever on a cluster that has no workers, or has lost them all."""
    finished: SimpleQueue[Any] = SimpleQueue()
    for future in futures:
        future.add_done_callback(finished.put)
    left, deadline, address = len(futures), None, client.scheduler.address
    while left:
        try:
            yield finished.get(timeout=_POLL_SECONDS)
            left -= 1
        except Empty:
            if _has_workers(client):
                deadline = None
            elif deadline is None:
                deadline = time.monotonic() + wait
                notify(f"The scheduler has no workers. Waiting up to {wait:g} seconds for one.")
            elif time.monotonic() > deadline:
                raise InputError(
                    f"The scheduler has had no workers for {wait:g} seconds. Start one with 'dask worker {address}', "
                    f"or allow more time with --wait. {_RESUME}"
                ) from None


def _has_workers(client: Any) -> bool:
    try:
        return bool(client.nthreads())
    except (OSError, AttributeError):  # a client that has lost its scheduler has None in its place
        raise _LostError from None


def _result(future: Any) -> RunResult:
    try:
        answer = future.result()
    except KilledWorker:
        return RunResult({"error": "every worker that tried it died, perhaps because memory ran out"})
    except OSError:
        raise _LostError from None
    if isinstance(answer, str):
        raise InputError(f"{answer}. Install the same version on every machine. {_RESUME}")
    return pickle.loads(answer)
