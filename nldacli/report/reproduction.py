"""What `nlda report --published` adds: comparison.csv, claims.csv and their sheets."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from nldacli.errors import InputError
from nldacli.report.tables import claims, published
from nldacli.report.tables.sheets import Sheet
from nldacli.results.columns import write_table
from nldacli.results.folder import COMPARISON
from nldacli.results.reading import Results
from nldacli.results.replacing import Content, write_output


class Reproduction(NamedTuple):
    summary: list[Sheet]
    details: list[Sheet]
    written: list[Path]
    notes: list[str]


def compare_with_published(figures: Path, folders: Sequence[Results], out: Path) -> Reproduction:
    """Write the tables into `out`."""
    comparison, claims_file = published.compare(figures, folders), claims.claims_file(figures)
    tables: dict[str, Content] = {COMPARISON: partial(write_table, rows=comparison, columns=published.COLUMNS)}
    summary, details = [published.evidence_sheet(comparison)], published.source_sheets(comparison)
    if claims_file.exists():
        checked = claims.check_claims(claims_file, folders)
        tables["claims.csv"] = partial(write_table, rows=checked, columns=claims.COLUMNS)
        verdicts, measurements = claims.claim_sheets(checked)
        summary.append(verdicts)
        details.insert(0, measurements)
    paths = [out / name for name in tables]
    if figures.resolve() in map(Path.resolve, paths):
        raise InputError(f"The comparison would replace {figures}. Give that file another name.")
    return Reproduction(summary, details, paths, write_output(out / COMPARISON, tables))
