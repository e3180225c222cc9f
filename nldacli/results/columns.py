"""Writing a long table from arrays. Arrow formats numbers some ten times as fast as the csv module."""

import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nldacli.results.files import csv_writer, guarded

_CELLS_AT_ONCE = 2**19


class Texts:
    """Strings to choose from by position. They are made safe for a spreadsheet once, however often they are written."""

    def __init__(self, names: Iterable[str]) -> None:
        import pyarrow as pa

        encoded = [guarded(name).encode(errors="replace") for name in names]
        joined, ends = b"".join(encoded), np.cumsum([0, *map(len, encoded)], dtype=np.int64)
        self.needs_quotes = any(sign in joined for sign in b',"\r\n')
        self.array = pa.Array.from_buffers(
            pa.large_string(), len(encoded), [None, pa.py_buffer(ends), pa.py_buffer(joined)]
        )


class Coded(NamedTuple):
    texts: Texts
    positions: np.ndarray | int


Cells = np.ndarray | int | Coded | None  # a number stands for a column of that number, and None for an empty one


def write_columns(path: Path, header: Sequence[str], blocks: Iterable[Sequence[Cells]]) -> None:
    """Each block has the cells of every column for some rows. Numbers keep all their digits."""
    import pyarrow as pa
    from pyarrow import csv

    csv_writer(heading := io.StringIO()).writerow(map(guarded, header))
    with path.open("wb") as file:
        file.write(heading.getvalue().encode())
        for block in blocks:
            arrays = (cells.positions if isinstance(cells, Coded) else cells for cells in block)
            count = next(len(array) for array in arrays if isinstance(array, np.ndarray))
            needs_quotes = any(cells.texts.needs_quotes for cells in block if isinstance(cells, Coded))
            quoting = "needed" if needs_quotes else "none"  # the first quotes every string
            options = csv.WriteOptions(include_header=False, batch_size=8192, quoting_style=quoting)
            step = max(_CELLS_AT_ONCE // len(block), 1024)
            for start in range(0, count, step):
                part = [_arrow(cells, start, min(step, count - start)) for cells in block]
                csv.write_csv(pa.Table.from_arrays(part, list(header)), file, options)


def _arrow(cells: Cells, start: int, count: int) -> Any:
    """Arrays are built from buffers, because `pyarrow.array` imports pandas, which takes most of a second."""
    import pyarrow as pa

    if cells is None:
        return pa.nulls(count)
    if isinstance(cells, Coded):
        return pa.DictionaryArray.from_arrays(_arrow(cells.positions, start, count), cells.texts.array, safe=False)
    values = np.full(count, cells) if isinstance(cells, int) else np.ascontiguousarray(cells[start : start + count])
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), count, [None, pa.py_buffer(values)])
