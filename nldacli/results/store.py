"""A results folder while a command is writing to it: its lock, and the finished runs that let the command resume."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from nldacli.errors import InputError
from nldacli.results.files import write_whole
from nldacli.results.folder import MANIFEST, OUR_FILES, is_results_folder, read_manifest

_STORE = ".runs"


@dataclass(frozen=True)
class RunResult:
    """What is stored: plain data, and perhaps a model file."""

    record: dict[str, Any] = field(default_factory=dict)
    model: bytes | None = None

    @property
    def error(self) -> str | None:
        return self.record.get("error")


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder = folder / _STORE

    def load(self, key: str) -> RunResult | None:
        """None for a run that is not there, or that a power cut has damaged."""
        try:
            record = json.loads((self._folder / f"{key}.json").read_bytes())
            size = record.pop("model_size")
            model = None if size is None else (self._folder / f"{key}.npz").read_bytes()
        except (FileNotFoundError, ValueError):
            return None
        return RunResult(record, model) if model is None or len(model) == size else None

    def has(self, key: str) -> bool:
        return (self._folder / f"{key}.json").exists()

    def save(self, key: str, outcome: RunResult) -> None:
        if outcome.model is not None:
            write_whole(self._folder / f"{key}.npz", outcome.model)
        size = None if outcome.model is None else len(outcome.model)
        write_whole(self._folder / f"{key}.json", json.dumps(outcome.record | {"model_size": size}))


def check_folder(folder: Path) -> str | None:
    """Refuse a folder in which results would replace somebody else's files. Returns the command that last wrote it."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and results need a folder. Choose another with --out.")
    if is_results_folder(folder):
        return read_manifest(folder)["command"]
    if not (folder / _STORE).is_dir() and (taken := [n for n in (MANIFEST, *OUR_FILES) if (folder / n).exists()]):
        raise InputError(
            f"{folder} is not a results folder, and results would replace its {taken[0]}. Choose another with --out."
        )
    return None


@contextmanager
def locked_store(folder: Path) -> Iterator[Store]:
    (folder / _STORE).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _STORE / "lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another nlda command is writing to {folder}. Wait for it, or use another --out.") from None
    with lock:
        write_whole(folder / _STORE / ".gitignore", "*\n")
        yield Store(folder)
