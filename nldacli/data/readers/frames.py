"""pandas DataFrames as inputs, for the scikit-learn estimators."""

import numpy as np
import pandas as pd

from nldacli.data.columns.fields import Labels
from nldacli.data.dataset import Column
from nldacli.data.limits import MAX_CATEGORIES
from nldacli.errors import InputError


def from_frame(frame: pd.DataFrame, columns: tuple[Column, ...] | None = None) -> tuple[np.ndarray, tuple[Column, ...]]:
    """The frame as float64, text as category codes. Given `columns`, in the frame's order, a new category is NaN."""
    if columns is None:
        columns = tuple(_describe(str(name), series) for name, series in frame.items())
    elif len(columns) != frame.shape[1]:
        raise InputError(f"The frame has {frame.shape[1]} columns, but the model was fitted on {len(columns)}.")
    matrix = np.empty(frame.shape)
    for index, (column, (_, series)) in enumerate(zip(columns, frame.items(), strict=True)):
        if column.categories is None:
            matrix[:, index] = _numbers(column.name, series)
        else:
            codes = _labels(series).positions_in(column.categories)
            matrix[:, index] = np.where(codes < 0, np.nan, codes)
    return matrix, columns


def _describe(name: str, series: pd.Series) -> Column:
    kind = pd.api.types.infer_dtype(series, skipna=True)
    if kind in ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"):
        return Column(name)
    if kind not in ("string", "categorical"):
        raise InputError(f"Column '{name}' holds {kind} values. Convert it to numbers, strings or a category.")
    categories = _labels(series).select(np.arange(len(series))).names
    if len(categories) > MAX_CATEGORIES:
        raise InputError(f"Column '{name}' has {len(categories)} categories; the limit is {MAX_CATEGORIES}. Drop it.")
    return Column(name, categories or None)


def _labels(series: pd.Series) -> Labels:
    codes, values = pd.factorize(series)
    return Labels(tuple(str(value).strip() for value in values), codes)


def _numbers(name: str, series: pd.Series) -> np.ndarray:
    try:
        return series.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"Column '{name}' must hold numbers, as it did in training ({error}).") from None
