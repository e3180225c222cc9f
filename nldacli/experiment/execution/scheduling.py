"""Getting the outcome of every job: from the store where it is there, and otherwise by running it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib.util import find_spec
from threading import Timer
from typing import Protocol

from nldacli.errors import InputError
from nldacli.experiment.execution.workers import core_count, run_here
from nldacli.experiment.runs import Job
from nldacli.experiment.study import Study
from nldacli.models.kinds import kind_of
from nldacli.models.options import ModelOptions
from nldacli.models.warming import warm_up
from nldacli.results.store import RunResult, Store

_SECONDS_TO_LOAD = 5  # any longer, and the kernels were not in the cache
_ROWS_WORTH_THREADS = 50_000
_BYTES_WORTH_SHARING = 100 * 2**20  # a worker process would need its own copy


class Display(Protocol):
    def notify(self, text: str) -> None: ...

    def progress(self, total: int) -> AbstractContextManager[Callable[[], None]]:
        """Gives the function to call as each job ends."""


@dataclass(frozen=True)
class Execution:
    study: Study
    store: Store
    display: Display
    jobs: int | None = None  # cores to use
    scheduler: str | None = None
    force: bool = False

    def outcomes(self, jobs: Sequence[Job]) -> Iterator[RunResult]:
        """In the jobs' order. A failure is not stored, and so is tried again next time."""
        keys = [self.study.key(job) for job in jobs]
        known = {} if self.force else {key: found for key in keys if (found := self.store.load(key)) is not None}
        pending = {key: job for key, job in zip(keys, jobs, strict=True) if key not in known}
        if known:
            self.display.notify(f"{len(known)} of {len(known) + len(pending)} runs were already done.")
        if pending:
            with self.display.progress(len(pending)) as advance:

                def done(key: str, outcome: RunResult) -> None:
                    if outcome.error is None:
                        self.store.save(key, outcome)
                    known[key] = outcome
                    advance()

                self._run(pending, done)
        return (known[key] for key in keys)

    def note(self, notes: Sequence[str]) -> None:
        for note in notes:
            self.display.notify(f"Note: {note}")

    def _run(self, pending: dict[str, Job], done: Callable[[str, RunResult], None]) -> None:
        data = self.study.data
        if self.scheduler is not None:
            if find_spec("distributed") is None:
                raise InputError("--scheduler needs Dask. Install nlda with its extra: pip install '.[cluster]'.")
            from nldacli.experiment.execution.cluster import run_on_cluster

            return run_on_cluster(pending, data, done, self.scheduler, self.display.notify)
        cores, models = self.jobs or core_count(), [model.options for model in self.study.models]
        self._warm_up(models)
        has_networks = any(kind_of(options).learning_curve for options in models)
        is_large = data.inputs.nbytes > _BYTES_WORTH_SHARING or (
            has_networks and len(data.inputs) > _ROWS_WORTH_THREADS
        )
        processes, threads = (1, cores) if is_large or len(pending) == 1 else (cores, 1)
        run_here(pending, data, models, done, processes, threads)

    def _warm_up(self, models: Sequence[ModelOptions]) -> None:
        """Before any worker starts, so that what is compiled here is in the cache for them."""
        notice = Timer(_SECONDS_TO_LOAD, self.display.notify, ["Compiling for this machine, which is needed once."])
        notice.start()
        try:
            warm_up(models)
        finally:
            notice.cancel()
