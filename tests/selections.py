"""Selections on arrays, as the tests of several folders need them."""

import numpy as np
from scipy.special import expit

from nldacli.data.cases.structure import Cases
from nldacli.data.dataset import Column, Dataset
from nldacli.models.kinds import KINDS
from nldacli.selection.checks import settle_options
from nldacli.selection.options import SelectionOptions
from nldacli.selection.problem import problem_of
from nldacli.selection.procedure import select

LOGISTIC = KINDS["logistic"].options(kind="logistic")
LINEAR = KINDS["elm"].options(kind="elm", neuron_types=["linear"])


def table_of(x, y, categories=(), groups=None, **more):
    """The inputs are named x0, x1, …; a target of floats is a quantity."""
    columns = tuple(
        Column(f"x{i}", tuple(map(str, range(int(np.nanmax(x[:, i])) + 1))) if i in categories else None)
        for i in range(x.shape[1])
    )
    more = {"cases": Cases(groups)} | more
    if y.dtype.kind == "f":
        return Dataset("t", x, columns, y.reshape(len(y), -1), ("y",), None, **more)
    return Dataset("t", x, columns, y.astype(int), ("y",), tuple(map(str, range(int(y.max()) + 1))), **more)


def selection_of(data, model=LOGISTIC, seed=0, **options):
    options = settle_options(SelectionOptions(**options), data, model)
    return select(problem_of(data, np.arange(len(data.inputs)), model, options, seed), options)


def first_p_values(selection):
    return np.array([verdict.p_value for verdict in selection.input_steps.steps[0].verdicts.values()])


def classes_from(logits, rng):
    return rng.random(len(logits)) < expit(logits)
