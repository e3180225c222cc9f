"""The one file or stream that a command such as `predict` writes."""

import os
import shutil
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import click

from nldacli.cli.common.display import say
from nldacli.errors import InputError
from nldacli.report.tables.sheets import visible
from nldacli.results.files import replacing
from nldacli.results.folder import DISPLACED_PREDICTIONS, MANIFEST, is_results_folder, read_manifest


def check_output(output: Path | None, inputs: Sequence[Path]) -> None:
    """Refuse to replace an input of the command, or a part of some results."""
    if output is None or not output.exists():
        return
    if any(output.samefile(path) for path in inputs):
        raise InputError(f"The output would replace {output}, which is an input. Give -o another file.")
    real = output.resolve()
    for folder in filter(is_results_folder, real.parents[:2]):
        name, listed = real.relative_to(folder).as_posix(), [MANIFEST]
        with suppress(InputError):
            manifest = read_manifest(folder)
            listed += [*manifest.get("files", ()), *(f"{table}.csv" for table in manifest["tables"])]
        if name == "predictions.csv" and name in listed:  # scripts wrote here before the results had such a table
            if not (folder / DISPLACED_PREDICTIONS).exists():
                with replacing(folder / DISPLACED_PREDICTIONS) as draft:
                    shutil.copyfile(real, draft)
            say(f"Note: the held-out predictions that were in {output} are now in {DISPLACED_PREDICTIONS}, beside it.")
        elif name in listed:
            raise InputError(f"The output would replace {output}, which is part of some results. Give -o another file.")


@contextmanager
def open_output(output: Path | None) -> Iterator[Any]:
    """Something to write text to. A file is written whole or not at all, and None is standard output."""
    if output is not None and (output.is_file() or not output.exists()):
        with replacing(output) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            yield file
    else:
        with click.open_file(str(output or "-"), "w", encoding="utf-8") as stream:
            yield stream if _is_file(stream) else _WithoutEscapes(stream)


def _is_file(stream: IO[str]) -> bool:
    try:
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    except OSError:
        return False


class _WithoutEscapes:
    """Spells out control characters. A pipe needs that as a terminal does, since it often ends in one."""

    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream

    def write(self, text: str) -> None:
        self._stream.write("\n".join(map(visible, text.split("\n"))))
