"""How often the 95 % intervals cover the truth, and what `sensitivity: 0.9` achieves, on simulated tables.

    python benchmarks/intervals.py [--tables 2000] [--cutoffs 100] [--kinds fisher logistic nlda]

The truth about a model is its figure on fresh rows of the same population: 400,000, or 40,000 where every table has
its own models. With 2000 tables, chance moves a coverage by up to a point; with 500, by up to two.
"""

import argparse
from collections import defaultdict

import numpy as np
from markdown_table import print_table

from nldacli.data.cases.structure import Cases
from nldacli.data.dataset import Column, Dataset
from nldacli.data.splits import make_split
from nldacli.evidence.assessment import POSITIVE, assess, figures_of
from nldacli.evidence.comparison import Answers, Comparison, Truth
from nldacli.evidence.intervals import difference
from nldacli.evidence.sampling import Repeat
from nldacli.models.kinds import KINDS
from nldacli.models.predictor import fit_predictor
from nldacli.targets.classes import Classes
from nldacli.targets.metrics.interface import AnsweredRows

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
    return Dataset("simulated", x, columns, labels, ("y",), ("well", "ill"), cases=Cases(groups), positive=1)


def fit(kind: str, data: Dataset, rows: np.ndarray | None = None, **options: float):
    settings = KINDS[kind].options.model_validate({"kind": kind, **options})
    return fit_predictor(settings, data, np.arange(len(data.inputs)) if rows is None else rows, 0).model


def test(model, data: Dataset) -> AnsweredRows:
    return AnsweredRows(Classes(2), data.target, *model.predict(data.inputs), np.ones(len(data.target)), 1)


def truth_of(rows: AnsweredRows) -> dict[str, float]:
    figures = figures_of(rows).overall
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
    truth, rival_truth = truth_of(test(model, population)), truth_of(test(rival, population.keeping(fewer)))
    for _ in range(tables):
        data = simulate(rows, rng, **shape)
        found, other = (
            assess([Repeat(np.arange(rows), tested)], rows, data.cases.units)
            for tested in (test(model, data), test(rival, data.keeping(fewer)))
        )
        count_hits(hits, found, truth)
        for name in ("roc_auc", "log_loss"):
            gap = difference(found.headlines[name, None], other.headlines[name, None])
            hits[f"difference in {name}"].append(gap.low <= truth[name] - rival_truth[name] <= gap.high)
    return hits


def cross_validated(tables: int, rows: int, **shape) -> tuple[dict[str, list[bool]], dict[str, list[bool]]]:
    """What `nlda train` does, held against two truths: that of the folds' models, and that of the saved model."""
    rng, of_folds, of_saved = np.random.default_rng(2), defaultdict(list), defaultdict(list)
    population = simulate(40_000, rng, **shape)
    shares = np.array_split(np.arange(len(population.inputs)), FOLDS)
    for seed in range(tables):
        data = simulate(rows, rng, **shape)
        splits = [make_split(data, "cv", folds=FOLDS, test_share=0, seed=seed, repeat=0, fold=n) for n in range(FOLDS)]
        models = [fit("fisher", data, split.train, threshold=0.1) for split in splits]
        found = assess([pooled(models, data, [split.test for split in splits])], rows, data.cases.units, mutual=1)
        count_hits(of_folds, found, truth_of(pooled(models, population, shares).answered))
        count_hits(of_saved, found, truth_of(test(fit("fisher", data, threshold=0.1), population)))
    return of_folds, of_saved


def pooled(models: list, data: Dataset, parts: list[np.ndarray]) -> Repeat:
    """Each model predicts its part of the rows."""
    splits = {
        (0, fold): Answers(rows, *model.predict(data.inputs, rows))
        for fold, (model, rows) in enumerate(zip(models, parts, strict=True))
    }
    return Comparison(Truth(Classes(2), data.target, None, None, 1), {"": splits}).repeats("")[0]


def print_coverage(tables: int) -> None:
    cases = {
        "New rows": on_new_rows(tables, 400),
        "100 groups of 4": on_new_rows(tables, 400, visits=4),
        "100 groups of 4, one class each": on_new_rows(tables, 400, visits=4, is_chronic=True),
    }
    for name, shape in (("Cross-validation", {}), ("Cross-validation, 100 groups of 4", {"visits": 4})):
        cases[f"{name}: the folds' models"], cases[f"{name}: the saved model"] = cross_validated(
            tables // 4, 400, **shape
        )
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
    parser.add_argument("--tables", type=int, default=2000, help="for each case on new rows; a quarter for the others")
    parser.add_argument("--cutoffs", type=int, default=100, help="training tables for each kind's cut-off")
    parser.add_argument("--kinds", nargs="+", default=["fisher", "logistic", "nlda"])
    arguments = parser.parse_args()
    if arguments.tables:
        print_coverage(arguments.tables)
    if arguments.cutoffs:
        print_cutoffs(arguments.cutoffs, arguments.kinds)
