"""A spec with a list under `data` is a study. It becomes one ordinary spec for each table."""

import glob
import os
import re
from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from nldacli.data.source import DataSource
from nldacli.errors import InputError, suggest
from nldacli.experiment.spec.document import Document, KeyPath, apply_setting, parse
from nldacli.experiment.spec.parsing import Spec, data_mapping, read_document, spec_of
from nldacli.results.folder import MODELS
from nldacli.results.replacing import EARLIER

MOST_TABLES = 2000
_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zip")
_LONGEST_NAME = 60
_OWN_NAMES = re.compile(
    rf"{MODELS}|{EARLIER}\d+|report-files|.*\.(csv|json|html|yaml)|con|prn|aux|nul|(com|lpt)\d", re.I
)


@dataclass(frozen=True)
class StudySpec:
    name: str
    tables: list[Spec]  # each has the name of its subfolder

    @property
    def files(self) -> list[Path]:
        return list(dict.fromkeys(path for spec in self.tables for path in spec.files))


def load_study(source: Path, target: str | None = None, settings: Sequence[str] = ()) -> StudySpec | None:
    """None unless `data` is a list, in the spec or by a setting."""
    document, folder = read_document(source), source.parent
    keys = [setting.partition("=")[0].strip() for setting in settings]
    if "data" in keys:  # it replaces what the spec and any earlier settings say of the data
        last = max(position for position, key in enumerate(keys) if key == "data")
        apply_setting(document, settings[last])
        kept = (position for position, key in enumerate(keys) if position > last or key.split(".")[0] != "data")
        settings, folder = [settings[position] for position in kept], Path()
    items = document.content.get("data")
    if not isinstance(items, list):
        return None
    document.content["data"] = None
    mappings = [_item_mapping(document, index, item, folder) for index, item in enumerate(items)]
    for setting in settings:
        key, _, text = setting.partition("=")
        if key.strip() == "data.path":  # it may be a pattern too
            path = data_mapping({"path": parse(text, f"--set {setting}").content}, Path())
            mappings = [mapping | path for mapping in mappings]
    settings = [setting for setting in settings if setting.partition("=")[0].strip() != "data.path"]
    tables = _tables(mappings)
    if not 0 < len(tables) <= MOST_TABLES:
        raise document.error(("data",), f"a study takes from 1 to {MOST_TABLES} tables, and this has {len(tables)}.")
    names, specs = _folder_names([mapping for _, mapping in tables]), []
    for position, (index, mapping) in enumerate(tables):
        own = Document(document.label, deepcopy(document.content | {"data": mapping}), _origins(document, index))
        own_settings = (_setting_for(setting, position, names) for setting in settings)
        specs.append(spec_of(own, source, target, list(filter(None, own_settings))))
    return StudySpec(
        specs[0].name, [replace(spec, name=name, is_in_study=True) for spec, name in zip(specs, names, strict=True)]
    )


def _item_mapping(document: Document, index: int, item: Any, folder: Path) -> dict[str, Any]:
    mapping = data_mapping(item, folder)
    if not isinstance(mapping, dict):
        message = "each item under data is a file, a built-in name, or a mapping such as {path: rows.csv}."
        raise document.error(("data", index), message)
    return mapping


def _tables(mappings: Sequence[dict[str, Any]]) -> list[tuple[int, dict[str, Any]]]:
    """Each table's place in the list, and its mapping. One that is listed twice counts once."""
    tables: dict[str, tuple[int, dict[str, Any]]] = {}
    for index, mapping in enumerate(mappings):
        path = mapping.get("path")
        for own in [mapping | {"path": match} for match in _matches(path)] if isinstance(path, Path) else [mapping]:
            tables.setdefault(repr(sorted(own.items())), (index, own))
    return list(tables.values())


def _matches(path: Path) -> list[Path]:
    """Only * is special, since brackets occur in names. A pattern without a match fails as a missing file does."""
    found = [] if os.path.exists(path) else glob.glob(glob.escape(str(path)).replace("[*]", "*"))
    return sorted(map(Path, found)) or [path]


def _origins(document: Document, index: int) -> dict[KeyPath, str]:
    """The lines of one item, as if it stood directly under `data`."""
    others = {place: line for place, line in document.origins.items() if place[:1] != ("data",) or len(place) == 1}
    return others | {
        ("data", *place[2:]): line for place, line in document.origins.items() if place[:2] == ("data", index)
    }


def _setting_for(setting: str, position: int, names: Sequence[str]) -> str | None:
    """`data.KEY` is for every table. A table's name, its position from 0, or `*` can stand between the two."""
    key, equals, value = setting.partition("=")
    section, _, rest = key.strip().partition(".")
    if section != "data" or not equals:
        return setting
    choices = [("*", position), *((str(each), each) for each in range(len(names))), *zip(names, count())]
    for prefix, chosen in sorted(choices, key=lambda choice: -len(choice[0])):
        own_key = rest.removeprefix(f"{prefix}.")
        if own_key != rest and own_key.split(".")[0] in DataSource.model_fields:
            return f"data.{own_key}={value}" if chosen == position else None
    first, _, after = rest.partition(".")
    if after and first not in DataSource.model_fields and first not in names:
        raise InputError(f"--set {setting}: the study has no table '{first}'. {suggest(first, names)}")
    return f"data.{after}={value}" if after and first in names and first not in DataSource.model_fields else setting


def _folder_names(mappings: Sequence[dict[str, Any]]) -> list[str]:
    """Tables of one name are told apart by their targets, sheets or folders, or else by a number."""
    names = [_stem(mapping) for mapping in mappings]
    for name, times in Counter(name.casefold() for name in names).items():
        alike = [position for position, other in enumerate(names) if other.casefold() == name] if times > 1 else []
        for details in zip(*(_details(mappings[position]) for position in alike), strict=True):
            if len(set(details)) == len(details):
                for position, detail in zip(alike, details, strict=True):
                    names[position] = _as_folder_name(f"{names[position]}-{detail}")
                break
    taken: set[str] = set()
    for position, name in enumerate(names):
        numbers = count(2)
        if _OWN_NAMES.fullmatch(name):
            names[position] = name = f"{name}-table"
        while names[position].casefold() in taken:  # some file systems ignore case
            names[position] = f"{name}-{next(numbers)}"
        taken.add(names[position].casefold())
    return names


def _stem(mapping: dict[str, Any]) -> str:
    path = mapping.get("path")
    if not isinstance(path, Path):
        return _as_folder_name(str(mapping.get("name") or f"openml-{mapping.get('openml')}"))
    return _as_folder_name((Path(path.stem) if path.suffix.lower() in _COMPRESSIONS else path).stem)


def _details(mapping: dict[str, Any]) -> tuple[str, str, str]:
    path = mapping.get("path")
    folder = Path(os.path.abspath(path)).parent.name if isinstance(path, Path) else ""
    return str(mapping.get("target") or ""), str(mapping.get("sheet") or ""), folder


def _as_folder_name(text: str) -> str:
    return re.sub(r"[^\w.+=-]+", "-", text)[:_LONGEST_NAME].strip(".-") or "table"
