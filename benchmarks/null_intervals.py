"""How often the 95 % interval of a cross-validated ROC AUC holds the truth, for each structure of cases.

    python benchmarks/null_intervals.py [--tables 500] [--structures rows visits sites series]

The cases are given, the splits are those of `nlda train`, and the model is ridge regression in NumPy. Without an
effect the truth is 50. With one, it is the mean ROC AUC of the folds' models on new samples of the size of a fold.
"""

import argparse
from dataclasses import dataclass

import numpy as np
from markdown_table import print_table
from scipy.signal import lfilter
from scipy.special import expit

from nldacli.data.cases.structure import Cases
from nldacli.data.dataset import Column, Dataset
from nldacli.data.splits import make_split
from nldacli.errors import InputError
from nldacli.evidence.comparison import Answers, Comparison, Truth
from nldacli.targets.classes import Classes
from nldacli.targets.metrics.interface import EventRows
from nldacli.targets.metrics.ranking import roc_auc

FOLDS, NEW_SAMPLES, VISITS = 5, 40, 4


@dataclass(frozen=True)
class Design:
    structure: str
    rows: int
    inputs: int
    effect: float
    intercept: float
    case_rows: int
    shared: float  # the share of the inputs' variance that the rows of a case have in common

    @classmethod
    def draw(cls, structure: str, has_effect: bool, rng: np.random.Generator) -> "Design":
        rows = int(np.exp(rng.uniform(np.log(100), np.log(1000))))
        sizes = {
            "rows": 1,
            "visits": VISITS,
            "sites": rows // rng.integers(4, 21),
            "series": rows // rng.integers(8, 15),
        }
        shared = {"rows": 0, "visits": 0.9, "sites": rng.choice([0, 0.3, 0.7]), "series": 0.9}[structure]
        effect = rng.uniform(0.4, 2) if has_effect else 0
        return cls(structure, rows, rng.choice([2, 6, 20]), effect, rng.uniform(-1.8, 0), sizes[structure], shared)

    def sample(self, rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The inputs, the classes and the cases."""
        cases = np.arange(rows) // self.case_rows
        if self.structure == "series":
            memory = np.exp(-2 / self.case_rows)  # so that a stretch is worth about one independent row
            shocks = rng.normal(size=(rows, self.inputs + 1))
            shocks[1:] *= np.sqrt(1 - memory**2)
            common = lfilter([1], [1, -memory], shocks, axis=0)
        else:
            common = rng.normal(size=(cases[-1] + 1, self.inputs + 1))[cases]
        x = np.sqrt(self.shared) * common[:, 1:] + np.sqrt(1 - self.shared) * rng.normal(size=(rows, self.inputs))
        luck = {"rows": 0, "visits": 3, "sites": 1, "series": 3}[self.structure]
        log_odds = np.hypot(1, luck / 1.7) * (self.intercept + self.effect * x[:, 0]) + luck * common[:, 0]
        return x, (rng.random(rows) < expit(log_odds)).astype(np.int64), cases


def fit_line(x: np.ndarray, labels: np.ndarray) -> np.ndarray:
    centred = x - x.mean(axis=0)
    return np.linalg.solve(centred.T @ centred + 10 * np.eye(x.shape[1]), centred.T @ labels)


def true_area(design: Design, lines: list[np.ndarray], rows: int, rng: np.random.Generator) -> float:
    fold_rows = rows if design.structure == "series" else max(1, round(rows / design.case_rows)) * design.case_rows
    x, labels, _ = design.sample(fold_rows * NEW_SAMPLES * FOLDS, rng)
    folds = np.arange(len(x)) // fold_rows
    scores, is_event = np.einsum("ri,ri->r", x, np.array(lines)[folds % len(lines)]), labels == 1
    return roc_auc(EventRows(is_event, is_event, scores, np.ones(len(x)), folds)).value


def try_table(design: Design, rng: np.random.Generator) -> tuple[bool, bool, float] | None:
    """Whether the interval holds the truth, whether it would without the shared training rows, and its width."""
    x, labels, units = design.sample(design.rows // design.case_rows * design.case_rows, rng)
    is_series, rows = design.structure == "series", len(x)
    cases = Cases(None if design.structure == "rows" else units)
    if is_series:
        cases = Cases(times=np.arange(rows, dtype=float), blocks=units, gap=design.case_rows / 2)
    columns = tuple(Column(f"x{number}") for number in range(design.inputs))
    data = Dataset("simulated", x, columns, labels, ("y",), ("no", "yes"), cases=cases, positive=1)
    folds, kind = (FOLDS, "time") if is_series else (min(FOLDS, units[-1] + 1), "cv")
    try:
        splits = [make_split(data, kind, folds=folds, test_share=0, seed=0, repeat=0, fold=n) for n in range(folds)]
    except InputError:
        return None
    answers, lines = {}, []
    for split in (split for split in splits if len(split.test) and len(split.train)):
        lines.append(fit_line(x[split.train], labels[split.train]))
        risks = expit(x[split.test] @ lines[-1])
        answers[0, split.fold] = Answers(split.test, (risks > 0.5).astype(int), np.column_stack([1 - risks, risks]))
    truth = Truth(Classes(2), labels, None, cases.units, 1)
    found, plain = (
        Comparison(truth, {"": answers}, {}, resampled).assessment("").intervals.get(("roc_auc", None))
        for resampled in (0 if is_series else rows, 0)
    )
    if found is None or np.isnan(found.low):
        return None
    area = true_area(design, lines, len(splits[-1].test), rng) if design.effect else 0.5
    return found.low <= area <= found.high, plain.low <= area <= plain.high, found.high - found.low


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=500)
    parser.add_argument("--structures", nargs="+", default=["rows", "visits", "sites", "series"])
    arguments, cells = parser.parse_args(), {}
    for structure in arguments.structures:
        for has_effect in (False, True):
            rng = np.random.default_rng(0)
            trials = [try_table(Design.draw(structure, has_effect, rng), rng) for _ in range(arguments.tables)]
            held, held_plain, width = 100 * np.mean([trial for trial in trials if trial], axis=0)
            cells[f"{structure}, {'an' if has_effect else 'no'} effect"] = {
                "Holds the truth, %": f"{held:.1f}",
                "Without the allowance, %": f"{held_plain:.1f}",
                "Mean width, points": f"{width:.0f}",
                "No interval, %": f"{100 * trials.count(None) / len(trials):.1f}",
            }
    print_table("Tables", cells)
