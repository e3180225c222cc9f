"""Apache Arrow's arrays as cells, and its fast conversion of plain lines of text."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from nldacli.data.notation import Notation, cell_text
from nldacli.data.readers.layout import positions
from nldacli.data.readers.table import Block, Cells

_COMMON_GAPS = ["", "?", "NA", "N/A", "NaN", "nan", "NULL", "null"]
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def split_plain_lines(
    lines: list[str], first_line: int, delimiter: str, quote: str, width: int, notation: Notation, numeric: set[int]
) -> Block | None:
    """Cut lines at every delimiter and convert their numbers. None for text that needs a parser.

    This is a shortcut for large files, where making a Python string of each number takes several times as long
    (benchmarks/reading.py). Arrow's quoting is off, so it cannot disagree with the csv module: a quote that does more
    than enclose a cell, a ragged or blank row, and a number that is not plainly written all give None.
    """
    text = "\n".join(" ".join(line.split()) for line in lines) if delimiter == " " else "".join(lines)
    data, names = text.encode(), positions(width)
    types = {name: pa.float64() if index in numeric else pa.string() for index, name in enumerate(names)}
    try:
        parsed = pa.csv.read_csv(
            pa.py_buffer(data),
            pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pa.csv.ParseOptions(delimiter=delimiter, quote_char=False),
            pa.csv.ConvertOptions(
                column_types=types, null_values=[*_COMMON_GAPS, *notation.missing], decimal_point=notation.decimal
            ),
        )
    except pa.ArrowInvalid:
        return None
    if parsed.num_rows != len(lines):
        return None
    columns = [arrow_cells(column.combine_chunks()) for column in parsed.columns]
    empty = np.ones(parsed.num_rows, bool)
    has_quotes, enclosed = quote in text, re.compile(f" *{quote}[^{quote}]*{quote}")
    for cells in columns:
        if has_quotes and isinstance(cells, list) and quote in "".join(cells):
            if not all(enclosed.fullmatch(cell) for cell in set(cells) if quote in cell):
                return None
            cells[:] = [cell.replace(quote, "") for cell in cells]
        if empty.any():
            empty &= np.isnan(cells) if isinstance(cells, np.ndarray) else [not cell.strip() for cell in cells]
    return None if empty.any() else Block(range(first_line, first_line + len(lines)), columns)


def arrow_cells(column: Any) -> Cells:
    """The values that a CSV file of the same table would hold."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return arrow_cells(column.dictionary_decode())
    if pa.types.is_duration(kind):
        return _numbers(column.cast(pa.int64()).cast(pa.float64(), safe=False)) / _PER_SECOND[kind.unit]
    if pa.types.is_float32(kind):  # through text, so that 0.1 does not become 0.10000000149
        return _numbers(column.cast(pa.string()).cast(pa.float64()))
    if pa.types.is_floating(kind) or pa.types.is_integer(kind):
        numbers = _numbers(column if kind == pa.float64() else column.cast(pa.float64(), safe=False))
        # Long identifiers would run together as floats.
        if pa.types.is_floating(kind) or not (np.abs(numbers) > 2**53).any():
            return numbers
    values = column.to_pylist()
    return values if kind == pa.string() and not column.null_count else list(map(cell_text, values))


def _numbers(column: Any) -> np.ndarray:
    """Read from the array's buffers, because `to_numpy` imports pandas, which costs 0.6 s and 60 MB."""
    validity, data = column.buffers()
    end = column.offset + len(column)
    values = np.frombuffer(data, np.float64, end)
    if column.null_count:
        values = np.where(
            np.unpackbits(np.frombuffer(validity, np.uint8), count=end, bitorder="little"), values, np.nan
        )
    return values[column.offset :]
