"""What is read through Apache Arrow: Parquet files, and the bulk of large text files."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from nldacli.data.notation import Notation
from nldacli.data.readers.layout import check_width, positions
from nldacli.data.readers.table import Block, Cells, Table
from nldacli.errors import InputError

TARGET_KEY = b"nlda.target"  # Parquet metadata: the names of the target columns, one a line
_BLOCK_CELLS = 1 << 20
_COMMON_GAPS = ["", "?", "NA", "N/A", "NaN", "nan", "NULL", "null"]


def split_plain_text(
    text: str, delimiter: str, quote: str, width: int, notation: Notation, numeric: set[int]
) -> list[Cells] | None:
    """Cut lines at every delimiter and convert their numbers. None for text that needs a parser.

    This is a shortcut for large files, where making a Python string of each number takes several times as long
    (benchmarks/reading.py). Arrow's quoting is off, so it cannot disagree with the csv module: a quote that does more
    than enclose a cell, a ragged or blank row, and a number that is not plainly written all give None.
    """
    names = positions(width)
    types = {name: pa.float64() if index in numeric else pa.string() for index, name in enumerate(names)}
    try:
        parsed = pa.csv.read_csv(
            pa.py_buffer(text.encode()),
            pa.csv.ReadOptions(column_names=names, use_threads=False, block_size=4 * len(text) + 1),
            pa.csv.ParseOptions(delimiter=delimiter, quote_char=False),
            pa.csv.ConvertOptions(
                column_types=types, null_values=[*_COMMON_GAPS, *notation.missing], decimal_point=notation.decimal
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = [_cells(column.combine_chunks()) for column in parsed.columns]
    empty = np.ones(parsed.num_rows, bool)
    enclosed = re.compile(f" *{quote}[^{quote}]*{quote}")
    for cells in columns:
        if isinstance(cells, list) and quote in "".join(cells):
            if not all(enclosed.fullmatch(cell) for cell in set(cells) if quote in cell):
                return None
            cells[:] = [cell.replace(quote, "") for cell in cells]
        if empty.any():
            empty &= np.isnan(cells) if isinstance(cells, np.ndarray) else [not cell.strip() for cell in cells]
    return None if empty.any() else columns


def read_parquet(label: str, path: Path) -> Table:
    with _explained(label):
        schema = pa.parquet.read_schema(path)
    check_width(label, len(schema))
    # pandas stores its index last, where it would be taken for the target.
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    order = sorted(range(len(schema)), key=lambda position: schema.field(position).name not in index)
    blocks = _parquet_blocks(label, path, order)
    return Table(
        label,
        "Parquet",
        tuple(schema.field(position).name.strip() for position in order),
        next(blocks, Block((), ())),
        lambda notation, numeric: blocks,
        categorical=frozenset(field.name.strip() for field in schema if pa.types.is_dictionary(field.type)),
        target=tuple((schema.metadata or {}).get(TARGET_KEY, b"").decode().splitlines()),
    )


def _parquet_blocks(label: str, path: Path, order: list[int]) -> Iterator[Block]:
    with _explained(label), pa.parquet.ParquetFile(path) as file:
        row = 1
        for batch in file.iter_batches(batch_size=_BLOCK_CELLS // max(len(order), 1)):
            yield Block(range(row, row + batch.num_rows), [_cells(batch.column(position)) for position in order])
            row += batch.num_rows


@contextmanager
def _explained(label: str) -> Iterator[None]:
    try:
        yield
    except pa.ArrowException as error:
        raise InputError(f"{label} cannot be read as Parquet ({error}). Save it again, or as CSV.") from None


def _cells(column: Any) -> Cells:
    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        numbers = _numbers(column if column.type == pa.float64() else column.cast(pa.float64(), safe=False))
        # Long identifiers would run together as floats.
        if pa.types.is_floating(column.type) or not (np.abs(numbers) > 2**53).any():
            return numbers
    return ["" if value is None else str(value) for value in column.to_pylist()]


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
