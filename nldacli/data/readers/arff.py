"""Weka's ARFF, dense or sparse, and KEEL's dialect of it.

This reader is our own because liac-arff and SciPy each refuse or misread valid files: see tests/data/test_arff.py.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from nldacli.data.notation import ABSENT, Notation, clean
from nldacli.data.readers.layout import Record, check_width, to_block
from nldacli.data.readers.table import Block, Table
from nldacli.data.readers.text import Text
from nldacli.errors import InputError, quoted

WEIGHT = "{weight}"  # the name that we give to the rows' own weights

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_BEFORE_COMMENT = re.compile(rf"(?:(?<!\w)(?:{_QUOTED})|[^%])*+")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_ROLE = re.compile(r"@(input|output)s?\s+(.*)", re.IGNORECASE)
_BETWEEN_COMMAS = re.compile(rf"(?:^|,)\s*((?:{_QUOTED})(?=\s*(?:,|$))|[^,]*)")
_BETWEEN_SPACES = re.compile(rf"{_QUOTED}|[^\s,]+")
_WEIGHTED = re.compile(r"(?<=.)\{\s*([\d.eE+-]+)\s*\}$")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


class _Attribute(NamedTuple):
    name: str
    kind: str  # nominal, numeric, string or date
    levels: tuple[str, ...] = ()


def is_arff(lines: list[str]) -> bool:
    statements = (text for text in map(str.strip, lines) if text and not text.startswith("%"))
    return next(statements, "").lower().startswith(("@relation", "@attribute"))


def read_arff(label: str, text: Text, lines: list[str]) -> Table:
    """`lines` are the first of the file, and `text` holds the rest."""
    attributes: list[_Attribute] = []
    roles: dict[str, list[str]] = {"input": [], "output": []}
    remaining = iter(lines)
    for number, line in enumerate(text.continuing(remaining), 1):
        statement = _without_comment(line)
        if statement.lower().startswith("@data"):
            break
        if found := _ATTRIBUTE.match(statement):
            attributes.append(_attribute(f"{label}, line {number}", _value(found[1]), found[2]))
            check_width(label, len(attributes))
        elif found := _ROLE.match(statement):
            roles[found[1].lower()] += _values(found[2])
    else:
        attributes = []
    if not attributes:
        raise InputError(f"{label} begins as ARFF, but has no @attribute lines followed by @data. Add them.")
    names = tuple(attribute.name for attribute in attributes)
    first = list(remaining) + text.block()
    body = _Body(label, attributes, any("}" in line and _WEIGHTED.search(_without_comment(line)) for line in first))
    target = tuple(roles["output"] or (names[-1:] if body.is_weighted else ()))
    return Table(
        label,
        "ARFF",
        (*names, WEIGHT) if body.is_weighted else names,
        body.block(first, number + 1),
        lambda notation, numeric: body.blocks(text, notation, numeric),
        row_word="line",
        delimiter=",",
        categorical=frozenset(name for name, kind, _ in attributes if kind == "nominal"),
        numeric=frozenset(name for name, kind, _ in attributes if kind == "numeric"),
        textual=frozenset(name for name, kind, _ in attributes if kind == "string"),
        dates=frozenset(name for name, kind, _ in attributes if kind == "date"),
        ignored=frozenset(names).difference(roles["input"] or names, target or names[-1:]),
        target=target,
        weight=WEIGHT if body.is_weighted else None,
    )


def _attribute(place: str, name: str, declared: str) -> _Attribute:
    if declared.startswith("{") and declared.endswith("}"):
        # To Weka a space parts two levels as a comma does. KEEL lets a level have spaces.
        levels = [*map(_value, _BETWEEN_SPACES.findall(declared[1:-1])), *_values(declared[1:-1])]
        return _Attribute(name, "nominal", tuple(dict.fromkeys(levels)))
    if found := re.match(r"(numeric|real|integer)|string|date", declared.lower()):
        return _Attribute(name, "numeric" if found[1] else found[0])
    raise InputError(
        f"{place}: the attribute '{name}' has the type {quoted([declared])}. The types that can be read are numeric, "
        "string, date and a list in braces, where a value with % needs quotes."
    )


def _without_comment(line: str) -> str:
    found = _BEFORE_COMMENT.match(line) if "%" in line else None
    return (found[0] if found else line).strip()


def _values(text: str) -> list[str]:
    return [_value(cell.strip()) for cell in _BETWEEN_COMMAS.findall(" " + text)]


def _value(cell: str) -> str:
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"":
        return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), cell[1:-1])
    return "?" if cell == "<null>" else cell


@dataclass(frozen=True)
class _Body:
    label: str
    attributes: list[_Attribute]
    is_weighted: bool

    def block(self, lines: list[str], first_line: int) -> Block:
        statements = enumerate(map(_without_comment, lines), first_line)
        rows = [self._row(number, statement) for number, statement in statements if statement]
        return self._checked(to_block(self.label, rows, len(self.attributes) + (1 if self.is_weighted else 0)))

    def blocks(self, text: Text, notation: Notation, numeric: set[int]) -> Iterator[Block]:
        while lines := text.block():
            first_line, joined = text.lines_read - len(lines) + 1, "".join(lines)
            plain = None
            if not self.is_weighted and not any(mark in joined for mark in '%{\\"') and "<null>" not in joined:
                from nldacli.data.readers.arrow import split_plain_lines

                plain = split_plain_lines(lines, first_line, ",", "'", len(self.attributes), notation, numeric)
            yield self.block(lines, first_line) if plain is None else self._checked(plain)

    def _row(self, number: int, statement: str) -> Record:
        weight = "1"
        if statement.endswith("}") and (found := _WEIGHTED.search(statement)):
            statement, weight = statement[: found.start()].rstrip().removesuffix(","), found[1]
            if not self.is_weighted:
                raise InputError(
                    f"{self.label}, line {number} is the first with a weight. End the first row in ,{{1}}."
                )
        cells = self._from_sparse(number, statement) if statement.startswith("{") else _values(statement)
        if len(cells) < len(self.attributes) and "" not in cells:
            cells = [_value(cell) for cell in _BETWEEN_SPACES.findall(statement)]
        return number, [*cells, weight] if self.is_weighted else cells

    def _from_sparse(self, number: int, statement: str) -> list[str]:
        """A value that is left out is 0, or the first of a nominal attribute's levels."""
        cells = [levels[0] if levels else "0" for _, _, levels in self.attributes]
        parts = _BETWEEN_SPACES.findall(statement.strip("{}"))
        try:
            for index, cell in zip(parts[::2], parts[1::2], strict=True):
                cells[int(index)] = _value(cell)
        except (IndexError, ValueError):
            raise InputError(
                f"{self.label}, line {number}: a sparse row holds pairs of an index and a value."
            ) from None
        return cells

    def _checked(self, block: Block) -> Block:
        for (name, _, levels), cells in zip(self.attributes, block.columns, strict=False):
            if levels and isinstance(cells, list | tuple) and (others := set(cells).difference(levels)):
                allowed = {clean(level).casefold() for level in levels} | ABSENT
                if strays := [cells.index(cell) for cell in others if clean(cell).casefold() not in allowed]:
                    raise InputError(
                        f"{self.label}, line {block.lines[min(strays)]}, column '{name}': "
                        f"{quoted([cells[min(strays)]])} is not among the declared values {quoted(levels)}."
                    )
        return block
