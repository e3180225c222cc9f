"""The finished runs that a results folder keeps, so that a command can resume."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nldacli.results.files import write_whole
from nldacli.results.folder import STORE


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
        self._folder = folder / STORE

    def load(self, key: str) -> RunResult | None:
        """None for a run that is not there or is damaged, as after a power cut."""
        record_file, model_file = self._files(key)
        try:
            stored = json.loads(record_file.read_bytes())
            result = RunResult(stored["record"], model_file.read_bytes() if stored["has_model"] else None)
            return result if stored["checksum"] == _checksum(result) else None
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def save(self, key: str, result: RunResult) -> None:
        record_file, model_file = self._files(key)
        if result.model is not None:
            write_whole(model_file, result.model)
        stored = {"record": result.record, "has_model": result.model is not None, "checksum": _checksum(result)}
        write_whole(record_file, json.dumps(stored))

    def _files(self, key: str) -> tuple[Path, Path]:
        return self._folder / f"{key}.json", self._folder / f"{key}.npz"


def _checksum(result: RunResult) -> str:
    return hashlib.sha256(json.dumps(result.record).encode() + (result.model or b"")).hexdigest()
