"""Parquet: a file, or a folder of files whose subfolders are named column=value."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from nldacli.data.readers.archives import File, with_random_access
from nldacli.data.readers.arrow import arrow_cells
from nldacli.data.readers.layout import check_size
from nldacli.data.readers.table import Block, Table, as_text
from nldacli.data.source import DataSource
from nldacli.errors import InputError

_BLOCK_CELLS = 1 << 20
_FEWEST_ROWS = 256


def read_parquet(label: str, file: File, source: DataSource, expected: Collection[str]) -> Table:
    folder = file if isinstance(file, Path) and file.is_dir() else None
    with _explained(label):
        schema, stored, rows, batches = _open_folder(folder) if folder else _open_file(with_random_access(file))
    check_size(label, rows, len(schema), len(source.features) or len(schema))
    about = schema.pandas_metadata or {}
    described = {column["field_name"]: column for column in about.get("columns", ())}
    index = about.get("index_columns", [])
    # The last column is the usual target. pandas stores its index last, and a folder's partitions come last too.
    place = {name: position for position, name in enumerate(described)} or dict.fromkeys(stored, 0)
    order = sorted(
        range(len(schema)), key=lambda at: -2 if schema[at].name in index else place.get(schema[at].name, -1)
    )
    # pandas keeps a named index of evenly spaced numbers in the metadata alone.
    counters = {each["name"]: each for each in index if isinstance(each, dict) and each["name"] and not folder}
    orders: dict[str, tuple[str, ...]] = {}
    blocks = _blocks(label, _noting_orders(batches, described, orders), order, list(counters.values()))
    return Table(
        label,
        "Parquet",
        (*map(str, counters), *(schema[position].name.strip() for position in order)),
        next(blocks, Block((), ())),
        lambda notation, numeric: blocks,
        categorical=frozenset(
            field.name.strip()
            for field in schema
            if pa.types.is_dictionary(field.type) or described.get(field.name, {}).get("pandas_type") == "categorical"
        ),
        orders=orders,
    )


def _noting_orders(
    batches: Iterable[Any], described: Mapping[str, Any], orders: dict[str, tuple[str, ...]]
) -> Iterator[Any]:
    """Fill in `orders` as the batches are read, since the levels of a category are stored with its values."""
    for batch in batches:
        for field, column in zip(batch.schema, batch.columns, strict=True):
            name = field.name.strip()
            if pa.types.is_dictionary(field.type) and field.type.ordered:
                levels = as_text(arrow_cells(column.dictionary))
                orders[name] = tuple(dict.fromkeys([*orders.get(name, ()), *levels]))
            elif (described.get(field.name, {}).get("metadata") or {}).get("ordered"):
                orders[name] = ()  # Parquet keeps no levels that are numbers, so they are taken to rise
        yield batch


def _open_file(path: Path | BytesIO) -> tuple[Any, list[str], int, Iterable[Any]]:
    """The schema, the columns that the files themselves hold, the number of rows, and batches of rows."""

    def batches() -> Iterator[Any]:
        with pa.parquet.ParquetFile(path) as file:
            yield from file.iter_batches(batch_size=_batch_rows(schema))

    schema = pa.parquet.read_schema(path)
    return schema, schema.names, pa.parquet.read_metadata(path).num_rows, batches()


def _open_folder(path: Path) -> tuple[Any, list[str], int, Iterable[Any]]:
    from pyarrow import dataset  # which imports pandas, and so is kept from those who read one file

    folder = dataset.dataset(path, format="parquet", partitioning="hive")
    if not folder.files:
        raise InputError(f"{path} is a folder without Parquet files. Give the path of a table.")
    stored = pa.parquet.read_schema(folder.files[0]).names
    return folder.schema, stored, folder.count_rows(), folder.to_batches(batch_size=_batch_rows(folder.schema))


def _batch_rows(schema: Any) -> int:
    return max(_FEWEST_ROWS, _BLOCK_CELLS // max(len(schema), 1))


def _blocks(label: str, batches: Iterable[Any], order: list[int], counters: list[dict[str, Any]]) -> Iterator[Block]:
    start = 0
    with _explained(label):
        for batch in filter(len, batches):
            rows = np.arange(start, start + len(batch), dtype=np.float64)
            start += len(batch)
            index = [counter["start"] + counter["step"] * rows for counter in counters]
            cells = [arrow_cells(batch.column(position)) for position in order]
            yield Block(range(start - len(batch) + 1, start + 1), [*index, *cells])


@contextmanager
def _explained(label: str) -> Iterator[None]:
    try:
        yield
    except pa.ArrowMemoryError:
        raise
    except pa.ArrowException as error:
        raise InputError(f"{label} cannot be read as Parquet ({error}). Save it again, or as CSV.") from None
