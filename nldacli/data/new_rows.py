"""Reading a new table for a trained model: its inputs alone, or together with its target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from nldacli.data.cases.tags import Tags, unused_tags
from nldacli.data.columns.fields import Fields, Kind
from nldacli.data.columns.inputs import input_matrix
from nldacli.data.columns.matching import match_columns, read_like_training
from nldacli.data.columns.ranges import bounded
from nldacli.data.columns.targets import read_target
from nldacli.data.dataset import Column, Dataset, Task
from nldacli.data.loading import Part, assemble, gather_tags, summary
from nldacli.data.readers.formats import open_table
from nldacli.data.readers.table import Table, counted
from nldacli.data.source import SAVED_KEYS, DataSource
from nldacli.errors import InputError, suggest


class Trained(Protocol):
    """What is remembered of a training table. A Dataset and a SavedModel both have it."""

    @property
    def columns(self) -> tuple[Column, ...]: ...
    @property
    def classes(self) -> tuple[str, ...] | None: ...
    @property
    def target_names(self) -> tuple[str, ...]: ...
    @property
    def file_columns(self) -> tuple[str, ...]: ...
    @property
    def read_options(self) -> Mapping[str, Any]: ...


@dataclass(frozen=True)
class NewRows:
    inputs: np.ndarray  # every data row of the file, in order
    texts: dict[str, np.ndarray]  # cells as typed: the id column, if the file has it, then those asked for
    id_name: str | None
    has_target: bool  # whether `load_labelled` would find the target's columns
    notices: tuple[str, ...]


def load_new_rows(path: Path, model: Trained, given: DataSource | None = None, keep: Sequence[str] = ()) -> NewRows:
    """The model's inputs from a file. The keys that are set in `given` override those of training."""
    fields, source = _read(path, model, given, keep, with_target=False)
    inputs, notices = input_matrix(model.columns, [(fields, np.arange(len(fields.lines)))])
    table = fields.table
    inputs, far = bounded(inputs, model.columns, table.label)
    if (empty := fields.lines[np.isnan(inputs).all(axis=1)]).size:
        notices.append(
            f"No input is known in {counted(len(empty), 'row')} of {table.label}, first in {table.row_word} "
            f"{empty[0]}. Such a row is predicted too."
        )
    if (breaks := fields.lines[:-1][np.diff(fields.lines) > 1]).size:
        notices.append(
            f"The rows of {table.label} are not consecutive after {table.row_word} {breaks[0]}. An empty row gets no "
            "prediction, so check before you paste the predictions beside the table."
        )
    has_target = set(model.target_names) <= set(table.names)
    return NewRows(inputs, fields.texts, source.id, has_target, (*table.notices, *notices, *far))


class Labelled(NamedTuple):
    data: Dataset
    tags: Tags
    source: DataSource  # with the keys that hold for this file


def load_labelled(path: Path, model: Trained, given: DataSource | None = None) -> Dataset:
    return read_labelled(path, model, given).data


def read_labelled(path: Path, model: Trained, given: DataSource | None = None) -> Labelled:
    """The rows of a file that have a target, with the model's columns and classes. A class may have no row.

    The id, group and weight columns of training are used where the file has them.
    """
    fields, source = _read(path, model, given, (), with_target=True)
    task: Task = "regression" if model.classes is None else "classification"
    part = Part(fields, read_target(fields, model.target_names, task, model.classes))
    data = assemble(Path(path.name.removesuffix(".gz")).stem, [part], model.columns, model.target_names, source)
    inputs, far = bounded(data.inputs, model.columns, path.name)
    data = replace(data, inputs=inputs, notices=(*data.notices, *far), summary=summary(data, fields))
    data = replace(data, file_columns=model.file_columns, read_options=model.read_options)
    return Labelled(data, gather_tags([part], list(fields.texts), source), source)


def known_inputs(table: Table, columns: Sequence[Column], missing: Sequence[str] = ()) -> tuple[np.ndarray, list[str]]:
    """A model's inputs from a table that is already open and has its columns, and notices on all but ordinary gaps."""
    fields = read_like_training(table, columns, {}, DataSource(name=table.label, missing=tuple(missing)), ".")
    return input_matrix(columns, [(fields, np.arange(len(fields.lines)))], tells_of_gaps=False)


def _read(
    path: Path, model: Trained, given: DataSource | None, keep: Sequence[str], with_target: bool
) -> tuple[Fields, DataSource]:
    """The file's fields, and a source that names the id, group and weight columns which the file has."""
    options = model.read_options
    asked = {} if given is None else given.model_dump(exclude_unset=True)
    inherited = {key: options[key] for key in SAVED_KEYS if options.get(key) is not None}
    if not options.get("header", True):
        inherited["header"] = False
    missing = (*options.get("missing", ()), *asked.get("missing", ()))
    source = DataSource.model_validate(inherited | asked | {"path": path, "missing": missing})
    kinds: dict[str, Kind] = {}
    if with_target:
        kinds = dict.fromkeys(model.target_names, "numbers" if model.classes is None else "labels")
    needed = [*(column.name for column in model.columns), *kinds]
    with open_table(path, source, model.file_columns or needed) as table:
        table = match_columns(table, needed, model.file_columns, () if with_target else model.target_names)
        for name in (*keep, *filter(None, map(asked.get, ("id", "group", "weight", "time")))):
            if name not in table.names:
                raise InputError(f"{table.label} has no column '{name}'. {suggest(name, table.names)}")
        absent = [key for key in ("id", "group", "weight", "time") if getattr(source, key) not in table.names]
        source = source.model_copy(update=dict.fromkeys(absent))
        source = source.model_copy(update={"id": source.id or table.id})
        texts = [name for name in (source.id, *keep) if name is not None]
        if with_target:
            kinds |= source.role_kinds
            texts += [name for name in (source.time,) if name is not None]
            texts += unused_tags(table, {*needed, *kinds, *texts})
        return read_like_training(table, model.columns, kinds, source, options.get("decimal"), texts), source
