"""Weka's ARFF, and KEEL's dialect of it: declarations, then comma-separated rows.

This reader is our own because liac-arff and SciPy each refuse or misread valid files: see tests/data/test_arff.py.
"""

import re
from collections.abc import Sequence
from typing import TextIO

from nldacli.data.notation import clean
from nldacli.data.readers.delimited import DelimitedText, Dialect
from nldacli.data.readers.layout import check_width, to_block
from nldacli.data.readers.table import Table
from nldacli.errors import InputError

_ATTRIBUTE = re.compile(r"""@attribute\s+('(?:\\.|[^'])*'|"[^"]*"|[^\s{]+)\s*(.*)""", re.IGNORECASE)
_OUTPUTS = re.compile(r"@outputs?\s+(.*)", re.IGNORECASE)


def is_arff(lines: Sequence[str]) -> bool:
    statements = (text for text in map(str.strip, lines) if text and not text.startswith("%"))
    return next(statements, "").lower().startswith(("@relation", "@attribute"))


def read_arff(label: str, stream: TextIO, lines: list[str]) -> Table:
    """`lines` are the first of the file, and `stream` holds the rest."""
    start = next((number for number, line in enumerate(lines, 1) if line.strip().lower().startswith("@data")), 0)
    declarations = [line.strip() for line in lines[:start]]
    attributes = [
        (clean(found[1]).replace("\\'", "'"), found[2]) for found in map(_ATTRIBUTE.match, declarations) if found
    ]
    if not attributes:
        raise InputError(f"{label} begins as ARFF, but has no @attribute lines followed by @data. Add them.")
    width = len(attributes)
    check_width(label, width)
    body = "".join(line for line in lines[start:] if not line.lstrip().startswith("%"))
    if body.lstrip().startswith("{"):
        raise InputError(f"{label} is sparse ARFF, which is not supported. Save it as dense ARFF or as CSV.")
    quote = '"' if body.count('"') > body.count("'") else "'"
    delimiter = "," if "," in body or width == 1 else " "
    text = DelimitedText(label, stream, Dialect(delimiter, quote, escape="\\", comment="%"), start + 1)
    outputs = [name for found in map(_OUTPUTS.match, declarations) if found for name in found[1].split(",")]
    return Table(
        label,
        "ARFF",
        tuple(name for name, _ in attributes),
        to_block(label, text.rows(lines[start:]), width),
        lambda notation, numeric: text.blocks(width, notation, numeric),
        row_word="line",
        categorical=frozenset(name for name, kind in attributes if kind.startswith("{")),
        target=tuple(map(clean, outputs)),
    )
