"""Opening results folders and their models, by the paths that a user gives."""

import csv
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from nldacli.data.dataset import Row
from nldacli.errors import InputError
from nldacli.models.archive import SavedModel, load_model
from nldacli.models.interface import Kind
from nldacli.models.kinds import KINDS
from nldacli.results.columns import read_table
from nldacli.results.folder import (
    MANIFEST,
    MODELS,
    MOVES,
    RUN_AGAIN,
    STORE,
    STUDY,
    STUDY_TABLES,
    TABLES,
    TEXT_COLUMNS,
    DamagedResultsError,
    is_results_folder,
    read_manifest,
)
from nldacli.results.older import converted_table
from nldacli.results.replacing import EARLIER, read_sealed
from nldacli.targets.interface import Outcome
from nldacli.targets.table import recorded_outcome

_NOT_NUMBERS = {"": None, "true": True, "false": False}


def typed_cell(column: str, text: str) -> str | float | None:
    """Text in a column of text. Elsewhere a number, whole if it is written so, a flag, or None if it is empty."""
    if column in TEXT_COLUMNS:
        return text
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        return _NOT_NUMBERS.get(text.lower(), text)


def number(row: Row, column: str) -> float:
    """NaN where the cell is empty or the table has no such column."""
    cell = row.get(column)
    try:
        return math.nan if cell in (None, "") else float(cell)
    except ValueError:
        raise InputError(f"The column '{column}' holds '{cell}', where a number should be.") from None


def numbers(rows: Iterable[Row], name: str) -> np.ndarray:
    return np.array([number(row, name) for row in rows])


def with_bounds(row: Row, factor: float = 1) -> list[float]:
    """A row's estimate, low and high."""
    return [factor * number(row, name) for name in ("estimate", "low", "high")]


def grouped(rows: Iterable[Row], *columns: str) -> dict[Any, list[Row]]:
    """By the cell of one column, or by a tuple of the cells of several."""
    groups, key_of = defaultdict(list), itemgetter(*columns)
    for row in rows:
        groups[key_of(row)].append(row)
    return dict(groups)


def mean_and_sd(rows: Iterable[Row], column: str) -> tuple[float, float]:
    values = [value for value in numbers(rows, column).tolist() if not math.isnan(value)]
    if not values:
        return math.nan, math.nan
    mean = math.fsum(values) / len(values)
    squares = math.fsum((value - mean) ** 2 for value in values)
    return mean, math.sqrt(squares / (len(values) - 1)) if len(values) > 1 else math.nan


@dataclass
class Results:
    folder: Path
    label: str
    manifest: dict[str, Any]
    asked_axes: tuple[int, int] | None = None  # a pair of discriminant axes to draw, from 1
    _tables: dict[str, list[Row]] = field(default_factory=dict)

    def table(self, name: str) -> list[Row]:
        """Each cell is as `typed_cell` gives it. Empty for a table that these results do not have."""
        if name not in self._tables:
            rows = self._read(name) if name in self.manifest["tables"] else []
            self._tables[name] = converted_table(self, name, rows)
        return self._tables[name]

    def table_by(self, name: str, column: str) -> dict[Any, list[Row]]:
        return grouped(self.table(name), column)

    def wording(self, topic: str, usual: str) -> str:
        """The words for how the figures were made: the usual ones, unless the manifest has its own."""
        return self.manifest["wording"].get(topic, usual)

    def path_of(self, table: str) -> Path:
        return self.folder / self.manifest["paths"].get(table, f"{table}.csv")

    @property
    def is_study(self) -> bool:
        """Then it has the tables that compare its subfolders, and none of an experiment's."""
        return STUDY in self.manifest

    @property
    def is_in_study(self) -> bool:
        return _is_study(self.folder.resolve().parent)

    def members(self) -> list["Results"]:
        """The results of a study's tables, but for any that were moved or replaced since."""
        found = []
        for name, seal in self.manifest[STUDY]["seals"].items():
            with suppress(DamagedResultsError):
                manifest = read_manifest(self.folder / name)
                if manifest.get("seal") == seal:
                    found.append(Results(self.folder / name, name, manifest))
        return found

    @property
    def evaluation(self) -> dict[str, Any]:
        return self.manifest["spec"]["evaluation"]

    @property
    def split(self) -> str:
        return self.evaluation["split"]

    @property
    def data(self) -> dict[str, Any]:
        """What the manifest says of the table."""
        return self.manifest["data"]

    @property
    def outcome(self) -> Outcome:
        return recorded_outcome(self.data["outcome"])

    @property
    def targets(self) -> list[str]:
        return self.data["target"]

    @property
    def classes(self) -> list[str]:
        """Empty for an outcome that has none."""
        return self.data["classes"] or []

    @property
    def positive(self) -> str | None:
        """The class of interest."""
        return self.data["positive"]

    @property
    def selection(self) -> dict[str, Any]:
        """The options of select-architecture. Empty for another command."""
        return self.manifest["spec"].get("selection") or {}

    @property
    def is_signature(self) -> bool:
        return bool(self.selection.get("size"))

    @property
    def tests_one_fold(self) -> bool:
        """Whether each repeat tests only one of the folds."""
        return bool(self.selection) and not self.is_signature

    @property
    def models(self) -> list[str]:
        return [row["model"] for row in self.table("summary")]

    def options(self, model: str) -> dict[str, Any]:
        return next((entry for entry in self.manifest["spec"]["models"] if entry["name"] == model), {})

    def kind(self, model: str) -> Kind | None:
        """None for a model that the spec does not list, such as a committee's best member."""
        return KINDS.get(self.options(model).get("kind", ""))

    def is_constant(self, model: str) -> bool:
        return (kind := self.kind(model)) is not None and kind.is_constant

    def learners(self, models: Iterable[str]) -> list[str]:
        """Those of these models that use their inputs."""
        return [model for model in models if not self.is_constant(model)]

    @property
    def thresholds(self) -> dict[str, float]:
        """Each model's cut-off, as its mean over the runs. NaN for a model without one."""
        return {row["model"]: number(row, "threshold_mean") for row in self.table("summary")}

    @property
    def design(self) -> str:
        """How rows were set apart for testing, in a few words."""
        settings = self.evaluation
        split = {
            "cv": "one of {folds} folds" if self.tests_one_fold else "{folds}-fold cross-validation",
            "time": "one of {folds} windows in time" if self.tests_one_fold else "{folds} windows in order of time",
            "holdout": "{test_percent:g} % held out",
            "test": "the data's own test set",
            "train": "tested on the training rows",
            "external": "external validation",
        }[settings["split"]].format(**settings, test_percent=100 * settings.get("test_share", 0))
        return split if settings["repeats"] == 1 else f"{split}, {settings['repeats']} repeats"

    @property
    def description(self) -> str:
        return f"{self.data['name']}, {self.design}"

    def _read(self, name: str) -> list[Row]:
        path = self.path_of(name)
        with suppress(FileNotFoundError, ValueError, csv.Error):
            content = path.read_bytes()
            lines = self.manifest["files"].get(path.name, {}).get("lines", 1)
            if content.count(b"\n") >= lines and content.endswith(b"\n"):
                rows = read_table(path)
                if not rows or set((TABLES | STUDY_TABLES).get(name, ())) <= set(rows[0]):
                    return [{column: typed_cell(column, text) for column, text in row.items()} for row in rows]
        raise DamagedResultsError(f"{path} is missing, is cut short or has been changed. {RUN_AGAIN}")


def find_results(paths: Sequence[Path]) -> list[Results]:
    """Each path is a results folder, or has some below it. Results that were set aside count only if named."""
    folders: dict[Path, Path] = {}
    for path in paths:
        found = [path] if _has_results(path) else _results_below(path)
        if not found and is_results_folder(path):
            raise DamagedResultsError(f"The results in {path} are unfinished. {RUN_AGAIN}")
        if not found:
            raise InputError(f"There are no results in {path}. Run nlda train first, or name another folder.")
        folders |= {folder.resolve(): folder for folder in found}
    names = [folder.name for folder in folders]
    return [
        Results(given, folder.name if names.count(folder.name) == 1 else given.as_posix(), read_manifest(given))
        for folder, given in folders.items()
    ]


def _has_results(folder: Path) -> bool:
    return is_results_folder(folder) and ((folder / MANIFEST).exists() or (folder / MOVES).exists())


def _is_study(folder: Path) -> bool:
    return STUDY in read_sealed(folder / MANIFEST)


def _results_below(path: Path) -> list[Path]:
    """A study stands for its tables."""
    found, studies = [], list[Path]()
    for folder, subfolders, _ in os.walk(path):
        if is_results_folder(Path(folder)):
            subfolders[:] = [name for name in subfolders if not name.startswith((STORE, EARLIER))]
        if _has_results(Path(folder)) and Path(folder).parent not in studies:
            studies += [Path(folder)] if _is_study(Path(folder)) else []
            found.append(Path(folder))
    return sorted(found)


def open_model(path: Path) -> SavedModel:
    """Where the path is no file, the message says why, and which models are there."""
    if path.exists() and not path.is_dir():
        return load_model(path)
    problem = f"{path} is a folder, and not a model file." if path.is_dir() else f"{path}: there is no such file."
    with suppress(DamagedResultsError, KeyError):
        for entry in read_manifest(path.parent.parent)["spec"]["models"]:
            if entry["name"] == path.name.removesuffix(".npz") and KINDS[entry["kind"]].archive is None:
                problem = (
                    f"{path} does not exist, because a model of kind {entry['kind']} is not saved: it is only "
                    "tested, for comparison."
                )
    nearby = [*path.glob(f"{MODELS}/*.npz"), *path.glob("*.npz")] or path.parent.glob("*.npz")
    if saved := sorted(map(str, nearby)):
        raise InputError(f"{problem} The saved models are {', '.join(saved[:6])}{', …' if saved[6:] else '.'}")
    raise InputError(f"{problem} Give a file from the {MODELS}/ of a results folder.")
