"""Opening a file with the reader for its format."""

import gzip
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from nldacli.data.readers.arff import is_arff, read_arff
from nldacli.data.readers.delimited import read_delimited
from nldacli.data.readers.table import Table, quoted
from nldacli.data.readers.text import Text
from nldacli.data.source import DataSource
from nldacli.errors import InputError

# A reader takes (label, path, source, expected) and gives a Table. It is imported when needed. Other files are text.
READERS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls"), "excel:read_excel"),
    **dict.fromkeys((".parquet", ".pq"), "parquet:read_parquet"),
    **dict.fromkeys((".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt"), "stats:read_stats"),
}
NON_CSV_SUFFIXES = (*READERS, ".tsv", ".gz", ".arff")
_UNREAD_SUFFIXES = (".ods", ".xlsb", ".numbers", ".zip", ".rds", ".rda", ".rdata", ".mat", ".json", ".feather", ".pkl")


@contextmanager
def open_table(path: Path, source: DataSource, expected: Collection[str] = ()) -> Iterator[Table]:
    """The table in a file, read as `source` says. `expected` are column names that help to recognise a header."""
    label, suffix = path.name, ".parquet" if path.is_dir() else path.suffix.lower()
    if not path.is_file() and not path.is_dir():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}. Give the path of a table.")
    if suffix in _UNREAD_SUFFIXES:
        raise InputError(f"{label} is a {suffix} file, which nlda does not read. Save the table as CSV or Parquet.")
    not_text = InputError(
        f"{label} is not {source.encoding or 'UTF-8'} text. Save it as CSV in UTF-8, or name its encoding in "
        "data.encoding: Excel writes cp1252 for Western 'CSV' and utf-16 for 'Unicode text'."
    )
    try:
        if suffix in READERS:
            yield _checked(resolve_name(f"nldacli.data.readers.{READERS[suffix]}")(label, path, source, expected))
            return
        opener = gzip.open if suffix == ".gz" else open
        with opener(path, "rt", encoding=source.encoding or "utf-8-sig") as stream:
            text = Text(label, stream)
            lines = text.block()
            if lines and "\0" in lines[0]:
                raise not_text
            if is_arff(lines):
                yield _checked(read_arff(label, text, lines))
            else:
                yield _checked(read_delimited(label, text, lines, source, expected))
    except UnicodeError:
        raise not_text from None
    except MemoryError:
        raise InputError(f"{label} does not fit in memory. Use a sample of its rows, or data.features.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read ({error}). Check that the file is whole and readable.") from None


def _checked(table: Table) -> Table:
    """The table with a name of its own for every column, unnamed ones called as pandas calls them."""
    if not table.first.lines:
        raise InputError(f"{table.label} has no rows of data. Give a table with one row for each case.")
    names = tuple(name or f"Unnamed: {index}" for index, name in enumerate(table.names))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{table.label}: more than one column is called {quoted(repeated)}. Rename them or, if that line is "
            "not the header, set data.skip_rows or data.header."
        )
    return replace(table, names=names)
