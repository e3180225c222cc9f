"""Reasons beside shap's model-agnostic explainers: python benchmarks/explain.py [TABLE.csv ...]

The default model is fitted on each table (class last), or on simulated ones. Every method explains the same log-odds
against the same 100 reference rows, on one core, with shap's default budgets. Times are CPU seconds for 1000 rows:
nlda explains 1000, and shap is timed on the first few, since its time is the same for every row.

The error is the root mean square difference from the true Shapley values, in per cent of their own root mean square.
Up to 10 inputs the truth is computed by the definition, from `predict_proba`. Beyond, it is the mean of 12,000 other
walks, whose own error is in both methods' figures.

`--command RELEASED [ROWS]` instead times the whole of `nlda explain` on a model's training table, by the clock, beside
the source of an earlier release in the folder RELEASED. Each explains the default model that it trained itself.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from itertools import product
from math import comb
from pathlib import Path

import numpy as np
import pandas as pd
from markdown_table import print_table
from threadpoolctl import threadpool_limits

from nldacli import DataWarning, NLDAClassifier
from nldacli.explain.formulas.scorer import Scorer
from nldacli.explain.reasons import SampledOrders

ROWS, COMPARED, MOST_BY_DEFINITION = 1000, 6, 10


def simulated(inputs: int, rows: int = 3000) -> tuple[np.ndarray, np.ndarray]:
    """Lines, a bowl, a product, and a rule on three inputs."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, inputs))
    lines = x @ rng.normal(size=inputs) * 1.5 / inputs**0.5
    logits = lines + x[:, 0] ** 2 + 1.2 * x[:, 1] * x[:, 2] + 3 * (x[:, 3:6] > 0).all(axis=1) - 2
    return x, logits + rng.logistic(size=rows) > 0


def from_file(path: str) -> tuple[np.ndarray, np.ndarray]:
    """The numeric inputs, which is what shap takes, and the commonest class against the rest."""
    table = pd.read_csv(path).sample(frac=1, random_state=0)
    inputs, target = table.iloc[:, :-1].select_dtypes("number"), table.iloc[:, -1]
    return inputs.fillna(inputs.median()).to_numpy(float), (target != target.mode()[0]).to_numpy()


def by_definition(log_odds, row: np.ndarray, reference: np.ndarray) -> np.ndarray:
    count = len(row)
    subsets = np.array(list(product([False, True], repeat=count)))
    worth = np.array([log_odds(np.where(subset, row, reference)).mean() for subset in subsets])
    values = np.empty(count)
    for index, has_it in enumerate(subsets.T):
        chances = [1 / (count * comb(count - 1, size)) for size in subsets[~has_it].sum(axis=1)]
        values[index] = (worth[has_it] - worth[~has_it]) @ chances
    return values


def timed(explain, rows: np.ndarray) -> tuple[np.ndarray, float]:
    explain(rows[:1])  # compiles
    started = time.process_time()
    values = explain(rows)
    return values[:COMPARED], (time.process_time() - started) * ROWS / len(rows)


def error(values: np.ndarray, truth: np.ndarray) -> str:
    return f"{100 * np.linalg.norm(values - truth) / np.linalg.norm(truth):.2f} %"


def compare(x: np.ndarray, y: np.ndarray) -> dict[str, str]:
    import shap

    model = NLDAClassifier(positive=True, random_state=0).fit(x, y)
    rows, reference = np.resize(x, (ROWS, x.shape[1])), model._model.reference

    def log_odds(inputs: np.ndarray) -> np.ndarray:
        return np.diff(np.log(model._predictor.predict(inputs).probabilities))[:, 0]  # without the checks of X

    if x.shape[1] <= MOST_BY_DEFINITION:
        truth = np.array([by_definition(log_odds, row, reference) for row in rows[:COMPARED]])
    else:
        scorer = Scorer(model._predictor)
        walks = (SampledOrders(scorer, scorer.encode(reference), 300, seed) for seed in range(1, 21))
        truth = np.mean([some.credits(scorer.encode(rows[:COMPARED]), np.array([1]))[0] for some in walks], axis=0)
    ours, seconds = timed(lambda some: model.explain(some).iloc[:, 3:].to_numpy(), rows)
    cells = {"Inputs": str(x.shape[1]), "nlda": f"{seconds:.1f} s, {error(ours, truth)}"}
    permutation, kernel = (
        shap.PermutationExplainer(log_odds, reference, seed=0),
        shap.KernelExplainer(log_odds, reference),
    )
    peers = {
        "shap, permutation": lambda some: permutation(some, silent=True).values,
        "shap, kernel": lambda some: kernel.shap_values(some, l1_reg=False, silent=True),
    }
    if x.shape[1] <= MOST_BY_DEFINITION:  # shap.Explainer chooses this one up to 10 inputs, and else permutation
        peers["shap, exact"] = lambda some: shap.ExactExplainer(log_odds, reference)(some, silent=True).values
    for name, explain in peers.items():
        theirs, their_seconds = timed(explain, rows[:COMPARED])
        cells[name] = f"{their_seconds:.0f} s ({their_seconds / seconds:.0f}×), {error(theirs, truth)}"
    return cells


def against_the_whole_table() -> dict[str, dict[str, str]]:
    """What it costs to let 100 rows stand for all: the truth here has every training row as a reference."""
    x, y = simulated(8, rows=1000)
    model = NLDAClassifier(positive=True, random_state=0).fit(x, y)
    rows = x[:COMPARED]
    truth = np.array([by_definition(lambda z: np.diff(np.log(model.predict_proba(z))), row, x) for row in rows])
    references = {"The model's made-up rows": None, "100 random rows, as shap takes": x[-100:]}
    return {
        name: {"Error": error(model.explain(rows, reference).iloc[:, 3:].to_numpy(), truth)}
        for name, reference in references.items()
    }


def of_classes(classes: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Ten inputs, with a bent cloud for each class."""
    rng, labels = np.random.default_rng(0), np.arange(rows) % classes
    x = rng.normal(size=(rows, 10)) + 1.5 * rng.normal(size=(classes, 10))[labels]
    x[:, 1] += 0.5 * x[:, 0] ** 2
    return x, labels


def seconds_to_explain(source: Path, x: np.ndarray, y: np.ndarray) -> float:
    with tempfile.TemporaryDirectory() as folder:

        def nlda(*arguments: str) -> float:
            started, environment = time.perf_counter(), os.environ | {"PYTHONPATH": str(source.resolve())}
            command = [sys.executable, "-m", "nldacli", *arguments]
            subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
            return time.perf_counter() - started

        table = pd.DataFrame(x.round(4)).add_prefix("x").assign(label=[f"c{label}" for label in y])
        table.to_csv(Path(folder, "table.csv"), index=False)
        table[:1].to_csv(Path(folder, "row.csv"), index=False)
        settings = ("models=[{kind: nlda}]", "evaluation.split=train", "evaluation.repeats=1")
        nlda("train", "table.csv", "--out", "out", *(f"--set={setting}" for setting in settings))
        if not y.max() > 10:  # compiles; by the table of most classes, the others have done so
            nlda("explain", "out/models/nlda.npz", "row.csv")
        return nlda("explain", "out/models/nlda.npz", "table.csv")


def whole_commands(released: Path, rows: int) -> dict[str, dict[str, str]]:
    """The growth is against the row above, where that has a quarter of the rows or a tenth of the classes."""
    tables = {f"2 classes, {count} rows": simulated(20, count) for count in (rows, 4 * rows)}
    tables |= {f"{classes} classes, {rows} rows": of_classes(classes, rows) for classes in (10, 100)}
    cells, above = {}, 0.0
    for place, (name, table) in enumerate(tables.items()):
        now, before = (seconds_to_explain(source, *table) for source in (Path(__file__).parents[1], released))
        cells[name] = {"Now": f"{now:.1f} s", "Released": f"{before:.1f} s", "Ratio": f"{now / before:.2f}"}
        cells[name]["Growth"], above = f"{now / above:.1f}×" if place % 2 else "", now
    return cells


def main() -> None:
    if sys.argv[1:2] == ["--command"]:
        return print_table("Table", whole_commands(Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 1200))
    warnings.simplefilter("ignore", DataWarning)
    np.random.seed(0)  # KernelExplainer has no seed of its own
    tables = {Path(path).name.split(".")[0]: from_file(path) for path in sys.argv[1:]}
    tables = tables or {f"simulated-{inputs}": simulated(inputs) for inputs in (8, 12, 20, 60)}
    with threadpool_limits(1):
        print_table("Table", {name: compare(*table) for name, table in tables.items()})
        if not sys.argv[1:]:
            print_table("Reference", against_the_whole_table())


if __name__ == "__main__":
    main()
