"""The lines of a text file, a block at a time, within the limits on size."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import StringIO
from typing import TextIO

from nldacli.data.limits import MAX_LINE_CHARACTERS, MAX_ROWS
from nldacli.errors import InputError

BLOCK_CHARACTERS = 1 << 21
FEWEST_LINES = 128  # each block costs time for each column, so a wide table needs larger blocks


@dataclass
class Text:
    label: str
    stream: TextIO
    lines_read: int = 0

    def block(self) -> list[str]:
        """The next whole lines; none at the end."""
        lines: list[str] = []
        size = 0
        while len(lines) < FEWEST_LINES and size < 16 * BLOCK_CHARACTERS and (more := self._read(BLOCK_CHARACTERS)):
            lines += StringIO(more).readlines()
            size += len(more)
        return lines

    def continuing(self, lines: Iterable[str]) -> Iterator[str]:
        """These lines, and then further ones from the file for as long as they are asked for."""
        yield from lines
        while line := self._read(0):
            yield line

    def _read(self, characters: int) -> str:
        text = self.stream.read(characters)
        ending = self.stream.readline(MAX_LINE_CHARACTERS)
        self.lines_read += text.count("\n") + (1 if ending or (text and not text.endswith("\n")) else 0)
        if len(ending) == MAX_LINE_CHARACTERS:
            raise InputError(
                f"{self.label}, line {self.lines_read} is beyond the limit of {MAX_LINE_CHARACTERS} characters. "
                "Give a table with one line for each case."
            )
        if self.lines_read > 2 * MAX_ROWS:  # blank lines too take time to read
            raise InputError(f"{self.label} is beyond the limit of {MAX_ROWS} rows. Use a sample of its rows.")
        return text + ending
