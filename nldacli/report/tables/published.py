"""Results held against published figures, which are rows of a CSV file. docs/reports.md describes its columns."""

import math
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from nldacli.data.columns.fields import Labels, read_fields
from nldacli.data.readers.formats import open_table
from nldacli.data.source import DataSource
from nldacli.errors import InputError, suggest
from nldacli.evidence.metrics import METRICS
from nldacli.report.tables.sheets import SHARES, Sheet, better_of
from nldacli.results.reading import Results, Row, grouped, mean_and_sd, number

COLUMNS = (
    *("source", "data", "model", "metric"),
    *("published", "published_sd", "measured", "measured_sd", "verdict", "note"),
)
VERDICTS = ("matches", "better", "worse", "not-run")
_KNOWN = (*COLUMNS[:6], "folder", "table", "where", "column", "average", "better", "note", "if_worse", "if_not_run")
_NUMBERS = ("published", "published_sd")


def verdict(published: float, sd: float, measured: float, is_share: bool, better: str) -> str:
    """A match is within two published sd or, if that is wider, 1 % of the value: one point, for a share."""
    tolerance = max(0 if math.isnan(sd) else 2 * sd, 0.01 if is_share else 0.01 * abs(published))
    if abs(measured - published) <= tolerance * (1 + 1e-9):
        return "matches"
    return "better" if better == ("higher" if measured > published else "lower") else "worse"


def compare(path: Path, folders: Sequence[Results]) -> list[dict[str, Any]]:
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
    row: dict[str, Any] = {key: figure.get(key, "") for key in COLUMNS[:4]} | {
        "published": published,
        "published_sd": sd,
    }
    found = [(results, rows) for results in folders if (rows := _rows_meant(figure, results))]
    if len(found) > 1:
        raise InputError(f"both {found[0][0].folder} and {found[1][0].folder} have it. Name one in the column folder.")
    if found and column not in (known := {*found[0][1][0], *METRICS}):
        raise InputError(f"the results have no column '{column}'. {suggest(column, sorted(known))}")
    measured, measured_sd = mean_and_sd(found[0][1], column) if found else (math.nan, math.nan)
    notes = [figure.get("note")]
    if math.isnan(measured):
        row["verdict"] = "not-run"
        notes.append(figure.get("if_not_run") or "No results folder has this figure.")
    else:
        manifest = found[0][0].manifest
        if figure.get("average") == "median":
            measured = statistics.median(number(run, column) for run in found[0][1] if run[column])
        row["verdict"] = verdict(published, sd, measured, column in SHARES, better)
        row |= {"measured": float(f"{measured:.7g}"), "measured_sd": float(f"{measured_sd:.4g}")}
        asked, used = manifest["spec"]["data"].get("name"), manifest["data"]["name"]
        if asked not in (None, used):
            row["data"] = row["data"].replace(asked, used) or used
            notes.append(f"{used} stands in for {asked}.")
        if failed := sum(run.get("status") == "failed" for run in found[0][1]):
            notes.append(f"{failed} of {len(found[0][1])} runs failed and are left out.")
        notes.append(figure.get("if_worse") if row["verdict"] == "worse" else None)
    return row | {"note": " ".join(filter(None, notes))}


def _rows_meant(figure: Row, results: Results) -> list[Row]:
    if figure.get("folder") not in (None, "", results.folder.resolve().name):
        return []
    conditions = [condition.partition("=") for condition in figure.get("where", "").split(";") if condition]
    wanted = {"model": figure["model"]} | {key.strip(): value.strip() for key, _, value in conditions}
    rows = results.table(figure.get("table") or "runs")
    if unknown := [key for key in wanted if rows and key not in rows[0] and key != "model"]:
        raise InputError(f"where: the table has no column '{unknown[0]}'. {suggest(unknown[0], rows[0])}")
    return [row for row in rows if all(row.get(key, value) == value for key, value in wanted.items())]


def comparison_sheets(comparison: Sequence[dict[str, Any]]) -> Iterator[Sheet]:
    """Every figure, source by source, and last the count of each verdict."""
    counts = []
    for source, rows in grouped(comparison, "source").items():
        notes = list(dict.fromkeys(row["note"] for row in rows if row["note"]))
        cells = [
            [
                *(row[key] for key in COLUMNS[1:4]),
                *(
                    _with_sd(row.get(key, math.nan), row.get(f"{key}_sd", math.nan))
                    for key in ("published", "measured")
                ),
                row["verdict"] + (f" ({notes.index(row['note']) + 1})" if row["note"] else ""),
            ]
            for row in rows
        ]
        header = ["Data", "Model", "Metric", "Published", "Measured", "Verdict"]
        note = "\n".join(f"({index}) {text}" for index, text in enumerate(notes, 1))
        yield Sheet(source or "figures", source or "Published figures", header, cells, note, labels=3)
        counts.append([source, *_tally(rows)])
    good = sum(row["verdict"] in VERDICTS[:2] for row in comparison)
    note = f"{good} of {len(comparison)} figures ({100 * good / len(comparison):.1f} %) match or are better."
    header = ["Source", *(word.capitalize() for word in VERDICTS)]
    yield Sheet("verdicts", "Against the published figures", header, [*counts, ["All", *_tally(comparison)]], note)


def _tally(rows: Sequence[dict[str, Any]]) -> list[str]:
    counts = Counter(row["verdict"] for row in rows)
    return [str(counts[word]) for word in VERDICTS]


def _with_sd(value: float, sd: float) -> str:
    return "" if math.isnan(value) else f"{value:.4g}" + ("" if math.isnan(sd) else f" ± {sd:.2g}")
