"""Large tables, a second core and the first run: python benchmarks/scale.py [CHECKOUT]

CHECKOUT is another version of nlda, to run beside this one.

Every figure comes from the `nlda` command, on tables of 30 inputs that are written to a temporary
folder. Peak memory is the command's largest resident set, as Linux reports it.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
from markdown_table import print_table

INPUTS, ROWS, EPOCHS, ROUNDS = 30, (100_000, 1_000_000), 100, 3
ONE_NETWORK = f"models=[{{kind: nlda, hidden: [16], penalty: 0, epochs: {EPOCHS}, tolerance: 0}}]"
ONE_RUN = ("--set", "evaluation={split: train, repeats: 1}")


def write_table(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, INPUTS))
    frame = pd.DataFrame(x.round(5)).add_prefix("x")
    frame["class"] = np.where(x[:, 0] * x[:, 1] + x[:, 2] + 0.5 * rng.normal(size=rows) > 1, "rare", "usual")
    frame.to_csv(path, index=False)


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # at the peak
    cpu_seconds: float


def measure(*command: object, **environment: str) -> Cost:
    """A fresh parent runs the command, because a child's peak starts from its parent's size."""
    report = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, stdout=s.DEVNULL); "
    report += "used = r.getrusage(r.RUSAGE_CHILDREN); print(used.ru_maxrss, used.ru_utime + used.ru_stime)"
    started, parent = time.perf_counter(), [sys.executable, "-c", report, *map(str, command)]
    done = subprocess.run(parent, check=True, capture_output=True, env=os.environ | environment)
    kibibytes, cpu_seconds = map(float, done.stdout.split())
    return Cost(time.perf_counter() - started, kibibytes * 1024 / 1e6, cpu_seconds)


def nlda(*arguments: object, **environment: str) -> Cost:
    return measure(sys.executable, "-m", "nldacli", *arguments, **environment)


def epoch_seconds(table: Path, jobs: int) -> float:
    options = ("--set", ONE_NETWORK, "--set", "history.seconds=true", "--jobs", jobs)
    nlda("train", table, *ONE_RUN, *options, "--out", "one", "--force")
    last = pd.read_csv("one/history.csv").iloc[-1]
    return last.seconds / last.epoch


def core_row(table: Path) -> dict[str, str]:
    one, two = np.min([[epoch_seconds(table, jobs) for jobs in (1, 2)] for _ in range(ROUNDS)], axis=0)
    return {"An iteration, ms": f"{1000 * one:.1f}", "Two cores, times one": f"{one / two:.2f}"}


def command_row(table: Path, checkout: Path) -> dict[str, str]:
    """The first run has an empty cache of compiled code, which it fills for the others."""
    with TemporaryDirectory() as folder:
        version = {"PYTHONPATH": str(checkout), "NUMBA_CACHE_DIR": folder}
        first, warm = (nlda("train", "iris", "--out", f"{folder}/iris", "--force", **version)[0] for _ in range(2))
        default = ("--set", "models=[{kind: nlda}]", "--set", "evaluation={split: holdout, repeats: 1}")
        training = nlda("train", table, *default, "--out", f"{folder}/large", **version)
        predicting = nlda("predict", f"{folder}/large/models/nlda.npz", table, "-o", f"{folder}/new.csv", **version)
        return {
            "First run on iris": f"{first:.1f} s",
            "Second run": f"{warm:.1f} s",
            f"Training on {ROWS[-1]:,} rows": "{:.0f} s, {:.0f} MB".format(*training),
            "Its held-out log loss": f"{pd.read_csv(f'{folder}/large/runs.csv').log_loss[0]:.4f}",
            "Predicting them": "{:.0f} s, {:.0f} MB".format(*predicting),
        }


def many_runs(source: str, repeats: int) -> dict[str, str]:
    command = ("train", source, "--set", f"evaluation.repeats={repeats}", "--out", "many", "--force", "--jobs")
    one, two = np.min([[nlda(*command, jobs)[0] for jobs in (1, 2)] for _ in range(ROUNDS)], axis=0)
    return {"One core, s": f"{one:.1f}", "Two cores, s": f"{two:.1f}", "Ratio": f"{one / two:.2f}"}


if __name__ == "__main__":
    checkouts = {"This version": Path(__file__).resolve().parents[1]} | {
        name: Path(name).resolve() for name in sys.argv[1:]
    }
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        cells = {}
        for rows in ROWS:
            write_table(table := Path(f"{rows}.csv"), rows)
            cells[f"{rows:,}"] = core_row(table)
        print_table("Rows", cells)
        print_table("", {name: command_row(table, checkout) for name, checkout in checkouts.items()})
        studies = (("thyroid-redrawn", 20), ("pima", 100))
        print_table("Many runs", {f"{name}, {count} repeats": many_runs(name, count) for name, count in studies})
