"""The share of a default run that goes into evidence: metrics, intervals, predictions.csv and the summary.

    python benchmarks/evidence_cost.py [--rows 2000 1000000] [--classes 2] [--set KEY=VALUE]

The command runs in this process, and the functions that produce evidence are timed. A small table is run on one core,
since work in other processes could not be timed; a large one is trained by threads on all cores, as usual.
"""

import argparse
import contextlib
import io
import os
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ |= {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}  # as the command sets them

import numpy as np
import pandas as pd
from markdown_table import print_table

from nldacli.cli.common import display
from nldacli.cli.main import commands
from nldacli.experiment import runs, training
from nldacli.models.provenance import TrainingRows
from nldacli.results.store import Store

INPUTS, ROWS_WORTH_THREADS = 30, 100_000
STEPS = {
    "Each run's metrics": [(runs, "figures_of"), (Store, "save")],
    "Intervals": [(training, "score_tables")],
    "Writing": [(training, "write_folder"), (display, "print_results")],
    "Fingerprint": [(TrainingRows, "of")],
}
spent: Counter[str] = Counter()


def time_steps(clock) -> None:
    def timed(step, function):
        def call(*arguments, **options):
            started = clock()
            try:
                return function(*arguments, **options)
            finally:
                spent[step] += clock() - started

        return call

    for step, places in STEPS.items():
        for owner, name in places:
            setattr(owner, name, timed(step, getattr(owner, name)))


def write_table(path: Path, rows: int, classes: int) -> None:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, INPUTS))
    labels = x[:, 0] * x[:, 1] + x[:, 2] + 0.5 * rng.normal(size=rows) > 1
    if classes > 2:
        labels = np.arange(rows) % classes
        x += rng.normal(size=(classes, INPUTS))[labels]
    pd.DataFrame(x.round(5)).add_prefix("x").assign(label=[f"c{label:d}" for label in labels]).to_csv(path, index=False)


def run(table: Path, options: list[str], clock) -> float:
    spent.clear()
    started = clock()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        commands(["train", str(table), "--out", str(table.with_suffix("")), *options], standalone_mode=False)
    return clock() - started


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[2000, 1_000_000])
    parser.add_argument("--classes", type=int, nargs="+", default=[2])
    parser.add_argument("--set", action="append", default=[], help="passed on to nlda train")
    parser.add_argument("--cpu", action="store_true", help="count CPU time on one core, for a busy machine")
    arguments = parser.parse_args()
    clock, cells = time.process_time if arguments.cpu else time.perf_counter, {}
    settings = [f"--set={setting}" for setting in arguments.set]
    time_steps(clock)
    with TemporaryDirectory() as folder:
        write_table(first := Path(folder, "first.csv"), 200, 2)
        run(first, [*settings, "--jobs=1"], clock)  # loads the libraries and the compiled code
        for rows, classes in ((rows, classes) for rows in arguments.rows for classes in arguments.classes):
            write_table(table := Path(folder, f"{rows}-{classes}.csv"), rows, classes)
            jobs = ["--jobs=1"] if arguments.cpu or rows < ROWS_WORTH_THREADS else []
            seconds = run(table, settings + jobs, clock)
            cells[f"{rows:,} rows, {classes} classes"] = {
                "Whole command, s": f"{seconds:.1f}",
                **{f"{step}, s": f"{spent[step]:.2f}" for step in STEPS},
                "Evidence, %": f"{100 * spent.total() / seconds:.1f}",
            }
    print_table("Table", cells)
