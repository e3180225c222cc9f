"""Data frames as tables."""

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from nldacli.data.notation import cell_text
from nldacli.data.readers.table import Block, Cells, Table
from nldacli.errors import InputError, quoted

if TYPE_CHECKING:
    import pandas as pd


def read_frame(label: str, frame: "pd.DataFrame") -> Table:
    """Columns of the type `category` are categories. Text is judged by its cells, as in a file."""
    names = tuple(map(str, frame.columns))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{label}: more than one column is called {quoted(repeated)}. Rename them.")
    block = Block(range(1, len(frame) + 1), [_cells(series) for _, series in frame.items()])
    declared = frozenset(name for name, dtype in zip(names, frame.dtypes, strict=True) if dtype.name == "category")
    return Table(label, "data frame", names, block, categorical=declared)


def _cells(series: "pd.Series") -> Cells:
    kind = series.dtype.kind
    if kind == "m":
        return series.dt.total_seconds().to_numpy(dtype=np.float64, na_value=np.nan)
    # True and False are a category in a file. Without gaps, 1 and 0 give the same model and also suit an array.
    if kind in "fiu" or (kind == "b" and not series.hasnans):
        numbers = series.to_numpy(dtype=np.float64, na_value=np.nan)
        if kind == "f" or not (np.abs(numbers) > 2**53).any():  # long identifiers would run together as floats
            return numbers
    try:
        codes, values = series.factorize()
    except TypeError:
        raise InputError(f"Column '{series.name}' holds lists or the like. Give one value in each cell.") from None
    return np.array([*map(cell_text, values), ""], dtype=object)[codes].tolist()
