"""How often the 95 % intervals cover the truth, and what `sensitivity: 0.9` achieves, on simulated tables.

    python benchmarks/intervals.py [--tables 2000] [--kind logistic]

The truth about a model is its figure on 400,000 fresh rows of the same population.
"""

import argparse
from collections import defaultdict

import numpy as np
from markdown_table import print_table

from nldacli.data.dataset import Column, Dataset
from nldacli.data.splits import make_split
from nldacli.evidence.assessment import Repeat, assess
from nldacli.evidence.figures import POSITIVE, figures_of
from nldacli.evidence.intervals import difference
from nldacli.evidence.tested import Tested
from nldacli.models.kinds import KINDS
from nldacli.models.predictor import fit_predictor

SLOPES = np.array([1.0, 0.7, 0.5, 0.3, 0.0])
INTERCEPT = -2.82  # which makes the class a tenth of the rows
SHOWN = (
    *("roc_auc", "sensitivity", "brier", "specificity", "ppv", "accuracy", "balanced_accuracy"),
    *("average_precision", "log_loss", "calibration_slope", "calibration_intercept", "observed_expected"),
)
FOLDS = 5


def simulate(rows: int, rng: np.random.Generator, visits: int = 1, is_chronic: bool = False) -> Dataset:
    """With several visits, a patient's rows share 70 % of the inputs' variance, and their luck half of the time.

    A chronic class belongs to the patient, and is the same at every visit.
    """
    patients = np.arange(rows) // visits
    own = rng.normal(size=(patients[-1] + 1, len(SLOPES)))[patients]
    x = np.sqrt(0.7) * own + np.sqrt(0.3) * rng.normal(size=own.shape)
    luck = rng.logistic(size=patients[-1] + 1)[patients]
    if not is_chronic:
        luck = np.where(rng.random(rows) < 0.5, luck, rng.logistic(size=rows))
    labels = (INTERCEPT + (own if is_chronic else x) @ SLOPES + luck > 0).astype(np.int64)
    columns = tuple(Column(f"x{number}") for number in range(len(SLOPES)))
    groups = patients if visits > 1 else None
    return Dataset("simulated", x, columns, labels, ("y",), ("well", "ill"), groups=groups, positive=1)


def fit(kind: str, data: Dataset, rows: np.ndarray | None = None, **options: float):
    settings = KINDS[kind].options.model_validate({"kind": kind, **options})
    return fit_predictor(settings, data, np.arange(len(data.inputs)) if rows is None else rows, 0).model


def test(model, data: Dataset) -> Tested:
    return Tested(data.target, *model.predict(data.inputs), np.ones(len(data.target)), 2, 1)


def truth_of(model, population: Dataset) -> dict[str, float]:
    figures = figures_of(test(model, population)).overall
    return {name: figures.get(POSITIVE + name, figures.get(name)) for name in SHOWN}


def count_hits(hits: dict[str, list[bool]], assessment, truth: dict[str, float]) -> None:
    """An interval that is missing counts as a miss."""
    intervals = {name: found for (name, _), found in assessment.intervals.items()}
    for name in SHOWN:
        hits[name].append(name in intervals and intervals[name].low <= truth[name] <= intervals[name].high)


def on_new_rows(tables: int, rows: int, **shape) -> dict[str, list[bool]]:
    """What `nlda evaluate` does: one saved model, and a new table. The rival lacks the second input."""
    rng, hits = np.random.default_rng(1), defaultdict(list)
    training, population = simulate(2000, rng, **shape), simulate(400_000, rng, **shape)
    fewer = ["x0", "x2", "x3"]
    model, rival = fit("logistic", training, threshold=0.1), fit("logistic", training.keeping(fewer), threshold=0.1)
    truth, rival_truth = truth_of(model, population), truth_of(rival, population.keeping(fewer))
    for _ in range(tables):
        data = simulate(rows, rng, **shape)
        found, other = (
            assess([Repeat(np.arange(rows), tested)], rows, data.groups)
            for tested in (test(model, data), test(rival, data.keeping(fewer)))
        )
        count_hits(hits, found, truth)
        for name in ("roc_auc", "log_loss"):
            gap = difference(found.headlines[name, None], other.headlines[name, None])
            hits[f"difference in {name}"].append(gap.low <= truth[name] - rival_truth[name] <= gap.high)
    return hits


def cross_validated(tables: int, rows: int, **shape) -> dict[str, list[bool]]:
    """What `nlda train` does. The truth is that of the saved model, which is trained on all rows."""
    rng, hits = np.random.default_rng(2), defaultdict(list)
    population = simulate(60_000, rng, **shape)
    for seed in range(tables):
        data = simulate(rows, rng, **shape)
        predicted, probabilities = np.empty(rows, np.int64), np.empty((rows, 2))
        for fold in range(FOLDS):
            split = make_split(data, "cv", folds=FOLDS, test_share=0, seed=seed, repeat=0, fold=fold)
            model = fit("fisher", data, split.train, threshold=0.1)
            predicted[split.test], probabilities[split.test] = model.predict(data.inputs, split.test)
        tested = Tested(data.target, predicted, probabilities, np.ones(rows), 2, 1)
        truth = truth_of(fit("fisher", data, threshold=0.1), population)
        count_hits(hits, assess([Repeat(np.arange(rows), tested)], rows, data.groups), truth)
    return hits


def print_coverage(tables: int) -> None:
    cases = {
        "New rows": on_new_rows(tables, 400),
        "100 groups of 4": on_new_rows(tables, 400, visits=4),
        "400 groups of 4, one class each": on_new_rows(tables, 1600, visits=4, is_chronic=True),
        "100 groups of 4, one class each": on_new_rows(tables, 400, visits=4, is_chronic=True),
        "Cross-validation": cross_validated(tables // 2, 400),
        "Cross-validation, 100 groups of 4": cross_validated(tables // 2, 400, visits=4),
    }
    cells = {
        key: {case: f"{100 * np.mean(hits[key]):.1f}" for case, hits in cases.items() if key in hits}
        for key in cases["New rows"]
    }
    print_table("Coverage, %", cells)


def print_cutoffs(tables: int, kinds: list[str]) -> None:
    """Each training table has 3000 rows, and so about 300 events."""
    rng, cells = np.random.default_rng(3), {}
    population = simulate(100_000, rng)
    events = population.inputs[population.target == 1]
    for kind in kinds:
        models = (fit(kind, simulate(3000, rng), sensitivity=0.9) for _ in range(tables))
        found = np.array([model.predict(events).values.mean() for model in models])
        within = np.mean((found >= 0.87) & (found <= 0.93))
        cells[kind] = {
            "Mean on new rows": f"{found.mean():.3f}",
            "Standard deviation": f"{found.std(ddof=1):.3f}",
            "Within 0.87–0.93, %": f"{100 * within:.0f}",
        }
    print_table("`sensitivity: 0.9`", cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=4000, help="for each case on new rows; half for the others")
    parser.add_argument("--cutoffs", type=int, default=200, help="training tables for each kind's cut-off")
    parser.add_argument("--kinds", nargs="+", default=["fisher", "logistic", "nlda"])
    arguments = parser.parse_args()
    if arguments.tables:
        print_coverage(arguments.tables)
    if arguments.cutoffs:
        print_cutoffs(arguments.cutoffs, arguments.kinds)
