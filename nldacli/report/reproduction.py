"""What `nlda report --published` adds: comparison.csv, claims.csv and their sheets."""

from collections.abc import Sequence
from pathlib import Path

from nldacli.errors import InputError
from nldacli.report.tables import claims, published
from nldacli.report.tables.sheets import Sheet
from nldacli.results.files import Row, write_table
from nldacli.results.reading import Results


def compare_with_published(
    figures: Path, folders: Sequence[Results], out: Path
) -> tuple[list[Sheet], list[Sheet], list[Path]]:
    """Write the tables into `out`. Returns the sheets of the summary, those of the details, and the files written."""
    comparison, claims_file = published.compare(figures, folders), claims.claims_file(figures)
    tables: dict[Path, tuple[Sequence[Row], Sequence[str]]] = {out / "comparison.csv": (comparison, published.COLUMNS)}
    summary, details = [published.evidence_sheet(comparison)], published.source_sheets(comparison)
    if claims_file.exists():
        checked = claims.check_claims(claims_file, folders)
        tables[out / "claims.csv"] = checked, claims.COLUMNS
        verdicts, measurements = claims.claim_sheets(checked)
        summary.append(verdicts)
        details.insert(0, measurements)
    if figures.resolve() in map(Path.resolve, tables):
        raise InputError(f"The comparison would replace {figures}. Give that file another name.")
    for path, (rows, columns) in tables.items():
        write_table(path, rows, columns)
    return summary, details, list(tables)
