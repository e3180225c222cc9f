"""What a saved model remembers of its training rows: enough to see a drift, but nothing of any one row."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from nldacli.data.cases.overlap import lasting_hashes
from nldacli.data.dataset import Column, Dataset

_ROWS_SUMMARISED = 20_000
_CUTS = 9  # the deciles of a number, or the commonest values of a category
_LEAST_SHIFT = 0.1  # of the rows; a smaller shift is not worth a warning, however certain it is
_CHANCE_OF_FALSE_ALARM = 0.01


class Shift(NamedTuple):
    """How one input differs between the training rows and new ones."""

    moved_share: float  # the share of the rows that would have to change bins to undo the difference
    p_value: float
    has_moved: bool  # by more than chance, and by enough to matter
    training: float  # the median of a number, or the commonest level of a category
    new: float
    training_missing: float  # the share of gaps
    new_missing: float


@dataclass(frozen=True)
class TrainingRows:
    count: int
    checksum: int  # of all rows, in any order
    cuts: np.ndarray  # (inputs, _CUTS) which divide each input into bins
    bin_counts: np.ndarray  # (inputs, _CUTS + 2), of a sample of the rows; the last bin is for missing values
    outcome: Mapping[str, float] | None = None  # each class's share, or each quantity's median
    hashes: np.ndarray | None = None  # of single rows; only a file of format 2 has any

    @classmethod
    def of(cls, data: Dataset) -> Self:
        inputs = data.inputs[: data.test_start]
        sample = _sample(inputs)
        cuts = _cuts(sample, data.columns)
        outcome = data.target_summary(slice(data.test_start))
        return cls(
            len(inputs), int(lasting_hashes(inputs).sum()), cuts, _bin_counts(sample, data.columns, cuts), outcome
        )

    def is_of(self, hashes: np.ndarray) -> bool:
        """Whether these are the hashes of all the training rows, and of no others."""
        return len(hashes) == self.count and int(hashes.sum()) == self.checksum

    def shifts(self, inputs: np.ndarray, columns: tuple[Column, ...], rows_per_unit: float = 1) -> list[Shift]:
        """A chi-squared test of each input's bins, with Bonferroni's correction for the number of inputs.

        Where rows come in groups, `rows_per_unit` makes a group count as one row.
        """
        from scipy.special import chdtrc

        sample = _sample(inputs)
        old, new = self.bin_counts / rows_per_unit, _bin_counts(sample, columns, self.cuts) / rows_per_unit
        old_rows, new_rows = old[0].sum(), new[0].sum()
        gaps, pooled = new / new_rows - old / old_rows, (old + new) / (old_rows + new_rows)
        # Yates's correction keeps a bin of one or two rows from deciding.
        noise = 1 / old_rows + 1 / new_rows
        statistics = ((abs(gaps) - noise / 2).clip(0) ** 2 / np.where(pooled > 0, pooled, 1)).sum(axis=1) / noise
        p_values = chdtrc(np.maximum(np.count_nonzero(pooled, axis=1) - 1, 1), statistics)
        shares = abs(gaps).sum(axis=1) / 2
        has_moved = (shares >= _LEAST_SHIFT) & (p_values * len(columns) < _CHANCE_OF_FALSE_ALARM)
        middle = np.arange(len(columns)), [_CUTS // 2 if column.categories is None else 0 for column in columns]
        typical = self.cuts[middle], np.where(new[:, -1] < new_rows, _cuts(sample, columns)[middle], np.nan)
        fields = shares, p_values, has_moved, *typical, old[:, -1] / old_rows, new[:, -1] / new_rows
        return [Shift(*values) for values in zip(*(field.tolist() for field in fields), strict=True)]


def _sample(inputs: np.ndarray) -> np.ndarray:
    if len(inputs) <= _ROWS_SUMMARISED:
        return inputs
    return inputs[np.sort(np.random.default_rng(0).choice(len(inputs), _ROWS_SUMMARISED, replace=False))]


def _cuts(inputs: np.ndarray, columns: tuple[Column, ...]) -> np.ndarray:
    ordered, known = np.sort(inputs, axis=0), np.count_nonzero(~np.isnan(inputs), axis=0)
    places = np.arange(1, _CUTS + 1)[:, None] * np.maximum(known - 1, 0) // (_CUTS + 1)
    cuts = np.take_along_axis(ordered, places, axis=0).T.copy()
    for index, column in enumerate(columns):
        if column.categories is not None:
            counts = np.bincount(ordered[: known[index], index].astype(int).clip(0), minlength=_CUTS)
            cuts[index] = np.argsort(-counts, kind="stable")[:_CUTS]
    return cuts


def _bin_counts(inputs: np.ndarray, columns: tuple[Column, ...], cuts: np.ndarray) -> np.ndarray:
    is_category = np.array([column.categories is not None for column in columns])
    above, named = np.zeros(inputs.shape, np.int8), np.full(inputs.shape, _CUTS, np.int8)
    # A file that was saved again may differ in the last digits, and that must not carry a tied value over a cut.
    for place, cut in enumerate(cuts.T):
        above += inputs > cut + 1e-7 * abs(cut)
        named[inputs == cut] = place
    bins = np.where(np.isnan(inputs), _CUTS + 1, np.where(is_category, named, above))
    cells = bins + (_CUTS + 2) * np.arange(len(columns))
    return np.bincount(cells.ravel(), minlength=(_CUTS + 2) * len(columns)).reshape(len(columns), -1)
