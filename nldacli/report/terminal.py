"""Sheets in a terminal. No figure is cut: in a wide table an interval goes under its figure, or columns go below."""

import io
from collections.abc import Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from nldacli.report.tables.sheets import INTERVAL, WARNING, Sheet, column_parts, visible

_GAP = 2


def show(console: Console, sheet: Sheet) -> None:
    if sheet.title:
        console.print(Text(visible(sheet.title), "bold"))
    if sheet.header:
        _show_table(console, sheet)
    for line in sheet.note.splitlines():
        style = "bold yellow" if line.startswith(WARNING) else "italic" if sheet.header else ""
        console.print(Text(visible(line), style))


def height(sheet: Sheet, width: int) -> int:
    """How many lines it takes."""
    text = io.StringIO()
    show(Console(file=text, width=width, legacy_windows=False), sheet)
    return text.getvalue().count("\n")


def _show_table(console: Console, sheet: Sheet) -> None:
    columns = [[Text(visible(cell)) for cell in column] for column in zip(sheet.header, *sheet.rows, strict=True)]
    if sum(_widths(columns, console.width)) + _GAP * (len(columns) - 1) > console.width:
        columns[sheet.labels :] = [list(map(_stacked, column)) for column in columns[sheet.labels :]]
    widths = _widths(columns, console.width)
    for part in column_parts([width + _GAP for width in widths], sheet.labels, console.width + _GAP):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, _GAP - 1))
        for index in part:
            if index < sheet.labels:
                table.add_column(columns[index][0], width=widths[index], overflow="fold")
            else:
                table.add_column(columns[index][0], width=widths[index], overflow="fold", justify="right")
        for row in list(zip(*columns, strict=True))[1:]:
            table.add_row(*(row[index] for index in part))
        console.print(table)
        if part[-1] < len(columns) - 1:
            console.print()


def _stacked(cell: Text) -> Text:
    found = INTERVAL.fullmatch(cell.plain)
    return cell if found is None else Text.assemble(found[1], "\n", (found[2], "dim"))


def _widths(columns: Sequence[Sequence[Text]], room: int) -> list[int]:
    return [
        min(max(cell_len(line) for cell in cells for line in cell.plain.split("\n")), room // 2) for cells in columns
    ]
