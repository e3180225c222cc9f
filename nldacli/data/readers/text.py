"""The lines of a text file, a block at a time, within the limits on size."""

import codecs
from collections import deque
from collections.abc import Iterable, Iterator
from io import BufferedIOBase, IncrementalNewlineDecoder, StringIO
from typing import IO

import webencodings

from nldacli.data.readers.table import MAX_LINE_CHARACTERS, MAX_ROWS
from nldacli.errors import InputError

BLOCK_BYTES = 1 << 21
FEWEST_LINES = 128  # each block costs time for each column, so a wide table needs larger blocks

Bytes = IO[bytes] | BufferedIOBase


class Text:
    """A byte-order mark says what the encoding is. Without one it is `encoding`, or else UTF-8."""

    def __init__(self, label: str, stream: Bytes, encoding: str | None) -> None:
        self.label = label
        self.lines_read = 0
        self.empty_lines: list[int] = []  # those with delimiters and nothing else, as the reader finds them
        self._stream = stream
        codec = codecs.lookup(encoding or "utf-8")
        decoder = webencodings.IncrementalDecoder(webencodings.Encoding(codec.name, codec), errors="strict")
        if codec.name.startswith("utf-32"):  # its mark begins with that of UTF-16
            decoder = codec.incrementaldecoder()
        self._decoder = IncrementalNewlineDecoder(decoder, translate=True)
        self._waiting = deque[str]()
        self._unfinished_line = ""

    def block(self) -> list[str]:
        """The next whole lines; none at the end."""
        for _ in range(16):
            if len(self._waiting) >= FEWEST_LINES or not self._read():
                break
        lines = list(self._waiting)
        self._waiting.clear()
        self.lines_read += len(lines)
        return lines

    def put_back(self, lines: list[str]) -> None:
        """Undo the reading of the last lines."""
        self._waiting.extendleft(reversed(lines))
        self.lines_read -= len(lines)

    def continuing(self, lines: Iterable[str]) -> Iterator[str]:
        """These lines, and then further ones from the file for as long as they are asked for."""
        yield from lines
        while self._waiting or self._read():
            self.lines_read += 1
            yield self._waiting.popleft()

    def _read(self) -> bool:
        """Add at least one line to those that wait, unless the file has ended."""
        while True:
            data = self._stream.read(BLOCK_BYTES)
            lines = StringIO(self._unfinished_line + self._decoder.decode(data, final=not data)).readlines()
            lines_before = self.lines_read + len(self._waiting)
            if lines and len(lines[0]) > MAX_LINE_CHARACTERS:  # the others are shorter than a block
                raise InputError(
                    f"{self.label}, line {lines_before + 1} is beyond the limit of {MAX_LINE_CHARACTERS} characters. "
                    "Give a table with one line for each case."
                )
            if lines_before > 2 * MAX_ROWS:  # blank lines too take time to read
                raise InputError(f"{self.label} is beyond the limit of {MAX_ROWS} rows. Use a sample of its rows.")
            self._unfinished_line = lines.pop() if data and lines and not lines[-1].endswith("\n") else ""
            self._waiting.extend(lines)
            if lines or not data:
                return bool(lines)
