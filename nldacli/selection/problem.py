"""What a selection is about: some rows of a table, a model, and the parts that are kept or dropped whole."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nldacli.data.columns.encoding import Encoder
from nldacli.data.dataset import Dataset
from nldacli.data.splits import assign_folds
from nldacli.errors import TrainingError
from nldacli.models.interface import Fit, Sample
from nldacli.models.network.options import NldaOptions
from nldacli.models.options import ModelOptions
from nldacli.models.predictor import encoded_sample, fit_predictor
from nldacli.selection.options import SelectionOptions

NEAR_COPY = 0.85  # the share of their variance that two inputs have in common; for numbers, a correlation of 0.92

_MOST_ROWS = 5000  # in which near-copies are looked for
_INPUTS_AT_ONCE = 200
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


def problem_of(
    data: Dataset, rows: np.ndarray, model: ModelOptions, options: SelectionOptions, seed: int, threads: int = 1
) -> Problem:
    clusters: Any = options.clusters
    if not isinstance(clusters, dict):
        clusters = near_copies(data, rows) if clusters == "auto" else {}
    parts, names = _parts_of(data, clusters)
    keep = {index for index, column in enumerate(data.columns) if column.name in options.keep}
    forced = frozenset(part for part, columns in enumerate(parts) if keep.intersection(columns))
    return Problem(data, rows, model, parts, names, options.alpha, seed, threads, forced)


def near_copies(data: Dataset, rows: np.ndarray) -> dict[str, tuple[str, ...]]:
    """Each input, in the table's order, gathers its near-copies among the inputs that have no cluster yet.

    The target is not looked at. A cluster is named after its first input.
    """
    from nldacli.selection.scores.features import features_of

    rows, names = rows[:: 1 + len(rows) // _MOST_ROWS], [column.name for column in data.columns]
    features = features_of(data, rows, [(index,) for index in range(len(names))])
    # A number's flag for gaps is left out: two numbers that are missing together are not copies for that.
    bases = [
        _basis(own if column.categories else own[:, :1]) for own, column in zip(features, data.columns, strict=True)
    ]
    sizes = np.array([basis.shape[1] for basis in bases])
    stacked, starts = np.hstack(bases), np.cumsum(sizes) - sizes
    free, clusters = np.ones(len(names), bool), {}
    for first in range(0, len(names), _INPUTS_AT_ONCE):
        block = slice(first, first + _INPUTS_AT_ONCE)
        squares = (np.hstack(bases[block]).T @ stacked) ** 2
        # The sum of two inputs' squared canonical correlations.
        shared = np.add.reduceat(np.add.reduceat(squares, starts, axis=1), starts[block] - starts[first], axis=0)
        for index, is_copy in enumerate(shared >= NEAR_COPY * np.maximum.outer(sizes[block], sizes), first):
            members = np.flatnonzero(is_copy & free)
            if free[index] and len(members) > 1:
                clusters[f"{names[index]} +{len(members) - 1}"] = tuple(names[member] for member in members)
                free[members] = False
    return clusters


def _parts_of(
    data: Dataset, clusters: Mapping[str, Sequence[str]]
) -> tuple[tuple[tuple[int, ...], ...], tuple[str, ...]]:
    """The columns of each part, and its name, in the order of the table."""
    places = {column.name: index for index, column in enumerate(data.columns)}
    parts = [(tuple(sorted(places[member] for member in members)), name) for name, members in clusters.items()]
    clustered = {member for members in clusters.values() for member in members}
    parts += [((index,), name) for name, index in places.items() if name not in clustered]
    columns, names = zip(*sorted(parts), strict=True)
    return columns, names


def _basis(features: np.ndarray) -> np.ndarray:
    """Orthonormal columns with the same span; for a constant, one column of zeros."""
    if features.shape[1] == 0:
        return np.zeros((len(features), 1), np.float32)
    vectors, values, _ = np.linalg.svd(features, full_matrices=False)
    return vectors[:, values > 1e-6 * values[0]].astype(np.float32)
