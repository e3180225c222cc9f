"""Writing a command's input and reading its results."""

import sys
import time
from pathlib import Path

import pandas as pd

NLDA = [sys.executable, "-m", "nldacli"]


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def read(folder, table):
    return pd.read_csv(Path(folder, f"{table}.csv"), keep_default_na=False, na_values=[""])


def assert_same_results(one, other, tables=("runs", "confusion", "history")):
    for table in tables:
        left, right = (read(folder, table).drop(columns="seconds", errors="ignore") for folder in (one, other))
        pd.testing.assert_frame_equal(left, right, check_exact=True)


def stored_runs(folder):
    return len(list(Path(folder, ".runs").glob("[!.]*.json")))


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def flat(result):
    return " ".join(result.stdout.split())
