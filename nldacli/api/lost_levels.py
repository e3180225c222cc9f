"""Levels such as None and NA, which pandas reads as gaps, and which the commands read as they are typed."""

import warnings
from typing import Any

import pandas as pd

from nldacli.data.readers.table import counted, quoted
from nldacli.errors import DataWarning, InputError
from nldacli.models.archive import SavedModel

# The default `na_values` of pandas.read_csv and read_excel, but for the empty cell.
_READ_AS_GAPS = frozenset(
    "#N/A|#N/A N/A|#NA|-1.#IND|-1.#QNAN|-NaN|-nan|1.#IND|1.#QNAN|<NA>|N/A|NA|NULL|NaN|None|n/a|nan|null".split("|")  # noqa: SIM905
)
_REMEDY = "Read the table with keep_default_na=False, and write a true gap as an empty string."


def restore_levels(X: Any, model: SavedModel) -> Any:
    """A pandas frame with the level in place of the NaN that pandas made of it. Anything else as it is."""
    if not isinstance(X, pd.DataFrame) or not X.columns.is_unique:
        return X
    for index, column in enumerate(model.columns):
        cells = (*(column.categories or column.answers), *dict(column.recoded))
        levels = sorted(_READ_AS_GAPS.intersection(cells))
        if not levels or column.source not in X:
            continue
        values = X[column.source]
        if not values.hasnans or values.isin(_READ_AS_GAPS).any():  # then pandas has kept the levels
            continue
        had_gaps = model.training is not None and model.training.bin_counts[index, -1] > 0
        if had_gaps and model.python is not None:  # it was fitted on a frame in which NaN was a gap
            continue
        found = f"'{column.source}' has NaN in {counted(int(values.isna().sum()), 'row')}"
        if had_gaps or len(levels) > 1:
            raise InputError(f"{found}, which may be a gap, or what pandas makes of {quoted(levels)}. {_REMEDY}")
        message = f"{found}, which is read as its level '{levels[0]}', since pandas makes NaN of that. {_REMEDY}"
        warnings.warn(message, DataWarning, stacklevel=4)
        X = X.assign(**{column.source: values.astype(object).where(values.notna(), levels[0])})
    return X
