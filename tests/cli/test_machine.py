"""What needs processes of its own: workers, signals, caches and installation."""

import os
import resource
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from folders import NLDA, assert_same_results, read, stored_runs, wait_until, write

SPEC = """data: pima
evaluation: {repeats: 40}
history: {every: auto}
models: [{hidden: [8], optimizer: gradient}]
"""


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    subprocess.run([*NLDA, "train", write(folder / "s.yaml", SPEC), "--jobs", "1", "--out", folder / "out"], check=True)
    return folder / "out"


@pytest.mark.parametrize(("signal_number", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_two_workers_stopped_and_resumed_give_the_same_results(undisturbed, signal_number, status):
    command = [*NLDA, "train", write("s.yaml", SPEC), "--jobs", "2", "--out", "out"]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        wait_until(lambda: stored_runs("out") >= 3)
        process.send_signal(signal_number)
    assert process.returncode == status
    assert 3 <= (kept := stored_runs("out")) < 40
    assert f"{kept} of 40 runs were already done" in subprocess.run(command, capture_output=True, text=True).stderr
    assert_same_results(undisturbed, "out")


def test_a_full_disk_keeps_the_finished_runs(undisturbed):
    command = [*NLDA, "train", write("s.yaml", SPEC), "--jobs", "1", "--out", "out"]
    limit = (40_000, 40_000)
    full = subprocess.run(
        command, capture_output=True, text=True, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    )
    assert (full.returncode, "the same command resumes" in full.stderr) == (1, True)
    assert "40 of 40 runs" in subprocess.run(command, capture_output=True, text=True).stderr
    assert_same_results(undisturbed, "out")


def test_a_second_process_compiles_nothing(undisturbed):
    command = [*NLDA, "train", write("s.yaml", SPEC), "--set", "evaluation.repeats=1"]
    log = subprocess.check_output(command, env=os.environ | {"NUMBA_DEBUG_CACHE": "1"}, text=True)
    assert "data loaded" in log
    assert "data saved" not in log


def test_kernels_run_uncached_where_no_folder_is_writable():
    code = """
import numba.core.caching as caching, numpy as np
def refuse(self): raise PermissionError
caching._CacheLocator.ensure_cache_path = refuse
from nldacli.kernels.lbfgs import remember
print(remember(np.zeros((1, 2, 1)), 0, np.zeros(1), np.ones(1), np.zeros(1), np.ones(1)), remember.stats.cache_path)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1 None\n"


def test_a_wheel_holds_its_data_and_its_page(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=Path(__file__).parents[2], check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall()  # `python -m` looks in this folder first
    where = subprocess.check_output([sys.executable, "-c", "import nldacli; print(nldacli.__file__)"], text=True)
    assert Path(where).resolve().is_relative_to(tmp_path.resolve())
    subprocess.run([*NLDA, "train", "iris", "--set", "models=[{kind: fisher}]"], check=True)
    subprocess.run([*NLDA, "report", "--html"], check=True)
    assert read("results/iris", "summary").accuracy_mean[0] > 0.95
