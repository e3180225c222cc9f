"""Folders of earlier releases, put into today's terms as they are opened. The files themselves are not changed."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nldacli.targets.classes import Classes
from nldacli.targets.quantities import Quantities

if TYPE_CHECKING:
    from nldacli.data.dataset import Row
    from nldacli.results.reading import Results

_FILES_OF_FORMAT_1 = (
    *("selected.yaml", "models/*.npz", "runs.csv", "summary.csv", "confusion.csv", "history.csv", "classes.csv"),
    *("curves.csv", "projection.csv", "scatter.csv", "inputs.csv", "units.csv", "steps.csv", "survival.csv"),
    *("findings.csv", "widths.csv", "weights.csv"),
)
_REPORT_FILES = ("figures/*.png", "figures/*.pdf", "tables/*.md", "tables/*.tex")
_DISPLACED_PREDICTIONS = "held-out-predictions.csv"
# Folders that do not say what a case is also ranked the rows of all folds together, each model by its own rule.
_WORDING_BEFORE_CASES = {
    "cases": "Groups",
    "rows of a case": "Copies of a row",
    "figures of folds": "Figures were computed from the pooled held-out predictions.",
    "curves of folds": "",
    "intercept": "that of the same fit",
    "intercept in method": "",
    "one rule": "",
    "one rule in method": "",
}
_CORRELATION_RATIO = " * A category of several levels has its correlation ratio, which has no sign."


def converted_manifest(folder: Path, manifest: dict[str, Any]) -> dict[str, Any]:
    """With every key that today's readers need. `paths` has the tables that are not under their own names."""
    manifest = {"final_models": {}, "paths": {}, "wording": _wording(manifest)} | manifest
    manifest["data"] = {"positive": None, "warnings": []} | manifest.get("data", {})
    classes, targets = (manifest["data"].get(key) or () for key in ("classes", "target"))
    manifest["data"].setdefault("outcome", (Classes(len(classes)) if classes else Quantities(len(targets))).record)
    manifest["data"].setdefault("resampled_rows", manifest["data"].get("rows"))
    if manifest.get("choice"):
        manifest["choice"].setdefault("sets_width", True)
    if "explanation" in manifest:
        manifest["explanation"] = {"is_refitted": False, "projected_rows": "rows of the table"} | manifest[
            "explanation"
        ]
    if manifest["format_version"] == 1:
        # It listed no files, and left those of earlier commands in place. A whole table has at least its header.
        names = [*(f"{table}.csv" for table in manifest["tables"]), *matching(folder, _FILES_OF_FORMAT_1)]
        manifest |= {"files": {name: {"lines": 1} for name in names}, "experiment": ["format 1"]}
    elif "seal" not in manifest and (folder / _DISPLACED_PREDICTIONS).exists():
        # Release 0.1 let `predict -o` take the name predictions.csv, and moved the folder's own table.
        manifest["files"][_DISPLACED_PREDICTIONS] = manifest["files"].get("predictions.csv", {})
        manifest["paths"] = {"predictions": _DISPLACED_PREDICTIONS}
    return manifest


def _wording(manifest: dict[str, Any]) -> dict[str, str]:
    """What a report must say in place of today's words, where the figures were made in another way."""
    wording = {} if "cases" in manifest.get("data", {}) else dict(_WORDING_BEFORE_CASES)
    if manifest.get("seen_share"):
        wording["new rows"] = "rows that include training rows"
    if share := manifest.get("explanation", {}).get("seen_share"):
        wording["importance"] = (
            f"Warning: importance counts training rows, {100 * share:.0f} % of these. Run nlda explain again."
        )
    return wording


def converted_table(results: "Results", name: str, rows: "list[Row]") -> "list[Row]":
    """With today's columns. `rows` is empty for a table that the folder does not have."""
    if name == "gains" and not rows:
        return _gains_from_differences(results)
    if name == "coefficients":
        return [{"ratio": row.get("odds_ratio")} | row for row in rows]
    if name == "shifts":
        return [{"change": "moved" if row["has_moved"] else ""} | row for row in rows]
    if name == "loadings" and rows and "model" not in rows[0]:
        return [_converted_loading(row, results.manifest["explanation"]["model"]) for row in rows]
    return rows


def _converted_loading(row: "Row", model: str) -> "Row":
    if row["measure"] == "correlation ratio":
        row = row | {"input": f"{row['input']} *", "note": _CORRELATION_RATIO}
    return row | {"model": model}


def _gains_from_differences(results: "Results") -> "list[Row]":
    """A model's difference from a constant is known only if a constant was run."""
    intervals = results.table_by("intervals", "model").values()
    shared = set(results.outcome.leading_metrics).intersection(*({row["metric"] for row in own} for own in intervals))
    metric = next((name for name in results.outcome.leading_metrics if name in shared), None)
    gains = []
    for row in (row for row in results.table("differences") if row["metric"] == metric):
        if results.is_constant(row["baseline"]):
            gains.append(row)
        elif results.is_constant(row["model"]):
            ends = {"estimate": row["estimate"], "low": row["high"], "high": row["low"]}
            turned = {name: None if value is None else -value for name, value in ends.items()}
            gains.append(row | turned | {"model": row["baseline"]})
    return gains


def unrecorded_files(output: Path) -> list[str]:
    """What seems to have been written with a folder's report.html or comparison.csv, before `report` kept records."""
    folder = output.parent
    if output.suffix == ".html":
        parts = matching(folder, [f"{output.stem}-files/{pattern}" for pattern in _REPORT_FILES])
        return [output.name, *parts] if parts else []
    with suppress(OSError):
        if b",verdict" in output.read_bytes().partition(b"\n")[0]:
            return [output.name, "claims.csv"]
    return []


def matching(folder: Path, patterns: Iterable[str]) -> list[str]:
    return [path.relative_to(folder).as_posix() for pattern in patterns for path in sorted(folder.glob(pattern))]
