"""Writing a results folder. It holds one experiment, it changes all at once, and nothing in it is lost."""

import hashlib
import json
import os
import platform
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

import nldacli
from nldacli.errors import InputError
from nldacli.results.files import Row, write_table, write_whole
from nldacli.results.folder import (
    DISPLACED_PREDICTIONS,
    EARLIER,
    FORMAT_VERSION,
    MANIFEST,
    MODELS,
    MOVES,
    SELECTED_SPEC,
    STORE,
    TABLES,
    DamagedResultsError,
    is_results_folder,
    read_manifest,
)

Content = str | bytes | Callable[[Path], None]  # or a function that writes to the path that it is given

_STAGED = f"{STORE}/staged"
_OUTDATED = f"{STORE}/outdated"
_RESULTS = (MANIFEST, SELECTED_SPEC, *(f"{table}.csv" for table in TABLES), f"{MODELS}/*.npz")
_RESULTS_OF_FORMAT_1: tuple[str, ...] = (
    *(MANIFEST, SELECTED_SPEC, f"{MODELS}/*.npz", "runs.csv", "summary.csv", "confusion.csv", "history.csv"),
    *("classes.csv", "curves.csv", "projection.csv", "scatter.csv", "inputs.csv", "units.csv", "steps.csv"),
    *("survival.csv", "findings.csv", "widths.csv", "weights.csv"),
)
_REPORT_FILES = ("figures/*.png", "figures/*.pdf", "tables/*.md", "tables/*.tex")
_PACKAGES = ("numpy", "scipy", "numba", "scikit-learn")


def write_results(
    folder: Path,
    manifest: Mapping[str, Any],
    tables: Mapping[str, Iterable[Row]],
    files: Mapping[str, Content] | None = None,
    *,
    inputs: Sequence[Path] = (),
    experiment: Iterable[Any] | None = None,
) -> list[str]:
    """Write a whole results folder, and return the notes to show to the user.

    Parameters
    ----------
    manifest
        What manifest.json says, with at least `command`. The format, the versions and the list of files are added.
    tables
        The rows of each NAME.csv.
    files
        Other files, by their path in the folder.
    inputs
        The files that the command read. None of them is ever replaced or moved.
    experiment
        Facts, as plain data, that define the experiment. If all facts of the results in the folder are among them,
        this is a rerun and replaces those results. Otherwise they are set aside. By default, the one fact is the
        manifest together with the contents of the inputs.
    """
    if experiment is None:
        experiment = [[manifest, [_describe(path) for path in inputs if path.is_file()]]]
    facts = [*experiment, manifest["command"], nldacli.__version__]
    with locked_folder(folder, inputs):
        notes, staged = _finish_moves(folder), folder / _STAGED
        for leftover in (staged, folder / _OUTDATED):
            shutil.rmtree(leftover, ignore_errors=True)
        contents = _stage(staged, tables, files or {})
        _refuse_inputs([folder / name for name in contents], inputs)
        complete = {
            "program": "nlda",
            "format_version": FORMAT_VERSION,
            **manifest,
            "tables": [name.removesuffix(".csv") for name in contents if name.endswith(".csv")],
            "versions": {"nldacli": nldacli.__version__, "python": platform.python_version()}
            | {package: version(package) for package in _PACKAGES},
            "files": contents,
            "experiment": sorted({_digest(fact) for fact in facts}),
        }
        write_whole(staged / MANIFEST, json.dumps(complete, indent=1, ensure_ascii=False) + "\n")
        outdated, kept = _make_room(folder, complete)
        aside = next(name for number in count(1) if not (folder / (name := f"{EARLIER}{number}")).exists())
        moves = [(name, f"{aside}/{name}") for name in kept] + [(name, f"{_OUTDATED}/{name}") for name in outdated]
        moves += [(f"{_STAGED}/{name}", name) for name in (*contents, MANIFEST)]
        write_whole(folder / MOVES, json.dumps({"moves": moves, "aside": aside, "kept": kept}))
        return notes + _finish_moves(folder)


def check_folder(folder: Path, inputs: Sequence[Path] = ()) -> None:
    """Refuse a folder in which results would replace an input, or files that nlda did not write."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and results need a folder. Choose another with --out.")
    _refuse_inputs([folder / name for name in _matching(folder, _RESULTS)], inputs)
    if is_results_folder(folder):
        with suppress(DamagedResultsError):
            read_manifest(folder)  # refuses a newer format
    elif taken := _matching(folder, _RESULTS_OF_FORMAT_1):
        # Under a newer table's name, a file is set aside instead: a command that once succeeded must still do so.
        raise InputError(
            f"{folder} is not a results folder, and results would replace its {taken[0]}. Choose another with --out."
        )
    if (folder / MODELS).is_file():
        raise InputError(f"{folder / MODELS} is a file, and results need a folder of that name. Use another --out.")


@contextmanager
def locked_folder(folder: Path, inputs: Sequence[Path] = ()) -> Iterator[None]:
    """Keep other commands out of the folder. A thread that holds the lock can take it again."""
    check_folder(folder, inputs)
    (folder / STORE).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder.resolve() / STORE / "lock", is_singleton=True).acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another nlda command is writing to {folder}. Wait for it, or use another --out.") from None
    with lock:
        write_whole(folder / STORE / ".gitignore", "*\n")
        yield


def _refuse_inputs(results: Iterable[Path], inputs: Sequence[Path]) -> None:
    """The selected spec may be run into its own folder: it is then set aside with the results that chose it."""
    for result in filter(Path.exists, results):
        if result.name != SELECTED_SPEC and any(path.exists() and path.samefile(result) for path in inputs):
            raise InputError(
                f"{result} is an input of this command, and results are written under that name. Choose another "
                "folder with --out, or rename the file."
            )


def _stage(staged: Path, tables: Mapping[str, Iterable[Row]], files: Mapping[str, Content]) -> dict[str, Any]:
    """Write the new results where nobody reads them, so that a full disk leaves the old ones whole."""
    for name, rows in tables.items():
        write_table(staged / f"{name}.csv", rows, TABLES.get(name, ()))
    for name, content in files.items():
        if callable(content):
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            content(staged / name)
        else:
            write_whole(staged / name, content)
    return {name: _describe(staged / name) for name in (*(f"{table}.csv" for table in tables), *files)}


def _make_room(folder: Path, new: Mapping[str, Any]) -> tuple[list[str], list[str]]:
    """The files to delete, and those to set aside. Only what this same experiment wrote is ever deleted."""
    try:
        old, unlisted = read_manifest(folder), _RESULTS_OF_FORMAT_1
    except DamagedResultsError:
        old, unlisted = {}, _RESULTS if (folder / MANIFEST).exists() else _RESULTS_OF_FORMAT_1
    written = old.get("files", {})
    # Format 1 did not list its files, and left those of earlier commands in place.
    names = dict.fromkeys([MANIFEST, *(written or _matching(folder, unlisted)), *new["files"]])
    present = [name for name in names if os.path.lexists(folder / name)]
    if not written or not set(old["experiment"]) <= set(new["experiment"]):
        return [], present + _derived(folder)
    edited = [name for name in present if name != MANIFEST and _describe(folder / name) != written.get(name)]
    derived = [] if written == new["files"] else _derived(folder)
    return [name for name in present if name not in edited] + derived, edited


def _derived(folder: Path) -> list[str]:
    """The files that `report` and `predict` made from the results in this folder."""
    names = _matching(folder, [f"report-files/{pattern}" for pattern in _REPORT_FILES])
    names += _matching(folder, ["report.html"]) if names else []
    with suppress(OSError):
        if b",verdict" in (folder / "comparison.csv").read_bytes().partition(b"\n")[0]:
            names += _matching(folder, ["comparison.csv", "claims.csv"])
    return names + _matching(folder, [DISPLACED_PREDICTIONS])


def _finish_moves(folder: Path) -> list[str]:
    """Carry out the listed moves. After a kill, the next command calls this again, and it does those that are left."""
    if not (folder / MOVES).exists():
        return []
    plan = json.loads((folder / MOVES).read_bytes())
    for source, destination in ((folder / source, folder / destination) for source, destination in plan["moves"]):
        if os.path.lexists(source) and not os.path.lexists(destination):
            destination.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source, destination)
    (folder / MOVES).unlink()
    for name in (_STAGED, _OUTDATED):
        shutil.rmtree(folder / name, ignore_errors=True)
    for name in (MODELS, "report-files/figures", "report-files/tables", "report-files"):
        with suppress(OSError):
            (folder / name).rmdir()  # only if it is empty
    aside, kept = folder / plan["aside"], plan["kept"]
    if SELECTED_SPEC in kept:
        _repoint_spec(aside / SELECTED_SPEC)
    if MANIFEST in kept:
        return [f"{folder} held the results of another experiment. They are now in {aside}."]
    return [f"{folder / name} was not written by nlda, or has been changed. It is now in {aside}." for name in kept]


def _repoint_spec(path: Path) -> None:
    """A spec's paths start from its own folder, which is now one level deeper."""
    with suppress(yaml.YAMLError, ValueError, KeyError, TypeError, AttributeError):  # it may have been edited
        text = path.read_text("utf-8")
        root: Any = yaml.compose(text, yaml.BaseLoader)
        data = {key.value: value for key, value in root.value}["data"]
        for key, node in reversed(data.value):
            if key.value in ("path", "test_path"):
                moved = json.dumps(Path("..", node.value).as_posix(), ensure_ascii=False)
                text = text[: node.start_mark.index] + moved + text[node.end_mark.index :]
        write_whole(path, text)


def _matching(folder: Path, patterns: Iterable[str]) -> list[str]:
    return [path.relative_to(folder).as_posix() for pattern in patterns for path in sorted(folder.glob(pattern))]


def _describe(path: Path) -> dict[str, Any]:
    """The digest tells whether a file was edited, and the count of lines whether a table was cut short."""
    digest, lines = hashlib.sha256(), 0
    with suppress(OSError), path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
            lines += block.count(b"\n")
    return {"sha256": digest.hexdigest()} | ({"lines": lines} if path.suffix == ".csv" else {})


def _digest(fact: Any) -> str:
    return hashlib.sha256(json.dumps(fact, sort_keys=True).encode()).hexdigest()[:16]
