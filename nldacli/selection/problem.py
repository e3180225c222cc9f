"""What a selection is about: some rows of a table, a model, and the parts that are kept or dropped whole."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nldacli.data.columns.encoding import Encoder
from nldacli.data.dataset import Dataset
from nldacli.data.splits import assign_folds
from nldacli.errors import TrainingError
from nldacli.models.interface import Fit, Sample
from nldacli.models.network.options import NldaOptions
from nldacli.models.options import ModelOptions
from nldacli.models.predictor import encoded_sample, fit_predictor

_FOLDS = 5
_FOLDS_STREAM = 3000


class TooFewCasesError(TrainingError):
    """The rows hold too few cases for any input to be tested."""


class TimedFit(NamedTuple):
    fit: Fit  # its model is a Predictor
    seconds: float


@dataclass(frozen=True)
class Problem:
    data: Dataset
    rows: np.ndarray  # the training rows; no other row is looked at
    model: ModelOptions
    parts: tuple[tuple[int, ...], ...]  # each is one column of the table, or a cluster of them
    names: tuple[str, ...]  # of the parts
    alpha: float
    seed: int
    threads: int = 1
    forced: frozenset[int] = frozenset()  # the parts that stay whatever their test says
    _fits: dict[tuple[int, ...], TimedFit] = field(default_factory=dict, repr=False)

    @cached_property
    def encoded(self) -> tuple[Encoder, Sample]:
        """For the tests that train a single network, or Fisher's discriminant, themselves."""
        model = self.network if isinstance(self.model, NldaOptions) else self.model
        return encoded_sample(self.data, self.rows, model.chosen_scaling, model.most_flagged_levels)

    @property
    def network(self) -> NldaOptions:
        """The model's network alone, without the other parts of the blend."""
        assert isinstance(self.model, NldaOptions)
        return self.model.model_copy(update={"parts": ["network"]})

    def cluster_name(self, part: int) -> str | None:
        return self.names[part] if len(self.parts[part]) > 1 else None

    def columns_of(self, parts: Iterable[int]) -> tuple[int, ...]:
        return tuple(sorted(column for part in parts for column in self.parts[part]))

    def on_columns(self, columns: Iterable[int]) -> Dataset:
        names = {self.data.columns[column].name for column in columns}
        return self.data if len(names) == len(self.data.columns) else self.data.keeping(names)

    def fit(self, columns: tuple[int, ...]) -> TimedFit:
        """The model on these columns. It is fitted once: the tests and the final comparison share it."""
        if columns not in self._fits:
            started = time.perf_counter()
            fit = fit_predictor(self.model, self.on_columns(columns), self.rows, self.seed, threads=self.threads)
            self._fits[columns] = TimedFit(fit, time.perf_counter() - started)
        return self._fits[columns]

    def folds(self) -> np.ndarray:
        """A fold for each training row, or −1 for a row that cannot be held out. Groups stay together."""
        data, rng = self.data, np.random.default_rng([self.seed, _FOLDS_STREAM])
        groups = None if data.cases.units is None else data.cases.units[self.rows]
        if not data.outcome.has_classes:
            return assign_folds(None, len(self.rows), _FOLDS, rng, groups)
        return Sample(self.rows, data.target[self.rows], data.outcome, None, groups).folds(_FOLDS, rng)
