"""Notes, and the one file or stream that a command such as `predict` writes. It is quick to import."""

import os
import stat
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import click

from nldacli.errors import InputError
from nldacli.report.tables.sheets import visible
from nldacli.results.folder import MANIFEST, is_results_folder, read_manifest
from nldacli.results.replacing import write_output


def say(text: str) -> None:
    click.echo("\n".join(map(visible, text.split("\n"))), err=True)


def say_notes(notes: Iterable[str]) -> None:
    for note in dict.fromkeys(notes):
        say(f"Note: {note}")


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
            listed += read_manifest(folder)["files"]
        if name in listed:
            raise InputError(f"The output would replace {output}, which is part of some results. Give -o another file.")


def send_text(output: Path | None, parts: Iterable[bytes]) -> None:
    """Write UTF-8 to a file, whole or not at all, or else to a pipe or device. None is standard output."""

    def write_parts(path: Path) -> None:
        with path.open("wb") as file:
            file.writelines(parts)

    if output is not None and _is_standard_output(output):
        output = None
    if output is not None and (output.is_file() or not output.exists()):
        return say_notes(write_output(output, {output.name: write_parts}))
    with click.open_file(str(output or "-"), "wb") as stream:
        for part in parts if _is_file(stream) else map(_without_escapes, parts):
            stream.write(part)
        stream.flush()


def _is_standard_output(path: Path) -> bool:
    """As /dev/stdout is, which looks like a link to a file when the shell has redirected it."""
    try:
        return os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno()))
    except OSError:
        return False


def _is_file(stream: IO[bytes]) -> bool:
    try:
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    except OSError:
        return False


def _without_escapes(lines: bytes) -> bytes:
    """Spells out control characters. A pipe needs that as a terminal does, since it often ends in one."""
    if lines.replace(b"\n", b"").decode().isprintable():  # as nearly all are
        return lines
    return "\n".join(map(visible, lines.decode().split("\n"))).encode()
