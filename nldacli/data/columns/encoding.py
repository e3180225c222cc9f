"""From a table's columns to the numbers that a model sees, with everything learnt from training rows alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from nldacli.data.dataset import Column

Scaling = Literal["auto", "standard", "none"]

MOST_FLAGGED_LEVELS = 1000

_KNOTS = 65
_SKEWED = 2.0  # third standardised moment
_HEAVY_TAILED = 10.0  # fourth
_ROWS_AT_ONCE = 16384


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


ColumnEncoding = NumberEncoding | CategoryEncoding | ScoreEncoding


def encoding_of_format_1(
    fill: np.ndarray, centre: np.ndarray, scale: np.ndarray, levels: np.ndarray | None, knots: np.ndarray | None
) -> ColumnEncoding:
    """Models of format 1 have one record for both types of column."""
    if levels is None:
        return NumberEncoding(float(fill[0]), centre, scale, knots)
    return CategoryEncoding(levels, centre, scale)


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
    ) -> Self:
        """`standard` gives every number unit variance. `none` only centres.

        `auto` also evens out skewed columns, and does not inflate a rare flag, whose few rows would then outweigh
        the penalty. `given` are the encodings of columns that need none from here.
        """
        codes = dict(given or {})
        for index, column in enumerate(columns):
            if index not in codes:
                codes[index] = (_numeric if column.categories is None else _categorical)(inputs[rows, index], scaling)
        return cls(tuple(codes[index] for index in range(len(columns))))

    @property
    def spans(self) -> list[range]:
        """Where each column's numbers lie."""
        ends = np.cumsum([code.width for code in self.codes]).tolist()
        return [range(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    def encode(self, inputs: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        spans, count = self.spans, len(inputs if rows is None else rows)
        encoded = np.empty((count, spans[-1].stop))
        for start in range(0, count, _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            block = inputs[part if rows is None else rows[part]]
            for values, code, span in zip(block.T, self.codes, spans, strict=True):
                encoded[part, span.start : span.stop] = code.encode(values)
        return encoded


def _numeric(values: np.ndarray, scaling: Scaling) -> NumberEncoding:
    known = values[~np.isnan(values)]
    has_gaps = 0 < len(known) < len(values)
    fill = float(np.median(known)) if len(known) else 0.0
    is_flag = bool(len(known)) and bool(((known == known.min()) | (known == known.max())).all())
    knots = _evening_knots(known) if scaling == "auto" and len(known) and not is_flag else None
    raw = NumberEncoding(fill, np.zeros(2 if has_gaps else 1), np.ones(1), knots).encode(values)
    first = raw[0]  # summing about a value of the column keeps the digits of one near 1e12
    centre, spread, extent = first + (raw - first).mean(axis=0), (raw - first).std(axis=0), np.ptp(raw, axis=0)
    if scaling == "auto":
        spread = np.where([is_flag, True][: len(spread)], extent, spread)
    # A range of a few last bits is rounding, not information.
    varies = (extent > 4 * np.spacing(np.abs(centre))) & (spread > 0)
    return NumberEncoding(fill, centre, np.where(varies, 1.0 if scaling == "none" else spread, np.inf), knots=knots)


def _categorical(values: np.ndarray, scaling: Scaling) -> CategoryEncoding:
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(levels) < 2:
        return CategoryEncoding(np.zeros(1), np.zeros(1), np.full(1, np.inf))
    shares = (counts / counts.sum())[1 if len(levels) == 2 else 0 :]
    scale = np.sqrt(shares * (1 - shares)) if scaling == "standard" else np.ones(len(shares))
    return CategoryEncoding(levels, shares, scale)


def _evening_knots(values: np.ndarray) -> np.ndarray | None:
    """A map from a skewed or heavy-tailed column to the normal scores of its ranks; None for any other column."""
    offsets = values - values[0]
    if not (spread := offsets.std()) > 0:
        return None
    scores = (offsets - offsets.mean()) / spread
    squares = scores * scores
    if abs(np.mean(squares * scores)) < _SKEWED and np.mean(squares * squares) < _HEAVY_TAILED:
        return None
    from scipy.special import ndtr, ndtri

    ordered = np.sort(values)
    reach = -ndtri(0.5 / len(values))
    points = np.unique(ordered[(ndtr(np.linspace(-reach, reach, _KNOTS)) * len(values)).astype(int)])
    middle_ranks = np.searchsorted(ordered, points, "left") + np.searchsorted(ordered, points, "right")
    return np.array([points, ndtri(middle_ranks / (2 * len(values)))])
