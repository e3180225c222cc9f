"""What every file format is turned into: named columns of cells, a block of rows at a time."""

from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nldacli.data.notation import Notation, format_number

Cells = Sequence[str] | np.ndarray  # text as typed, or float64 where the format has numbers of its own

# The largest tables that are accepted. Beyond these, a mistake is likelier than a real table.
MAX_ROWS = 20_000_000
MAX_COLUMNS = 25_000  # the human genes, and some columns about each sample
MAX_CELLS = 500_000_000  # 4 GB as float64
MAX_CATEGORIES = 100_000
MAX_CLASSES = 500
MAX_SUBGROUP_LEVELS = 100
MAX_LINE_CHARACTERS = 4_000_000
MAX_SHEET_CELLS = 30_000_000  # a workbook is read whole
MAX_UNPACKED_BYTES = 2_000_000_000  # of a workbook or a zip file
MAX_MEMBER_BYTES = 200_000_000  # of a file in a zip that is no text, and so is unpacked into memory


@dataclass(frozen=True)
class Block:
    lines: Sequence[int]  # where each row is in the file
    columns: Sequence[Cells]


@dataclass(frozen=True)
class Table:
    label: str  # what messages call it
    form: str  # what the summary says of its format
    names: tuple[str, ...]  # "" where the header leaves a column unnamed
    first: Block
    # Told the positions of the numeric columns, a reader can deliver them as numbers, which is much faster.
    rest: Callable[[Notation, set[int]], Iterable[Block]] = lambda notation, numeric: ()
    has_header: bool = True
    row_word: str = "row"
    delimiter: str | None = None
    header_line: int = 0
    empty_lines: Sequence[int] = ()  # rows of empty cells, which are in no block; it grows as blocks are read
    # What the format itself declares about its columns:
    categorical: frozenset[str] = frozenset()
    numeric: frozenset[str] = frozenset()
    textual: frozenset[str] = frozenset()  # no numbers, though perhaps identifiers
    dates: frozenset[str] = frozenset()
    fractions: frozenset[str] = frozenset()  # shown as percentages, so that 0.2 is 20%
    ignored: frozenset[str] = frozenset()  # not meant as inputs
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by column and code
    orders: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # of ordered categories, lowest first
    gap_codes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by column; the cells have gaps for them
    id: str | None = None  # the samples' names, in a table that was transposed or joined
    target: tuple[str, ...] = ()
    weight: str | None = None
    test_start: int | None = None
    notices: tuple[str, ...] = ()

    def place(self, line: int, column: str) -> str:
        return f"{self.label}, {self.row_word} {line}, column '{column}'"

    def column(self, name: str) -> Cells:
        """Its cells in the first block."""
        return self.first.columns[self.names.index(name)]

    def renamed(self, names: Sequence[str]) -> "Table":
        """With other names for the columns, each of which keeps what the format declares about it."""
        pairs = list(zip(self.names, names, strict=True))

        def follow(declared: frozenset[str]) -> frozenset[str]:
            return frozenset(new for old, new in pairs if old in declared)

        return replace(
            self,
            names=tuple(names),
            categorical=follow(self.categorical),
            numeric=follow(self.numeric),
            textual=follow(self.textual),
            dates=follow(self.dates),
            fractions=follow(self.fractions),
            ignored=follow(self.ignored),
            value_labels={new: self.value_labels[old] for old, new in pairs if old in self.value_labels},
            orders={new: self.orders[old] for old, new in pairs if old in self.orders},
            gap_codes={new: self.gap_codes[old] for old, new in pairs if old in self.gap_codes},
        )


def whole(table: Table) -> Table:
    """The table with all its rows in the first block."""
    if not (later := list(table.rest(Notation(), set()))):
        return table
    blocks = [table.first, *later]
    columns = [
        [cell for part in parts for cell in as_text(part)]
        for parts in zip(*(block.columns for block in blocks), strict=True)
    ]
    lines = [line for block in blocks for line in block.lines]
    return replace(table, first=Block(lines, columns), rest=lambda notation, numeric: ())


def with_empty_rows(table: Table) -> Table:
    """With the rows of empty cells that stand among the data, so that predictions can be pasted beside the table."""

    def filled(block: Block, after: int) -> Block:
        empty = table.empty_lines[bisect(table.empty_lines, after) : bisect(table.empty_lines, block.lines[-1])]
        if not empty:
            return block
        places = np.searchsorted(block.lines, empty)
        columns = [
            np.insert(cells, places, np.nan)
            if isinstance(cells, np.ndarray)
            else np.insert(np.array(cells, object), places, "").tolist()
            for cells in block.columns
        ]
        return Block(sorted([*block.lines, *empty]), columns)

    def rest(notation: Notation, numeric: set[int]) -> Iterator[Block]:
        last_line = table.first.lines[-1]
        for block in table.rest(notation, numeric):
            if block.lines:
                yield filled(block, last_line)
                last_line = block.lines[-1]

    return replace(table, first=filled(table.first, table.header_line or table.first.lines[0]), rest=rest)


def as_text(cells: Cells) -> Sequence[str]:
    return list(map(format_number, cells.tolist())) if isinstance(cells, np.ndarray) else cells
