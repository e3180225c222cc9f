"""Loading, and perhaps compiling, the code of a kind of model, so that no run's seconds include that."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from nldacli.data.dataset import Column, Dataset
from nldacli.errors import TrainingError
from nldacli.models.kinds import KINDS, kind_of
from nldacli.models.options import ModelOptions
from nldacli.models.predictor import fit_predictor

_ROWS = 40


def prepare(models: Sequence[ModelOptions]) -> None:
    """Compile what the kinds can compile on several cores. It should precede any work that would take those cores."""
    for options in models:
        if (step := kind_of(options).prepare) is not None:
            step(options)


def warm_up(models: Sequence[ModelOptions]) -> None:
    prepare(models)
    for options in models:
        if options.miniature is not None:
            _fit_miniature(**({"kind": options.kind} | options.miniature))


@cache
def _fit_miniature(kind: str, **options: Any) -> None:
    x = np.linspace(-1, 1, _ROWS)[:, None]
    data = Dataset("", x, (Column("x"),), (np.sin(9 * x[:, 0]) > 0).astype(int), ("class",), ("a", "b"))
    checked = KINDS[kind].options.model_validate({"kind": kind} | options)
    with suppress(TrainingError):
        fit_predictor(checked, data, np.arange(_ROWS), 0)
