"""Frequency tables, in which a row stands for several cases."""

from dataclasses import replace

import numpy as np

from nldacli.data.columns.fields import Fields
from nldacli.data.columns.summaries import summary_notices, summary_rows
from nldacli.data.dataset import Dataset
from nldacli.data.limits import MAX_CELLS, MAX_ROWS
from nldacli.data.readers.table import counted
from nldacli.errors import InputError

_FEW_ROWS = 12  # in so few, even a dose that is listed once has a value of its own in every row


def expanded(fields: Fields, name: str | None) -> Fields:
    """Each row as often as the column `name` says. Everything after this sees only the expanded table."""
    if name is None:
        return fields
    label, counts, totals = fields.table.label, fields.numbers(name).copy(), summary_rows(fields)
    counts[totals] = 0
    is_count = (counts >= 0) & (counts % 1 == 0)
    if not is_count.all():
        raise InputError(
            f"{fields.place(int(np.argmin(is_count)), name)}: a count (data.count) must be a whole number, 0 or more. "
            "Correct it or, if the column holds weights, name it in data.weight."
        )
    cases = int(counts.sum())
    if not cases:
        raise InputError(f"{label}: every count in '{name}' (data.count) is 0.")
    if cases > MAX_ROWS or cases * len(fields.gathered) > MAX_CELLS:
        raise InputError(
            f"{label}: the counts in '{name}' (data.count) add up to {cases} rows; the limit is {MAX_ROWS} rows or "
            f"{MAX_CELLS} cells. Count a sample of the cases."
        )
    notice = f"By '{name}', the {counted(len(counts) - len(totals), 'row')} of {label} stand for {cases} rows."
    table = replace(fields.table, notices=(*fields.table.notices, *summary_notices(fields, totals), notice))
    return replace(fields, table=table).of_rows(np.repeat(np.arange(len(counts)), counts.astype(np.int64)))


def refuse_counts_as_weights(data: Dataset, name: str, label: str) -> None:
    """Held out whole, a row of a frequency table takes all its cases along, and the rest predict the opposite."""
    if data.weights is None:
        return
    weights, inputs = data.weights[: data.test_start], data.inputs[: data.test_start]
    if (weights % 1).any() or weights.max() == 1:
        return
    # Measurements differ in every row of any table, so only inputs of few values make distinct rows a sign.
    if len(inputs) > _FEW_ROWS and any(len(np.unique(values)) > 0.6 * len(inputs) for values in inputs.T):
        return
    rows = np.nan_to_num(np.column_stack([inputs, data.target[: data.test_start]]), nan=np.inf)
    if len(np.unique(rows, axis=0)) == len(rows):
        raise InputError(
            f"{label}: the weights in '{name}' are whole numbers and no two rows are alike, as in a table of counts. "
            f"If a row stands for that many cases, set data.count={name} in place of data.weight. If each row is one "
            "case, set data.sampling_weights=true."
        )
