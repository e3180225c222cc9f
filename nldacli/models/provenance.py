"""What a saved model remembers of its training rows: enough to know them again and to see a drift, but no row."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from nldacli.data.dataset import Column

_MOST_HASHES = 2**14
_ROWS_SUMMARISED = 20_000
_CELLS_AT_ONCE = 2**17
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
    hashes: np.ndarray  # the smallest hashes of the rows' inputs, sorted: all of a small table, a sample of a large one
    repeated_share: float  # of the rows, those whose inputs another row has too
    checksum: int  # of all rows, in any order
    cuts: np.ndarray  # (inputs, _CUTS) which divide each input into bins
    bin_counts: np.ndarray  # (inputs, _CUTS + 2), of a sample of the rows; the last bin is for missing values

    @classmethod
    def of(cls, inputs: np.ndarray, columns: tuple[Column, ...]) -> Self:
        hashes = _row_hashes(inputs)
        distinct, copies = np.unique(hashes, return_counts=True)
        sample = _sample(inputs)
        cuts = _cuts(sample, columns)
        repeated_share = 1 - np.count_nonzero(copies == 1) / len(inputs)
        bin_counts = _bin_counts(sample, columns, cuts)
        return cls(len(inputs), distinct[:_MOST_HASHES], float(repeated_share), int(hashes.sum()), cuts, bin_counts)

    def seen_share(self, inputs: np.ndarray) -> float:
        """About what share of these rows the model was trained on. 0 unless more of them match than would by chance.

        Where inputs take few values, new rows equal training rows too, as often as training rows equal each other.
        """
        from scipy.special import bdtrc

        hashes = _row_hashes(inputs)
        if len(hashes) == self.count and int(hashes.sum()) == self.checksum:
            return 1.0
        if len(self.hashes) == _MOST_HASHES:
            hashes = hashes[hashes <= self.hashes[-1]]
        # Rows with equal inputs match or fail together, so each set of them is one trial.
        distinct, copies = np.unique(hashes, return_counts=True)
        is_known = np.isin(distinct, self.hashes)
        chance = min(self.repeated_share + 4 * np.sqrt(self.repeated_share / self.count) + 1 / self.count, 1)
        if not is_known.any() or bdtrc(is_known.sum() - 1, len(distinct), chance) > _CHANCE_OF_FALSE_ALARM:
            return 0.0
        return float(copies[is_known].sum() / copies.sum())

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


def _row_hashes(inputs: np.ndarray) -> np.ndarray:
    """Of the values in single precision, so that a table that a spreadsheet has saved again still matches.

    Model files hold these hashes: a change here makes them useless.
    """
    factors = _mixed(np.arange(1, inputs.shape[1] + 1, dtype=np.uint64)) | np.uint64(1)
    sums, step = np.empty(len(inputs), np.uint64), max(1, _CELLS_AT_ONCE // inputs.shape[1])
    with np.errstate(over="ignore"):
        for start in range(0, len(inputs), step):
            block = inputs[start : start + step].astype(np.float32, order="C")
            block += np.float32(0)  # −0 becomes 0
            block[np.isnan(block)] = np.nan
            sums[start : start + step] = block.view(np.uint32) @ factors
    return _mixed(sums).view(np.int64)


def _mixed(values: np.ndarray) -> np.ndarray:
    """The finaliser of SplitMix64."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))
