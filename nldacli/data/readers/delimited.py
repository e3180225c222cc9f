"""Delimited text: CSV, TSV and columns set apart by spaces."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TextIO

from nldacli.data.notation import Notation, clean, is_word
from nldacli.data.readers.layout import Row, find_layout, most_common, to_block
from nldacli.data.readers.table import Block, Table
from nldacli.data.source import DELIMITERS, DataSource
from nldacli.errors import InputError

BLOCK_CHARACTERS = 1 << 21
_LINES_EXAMINED = 50
_LONGEST_CELL_LINES = 1000
_QUOTED = re.compile(r'"[^"]*"')
_EXCEL_DELIMITER_LINE = re.compile(r'"?sep=(.)"?\W*')


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str = '"'
    escape: str | None = None
    comment: str | None = None

    def split(self, lines: Sequence[str], strict: bool = False) -> Iterator[Row]:
        """Each record, with the number of lines that come before it."""
        if self.delimiter == " ":
            lines = [line.strip().replace("\t", " ") + "\n" for line in lines]
        if self.comment:
            lines = ["" if line.lstrip().startswith(self.comment) else line for line in lines]
        reader = csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
        )
        before = 0
        for cells in reader:
            yield before, cells
            before = reader.line_num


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
            rows = [cells for _, cells in Dialect(delimiter).split(sample)]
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
        """The non-blank records of the lines that were just taken from the stream."""
        lines = self._with_quotes_closed(lines)
        rows, start = [], 0
        try:
            for start, cells in self.dialect.split(lines):
                joined = "".join(cells)
                if "\n" in joined or "\r" in joined:
                    # A quote left open would otherwise swallow the rows after it.
                    next(self.dialect.split(lines[start : start + _LONGEST_CELL_LINES], strict=True))
                if joined.strip():
                    rows.append((self.next_line + start, cells))
        except csv.Error as error:
            raise InputError(
                f"{self.label}, near line {self.next_line + start}: {error}. Check that every quote is closed."
            ) from None
        self.next_line += len(lines)
        return rows

    def blocks(self, width: int, notation: Notation, numeric: set[int]) -> Iterator[Block]:
        while lines := self.stream.readlines(BLOCK_CHARACTERS):
            yield self._regular_block(lines, width, notation, numeric) or to_block(self.label, self.rows(lines), width)

    def _with_quotes_closed(self, lines: list[str]) -> list[str]:
        """Take more lines if these end within a quoted cell."""
        quotes = "".join(lines).count(self.dialect.quote)
        more: list[str] = []
        while quotes % 2 and len(more) < _LONGEST_CELL_LINES and (line := self.stream.readline()):
            more.append(line)
            quotes += line.count(self.dialect.quote)
        return lines + more

    def _regular_block(self, lines: list[str], width: int, notation: Notation, numeric: set[int]) -> Block | None:
        """Parse with Arrow, several times faster; None if any line needs the care of `rows`."""
        from nldacli.data.readers.arrow import parse_regular_text

        dialect = self.dialect
        text = "".join(lines)
        if (dialect.quote in text and text.count(dialect.quote) % 2) or (dialect.comment and dialect.comment in text):
            return None
        if dialect.delimiter == " " and dialect.quote not in text:
            text = "\n".join(" ".join(line.split()) for line in lines)
        columns = parse_regular_text(text, dialect.delimiter, dialect.quote, dialect.escape, width, notation, numeric)
        if columns is None or len(columns[0]) != len(lines):
            return None
        self.next_line += len(lines)
        return Block(range(self.next_line - len(lines), self.next_line), columns)
