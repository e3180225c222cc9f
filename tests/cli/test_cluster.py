"""A real scheduler on loopback. Its workers are threads, except where they must die or lack the package."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import LocalCluster
from folders import assert_same_results, stored_runs, wait_until, write

from nldacli.results.store import Store

SPEC = """data: pima
evaluation: {repeats: 8}
history: {every: auto}
models: [{hidden: [3], penalty: 0, members: 1, epochs: 20}]
selection: {inputs: wald, units: none}
"""
QUICK = ("train", "iris", "--set", "models=[{kind: fisher}]")


@pytest.fixture
def cluster():
    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, threads_per_worker=1, processes=False, **loopback) as started:
        yield started


@pytest.fixture
def start_worker(cluster, tmp_path_factory):
    """Starts a worker process in a folder of its own."""
    with ExitStack() as stack:

        def start(**environment):
            options = ["--nthreads", "1", "--no-nanny", "--host", "127.0.0.1", "--no-dashboard"]
            command = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address, *options]
            process = subprocess.Popen(
                [*command, "--dashboard-address", "127.0.0.1:0"],
                cwd=tmp_path_factory.mktemp("worker"),
                env=os.environ | environment,
                stderr=subprocess.DEVNULL,
            )
            stack.callback(stack.enter_context(process).kill)
            return process

        yield start


def assert_nothing_is_left(cluster):
    wait_until(lambda: not cluster.scheduler.tasks, 10)
    assert not any(name.startswith("nlda") for name in cluster.scheduler.worker_plugins)


def test_a_cluster_gives_the_local_results_even_if_its_only_worker_is_killed(nlda, cluster, start_worker, monkeypatch):
    nlda("train", write("s.yaml", SPEC), "--out", "local", "--jobs", "1")
    first, save = start_worker(), Store.save

    def save_and_replace_the_worker(*arguments):
        save(*arguments)
        if first.poll() is None:
            first.kill()
            first.wait()
            cluster.scale(2)

    monkeypatch.setattr(Store, "save", save_and_replace_the_worker)
    on_cluster = ("--scheduler", cluster.scheduler_address, "--wait", "120")
    nlda("train", "s.yaml", "--out", "remote", *on_cluster)
    assert first.returncode == -9
    assert_same_results("local", "remote")

    select = ("select-architecture", "s.yaml", "--set", "evaluation.repeats=2")
    nlda(*select, "--out", "chosen-here", "--jobs", "1")
    nlda(*select, "--out", "chosen-there", *on_cluster)
    assert_same_results("chosen-here", "chosen-there", ("inputs", "runs"))
    assert_nothing_is_left(cluster)


def test_a_worker_without_the_package_is_a_message(nlda, cluster, start_worker):
    write("nldacli.py", "raise ModuleNotFoundError('no nldacli here')")
    start_worker(PYTHONPATH=str(Path.cwd()))
    stderr = nlda(*QUICK, "--scheduler", cluster.scheduler_address, "--wait", "120", status=2).stderr
    assert "cannot run this version of nlda (no nldacli here)" in stderr
    assert_nothing_is_left(cluster)


def test_a_worker_with_another_version_is_a_message(nlda, cluster, monkeypatch):
    cluster.scale(1)
    monkeypatch.setattr("nldacli.experiment.execution.cluster.code_digest", lambda: "another")
    assert "has another version of nlda" in nlda(*QUICK, "--scheduler", cluster.scheduler_address, status=2).stderr
    assert stored_runs("results/iris") == 0
    assert_nothing_is_left(cluster)


def test_a_cluster_without_workers_is_not_waited_for_for_ever(nlda, cluster):
    stderr = nlda(*QUICK, "--scheduler", cluster.scheduler_address, "--wait", "0.1", status=2).stderr
    assert "has had no workers for 0.1 seconds" in stderr
    assert_nothing_is_left(cluster)


def test_an_unreachable_scheduler_is_a_clear_error(nlda, monkeypatch):
    monkeypatch.setattr("nldacli.experiment.execution.cluster._CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = nlda(*QUICK, "--scheduler", f"tcp://127.0.0.1:{deaf.getsockname()[1]}", status=2)
    assert "No Dask scheduler answers" in result.stderr
