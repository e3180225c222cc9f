"""Writing files whole or not at all, and CSV in which a label stays text when a spreadsheet opens it."""

import csv
import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

Row = Mapping[str, Any]

# A lone sign or a signed number is no formula. A formula after apostrophes gets one more, so that reading can undo it.
_FORMULA = re.compile(r"'*(?:[=@\t\r]|[+-](?!(?:\d+\.?\d*(?:[eE][+-]?\d+)?)?\Z))")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a temporary path to write to. It replaces `path` at the end, unless there was an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_whole(path: Path, content: str | bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


def guarded(text: str) -> str:
    """With an apostrophe in front, if a spreadsheet would take the text for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return guarded(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    return None if isinstance(value, float) and math.isnan(value) else value


def csv_writer(file: IO[str]) -> Any:
    return csv.writer(file, lineterminator="\n")


def write_table(path: Path, rows: Iterable[Row], columns: Sequence[str] = ()) -> None:
    """`columns` come first, and are there even if no row has them."""
    rows = list(rows)
    names = list(dict.fromkeys([*columns, *(name for row in rows for name in row)]))
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv_writer(file)
        writer.writerow(map(guarded, names))
        writer.writerows([_cell(row.get(name)) for name in names] for row in rows)


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = ([unguarded(cell) for cell in line] for line in csv.reader(file) if any(line))
        names = next(lines, [])
        return [dict(zip(names, line, strict=True)) for line in lines]
