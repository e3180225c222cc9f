"""Fitted models of every kind that can be saved, on a table with gaps, categories and awkward numbers."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from tables import fit, options_of

from nldacli.data.dataset import Column, Dataset
from nldacli.models.archive import SavedModel

COLUMNS = (
    Column("dose [mg]"),
    Column("ward", ("east", "north", "südwest")),
    Column("_1"),
    Column("sex", ("f", "m")),
    Column("clock"),
    Column("constant"),
)
_SMALL = {"hidden": [4], "penalty": 1, "epochs": 15}
# Options, and the number of classes or else minus the number of numeric targets.
_CASES = {
    "default": ({"kind": "nlda"}, 2),
    "default-3": ({"kind": "nlda", "rule": "nearest-mean"}, 3),
    "default-wards": ({"kind": "nlda", "parts": ["linear", "additive"]}, 3),
    "logistic-wards": ({"kind": "logistic"}, 2),
    "additive": ({"kind": "additive"}, 2),
    "radial": ({"kind": "nlda", "parts": ["radial"]}, 3),
    "trees": ({"kind": "nlda", "parts": ["trees"]}, 3),
    "network": ({"kind": "nlda", "members": 2} | _SMALL, 3),
    "deep": ({"kind": "nlda", "members": 2, "activation": "logistic"} | _SMALL | {"hidden": [4, 3, 3]}, 2),
    "thesis": ({"kind": "nlda", "members": 1, "rule": "nearest-mean"} | _SMALL | {"penalty": 0}, 3),
    "mlp": ({"kind": "mlp", "members": 1} | _SMALL, 2),
    "fisher": ({"kind": "fisher"}, 2),
    "fisher-3": ({"kind": "fisher", "priors": {"a": 0.6, "b": 0.3, "c": 0.1}, "costs": {"c": {"a": 9}}}, 3),
    "logistic": ({"kind": "logistic", "threshold": 0.3}, 2),
    "logistic-3": ({"kind": "logistic", "threshold": 0.2}, 3),
    "elm": ({"kind": "elm", "neurons": 20, "preset": "paper"}, 2),
    "op-elm": ({"kind": "op-elm", "neurons": 30, "neuron_types": ["linear", "logistic", "gaussian"]}, 3),
    "committee": ({"kind": "committee", "neurons": 30, "members": 3}, -1),
    "elm-2": ({"kind": "elm", "neurons": 12, "neuron_types": ["gaussian"]}, -2),
    "majority": ({"kind": "majority"}, 3),
    "mean": ({"kind": "mean"}, -1),
    "ridge": ({"kind": "linear"}, -1),
}
KINDS_COVERED = {options["kind"] for options, _ in _CASES.values()}
every_case = pytest.mark.parametrize("case", _CASES)


def mixed_table(targets, rows=240, seed=0):
    rng = np.random.default_rng(seed)
    z, ward, sex = rng.normal(size=(3, rows)), rng.integers(3, size=rows), rng.integers(2, size=rows)
    inputs = np.column_stack([z[0], ward, np.exp(1.5 * z[1]), sex, 1e12 + 10 * z[2], np.full(rows, 7.0)])
    inputs[:, :4][rng.random((rows, 4)) < 0.1] = np.nan
    signal = z[0] * (1 + 2 * sex) + np.tanh(2 * z[1]) * z[2] + (ward == 1) + z[2] + 0.5 * rng.normal(size=rows)
    if targets < 0:
        values = np.column_stack([signal, 100 + z[0] ** 2])[:, :-targets]
        return Dataset("table", inputs, COLUMNS, values, ("t", "u")[:-targets], None)
    labels = np.digitize(signal, np.quantile(signal, [0.65] if targets == 2 else [0.4, 0.75]))
    return Dataset("table", inputs, COLUMNS, labels, ("t",), ("a", "b", "c")[:targets], positive=targets - 1)


def with_many_wards(data):
    """So many levels that they get scores in place of flags."""
    data.inputs[:, 1] += 3 * np.random.default_rng(0).integers(120, size=len(data.inputs))
    return replace(data, columns=(COLUMNS[0], Column("ward", tuple(f"w{n}" for n in range(360))), *COLUMNS[2:]))


@cache
def fitted(case):
    """The saved model, and rows that it has not seen."""
    options, targets = _CASES[case]
    data, new = mixed_table(targets), mixed_table(targets, 60, seed=1)
    if case.endswith("-wards"):
        data, new = with_many_wards(mixed_table(targets, 900)), with_many_wards(new)
    return SavedModel.of(fit(data, **options).model, data, options_of(**options)), new


def log_odds(predictor, rows):
    """Of each class, or the predicted quantities, from `predict` alone."""
    values, probabilities = predictor.predict(rows)
    if probabilities is None:
        return values
    return np.log(probabilities / (probabilities @ (1 - np.eye(probabilities.shape[1]))))
