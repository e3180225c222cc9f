"""Making a spec from a YAML file, a table or a built-in name, and checking it. Every error names its line."""

import re
import sys
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, Field, ValidationError

from nldacli.data.builtin.catalogue import BUILT_IN_NAMES
from nldacli.data.settings import Count, Settings, Share, explain
from nldacli.data.source import DataSource, table_name
from nldacli.errors import InputError, suggest
from nldacli.experiment.spec.document import MOST_BYTES, Document, KeyPath, apply_setting, parse, put, typed
from nldacli.experiment.spec.grids import MOST_MODELS, expand, with_point
from nldacli.experiment.spec.stored import restore_selection
from nldacli.models.kinds import KINDS
from nldacli.models.network.history import HistoryOptions
from nldacli.models.options import ModelOptions
from nldacli.results.folder import SELECTED_SPEC
from nldacli.selection.options import SelectionOptions
from nldacli.targets.interface import Outcome

_SPEC_SUFFIXES = {".yaml", ".yml", ".json"}
_KEYS = ("name", "data", "evaluation", "history", "models", "selection")
_UNSAFE_IN_NAMES = re.compile(r'[/\\:*?"<>|\x00-\x1f\x7f]|^\.|^\s*$')
_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)
_LONGEST_NAME = 200  # in bytes; most file systems allow 255, and a suffix is added

Checked = TypeVar("Checked", bound=BaseModel)


class Evaluation(Settings):
    split: Literal["auto", "train", "test", "holdout", "cv", "time"] = "auto"
    folds: Annotated[int, Field(ge=2)] = 5
    test_share: Share = 0.25
    repeats: Count | None = None
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    baseline: str | None = None
    splitter: Literal["sklearn"] | None = None


class Model(NamedTuple):
    name: str
    options: ModelOptions
    origin: str


@dataclass(frozen=True)
class Spec:
    """A checked spec. Its models come from `models(task)`, because the default models depend on the table."""

    document: Document
    name: str
    data: DataSource
    settings: Sequence[str]
    path: Path | None = None  # of the spec's own file
    is_in_study: bool = False

    @property
    def files(self) -> list[Path]:
        """The spec and its tables, which results must never replace."""
        paths = (self.path, self.data.path, self.data.test_path, self.data.labels)
        return [path for path in paths if path is not None]

    def section(self, key: str, kind: type[Checked]) -> Checked:
        return check(kind, self.document.content.get(key) or {}, self.document, (key,))

    def models(self, outcome: Outcome | None) -> list[Model]:
        document = Document(self.document.label, dict(self.document.content), dict(self.document.origins))
        entries = document.content.get("models")
        if entries is None:
            if outcome is None:
                return []
            entries = list(outcome.usual_models)
        if not isinstance(entries, list) or not entries or not all(isinstance(entry, dict) for entry in entries):
            raise document.error(("models",), "models must be a list of mappings, each like '- {kind: nlda}'.")
        document.content["models"] = deepcopy(entries)
        for setting in self.settings:
            apply_setting(document, setting)
        return _models(document)


def load_spec(source: Path, target: str | None = None, settings: Sequence[str] = ()) -> Spec:
    """`source` is a spec, a table, or the name of a built-in set."""
    document = read_document(source)
    if source.name == SELECTED_SPEC and target is None:
        restore_selection(document, source, settings)
    return spec_of(document, source, target, settings)


def spec_of(document: Document, source: Path, target: str | None, settings: Sequence[str]) -> Spec:
    content = document.content
    for key in content:
        if key not in _KEYS:
            raise document.error((key,), f"unknown key '{key}'. {suggest(key, _KEYS)}")
    _expand_data(document, source.parent if _is_spec(source) else Path())
    if target is not None:
        put(document, ("data", "target"), target, "--target")
    for_models = [setting for setting in settings if setting.startswith("models.")]
    for setting in settings:
        if setting not in for_models:
            apply_setting(document, setting)
            if (key := setting.partition("=")[0].split(".")[0].strip()) not in _KEYS:
                raise InputError(f"--set {setting}: a spec has no key '{key}'. {_suggest_full_key(key)}")
            _expand_data(document, Path())
    if content.get("data") is None:
        raise InputError(f"{document.label} names no data. Add 'data: iris' or 'data: {{path: rows.csv}}'.")
    data = check(DataSource, content["data"], document, ("data",))
    name = content.get("name") or table_name(source)
    if "name" in content:
        _check_name(name, document, ("name",))
    spec = Spec(document, name, data, for_models, source if _is_spec(source) else None)
    for key, kind in (("evaluation", Evaluation), ("history", HistoryOptions), ("selection", SelectionOptions)):
        spec.section(key, kind)
    return spec


def _is_spec(source: Path) -> bool:
    return not _SPEC_SUFFIXES.isdisjoint(suffix.lower() for suffix in source.suffixes)


def read_document(source: Path) -> Document:
    if not source.is_file() and str(source) in BUILT_IN_NAMES:
        return Document(str(source), {"data": {"name": str(source)}})
    if not source.is_file() and not (source.is_dir() and not _is_spec(source)):  # a folder may hold Parquet files
        raise InputError(f"{source}: there is no such file. Give a spec, a table, or a name from 'nlda datasets'.")
    if not _is_spec(source):
        return Document(str(source), {"data": {"path": source}})
    with source.open("rb") as file:
        document = parse(file.read(MOST_BYTES + 1), str(source))
    if not isinstance(document.content, dict):
        raise InputError(f"{source} is not a spec. The shortest one is the line 'data: iris'.")
    return document


def _expand_data(document: Document, folder: Path) -> None:
    document.content["data"] = data_mapping(document.content.get("data"), folder)


def data_mapping(data: Any, folder: Path) -> Any:
    """Turn `iris` or `rows.csv` into a mapping, and take relative paths to start at `folder`."""
    if isinstance(data, str):
        data = {"path" if Path(data).suffix or "*" in data else "name": data}
    for key in ("path", "test_path", "labels"):
        if isinstance(data, dict) and isinstance(data.get(key), str):
            data[key] = folder / Path(data[key]).expanduser()
    return data


def _suggest_full_key(key: str) -> str:
    if key in Evaluation.model_fields:
        return f"Did you mean 'evaluation.{key}'?"
    if any(key in kind.options.model_fields for kind in KINDS.values()):
        return f"Did you mean 'models.NAME.{key}'?"
    return suggest(key, _KEYS)


def _models(document: Document) -> list[Model]:
    models: dict[str, Model] = {}
    for index, entry in enumerate(document.content["models"]):
        place: KeyPath = ("models", index)
        name, grid = entry.pop("name", None), entry.pop("grid", None)
        for suffix, point in expand(document, (*place, "grid"), grid or {}, entry):
            values = {"kind": "nlda"} | with_point(entry, point)
            kind = values["kind"]
            if not isinstance(kind, str) or kind not in KINDS:
                raise document.error((*place, "kind"), f"unknown kind '{kind}'. {suggest(str(kind), KINDS)}")
            if "params" in values:
                values["params"] = typed(values["params"])
            options = check(KINDS[kind].options, values, document, place, also=("name", "grid"))
            _check_name(name or kind, document, (*place, "name"))
            full_name = f"{name or ('model' if 'kind' in point else kind)}{suffix}"
            _check_name(full_name, document, (*place, "name"))
            # Some file systems ignore case.
            if full_name.casefold() in models:
                raise document.error((*place, "name"), f"two models are called '{full_name}'. Give each its own name.")
            models[full_name.casefold()] = Model(full_name, options, document.origin(place))
            if len(models) > MOST_MODELS:
                raise document.error(place, f"the spec has more than {MOST_MODELS} models, which is the limit.")
    return list(models.values())


def _check_name(name: Any, document: Document, place: KeyPath) -> None:
    if not isinstance(name, str) or _UNSAFE_IN_NAMES.search(name) or len(name.encode()) > _LONGEST_NAME:
        raise document.error(
            place,
            f"the name '{name}' cannot be a file's name. Use up to {_LONGEST_NAME} characters, with "
            'no dot first and none of / \\ : * ? " < > |.',
        )
    if sys.platform == "win32" and _WINDOWS_DEVICES.match(name):
        raise document.error(place, f"Windows keeps the name '{name}' for a device, so no file can have it.")


def check(kind: type[Checked], values: Any, document: Document, place: KeyPath, also: Sequence[str] = ()) -> Checked:
    if not isinstance(values, dict):
        raise document.error(place, f"'{place[-1]}' must be a mapping of keys to values.")
    for key in values:
        if key not in kind.model_fields:
            owner = f" for kind {values['kind']}" if "kind" in kind.model_fields else f" in {place[-1]}"
            remedy = suggest(key, [*kind.model_fields, *also])
            if "params" in kind.model_fields:
                remedy += f" An estimator's parameter goes under params or, in a grid, is params.{key}."
            raise document.error((*place, key), f"unknown key '{key}'{owner}. {remedy}")
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise document.error((*place, *error.errors()[0]["loc"]), f"{explain(error)}.") from None
