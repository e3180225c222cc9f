"""Data sets at OpenML: a description from its REST API, and the ARFF file that the description points to."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from nldacli.data.builtin.downloads import download, find_file
from nldacli.data.readers.formats import open_table
from nldacli.data.readers.table import Table
from nldacli.data.source import DataSource
from nldacli.errors import DataUnavailableError

DESCRIPTION_URL = "https://www.openml.org/api/v1/json/data/{}"


def openml_file(data_id: int) -> tuple[Path, dict[str, Any]]:
    """The table, and OpenML's description of it."""
    path, described = find_file(f"openml-{data_id}.arff"), find_file(f"openml-{data_id}.json")
    try:
        if path is not None and described is None:
            return path, {}
        described = described or download(f"openml-{data_id}.json", DESCRIPTION_URL.format(data_id), None)
        description = _read_description(described)
        checksum = description.get("md5_checksum")
        path = path or download(f"openml-{data_id}.arff", description["url"], checksum and f"md5:{checksum}")
        return path, description
    except DataUnavailableError as error:
        # 412 is the status of all of OpenML's own errors.
        cause = f"OpenML has no public data set {data_id}." if "answered 412" in str(error) else error
        remedy = f"If https://www.openml.org/d/{data_id} has it, download it there and give the file as data.path."
        raise DataUnavailableError(f"{cause} {remedy}") from None


@contextmanager
def open_openml(data_id: int, source: DataSource) -> Iterator[Table]:
    path, description = openml_file(data_id)
    with open_table(path, source) as table:
        target, row_ids, ignored = (
            _columns(description.get(key), table)
            for key in ("default_target_attribute", "row_id_attribute", "ignore_attribute")
        )
        status = description.get("status", "active")
        notices = () if status == "active" else (f"OpenML marks this version as '{status}'; look for a newer one.",)
        yield replace(
            table,
            label=f"OpenML {data_id}",
            form="downloaded",
            target=target or table.target,
            ignored=frozenset(row_ids + ignored),
            notices=notices,
        )


def _read_description(path: Path) -> dict[str, Any]:
    try:
        description = json.loads(path.read_bytes())["data_set_description"]
        return description | {"url": description["url"]}
    except (ValueError, KeyError, TypeError):
        path.unlink()  # so that the next run asks again
        raise DataUnavailableError("The answer from OpenML is not the description of a data set.") from None


def _columns(given: str | list[str] | None, table: Table) -> tuple[str, ...]:
    """OpenML gives several names as a list, or in one text with commas."""
    texts = [given] if isinstance(given, str) else given or []
    names = (name.strip(" '\"") for text in texts for name in ([text] if text in table.names else text.split(",")))
    return tuple(name for name in names if name in table.names)
