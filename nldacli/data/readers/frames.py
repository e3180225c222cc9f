"""Data frames as tables."""

from typing import TYPE_CHECKING

import numpy as np

from nldacli.data.notation import cell_text
from nldacli.data.readers.table import Block, Cells, Table
from nldacli.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def read_frame(label: str, frame: "pd.DataFrame") -> Table:
    names = tuple(map(str, frame.columns))
    columns = [_cells(series) for _, series in frame.items()]
    text = frozenset(name for name, cells in zip(names, columns, strict=True) if isinstance(cells, list))
    return Table(label, "data frame", names, Block(range(1, len(frame) + 1), columns), categorical=text)


def _cells(series: "pd.Series") -> Cells:
    from pandas.api.types import infer_dtype

    kind = infer_dtype(series, skipna=True)
    if kind in ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"):
        return series.to_numpy(dtype=np.float64, na_value=np.nan)
    if kind not in ("string", "categorical"):
        raise InputError(f"Column '{series.name}' holds {kind} values. Convert it to numbers, strings or a category.")
    return [cell_text(value) for value in series.to_numpy(dtype=object, na_value="")]
