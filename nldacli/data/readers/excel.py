"""Excel workbooks, through python-calamine."""

import posixpath
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from nldacli.data.notation import cell_text
from nldacli.data.readers.archives import File, check_unpacking, with_random_access
from nldacli.data.readers.layout import find_layout
from nldacli.data.readers.table import MAX_SHEET_CELLS, Block, Cells, Table
from nldacli.data.source import DataSource
from nldacli.errors import InputError, quoted, suggest

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\b[^>]*?\br="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>(?!</)')
_FORMULA_WITHOUT_VALUE = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f\b[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_BUILT_IN_PERCENT_FORMATS = {"9", "10"}
_PERCENT_FORMAT = re.compile(r'(?:[^"\\_*%]|"[^"]*"|[\\_*].)*%')  # a % that is quoted or escaped does not multiply
_SMALL_SHEET = 1_000_000  # cells; a larger one that is nearly empty has a stray cell


@dataclass(frozen=True)
class _Package:
    """The parts of an .xlsx file, for what calamine does not tell."""

    archive: zipfile.ZipFile
    sheets: dict[str, str]  # the member that holds each
    styles: ElementTree.Element | None


def read_excel(label: str, file: File, source: DataSource, expected: Collection[str]) -> Table:
    opened = with_random_access(file)
    try:
        with opened.open("rb") if isinstance(opened, Path) else opened as stream:
            package = _open_package(label, stream)
            name, sheet, notices = _choose_sheet(label, stream, package, source.sheet)
            percent_cells = _count_percent_cells(package, name) if package else Counter()
    except (CalamineError, zipfile.BadZipFile, zlib.error, KeyError, ElementTree.ParseError) as error:
        raise InputError(
            f"{label} cannot be read as a workbook ({error}). Save it as .xlsx or CSV, without a password."
        ) from None
    values = sheet.to_python(skip_empty_area=False)
    cells = [list(map(cell_text, row)) for row in values]
    merged = [(*first, *last) for first, last in sheet.merged_cell_ranges or () if first[0] < len(cells)]
    for top, left, bottom, right in merged:
        for row in cells[top + 1 : bottom + 1] if left == right and left < len(cells[top]) else ():
            row[left] = cells[top][left]  # a value that spans several rows belongs to each
    rows = [(line, row) for line, row in enumerate(cells, 1) if line > (source.skip_rows or 0) and "".join(row).strip()]
    table = find_layout(label, rows, source, expected)
    for top, left, bottom, right in merged:
        if top < table.header_line <= bottom + 1 and left < min(right, len(table.names) - 1):
            raise InputError(
                f"{label}, row {table.header_line}: the header has merged cells, at '{cells[top][left]}', so some "
                "columns have no name of their own. Unmerge them or, if the names are in a later row, set "
                "data.skip_rows."
            )
    lines, texts = table.first.lines, table.first.columns
    columns = [_typed(column, [values[line - 1][index] for line in lines]) for index, column in enumerate(texts)]
    fractions = [index for index, column in enumerate(texts) if 2 * percent_cells[index] > sum(map(bool, column))]
    return replace(
        table,
        form=f"sheet '{name}', {table.form}",
        first=Block(lines, columns),
        empty_lines=[line for line, row in enumerate(cells, 1) if not "".join(row).strip()],
        fractions=frozenset(table.names[index] for index in fractions),
        notices=(*notices, *table.notices),
    )


def _typed(texts: Cells, values: Sequence[Any]) -> Cells:
    """A column of true numbers, as numbers: they say nothing about the decimal mark of those that are text."""
    kinds = {type(value) for value, text in zip(values, texts, strict=True) if text}
    return np.array([text or "nan" for text in texts], np.float64) if kinds and kinds <= {int, float} else texts


def _open_package(label: str, stream: IO[bytes]) -> _Package | None:
    """None for an .xls file. One may have a zip file inside it, so only the first bytes tell the two apart."""
    if stream.read(2) != b"PK":
        return None
    archive = zipfile.ZipFile(stream)
    check_unpacking(label, archive)
    members = {name.replace("\\", "/").lower(): name for name in archive.namelist()}

    def parse(part: str) -> ElementTree.Element:
        with archive.open(members[part.lower()]) as xml:
            return ElementTree.parse(xml).getroot()

    def links(part: str) -> dict[str, str]:
        """The parts that a part refers to, by the link's id and also by its type."""
        folder, name = posixpath.split(part)
        found = {}
        for link in parse(posixpath.join(folder, "_rels", f"{name}.rels")):
            target = posixpath.normpath(posixpath.join("/", folder, link.attrib["Target"])).lstrip("/")
            found[link.attrib["Id"]] = found[posixpath.basename(link.attrib["Type"])] = target
        return found

    workbook = links("")["officeDocument"]
    parts = links(workbook)
    sheets = {
        sheet.attrib["name"]: members.get(parts.get(link, "").lower(), "")
        for sheet in parse(workbook).iterfind(".//{*}sheet")
        for key, link in sheet.items()
        if key.endswith("}id")
    }
    return _Package(archive, sheets, parse(parts["styles"]) if parts.get("styles", "").lower() in members else None)


def _choose_sheet(
    label: str, stream: IO[bytes], package: _Package | None, wanted: str | None
) -> tuple[str, CalamineSheet, list[str]]:
    """The sheet that is asked for, or else the largest visible one."""
    uncomputed = {}
    stream.seek(0)
    with CalamineWorkbook.from_filelike(stream) as book:  # given no name, it tells the format by the content
        if wanted is not None and wanted not in book.sheet_names:
            raise InputError(f"{label} has no sheet '{wanted}' (data.sheet). {suggest(wanted, book.sheet_names)}")
        worksheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        visible = [sheet.name for sheet in worksheets if sheet.visible == SheetVisibleEnum.Visible]
        if not (names := visible if wanted is None else [wanted]):
            raise InputError(f"{label} has no visible sheet of cells. Name a sheet in data.sheet.")
        if package:
            for name in names:
                with package.archive.open(package.sheets[name]) as xml:
                    uncomputed[name] = _inspect(f"{label}, sheet '{name}'", xml)
        sheets = {name: book.get_sheet_by_name(name) for name in names}
    name = max(sheets, key=lambda name: sheets[name].height * sheets[name].width)
    if cell := uncomputed.get(name):
        raise InputError(
            f"{label}, sheet '{name}': cell {cell} has a formula whose value was never computed. Open the workbook in "
            "a spreadsheet program and save it again."
        )
    others = [other for other in sheets if other != name and sheets[other].height]
    notice = f"Read the largest visible sheet of {label}, '{name}'; data.sheet chooses {quoted(others)} instead."
    return name, sheets[name], [notice] if others else []


def _inspect(place: str, xml: IO[bytes]) -> str | None:
    """Refuse a sheet that spans too many cells. Returns the first formula that has no value.

    calamine cannot tell either: it allocates the whole rectangle at once, and reads such a formula as an empty cell.
    """
    filled, last_row, last_column, uncomputed, tail = 0, 0, b"A", None, b""
    while chunk := xml.read(1 << 22):
        chunk = tail + chunk
        tail = chunk[-1000:]  # a cell may straddle two chunks
        if found := _FILLED_CELL.findall(chunk):
            filled += len(found)
            last_row = max(last_row, *map(int, {row for _, row in found}))
            last_column = max({last_column, *(column for column, _ in found)}, key=lambda name: (len(name), name))
        if uncomputed is None and b"<f" in chunk and (formula := _FORMULA_WITHOUT_VALUE.search(chunk)):
            uncomputed = formula[1].decode()
    if _column_number(last_column) * last_row > min(MAX_SHEET_CELLS, max(_SMALL_SHEET, 20 * filled)):
        raise InputError(
            f"{place} reaches to cell {last_column.decode()}{last_row}. The limit is {MAX_SHEET_CELLS} cells, of which "
            "one in twenty must be filled. Delete stray cells beyond the table, or save it as CSV."
        )
    return uncomputed


def _count_percent_cells(package: _Package, name: str) -> Counter[int]:
    """For each column, from 0, how many of its filled cells are shown as percentages. calamine reads no formats."""
    if (styles := package.styles) is None:
        return Counter()
    formats = _BUILT_IN_PERCENT_FORMATS.union(
        entry.get("numFmtId", "")
        for entry in styles.iterfind("{*}numFmts/{*}numFmt")
        if _PERCENT_FORMAT.match(entry.get("formatCode", ""))
    )
    wanted = [
        b"%d" % index for index, xf in enumerate(styles.iterfind("{*}cellXfs/{*}xf")) if xf.get("numFmtId") in formats
    ]
    styled = re.compile(
        rb'<(?:\w+:)?c\b(?=[^>]*\bs="(?:%b)")[^>]*?\br="([A-Z]{1,3})\d+"[^>]*(?<!/)>' % b"|".join(wanted)
    )
    letters = Counter[bytes]()
    with package.archive.open(package.sheets[name]) as xml:
        # A cell that straddles two chunks is lost, which a majority can bear.
        while wanted and (chunk := xml.read(1 << 22)):
            letters.update(styled.findall(chunk))
    return Counter({_column_number(column) - 1: count for column, count in letters.items()})


def _column_number(letters: bytes) -> int:
    return sum(26**power * (letter - 64) for power, letter in enumerate(reversed(letters)))
