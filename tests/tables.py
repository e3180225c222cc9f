"""Small tables, and the shortest way to fit a model to one."""

from functools import cache

import numpy as np

from nldacli.data.cases.structure import Cases
from nldacli.data.dataset import Column, Dataset
from nldacli.data.loading import load_dataset
from nldacli.data.source import DataSource
from nldacli.models.interface import Sample
from nldacli.models.kinds import KINDS, check_model
from nldacli.models.predictor import fit_predictor
from nldacli.targets.classes import Classes
from nldacli.targets.quantities import Quantities


@cache
def built_in(name, **keys):
    return load_dataset(DataSource(name=name, **keys))


def table_of(x, labels, groups=None, times=None, **rest):
    rest = {"cases": Cases(groups, times)} | rest
    columns = tuple(Column(f"x{index}") for index in range(x.shape[1]))
    classes = tuple(map(str, range(max(labels) + 1)))
    return Dataset("table", np.asarray(x, float), columns, np.asarray(labels, int), ("class",), classes, **rest)


def rings(rows=300, noise_inputs=0, seed=0):
    """Two classes that no line separates, and inputs that say nothing."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 2 + noise_inputs))
    return x, (np.hypot(x[:, 0], x[:, 1]) + 0.15 * rng.normal(size=rows) > 1.15).astype(int)


def options_of(kind="nlda", **options):
    return KINDS[kind].options.model_validate({"kind": kind} | options)


def fit(data, kind="nlda", seed=0, threads=1, tracing=None, **options):
    checked = options_of(kind, **options)
    check_model(checked, data)
    rows = np.arange(data.test_start or len(data.inputs))
    return fit_predictor(checked, data, rows, seed, threads=threads, tracing=tracing)


def confusion(model, data):
    rows = np.arange(data.test_start or 0, len(data.inputs))
    counts = np.zeros((len(data.classes),) * 2, int)
    np.add.at(counts, (data.target[rows], model.predict(data.inputs, rows).values), 1)
    return counts


def accuracy(model, data):
    counts = confusion(model, data)
    return counts.trace() / counts.sum()


def sample_of(x, target, classes=None, weights=None, groups=None):
    return Sample(x, target, Classes(classes) if classes else Quantities(target.shape[1]), weights, groups)


def visits(rng, subjects=50, each=4, noise=0.2):
    who = rng.permutation(np.repeat(np.arange(subjects), each))
    own = rng.normal(size=(subjects, 6))
    inputs = {f"x{i}": (own[who, i] + rng.normal(0, noise, len(who))).round(2) for i in range(6)}
    return who, inputs | {"y": rng.integers(2, size=subjects)[who]}


def noise(rng, rows, columns=3):
    return {f"x{index}": rng.normal(size=rows).round(3) for index in range(columns)}
