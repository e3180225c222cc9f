"""`data.recode`, and `data.missing` by column: cells are replaced before anything else looks at them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from nldacli.data.notation import Notation, clean, is_word, parse_number
from nldacli.data.readers.table import Block, Cells, Table, as_text
from nldacli.data.source import DataSource, Recodings


def merged(*recodings: Recodings) -> dict[str, dict[str, str]]:
    """Where several name the same cell of a column, the last one holds."""
    together: dict[str, dict[str, str]] = {}
    for each in recodings:
        for name, pairs in each.items():
            together.setdefault(name, {}).update(pairs)
    return together


def remembered_recodings(table: Table, source: DataSource) -> dict[str, dict[str, str]]:
    """What a model applies to new tables: the user's recodings, and the gaps that this table's format declares."""
    gaps = {}
    for name, codes in table.gap_codes.items():
        labels = table.value_labels.get(name, {})  # which an export may write in place of the codes
        in_use = {label for code, label in labels.items() if code not in codes}
        words = [label for label in labels.values() if label not in in_use and is_word(label)]
        gaps[name] = dict.fromkeys([*codes, *words], "")
    return merged(gaps, source.recodings)


def recoded(table: Table, recodings: Recodings) -> Table:
    places = {index: name for index, name in enumerate(table.names) if recodings.get(name)}
    if not places:
        return table

    def recode(block: Block) -> Block:
        columns = list(block.columns)
        for index, name in places.items():
            columns[index] = _recoded_cells(columns[index], recodings[name], table.value_labels.get(name, {}))
        return replace(block, columns=columns)

    def rest(notation: Notation, numeric: set[int]) -> Iterator[Block]:
        return map(recode, table.rest(notation, numeric - places.keys()))

    return replace(table, first=recode(table.first), rest=rest)


def _recoded_cells(cells: Cells, pairs: Mapping[str, str], value_labels: Mapping[str, str]) -> Cells:
    new_of = {_key(old): new for old, new in pairs.items()}
    new_of = {_key(code): new_of[_key(label)] for code, label in value_labels.items() if _key(label) in new_of} | new_of
    new_of |= {clean(old): new for old, new in pairs.items()}  # where 1 and 01 are both named, each has its own
    texts = as_text(cells)
    replaced = {cell: new_of.get(clean(cell), new_of.get(_key(cell), cell)) for cell in set(texts)}
    if isinstance(cells, np.ndarray):  # numbers stay numbers, which no decimal mark applies to
        numbers = {cell: parse_number(new, ".") if new else np.nan for cell, new in replaced.items()}
        if None not in numbers.values():
            return np.array([numbers[cell] for cell in texts], np.float64)
    return [replaced[cell] for cell in texts]


def _key(cell: str) -> str | float:
    """The same for 0, 0.0 and 0,0."""
    text = clean(cell)
    number = parse_number(text, ".")
    number = parse_number(text, ",") if number is None else number
    return text if number is None or abs(number) > 2**53 else number
