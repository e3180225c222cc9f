"""The finished runs that a results folder keeps, so that a command can resume."""

import hashlib
import io
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nldacli.results.files import write_whole
from nldacli.results.folder import STORE

_ARRAY = "stored array"  # the key that stands for an array in a record's JSON
_RUN_FILE = re.compile(r"\.?[0-9a-f]{32,}\.")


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
        try:
            stored = json.loads((self._folder / f"{key}.json").read_bytes())
            files = {suffix: (self._folder / f"{key}.{suffix}").read_bytes() for suffix in stored["files"]}
            if stored["checksum"] != _checksum(stored["record"], files):
                return None
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None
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
            np.savez(packed := io.BytesIO(), **arrays)
            files["arrays"] = packed.getvalue()
        for suffix, content in files.items():
            write_whole(self._folder / f"{key}.{suffix}", content)
        stored = {"record": record, "files": list(files), "checksum": _checksum(record, files)}
        write_whole(self._folder / f"{key}.json", json.dumps(stored))

    def remove_all_but(self, prefix: str) -> None:
        """Remove the runs whose keys start otherwise, and files that a killed command left half written."""
        for path in self._folder.iterdir():
            if _RUN_FILE.match(path.name) and not path.name.startswith(prefix):
                path.unlink()


def _checksum(record: str, files: dict[str, bytes]) -> str:
    return hashlib.sha256(b"".join([record.encode(), *files.values()])).hexdigest()
