"""The files of a results folder, and the columns of its tables."""

import json
import re
from pathlib import Path
from typing import Any

from nldacli.errors import InputError
from nldacli.results.older import converted_manifest

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
SELECTED_SPEC = "selected.yaml"
MODELS = "models"
FULL, SELECTED, PRUNED = "full", "selected", "pruned"  # the names of a selection's models
STORE = ".runs"  # the lock, and the finished runs that let a command resume
MOVES = f"{STORE}/moves"  # exists only while new results are taking the place of the old
PAGE = "report.html"
COMPARISON = "comparison.csv"
STUDY = "study"  # the key that marks the manifest of a study
LEADING = "leading"  # in a study of mixed outcomes, it stands for the metric that ranks the models on each table
RUN_AGAIN = "Run the command that made these results again. It will not repeat the runs that are finished."

# Each table, and the columns that it always has.
TABLES: dict[str, tuple[str, ...]] = {
    "runs": ("model", "repeat", "fold", "seed", "status"),
    "summary": ("model", "runs"),
    "confusion": ("model", "actual", "predicted", "count"),
    "history": ("model", "repeat", "fold", "epoch", "criterion_value"),
    "classes": ("model", "class", "recall", "precision", "roc_auc", "average_precision"),
    "curves": ("model", "class", "curve", "x", "y"),
    "predictions": ("model", "repeat", "fold", "row"),
    "intervals": ("model", "metric", "class", "estimate", "low", "high", "method"),
    "cutoffs": ("model", "class", "cutoff", "metric", "estimate", "low", "high"),
    "differences": ("model", "baseline", "metric", "class", "estimate", "low", "high", "p_value", "splits"),
    "gains": ("model", "metric", "estimate", "low", "high", "p_value"),
    "subgroups": ("model", "column", "level", "metric", "rows", "events", "estimate", "low", "high", "note"),
    "heterogeneity": ("model", "column", "metric", "levels", "estimate", "low", "high", "i_squared"),
    "characteristics": ("input", "level", "part", "class", "rows", "described", "missing", "count", "median"),
    "sample_size": ("criterion", "needed", "cases", "rows", "parameters", "r2", "model"),
    "flow": ("part", "class", "rows", "share", "groups"),
    "shifts": ("input", "moved_share", "p_value", "has_moved"),
    "answer_shifts": ("answer", "part", "estimate", "low", "high", "p_value", "has_moved"),
    "projection": ("model", "row"),
    "axes": ("model", "axis", "rows", "eigenvalue", "share", "canonical_correlation", "wilks_lambda"),
    "centroids": ("model", "class", "axis"),
    "scatter": ("row", "target"),
    "inputs": ("repeat", "step", "input", "statistic", "p_value", "dropped"),
    "verdicts": ("input", "cluster", "verdict", "reason", "selected", "p_value", "q_value"),
    "sizes": ("size", "metric", "estimate", "low", "high"),
    "units": ("repeat", "step", "layer", "unit", "statistic", "p_value", "dropped"),
    "steps": ("repeat", "part", "step", "inputs", "hidden"),
    "survival": ("input", "survived", "selected"),
    "findings": ("inputs", "last_width"),
    "widths": ("repeat", "width", "r"),
    "weights": ("repeat", "step", "layer", "unit", "source", "saliency"),
    "importance": ("input", "importance", "low", "high"),
    "influence": ("input", "mean_absolute_reason"),
    "effects": ("input", "value", "class", "effect", "rows"),
    "interactions": ("first", "second", "strength", "share"),
    "loadings": ("input", "axis", "loading"),
    "coefficients": ("input", "value", "against", "class", "against_class", "coefficient"),
    "reasons": ("row", "class", "base"),
    "examples": ("row", "id", "class", "base", "input", "value", "reason"),
    "points": ("input", "row", "value", "reason"),
}
# The tables of a study's own folder.
STUDY_TABLES: dict[str, tuple[str, ...]] = {
    "datasets": (
        *("dataset", "status", "rows", "inputs", "classes", "inputs_selected"),
        *("split", "design", "metric", "warnings", "error"),
    ),
    "scores": ("dataset", "model", "metric", "estimate", "low", "high", "rank", "status"),
    "ranks": ("model", "metric", "mean_rank", "tables", "best_on"),
    "pairs": ("model", "baseline", "metric", "wins", "ties", "losses", "ratio", "p_value", "holm_p_value"),
    "friedman": ("metric", "tables", "models", "chi_squared", "chi_squared_p_value", "f_statistic", "p_value"),
}
# The types of the columns, in whichever table. Any that is not listed holds numbers, or true and false.
NAME_COLUMNS = (
    *("answer", "change", "new_levels"),
    *("dataset", "split", "design"),
    *("model", "baseline", "metric", "input", "level", "column", "cluster", "first", "second", "against", "id"),
    *("status", "error", "method", "curve", "part", "measure", "verdict", "direction", "hessian", "note", "criterion"),
)
# Labels in some results and numbers in others. The report takes them as they are written.
LABEL_COLUMNS = ("class", "against_class", "actual", "predicted", "prediction", "target")
TEXT_COLUMNS = frozenset([*NAME_COLUMNS, *LABEL_COLUMNS, "value", "training", "new", "hidden", "horizon", "reason"])


class DamagedResultsError(InputError):
    """A results folder that is unfinished, or of which a file is missing or cut short."""


def is_results_folder(folder: Path) -> bool:
    """Whether nlda has written here, even if it did not finish."""
    try:
        return (folder / STORE).is_dir() or bool(re.search(rb'"program":\s*"nlda"', (folder / MANIFEST).read_bytes()))
    except OSError:
        return False


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    if (folder / MOVES).exists() or not path.exists():
        raise DamagedResultsError(f"The results in {folder} are unfinished. {RUN_AGAIN}")
    try:
        manifest = json.loads(path.read_bytes())
        is_newer = manifest["format_version"] > FORMAT_VERSION
        if not is_newer:
            manifest = converted_manifest(folder, manifest)
            if not {"command", "tables", "files", "experiment"} <= set(manifest):
                raise KeyError
    except (ValueError, KeyError, TypeError):
        raise DamagedResultsError(f"{path} is damaged. {RUN_AGAIN}") from None
    if is_newer:
        raise InputError(
            f"{folder} holds results of a newer format, version {manifest['format_version']}; this nlda reads up to "
            f"{FORMAT_VERSION}. Upgrade nlda."
        )
    return manifest
