"""Rows that stand for several cases: totals and averages, which are left out, and counts, which are expanded."""

import re
from dataclasses import replace

import numpy as np

from nldacli.data.columns.fields import Fields, Labels
from nldacli.data.dataset import Dataset
from nldacli.data.notation import SUMMARY_CAPTION, is_word
from nldacli.data.readers.table import MAX_CELLS, MAX_ROWS
from nldacli.errors import InputError, counted

_LAST_ROWS = 10
_FEWEST_ROWS = 3
_SUBTOTAL = re.compile(r"\b(sub-?)?totals?\b", re.IGNORECASE)
_FEW_ROWS = 12  # in so few, even a dose that is listed once has a value of its own in every row


def summary_rows(fields: Fields) -> np.ndarray:
    count = len(fields.lines)
    labels = [field for field in fields.gathered.values() if isinstance(field, Labels) and len(field.codes) == count]
    numeric = [name for name, field in fields.gathered.items() if not isinstance(field, Labels)]
    end = count
    while end > max(_FEWEST_ROWS, count - _LAST_ROWS) and _has_only_a_caption(end - 1, labels, fields):
        end -= 1
    last = np.arange(max(_LAST_ROWS, end - _LAST_ROWS), end)  # a total in any language, and whatever follows it
    end = min([end, *_that_are_sums(last, np.zeros_like(last), numeric, fields).tolist()])
    captioned = np.zeros(count, bool)
    for field in labels:
        if codes := [
            code for code, name in enumerate(field.names) if "otal" in name.lower() and _SUBTOTAL.search(name)
        ]:
            captioned |= np.isin(field.codes, codes)
    rows = np.flatnonzero(captioned[:end])
    starts = np.r_[0, rows + 1][:-1]
    return np.r_[_that_are_sums(rows, starts, numeric, fields), end:count]


def summary_notices(fields: Fields, rows: np.ndarray) -> list[str]:
    if not len(rows):
        return []
    places = f"{fields.table.row_word} {', '.join(map(str, fields.lines[rows[:10]].tolist()))}"
    return [f"Left out {counted(len(rows), 'row')} of {fields.table.label} with totals or averages: {places}."]


def _has_only_a_caption(row: int, labels: list[Labels], fields: Fields) -> bool:
    """The row's only words are captions that no other row has. A patient called Max has a class too."""
    words = [(field.names[field.codes[row]], field.codes) for field in labels if field.codes[row] >= 0]
    words += [(cells[row], cells) for cells in fields.texts.values()]
    words = [(text, column) for text, column in words if is_word(text)]
    return bool(words) and all(
        SUMMARY_CAPTION.fullmatch(text) and np.count_nonzero(column == column[row]) == 1 for text, column in words
    )


def _that_are_sums(rows: np.ndarray, starts: np.ndarray, numeric: list[str], fields: Fields) -> np.ndarray:
    """The rows in which every number is the sum of its column from `starts` up to that row."""
    is_sum, evidence = rows - starts >= 2, np.zeros(len(rows), int)
    for name in numeric:
        if not is_sum.any():
            break
        values = fields.numbers(name)
        with np.errstate(over="ignore", invalid="ignore"):
            running = np.r_[0, np.nancumsum(values)]
            is_sum &= ~(np.abs(running[rows] - running[starts] - values[rows]) > 1e-3 * np.abs(values[rows]))
        nonzero = np.r_[0, np.cumsum(np.abs(values) > 0)]
        evidence += np.where(np.abs(values[rows]) > 0, nonzero[rows] - nonzero[starts] - 1, 0)
    # Small whole numbers can add up by chance, unless a caption vouches for them or they have many terms.
    return rows[is_sum & (evidence >= np.where((starts == 0) & (rows >= _LAST_ROWS), 8, 1))]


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
