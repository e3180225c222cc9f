"""A signature of 8 beside the lasso of 8: python benchmarks/signature.py [TABLES] [--time]

A table has 120 rows of two classes and 3000 inputs, which are independent or in correlated blocks of 20. The true
figures are from 4000 new rows. The lasso is logistic, with the least penalty that leaves 8 inputs. It is tried as it
is and refitted with three ridge penalties, and in each row and column the best of those four, on the new rows, counts.

The stated AUC is that of 20 folds, each with its own search. It leaves out the scaling of each fold's line, which
takes most of the command's time and changes no rank. `--time` runs the whole command on 20,000 inputs instead.
The lasso needs scikit-learn 1.8 or later.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from markdown_table import print_table
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from nldacli.data.dataset import Column, Dataset
from nldacli.data.splits import assign_folds
from nldacli.models.interface import Sample
from nldacli.models.network.options import NldaOptions
from nldacli.selection.options import SelectionOptions
from nldacli.selection.problem import problem_of
from nldacli.selection.signature.candidates import Candidates, Layout
from nldacli.selection.signature.choice import Signatures
from nldacli.selection.signature.search import find_signature
from nldacli.targets.classes import Classes

ROWS, INPUTS, SIZE, BLOCK, NEW_ROWS, FOLDS = 120, 3000, 8, 20, 4000, 20


class Design(NamedTuple):
    causes: bool  # the effects are log-odds; or else they are shifts between the classes, in sd
    correlation: float
    effects: np.ndarray  # of the first inputs

    def draw(self, rows: int, seed: int, inputs: int = INPUTS) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([seed, rows])
        shared = rng.normal(size=(rows, inputs // BLOCK)).repeat(BLOCK, axis=1)
        x = (1 - self.correlation) ** 0.5 * rng.normal(size=(rows, inputs)) + self.correlation**0.5 * shared
        if self.causes:
            return x, (x[:, : len(self.effects)] @ self.effects + rng.logistic(size=rows) > 0).astype(int)
        y = np.arange(rows) % 2
        x[:, : len(self.effects)] += np.outer(y, self.effects)
        return x, y


def one_a_block(effects: list[float]) -> np.ndarray:
    return np.kron(effects, np.eye(BLOCK)[0])


DESIGNS = {
    "10 weak markers": Design(False, 0.0, one_a_block([0.6] * 10)),
    "10 weak markers, blocks": Design(False, 0.6, one_a_block([0.6] * 10)),
    "10 strong markers": Design(False, 0.0, one_a_block([1.0] * 10)),
    "8 blocks of markers": Design(False, 0.6, np.linspace(1.0, 0.5, 8).repeat(BLOCK)),
    "2 markers with 20 copies, and 6": Design(False, 0.9, np.r_[[1.3] * 2 * BLOCK, one_a_block([0.8] * 6)]),
    "8 weak causes": Design(True, 0.0, one_a_block([0.7] * 8)),
    "5 strong causes": Design(True, 0.0, one_a_block([2.0] * 5)),
    "5 strong causes, blocks": Design(True, 0.6, one_a_block([2.0] * 5)),
}


def signature(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    data = Dataset("table", x, tuple(Column(str(number)) for number in range(INPUTS)), y, ("y",), ("a", "b"))
    problem = problem_of(data, np.arange(ROWS), NldaOptions(kind="nlda"), SelectionOptions(size=SIZE), seed=0)
    found = Signatures(problem, SIZE)
    return found.fit(SIZE).model.predict(new[:, sorted(found.of_size(SIZE).inputs)]).probabilities[:, 1]


def stated_auc(x: np.ndarray, y: np.ndarray) -> float:
    folds, layout = assign_folds(y, ROWS, FOLDS, np.random.default_rng(0)), Layout(np.arange(INPUTS), np.zeros(INPUTS))
    wins = []
    for held in folds == np.arange(FOLDS)[:, None]:
        found = find_signature(Candidates.of(Sample(x[~held], y[~held], Classes(2)), layout, SIZE, ()), SIZE)
        chosen, fitted = x[:, found.inputs] - x[~held][:, found.inputs].mean(axis=0), found.fitted[:, 0]
        scores = chosen @ np.linalg.lstsq(chosen[~held], fitted * (fitted @ y[~held]), rcond=None)[0]
        wins += (scores[held & (y == 1), None] > scores[held & (y == 0)]).ravel().tolist()
    return float(np.mean(wins))


def lassos(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> list[np.ndarray]:
    centre, spread = x.mean(axis=0), x.std(axis=0)
    near = np.argsort(-abs((y - y.mean()) @ x / spread))[:600]  # no other input can enter so early in the path
    x, new = ((each[:, near] - centre[near]) / spread[near] for each in (x, new))
    low, high = 0.01, 1.0
    for _ in range(12):
        middle = (low * high) ** 0.5
        trial = LogisticRegression(l1_ratio=1, C=middle, solver="liblinear", intercept_scaling=20).fit(x, y)
        if np.count_nonzero(trial.coef_) <= SIZE:
            low, lasso = middle, trial
        else:
            high = middle
    kept = np.flatnonzero(lasso.coef_)
    refits = (LogisticRegression(C=strength).fit(x[:, kept], y) for strength in (0.01, 0.1, 1.0))
    return [lasso.predict_proba(new)[:, 1], *(refit.predict_proba(new[:, kept])[:, 1] for refit in refits)]


def compare(design: Design, tables: int) -> dict[str, str]:
    new, truth = design.draw(NEW_ROWS, seed=0)
    areas, losses, stated = [], [], []
    for seed in range(tables):
        x, y = design.draw(ROWS, seed)
        answers = [signature(x, y, new), *lassos(x, y, new)]
        areas.append([100 * roc_auc_score(truth, each) for each in answers])
        losses.append([log_loss(truth, each) for each in answers])
        stated.append(100 * stated_auc(x, y))
    ours, *theirs = np.transpose(areas)
    lasso, loss = max(theirs, key=np.mean), np.mean(losses, axis=0)

    def gap(differences: np.ndarray) -> str:
        return f"{differences.mean():+.1f} ± {differences.std(ddof=1) / tables**0.5:.1f}"

    return {
        "AUC": f"{ours.mean():.1f}",
        "Less the lasso's": gap(ours - lasso),
        "Log loss": f"{loss[0]:.3f}",
        "The lasso's": f"{loss[1:].min():.3f}",
        "Stated less true AUC": gap(stated - ours),
    }


def time_the_command() -> None:
    x, y = DESIGNS["8 blocks of markers"].draw(ROWS, 0, inputs=20_000)
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(x.round(3)).add_prefix("g").assign(ill=y).to_csv(Path(folder, "genes.csv"), index=False)
        command = [sys.executable, "-m", "nldacli", "select-architecture", "genes.csv", "--size", str(SIZE)]
        started = time.perf_counter()
        subprocess.run([*command, "--jobs", "2"], cwd=folder, check=True, capture_output=True)
        print_table("Table", {"120 rows, 20,000 inputs": {"Seconds": f"{time.perf_counter() - started:.0f}"}})


def main() -> None:
    if "--time" in sys.argv:
        return time_the_command()
    tables = int(sys.argv[1]) if sys.argv[1:] else 30
    rows = Parallel(-1)(delayed(compare)(design, tables) for design in DESIGNS.values())
    print_table("Table", dict(zip(DESIGNS, rows, strict=True)))


if __name__ == "__main__":
    main()
