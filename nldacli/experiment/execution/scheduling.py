"""Getting the result of every job: from the store if it is there, and otherwise by running the job."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from threading import Timer

from nldacli.errors import InputError
from nldacli.experiment.definition import Experiment, code_version
from nldacli.experiment.execution.progress import Display, Listener, Progress
from nldacli.experiment.execution.workers import core_count, run_here
from nldacli.experiment.runs import Job
from nldacli.models.kinds import kind_of
from nldacli.models.options import ModelOptions
from nldacli.models.warming import prepare, warm_up
from nldacli.results.store import RunResult, Store

_SECONDS_TO_LOAD = 5  # if loading takes longer, the kernels were not in the cache and are being compiled
_ROWS_WORTH_THREADS = 50_000
_BYTES_WORTH_SHARING = 100 * 2**20  # each worker process would need its own copy of the table


def model_of(job: Job) -> str:
    """The same for jobs that differ only in their split, and so take about the same time."""
    return repr(getattr(job, "options", None))


@dataclass(frozen=True)
class Execution:
    experiment: Experiment
    store: Store
    display: Display
    jobs: int | None = None  # cores to use
    scheduler: str | None = None
    force: bool = False
    wait: float = 30  # seconds for which a cluster may have no workers

    def outcomes(self, jobs: Sequence[Job]) -> Iterator[RunResult]:
        """In the order of the jobs. A failure is not stored, and so is tried again next time."""
        keys = [self.experiment.key(job) for job in jobs]
        known = {key: found for key in keys if (found := self.stored(key)) is not None}
        pending = {key: job for key, job in zip(keys, jobs, strict=True) if key not in known}
        if known:
            self.display.notify(f"{len(known)} of {len(known) + len(pending)} runs were already done.")
        if pending:
            self.store.remove_all_but(code_version())
            progress = Progress({key: model_of(job) for key, job in pending.items()})

            def finish(key: str, result: RunResult) -> None:
                if result.error is None:
                    self.store.save(key, result)
                known[key] = result
                progress.finish(key)

            self._run(pending, progress, Listener(progress.advance, finish))
        return (known[key] for key in keys)

    def stored(self, key: str) -> RunResult | None:
        return None if self.force else self.store.load(key)

    def note(self, notes: Sequence[str]) -> None:
        for note in notes:
            self.display.notify(f"Note: {note}")

    def share_cores(self, job_count: int) -> tuple[int, int]:
        """How many processes, and how many threads in each. The results are the same either way."""
        cores, data = self.jobs or core_count(), self.experiment.data
        has_networks = any(kind_of(model.options).learning_curve for model in self.experiment.models)
        is_long = has_networks and len(data.inputs) > _ROWS_WORTH_THREADS
        if is_long or data.inputs.nbytes > _BYTES_WORTH_SHARING or job_count == 1:
            return 1, cores
        return min(cores, job_count), 1

    def load(self, step: Callable[[Sequence[ModelOptions]], None], models: Sequence[ModelOptions]) -> None:
        """Take a step that loads compiled code, and explain the wait if there is one."""
        notice = Timer(_SECONDS_TO_LOAD, self.display.notify, ["Compiling for this machine, which is needed once."])
        notice.start()
        try:
            step(models)
        finally:
            notice.cancel()

    def _run(self, pending: dict[str, Job], progress: Progress, listener: Listener) -> None:
        data, models = self.experiment.data, [model.options for model in self.experiment.models]
        if self.scheduler is None:
            self.load(prepare, models)
            with self.display.showing(progress):
                cores = self.share_cores(len(pending))
                run_here(pending, data, models, listener, *cores, lambda: self.load(warm_up, models))
        elif find_spec("distributed") is None:
            raise InputError("--scheduler needs Dask. To get it, run: pip install 'dask[distributed]'")
        else:
            from nldacli.experiment.execution.cluster import run_on_cluster

            with self.display.showing(progress):
                run_on_cluster(pending, data, listener, self.scheduler, self.wait, self.display.notify)
