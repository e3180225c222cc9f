"""Loading, and perhaps compiling, the code of a kind of model, so that no run's seconds include that."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from nldacli.data.dataset import Column, Dataset
from nldacli.errors import TrainingError
from nldacli.models.kinds import KINDS
from nldacli.models.options import ModelOptions
from nldacli.models.predictor import fit_predictor

_ROWS = 40


def warm_up(models: Iterable[ModelOptions]) -> None:
    for options in models:
        if options.miniature is not None:
            _fit_miniature(options.kind, **options.miniature)


@cache
def _fit_miniature(kind: str, **options: Any) -> None:
    x = np.linspace(-1, 1, _ROWS)[:, None]
    data = Dataset("", x, (Column("x"),), (np.sin(9 * x[:, 0]) > 0).astype(int), ("class",), ("a", "b"))
    checked = KINDS[kind].options.model_validate({"kind": kind} | options)
    if (prepare := KINDS[kind].prepare) is not None:
        prepare(checked)
    with suppress(TrainingError):
        fit_predictor(checked, data, np.arange(_ROWS), 0)
