"""Results held against published figures, which are rows of a CSV file. docs/reports.md describes it."""

import math
import statistics
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, get_args

from nldacli.data.columns.fields import Labels, read_fields
from nldacli.data.dataset import Row
from nldacli.data.readers.formats import open_table
from nldacli.data.source import DataSource
from nldacli.errors import InputError, suggest
from nldacli.report.tables.sheets import SHARES, Sheet, better_of
from nldacli.results.reading import Results, grouped, mean_and_sd, number, typed_cell
from nldacli.targets.table import METRICS

COLUMNS = (
    *("source", "data", "model", "metric"),
    *("published", "published_sd", "measured", "measured_sd", "verdict", "note", "evidence", "agreement"),
)
VERDICTS = ("matches", "better", "worse", "not-run")
Evidence = Literal["exact", "independent", "tuned"]
_KNOWN = (
    *COLUMNS[:6],
    *("folder", "table", "where", "column", "average", "better", "evidence", "note", "if_worse", "if_not_run"),
)
_AGREEMENT = {"matches": "within", "better": "outside", "worse": "outside", "not-run": ""}
_LEGEND = (
    "Exact: a closed-form result. Independent: no setting was chosen to match the figure. Tuned: a setting that the "
    "source leaves open was chosen to match it, which shows only that the figure can be reached.\n"
    "Within: two published standard deviations or, if that is wider, 1 % of the value (one point for a share). "
    "A figure that is better by more than that has not been reproduced either."
)
_NUMBERS = ("published", "published_sd")


def verdict(published: float, sd: float, measured: float, is_share: bool, better: str) -> str:
    """A match is within two published sd or, if that is wider, 1 % of the value: one point, for a share."""
    tolerance = max(0 if math.isnan(sd) else 2 * sd, 0.01 if is_share else 0.01 * abs(published))
    if abs(measured - published) <= tolerance * (1 + 1e-9):
        return "matches"
    return "better" if better == ("higher" if measured > published else "lower") else "worse"


def compare(path: Path, folders: Sequence[Results]) -> list[dict[str, Any]]:
    """The rows of comparison.csv."""
    comparison = []
    for count, figure in enumerate(_read_figures(path), 1):
        try:
            comparison.append(_compared(figure, folders))
        except InputError as error:
            raise InputError(f"{path}, figure {count}: {error}") from None
    return comparison


def _read_figures(path: Path) -> list[Row]:
    source = DataSource(path=path, header=True)
    with open_table(path, source) as table:
        for name in table.names:
            if name not in _KNOWN:
                raise InputError(f"{path}: unknown column '{name}'. {suggest(name, _KNOWN)}")
        if not {"model", "metric", "published"} <= set(table.names):
            raise InputError(f"{path} needs the columns model, metric and published.")
        fields = read_fields(table, {name: "numbers" if name in _NUMBERS else "labels" for name in table.names}, source)
    columns = [
        [(*field.names, "")[code] for code in field.codes] if isinstance(field, Labels) else map(str, field)
        for field in map(fields.__getitem__, table.names)
    ]
    return [dict(zip(table.names, cells, strict=True)) for cells in zip(*columns, strict=True)]


def _compared(figure: Row, folders: Sequence[Results]) -> dict[str, Any]:
    column, published, sd = figure.get("column") or figure["metric"], *(number(figure, key) for key in _NUMBERS)
    better = figure.get("better") or better_of(column)
    if better not in ("higher", "lower", "neither", ""):
        raise InputError(f"better is higher, lower or neither, not '{better}'.")
    if figure.get("average") not in (None, "", "mean", "median"):
        raise InputError(f"average is mean or median, not '{figure['average']}'.")
    if not math.isfinite(published) or (column in SHARES and published > 1):
        raise InputError(f"published must be a number, and a share a fraction of 1, not '{figure['published']}'.")
    evidence = figure.get("evidence") or "independent"
    if evidence not in get_args(Evidence):
        raise InputError(f"evidence is exact, independent or tuned, not '{evidence}'.")
    row: dict[str, Any] = {key: figure.get(key, "") for key in COLUMNS[:4]}
    row |= {"published": published, "published_sd": sd, "evidence": evidence}
    place = {key: figure.get(key, "") for key in ("folder", "model", "table", "where")}
    results, runs = find_rows(folders, column=column, **place)
    measured, measured_sd = mean_and_sd(runs, column)
    notes = [figure.get("note")]
    if results is None or math.isnan(measured):
        row["verdict"] = "not-run"
        notes.append(figure.get("if_not_run") or "No results folder has this figure.")
    else:
        if figure.get("average") == "median":
            measured = statistics.median(number(run, column) for run in runs if run[column] is not None)
        row["verdict"] = verdict(published, sd, measured, column in SHARES, better)
        row |= {"measured": float(f"{measured:.7g}"), "measured_sd": float(f"{measured_sd:.4g}")}
        if note := stand_in_note(results):
            asked, used = _data_names(results)
            row["data"] = row["data"].replace(asked, used) or used
            notes.append(note)
        if failed := sum(run.get("status") == "failed" for run in runs):
            notes.append(f"{failed} of {len(runs)} runs failed and are left out.")
        if row["verdict"] == "worse":
            notes.append(figure.get("if_worse"))
    return row | {"agreement": _AGREEMENT[row["verdict"]], "note": " ".join(filter(None, notes))}


def find_rows(
    folders: Sequence[Results], *, folder: str, model: str, table: str, where: str, column: str
) -> tuple[Results | None, list[Row]]:
    """The one results folder that has such rows, if any has, and the rows. An empty `folder` means any."""
    conditions = [condition.partition("=") for condition in where.split(";") if condition]
    wanted = {"model": model} | {key.strip(): value.strip() for key, _, value in conditions}
    named = [results for results in folders if folder in ("", results.folder.resolve().name)]
    found = [(results, rows) for results in named if (rows := _matching(results.table(table or "runs"), wanted))]
    if not found:
        return None, []
    if len(found) > 1:
        raise InputError(f"both {found[0][0].folder} and {found[1][0].folder} have it. Name one as its folder.")
    results, rows = found[0]
    if column not in (known := {*rows[0], *METRICS}):
        raise InputError(f"the results have no column '{column}'. {suggest(column, sorted(known))}")
    return results, rows


def _matching(rows: list[Row], wanted: dict[str, str]) -> list[Row]:
    """Some tables have no column `model`, and all their rows are the model's."""
    if unknown := [key for key in wanted if rows and key not in rows[0] and key != "model"]:
        raise InputError(f"where: the table has no column '{unknown[0]}'. {suggest(unknown[0], rows[0])}")
    cells = {key: typed_cell(key, text) for key, text in wanted.items()}
    return [row for row in rows if all(row.get(key, cell) == cell for key, cell in cells.items())]


def stand_in_note(results: Results) -> str:
    """Empty unless the data set that the spec names could not be had, and another was used."""
    asked, used = _data_names(results)
    return "" if asked == used else f"{used} stands in for {asked}."


def _data_names(results: Results) -> tuple[str, str]:
    used = results.data["name"]
    return results.manifest["spec"]["data"].get("name") or used, used


def evidence_sheet(comparison: Sequence[dict[str, Any]]) -> Sheet:
    """How many figures agree, by kind of evidence. There is no total, since the kinds do not weigh the same."""
    by_evidence = grouped(comparison, "evidence")
    rows = [
        [evidence.capitalize(), str(len(by_evidence[evidence])), *_tally(by_evidence[evidence])]
        for evidence in get_args(Evidence)
        if evidence in by_evidence
    ]
    note = _LEGEND
    if stand_ins := sum(" stands in for " in row["note"] for row in comparison):
        note += f"\n{stand_ins} figures were measured on a stand-in for the source's data, and cannot confirm it."
    header = ["Evidence", "Figures", "Within", "Outside, better", "Outside, worse", "Not run"]
    return Sheet("evidence", "Agreement with the published figures", header, rows, note)


def source_sheets(comparison: Sequence[dict[str, Any]]) -> list[Sheet]:
    """The count of each verdict by source, and then every figure, source by source."""
    by_source = grouped(comparison, "source")
    counts = [[source, *_tally(rows)] for source, rows in [*by_source.items(), ("All", comparison)]]
    header = ["Source", *(word.capitalize() for word in VERDICTS)]
    verdicts = Sheet("verdicts", "Verdicts by source", header, counts)
    return [verdicts, *(_figures_sheet(source, rows) for source, rows in by_source.items())]


def _figures_sheet(source: str, rows: Sequence[dict[str, Any]]) -> Sheet:
    notes = list(dict.fromkeys(row["note"] for row in rows if row["note"]))
    cells = [
        [
            *(row[key] for key in ("data", "model", "metric", "evidence")),
            *(_with_sd(row.get(key, math.nan), row.get(f"{key}_sd", math.nan)) for key in ("published", "measured")),
            row["verdict"] + (f" ({notes.index(row['note']) + 1})" if row["note"] else ""),
        ]
        for row in rows
    ]
    header = ["Data", "Model", "Metric", "Evidence", "Published", "Measured", "Verdict"]
    note = "\n".join(f"({index}) {text}" for index, text in enumerate(notes, 1))
    return Sheet(source or "figures", source or "Published figures", header, cells, note, labels=4)


def _tally(rows: Sequence[dict[str, Any]]) -> list[str]:
    counts = Counter(row["verdict"] for row in rows)
    return [str(counts[word]) for word in VERDICTS]


def _with_sd(value: float, sd: float) -> str:
    return "" if math.isnan(value) else f"{value:.4g}" + ("" if math.isnan(sd) else f" ± {sd:.2g}")
