"""Deciding whether a table writes decimals with a point or a comma, where 1.234 and 1,234 could be either."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import NamedTuple

import numpy as np

from nldacli.data.columns.ranges import is_plausible
from nldacli.data.dataset import Column
from nldacli.data.notation import bare_number, clean, parse_number
from nldacli.data.readers.table import Cells, Table
from nldacli.errors import InputError

_CELLS_EXAMINED = 100
_ENOUGH_VOTES = 5
_CHOICES = re.compile(r"[1-9]\d?(,[1-9]\d?)+")
_REMEDY = "Set data.decimal to point or comma, whichever is this file's decimal mark."


class _Witness(NamedTuple):
    column: str
    cell: str


def detect_decimal(table: Table, cells_of: Mapping[str, Cells], trained: Iterable[Column], known: str | None) -> str:
    """The mark that the numeric columns show. `trained` and `known` are the columns and the mark of training."""
    texts_of = {name: cells for name, cells in cells_of.items() if not isinstance(cells, np.ndarray)}
    if table.delimiter != ";" and known is None and not any("," in "".join(cells) for cells in texts_of.values()):
        return "."
    certain: dict[str, _Witness] = {}
    choices: _Witness | None = None
    doubtful: dict[str, list[_Witness]] = {}
    for name, cells in texts_of.items():
        votes: dict[str, list[str]] = {".": [], ",": []}
        for cell in islice((cell for cell in dict.fromkeys(cells) if "," in cell or "." in cell), _CELLS_EXAMINED):
            marks = [mark for mark in ".," if _value(cell, mark) is not None]
            if len(marks) == 2:
                doubtful.setdefault("," if "," in cell else ".", []).append(_Witness(name, cell))
            elif marks:
                votes[marks[0]].append(cell)
                if len(votes[marks[0]]) == _ENOUGH_VOTES:
                    break
        mark = max(votes, key=lambda mark: len(votes[mark]))
        if surely_holds_choices(cells):
            continue
        if mark == "," and holds_choices(cells):
            choices = choices or _Witness(name, votes[mark][0])
        elif votes[mark]:
            certain.setdefault(mark, _Witness(name, votes[mark][0]))
    if len(certain) == 2:
        raise _conflict(table, cells_of, certain["."], certain[","])
    if certain:
        return next(iter(certain))
    if choices and "." in doubtful:
        raise _conflict(table, cells_of, doubtful["."][0], choices)
    if choices:
        return ","
    if not doubtful:
        return known or "."
    if mark_or_none := _settle(table, doubtful, {column.name: column for column in trained}, known):
        return mark_or_none
    witness = doubtful.get(",", doubtful.get(".", []))[0]
    raise InputError(f"{_shown(table, cells_of, witness)} may have a decimal mark or a thousands separator. {_REMEDY}")


def holds_choices(cells: Cells) -> bool:
    """Whether the commas could be those of answers such as 1,3: no part is 0 or repeated, as in decimals some are."""
    if isinstance(cells, np.ndarray) or "," not in "".join(cells):
        return False
    lists = Counter(clean(cell) for cell in cells if "," in cell)
    return lists.total() > 2 and all(
        _CHOICES.fullmatch(text) and len(set(text.split(","))) == text.count(",") + 1 for text in lists
    )


def surely_holds_choices(cells: Cells) -> bool:
    """Some list has three parts, or there are many and all of them rise, as the digits of decimals do not."""
    if not holds_choices(cells):
        return False
    lists = [list(map(int, clean(cell).split(","))) for cell in cells if "," in cell]
    all_rise = all(parts == sorted(parts) for parts in lists)
    answers = {part for parts in lists for part in parts}
    stand_alone = answers <= {int(cell) for cell in map(clean, set(cells)) if cell.isdecimal()}
    return max(map(len, lists)) > 2 or (all_rise and stand_alone and len(lists) >= 10 and len(answers) > 2)


def _settle(
    table: Table, doubtful: Mapping[str, list[_Witness]], trained: Mapping[str, Column], known: str | None
) -> str | None:
    """The decimal mark of a table whose cells all have three digits after their mark."""
    witnesses = [witness for group in doubtful.values() for witness in group if witness.column in trained]
    fitting = [
        mark for mark in ".," if all(is_plausible(_value(cell, mark) or 0, trained[name]) for name, cell in witnesses)
    ]
    if len(fitting) == 1:
        return fitting[0]
    if table.delimiter == "," and (known or "," not in doubtful):
        return "."
    # How the training file was written says nothing of this one. Only a model without ranges has nothing better.
    if known in doubtful and all(trained[witness.column].range is None for witness in witnesses):
        return known
    return "." if table.delimiter != ";" and "," not in doubtful else None


def _value(cell: str, mark: str) -> float | None:
    return parse_number(bare_number(clean(cell)), mark)


def _shown(table: Table, cells_of: Mapping[str, Cells], witness: _Witness) -> str:
    line = table.first.lines[list(cells_of[witness.column]).index(witness.cell)]
    return f"{table.place(line, witness.column)}: '{clean(witness.cell)}'"


def _conflict(table: Table, cells_of: Mapping[str, Cells], point: _Witness, comma: _Witness) -> InputError:
    return InputError(
        f"{_shown(table, cells_of, point)} seems to have a decimal point, but '{clean(comma.cell)}' in column "
        f"'{comma.column}' a decimal comma. {_REMEDY} A column of codes goes in data.categorical, "
        "and one of lists such as 1,3 in data.several_answers."
    )
