"""Gathering a table's cells, block by block, into columns of numbers or of coded labels."""

import re
import unicodedata
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain
from typing import Literal

import numpy as np

from nldacli.data.columns.inference import count_texts, detect_decimal, holds_numbers, plain_numbers
from nldacli.data.limits import MAX_CATEGORIES, MAX_CELLS, MAX_CLASSES, MAX_ROWS
from nldacli.data.notation import ABSENT, Notation, clean, sort_labels, without_zero_fraction
from nldacli.data.readers.table import Cells, Table, as_text, quoted
from nldacli.data.source import DataSource
from nldacli.errors import InputError

# "input" and "target" are numbers or labels, as their cells suggest; a target keeps its spelling if it has few values.
Kind = Literal["numbers", "labels", "input", "target"]

_PLAIN_NUMBER = re.compile(r"[+-]?\d+(\.\d+|,\d\d?)?")


@dataclass(frozen=True)
class Labels:
    names: tuple[str, ...]
    codes: np.ndarray  # positions in `names`; -1 where the cell is missing
    complete: bool = True  # False if there were too many to keep

    def counts(self) -> dict[str, int]:
        return dict(zip(self.names, np.bincount(self.codes + 1, minlength=1)[1:].tolist(), strict=True))

    def select(self, rows: np.ndarray) -> "Labels":
        """These rows only, with the labels that they use, in an order that does not depend on the rows'."""
        used = {self.names[code] for code in np.unique(self.codes[rows]) if code >= 0}
        names = sort_labels(name for name in used if name == (bare := without_zero_fraction(name)) or bare not in used)
        return Labels(names, self.positions_in(names)[rows])

    def positions_in(self, known: Sequence[str]) -> np.ndarray:
        """Each row's position in `known`, or -1.

        Failing an exact match, a label matches another spelling of it, if `known` has only one.
        """
        exact = {name: position for position, name in enumerate(known)}
        loose: dict[object, int] = {}
        if not exact.keys() >= set(self.names):
            for name, position in exact.items():
                key = _meaning(name)
                loose[key] = -1 if key in loose else position
        found = [exact[name] if name in exact else loose.get(_meaning(name), -1) for name in self.names]
        return np.array([*found, -1], dtype=np.int64)[self.codes]


def _meaning(label: str) -> object:
    """The same for 1, 01, 1.0, 1,0, +1 and TRUE, and for words that differ in case or spacing."""
    if _PLAIN_NUMBER.fullmatch(label):
        return Decimal(label.replace(",", "."))
    folded = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    return {"true": 1, "false": 0}.get(folded, folded)


Field = np.ndarray | Labels


@dataclass(frozen=True)
class Fields:
    """The columns that were asked for, over all rows."""

    table: Table
    notation: Notation
    lines: np.ndarray
    # Numbers stay in their blocks until a column is asked for: joining them all would double the memory.
    gathered: dict[str, list[np.ndarray] | Labels]
    texts: dict[str, np.ndarray]  # cells as typed

    def __getitem__(self, name: str) -> Field:
        field = self.gathered[name]
        return field if isinstance(field, Labels) else np.concatenate(field)

    def place(self, row: int, column: str) -> str:
        return self.table.place(int(self.lines[row]), column)

    def labels(self, name: str) -> Labels:
        field = self[name]
        if isinstance(field, Labels):
            return field
        gatherer = _LabelGatherer(self.notation, MAX_ROWS)
        gatherer.add(field, ())
        return gatherer.finish()

    def numbers(self, name: str) -> np.ndarray:
        field = self[name]
        if not isinstance(field, Labels):
            return field
        values = [self.notation.number(text) for text in field.names]
        if None in values:
            code = values.index(None)
            raise _not_a_number(self.place(int(np.argmax(field.codes == code)), name), field.names[code])
        return _without_marks(np.array([*values, np.nan])[field.codes], self.notation)


def read_fields(
    table: Table,
    kinds: Mapping[str, Kind],
    source: DataSource,
    usual_decimal: str | None = None,
    texts: Sequence[str] = (),
) -> Fields:
    """`texts` are the columns whose cells are wanted as typed, whether or not they are also in `kinds`."""
    index_of = {name: index for index, name in enumerate(table.names)}
    marks = Notation(missing=source.missing)
    numeric = {name for name, kind in kinds.items() if _is_numeric(kind, table.first.columns[index_of[name]], marks)}
    voters = [index_of[name] for name in kinds if name in numeric]
    notation = Notation(source.decimal or detect_decimal(table, voters, usual_decimal), source.missing)
    gatherers: dict[str, _NumberGatherer | _LabelGatherer] = {}
    store = array("d")  # one buffer for all columns grows in place, and goes back to the system whole
    for name, kind in kinds.items():
        cells = table.first.columns[index_of[name]]
        if name in numeric and (kind != "target" or len(set(cells)) > 2 * MAX_CLASSES):
            gatherers[name] = _NumberGatherer(table, name, notation, store)
        else:
            gatherers[name] = _LabelGatherer(notation, MAX_CATEGORIES if kind == "input" else MAX_ROWS)
    as_numbers = {index_of[name] for name, gatherer in gatherers.items() if isinstance(gatherer, _NumberGatherer)}
    as_numbers -= {index_of[name] for name in texts}
    typed: dict[str, list[str]] = {name: [] for name in texts}
    lines = array("q")
    for block in chain([table.first], table.rest(notation, as_numbers)):
        lines.extend(block.lines)
        if len(lines) > MAX_ROWS or len(lines) * len(kinds) > MAX_CELLS:
            raise InputError(
                f"{table.label} is beyond the limit of {MAX_ROWS} rows or {MAX_CELLS} cells. "
                "Use a sample of its rows, or fewer columns with data.features."
            )
        for name, gatherer in gatherers.items():
            gatherer.add(block.columns[index_of[name]], block.lines)
        for name, kept in typed.items():
            kept.extend(map(str.strip, as_text(block.columns[index_of[name]])))
    values = {name: gatherer.finish() for name, gatherer in gatherers.items()}
    return Fields(
        table,
        notation,
        np.frombuffer(lines, np.int64),
        values,
        {name: np.array(kept, object) for name, kept in typed.items()},
    )


def _is_numeric(kind: Kind, cells: Cells, notation: Notation) -> bool:
    if kind in ("numbers", "labels"):
        return kind == "numbers"
    return plain_numbers(cells) is not None or holds_numbers(count_texts(cells), notation)


def _not_a_number(place: str, text: str) -> InputError:
    return InputError(
        f"{place}: {quoted([text])} is not a finite number. Correct the cell, or list the value in data.missing. "
        "For training, the column can also go in data.categorical or data.drop."
    )


def _without_marks(values: np.ndarray, notation: Notation) -> np.ndarray:
    return np.where(np.isin(values, notation.missing_numbers), np.nan, values) if notation.missing else values


class _NumberGatherer:
    def __init__(self, table: Table, name: str, notation: Notation, store: "array[float]") -> None:
        self.table, self.name, self.notation, self.store = table, name, notation, store
        self.blocks: list[slice] = []

    def add(self, cells: Cells, lines: Sequence[int]) -> None:
        values = plain_numbers(cells) if self.notation.decimal == "." or isinstance(cells, np.ndarray) else None
        if values is None or np.isinf(values).any():
            texts = as_text(cells)
            parsed = {text: self.notation.number(clean(text)) for text in dict.fromkeys(texts)}
            for text, value in parsed.items():
                if value is None:
                    raise _not_a_number(self.table.place(lines[texts.index(text)], self.name), clean(text))
            values = np.array([parsed[text] for text in texts], dtype=np.float64)
        self.blocks.append(slice(len(self.store), len(self.store) + len(values)))
        self.store.frombytes(_without_marks(values, self.notation).tobytes())

    def finish(self) -> list[np.ndarray]:
        stored = np.frombuffer(self.store, np.float64)
        return [stored[block] for block in self.blocks]


class _LabelGatherer:
    def __init__(self, notation: Notation, most: int) -> None:
        self.absent = ABSENT.union(notation.missing)
        self.most = most
        self.code_of: dict[str, int] = {}
        self.codes = array("i")
        self.complete = True

    def add(self, cells: Cells, lines: Sequence[int]) -> None:
        if len(self.code_of) > self.most:
            self.complete = False
            return
        texts = as_text(cells)
        codes = {}
        for cell in dict.fromkeys(texts):
            text = clean(cell)
            codes[cell] = -1 if text in self.absent else self.code_of.setdefault(text, len(self.code_of))
        self.codes.extend(map(codes.__getitem__, texts))

    def finish(self) -> Labels:
        return Labels(tuple(self.code_of), np.frombuffer(self.codes, np.intc), self.complete)
