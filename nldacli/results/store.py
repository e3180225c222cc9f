"""The finished runs that a results folder keeps, so that a command can resume."""

import hashlib
import io
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nldacli.results.folder import STORE
from nldacli.results.replacing import Aside, write_whole

_ARRAY = "stored array"  # the key that stands for an array in a record's JSON
_RECORD = re.compile(r"[0-9a-f]{32,}\.json")
_HALF_WRITTEN = re.compile(r"\.[0-9a-f]{32,}\.\w+\.\d+\.draft")


@dataclass(frozen=True)
class RunResult:
    """What a run gave: a record of plain data and NumPy arrays, and perhaps a model file."""

    record: dict[str, Any] = field(default_factory=dict)
    model: bytes | None = None

    @property
    def error(self) -> str | None:
        return self.record.get("error")


class Store:
    """A run is KEY.json, with KEY.npz for its model and KEY.arrays for its arrays if it has them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / STORE

    def load(self, key: str) -> RunResult | None:
        """None for a run that is not there or is damaged, as after a power cut."""
        files = self._intact_files(key)
        if not files:
            return None
        stored = json.loads(files["json"])
        arrays = np.load(io.BytesIO(files["arrays"])) if "arrays" in files else {}
        record = json.loads(stored["record"], object_hook=lambda item: arrays[item[_ARRAY]] if _ARRAY in item else item)
        return RunResult(record, files.get("npz"))

    def save(self, key: str, result: RunResult) -> None:
        arrays: dict[str, Any] = {}

        def keep_array(array: np.ndarray) -> dict[str, str]:
            name = f"a{len(arrays)}"
            arrays[name] = array
            return {_ARRAY: name}

        record = json.dumps(result.record, default=keep_array)
        files = {} if result.model is None else {"npz": result.model}
        if arrays:
            packed = io.BytesIO()
            np.savez(packed, **arrays)
            files["arrays"] = packed.getvalue()
        files["json"] = _record_file(record, files)
        replaceable, aside = self._intact_files(key), Aside.unused(self._folder)
        for suffix, content in files.items():
            if suffix not in replaceable:
                aside.take(f"{key}.{suffix}")  # a damaged file cannot be told from an edited one
            write_whole(self._folder / f"{key}.{suffix}", content)

    def remove_all_but(self, prefix: str) -> None:
        """Remove the intact runs whose keys start otherwise, and files that a killed command left half written."""
        for path in list(self._folder.iterdir()):
            if _HALF_WRITTEN.fullmatch(path.name):
                path.unlink()
            elif _RECORD.fullmatch(path.name) and not path.name.startswith(prefix):
                for suffix in self._intact_files(path.stem):
                    path.with_suffix(f".{suffix}").unlink()

    def _intact_files(self, key: str) -> dict[str, bytes]:
        """A run's files by their suffixes, or none unless all are just as they were written."""
        try:
            content = (self._folder / f"{key}.json").read_bytes()
            stored = json.loads(content)
            files = {suffix: (self._folder / f"{key}.{suffix}").read_bytes() for suffix in stored["files"]}
            return files | {"json": content} if content == _record_file(stored["record"], files) else {}
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return {}


def _record_file(record: str, files: dict[str, bytes]) -> bytes:
    checksum = hashlib.sha256(b"".join([record.encode(), *files.values()])).hexdigest()
    return json.dumps({"record": record, "files": list(files), "checksum": checksum}).encode()
