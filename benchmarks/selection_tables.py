"""The simulated tables of benchmarks/calibration.py, in which it is known which inputs matter."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.special import softmax

USEFUL = ("a", "b", "c")
WIDE_ROWS, WIDE_INPUTS, WIDE_USEFUL, BLOCK = 300, 2000, 10, 20


class Table(NamedTuple):
    x: np.ndarray
    y: np.ndarray  # whole numbers for classes
    names: tuple[str, ...]  # those in USEFUL matter
    groups: np.ndarray | None = None
    blocks: np.ndarray | None = None  # of a series, whose rows are in order of time
    is_ordered: bool = False


def _table(useful: list[np.ndarray], irrelevant: dict[str, np.ndarray], y: np.ndarray, groups=None) -> Table:
    return Table(np.column_stack([*useful, *irrelevant.values()]), y, (*USEFUL[: len(useful)], *irrelevant), groups)


def _classes(logits: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    return (softmax(logits, axis=0).cumsum(axis=0) < rng.random(len(logits[0]))).sum(axis=0)


def _irrelevant(a: np.ndarray, b: np.ndarray, noise: list[np.ndarray]) -> dict[str, np.ndarray]:
    return {
        "Normal": noise[0],
        "Correlated": 0.8 * a + 0.6 * noise[1],
        "Binary": noise[2] > 1,
        "Skewed": np.exp(noise[3]),
        "b² + noise": b**2 + 0.7 * noise[4],
    }


def nonlinear(rows: int, target: str, rng: np.random.Generator) -> Table:
    a, b, c, *noise = rng.normal(size=(8, rows))
    if target == "a quantity":
        y = 0.5 * a + 0.5 * b * c + 0.25 * b**2 + np.exp(a / 4) * rng.normal(size=rows)
        return _table([a, b, c], _irrelevant(a, b, noise), y)
    logits = {
        "2 classes": [0 * a, 1.5 * a + 2 * b * c + b**2 - 1],
        "4 classes": [0 * a, 2 * a, 2 * b * c + b**2 - 1, c - a],
        "a 5 % class": [0 * a, 1.5 * a + 2 * b * c + b**2 - 7.7],
    }[target]
    labels = _classes(logits, rng)
    if np.bincount(labels, minlength=len(logits)).min() < 3:
        return nonlinear(rows, target, rng)
    return _table([a, b, c], _irrelevant(a, b, noise), labels)


def linear(rng: np.random.Generator) -> Table:
    """Three weak effects: of a normal input, a binary one and a log-normal one."""
    a, b, c, *noise = rng.normal(size=(8, 600))
    b, c = 1.0 * (b > 0.5), np.exp(c)
    irrelevant = {"Normal": noise[0], "Correlated": 0.5 * a + 0.87 * noise[1], "Binary": noise[2] > 1}
    labels = _classes([0 * a, 0.2 * a + 0.45 * b + 0.13 * c - 0.4], rng)
    return _table([a, b, c], irrelevant | {"Skewed": np.exp(noise[3])}, labels)


def grouped(rng: np.random.Generator) -> Table:
    """100 patients with 4 visits each. Most of every input, and a hidden cause of the class, is the patient's."""
    groups = np.repeat(np.arange(100), 4)
    a, b, c, *noise, hidden = 0.95 * rng.normal(size=(9, 100))[:, groups] + 0.31 * rng.normal(size=(9, 400))
    labels = _classes([0 * a, 1.5 * a + 2 * b * c + b**2 - 1 + 2 * hidden], rng)
    return _table([a, b, c], _irrelevant(a, b, noise), labels, groups)


def visits(patients: int, rng: np.random.Generator) -> Table:
    """From 2 to 12 visits a patient. The class and most of each input are the patient's, and nothing matters."""
    groups = np.repeat(np.arange(patients), rng.integers(2, 13, patients))
    a, b, *noise = 0.95 * rng.normal(size=(7, patients))[:, groups] + 0.31 * rng.normal(size=(7, len(groups)))
    return _table([], _irrelevant(a, b, noise), rng.permutation(patients)[groups] % 2, groups)


def series(rows: int, memory: float, blocks: int, effect: float, rng: np.random.Generator) -> Table:
    """Six inputs and a hidden cause of the class, each of which keeps `memory` of its value from row to row."""
    shocks = rng.normal(size=(7, rows))
    shocks[:, 1:] *= np.sqrt(1 - memory**2)
    hidden, *inputs = lfilter([1], [1, -memory], shocks)
    level = hidden + effect * inputs[0]
    names = (USEFUL[0] if effect else "Slow 0", *(f"Slow {number}" for number in range(1, 6)))
    labels = (level > np.median(level)).astype(int)
    return Table(np.column_stack(inputs), labels, names, blocks=np.arange(rows) * blocks // rows)


def awkward(rng: np.random.Generator) -> Table:
    """Irrelevant inputs that follow the useful ones in other ways."""
    a, b, c, *noise = rng.normal(size=(8, 400))
    irrelevant = {
        "bc + noise": b * c + 0.7 * noise[0],
        "b × noise": b * noise[1],
        "a + c + noise > 1": a + c + 0.5 * noise[2] > 1,
        "sin 2a + noise": np.sin(2 * a) + 0.5 * noise[3],
        "A 2 % flag": noise[4] > 2.05,
    }
    return _table([a, b, c], irrelevant, _classes([0 * a, 1.5 * a + 2 * b * c + b**2 - 1], rng))


def no_signal(rng: np.random.Generator) -> Table:
    a, b, *noise = rng.normal(size=(7, 200))
    return _table([], _irrelevant(a, b, noise), rng.integers(2, size=200))


def graded(rng: np.random.Generator) -> Table:
    table = nonlinear(200, "a quantity", rng)
    return table._replace(y=np.digitize(table.y, np.quantile(table.y, [0.2, 0.5, 0.85])), is_ordered=True)


def skewed_visits(rng: np.random.Generator) -> Table:
    table = visits(60, rng)
    return table._replace(y=rng.lognormal(size=60)[table.groups] + 0.3 * rng.normal(size=len(table.x)))


def wide(correlation: float, is_shifted: bool, rng: np.random.Generator) -> Table:
    """Blocks of correlated inputs. Ten inputs, anywhere, are shifted by 0.8 sd in one class, or else cause it."""
    shared = np.repeat(rng.normal(size=(WIDE_ROWS, WIDE_INPUTS // BLOCK)), BLOCK, axis=1)
    x = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * rng.normal(size=shared.shape)
    useful = rng.choice(WIDE_INPUTS, WIDE_USEFUL, replace=False)
    if is_shifted:
        y = np.arange(WIDE_ROWS) % 2
        x[:, useful] += 0.8 * y[:, None]
    else:
        y = _classes([np.zeros(WIDE_ROWS), x[:, useful].sum(axis=1)], rng)
    return Table(x, y, tuple(USEFUL[0] if column in useful else "" for column in range(WIDE_INPUTS)))


Simulation = Callable[[np.random.Generator], Table]

NARROW: dict[str, Simulation] = {
    **{
        f"{rows} rows, {target}": partial(nonlinear, rows, target)
        for rows in (200, 2000)
        for target in ("2 classes", "4 classes", "a 5 % class")
    },
    "600 rows, linear": linear,
    "400 rows in 100 groups": grouped,
    "400 rows, awkward inputs": awkward,
    "200 rows, no signal": no_signal,
    "200 rows, a quantity": partial(nonlinear, 200, "a quantity"),
    "visits of 12 patients, no signal": partial(visits, 12),
    "visits of 60 patients, no signal": partial(visits, 60),
    "series of 600 rows in 5 blocks, no signal": partial(series, 600, 0.98, 5, 0),
    "series of 600 rows in 10 blocks, no signal": partial(series, 600, 0.98, 10, 0),
    "series of 600 rows in 30 blocks, no signal": partial(series, 600, 0.9, 30, 0),
    "series of 600 rows in 10 blocks, one effect": partial(series, 600, 0.98, 10, 1),
    "series of 2000 rows in 30 blocks, one effect": partial(series, 2000, 0.95, 30, 0.5),
    "200 rows, ordered classes": graded,
    "visits of 60 patients, a skewed quantity, no signal": skewed_visits,
}
WIDE: dict[str, Simulation] = {
    "wide, shifted": partial(wide, 0.0, True),
    "wide, shifted, in blocks": partial(wide, 0.6, True),
    "wide, causes, in blocks": partial(wide, 0.6, False),
}
