"""Delimited text: CSV, TSV and columns set apart by spaces. The csv module is the parser."""

import csv
import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import islice

from nldacli.data.notation import Notation, clean, is_word
from nldacli.data.readers.layout import Record, check_width, find_layout, most_common, to_block
from nldacli.data.readers.table import Block, Table
from nldacli.data.readers.text import Text
from nldacli.data.source import DELIMITERS, DataSource
from nldacli.errors import InputError

_BLOCKS_AHEAD = 2
_LINES_EXAMINED = 50
_CHARACTERS_EXAMINED = 1 << 22
_QUOTED = re.compile(r'"[^"]*"')
_EXCEL_DELIMITER_LINE = re.compile(r'"?sep=(.)"?\W*')
_GCT_VERSION = "#1.2"
_LIBSVM_LINE = re.compile(r"[-+\d.,]+(\s+qid:\d+)?(\s+\d+:[-+\d.eE]+)++\s*(#.*\s*)?")
_GEO_BEGIN = "!series_matrix_table_begin"


def read_delimited(label: str, text: Text, lines: list[str], source: DataSource, expected: Collection[str]) -> Table:
    """`lines` are the first of the file, and `text` holds the rest."""
    skipped = source.skip_rows or 0
    given = source.delimiter
    if lines and (declared := _EXCEL_DELIMITER_LINE.fullmatch(lines[0])):
        given, skipped = given or declared[1], max(skipped, 1)
    if lines and lines[0].strip() == _GCT_VERSION:  # the next line gives the table's size
        given, skipped = given or "\t", max(skipped, 2)
    sample = lines[skipped : skipped + _LINES_EXAMINED]
    if (
        given is None
        and source.header is None
        and sum(map(bool, map(_LIBSVM_LINE.fullmatch, sample))) > len(sample) / 2
    ):
        raise InputError(
            f"{label} is in the LIBSVM (svmlight) format, which nlda does not read. Save it as CSV or, in Python, pass "
            "the result of sklearn.datasets.load_svmlight_file to an estimator."
        )
    delimiter = given or _detect_delimiter(lines[skipped:], expected)
    table = find_layout(label, _rows(text, lines[skipped:], delimiter), source, expected)
    word = next((word for word, mark in DELIMITERS.items() if mark == delimiter), f"'{delimiter}'")

    def rest(notation: Notation, numeric: set[int]) -> Iterator[Block]:
        def split_plain(lines: list[str], first_line: int) -> Block | None:
            from nldacli.data.readers.arrow import split_plain_lines  # a small file never gets here

            return split_plain_lines(lines, first_line, delimiter, '"', len(table.names), notation, numeric)

        for lines, plain in _blocks(text, split_plain):
            if plain is not None or not all(map(str.isspace, lines)):
                yield plain or to_block(label, _rows(text, lines, delimiter), len(table.names))

    form = f"{word}-separated, {table.form}"
    return replace(table, form=form, rest=rest, row_word="line", delimiter=delimiter, empty_lines=text.empty_lines)


def _blocks(
    text: Text, split_plain: Callable[[list[str], int], Block | None]
) -> Iterator[tuple[list[str], Block | None]]:
    """The further blocks of lines, each with its cells if it is plain. Other threads split the next ones meanwhile.

    A block that is not plain is the last that was read, since a quoted cell may run on from it.
    """
    ahead = deque[tuple[list[str], Future[Block | None]]]()
    with ThreadPoolExecutor(_BLOCKS_AHEAD) as pool:
        most = 1
        while True:
            while len(ahead) < most and (lines := text.block()):
                ahead.append((lines, pool.submit(split_plain, lines, text.lines_read - len(lines) + 1)))
            if not ahead:
                return
            lines, splitting = ahead.popleft()
            plain = splitting.result()
            most = 1 if plain is None else 1 + _BLOCKS_AHEAD
            while plain is None and ahead:
                text.put_back(ahead.pop()[0])
            yield lines, plain


def _split(lines: Iterable[str], delimiter: str, strict: bool = False) -> Iterator[list[str]]:
    if delimiter == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _rows(text: Text, lines: list[str], delimiter: str) -> list[Record]:
    """The non-blank records of the lines that were read last. A quoted cell may run on into further lines."""
    rows, last_line = [], text.lines_read
    number = last_line - len(lines) + 1
    record: list[str] = []

    def remembered(line: str) -> str:
        record.append(line)
        return line

    records = _split(map(remembered, text.continuing(lines)), delimiter)
    try:
        while number <= last_line:
            cells = next(records)
            check_width(text.label, len(cells))
            if len(record) > 1:  # an unclosed quote would otherwise swallow the rows after it
                next(_split(record, delimiter, strict=True))
            if "".join(cells).strip():
                rows.append((number, cells))
            elif len(cells) > 1 or record[0].strip() == '""':
                text.empty_lines.append(number)
            number += len(record)
            record.clear()
    except csv.Error as error:
        raise InputError(f"{text.label}, near line {number}: {error}. Check that every quote is closed.") from None
    return rows


def _detect_delimiter(lines: Sequence[str], expected: Collection[str]) -> str:
    """The delimiter that gives rows of one width and, among those that do, leaves most numbers whole."""
    sample = list(islice(filter(str.strip, lines), _LINES_EXAMINED))
    while len(sample) > 1 and sum(map(len, sample)) > _CHARACTERS_EXAMINED:
        sample.pop()
    if sample and is_word(clean(sample[0])) and clean(sample[0]) in expected:
        return "\t"  # a single column, in which a comma is a decimal mark
    sample = [_QUOTED.sub("0", line) for line in sample]

    def merit(delimiter: str) -> float:
        try:
            rows = list(_split(sample, delimiter))
        except csv.Error:
            return 0.0
        width = most_common([len(cells) for cells in rows] or [0])
        if width < 2:
            return 0.0
        regular = [cells for cells in rows if len(cells) == width]
        cells = [cell for row in regular for cell in row[:100]]
        words = [cell for cell in map(clean, cells) if is_word(cell)]
        if delimiter == " " and sum(any(mark in word for mark in ",;|") for word in words) > len(regular) / 2:
            return 0.0  # the spaces are within cells, as in "5 kg,New York"
        return 2 * len(regular) / len(rows) + 1 - len(words) / len(cells)

    return max(DELIMITERS.values(), key=merit)


def is_series_matrix(lines: list[str]) -> bool:
    return bool(lines) and lines[0].lstrip('"').startswith(("!Series_", "!Sample_", _GEO_BEGIN))


def read_series_matrix(text: Text, lines: list[str], source: DataSource) -> Table:
    """A file of the Gene Expression Omnibus: lines about the samples, then a table with a column for each.

    The samples' characteristics, such as `tissue: liver`, become last rows, which are no inputs unless named.
    """
    label = text.label
    if not source.transpose:
        raise InputError(
            f"{label} is a GEO series matrix, which has a sample in each column. Set data.transpose to true, and "
            "give the target in data.labels, or name one of the samples' characteristics in data.target."
        )
    characteristics: dict[str, dict[int, str]] = {}
    remaining = iter(lines)
    for line in text.continuing(remaining):
        if line.startswith(_GEO_BEGIN):
            break
        if line.lstrip('"').startswith("!Sample_characteristics"):
            # Each cell has its own tag: where a sample lacks a characteristic, its later ones move up a line.
            for position, cell in enumerate(next(csv.reader([line], delimiter="\t"))[1:], 1):
                tag, colon, value = cell.partition(":")
                if colon:
                    characteristics.setdefault(tag.strip(), {}).setdefault(position, value.strip())
    else:
        raise InputError(f"{label} begins as a GEO series matrix, but lacks the line {_GEO_BEGIN}. Download it again.")
    first = list(remaining) + text.block()
    table = read_delimited(label, text, first, source.model_copy(update={"delimiter": "\t", "skip_rows": None}), ())
    if not table.first.lines:
        raise InputError(f"{label} has no measurements. For sequencing, GEO gives them as supplementary files.")
    samples = range(1, len(table.names))
    about = Block(
        [0] * len(characteristics),
        [list(characteristics), *([values.get(at, "") for values in characteristics.values()] for at in samples)],
    )

    def rest(notation: Notation, numeric: set[int]) -> Iterator[Block]:
        yield from table.rest(notation, numeric)
        yield about

    return replace(table, form="GEO series matrix", rest=rest, ignored=frozenset(characteristics))
