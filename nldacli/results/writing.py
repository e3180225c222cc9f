"""Writing a results folder. It holds one experiment, it changes all at once, and nothing in it is lost."""

import hashlib
import json
import os
import platform
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

import nldacli
from nldacli.data.dataset import Row
from nldacli.errors import InputError
from nldacli.results.columns import write_table
from nldacli.results.folder import (
    COMPARISON,
    FORMAT_VERSION,
    MANIFEST,
    MODELS,
    MOVES,
    PAGE,
    SELECTED_SPEC,
    STORE,
    TABLES,
    DamagedResultsError,
    is_results_folder,
    read_manifest,
)
from nldacli.results.older import matching, unrecorded_files
from nldacli.results.replacing import (
    DRAFTS,
    Aside,
    Content,
    Written,
    digest_of,
    put_in_place,
    read_record,
    read_sealed,
    record_of,
    remove_drafts,
    sealed,
    stays_inside,
    write_drafts,
    write_whole,
)

_MAIN_RESULTS = (MANIFEST, SELECTED_SPEC, "runs.csv", "summary.csv", f"{MODELS}/*.npz")
_RESULTS = (*_MAIN_RESULTS, *(f"{table}.csv" for table in TABLES))
_PACKAGES = ("numpy", "scipy", "numba", "scikit-learn")


@dataclass(frozen=True)
class _Changeover:
    """How new results take the place of the old. It is stored first, so that the next command can finish it."""

    drafts: dict[str, str]  # where each new file waits, from the folder
    earlier: Written  # the files of the old results and of their report
    is_other_experiment: bool  # then all of those are set aside, and otherwise only any that were changed
    aside_number: int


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
        experiment = [[manifest, [digest_of(path.resolve()) for path in inputs if path.is_file()]]]
    facts = [*experiment, manifest["command"], nldacli.__version__]
    contents: dict[str, Content] = {
        f"{name}.csv": partial(write_table, rows=rows, columns=TABLES.get(name, ())) for name, rows in tables.items()
    }
    contents |= files or {}
    with locked_folder(folder, inputs):
        notes = _finish_changeover(folder)
        refuse_inputs([folder / name for name in contents], inputs)
        drafts = write_drafts(folder / STORE, contents)
        complete = {
            "program": "nlda",
            "format_version": FORMAT_VERSION,
            **manifest,
            "tables": [name.removesuffix(".csv") for name in contents if name.endswith(".csv")],
            "versions": {"nldacli": nldacli.__version__, "python": platform.python_version()}
            | {package: version(package) for package in _PACKAGES},
            "files": {name: _describe(name, draft) for name, draft in drafts.items()},
            "experiment": sorted({_digest(fact) for fact in facts}),
        }
        drafts |= write_drafts(folder / STORE, {MANIFEST: sealed(complete)})
        write_whole(folder / MOVES, sealed(asdict(_plan_changeover(folder, complete, drafts))))
        return notes + _finish_changeover(folder)


def check_folder(folder: Path, inputs: Sequence[Path] = ()) -> None:
    """Refuse a folder in which results would replace an input, or files that nlda did not write."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and results need a folder. Choose another with --out.")
    refuse_inputs([folder / name for name in matching(folder, _RESULTS)], inputs)
    if is_results_folder(folder):
        with suppress(DamagedResultsError):
            read_manifest(folder)  # refuses a newer format
    elif taken := matching(folder, _MAIN_RESULTS):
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
    lock_file, ignored = folder.resolve() / STORE / "lock", folder / STORE / ".gitignore"
    if lock_file.is_symlink() or (lock_file.is_file() and lock_file.stat().st_size):  # locking may empty the file
        Aside.unused(lock_file.parent).take(lock_file.name)
    try:
        lock = FileLock(lock_file, is_singleton=True).acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another nlda command is writing to {folder}. Wait for it, or use another --out.") from None
    with lock:
        if not os.path.lexists(ignored):
            write_whole(ignored, "*\n")
        yield


def refuse_inputs(results: Iterable[Path], inputs: Sequence[Path]) -> None:
    """The selected spec may be run into its own folder: it is then set aside with the results that chose it."""
    for result in filter(Path.exists, results):
        if result.name != SELECTED_SPEC and any(path.exists() and path.samefile(result) for path in inputs):
            raise InputError(
                f"{result} is an input of this command, and results are written under that name. Choose another "
                "folder with --out, or rename the file."
            )


def _plan_changeover(folder: Path, new: Mapping[str, Any], drafts: Mapping[str, Path]) -> _Changeover:
    try:
        old = read_manifest(folder)
        is_other = not set(old["experiment"]) <= set(new["experiment"])
    except DamagedResultsError:  # or there are no results yet
        is_other = bool(matching(folder, _MAIN_RESULTS))
        old = {"files": {name: {} for name in matching(folder, _RESULTS if is_other else ())}}
    earlier = {MANIFEST: _digests_if_sealed(folder / MANIFEST)}
    for name, facts in old["files"].items():
        if stays_inside(name):
            earlier[name] = [facts["sha256"]] if "sha256" in facts else []
    if is_other or (old["files"] and old["files"] != new["files"]):
        earlier |= _report_files(folder)
    waiting = {name: draft.relative_to(folder).as_posix() for name, draft in drafts.items()}
    return _Changeover(waiting, earlier, is_other, Aside.unused(folder).number)


def _report_files(folder: Path) -> Written:
    """What `report` made from the results in this folder, with its records."""
    files: Written = {}
    for output in (folder / PAGE, folder / COMPARISON):
        if recorded := read_record(output):
            files |= recorded | {record_of(output).name: _digests_if_sealed(record_of(output))}
        else:
            files |= {name: [] for name in unrecorded_files(output)}
    return files


def _digests_if_sealed(path: Path) -> list[str]:
    return [digest_of(path)] if read_sealed(path) else []


def _finish_changeover(folder: Path) -> list[str]:
    """Do what is left of the stored changeover, if there is one, and clear away the drafts of a killed command."""
    notes = []
    if stored := read_sealed(folder / MOVES):
        notes = _change_over(folder, _Changeover(**stored))
        (folder / MOVES).unlink()
    else:
        Aside.unused(folder / STORE).take((folder / MOVES).name)
    for drafts in (folder / STORE).glob(f"{DRAFTS}*"):
        remove_drafts(drafts)
    return notes


def _change_over(folder: Path, plan: _Changeover) -> list[str]:
    drafts = {name: folder / draft for name, draft in plan.drafts.items() if stays_inside(name) and stays_inside(draft)}
    earlier = {name: digests for name, digests in plan.earlier.items() if stays_inside(name)}
    whole, changed, notes = Aside(folder, plan.aside_number), Aside(folder, plan.aside_number), []
    if plan.is_other_experiment:
        for name in earlier:
            if name not in drafts or drafts[name].exists():  # otherwise the new file is there already
                whole.take(name)
        notes.append(f"{folder} held the results of another experiment. They are now in {whole.path}.")
    put_in_place(drafts, earlier, changed)
    for name in (MODELS, "report-files/figures", "report-files/tables", "report-files"):
        with suppress(OSError):
            (folder / name).rmdir()  # only if it is empty
    return notes + changed.notes() + _repoint_spec(whole.path / SELECTED_SPEC, earlier.get(SELECTED_SPEC, []))


def _repoint_spec(path: Path, written: Sequence[str]) -> list[str]:
    """A spec's paths start from its own folder, which is now one level deeper. An edited spec gets a copy."""
    with suppress(OSError, yaml.YAMLError, ValueError, KeyError, TypeError, AttributeError):
        text = path.read_text("utf-8")
        root: Any = yaml.compose(text, yaml.BaseLoader)
        data = {key.value: value for key, value in root.value}["data"]
        for key, node in reversed(data.value):
            if key.value in ("path", "test_path", "labels") and node.value != "null":
                moved = json.dumps(Path("..", node.value).as_posix(), ensure_ascii=False)
                text = text[: node.start_mark.index] + moved + text[node.end_mark.index :]
        copy = path.with_stem(f"{path.stem}-moved")
        if digest_of(path) in written:
            write_whole(path, text)
        elif not os.path.lexists(copy):
            write_whole(copy, text)
            return [f"{path} is unchanged. To run it from there, use {copy.name}, whose paths allow for the move."]
    return []


def _describe(name: str, path: Path) -> dict[str, Any]:
    """The digest tells whether a file was edited, and the count of lines whether a table was cut short."""
    digest, lines = hashlib.sha256(), 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            digest.update(block)
            lines += block.count(b"\n")
    return {"sha256": digest.hexdigest()} | ({"lines": lines} if name.endswith(".csv") else {})


def _digest(fact: Any) -> str:
    return hashlib.sha256(json.dumps(fact, sort_keys=True).encode()).hexdigest()[:16]
