"""Level and power of the selection tests on simulated tables: python benchmarks/calibration.py [TABLES]

Each table has three useful inputs and one irrelevant input of each of five kinds. The figures are the shares of
tables in which the first step's p-value is at most 0.05.
"""

import sys
from collections import defaultdict

import numpy as np
from joblib import Parallel, delayed
from markdown_table import print_table
from scipy.special import softmax

from nldacli.data.dataset import Column, Dataset
from nldacli.models.linear.fisher import FisherOptions
from nldacli.models.network.options import NldaOptions
from nldacli.models.network.shape import Shape
from nldacli.models.predictor import encoded_sample
from nldacli.selection.network.inputs import Inputs
from nldacli.selection.procedure import input_test, last_layer_test

ALPHA = 0.05
SEED = 2004
USEFUL = ("linear", "product", "partner")
NOISE = ("independent", "correlated", "binary", "skewed", "nonlinear")
CASES = [(rows, classes) for rows in (200, 2000) for classes in ("2 classes", "4 classes", "5 % class")]
DEFAULT = NldaOptions(kind="nlda")
PUBLISHED = NldaOptions(kind="nlda", hidden=[4], penalty=0, members=1)
INPUT_TESTS = {
    "resampling": (DEFAULT, "resampling"),
    "Wald as published": (PUBLISHED, "wald"),
    "Wilks, linear": (FisherOptions(kind="fisher"), "wilks"),
}


def simulate(rows: int, classes: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    a, b, c, *noise = rng.normal(size=(8, rows))
    logits = {
        "2 classes": [0 * a, 1.5 * a + 2 * b * c + b**2 - 1],
        "4 classes": [0 * a, 2 * a, 2 * b * c + b**2 - 1, c - a],
        "5 % class": [0 * a, 1.5 * a + 2 * b * c + b**2 - 7.7],
    }[classes]
    labels = (softmax(logits, axis=0).cumsum(axis=0) < rng.random(rows)).sum(axis=0)
    if np.bincount(labels, minlength=len(logits)).min() < 3:
        return simulate(rows, classes, rng)
    # The nonlinear one is a handy stand-in for a term that the class really depends on.
    irrelevant = [noise[0], 0.8 * a + 0.6 * noise[1], noise[2] > 1, np.exp(noise[3]), b**2 + 0.7 * noise[4]]
    return np.column_stack([a, b, c, *irrelevant]), labels


def as_inputs(x: np.ndarray, labels: np.ndarray, model: NldaOptions | FisherOptions) -> Inputs:
    columns, classes = tuple(map(Column, USEFUL + NOISE)), tuple(map(str, range(labels.max() + 1)))
    data = Dataset("simulated", x, columns, labels, ("class",), classes)
    sample = encoded_sample(data, np.arange(len(x)), model.chosen_scaling)[1]
    return Inputs(sample, tuple(range(len(columns))), (1,) * len(columns))


def one_table(case: int, table: int) -> dict[tuple[str, str], float]:
    rng = np.random.default_rng([SEED, case, table])
    x, labels = simulate(*CASES[case], rng)
    found = {}
    for name, (model, method) in INPUT_TESTS.items():
        verdicts = input_test(as_inputs(x, labels, model), model, method, table).verdicts()
        found |= {(name, kind): v.p_value <= ALPHA for kind, v in zip(USEFUL + NOISE, verdicts, strict=True)}
    # With shuffled labels every unit is irrelevant. With the true ones, a layer of the least width has none that is.
    for name, model, holds_out in (("Wilks, held out", DEFAULT, True), ("Wilks as published", PUBLISHED, False)):
        least = labels.max()
        trials = (("irrelevant", rng.permutation(labels), model.widths or (24,)), ("needed", labels, (least,)))
        for kind, target, hidden in trials:
            test = last_layer_test(as_inputs(x, target, model), model, Shape((x.shape[1], *hidden)), holds_out, table)
            found[name, kind] = np.mean([verdict.p_value <= ALPHA for verdict in test.verdicts()])
    return found


def main(tables: int) -> None:
    shares = defaultdict(lambda: defaultdict(dict))
    for case, (rows, classes) in enumerate(CASES):
        results = Parallel(-1)(delayed(one_table)(case, table) for table in range(tables))
        for test, kind in results[0]:
            share = np.mean([result[test, kind] for result in results])
            shares[test][f"{rows} rows, {classes}"][kind] = f"{100 * share:.1f}"
    for test, cells in shares.items():
        print_table(f"{test}, % of {tables} tables", cells)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 400)
