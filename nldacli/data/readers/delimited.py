"""Delimited text: CSV, TSV and columns set apart by spaces. The csv module is the parser."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, TextIO

from nldacli.data.notation import Notation, clean, is_word
from nldacli.data.readers.layout import Row, find_layout, most_common, to_block
from nldacli.data.readers.table import Block, Table
from nldacli.data.source import DELIMITERS, DataSource
from nldacli.errors import InputError

BLOCK_CHARACTERS = 1 << 21
_LINES_EXAMINED = 50
_QUOTED = re.compile(r'"[^"]*"')
_EXCEL_DELIMITER_LINE = re.compile(r'"?sep=(.)"?\W*')


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str = '"'
    escape: str | None = None
    comment: str | None = None

    def split(self, lines: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        if self.delimiter == " ":
            lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
        if self.comment:
            lines = ("" if line.lstrip().startswith(self.comment) else line for line in lines)
        marks: dict[str, Any] = {"delimiter": self.delimiter, "quotechar": self.quote, "escapechar": self.escape}
        return csv.reader(lines, **marks, skipinitialspace=True, strict=strict)


def read_delimited(
    label: str, stream: TextIO, lines: list[str], source: DataSource, expected: Collection[str]
) -> Table:
    """`lines` are the first of the file, and `stream` holds the rest."""
    skipped = source.skip_rows or 0
    delimiter = source.delimiter
    if lines and (declared := _EXCEL_DELIMITER_LINE.fullmatch(lines[0])):
        delimiter, skipped = delimiter or declared[1], max(skipped, 1)
    dialect = Dialect(delimiter or _detect_delimiter(lines[skipped:], expected))
    text = DelimitedText(label, stream, dialect, skipped + 1)
    layout = find_layout(label, text.rows(lines[skipped:]), source.header, expected)
    width = len(layout.names)
    word = next((word for word, mark in DELIMITERS.items() if mark == dialect.delimiter), f"'{dialect.delimiter}'")
    return Table(
        label,
        f"{word}-separated, {'with a' if layout.has_header else 'no'} header",
        layout.names,
        to_block(label, layout.rows, width),
        lambda notation, numeric: text.blocks(width, notation, numeric),
        has_header=layout.has_header,
        row_word="line",
        usual_decimal=None if dialect.delimiter == ";" else ".",
        notices=layout.notices,
    )


def _detect_delimiter(lines: Sequence[str], expected: Collection[str]) -> str:
    """The delimiter that gives rows of one width and, among those that do, leaves most numbers whole."""
    sample = list(islice(filter(str.strip, lines), _LINES_EXAMINED))
    if sample and is_word(clean(sample[0])) and clean(sample[0]) in expected:
        return "\t"  # a single column, in which a comma is a decimal mark
    sample = [_QUOTED.sub("0", line) for line in sample]

    def merit(delimiter: str) -> float:
        try:
            rows = list(Dialect(delimiter).split(sample))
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


@dataclass
class DelimitedText:
    """The part of a text file that has not been read yet."""

    label: str
    stream: TextIO
    dialect: Dialect
    next_line: int

    def rows(self, lines: list[str]) -> list[Row]:
        """The non-blank records of lines just taken from the stream. A quoted cell may run on into further lines."""
        rows, end = [], self.next_line + len(lines)
        record: list[str] = []

        def remembered(line: str) -> str:
            record.append(line)
            return line

        records = self.dialect.split(map(remembered, chain(lines, self.stream)))
        try:
            while self.next_line < end:
                cells = next(records)
                if len(record) > 1:  # an unclosed quote would otherwise swallow the rows after it
                    next(self.dialect.split(record, strict=True))
                if "".join(cells).strip():
                    rows.append((self.next_line, cells))
                self.next_line += len(record)
                record.clear()
        except csv.Error as error:
            message = f"{self.label}, near line {self.next_line}: {error}. Check that every quote is closed."
            raise InputError(message) from None
        return rows

    def blocks(self, width: int, notation: Notation, numeric: set[int]) -> Iterator[Block]:
        marks = self.dialect
        while lines := self.stream.readlines(BLOCK_CHARACTERS):
            from nldacli.data.readers.arrow import split_plain_text  # a small file never gets here

            text = "\n".join(" ".join(line.split()) for line in lines) if marks.delimiter == " " else "".join(lines)
            is_plain = not any(mark in text for mark in (marks.escape, marks.comment) if mark)
            columns = (
                split_plain_text(text, marks.delimiter, marks.quote, width, notation, numeric) if is_plain else None
            )
            if columns is None or len(columns[0]) != len(lines):
                yield to_block(self.label, self.rows(lines), width)
            else:
                self.next_line += len(lines)
                yield Block(range(self.next_line - len(lines), self.next_line), columns)
