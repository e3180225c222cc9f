"""Excel workbooks, through python-calamine."""

from collections.abc import Collection
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from nldacli.data.notation import cell_text
from nldacli.data.readers.layout import find_layout, to_block
from nldacli.data.readers.table import Table, quoted
from nldacli.data.source import DataSource
from nldacli.errors import InputError, suggest


def read_excel(label: str, path: Path, source: DataSource, expected: Collection[str]) -> Table:
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
    except CalamineError as error:
        raise InputError(f"{label} cannot be read as a workbook ({error}). Save it as .xlsx or CSV.") from None
    notices = []
    if source.sheet is not None and source.sheet not in sheets:
        raise InputError(f"{label} has no sheet '{source.sheet}' (data.sheet). {suggest(source.sheet, sheets)}")
    name = source.sheet or max(sheets, key=lambda name: sheets[name].height * sheets[name].width)
    if source.sheet is None and (others := [other for other in sheets if other != name and sheets[other].height]):
        notices.append(f"Read the largest sheet of {label}, '{name}'; data.sheet chooses {quoted(others)} instead.")
    cells = [list(map(cell_text, row)) for row in sheets[name].to_python(skip_empty_area=False)]
    rows = [(line, row) for line, row in enumerate(cells, 1) if line > (source.skip_rows or 0) and "".join(row).strip()]
    layout = find_layout(label, rows, source.header, expected)
    form = f"sheet '{name}', {'with a' if layout.has_header else 'no'} header"
    block = to_block(label, layout.rows, len(layout.names))
    return Table(label, form, layout.names, block, has_header=layout.has_header, notices=(*notices, *layout.notices))
