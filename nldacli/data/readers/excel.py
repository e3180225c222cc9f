"""Excel workbooks."""

import warnings
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from nldacli.data.readers.layout import Row, find_layout, to_block
from nldacli.data.readers.table import Table, quoted
from nldacli.data.source import DataSource
from nldacli.errors import InputError, suggest


def read_excel(label: str, path: Path, source: DataSource, expected: Collection[str]) -> Table:
    sheets = _read_sheets(label, path)
    notices = []
    if source.sheet is not None and source.sheet not in sheets:
        raise InputError(f"{label} has no sheet '{source.sheet}' (data.sheet). {suggest(source.sheet, sheets)}")
    name = source.sheet or max(sheets, key=lambda name: sheets[name].size)
    if source.sheet is None and (others := [other for other in sheets if other != name and sheets[other].size]):
        notices.append(f"Read the largest sheet of {label}, '{name}'; data.sheet chooses {quoted(others)} instead.")
    rows: list[Row] = []
    for line, values in enumerate(sheets[name].itertuples(index=False, name=None), 1):
        cells = [str(value) for value in values]
        if line > (source.skip_rows or 0) and "".join(cells).strip():
            rows.append((line, cells))
    layout = find_layout(label, rows, source.header, expected)
    return Table(
        label,
        f"sheet '{name}', {'with a' if layout.has_header else 'no'} header",
        layout.names,
        to_block(label, layout.rows, len(layout.names)),
        has_header=layout.has_header,
        notices=(*notices, *layout.notices),
    )


def _read_sheets(label: str, path: Path) -> dict[str, pd.DataFrame]:
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles, which do not matter
            sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False)
    except Exception as error:  # each engine has its own errors for a damaged file
        raise InputError(f"{label} cannot be read as a workbook ({error}). Save it as .xlsx or CSV.") from None
    return {name: sheet.where(sheet.notna(), "") for name, sheet in sheets.items()}
