"""SPSS, Stata and SAS files, through pyreadstat."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from nldacli.data.notation import cell_text
from nldacli.data.readers.frames import read_frame
from nldacli.data.readers.layout import check_size
from nldacli.data.readers.table import Table, quoted
from nldacli.data.source import DataSource
from nldacli.errors import InputError

_FORMATS = {
    ".sav": ("SPSS", "read_sav"),
    ".zsav": ("SPSS", "read_sav"),
    ".por": ("SPSS", "read_por"),
    ".dta": ("Stata", "read_dta"),
    ".sas7bdat": ("SAS", "read_sas7bdat"),
    ".xpt": ("SAS", "read_xport"),
}


def read_stats(label: str, path: Path, source: DataSource, expected: Collection[str]) -> Table:
    """Values that the file declares missing are gaps. A column is a category if each of its values has a label."""
    program, function = _FORMATS[path.suffix.lower()]
    try:
        import pyreadstat
    except ImportError:
        raise InputError(f"{label} is a file of {program}. To read it, run: pip install pyreadstat") from None
    read = getattr(pyreadstat, function)
    options = {} if source.encoding is None or function == "read_por" else {"encoding": source.encoding}
    try:
        about = read(str(path), metadataonly=True, **options)[1]
        check_size(label, about.number_rows or 0, about.number_columns)
        frame, about = read(str(path), **options)
        labelled = about.variable_value_labels
        if (catalogue := path.with_suffix(".sas7bcat")).is_file():  # SAS keeps its labels in a file of their own
            formats = pyreadstat.read_sas7bcat(str(catalogue), **options)[1].value_labels
            labelled = {name: formats[form] for name, form in about.variable_to_label.items() if form in formats}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(
            f"{label} cannot be read as a file of {program} ({error}). Save it again, or as CSV."
        ) from None
    labels = {name: {cell_text(code): text for code, text in pairs.items()} for name, pairs in labelled.items()}
    used = {name: set(map(cell_text, frame[name].dropna().unique())) - {""} for name in labels}
    complete = frozenset(name for name in labels if used[name] <= labels[name].keys())
    partial = [name for name in labels if name not in complete and used[name] & labels[name].keys()]
    notice = (
        f"Only some values of {quoted(partial)} have labels, so all count as values. If a labelled one means "
        "'no answer', list its number in data.missing."
    )
    return replace(
        read_frame(label, frame),
        form=program,
        categorical=complete,
        value_labels=labels,
        notices=(notice,) if partial else (),
    )
