"""What a saved model remembers of its past: enough to see a drift and tell its descent, but nothing of any one row."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nldacli.data.cases.likeness import spread_over
from nldacli.data.cases.overlap import lasting_hashes
from nldacli.data.cases.structure import Cases
from nldacli.data.dataset import Column, Dataset
from nldacli.models.decisions import Decision

BINS = 10  # of known values; one more is for the gaps
ROWS_SUMMARISED = 20_000
_TOLERANCE = 1e-7  # a file that was saved again may differ in the last digits, which must not carry a tie over a cut
_MOST_CORRELATION = 0.9  # between neighbouring blocks of a series


@dataclass(frozen=True)
class Fingerprint:
    """Tells a whole table again, and no part of it."""

    count: int
    checksum: int  # of all rows, in any order

    def is_of(self, hashes: np.ndarray) -> bool:
        """Whether these are the hashes of all its rows, and of no others."""
        return len(hashes) == self.count and int(hashes.sum()) == self.checksum


@dataclass(frozen=True)
class TrainingRows(Fingerprint):
    """The arrays describe a sample of the rows. A file of format 2 has only the first two."""

    cuts: np.ndarray  # (inputs, BINS − 1): the deciles of a number, or the commonest levels of a category
    bin_counts: np.ndarray  # (inputs, BINS + 1)
    outcome: Mapping[str, float] | None = None  # each class's share, or each quantity's median
    hashes: np.ndarray | None = None  # of single rows; only a file of format 2 has any
    design_effects: np.ndarray | None = None  # from `design_effects_of_bins`
    lone_rows: np.ndarray | None = None  # (inputs,) those of a level that one case has to itself
    has_even_bins: bool = False  # see `bins_of`

    @classmethod
    def of(cls, data: Dataset) -> Self:
        inputs = data.inputs[: data.test_start]
        rows = spread_over(len(inputs), ROWS_SUMMARISED)
        sample, cases = inputs[rows], data.cases.of_rows(rows)
        cuts = cuts_of(sample, data.columns)
        bins = bins_of(sample, data.columns, cuts, True)
        return cls(
            *(len(inputs), int(lasting_hashes(inputs).sum()), cuts, count_bins(bins)),
            outcome=data.target_summary(slice(data.test_start)),
            design_effects=design_effects_of_bins(bins, cases),
            lone_rows=_lone_rows(sample, data.columns, cases.units),
            has_even_bins=True,
        )


@dataclass(frozen=True)
class AnswerSummary:
    """One column of a model's answers, over rows that it had not seen."""

    name: str
    label: int | None  # the class that it is about, if any
    mean: float
    sd: float
    cases: float  # the number of independent rows that would say as much
    rows: int
    deciles: np.ndarray | None  # None where the mean is the share of the rows that were given a class
    slack: float = 0.0  # how far the saved model's mean lies from that of the folds' models, on the same rows


@dataclass(frozen=True)
class Update(Fingerprint):
    """One `nlda update`, and the table that it read."""

    table: str
    new_rows: int  # of cases that the model had not seen
    parent: str  # the name of the file that was updated
    parent_sha256: str
    changes: Mapping[str, Any]  # `recalibrate`, and the keys that were set
    account: tuple[str, ...]  # what was done, in sentences
    # With these it can be taken back, so that a second update on the same rows is judged as one with the first.
    steps_before: int
    decision_before: Decision | None
    shares_before: np.ndarray | None


def descent(updates: tuple[Update, ...]) -> list[dict[str, Any]]:
    """The updates as plain data, for an export or a results folder."""
    names = ("parent", "parent_sha256", "table", "new_rows", "changes", "account")
    return [{name: getattr(update, name) for name in names} for update in updates]


def cuts_of(inputs: np.ndarray, columns: tuple[Column, ...]) -> np.ndarray:
    ordered, known = np.sort(inputs, axis=0), np.count_nonzero(~np.isnan(inputs), axis=0)
    places = np.arange(1, BINS)[:, None] * np.maximum(known - 1, 0) // BINS
    cuts = np.take_along_axis(ordered, places, axis=0).T.copy()
    for index, column in enumerate(columns):
        if column.categories is not None:
            counts = np.bincount(ordered[: known[index], index].astype(int).clip(0), minlength=BINS - 1)
            cuts[index] = np.argsort(-counts, kind="stable")[: BINS - 1]
    return cuts


def bins_of(inputs: np.ndarray, columns: tuple[Column, ...], cuts: np.ndarray, are_even: bool) -> np.ndarray:
    """The bin of each cell. A number's is the count of the cuts below it.

    In even bins, a value that several deciles share is also parted from lower values. And levels are dealt out in
    turn: bins for the commonest, as in format 2, hold levels that were lucky in training, and so seem to shrink.
    """
    is_category = np.array([column.categories is not None for column in columns])
    is_tied = np.zeros(cuts.shape, bool)
    is_tied[:, :-1] = are_even & (cuts[:, :-1] == cuts[:, 1:])
    bins, levels = np.zeros(inputs.shape, np.int8), inputs[:, is_category]
    named = np.full(levels.shape, BINS - 1, np.int8)
    for place, (cut, tie) in enumerate(zip(cuts.T, is_tied.T, strict=True)):
        margin = _TOLERANCE * abs(cut)
        bins += inputs > np.where(tie, np.nextafter(cut - margin, -np.inf), cut + margin)
        named[levels == cut[is_category]] = place
    bins[:, is_category] = np.nan_to_num(levels) % BINS if are_even else named
    bins[np.isnan(inputs)] = BINS
    return bins


def count_bins(bins: np.ndarray) -> np.ndarray:
    """(inputs, BINS + 1)."""
    inputs = bins.shape[1]
    cells = bins + (BINS + 1) * np.arange(inputs)
    return np.bincount(cells.ravel(), minlength=(BINS + 1) * inputs).reshape(inputs, -1)


def design_effects_of_bins(bins: np.ndarray, cases: Cases) -> np.ndarray:
    """(3, inputs), since a case's rows may be alike in their level, in being extreme, and in their gaps."""
    aspects = bins, (bins == 0) | (bins == BINS - 1), bins == BINS
    return np.array([design_effects(aspect, cases) for aspect in aspects])


def design_effects(values: np.ndarray, cases: Cases) -> np.ndarray:
    """For each column, how many rows say as much of its mean as one independent row does (Kish), on the high side."""
    if cases.units is None:
        return np.ones(values.shape[1])
    sizes = np.bincount(cases.units)
    sizes = sizes[sizes > 0].astype(float)
    of_copies = sizes @ sizes / sizes.sum()
    degrees = sizes.sum() / of_copies - 1
    if degrees < 1:
        return np.full(values.shape[1], of_copies)
    centred = (values - values.mean(axis=0))[np.argsort(cases.units, kind="stable")]
    sums = np.add.reduceat(centred, (np.cumsum(sizes) - sizes).astype(int))
    between = (sums**2).sum(axis=0) + 1e-300
    # Few cases can agree by luck, and a test that trusted that would raise false alarms.
    doubt = 1 + 2 * np.sqrt(2 / degrees) + 6 / degrees
    effects = np.clip(doubt * between / ((centred**2).sum(axis=0) + 1e-150), 1, of_copies)
    if cases.blocks is None:
        return effects
    correlations = np.clip((sums[1:] * sums[:-1]).sum(axis=0) / between + 2 / len(sums), 0, _MOST_CORRELATION)
    return effects * (1 + correlations) / (1 - correlations)


def _lone_rows(inputs: np.ndarray, columns: tuple[Column, ...], units: np.ndarray | None) -> np.ndarray:
    """Their share is that of new rows which are expected to bring a new level (Good and Turing)."""
    units, counts = np.arange(len(inputs)) if units is None else units, np.zeros(len(columns), int)
    for index, column in enumerate(columns):
        if column.categories is not None:
            is_known = ~np.isnan(inputs[:, index])
            levels, owners = inputs[is_known, index].astype(int), units[is_known]
            one_owner = np.zeros(levels.max(initial=0) + 1, int)
            one_owner[levels] = owners
            counts[index] = np.count_nonzero(np.bincount(levels, owners != one_owner[levels])[levels] == 0)
    return counts
