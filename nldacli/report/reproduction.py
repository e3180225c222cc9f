"""What `nlda report --published` adds: comparison.csv, and claims.csv with a source's conclusions tested.

docs/reports.md describes the file of claims.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import yaml
from pydantic import Field, ValidationError

from nldacli.data.settings import Settings, explain
from nldacli.errors import InputError
from nldacli.report.tables import published
from nldacli.report.tables.published import Evidence, find_rows, stand_in_note
from nldacli.report.tables.sheets import Sheet
from nldacli.results.columns import write_table
from nldacli.results.folder import COMPARISON
from nldacli.results.reading import Results, mean_and_sd, number
from nldacli.results.replacing import Content, write_output

CLAIM_COLUMNS = ("source", "claim", "measured", "holds", "evidence", "cases", "cases_holding", "note")
STANDARD_ERRORS = 2  # by which a difference must exceed zero
Side = float | str  # a number, or FOLDER/MODEL with any conditions after it, as in iris-wald/net;input=petal_width


class Reproduction(NamedTuple):
    summary: list[Sheet]
    details: list[Sheet]
    written: list[Path]
    notes: list[str]


def compare_with_published(figures: Path, folders: Sequence[Results], out: Path) -> Reproduction:
    """Write the tables into `out`."""
    comparison, claims_file = published.compare(figures, folders), figures.with_name(f"{figures.stem}-claims.yaml")
    tables: dict[str, Content] = {COMPARISON: partial(write_table, rows=comparison, columns=published.COLUMNS)}
    summary, details = [published.evidence_sheet(comparison)], published.source_sheets(comparison)
    if claims_file.exists():
        checked = check_claims(claims_file, folders)
        tables["claims.csv"] = partial(write_table, rows=checked, columns=CLAIM_COLUMNS)
        verdicts, measurements = claim_sheets(checked)
        summary.append(verdicts)
        details.insert(0, measurements)
    paths = [out / name for name in tables]
    if figures.resolve() in map(Path.resolve, paths):
        raise InputError(f"The comparison would replace {figures}. Give that file another name.")
    return Reproduction(summary, details, paths, write_output(out / COMPARISON, tables))


class Claim(Settings):
    """In every case, the first side's mean of `column` is `lower` or `higher` than the second's."""

    source: str
    claim: str
    column: str
    first_is: Literal["lower", "higher"]
    cases: dict[str, tuple[Side, Side]] = Field(min_length=1)
    table: str = "runs"
    evidence: Evidence = "independent"
    note: str = ""


def check_claims(path: Path, folders: Sequence[Results]) -> list[dict[str, Any]]:
    try:
        entries = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(entries, list):
        raise InputError(f"{path} must be a list of claims.")
    rows = []
    for count, entry in enumerate(entries, 1):
        try:
            rows.append(_checked(Claim.model_validate(entry), folders))
        except ValidationError as error:
            raise InputError(f"{path}, claim {count}: {explain(error)}.") from None
        except InputError as error:
            raise InputError(f"{path}, claim {count}: {error}") from None
    return rows


def _checked(claim: Claim, folders: Sequence[Results]) -> dict[str, Any]:
    findings, texts, notes = [], [], [claim.note]
    for label, sides in claim.cases.items():
        (first, first_error, first_note), (second, second_error, second_note) = (
            _measure(side, claim, folders) for side in sides
        )
        lead = first - second if claim.first_is == "higher" else second - first
        findings.append(judge_lead(lead, math.hypot(first_error, second_error)))
        figures = "" if math.isnan(lead) else f"{first:.4g} against {second:.4g}, "
        texts.append(f"{label}: {figures}{findings[-1]}")
        notes += [first_note, second_note]
    # One case that fails refutes a claim, but all must have run to confirm it.
    holds = "no" if {"unclear", "reversed"} & set(findings) else "not-run" if "not run" in findings else "yes"
    return {
        "source": claim.source,
        "claim": claim.claim,
        "measured": f"{claim.column}. {'; '.join(texts)}",
        "holds": holds,
        "evidence": claim.evidence,
        "cases": len(findings),
        "cases_holding": findings.count("holds"),
        "note": " ".join(dict.fromkeys(filter(None, notes))),
    }


def judge_lead(lead: float, standard_error: float) -> str:
    """`lead` is positive in the direction that is claimed."""
    if math.isnan(lead):
        return "not run"
    if abs(lead) <= STANDARD_ERRORS * standard_error:
        return "unclear"
    return "holds" if lead > 0 else "reversed"


def _measure(side: Side, claim: Claim, folders: Sequence[Results]) -> tuple[float, float, str]:
    """The mean, its standard error over the runs (0 for a single value), and a note on the data used."""
    if not isinstance(side, str):
        return side, 0.0, ""
    name, _, where = side.partition(";")
    folder, _, model = name.rpartition("/")
    results, rows = find_rows(folders, folder=folder, model=model, table=claim.table, where=where, column=claim.column)
    mean, sd = mean_and_sd(rows, claim.column)
    runs = sum(not math.isnan(number(row, claim.column)) for row in rows)
    return mean, 0.0 if math.isnan(sd) else sd / math.sqrt(runs), "" if results is None else stand_in_note(results)


def claim_sheets(claims: Sequence[dict[str, Any]]) -> tuple[Sheet, Sheet]:
    """Whether each claim holds, and the measurements behind that."""
    counts = Counter(row["holds"] for row in claims)
    note = (
        f"{counts['yes']} of {len(claims)} claims hold in every case, by more than {STANDARD_ERRORS} standard errors "
        "over the runs. Where a table has one value for all runs, only its order counts."
    )
    verdicts = [
        [row["source"], row["claim"], row["evidence"], f"{row['holds']}, {row['cases_holding']} of {row['cases']}"]
        for row in claims
    ]
    measurements = [[row["claim"], row["measured"], row["note"]] for row in claims]
    header = ["Source", "Claim", "Evidence", "Holds, cases"]
    return (
        Sheet("claims", "The sources' conclusions", header, verdicts, note, labels=3),
        Sheet("claims-measured", "The conclusions, measured", ["Claim", "Measured", "Note"], measurements, labels=3),
    )
