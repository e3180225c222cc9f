"""CSV in which a label stays text when a spreadsheet opens it. This is its one writer.

Arrow formats numbers several times as fast as the csv module, and keeps all their digits.
"""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nldacli.data.dataset import Row

_CELLS_AT_ONCE = 2**19
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')
# A lone sign or a signed number is no formula. A formula after apostrophes gets one more, so that reading can undo it.
_FORMULA = re.compile(r"'*(?:[=@\t\r]|[+-](?!(?:\d+\.?\d*(?:[eE][+-]?\d+)?)?\Z))")


class Texts:
    """Cells to choose from by position. They are made safe for a spreadsheet once, however often they are written."""

    def __init__(self, values: Iterable[object]) -> None:
        self.array = _arrow_strings(map(_as_cell, values))


class Coded(NamedTuple):
    texts: Texts
    positions: np.ndarray | int


# A number stands for a column of that number, and None for an empty one. NaN is an empty cell.
CsvColumn = np.ndarray | int | Coded | None


def write_table(path: Path, rows: Iterable[Row], columns: Sequence[str] = ()) -> None:
    """`columns` come first, and are there even if no row has them."""
    rows = list(rows)
    names = list(dict.fromkeys([*columns, *(name for row in rows for name in row)]))
    block = [Coded(Texts(row.get(name) for row in rows), np.arange(len(rows))) for name in names]
    write_columns(path, names, [block] if rows else [])


def write_columns(path: Path, header: Sequence[str], blocks: Iterable[Sequence[CsvColumn]]) -> None:
    with path.open("wb") as file:
        file.writelines(csv_parts(header, blocks))


def csv_parts(header: Sequence[str], blocks: Iterable[Sequence[CsvColumn]]) -> Iterator[bytes]:
    """Some whole lines at a time. Each block has the cells of every column for some rows."""
    yield f"{','.join(map(_as_cell, header))}\n".encode(errors="replace")
    for block in blocks:
        yield from csv_lines(block)


def csv_lines(block: Sequence[CsvColumn]) -> Iterator[bytes]:
    from pyarrow import compute

    # Arrow's own writer quotes every text or none, so the cells are joined here.
    comma, newline, nothing, quotes = _arrow_strings([",", "\n", "", '""'])
    arrays = (cells.positions if isinstance(cells, Coded) else cells for cells in block)
    count = next(len(array) for array in arrays if isinstance(array, np.ndarray))
    step = max(_CELLS_AT_ONCE // len(block), 256)
    for start in range(0, count, step):
        columns = [_formatted(cells, start, min(step, count - start)) for cells in block]
        lines = compute.binary_join_element_wise(*columns, comma, null_handling="replace")
        if len(block) == 1:  # readers skip a line that has nothing in it
            lines = compute.if_else(compute.equal(lines, nothing), quotes, lines)
        _, ends, text = compute.binary_join_element_wise(lines, nothing, newline).buffers()
        yield text[: np.frombuffer(ends, np.int64)[len(lines)]].to_pybytes()


def _as_cell(value: object) -> str:
    if isinstance(value, str):
        text = guarded(value)
    elif isinstance(value, bool):
        return "true" if value else "false"
    elif value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    else:
        text = str(value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _formatted(cells: CsvColumn, start: int, count: int) -> Any:
    import pyarrow as pa

    if cells is None:
        return pa.nulls(count, pa.large_string())
    if isinstance(cells, Coded):
        return cells.texts.array.take(_arrow_numbers(_part(cells.positions, start, count)))
    values = _part(cells, start, count)
    if values.dtype.kind in "iuf":
        return _arrow_numbers(values).cast(pa.large_string())
    return Texts(values.tolist()).array


def _part(cells: np.ndarray | int, start: int, count: int) -> np.ndarray:
    if isinstance(cells, np.ndarray):
        return np.ascontiguousarray(cells[start : start + count])
    return np.full(count, cells)


def _arrow_numbers(values: np.ndarray) -> Any:
    """Arrays are built from buffers, because `pyarrow.array` imports pandas, which takes most of a second."""
    import pyarrow as pa

    is_known = np.packbits(~np.isnan(values), bitorder="little")
    buffers = [pa.py_buffer(is_known), pa.py_buffer(values)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def _arrow_strings(texts: Iterable[str]) -> Any:
    import pyarrow as pa

    encoded = [text.encode(errors="replace") for text in texts]
    ends = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers)


def guarded(text: str) -> str:
    """With an apostrophe in front, if a spreadsheet would take the text for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = ([unguarded(cell) for cell in line] for line in csv.reader(file) if any(line))
        names = next(lines, [])
        return [dict(zip(names, line, strict=True)) for line in lines]
