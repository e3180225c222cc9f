"""The default on tables of awkward shapes, on one thread: python benchmarks/shapes.py [--letter CSV] [STUDY ...]"""

import argparse
import time
import tracemalloc
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from markdown_table import print_table
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.metrics import average_precision_score, log_loss
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from nldacli import NLDAClassifier

TEST_ROWS = 4000
Rows = Iterator[tuple[str, dict[str, str]]]


def table(rows: int, inputs: int, classes: int = 2, levels: int = 0) -> list[Any]:
    """Up to 30 inputs shift with the class, and the first two interact. A category shifts the odds of two classes."""
    rng, count, useful = np.random.default_rng(0), rows + TEST_ROWS, min(inputs, 30)
    codes = rng.integers(max(levels, 1), size=count)
    labels = rng.permutation(count) % classes
    if levels:
        labels = (rng.logistic(size=count) < rng.normal(size=levels)[codes]).astype(int)
    x = rng.normal(size=(count, inputs))
    x[:, :useful] += (0.3 if classes == 2 else 0.7) * rng.normal(size=(classes, useful))[labels]
    x[:, 0] += x[:, 1] * (labels % 2 - 0.5)
    frame = pd.DataFrame(x).add_prefix("x").assign(site=pd.Categorical(codes)) if levels else x
    return [frame[:rows], frame[rows:], labels[:rows], labels[rows:]]


def measured(model: Any, x: Any, test_x: Any, labels: np.ndarray, test_labels: np.ndarray) -> tuple[float, float]:
    """Seconds of a fit, and its log loss on the test rows."""
    started = time.process_time()
    model.fit(x, labels)
    return time.process_time() - started, log_loss(test_labels, model.predict_proba(test_x), labels=model.classes_)


def ours() -> NLDAClassifier:
    return NLDAClassifier(random_state=0)


def beside(name: str, own: tuple[float, float], other: tuple[float, float]) -> dict[str, str]:
    cell = "{:.2f} s, {:.3f}".format
    return {"nlda": cell(*own), "Beside": name, "That": cell(*other), "Time ratio": f"{own[0] / other[0]:.2f}"}


def speed(letter: Path | None) -> Rows:
    """Seconds and log loss."""
    from lightgbm import LGBMClassifier

    for name, split in ("200 × 5000", table(200, 5000)), ("6000 × 30, 150 classes", table(6000, 30, 150)):
        yield name, beside("LightGBM", measured(ours(), *split), measured(LGBMClassifier(n_jobs=1, verbose=-1), *split))
    x, test_x, *labels = table(20_000, 20, levels=800)
    without = measured(ours(), x.drop(columns="site"), test_x.drop(columns="site"), *labels)
    yield "20,000 × 20 and 800 levels", beside("nlda without them", measured(ours(), x, test_x, *labels), without)
    if letter is not None:
        frame = pd.read_csv(letter)
        split = train_test_split(frame.iloc[:, :-1], frame.iloc[:, -1], test_size=0.2, random_state=0)
        perceptron = make_pipeline(StandardScaler(), MLPClassifier(random_state=0))
        yield "letter", beside("MLPClassifier", measured(ours(), *split), measured(perceptron, *split))


def growth(_: object) -> Rows:
    """The factor on a fit's time and peak memory, for ten times the size."""

    def cost(**size: int) -> np.ndarray:
        split = table(**size)
        seconds = measured(ours(), *split)[0]
        tracemalloc.start()  # a fit of its own, since tracing slows it
        ours().fit(split[0], split[2])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return np.array([seconds, peak])

    for grown, size in (
        ("rows", {"rows": 3000, "inputs": 30}),
        ("rows", {"rows": 30_000, "inputs": 30}),
        ("inputs", {"rows": 2000, "inputs": 30}),
        ("inputs", {"rows": 200, "inputs": 2000}),
        ("levels", {"rows": 20_000, "inputs": 20, "levels": 200}),
        ("classes", {"rows": 6000, "inputs": 30, "classes": 30}),
    ):
        factors = cost(**size | {grown: 10 * size[grown]}) / cost(**size)
        yield f"{size[grown]:,} {grown}", {"Time": f"{factors[0]:.1f}", "Memory": f"{factors[1]:.1f}"}


def weak(_: object) -> Rows:
    """A very rare class, and no signal at all. Each figure is the mean of three tables."""
    rare, noise = [], []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        labels = rng.random(400_000) < 0.001
        x = rng.normal(size=(400_000, 20)) + 1.5 * np.outer(labels, np.arange(20) < 3)
        fits = (model.fit(x[::2], labels[::2]) for model in (ours(), LinearDiscriminantAnalysis()))
        rare.append([average_precision_score(labels[1::2], fit.predict_proba(x[1::2])[:, 1]) for fit in fits])
        for rows in 200, 2000:
            x, labels = rng.normal(size=(rows + TEST_ROWS, 20)), rng.random(rows + TEST_ROWS) < 0.3
            split = x[:rows], x[rows:], labels[:rows], labels[rows:]
            noise.append([measured(model, *split)[1] for model in (ours(), DummyClassifier())])
    for name, other, pairs in (
        ("Average precision, 0.1 % of 200,000 rows", "Fisher", rare),
        ("Log loss on noise, 200 rows", "majority", noise[::2]),
        ("Log loss on noise, 2000 rows", "majority", noise[1::2]),
    ):
        own, theirs = np.mean(pairs, axis=0)
        yield name, {"nlda": f"{own:.3f}", "Beside": other, "That": f"{theirs:.3f}", "Ratio": f"{own / theirs:.3f}"}


if __name__ == "__main__":
    studies = {"speed": speed, "growth": growth, "weak": weak}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(studies), metavar="|".join(studies))
    parser.add_argument("--letter", type=Path, help="UCI's letter table, with a header and the class last")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        measured(ours(), *table(100, 3))  # loads the compiled code
        for study in arguments.studies:
            print_table(study, dict(studies[study](arguments.letter)))
