"""Tags: the columns that are no inputs, but may say whose a row is or when it was taken."""

import re
from collections.abc import Collection, Mapping

import numpy as np

from nldacli.data.columns.identifiers import IDENTIFIER_NAME, PERSON
from nldacli.data.columns.inference import plain_numbers
from nldacli.data.readers.table import Table

# By the column's name, a value for each row: numbers with NaN for a gap, or str objects with "" for one.
Tags = Mapping[str, np.ndarray]

TIME_NAME = re.compile(r"(?i:(.*[\W_])?(t|time(stamp)?|date(time)?|year|quarter|month|week|day|hour|period|step))")
_MOST_UNUSED = 20


def unused_tags(table: Table, used: Collection[str]) -> list[str]:
    """The tags among the columns that have no role. To drop a patient's id does not make the visits independent."""
    named, textual = [], []
    for name, cells in zip(table.names, table.first.columns, strict=True):
        if name in used:
            continue
        if any(pattern.fullmatch(name) for pattern in (IDENTIFIER_NAME, PERSON, TIME_NAME)):
            named.append(name)
        elif plain_numbers(cells[:20]) is None:
            textual.append(name)
    return [*named, *textual][:_MOST_UNUSED]
