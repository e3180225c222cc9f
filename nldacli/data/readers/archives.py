"""Tables in zip and gzip files. They are unpacked as they are read, and never onto the disk."""

import gzip
import re
import stat
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path, PurePosixPath, PureWindowsPath

from nldacli.data.readers.layout import check_size
from nldacli.data.readers.table import MAX_MEMBER_BYTES, MAX_UNPACKED_BYTES
from nldacli.data.readers.text import BLOCK_BYTES, Bytes
from nldacli.errors import InputError, quoted

File = Path | zipfile.Path

_ABOUT_THE_TABLE = re.compile(
    r".*read[ _-]?me.*|(licen[cs]e|copying|citation|changelog|notes?|codebook|index|manifest)(\.txt)?", re.IGNORECASE
)
_USUAL_PACKING = 10  # tables of measurements shrink to about a third


@contextmanager
def open_member(path: Path, table_suffixes: Collection[str]) -> Iterator[zipfile.Path]:
    """The one table in a zip file."""
    with zipfile.ZipFile(path) as archive:
        check_unpacking(path.name, archive)
        if odd := [member.orig_filename for member in archive.infolist() if _is_odd(member)]:
            raise InputError(
                f"{path.name} holds {quoted(ascii(name)[1:-1] for name in odd)}, which is no plain file within the "
                "archive. Give the table itself."
            )
        files = [member.filename for member in archive.infolist() if not member.is_dir()]
        tables = [name for name in files if _is_table(PurePosixPath(name.replace("\\", "/")), table_suffixes)]
        if len(tables) != 1:
            held = f"several tables: {quoted(tables)}" if tables else f"no table that nlda reads: {quoted(files)}"
            raise InputError(
                f"{path.name} holds {held if files else 'no files'}. Unpack it, and give the path of one table."
            )
        yield zipfile.Path(archive, tables[0])


def check_unpacking(label: str, archive: zipfile.ZipFile) -> None:
    """The declared sizes can be trusted, since zipfile stops at them. It can stop midway only in the usual method."""
    members = archive.infolist()
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{label} unpacks to more than the limit of {MAX_UNPACKED_BYTES} bytes. Give the table as a CSV file."
        )
    if any(member.flag_bits & 1 for member in members):
        raise InputError(f"{label} needs a password. Unpack it, and give the path of the table.")
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise InputError(f"{label} is packed by another method than Deflate. Unpack it, and give the table's path.")


def _is_odd(member: zipfile.ZipInfo) -> bool:
    name = PureWindowsPath(member.orig_filename)  # which knows both kinds of slash, and drives
    has_controls = re.search(r"[\x00-\x1f\x7f]", member.orig_filename.removesuffix("Icon\r"))  # a Mac's folder icon
    return bool(name.anchor or ".." in name.parts or has_controls or stat.S_ISLNK(member.external_attr >> 16))


def _is_table(name: PurePosixPath, table_suffixes: Collection[str]) -> bool:
    is_hidden = any(part.startswith(".") or part in ("__MACOSX", "Icon\r") for part in name.parts)
    return not is_hidden and name.suffix.lower() in table_suffixes and not _ABOUT_THE_TABLE.fullmatch(name.name)


@contextmanager
def open_bytes(file: File) -> Iterator[Bytes]:
    with file.open("rb") as stream:
        yield gzip.GzipFile(fileobj=stream) if file.suffix.lower() == ".gz" else stream


def with_random_access(file: File) -> Path | BytesIO:
    """For the libraries that jump about in a file, which a packed stream does only by starting again."""
    if isinstance(file, Path):
        return file
    if file.root.getinfo(file.at).file_size > MAX_MEMBER_BYTES:
        raise InputError(
            f"{file.name} unpacks to more than the limit of {MAX_MEMBER_BYTES} bytes for such a file in an archive. "
            "Unpack it, and give its path."
        )
    with file.open("rb") as stream:  # in pieces, since a read of all ignores the declared size until it is done
        whole = BytesIO()
        while piece := stream.read(BLOCK_BYTES):
            whole.write(piece)
    whole.seek(0)
    return whole


def check_packed_lines(label: str, file: File, width: int) -> None:
    """Count the lines of a text that is packed unusually well, which is far quicker than parsing up to the limits."""
    if isinstance(file, zipfile.Path):
        member = file.root.getinfo(file.at)
        is_usual = member.file_size < _USUAL_PACKING * member.compress_size
    else:
        is_usual = file.suffix.lower() != ".gz" or _starts_as_usual(file)
    if not is_usual:
        lines = 0
        with open_bytes(file) as stream:
            while piece := stream.read(BLOCK_BYTES):
                lines += piece.count(b"\n")
                check_size(label, lines - 1, width)


def _starts_as_usual(path: Path) -> bool:
    """A gzip file does not say how large it unpacks, so its first block is the measure."""
    with path.open("rb") as packed:
        return len(gzip.GzipFile(fileobj=packed).read(2 * BLOCK_BYTES)) < _USUAL_PACKING * packed.tell()
