"""Sheets in a terminal. One that is too wide goes on below, so that no figure is cut or wrapped."""

from collections.abc import Iterator

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from nldacli.report.tables.sheets import Sheet, visible

_GAP = 2


def show(console: Console, sheet: Sheet) -> None:
    columns = [[visible(cell) for cell in column] for column in zip(sheet.header, *sheet.rows, strict=True)]
    widths = [min(max(map(cell_len, column)), console.width // 2) for column in columns]
    console.print(Text(visible(sheet.title), "bold"))
    for part in _parts(widths, sheet.labels, console.width):
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, _GAP - 1))
        for index in part:
            justify = "left" if index < sheet.labels else "right"
            table.add_column(Text(columns[index][0]), justify=justify, width=widths[index], overflow="fold")  # type: ignore[arg-type]
        for row in list(zip(*columns, strict=True))[1:]:
            table.add_row(*(Text(row[index]) for index in part))
        console.print(table)
        if part[-1] < len(columns) - 1:
            console.print()
    for line in sheet.note.splitlines():
        console.print(Text(visible(line), "italic"))
    console.print()


def _parts(widths: list[int], labels: int, room: int) -> Iterator[list[int]]:
    part = list(range(labels))
    for index in range(labels, len(widths)):
        if len(part) > labels and sum(widths[shown] + _GAP for shown in part) + widths[index] > room:
            yield part
            part = list(range(labels))
        part.append(index)
    yield part
