"""Worker processes and the progress that they report, on jobs that train nothing."""

import os
import time
from pathlib import Path

import pytest
from joblib import Parallel, delayed
from joblib.externals.loky import BrokenProcessPool
from rich.console import Console
from threadpoolctl import threadpool_info, threadpool_limits

from nldacli.cli.common.display import progress_line
from nldacli.experiment.execution.progress import Listener, Progress
from nldacli.experiment.execution.workers import Task, Worker, run_here


def test_joblibs_own_pool_would_lose_every_run_with_one_worker():
    with pytest.raises(BrokenProcessPool):
        Parallel(2)([delayed(os._exit)(1), *(delayed(time.sleep)(0.1) for _ in range(4))])


def test_a_worker_reports_its_progress_and_its_death_costs_one_run(monkeypatch):
    Path("jobs_for_a_worker.py").write_text(
        """
import os, time
from pathlib import Path
from nldacli.experiment.runs import job_progress
from nldacli.results.store import RunResult

class Job:
    def __init__(self, name):
        self.name = name

    def perform(self, data, threads):
        deadline = time.monotonic() + 60
        while self.name == "waits" and not Path("reports").exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        if self.name == "dies":
            os._exit(1)
        job_progress.get()(0.5)
        Path(self.name).touch()
        return RunResult({"process": os.getpid(), "data": data})
"""
    )
    monkeypatch.syspath_prepend(Path.cwd())
    from jobs_for_a_worker import Job

    shares, results = [], {}
    listener = Listener(lambda *report: shares.append(report), results.__setitem__)
    tables = {"waits": "one", "dies": "one", "follows": "one", "stays": "one", "reports": "other"}
    run_here({name: Task(Job(name), table) for name, table in tables.items()}, [Worker([])], listener, 1)
    assert "worker process died" in results["dies"].error
    assert results["waits"].record["process"] == os.getpid() != results["reports"].record["process"]
    assert [results[name].record["data"] for name in ("follows", "stays", "reports")] == ["one", "one", "other"]
    assert [share for key, share in shares if key == "reports"] == [0, 0.5]
    with pytest.raises(ProcessLookupError):
        os.kill(results["reports"].record["process"], 0)


def test_the_time_left_follows_a_long_fit_and_is_not_misled_by_quick_models():
    now = [0.0]
    progress = Progress({"a": "quick", "b": "quick", "c": "slow", "d": "slow"}, lambda: now[0])
    for key, seconds, share in (("a", 1, 1), ("b", 1, 1), ("c", 10, 0.25)):
        progress.advance(key, 0)
        now[0] += seconds
        progress.finish(key) if share == 1 else progress.advance(key, share)
    assert progress.share == pytest.approx(12 / 82)
    console = Console(width=80)
    with console.capture() as captured:
        console.print(progress_line(progress, now[0]))
    assert "2 of 4 runs, 15% in 12 s, about 70 s left" in captured.get()


def test_a_blas_that_comes_with_the_kernels_gets_one_thread_too(monkeypatch):
    seen = []
    monkeypatch.setattr(
        "nldacli.experiment.execution.workers.attempt",
        lambda *_: seen.extend(library["num_threads"] for library in threadpool_info()),
    )
    with threadpool_limits(1):  # restores the limits afterwards
        run_here({"job": Task(None, "table")}, [], Listener(print, print), 1, load=lambda: threadpool_limits(2))
    assert set(seen) == {1}
