"""The series-matrix files of the Gene Expression Omnibus: lines about the samples, then a table of one column each."""

import csv
from collections.abc import Iterator
from dataclasses import replace

from nldacli.data.notation import Notation
from nldacli.data.readers.delimited import read_delimited
from nldacli.data.readers.table import Block, Table
from nldacli.data.readers.text import Text
from nldacli.data.source import DataSource
from nldacli.errors import InputError

_BEGIN = "!series_matrix_table_begin"


def is_series_matrix(lines: list[str]) -> bool:
    return bool(lines) and lines[0].lstrip('"').startswith(("!Series_", "!Sample_", _BEGIN))


def read_series_matrix(text: Text, lines: list[str], source: DataSource) -> Table:
    """The samples' characteristics, such as `tissue: liver`, become last rows, which are no inputs unless named."""
    label = text.label
    if not source.transpose:
        raise InputError(
            f"{label} is a GEO series matrix, which has a sample in each column. Set data.transpose to true, and "
            "give the target in data.labels, or name one of the samples' characteristics in data.target."
        )
    characteristics: dict[str, dict[int, str]] = {}
    remaining = iter(lines)
    for line in text.continuing(remaining):
        if line.startswith(_BEGIN):
            break
        if line.lstrip('"').startswith("!Sample_characteristics"):
            # Each cell has its own tag: where a sample lacks a characteristic, its later ones move up a line.
            for position, cell in enumerate(next(csv.reader([line], delimiter="\t"))[1:], 1):
                tag, colon, value = cell.partition(":")
                if colon:
                    characteristics.setdefault(tag.strip(), {}).setdefault(position, value.strip())
    else:
        raise InputError(f"{label} begins as a GEO series matrix, but lacks the line {_BEGIN}. Download it again.")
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
