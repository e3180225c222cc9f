"""Folders of earlier releases, put into today's terms as they are opened. The files themselves are not changed."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from nldacli.targets.classes import Classes
from nldacli.targets.quantities import Quantities

_FILES_OF_FORMAT_1 = (
    *("selected.yaml", "models/*.npz", "runs.csv", "summary.csv", "confusion.csv", "history.csv", "classes.csv"),
    *("curves.csv", "projection.csv", "scatter.csv", "inputs.csv", "units.csv", "steps.csv", "survival.csv"),
    *("findings.csv", "widths.csv", "weights.csv"),
)
_REPORT_FILES = ("figures/*.png", "figures/*.pdf", "tables/*.md", "tables/*.tex")
_DISPLACED_PREDICTIONS = "held-out-predictions.csv"


def converted_manifest(folder: Path, manifest: dict[str, Any]) -> dict[str, Any]:
    """With every key that today's readers need. `paths` has the tables that are not under their own names."""
    manifest = {"final_models": {}, "paths": {}} | manifest
    manifest["data"] = {"positive": None, "warnings": []} | manifest.get("data", {})
    classes, targets = (manifest["data"].get(key) or () for key in ("classes", "target"))
    manifest["data"].setdefault("outcome", (Classes(len(classes)) if classes else Quantities(len(targets))).record)
    if manifest["format_version"] == 1:
        # It listed no files, and left those of earlier commands in place. A whole table has at least its header.
        names = [*(f"{table}.csv" for table in manifest["tables"]), *matching(folder, _FILES_OF_FORMAT_1)]
        manifest |= {"files": {name: {"lines": 1} for name in names}, "experiment": ["format 1"]}
    elif "seal" not in manifest and (folder / _DISPLACED_PREDICTIONS).exists():
        # Release 0.1 let `predict -o` take the name predictions.csv, and moved the folder's own table.
        manifest["files"][_DISPLACED_PREDICTIONS] = manifest["files"].get("predictions.csv", {})
        manifest["paths"] = {"predictions": _DISPLACED_PREDICTIONS}
    return manifest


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
