"""Writing files whole or not at all, and CSV in which a label stays text when a spreadsheet opens it."""

import csv
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

Row = Mapping[str, Any]

# A lone sign or a signed number is no formula. A formula after apostrophes gets one more, so that reading can undo it.
_FORMULA = re.compile(r"'*(?:[=@\t\r]|[+-](?!(?:\d+\.?\d*(?:[eE][+-]?\d+)?)?\Z))")


def write_whole(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def matching(folder: Path, patterns: Iterable[str]) -> list[str]:
    return [path.relative_to(folder).as_posix() for pattern in patterns for path in sorted(folder.glob(pattern))]


def guarded(text: str) -> str:
    """With an apostrophe in front, if a spreadsheet would take the text for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        lines = ([unguarded(cell) for cell in line] for line in csv.reader(file) if any(line))
        names = next(lines, [])
        return [dict(zip(names, line, strict=True)) for line in lines]
