"""Gathering a table's cells, block by block, into columns of numbers or of coded labels."""

from array import array
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from nldacli.data.columns.answers import find_separator
from nldacli.data.columns.decimals import detect_decimal, holds_choices, surely_holds_choices
from nldacli.data.columns.inference import (
    WITH_UNIT,
    common_sign,
    count_texts,
    has_leading_zeros,
    holds_numbers,
    plain_numbers,
)
from nldacli.data.columns.recoding import recoded
from nldacli.data.dataset import Column
from nldacli.data.notation import (
    ABSENT,
    FRACTION,
    SUMMARY_CAPTION,
    TRUTHS,
    Notation,
    bare_number,
    clean,
    is_number,
    label_meaning,
    sort_labels,
    without_zero_fraction,
)
from nldacli.data.readers.layout import check_size
from nldacli.data.readers.table import MAX_CLASSES, Block, Cells, Table, as_text
from nldacli.data.source import DataSource
from nldacli.errors import InputError, quoted

# "input" and "target" are numbers or labels, as their cells suggest; a target keeps its spelling if it has few values.
FieldKind = Literal["numbers", "labels", "input", "target"]

_ANSWERS = dict.fromkeys(("yes", "y", "checked", "selected", "wahr", "vrai", "verdadero"), 1.0)
_ANSWERS |= dict.fromkeys(("no", "n", "unchecked", "not selected", "falsch", "faux", "falso"), 0.0)


@dataclass(frozen=True)
class Labels:
    names: tuple[str, ...]
    codes: np.ndarray  # positions in `names`; -1 where the cell is missing

    def counts(self) -> dict[str, int]:
        return dict(
            zip(self.names, np.bincount(self.codes + 1, minlength=len(self.names) + 1)[1:].tolist(), strict=True)
        )

    def select(self, rows: np.ndarray) -> "Labels":
        """These rows only, with the labels that they use, in an order that does not depend on the rows'."""
        used = {self.names[code] for code in np.flatnonzero(np.bincount(self.codes[rows] + 1)[1:]).tolist()}
        if all(map(is_number, used)):  # beside a word, 1 and 1.0 are text, and stay as typed
            used = {name for name in used if name == (bare := without_zero_fraction(name)) or bare not in used}
        names = sort_labels(used)
        return Labels(names, self.positions_in(names)[rows])

    def renamed(self, new_of: Mapping[str, str]) -> "Labels":
        return Labels(tuple(new_of.get(without_zero_fraction(name), name) for name in self.names), self.codes)

    def without(self, gaps: Collection[str]) -> "Labels":
        """With gaps in place of these labels."""
        kept = np.array([name not in gaps for name in self.names] + [False])
        codes = np.where(kept, np.cumsum(kept) - 1, -1)[self.codes]
        return Labels(tuple(name for name in self.names if name not in gaps), codes)

    def positions_in(self, known: Sequence[str]) -> np.ndarray:
        """Each row's position in `known`, or -1.

        Failing an exact match, a label matches another spelling of it, if `known` has only one. Yes and no match 1
        and 0 only where both tables have nothing else, since elsewhere 1 may be the code for no.
        """
        exact = {name: position for position, name in enumerate(known)}
        loose: dict[object, int] = {}
        meaning = label_meaning
        if not exact.keys() >= set(self.names):
            if all(_as_answer(name) in (0, 1) for name in (*known, *self.names)):
                meaning = _as_answer
            for name, position in exact.items():
                key = meaning(name)
                loose[key] = -1 if key in loose else position
        found = [exact[name] if name in exact else loose.get(meaning(name), -1) for name in self.names]
        return np.array([*found, -1], dtype=np.int64)[self.codes]


def _as_answer(label: str) -> object:
    return _ANSWERS.get(label.casefold(), label_meaning(label))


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
    signs: dict[str, str]  # the percent or currency sign of each column of numbers
    origins: np.ndarray | None = None  # in a table that was expanded by its counts, the file's row for each row

    def __getitem__(self, name: str) -> Field:
        field = self.gathered[name]
        return field if isinstance(field, Labels) else np.concatenate(field)

    def of_rows(self, rows: np.ndarray) -> "Fields":
        gathered = {
            name: field.select(rows) if isinstance(field, Labels) else [self.numbers(name)[rows]]
            for name, field in self.gathered.items()
        }
        texts = {name: cells[rows] for name, cells in self.texts.items()}
        return replace(self, lines=self.lines[rows], gathered=gathered, texts=texts, origins=rows)

    def file_rows(self, rows: np.ndarray) -> np.ndarray:
        """The positions of these rows among the file's data rows."""
        return rows if self.origins is None else self.origins[rows]

    def place(self, row: int, column: str) -> str:
        return self.table.place(int(self.lines[row]), column)

    def tag(self, name: str) -> np.ndarray:
        """A column that is no input: numbers, or str objects with "" for a gap."""
        if name in self.texts:
            return self.texts[name]
        field = self[name]
        return np.array([*field.names, ""], object)[field.codes] if isinstance(field, Labels) else field

    def has(self, name: str) -> bool:
        return name in self.texts or name in self.gathered

    def labels(self, name: str) -> Labels:
        field = self[name]
        if isinstance(field, Labels):
            return field
        gatherer = _LabelGatherer(self.notation, {})
        gatherer.add(field, ())
        return gatherer.finish()

    def numbers(self, name: str) -> np.ndarray:
        field = self[name]
        if not isinstance(field, Labels):
            return field
        values = _parse(field.names, self.notation, common_sign(field.names))
        if None in values:
            code = values.index(None)
            raise _not_a_number(self.place(int(np.argmax(field.codes == code)), name), field.names[code])
        return _without_marks(np.array([*values, np.nan])[field.codes], self.notation)


def read_fields(
    table: Table,
    kinds: Mapping[str, FieldKind],
    source: DataSource,
    texts: Sequence[str] = (),
    trained: Sequence[Column] = (),
    trained_decimal: str | None = None,
) -> Fields:
    """`texts` are the columns whose cells are wanted as typed, whether or not they are also in `kinds`.

    The columns and the decimal mark of a training table help where this table leaves its own mark in doubt.
    """
    table = recoded(table, source.recodings)
    index_of = {name: index for index, name in enumerate(table.names)}
    first = {name: table.first.columns[index_of[name]] for name in kinds}
    notation = Notation(missing=source.marks, detection_limit=source.detection_limit)
    numeric = {name: cells for name, cells in first.items() if _is_numeric(kinds[name], cells, notation)}
    notation = replace(notation, decimal=source.decimal or detect_decimal(table, numeric, trained, trained_decimal))
    number_gatherers: dict[str, _NumberGatherer] = {}
    label_gatherers: dict[str, _LabelGatherer] = {}
    store = array("d")  # one buffer for all columns grows in place, and goes back to the system whole
    are_choices = holds_choices if notation.decimal == "." else surely_holds_choices
    for name, kind in kinds.items():
        is_choices = kind == "input" and are_choices(first[name])
        if name in numeric and not is_choices and (kind != "target" or len(set(first[name])) > 2 * MAX_CLASSES):
            number_gatherers[name] = _NumberGatherer(table, name, notation, store)
        else:
            value_labels = table.value_labels.get(name, {}) if kind == "labels" else {}
            label_gatherers[name] = _LabelGatherer(notation, value_labels)
    gatherers = number_gatherers | label_gatherers
    typed: dict[str, list[str]] = {name: [] for name in texts}
    lines = array("q")

    def blocks() -> Iterator[Block]:
        yield table.first  # which shows the signs
        plain = [name for name, gatherer in number_gatherers.items() if not gatherer.sign and name not in typed]
        yield from table.rest(notation, {index_of[name] for name in plain})

    for block in blocks():
        lines.extend(block.lines)
        check_size(table.label, len(lines), len(kinds))
        for name, gatherer in gatherers.items():
            gatherer.add(block.columns[index_of[name]], block.lines)
        for name, kept in typed.items():
            kept.extend(map(str.strip, as_text(block.columns[index_of[name]])))
    return Fields(
        table,
        notation,
        np.frombuffer(lines, np.int64),
        {name: gatherers[name].finish() for name in kinds},
        {name: np.array(kept, object) for name, kept in typed.items()},
        {
            name: gatherer.sign or (FRACTION if name in table.fractions else "")
            for name, gatherer in number_gatherers.items()
        },
    )


def _is_numeric(kind: FieldKind, cells: Cells, notation: Notation) -> bool:
    if kind in ("numbers", "labels"):
        return kind == "numbers"
    if isinstance(cells, np.ndarray) or (plain_numbers(cells) is not None and not has_leading_zeros(cells)):
        return True
    counts = count_texts(cells)
    if kind == "input" and find_separator(list(counts), (";", "|")):
        return False  # numbered answers, such as 1;3
    return holds_numbers(counts, notation)


def _parse(texts: Sequence[str], notation: Notation, sign: str) -> list[float | None]:
    values = [notation.number(text, sign) for text in texts]
    truths = [TRUTHS.get(text.lower(), np.nan if notation.is_missing(text) else None) for text in texts[:5]]
    return truths if len(truths) == len(texts) and None not in truths else values


def _not_a_number(place: str, text: str) -> InputError:
    shown = f"{place}: {quoted([text])}"
    if text.startswith(("<", "≤", ">", "≥")) and is_number(bare_number(text)):
        return InputError(
            f"{shown} is a value beyond a detection limit, which is not the same as a missing one. Set "
            "data.detection_limit to limit, half, sqrt2 or zero, to read <x as x, x/2, x/√2 or 0, and >x as x."
        )
    if SUMMARY_CAPTION.fullmatch(text):
        return InputError(f"{shown} marks a row that sums up others, and is no case. Delete the row.")
    cause = ""
    if is_number(text):
        cause = " It is written with another decimal mark or sign than the rest."
    elif WITH_UNIT.fullmatch(text):
        cause = " Numbers may have a % or currency sign if all in the column do, but no other unit."
    return InputError(
        f"{shown} is not a finite number.{cause} Correct the cell, or list the value in data.missing. "
        "A label gets its number from data.recode. For training, the column can also go in data.categorical or "
        "data.drop."
    )


def _without_marks(values: np.ndarray, notation: Notation) -> np.ndarray:
    return np.where(np.isin(values, notation.missing_numbers), np.nan, values) if notation.missing else values


class _NumberGatherer:
    def __init__(self, table: Table, name: str, notation: Notation, store: "array[float]") -> None:
        self.table, self.name, self.notation, self.store = table, name, notation, store
        self.blocks: list[slice] = []
        self.sign: str | None = None  # until the first block has shown it

    def add(self, cells: Cells, lines: Sequence[int]) -> None:
        is_plain = isinstance(cells, np.ndarray) or (self.notation.decimal == "." and not self.sign)
        values = plain_numbers(cells) if is_plain else None
        if values is None or np.isinf(values).any():
            values = self._parsed(as_text(cells), lines)
        self.sign = self.sign or ""
        self.blocks.append(slice(len(self.store), len(self.store) + len(values)))
        self.store.frombytes(_without_marks(values, self.notation).tobytes())

    def _parsed(self, cells: Sequence[str], lines: Sequence[int]) -> np.ndarray:
        distinct = list(dict.fromkeys(cells))
        texts = list(map(clean, distinct))
        if self.sign is None:
            self.sign = common_sign(texts[:1000])
        values = _parse(texts, self.notation, self.sign)
        if None in values:
            wrong = values.index(None)
            raise _not_a_number(self.table.place(lines[cells.index(distinct[wrong])], self.name), texts[wrong])
        value_of = dict(zip(distinct, values, strict=True))
        return np.array([value_of[cell] for cell in cells], dtype=np.float64)

    def finish(self) -> list[np.ndarray]:
        stored = np.frombuffer(self.store, np.float64)
        return [stored[block] for block in self.blocks]


class _LabelGatherer:
    def __init__(self, notation: Notation, value_labels: Mapping[str, str]) -> None:
        self.value_labels = value_labels
        self.absent = ABSENT.union(notation.missing, map(without_zero_fraction, notation.missing))
        self.has_marks = bool(notation.missing)
        self.code_of: dict[str, int] = {}
        self.codes = array("i")

    def add(self, cells: Cells, lines: Sequence[int]) -> None:
        texts = as_text(cells)
        codes = {}
        for cell in dict.fromkeys(texts):
            text = clean(cell)
            if text in self.absent or (self.has_marks and without_zero_fraction(text) in self.absent):
                text = ""
            elif self.value_labels:
                text = self.value_labels.get(text, text).strip()
            codes[cell] = -1 if text in self.absent else self.code_of.setdefault(text, len(self.code_of))
        self.codes.extend(map(codes.__getitem__, texts))

    def finish(self) -> Labels:
        return Labels(tuple(self.code_of), np.frombuffer(self.codes, np.intc))
