import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
from distributed import Client
from folders import NLDA, assert_same_results, stored_runs, wait_until, write

SPEC = """data: pima
evaluation: {repeats: 30}
history: {every: auto}
models: [{hidden: [8], optimizer: gradient}]
selection: {inputs: wald, units: none}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def cluster(tmp_path_factory):
    """A scheduler's address and two worker processes, on loopback and in a folder of their own."""
    port, elsewhere = free_port(), tmp_path_factory.mktemp("cluster")
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:

        def start(*arguments):
            local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            command = [sys.executable, "-m", "dask", *arguments, *local]
            process = stack.enter_context(subprocess.Popen(command, cwd=elsewhere, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", str(port))
        workers = [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, workers


def test_a_cluster_gives_the_local_results_even_if_a_worker_is_killed(cluster):
    address, workers = cluster
    train, select = ([*NLDA, command, write("s.yaml", SPEC)] for command in ("train", "select-architecture"))
    subprocess.run([*train, "--out", "local"], check=True)
    with subprocess.Popen([*train, "--out", "remote", "--scheduler", address]) as process:
        wait_until(lambda: stored_runs("remote") >= 4)
        workers[0].kill()
        assert stored_runs("remote") < 30
    assert process.returncode == 0
    assert_same_results("local", "remote")

    select += ["--set", "evaluation.repeats=2"]
    subprocess.run([*select, "--out", "chosen-here"], check=True)
    subprocess.run([*select, "--out", "chosen-there", "--scheduler", address], check=True)
    assert_same_results("chosen-here", "chosen-there", ("inputs", "runs"))


def test_an_unreachable_scheduler_is_a_clear_error(nlda, monkeypatch):
    monkeypatch.setattr("nldacli.experiment.execution.cluster._CONNECT_SECONDS", 0.3)
    result = nlda("train", "iris", "--scheduler", f"tcp://127.0.0.1:{free_port()}", status=2)
    assert "No Dask scheduler answers" in result.stderr
