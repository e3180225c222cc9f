"""Opening a file with the reader for its format, and bringing it to one row for each case."""

import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from nldacli.data.readers.archives import File, check_packed_lines, open_bytes, open_member
from nldacli.data.readers.arff import is_arff, read_arff
from nldacli.data.readers.delimited import is_series_matrix, read_delimited, read_series_matrix
from nldacli.data.readers.joining import join_labels, sample_names
from nldacli.data.readers.sideways import check_target_row, check_upright, transpose
from nldacli.data.readers.table import Table, whole
from nldacli.data.readers.text import Text
from nldacli.data.source import DataSource
from nldacli.errors import InputError, quoted

# A reader takes (label, file, source, expected) and gives a Table. It is imported when needed. Other files are text.
READERS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xls"), "excel:read_excel"),
    **dict.fromkeys((".parquet", ".pq"), "parquet:read_parquet"),
    **dict.fromkeys((".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt"), "stats:read_stats"),
}
NON_CSV_SUFFIXES = (*READERS, ".tsv", ".gz", ".zip", ".arff")
_TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".data", ".arff", "")
_UNREAD_SUFFIXES = (".ods", ".xlsb", ".numbers", ".rds", ".rda", ".rdata", ".mat", ".json", ".feather", ".pkl")
_UNREAD_ARCHIVES = (".tar", ".tar.gz", ".tgz", ".7z", ".rar", ".bz2", ".xz", ".zst")


@contextmanager
def open_table(path: Path, source: DataSource, expected: Collection[str] = ()) -> Iterator[Table]:
    """The table in a file, read as `source` says.

    `expected` are column names that help to recognise a header: those in the keys, or those of a training table.
    """
    is_for_training = set(expected) <= set(source.named_columns)
    labels = None if source.labels is None else _read_labels(source.labels, source, expected)
    with _open_cases(path, source, expected, labels) as table:
        if labels is not None:
            table = join_labels(table, labels, source, lambda key: _samples_of_other_file(path, source, labels, key))
        elif source.transpose and is_for_training and not source.target:
            check_target_row(table)
        yield table


@contextmanager
def _open_cases(path: Path, source: DataSource, expected: Collection[str], labels: Table | None) -> Iterator[Table]:
    with _open_file(path, source, expected) as table:
        if source.transpose:
            table = transpose(table, source, labels)
        elif source.transpose is None and source.path is not None:
            check_upright(table, source, expected, labels)
        yield _with_distinct_names(table, source, expected)


def _read_labels(path: Path, source: DataSource, expected: Collection[str]) -> Table:
    """The keys that say how to read describe the main table. Only the encoding is taken to hold for both."""
    with _open_file(path, DataSource(path=path, encoding=source.encoding), expected) as labels:
        return whole(_with_distinct_names(labels, source, expected))


def _samples_of_other_file(path: Path, source: DataSource, labels: Table, key: str) -> set[str]:
    """One table of labels serves both the training file and the test file."""
    other = source.test_path if path == source.path else source.path
    if other is None:
        return set()
    with _open_cases(other, source, (key,), labels) as table:
        return sample_names(table, key) if key in table.names else set()


@contextmanager
def _open_file(path: Path, source: DataSource, expected: Collection[str]) -> Iterator[Table]:
    """The table as it stands in the file."""
    label = path.name
    if not path.is_file() and not path.is_dir():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}. Give the path of a table.")
    if path.suffix.lower() in _UNREAD_SUFFIXES:
        raise InputError(f"{label} is a {path.suffix} file, which nlda does not read. Save it as CSV or Parquet.")
    if label.lower().endswith(_UNREAD_ARCHIVES):
        raise InputError(f"{label} is a kind of archive that nlda does not read. Unpack it, and give the table's path.")
    try:
        with ExitStack() as stack:
            file: File = path
            if path.suffix.lower() == ".zip" and path.is_file():
                file = stack.enter_context(open_member(path, (*READERS, *_TEXT_SUFFIXES)))
                label = f"{label}/{file.name}"
            if reader := READERS.get(".parquet" if path.is_dir() else file.suffix.lower()):
                table = resolve_name(f"nldacli.data.readers.{reader}")(label, file, source, expected)
            else:
                stream = stack.enter_context(open_bytes(file))
                table = _read_text(Text(label, stream, source.encoding), source, expected)
                check_packed_lines(label, file, len(source.features or table.names))
            if not table.first.lines:
                raise InputError(f"{label} has no rows of data. Give a table with one row for each case.")
            yield table
    except UnicodeError:
        raise InputError(
            f"{label} is not {source.encoding or 'UTF-8'} text. Save it as CSV in UTF-8, or name its encoding in "
            "data.encoding: Excel writes cp1252 for Western 'CSV'."
        ) from None
    except MemoryError:
        raise InputError(f"{label} does not fit in memory. Use a sample of its rows, or data.features.") from None
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError) as error:
        raise InputError(f"{path} cannot be read ({error}). Check that the file is whole and readable.") from None


def _read_text(text: Text, source: DataSource, expected: Collection[str]) -> Table:
    lines = text.block()
    if lines and "\0" in lines[0]:
        raise UnicodeError
    if is_arff(lines):
        return read_arff(text.label, text, lines)
    if is_series_matrix(lines):
        return read_series_matrix(text, lines, source)
    return read_delimited(text.label, text, lines, source, expected)


def _with_distinct_names(table: Table, source: DataSource, expected: Collection[str]) -> Table:
    """Unnamed columns are called as pandas calls them, and columns that share a name are numbered."""
    names = [name or f"Unnamed: {index}" for index, name in enumerate(table.names)]
    repeated = {name: count for name, count in Counter(names).items() if count > 1}
    taken, keyed = set(names), set(source.named_columns)
    known = set(expected)
    trained = known - keyed
    new_names = {}
    for name, count in repeated.items():
        stem = f"{name}_"
        while any(f"{stem}{number}" in taken for number in range(1, count + 1)):
            stem += "_"
        numbered = [f"{stem}{number}" for number in range(1, count + 1)]
        if name in keyed:
            raise InputError(
                f"{table.label}: more than one column is called '{name}', so the key of data that names it could "
                f"mean either. Write one of {quoted(numbered)} there, or rename the columns."
            )
        if not trained.isdisjoint(numbered) and (f"{stem}{count + 1}" in known or not known.issuperset(numbered)):
            raise InputError(
                f"{table.label} has {count} columns called '{name}', and the training table had another number of "
                f"them. Rename those that the model needs, as in {quoted(numbered[:2])}."
            )
        taken.update(numbered)
        new_names[name] = iter(numbered)
    names = [next(new_names[name]) if name in repeated else name for name in names]
    if not repeated:
        return replace(table, names=tuple(names))
    changed = [new for new, old in zip(names, table.names, strict=True) if old in repeated]
    notice = f"Columns of {table.label} that share a name are numbered in order: {quoted(changed)}."
    return replace(table.renamed(names), notices=(*table.notices, notice))
