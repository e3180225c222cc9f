"""The tables of docs/committees.md: python benchmarks/elm.py [speed | accuracy | others]. Uses one thread."""

import argparse
import contextlib
import io
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from markdown_table import print_table
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from nldacli.data.loading import load_dataset
from nldacli.data.source import DataSource
from nldacli.models.elm.model import fit_elm
from nldacli.models.interface import Sample
from nldacli.models.kinds import KINDS

SETS = ("friedman", "elevators", "stock", "bank")
SEEDS = range(10)

Split = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]  # x, test x, target, test target
Cells = Iterator[tuple[str, str, str]]  # row, column, text


def standardised(x: np.ndarray, test_x: np.ndarray, target: np.ndarray, test_target: np.ndarray) -> Split:
    scaler = StandardScaler().fit(x)
    return scaler.transform(x), scaler.transform(test_x), target, test_target


def own_split(name: str) -> Split:
    data = load_dataset(DataSource(name=name))
    start = data.test_start
    return standardised(data.inputs[:start], data.inputs[start:], data.target[:start], data.target[start:])


def inputs_and_target(name: str) -> tuple[np.ndarray, np.ndarray]:
    data = load_dataset(DataSource(name=name))
    encoded = [
        np.eye(len(column.categories))[values.astype(int)] if column.categories else values
        for column, values in zip(data.columns, data.inputs.T, strict=True)
    ]
    return np.column_stack(encoded), data.target


def speed() -> Cells:
    """One OP-ELM beside hpelm's, in turn, both with one linear neuron an input and the rest of 100 logistic."""
    import hpelm

    np.linalg.linalg = np.linalg  # hpelm catches a singular matrix by this name, which NumPy has dropped
    options = KINDS["op-elm"].options(kind="op-elm")
    for name in SETS:
        x, test_x, target, test_target = own_split(name)
        centre, spread = target.mean(), target.std()
        fit_elm(options, Sample(x, target, None), np.random.default_rng(0))  # compiles
        seconds, errors = [], []
        for seed in SEEDS:
            start = time.perf_counter()
            ours = fit_elm(options, Sample(x, target, None), np.random.default_rng(seed)).model
            middle = time.perf_counter()
            np.random.seed(seed)
            with contextlib.redirect_stdout(io.StringIO()):
                peer = hpelm.ELM(x.shape[1], 1)
                peer.add_neurons(x.shape[1], "lin")
                peer.add_neurons(options.neurons - x.shape[1], "sigm")
                peer.train(x, (target - centre) / spread, "LOO", "OP")
            seconds.append((middle - start, time.perf_counter() - middle))
            predictions = ours.outputs(test_x), peer.predict(test_x) * spread + centre
            errors.append([mean_squared_error(test_target, prediction) for prediction in predictions])
        our_seconds, peer_seconds = np.median(seconds, axis=0)
        our_error, peer_error = np.mean(errors, axis=0)
        yield "OP-ELM, median ms", name, f"{1000 * our_seconds:.1f}"
        yield "hpelm, median ms", name, f"{1000 * peer_seconds:.1f}"
        yield "Times as fast", name, f"{peer_seconds / our_seconds:.1f}"
        yield "OP-ELM, test MSE", name, f"{our_error:.3g}"
        yield "hpelm, test MSE", name, f"{peer_error:.3g}"


def accuracy() -> Cells:
    """Test MSE of each preset's committee and best member, and the members or neurons kept."""
    for name in SETS:
        x, test_x, target, test_target = own_split(name)
        for preset in ("paper", "default"):
            options, results = KINDS["committee"].options(kind="committee", preset=preset), defaultdict(list)
            for seed in SEEDS:
                rng = np.random.default_rng(seed)
                fit = fit_elm(options, Sample(x, target, None), rng)
                for label, fitted, kept in (
                    ("best member", fit.best_member.model, fit.best_member.details["neurons_kept"]),
                    ("committee", fit.model, fit.details["members_kept"]),
                ):
                    results[label].append((mean_squared_error(test_target, fitted.outputs(test_x)), kept))
            for label, values in results.items():
                error, kept = np.mean(values, axis=0)
                yield f"`{preset}`, {label}", name, f"{error:.3g} ({kept:.0f})"


def predictions_of_each_model(split: Split, classes: int | None, seed: int) -> Iterator[tuple[str, np.ndarray]]:
    x, test_x, target, _ = split
    for kind in ("elm", "op-elm", "committee"):
        model = fit_elm(KINDS[kind].options(kind=kind), Sample(x, target, classes), np.random.default_rng(seed)).model
        yield f"`{kind}`", model.outputs(test_x) if classes is None else model.probabilities(test_x)
    if classes is None:
        centre, spread = target.mean(), target.std()
        perceptron = MLPRegressor(random_state=seed).fit(x, (target.ravel() - centre) / spread)
        yield "Linear", LinearRegression().fit(x, target).predict(test_x)
        yield "Perceptron", perceptron.predict(test_x) * spread + centre
    else:
        yield "Linear", LogisticRegression(max_iter=1000).fit(x, target).predict_proba(test_x)
        yield "Perceptron", MLPClassifier(random_state=seed).fit(x, target).predict_proba(test_x)


def others() -> Cells:
    """The default preset beside scikit-learn's defaults, on random splits: MSE, or accuracy / log loss."""
    tables = {
        "abalone": inputs_and_target("abalone"),
        "diabetes": datasets.load_diabetes(return_X_y=True),
        "digits": datasets.load_digits(return_X_y=True),
        "wine": datasets.load_wine(return_X_y=True),
        "pima-768": inputs_and_target("pima-768"),
    }
    for name, (x, target) in tables.items():
        classes = None if target.dtype.kind == "f" else int(target.max()) + 1
        target = target if classes else target.reshape(len(x), 1)
        scores = defaultdict(list)
        for seed in SEEDS:
            split = standardised(*train_test_split(x, target, random_state=seed, stratify=target if classes else None))
            for label, predicted in predictions_of_each_model(split, classes, seed):
                if classes is None:
                    scores[label].append([mean_squared_error(split[3], predicted)])
                else:
                    scores[label].append([np.mean(predicted.argmax(axis=1) == split[3]), log_loss(split[3], predicted)])
        for label, values in scores.items():
            means = np.mean(values, axis=0)
            yield label, name, f"{means[0]:.4g}" if classes is None else f"{means[0]:.1%} / {means[1]:.3f}"


def by_row(cells: Cells) -> dict[str, dict[str, str]]:
    table: dict[str, dict[str, str]] = defaultdict(dict)
    for row, column, text in cells:
        table[row][column] = text
    return table


if __name__ == "__main__":
    studies = {"speed": speed, "accuracy": accuracy, "others": others}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=studies, nargs="?", default="speed")
    warnings.simplefilter("ignore", ConvergenceWarning)
    with threadpool_limits(1):
        print_table("", by_row(studies[parser.parse_args().table]()))
