"""How often the tests of the discriminant axes call an axis real that is not.

python benchmarks/axes.py [--tables 1000] [--jobs 2]
"""

import argparse
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed

from nldacli.data.cases.structure import Cases
from nldacli.data.dataset import Column, Dataset
from nldacli.data.splits import make_split
from nldacli.experiment.axes import axis_tables, fold_axes, saved_axes
from nldacli.models.kinds import KINDS
from nldacli.models.predictor import fit_predictor

INPUTS, FOLDS, LEVEL = 5, 5, 0.05


class Design(NamedTuple):
    sizes: tuple[int, ...] = (50, 50, 50)
    first_spread: float = 1.0
    shift: float = 0.0  # of the classes along one direction, which makes the first axis real
    is_skewed: bool = False
    rows_a_case: int = 1
    is_weighted: bool = False
    is_network: bool = False


DESIGNS = {
    "Three normal classes": Design(),
    "The second axis, where the first is real": Design(shift=1.5),
    "Skewed inputs, and a class of 20": Design((20, 200), is_skewed=True),
    "Equal classes, one twice as spread": Design(first_spread=2),
    "A small class 1.2 times as spread": Design((30, 100, 100), first_spread=1.2),
    "A small class twice as spread": Design((30, 100, 100), first_spread=2),
    "The same, the second axis": Design((30, 100, 100), first_spread=2, shift=1.5),
    "Four rows a case": Design((20, 20, 20), rows_a_case=4),
    "Unequal weights": Design(is_weighted=True),
    "A network, on a fifth as many tables": Design(is_network=True),
}


def simulated(design: Design, rng: np.random.Generator) -> Dataset:
    labels = np.repeat(np.arange(len(design.sizes)), design.sizes)
    x = rng.normal(size=(len(labels), INPUTS))
    x = (np.exp(x) if design.is_skewed else x) * np.where(labels == 0, design.first_spread, 1)[:, None]
    x[:, 0] += design.shift * labels
    cases = np.repeat(np.arange(len(labels)), design.rows_a_case)
    x = x[cases] + 0.3 * rng.normal(size=(len(cases), INPUTS))
    return Dataset(
        *("simulated", x, tuple(Column(f"x{index}") for index in range(INPUTS)), labels[cases], ("class",)),
        classes=tuple(map(str, range(len(design.sizes)))),
        weights=rng.lognormal(0, 0.7, len(x)) if design.is_weighted else None,
        cases=Cases(cases if design.rows_a_case > 1 else None),
    )


def p_values(design: Design, seed: int) -> list[float]:
    """Of the first axis that is not real: on the training rows, NaN if none is shown, and on held-out rows."""
    data = simulated(design, np.random.default_rng(seed))
    keys = {"kind": "nlda", "hidden": [3], "penalty": 0.01, "epochs": 30} if design.is_network else {"kind": "fisher"}
    options, rows, folds = KINDS[str(keys["kind"])].options.model_validate(keys), np.arange(len(data.inputs)), []
    for fold in range(FOLDS):
        split = make_split(data, "cv", folds=FOLDS, test_share=0, seed=seed, repeat=0, fold=fold)
        folds.append(fold_axes(fit_predictor(options, data, split.train, seed).model, data, split.train, split.test))
    saved = saved_axes(fit_predictor(options, data, rows, seed).model, data, rows, options.kind)
    table = axis_tables("", data, saved, folds, len(rows))["axes"]
    return [row.get("p_value", np.nan) for row in table if row["axis"] == (2 if design.shift else 1)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    print("| Tables | Wilks's test is shown | It is shown and rejects | The held-out test rejects |\n|---|--:|--:|--:|")
    for name, design in DESIGNS.items():
        seeds = range(arguments.tables // (5 if design.is_network else 1))
        training, held_out = np.array(Parallel(arguments.jobs)(delayed(p_values)(design, seed) for seed in seeds)).T
        shown, rejected = np.mean(~np.isnan(training)), np.mean(training < LEVEL)
        line = f"| {name} | {shown:.0%} | {rejected:.1%} | {np.mean(held_out < LEVEL):.1%} |"
        print(line.replace("%", " %"), flush=True)


if __name__ == "__main__":
    main()
