"""The built-in data sets."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nldacli.data.builtin.downloads import data_folder, find_file, verified_file
from nldacli.data.builtin.openml import openml_file
from nldacli.data.columns.fields import read_fields
from nldacli.data.dataset import Task
from nldacli.data.readers.formats import open_table
from nldacli.data.readers.table import Block, Cells, Table
from nldacli.data.source import DataSource
from nldacli.errors import DataUnavailableError, InputError, suggest


@dataclass(frozen=True)
class Entry:
    name: str
    task: Task
    rows: int
    inputs: int
    classes: int | None
    test_start: int | None
    note: str
    availability: str = "bundled"

    @property
    def split(self) -> str:
        return "none" if self.test_start is None else f"{self.test_start} / {self.rows - self.test_start}"


_THYROID_NOTE = "UCI, official split; 'hyperthyroid' is in fact hypothyroid"
_ENTRIES = {
    entry.name: entry
    for entry in (
        Entry("iris", "classification", 150, 4, 3, None, "Fisher's irises"),
        Entry("pima", "classification", 532, 7, 2, 200, "Diabetes, Ripley's split; reportedly withdrawn by UCI"),
        Entry("pima-768", "classification", 768, 8, 2, None, "Diabetes, all rows; reportedly withdrawn by UCI"),
        Entry("thyroid", "classification", 7200, 21, 3, 3772, _THYROID_NOTE),
        Entry("thyroid-redrawn", "classification", 7200, 21, 3, 3772, "The same patients, split anew"),
        Entry("xor3d", "classification", 2000, 3, 4, 500, "Classes at opposite corners of a cube"),
        Entry("abalone", "regression", 4177, 8, None, 3133, "Rings of a shell"),
        Entry("friedman", "regression", 40768, 10, None, 27179, "Friedman's first function"),
        Entry("elevators", "regression", 16599, 18, None, 8752, "Control of an F16; OpenML 216"),
        Entry("stock", "regression", 950, 9, None, 634, "Aerospace share prices, shuffled; OpenML 223"),
        Entry("bank", "regression", 8192, 8, None, 4499, "Simulated bank queues; OpenML 572"),
        Entry("sines", "regression", 2000, 1, None, 1000, "A noisy sum of two sines"),
    )
}
BUILT_IN_NAMES = tuple(_ENTRIES)

# The file's name in NLDA_DATA, its number at OpenML, and its first and last columns.
_OPENML = {
    "elevators": ("elevators.arff", 216, "climbRate", "Goal"),
    "stock": ("stock.arff", 223, "company1", "company10"),
    "bank": ("bank8FM.arff", 572, "a1cx", "rej"),
}
THYROID_URL = "https://archive.ics.uci.edu/ml/machine-learning-databases/thyroid-disease/"
THYROID_FILES = {
    "ann-train.data": "3da53a156bda36cb0c97e9f4b6b111c9226c54c4aa00230de5604b787c47e3a6",
    "ann-test.data": "c649ea19416e78c7996cfaaa2a9e281cb597d4b075aaa68c494fc3e4ee3aa30b",
}
# The thesis's names. Class 1 has high TSH and low FTI, which is hypothyroidism; see datasets/README.md.
_THYROID_CLASSES = {1: "hyperthyroid", 2: "hypothyroid", 3: "normal"}


def describe_datasets() -> list[Entry]:
    """Every built-in set and where it would come from. Nothing is loaded or downloaded."""
    return [replace(entry, availability=_availability(name)) for name, entry in _ENTRIES.items()]


@contextmanager
def open_built_in(name: str) -> Iterator[tuple[Entry, Table]]:
    """A set's table and its entry, which is another's if that one stands in for it."""
    if name not in _ENTRIES:
        raise InputError(f"There is no built-in data set '{name}'. {suggest(name, _ENTRIES)} A file goes in data.path.")
    entry, notices = _ENTRIES[name], []
    columns: Mapping[str, Cells] | None = None
    if name in _GENERATED:
        columns = _GENERATED[name]()
    elif name in _OPENML:
        columns = _openml_columns(entry)
    elif name == "thyroid":
        try:
            columns = _thyroid_columns()
        except DataUnavailableError as error:
            entry = _ENTRIES["thyroid-redrawn"]
            notices.append(
                f"thyroid-redrawn, the same patients in another split, stands in for thyroid. {error} For the official "
                f"split, put {' and '.join(THYROID_FILES)} from {THYROID_URL} in a folder and set NLDA_DATA to it."
            )
    if columns is not None:
        block = Block(range(1, entry.rows + 1), list(columns.values()))
        yield entry, Table(name, "built in", tuple(columns), block, test_start=entry.test_start)
        return
    path = _bundled(entry.name)
    with open_table(path, DataSource(path=path, header=True, delimiter=",")) as table:
        yield entry, replace(table, label=entry.name, form="built in", test_start=entry.test_start, notices=(*notices,))


def _bundled(name: str) -> Path:
    package = Path(__file__).resolve().parents[2]
    installed = package / "_datasets"
    return (installed if installed.is_dir() else package.parent / "datasets") / f"{name}.csv"


def _availability(name: str) -> str:
    if name in _GENERATED:
        return "generated"
    if name in _OPENML:
        file, data_id, *_ = _OPENML[name]
        paths = [find_file(file) or find_file(f"openml-{data_id}.arff")]
    elif name == "thyroid":
        paths = [find_file(file) for file in THYROID_FILES]
    else:
        return "bundled"
    folders = {path and path.parent for path in paths}
    return "download" if None in folders else "in NLDA_DATA" if data_folder() in folders else "cached"


def _thyroid_columns() -> Mapping[str, Cells]:
    # Files at hand come first, so that a damaged one is reported even if the other cannot be had.
    order = sorted(THYROID_FILES, key=lambda file: find_file(file) is None)
    paths = {file: verified_file(file, THYROID_URL + file, THYROID_FILES[file]) for file in order}
    *inputs, labels = np.vstack([np.loadtxt(paths[file]) for file in THYROID_FILES]).T
    with _bundled("thyroid-redrawn").open(encoding="utf-8") as redrawn:
        names = redrawn.readline().strip().split(",")
    return dict(zip(names, [*inputs, [_THYROID_CLASSES[label] for label in labels]], strict=True))


def _openml_columns(entry: Entry) -> Mapping[str, Cells]:
    file, data_id, first, last = _OPENML[entry.name]
    try:
        path = find_file(file) or openml_file(data_id)[0]
    except DataUnavailableError as error:
        raise DataUnavailableError(
            f"The data set '{entry.name}' is not available. {error} Or save it as {file} in the folder that "
            "NLDA_DATA names, to keep its built-in split."
        ) from None
    source = DataSource(path=path)
    with open_table(path, source) as table:
        fields = read_fields(table, dict.fromkeys(table.names, "numbers"), source)
    # Copies differ in their bytes, so a hash would refuse good ones.
    found = (len(fields.lines), len(table.names) - 1, table.names[0], table.names[-1])
    if found != (entry.rows, entry.inputs, first, last):
        raise InputError(
            f"{path} is not the data set '{entry.name}', which has {entry.rows} rows and {entry.inputs + 1} columns, "
            f"from '{first}' to '{last}'. Delete it, or replace it with https://www.openml.org/d/{data_id}."
        )
    # The prices are in order of time; unshuffled, the test rows would lie outside the range of the training rows.
    order = np.random.default_rng(0).permutation(entry.rows) if entry.name == "stock" else np.arange(entry.rows)
    return {name: fields.numbers(name)[order] for name in table.names}


# Each generated set has a fixed seed, and its training rows come first.
def xor3d() -> dict[str, Cells]:
    """Four classes, each at two opposite corners of the cube (±1)³, with Gaussian noise of sd 0.3."""
    rng = np.random.default_rng(0)
    corners = np.array([[1, 1, 1], [1, 1, -1], [1, -1, 1], [-1, 1, 1]])
    row = np.arange(2000)
    label, side = row % 4, np.where(row // 4 % 2, -1, 1)
    inputs = side[:, None] * corners[label] + rng.normal(0, 0.3, (len(row), 3))
    return {**_numbered(inputs), "class": label + 1.0}


def friedman() -> dict[str, Cells]:
    """Friedman's first function: five of the ten uniform inputs matter, and the noise has variance 1."""
    rng = np.random.default_rng(0)
    inputs = rng.random((40768, 10))
    x1, x2, x3, x4, x5 = inputs.T[:5]
    signal = 10 * np.sin(np.pi * x1 * x2) + 20 * (x3 - 0.5) ** 2 + 10 * x4 + 5 * x5
    return {**_numbered(inputs), "y": signal + rng.normal(size=len(inputs))}


def sines() -> dict[str, Cells]:
    """sin x + sin 3x on [−π, π], with Gaussian noise of sd 0.25."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-np.pi, np.pi, 2000)
    return {"x": x, "y": np.sin(x) + np.sin(3 * x) + rng.normal(0, 0.25, len(x))}


def _numbered(inputs: np.ndarray) -> dict[str, Cells]:
    return {f"x{number}": column for number, column in enumerate(inputs.T, 1)}


_GENERATED = {"xor3d": xor3d, "friedman": friedman, "sines": sines}
