"""What needs processes of its own: workers, signals, caches and installation."""

import os
import resource
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from folders import NLDA, assert_same_results, read, stored_runs, wait_until, write

from nldacli.cli.main import commands

SPEC = """data: pima
evaluation: {repeats: 12}
history: {every: 1}
models: [{hidden: [3], optimizer: gradient, epochs: 200}]
"""
TRAIN = ("train", "s.yaml", "--out", "out")

# The command's own process never ends its first run, so all that is stored is the worker's. Neither has psutil.
ONLY_THE_WORKER_FINISHES = """
import os, sys, time
sys.modules["psutil"] = None
from nldacli.cli.main import main
from nldacli.experiment.execution import workers
attempt, parent = workers.attempt, os.getpid()
workers.attempt = lambda *arguments: time.sleep(600) if os.getpid() == parent else attempt(*arguments)
main()
"""


def start(code, *arguments, **options):
    """Ctrl-C is ignored in a background job, such as these tests may be, unless it is asked for."""
    code = f"import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n{code}"
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True, **options)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    arguments = ["train", str(write(folder / "s.yaml", SPEC)), "--jobs", "1", "--out", str(folder / "out")]
    assert CliRunner().invoke(commands, arguments).exit_code == 0
    return folder / "out"


@pytest.mark.parametrize(
    ("stop", "status", "last_words"),
    [
        (lambda process: process.kill(), -9, "2 classes\n"),
        (lambda process: os.killpg(process.pid, signal.SIGINT), 130, "the same command resumes.\n"),
    ],
    ids=["a kill", "Ctrl-C"],
)
def test_a_stopped_command_leaves_no_worker_and_resumes_to_the_same_results(
    nlda, undisturbed, stop, status, last_words
):
    write("s.yaml", SPEC)
    without_pgrep = os.environ | {"PATH": str(Path(sys.executable).parent)}
    process = start(ONLY_THE_WORKER_FINISHES, *TRAIN, "--jobs", "2", env=without_pgrep)
    try:
        wait_until(lambda: stored_runs("out") >= 3)
    finally:
        stop(process)
    said = process.communicate(timeout=30)[1]  # a worker that lived on would hold this pipe open
    assert process.returncode == status
    assert last_words in said
    assert "Traceback" not in said
    assert 3 <= (kept := stored_runs("out")) < 12
    assert f"{kept} of 12 runs were already done" in nlda(*TRAIN, "--jobs", "1").stderr
    assert_same_results(undisturbed, "out")


@pytest.mark.parametrize(
    "work",
    [
        "Finalised(); time.sleep(600)",
        "try: press()\n    except KeyboardInterrupt: raise ImportError",
        "threading.Timer(0.1, press).start(); hashlib.pbkdf2_hmac('sha256', b'', b'', 2**30)",
    ],
    ids=["discarded by a finaliser", "turned into another error", "held back by compiled code"],
)
def test_ctrl_c_stops_a_command_wherever_it_lands(work):
    process = start(
        f"""
import hashlib, os, threading, time
from nldacli.cli.main import commands, main
def press():
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(0.1)
class Finalised:
    __del__ = lambda self: press()
@commands.command()
def work():
    {work}
main()
""",
        "work",
    )
    try:
        assert (process.communicate(timeout=30)[1], process.returncode) == ("Interrupted.\n", 130)
    finally:
        process.kill()


def test_a_full_disk_keeps_the_finished_runs_and_a_second_process_compiles_nothing(nlda, undisturbed):
    write("s.yaml", SPEC)
    largest_run = max(path.stat().st_size for path in (undisturbed / ".runs").iterdir())
    limit = largest_run + 1000
    assert limit < (undisturbed / "history.csv").stat().st_size
    full = subprocess.run(
        [*NLDA, *TRAIN, "--jobs", "1"],
        capture_output=True,
        text=True,
        env=os.environ | {"NUMBA_DEBUG_CACHE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert (full.returncode, "the same command resumes" in full.stderr) == (1, True)
    assert "data loaded" in full.stdout
    assert "data saved" not in full.stdout
    assert "12 of 12 runs" in nlda(*TRAIN).stderr
    assert_same_results(undisturbed, "out")


def test_kernels_run_uncached_where_no_folder_is_writable():
    code = """
import numba.core.caching as caching, numpy as np
def refuse(self): raise PermissionError
caching._CacheLocator.ensure_cache_path = refuse
from nldacli.kernels.lbfgs import remember
print(remember(np.zeros((1, 2, 1)), 0, np.zeros(1), np.ones(1), np.zeros(1), np.ones(1)), remember.stats.cache_path)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1 None\n"


def test_two_processes_that_cache_one_kernel_at_once_do_not_swap_their_code(monkeypatch):
    write("one_kernel.py", "from nldacli.kernels.compiling import kernel\n@kernel\ndef same(x):\n    return x\n")
    monkeypatch.syspath_prepend(Path.cwd())
    from one_kernel import same

    cache = same._cache._cache_file
    save_index = cache._save_index

    def let_the_other_process_in(index):
        """It has read the index before this one's entry was there, and it writes its own entry last."""
        cache._save_index = save_index
        cache.save("other types", "other code")

    cache._save_index = let_the_other_process_in
    cache.save("these types", "this code")
    assert cache.load("other types") == "other code"


def test_a_wheel_holds_its_data_and_its_page(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=Path(__file__).parents[2], check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall()  # `python -m` looks in this folder first
    where = subprocess.check_output([sys.executable, "-c", "import nldacli; print(nldacli.__file__)"], text=True)
    assert Path(where).resolve().is_relative_to(tmp_path.resolve())
    subprocess.run([*NLDA, "train", "iris", "--set", "models=[{kind: fisher}]"], check=True)
    subprocess.run([*NLDA, "report", "--html"], check=True)
    assert read("results/iris", "summary").accuracy_mean[0] > 0.95


def test_a_cached_kernel_runs_without_the_compilers_imports():
    from nldacli.kernels.lbfgs import two_loop

    two_loop(np.zeros((1, 2, 1)), 0, np.ones(1))
    code = """
import sys, numpy as np
from nldacli.kernels.lbfgs import two_loop
print(two_loop(np.zeros((1, 2, 1)), 0, np.ones(1)), "numba.np.arraymath" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[-1.] False\n"
