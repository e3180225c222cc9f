"""The rule of every writer: nlda replaces a file only if it wrote that file and nobody has changed it since.

A record of digests tells which files those are. Anything else that is in the way moves to a subfolder earlier-N. New
files are first written as drafts, so that a full disk leaves the old ones as they were.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

EARLIER = "earlier-"  # with a number, a subfolder of files that were set aside
DRAFTS = ".nlda-drafts-"  # how the name of a folder of drafts starts
_MOST_FILES_NAMED = 5

Content = str | bytes | Callable[[Path], None]  # or a function that writes to the path that it is given
Written = dict[str, list[str]]  # for each file, by its path in the folder, the digests of what nlda wrote there


@dataclass
class Aside:
    """Where one command puts the files of a folder that it may not replace."""

    folder: Path
    number: int
    moved: dict[str, Path] = field(default_factory=dict)

    @classmethod
    def unused(cls, folder: Path) -> "Aside":
        return cls(folder, next(number for number in count(1) if not os.path.lexists(folder / f"{EARLIER}{number}")))

    @property
    def path(self) -> Path:
        return self.folder / f"{EARLIER}{self.number}"

    def take(self, name: str) -> None:
        source = self.folder / name
        if not os.path.lexists(source):
            return
        places = (self.folder / f"{EARLIER}{number}" / name for number in count(self.number))
        destination = next(place for place in places if not os.path.lexists(place))
        destination.parent.mkdir(parents=True, exist_ok=True)
        if source.is_symlink() and not source.readlink().is_absolute():  # it must lead to the same file from there
            way_back = os.path.relpath(source.parent.resolve(), destination.parent.resolve())
            destination.symlink_to(way_back / source.readlink())
            source.unlink()
        else:
            shutil.move(source, destination)
        self.moved[name] = destination

    def notes(self) -> list[str]:
        names = list(self.moved)
        if len(names) <= 1:
            return [
                f"{self.folder / name} has been changed, or nlda has no record of writing it. It is now {destination}."
                for name, destination in self.moved.items()
            ]
        listed = ", ".join(names[:_MOST_FILES_NAMED]) + (", …" if names[_MOST_FILES_NAMED:] else "")
        return [
            f"{len(names)} files have been changed, or nlda has no record of writing them: {listed}. "
            f"They are now in {self.path}."
        ]


def write_output(output: Path, files: Mapping[str, Content]) -> list[str]:
    """Write a file, such as a page, with any that go with it, and return the notes to show to the user.

    `files` are named by their paths from the output's folder. They take the place of all that was last written with it.
    """
    folder, record, aside = output.parent, record_of(output), Aside.unused(output.parent)
    earlier = read_record(output)
    drafts = write_drafts(folder, files)
    try:
        new = {name: [digest_of(draft)] for name, draft in drafts.items()}
        if not earlier:
            aside.take(record.name)
        # While the files change over, either version of each is known, so that a kill makes none look edited.
        both = {name: [*earlier.get(name, ()), *new.get(name, ())] for name in earlier | new}
        write_whole(record, sealed({"written": both}))
        put_in_place(drafts, both, aside)
        write_whole(record, sealed({"written": new}))
    finally:
        remove_drafts(next(iter(drafts.values())).parent)
    return aside.notes()


def record_of(output: Path) -> Path:
    return output.with_name(f".{output.name}.nlda")


def read_record(output: Path) -> Written:
    written = read_sealed(record_of(output)).get("written", {})
    return {name: digests for name, digests in written.items() if stays_inside(name)}


def stays_inside(name: str) -> bool:
    """A folder may have come from someone else, and its records must not reach other files."""
    return bool(Path(name).parts) and not Path(name).anchor and ".." not in Path(name).parts


def write_drafts(parent: Path, files: Mapping[str, Content]) -> dict[str, Path]:
    """Write the files into a new hidden subfolder, and return where each is."""
    parent.mkdir(parents=True, exist_ok=True)
    folder = parent / Path(tempfile.mkdtemp(prefix=DRAFTS, dir=parent)).name
    drafts = {name: folder / f"{number}.draft" for number, name in enumerate(files)}
    try:
        for name, content in files.items():
            if callable(content):
                content(drafts[name])
            else:
                drafts[name].write_bytes(content.encode() if isinstance(content, str) else content)
    except BaseException:
        remove_drafts(folder)
        raise
    return drafts


def remove_drafts(folder: Path) -> None:
    with suppress(OSError):
        for draft in folder.glob("*.draft"):
            draft.unlink()
        folder.rmdir()


def put_in_place(drafts: Mapping[str, Path], written: Written, aside: Aside) -> None:
    """Give each draft its name, and remove written files that have no successor. It can be repeated after a kill."""
    for name in [*(name for name in written if name not in drafts), *drafts]:
        path, draft = aside.folder / name, drafts.get(name)
        if draft is not None and not draft.exists():
            continue
        if digest_of(path) not in written.get(name, ()) and not _is_empty_file(path):
            aside.take(name)
        if draft is None:
            with suppress(FileNotFoundError, NotADirectoryError):
                path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(draft, path)  # a subfolder may be a link to another disk


def digest_of(path: Path) -> str:
    """Empty for anything but a plain file that can be read. nlda writes no links, so a link is always the user's."""
    with suppress(OSError):
        if _is_plain_file(path):
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


def sealed(content: Mapping[str, Any]) -> bytes:
    """JSON with a digest of itself, since no other file vouches for a record."""
    seal = hashlib.sha256(json.dumps(content).encode()).hexdigest()
    text = json.dumps({**content, "seal": seal}, indent=1, ensure_ascii=False) + "\n"
    return text.encode(errors="backslashreplace")  # a file's name need not be valid Unicode


def read_sealed(path: Path) -> dict[str, Any]:
    """Empty unless the file is, to the byte, what `sealed` gave."""
    with suppress(OSError, ValueError, AttributeError):
        if _is_plain_file(path):
            text = path.read_bytes()
            content = {key: value for key, value in json.loads(text).items() if key != "seal"}
            if sealed(content) == text:
                return content
    return {}


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _is_empty_file(path: Path) -> bool:
    return _is_plain_file(path) and path.stat().st_size == 0


def write_whole(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
