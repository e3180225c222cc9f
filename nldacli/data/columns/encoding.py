"""From a table's columns to the numbers that a model sees, with everything learnt from training rows alone."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from nldacli.data.dataset import Column

Scaling = Literal["auto", "standard", "none"]

MOST_FLAGGED_LEVELS = 1000

_KNOTS = 65
_SKEWED = 2.0  # third standardised moment
_HEAVY_TAILED = 10.0  # fourth
_ROWS_AT_ONCE = 4096
_CELLS_AT_ONCE = 2**18
_MOST_THREADS = 4  # each holds several copies of a column


@dataclass(frozen=True)
class NumberEncoding:
    """A numeric column becomes its value and, if the training rows had gaps, a flag for a gap.

    A gap gets the value `fill`. The value is mapped through `knots`, if there are any. Each of the one or two
    numbers then becomes (number − centre) / scale.
    """

    fill: float
    centre: np.ndarray
    scale: np.ndarray  # infinite for a constant, which then is 0 whatever comes later
    knots: np.ndarray | None = None  # (2, points) of a monotone map

    @property
    def width(self) -> int:
        return len(self.centre)

    def encode(self, values: np.ndarray) -> np.ndarray:
        missing = np.isnan(values)
        filled = np.where(missing, self.fill, values)
        if self.knots is not None:
            filled = np.interp(filled, *self.knots)
        numbers = np.column_stack([filled, missing]) if self.width == 2 else filled[:, None]
        return (numbers - self.centre) / self.scale


@dataclass(frozen=True)
class CategoryEncoding:
    """A category becomes (flag − share) / scale for each level, or 0 for all where it is missing or unknown.

    Of two levels, only the second has a flag.
    """

    levels: np.ndarray  # the positions in the column's categories that the training rows had
    shares: np.ndarray
    scale: np.ndarray

    @property
    def width(self) -> int:
        return len(self.shares)

    def encode(self, values: np.ndarray) -> np.ndarray:
        flags = values[:, None] == self.levels[-self.width :]
        return np.where(np.isin(values, self.levels)[:, None], (flags - self.shares) / self.scale, 0.0)


@dataclass(frozen=True)
class ScoreEncoding:
    """A category of many levels becomes its level's row of `scores`. The last row, of zeros, is for a gap."""

    scores: np.ndarray  # (the column's categories + 1, numbers)

    @property
    def width(self) -> int:
        return self.scores.shape[1]

    def encode(self, values: np.ndarray) -> np.ndarray:
        is_known = (values >= 0) & (values < len(self.scores))
        return self.scores[np.where(is_known, values, -1).astype(np.int64)]


@dataclass(frozen=True)
class PlainEncoding:
    """For a model that handles gaps and categories itself. A number stays as it is.

    A category becomes its position in `levels`, or NaN where it is missing or unknown.
    """

    levels: np.ndarray | None = None  # sorted, as the training rows had them

    @property
    def width(self) -> int:
        return 1

    def encode(self, values: np.ndarray) -> np.ndarray:
        if self.levels is None:
            return values[:, None]
        return np.where(np.isin(values, self.levels), self.levels.searchsorted(values), np.nan)[:, None]


@dataclass(frozen=True)
class ReferenceEncoding(ScoreEncoding):
    """A flag for each level but the first of `levels`, as a statistician codes a category. A gap is one more level.

    What the training rows did not have, level or gap, gets the shares of the flags.
    """

    levels: np.ndarray  # rows of `scores`

    @classmethod
    def of(cls, values: np.ndarray, categories: int, reference: int) -> Self:
        counts = np.bincount(np.nan_to_num(values, nan=categories).astype(np.int64), minlength=categories + 1)
        levels = np.flatnonzero(counts)
        levels = levels[np.argsort(levels != reference, kind="stable")]
        flags = np.eye(len(levels), max(len(levels) - 1, 1), -1)
        scores = np.tile(counts[levels] @ flags / len(values), (categories + 1, 1))
        scores[levels] = flags
        return cls(scores, levels)


ColumnEncoding = NumberEncoding | CategoryEncoding | ScoreEncoding | PlainEncoding


@dataclass(frozen=True)
class Encoder:
    codes: tuple[ColumnEncoding, ...]

    @classmethod
    def fit(
        cls,
        inputs: np.ndarray,
        columns: tuple[Column, ...],
        rows: np.ndarray,
        scaling: Scaling,
        given: Mapping[int, ColumnEncoding] | None = None,
        threads: int = 1,
    ) -> Self:
        """`standard` gives every number unit variance. `none` only centres.

        `auto` also evens out skewed columns, and does not inflate a rare flag, whose few rows would then outweigh
        the penalty. `given` are the encodings of columns that need none from here.
        """
        codes = dict(given or {})
        numeric = [index for index, column in enumerate(columns) if column.categories is None]
        step = max(1, _CELLS_AT_ONCE // len(rows))

        def fit_numbers(start: int) -> None:
            some = numeric[start : start + step]
            codes.update(
                zip(some, _numeric(np.array([inputs[:, index][rows] for index in some]), scaling), strict=True)
            )

        _share_out(fit_numbers, range(0, len(numeric), step), threads)
        for index in range(len(columns)):
            if index not in codes:
                codes[index] = _categorical(inputs[rows, index], scaling)
        return cls(tuple(codes[index] for index in range(len(columns))))

    @classmethod
    def plain(cls, inputs: np.ndarray, columns: tuple[Column, ...], rows: np.ndarray) -> Self:
        codes = [PlainEncoding()] * len(columns)
        for index, column in enumerate(columns):
            if column.categories is not None:
                values = inputs[rows, index]
                codes[index] = PlainEncoding(np.unique(values[~np.isnan(values)]))
        return cls(tuple(codes))

    @cached_property
    def spans(self) -> list[range]:
        """Where each column's numbers lie."""
        ends = np.cumsum([code.width for code in self.codes]).tolist()
        return [range(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    @cached_property
    def _plain(self) -> tuple[np.ndarray, np.ndarray, list[int]]:
        """For each number its column, and its fill, centre and scale if that is all. Then the columns with more."""
        settings, others = np.ones((3, self.spans[-1].stop)), []
        for index, (code, span) in enumerate(zip(self.codes, self.spans, strict=True)):
            if isinstance(code, NumberEncoding) and code.width == 1 and code.knots is None:
                settings[:, span.start] = code.fill, code.centre[0], code.scale[0]
            else:
                others.append(index)
        return np.repeat(np.arange(len(self.codes)), [len(span) for span in self.spans]), settings, others

    def encode(
        self, inputs: np.ndarray, rows: np.ndarray | None = None, threads: int = 1, dtype: str = "float64"
    ) -> np.ndarray:
        owners, (fills, centres, scales), others = self._plain
        encoded = np.empty((len(inputs if rows is None else rows), len(owners)), dtype)

        def encode_block(start: int) -> None:
            part = slice(start, start + _ROWS_AT_ONCE)
            block = inputs[part if rows is None else rows[part]]
            numbers = encoded[part] if dtype == "float64" else np.empty(encoded[part].shape)  # centred before rounding
            if len(others) < len(self.codes):
                # Where each column has one number, a plain copy is much quicker.
                numbers[:] = block if len(owners) == block.shape[1] else block[:, owners]
                np.copyto(numbers, fills, where=np.isnan(numbers))
                numbers -= centres
                numbers /= scales
            for index in others:
                span = self.spans[index]
                numbers[:, span.start : span.stop] = self.codes[index].encode(block[:, index])
            if dtype != "float64":
                encoded[part] = numbers

        _share_out(encode_block, range(0, len(encoded), _ROWS_AT_ONCE), threads)
        return encoded


def _share_out(work: Callable[[int], None], starts: range, threads: int) -> None:
    if min(threads, len(starts)) > 1:
        with ThreadPoolExecutor(min(threads, _MOST_THREADS)) as pool:
            list(pool.map(work, starts))
    else:
        for start in starts:
            work(start)


def _numeric(values: np.ndarray, scaling: Scaling) -> list[NumberEncoding]:
    """The encodings of (columns, rows), all at once because a table can have many thousands. Overwrites `values`."""
    missing, ordered, each = np.isnan(values), np.sort(values, axis=1), np.arange(len(values))
    counts = values.shape[1] - missing.sum(axis=1)
    ordered[counts == 0] = 0
    last = np.maximum(counts - 1, 0)
    fills = (ordered[each, last // 2] + ordered[each, (last + 1) // 2]) / 2
    is_flag = ((values == ordered[:, :1]) | (values == ordered[each, last, None]) | missing).all(axis=1)
    np.copyto(values, fills[:, None], where=missing)
    knots: list[np.ndarray | None] = [None] * len(values)
    if scaling == "auto":
        for index in np.flatnonzero(_is_uneven(values - fills[:, None], missing, counts) & ~is_flag):
            knots[index] = points = _evening_knots(ordered[index, : counts[index]])
            values[index] = np.interp(values[index], *points)
    first = values[:, 0].copy()  # summing about a value of the column keeps the digits of one near 1e12
    values -= first[:, None]
    centres, spreads, extents = first + values.mean(axis=1), values.std(axis=1), np.ptp(values, axis=1)
    gaps = 1 - counts / values.shape[1]
    gap_scales = np.sqrt(gaps * (1 - gaps)) if scaling == "standard" else np.ones(len(gaps))
    # A range of a few last bits is rounding, not information.
    varies = (extents > 4 * np.spacing(np.abs(centres))) & (spreads > 0)
    scales = {"standard": spreads, "auto": np.where(is_flag, extents, spreads), "none": 1.0}[scaling]
    centres, scales = np.column_stack([centres, gaps]), np.column_stack([np.where(varies, scales, np.inf), gap_scales])
    widths = np.where((gaps > 0) & (gaps < 1), 2, 1).tolist()
    return [
        NumberEncoding(float(fills[index]), centres[index, :width], scales[index, :width], knots[index])
        for index, width in enumerate(widths)
    ]


def _categorical(values: np.ndarray, scaling: Scaling) -> CategoryEncoding:
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(levels) < 2:
        return CategoryEncoding(np.zeros(1), np.zeros(1), np.full(1, np.inf))
    shares = (counts / counts.sum())[1 if len(levels) == 2 else 0 :]
    scale = np.sqrt(shares * (1 - shares)) if scaling == "standard" else np.ones(len(shares))
    return CategoryEncoding(levels, shares, scale)


def _is_uneven(offsets: np.ndarray, missing: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Whether each column's known values are skewed or heavy-tailed. `offsets` are 0 in the gaps."""
    counts = np.maximum(counts, 1)
    offsets -= (offsets.sum(axis=1) / counts)[:, None]
    offsets[missing] = 0
    spreads = np.sqrt(np.einsum("cr,cr->c", offsets, offsets) / counts)
    offsets /= np.where(spreads > 0, spreads, 1)[:, None]
    squares = offsets * offsets
    third, fourth = (np.einsum("cr,cr->c", squares, other) / counts for other in (offsets, squares))
    return (abs(third) >= _SKEWED) | (fourth >= _HEAVY_TAILED)


def _evening_knots(ordered: np.ndarray) -> np.ndarray:
    """A map from a column's sorted values to the normal scores of their ranks."""
    from scipy.special import ndtr, ndtri

    reach = -ndtri(0.5 / len(ordered))
    points = np.unique(ordered[(ndtr(np.linspace(-reach, reach, _KNOTS)) * len(ordered)).astype(int)])
    middle_ranks = np.searchsorted(ordered, points, "left") + np.searchsorted(ordered, points, "right")
    return np.array([points, ndtri(middle_ranks / (2 * len(ordered)))])
