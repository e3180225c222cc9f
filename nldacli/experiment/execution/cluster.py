"""Sending jobs to a Dask cluster. Workers need nlda, and no disk in common with this machine."""

import logging
import uuid
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin, as_completed, get_worker
from threadpoolctl import threadpool_limits

from nldacli.data.dataset import Dataset
from nldacli.errors import InputError
from nldacli.experiment.execution.workers import Done
from nldacli.experiment.runs import Job, attempt
from nldacli.experiment.study import code_digest
from nldacli.results.store import RunResult

_CONNECT_SECONDS = 4


class _Table(WorkerPlugin):
    """The scheduler hands a plugin to each worker once, whenever that worker joins."""

    def __init__(self, data: Dataset) -> None:
        self.data = data

    def setup(self, worker: Any) -> None:
        import scipy.linalg  # noqa: F401 (it has a BLAS of its own, which the limit must find)

        threadpool_limits(1)


def _attempt_on_worker(job: Job, table: str, digest: str) -> RunResult:
    if digest != code_digest():
        return RunResult({"error": "the worker has another version of nlda. Install the same one everywhere"})
    return attempt(job, get_worker().plugins[table].data)


def run_on_cluster(
    jobs: Mapping[str, Job], data: Dataset, done: Done, address: str, notify: Callable[[str], None]
) -> None:
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with 'dask scheduler', and give the address that it "
            "prints, such as tcp://HOST:8786."
        ) from None
    table = f"nlda-{uuid.uuid4().hex}"
    with client:
        if not client.nthreads():
            notify(f"The scheduler has no workers yet. Waiting for one: 'dask worker {address}'.")
        try:
            client.register_plugin(_Table(data), name=table)
        except ImportError as error:
            raise InputError(f"A worker at {address} cannot run nlda ({error}). Install nlda there.") from None
        try:
            futures = client.map(_attempt_on_worker, list(jobs.values()), table=table, digest=code_digest(), pure=False)
            keys = dict(zip(futures, jobs, strict=True))
            for future in as_completed(futures, loop=client.loop):
                done(keys.pop(future), _outcome(future))
                future.release()
        finally:
            if client.status == "running":
                client.unregister_worker_plugin(table)


def _outcome(future: Any) -> RunResult:
    try:
        return future.result()
    except KilledWorker:
        return RunResult({"error": "every worker that tried it died, perhaps for want of memory"})
    except (CancelledError, OSError):
        return RunResult({"error": "the connection to the scheduler was lost"})
