"""What a results folder holds: the agreement between the commands that write one and the report that reads it."""

import json
from pathlib import Path
from typing import Any

from nldacli.errors import InputError

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
SELECTED_SPEC = "selected.yaml"
MODELS = "models"

CORE_METRICS = ("criterion_value", "accuracy", "balanced_accuracy", "mse", "seconds")

# Each table, and the columns that it always has.
TABLES: dict[str, tuple[str, ...]] = {
    "runs": ("model", "repeat", "fold", "seed", "status", *CORE_METRICS),
    "summary": ("model", "runs", *(f"{metric}_{part}" for metric in CORE_METRICS for part in ("mean", "sd"))),
    "confusion": ("model", "actual", "predicted", "count"),
    "history": ("model", "repeat", "fold", "epoch", "criterion_value"),
    "classes": ("model", "class", "recall", "precision", "roc_auc", "average_precision"),
    "curves": ("model", "class", "curve", "x", "y"),
    "projection": ("model", "row"),
    "scatter": ("row", "target"),
    "inputs": ("repeat", "step", "input", "statistic", "p_value", "dropped"),
    "units": ("repeat", "step", "layer", "unit", "statistic", "p_value", "dropped"),
    "steps": ("repeat", "part", "step", "inputs", "hidden"),
    "survival": ("input", "survived", "selected"),
    "findings": ("inputs", "last_width"),
    "widths": ("repeat", "width", "r"),
    "weights": ("repeat", "step", "layer", "unit", "source", "saliency"),
}
OUR_FILES = (*(f"{table}.csv" for table in TABLES), SELECTED_SPEC, MODELS)


def is_results_folder(folder: Path) -> bool:
    try:
        return json.loads((folder / MANIFEST).read_bytes())["program"] == "nlda"
    except (OSError, ValueError, KeyError, TypeError):
        return False


def read_manifest(folder: Path) -> dict[str, Any]:
    manifest = json.loads((folder / MANIFEST).read_bytes())
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{folder} holds results of a newer format, version {manifest['format_version']}; this nlda reads up to "
            f"{FORMAT_VERSION}. Upgrade nlda."
        )
    return manifest
