"""Getting the result of every job: from the store if it is there, and otherwise by running the job."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from threading import Event, Timer

from nldacli.errors import InputError
from nldacli.experiment.definition import Experiment, code_version
from nldacli.experiment.execution.progress import Display, Listener, Progress
from nldacli.experiment.execution.workers import Task, Worker, core_count, run_here
from nldacli.experiment.runs import Job
from nldacli.models.options import ModelOptions
from nldacli.models.warming import prepare, warm_up
from nldacli.results.store import RunResult, Store

_SECONDS_TO_LOAD = 5  # if loading takes longer, the kernels were not in the cache and are being compiled
_BYTES_WORTH_SHARING = 100 * 2**20  # each worker process would need its own copy of the table


def model_of(job: Job) -> str:
    """The same for jobs that differ only in their split, and so take about the same time."""
    return repr(getattr(job, "options", None))


def is_large(experiment: Experiment) -> bool:
    """Whether its runs take turns, each on all cores. The results are the same either way."""
    return experiment.data.inputs.nbytes > _BYTES_WORTH_SHARING


def _get_ready(models: Sequence[ModelOptions]) -> None:
    """What the results will need is imported now, while the workers are busy, and not later, while they are idle."""
    warm_up(models)
    for library in ("scipy.special", "pyarrow.compute"):
        import_module(library)


@dataclass(frozen=True)
class Runner:
    """Runs the jobs of one command, on one table or several."""

    store: Store
    display: Display
    jobs: int | None = None  # cores to use
    scheduler: str | None = None
    force: bool = False
    wait: float = 30  # seconds for which a cluster may have no workers
    may_fork: bool = False  # not in a caller's process, whose threads may hold locks
    _seen: set[str] = field(default_factory=set, init=False)
    _has_explained: Event = field(default_factory=Event, init=False)
    _failures: dict[str, RunResult] = field(default_factory=dict, init=False)

    def run(
        self, work: Iterable[tuple[Experiment, Job]], keep: Callable[[str, RunResult], None] = lambda *_: None
    ) -> None:
        """`keep` gets each result with its key. A failure is not stored, and so is tried again by the next command."""
        wanted, pending = {experiment.key(job): (experiment, job) for experiment, job in work}, {}
        for key, run in wanted.items():
            found = self.stored(key)
            if found is None:
                pending[key] = run
            else:
                keep(key, found)
        if len(pending) < len(wanted) and not self._seen:
            self.display.notify(f"{len(wanted) - len(pending)} of {len(wanted)} runs were already done.")
        self._seen.update(wanted)
        if not pending:
            return
        self.store.remove_all_but(code_version())
        progress = Progress({key: model_of(job) for key, (_, job) in pending.items()})

        def finish(key: str, result: RunResult) -> None:
            if result.error is None:
                self.store.save(key, result)
            else:
                self._failures[key] = result
            keep(key, result)
            progress.finish(key)

        self._perform(pending, progress, Listener(progress.advance, finish))

    def stored(self, key: str) -> RunResult | None:
        if self.force and key not in self._seen:
            return None
        return self._failures.get(key) or self.store.load(key)

    def share_cores(self, job_count: int, take_turns: bool) -> tuple[int, int]:
        """How many processes, and how many threads in each."""
        cores = self.jobs or core_count()
        processes = 1 if take_turns else min(cores, max(job_count, 1))
        return processes, cores // processes

    def load(self, step: Callable[[Sequence[ModelOptions]], None], models: Sequence[ModelOptions]) -> None:
        """Take a step that loads compiled code, and explain the wait if there is one."""
        notice = Timer(_SECONDS_TO_LOAD, self._explain_wait)
        notice.start()
        try:
            step(models)
        finally:
            notice.cancel()
            notice.join()

    def _explain_wait(self) -> None:
        if not self._has_explained.is_set():
            self._has_explained.set()
            self.display.notify("Compiling for this machine, which is needed once.")

    def _workers(self, count: int, threads: int, models: Sequence[ModelOptions], stack: ExitStack) -> list[Worker]:
        workers = [Worker(models, threads) for _ in range(count)]
        # Another library may have used OpenMP, which does not survive a fork.
        if workers and self.may_fork and not any(options.foreign_code for options in models):
            self.load(warm_up, models)
            for worker in workers:
                stack.callback(worker.stop)
                worker.fork()
        return workers

    def _perform(self, pending: Mapping[str, tuple[Experiment, Job]], progress: Progress, listener: Listener) -> None:
        tasks = {key: Task(job, experiment.data) for key, (experiment, job) in pending.items()}
        if self.scheduler is None:
            experiments = {id(experiment): experiment for experiment, _ in pending.values()}
            large = {identity for identity, experiment in experiments.items() if is_large(experiment)}
            models = list({repr(m.options): m.options for each in experiments.values() for m in each.models}.values())
            in_turns = {key: tasks.pop(key) for key, (experiment, _) in pending.items() if id(experiment) in large}
            self.load(prepare, models)
            with ExitStack() as stack:
                processes, threads = self.share_cores(len(tasks), take_turns=False)
                workers = self._workers(processes - 1, threads, models, stack)
                stack.enter_context(self.display.showing(progress))  # it starts a thread, so it follows any fork
                load = partial(self.load, _get_ready, models)
                if tasks:
                    run_here(tasks, workers, listener, threads, load)
                if in_turns:
                    run_here(in_turns, [], listener, self.share_cores(len(in_turns), take_turns=True)[1], load)
        elif find_spec("distributed") is None:
            raise InputError("--scheduler needs Dask. To get it, run: pip install 'dask[distributed]'")
        else:
            from nldacli.experiment.execution.cluster import run_on_cluster

            with self.display.showing(progress):
                run_on_cluster(tasks, listener, self.scheduler, self.wait, self.display.notify)


@dataclass(frozen=True)
class Execution:
    """A runner, as the plan of one experiment uses it."""

    experiment: Experiment
    runner: Runner

    def run_results(self, jobs: Sequence[Job]) -> Iterator[RunResult]:
        """In the order of the jobs."""
        known: dict[str, RunResult] = {}
        self.runner.run(((self.experiment, job) for job in jobs), known.__setitem__)
        return (known[self.experiment.key(job)] for job in jobs)

    def note(self, notes: Sequence[str]) -> None:
        for note in notes:
            self.runner.display.notify(f"Note: {note}")
