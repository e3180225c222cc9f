"""What the discriminant axes are made of: the coefficients of the inputs, and their correlations with each axis."""

from collections.abc import Iterator, Sequence

import numpy as np

from nldacli.data.dataset import Column, Row
from nldacli.data.notation import GAP
from nldacli.evidence.canonical import ClassPoints
from nldacli.models.linear.discriminant import RANK_TOLERANCE

_MOST_LEVELS = 50
_MOST_TERMS_FITTED = 500
_MOST_CELLS_LISTED = 20_000  # of terms by axes, beyond the first two axes


def loading_rows(inputs: np.ndarray, columns: Sequence[Column], axes: ClassPoints) -> Iterator[Row]:
    """A row for each axis and term, which is a number, a level of a category, or a gap.

    `loading` is their correlation over all rows, and `structure` that within the classes, if there are any.
    The coefficients are those of the straight line that follows the axis best, so for a linear model they are its own.
    `linear_share` is the share of the axis's variance that this line has.
    """
    names, values, is_fitted = zip(*_terms(inputs, columns), strict=True)
    terms = axes.on(np.column_stack(values))
    axes = axes.on(axes.values[:, : max(2, _MOST_CELLS_LISTED // len(names))])
    centred_terms, centred_axes = terms.values - terms.mean, axes.values - axes.mean
    figures = {"loading": _correlations(centred_terms, centred_axes, axes.shares)}
    figures["loading"][np.ptp(terms.values, axis=0) == 0] = np.nan
    if axes.classes > 1:
        within = _correlations(terms.residuals, axes.residuals, axes.shares)
        figures["structure"] = np.where(np.isnan(terms.within_sd[:, None] * axes.within_sd), np.nan, within)
        figures["structure"][np.isnan(figures["loading"])] = np.nan
    fitted = np.flatnonzero(np.array(is_fitted) & (np.ptp(terms.values, axis=0) > 0))
    if axes.classes > 1 and 0 < len(fitted) <= min(_MOST_TERMS_FITTED, len(inputs) - axes.classes - 1):
        slopes, shares = _best_lines(centred_terms[:, fitted], centred_axes, axes.shares)
        raw = np.full(figures["loading"].shape, np.nan)
        raw[fitted] = slopes / axes.within_sd
        figures |= {"raw": raw, "standardised": raw * terms.within_sd[:, None]}
        figures["linear_share"] = np.broadcast_to(shares, raw.shape)
    for axis in range(axes.values.shape[1]):
        cells = zip(*(table[:, axis].tolist() for table in figures.values()), strict=True)
        for (name, level), own in zip(names, cells, strict=True):
            yield {"input": name, "level": level, "axis": f"y{axis + 1}"} | dict(zip(figures, own, strict=True))


def _terms(inputs: np.ndarray, columns: Sequence[Column]) -> Iterator[tuple[tuple[str, str], np.ndarray, bool]]:
    """Each term's input and level, its values, and whether it has a coefficient.

    A category's first level has none, and of two levels it is left out, since it would only mirror the other.
    """
    for column, values in zip(columns, inputs.T, strict=True):
        is_gap = np.isnan(values)
        has_gaps = is_gap.any()
        if column.categories is None:
            filled = np.where(is_gap, values[~is_gap].sum() / max((~is_gap).sum(), 1), values) if has_gaps else values
            yield (column.name, ""), filled, True
        else:
            levels, sizes = np.unique(values[~is_gap].astype(int), return_counts=True)
            for level in np.sort(levels[np.argsort(-sizes, kind="stable")[:_MOST_LEVELS]]):
                is_reference = level == levels[0] and len(levels) <= _MOST_LEVELS
                if not (is_reference and len(levels) == 2):
                    yield (column.name, column.categories[level]), (values == level).astype(float), not is_reference
        if has_gaps:
            yield (column.name, GAP), is_gap.astype(float), True


def _correlations(terms: np.ndarray, axes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Of centred columns. NaN for a constant one."""
    scales = np.sqrt(np.outer(shares @ terms**2, shares @ axes**2))
    return terms.T @ (axes * shares[:, None]) / np.where(scales > 0, scales, np.nan)


def _best_lines(terms: np.ndarray, axes: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slopes, and each axis's R². Terms that repeat each other share their slope."""
    scales = np.sqrt(shares @ terms**2)
    scaled = terms / scales
    weighted = (scaled * shares[:, None]).T
    covariances = weighted @ axes
    slopes = np.linalg.pinv(weighted @ scaled, RANK_TOLERANCE, hermitian=True) @ covariances
    return slopes / scales[:, None], (slopes * covariances).sum(axis=0) / (shares @ axes**2).clip(1e-300)
