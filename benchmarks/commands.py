"""Whole commands beside a LightGBM script that does the same job: python benchmarks/commands.py [PART ...] [--rows N]

`large` trains on a CSV file of 30 inputs and predicts it. The script reads with pyarrow, uses LightGBM at its defaults,
and writes with pandas. `iris` is beside that script's imports alone. `cores` sets two threads beside two processes.
Each time is the least of a few rounds that take turns. Memory is the largest resident set, as Linux reports it.
"""

import argparse
import compileall
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import Manager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Barrier
from typing import NamedTuple

import numpy as np
import pandas as pd
from markdown_table import print_table
from threadpoolctl import threadpool_limits

from nldacli.models.interface import Sample
from nldacli.models.network.options import NldaOptions
from nldacli.models.network.shape import Shape
from nldacli.models.network.trainer import Trainer
from nldacli.targets.classes import Classes

INPUTS, ROUNDS, ROWS_PER_TIMING = 30, 3, 10_000_000
ROOT = Path(__file__).resolve().parents[1]
NLDA = (sys.executable, "-m", "nldacli")
IMPORTS = "import pandas, lightgbm, sklearn.metrics"
TRAIN = """
import lightgbm, pandas as pd
from sklearn.metrics import log_loss
table = pd.read_csv("table.csv", engine="pyarrow")
x, y = table.drop(columns="class"), table["class"]
is_held = table.index.isin(pd.read_csv("held.csv")["row"] - 1)
model = lightgbm.LGBMClassifier(verbose=-1).fit(x[~is_held], y[~is_held])
print(log_loss(y[is_held], model.predict_proba(x[is_held])), file=open("loss.txt", "w"))
lightgbm.LGBMClassifier(verbose=-1).fit(x, y).booster_.save_model("lightgbm.txt")
"""
PREDICT = """
import lightgbm, numpy as np, pandas as pd
model = lightgbm.Booster(model_file="lightgbm.txt")
usual = model.predict(pd.read_csv("table.csv", engine="pyarrow")[model.feature_name()])
answers = {"prediction": np.where(usual > 0.5, "usual", "rare"), "p_rare": 1 - usual, "p_usual": usual}
pd.DataFrame(answers).to_csv("lightgbm.csv", index=False)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # at the peak
    cpu_seconds: float


def simulate(rows: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, INPUTS))
    return x, x[:, 0] * x[:, 1] + x[:, 2] + 0.5 * rng.normal(size=rows) > 1


def measure(*command: str, **environment: str) -> Cost:
    """A fresh parent runs the command, because a child's peak starts from its parent's size."""
    report = "import resource as r, subprocess as s, sys, time; start = time.perf_counter(); "
    report += "s.run(sys.argv[1:], check=True, stdout=s.DEVNULL); used = r.getrusage(r.RUSAGE_CHILDREN); "
    report += "print(time.perf_counter() - start, used.ru_maxrss * 1024 / 1e6, used.ru_utime + used.ru_stime)"
    parent = [sys.executable, "-c", report, *command]
    done = subprocess.run(parent, check=True, capture_output=True, env=os.environ | environment)
    return Cost(*map(float, done.stdout.split()))


def script(code: str) -> Cost:
    return measure(sys.executable, "-c", code)


def compare(rounds: Sequence[tuple[Cost, Cost]]) -> dict[str, str]:
    own, peer = (Cost(*map(min, zip(*side, strict=True))) for side in zip(*rounds, strict=True))
    return {
        "nlda": f"{own.seconds:.1f} s, {own.megabytes:.0f} MB",
        "The script": f"{peer.seconds:.1f} s, {peer.megabytes:.0f} MB",
        "Ratio of the times": f"{own.seconds / peer.seconds:.2f}",
        "Ratio of the CPU times": f"{own.cpu_seconds / peer.cpu_seconds:.2f}",
    }


def large(rows: int, rounds: int) -> None:
    x, is_rare = simulate(rows)
    frame = pd.DataFrame(x.round(5)).add_prefix("x").assign(**{"class": np.where(is_rare, "rare", "usual")})
    frame.to_csv("table.csv", index=False)
    measure(*NLDA, "train", "iris", "--out", "iris", "--force")  # fills the cache of compiled code

    def train() -> Cost:
        default = ("--set", "models=[{kind: nlda}]", "--set", "evaluation={split: holdout, repeats: 1}")
        cost = measure(*NLDA, "train", "table.csv", *default, "--out", "out", "--force")
        pd.read_csv("out/predictions.csv", usecols=["row"]).to_csv("held.csv", index=False)  # the script's too
        return cost

    predict = (*NLDA, "predict", "out/models/nlda.npz", "table.csv", "-o", "nlda.csv")
    table = {"train": compare([(train(), script(TRAIN)) for _ in range(rounds)])}
    table["predict"] = compare([(measure(*predict), script(PREDICT)) for _ in range(rounds)])
    print_table(f"{rows:,} rows", table)
    own, peer = pd.read_csv("out/runs.csv").log_loss[0], float(Path("loss.txt").read_text())
    print(f"Log loss on the same held-out rows: nlda {own:.4f}, LightGBM {peer:.4f}.\n")


def iris(_: int, rounds: int) -> None:
    def train() -> Cost:
        return measure(*NLDA, "train", "iris", "--out", "iris", "--force", NUMBA_CACHE_DIR=str(Path("cache").resolve()))

    table = {"first run": compare([(train(), script(IMPORTS))])}
    print_table("iris", table | {"later runs": compare([(train(), script(IMPORTS)) for _ in range(3 * rounds)])})


def iteration_seconds(rows: int, threads: int, start: Barrier) -> float:
    """Of one network of 16 units, by L-BFGS on all rows."""
    x, is_rare = simulate(rows)
    options, epochs = (
        NldaOptions(kind="nlda", hidden=[16], penalty=0, tolerance=0),
        min(100, 2 + ROWS_PER_TIMING // rows),
    )
    trainer = Trainer.on(options, Shape((INPUTS, 16)), Sample(x, is_rare.astype(int), Classes(2)), threads=threads)
    with threadpool_limits(1):
        trainer.train(trainer.first_weights(0, 0), 0.0, epochs=2)
        start.wait()
        started = time.perf_counter()
        network = trainer.train(trainer.first_weights(0, 0), 0.0, epochs=epochs)
        return (time.perf_counter() - started) / network.epochs


def cores(rows: int, rounds: int) -> None:
    table = {}
    with Manager() as manager, ProcessPoolExecutor(2) as pool:

        def at_once(size: int, processes: int, threads: int) -> float:
            start = manager.Barrier(processes)
            timings = [pool.submit(iteration_seconds, size, threads, start) for _ in range(processes)]
            return 1 / sum(1 / timing.result() for timing in timings)

        for size in (rows // 10, rows):
            ways = ((1, 1), (1, 2), (2, 1))
            one, threads, processes = np.min([[at_once(size, *way) for way in ways] for _ in range(2 * rounds)], axis=0)
            table[f"{size:,} rows"] = {
                "An iteration, ms": f"{1000 * one:.1f}",
                "Two threads, times one": f"{one / threads:.2f}",
                "Two processes, times one": f"{one / processes:.2f}",
                "Ratio": f"{processes / threads:.2f}",
            }
    print_table("Two cores", table)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (large, iris, cores)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"Of {', '.join(parts)}. By default all.")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    arguments = parser.parse_args()
    compileall.compile_dir(ROOT / "nldacli", quiet=1)  # as pip does for an installed package, and has for the script's
    os.environ["PYTHONPATH"] = str(ROOT)
    os.environ.pop("OMP_NUM_THREADS", None)  # LightGBM is to use every core
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in arguments.parts or parts:
            parts[name](arguments.rows, arguments.rounds)
