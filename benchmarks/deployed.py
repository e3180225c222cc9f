"""A deployed model: how well an update mends it, and how well a drift is seen. python benchmarks/deployed.py

The first table runs `nlda update` on 2000 shifted rows, and judges the new model against the true risks of 100,000
further rows. The second draws a training table and 1000 new rows for every trial, and counts the tables in which an
input is named: any input where nothing has moved, and the one that was widened otherwise.
"""

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from click.testing import CliRunner
from joblib import Parallel, delayed
from markdown_table import print_table
from scipy import special
from scipy.signal import lfilter

from nldacli import load
from nldacli.cli.main import commands
from nldacli.data.cases.structure import Cases
from nldacli.data.dataset import Column, Dataset
from nldacli.evidence.shifts import input_shifts
from nldacli.models.provenance import TrainingRows

SHIFTS = {"More events": (0.8, 1.0), "Fewer events": (-0.8, 1.0), "More events, weaker effects": (0.8, 0.6)}
NEW_ROWS, INPUTS, VISITS, LEVELS = 1000, 10, 5, 60
Draw = Callable[[np.random.Generator, int], np.ndarray]


def nlda(*arguments: object) -> None:
    result = CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)
    if result.exit_code:
        raise RuntimeError(result.output)


def patients(rows: int, seed: int, intercept: float = 0.0, slope: float = 1.0) -> tuple[pd.DataFrame, np.ndarray]:
    """A table, and its true risks."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 5))
    risks = special.expit(intercept - 1 + slope * (x[:, 0] + 0.7 * x[:, 1] * x[:, 2] + np.sin(2 * x[:, 3])))
    return pd.DataFrame(x).add_prefix("x").assign(ill=1 * (rng.random(rows) < risks)), risks


def update_row(model: Path, shift: tuple[float, float], trials: int) -> dict[str, str]:
    further, risks = patients(100_000, 1, *shift)
    inputs, figures = further.drop(columns="ill"), []
    with TemporaryDirectory() as folder:
        table, new = Path(folder, "new.csv"), Path(folder, "new.npz")
        for trial in range(trials):
            patients(2000, 2 + trial, *shift)[0].to_csv(table, index=False)
            nlda("update", model, table, "-o", new, "--recalibrate", "--set", "sensitivity=0.8")
            updated = load(new)
            ratio = risks.sum() / updated.predict_proba(inputs)[:, 1].sum()
            figures.append([ratio, np.average(updated.predict(inputs), weights=risks)])
    ratios, found = np.transpose(figures)
    return {
        "Events, %": f"{100 * risks.mean():.0f}",
        "Observed/expected before": f"{risks.sum() / load(model).predict_proba(inputs)[:, 1].sum():.2f}",
        "After": f"{ratios.mean():.3f} ± {ratios.std(ddof=1):.3f}",
        "In 0.95–1.05, %": f"{100 * np.mean(abs(ratios - 1) <= 0.05):.0f}",
        "Sensitivity, for 0.8": f"{found.mean():.3f} ± {found.std(ddof=1):.3f}",
        "In 0.77–0.83, %": f"{100 * np.mean(abs(found - 0.8) <= 0.03):.0f}",
    }


def normal(rng: np.random.Generator, rows: int) -> np.ndarray:
    return rng.normal(size=(rows, INPUTS))


def mixed(rng: np.random.Generator, rows: int) -> np.ndarray:
    """Heavy tails, skew, counts, rare flags, gaps, and a category of many rare levels."""
    shares = 1 / np.arange(1, LEVELS + 1)
    numbers = [rng.standard_t(4, rows), rng.lognormal(size=rows), rng.poisson(2, rows), *(rng.random((5, rows)) < 0.01)]
    gappy = np.where(rng.random(rows) < 0.2, np.nan, rng.random(rows))
    return np.column_stack([*numbers, gappy, rng.choice(LEVELS, rows, p=shares / shares.sum())])


def visits(rng: np.random.Generator, rows: int) -> np.ndarray:
    return normal(rng, rows // VISITS).repeat(VISITS, axis=0) + np.linspace(1, 0, INPUTS) * normal(rng, rows)


def series(rng: np.random.Generator, rows: int) -> np.ndarray:
    return lfilter([1], [1, -0.9], normal(rng, rows + 100), axis=0)[100:]


def cases_of(draw: Draw, rows: int) -> Cases:
    """As training finds them. The new rows do not say whose they are, which is the harder case."""
    if draw is series:
        return Cases(blocks=np.arange(rows) // 20)
    return Cases(np.arange(rows) // VISITS if draw is visits else None)


def shift_row(draw: Draw, rows: int, trials: int) -> dict[str, str]:
    levels = tuple(map(str, range(LEVELS))) if draw is mixed else None
    columns = (*(Column(f"x{index}") for index in range(INPUTS - 1)), Column("last", levels))
    rng, alarms, finds = np.random.default_rng(0), [], []
    for _ in range(trials):
        old, new = draw(rng, rows), draw(rng, NEW_ROWS)
        training = TrainingRows.of(Dataset("", old, columns, old[:, :1], ("y",), None, cases=cases_of(draw, rows)))
        if levels:
            new[~np.isin(new[:, -1], old[:, -1]), -1] = LEVELS
        alarms.append(any(shift.has_moved for shift in input_shifts(training, new, columns, Cases(), NEW_ROWS)))
        new[:, 0] *= 1.5
        finds.append(input_shifts(training, new, columns, Cases(), NEW_ROWS)[0].has_moved)
    return {
        "No drift: named, %": f"{100 * np.mean(alarms):.1f}",
        "1.5 times as wide: found, %": f"{100 * np.mean(finds):.1f}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--updates", type=int, default=40, help="for each shift")
    parser.add_argument("--tables", type=int, default=500, help="for each kind of table")
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    with TemporaryDirectory() as folder, Parallel(arguments.jobs) as workers:
        if arguments.updates:
            patients(2000, 0)[0].to_csv(f"{folder}/old.csv", index=False)
            once = ("--set", "models=[{kind: nlda}]", "--set", "evaluation={split: holdout, repeats: 1}")
            nlda("train", f"{folder}/old.csv", *once, "--jobs", 1, "--out", f"{folder}/out")
            model = Path(folder, "out/models/nlda.npz")
            rows = workers(delayed(update_row)(model, shift, arguments.updates) for shift in SHIFTS.values())
            print_table("Shift", dict(zip(SHIFTS, rows, strict=True)))
        designs = [
            (normal, 200),
            (normal, 500),
            (normal, 5000),
            (mixed, 200),
            (mixed, 1000),
            (visits, 2000),
            (series, 2000),
        ]
        rows = workers(delayed(shift_row)(*design, arguments.tables) for design in designs)
        names = [f"{draw.__name__.capitalize()}, {count}" for draw, count in designs]
        print_table("Inputs, and training rows", dict(zip(names, rows, strict=True)))
