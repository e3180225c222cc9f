"""Reading a new table for a trained model: its inputs alone, or together with its target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from nldacli.data.cases.tags import CASE_COLUMNS, Tags, unused_tags
from nldacli.data.columns.aggregates import expanded, refuse_counts_as_weights
from nldacli.data.columns.fields import FieldKind, Fields
from nldacli.data.columns.inputs import input_matrix
from nldacli.data.columns.matching import labels_as_trained, match_columns, read_like_training
from nldacli.data.columns.ranges import bounded
from nldacli.data.columns.recoding import merged
from nldacli.data.dataset import Column, Dataset, source_names
from nldacli.data.loading import (
    TargetMeaning,
    assemble,
    gather_tags,
    labelled_part,
    origin_of,
    positive_position,
    summary,
)
from nldacli.data.notation import clean, is_word
from nldacli.data.readers.formats import open_table
from nldacli.data.readers.table import Table, as_text, with_empty_rows
from nldacli.data.source import ROLE_KEYS, SAVED_KEYS, DataSource, table_name
from nldacli.data.subgroups import subgroup_kinds, with_remembered
from nldacli.errors import InputError, counted, suggest
from nldacli.targets.interface import Outcome


class Trained(Protocol):
    """What is remembered of a training table. A Dataset and a SavedModel both have it."""

    @property
    def columns(self) -> tuple[Column, ...]: ...
    @property
    def outcome(self) -> Outcome: ...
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
    has_input: np.ndarray  # a row without any gets no answer


def load_new_rows(path: Path, model: Trained, given: DataSource | None = None, keep: Sequence[str] = ()) -> NewRows:
    """The model's inputs from a file. The keys that are set in `given` override those of training."""
    fields, source = _read(path, model, given, keep, "inputs")
    inputs, has_input, notices = input_matrix(model.columns, fields, np.arange(len(fields.lines)), by_column=True)
    table = fields.table
    inputs, far = bounded(inputs, model.columns, table.label)
    inputs[~has_input] = np.nan
    if not has_input.all():
        notices.append(
            f"No input is known in {counted(np.sum(~has_input), 'row')} of {table.label}, first in {table.row_word} "
            f"{fields.lines[np.argmin(has_input)]}. Such a row gets no answer."
        )
    has_target = set(model.target_names) <= set(table.names)
    return NewRows(inputs, fields.texts, source.id, has_target, (*table.notices, *notices, *far), has_input)


class Labelled(NamedTuple):
    data: Dataset
    tags: Tags
    source: DataSource  # with the keys that hold for this file


def load_labelled(path: Path, model: Trained, given: DataSource | None = None) -> Dataset:
    return read_labelled(path, model, given).data


def read_labelled(path: Path, model: Trained, given: DataSource | None = None) -> Labelled:
    """The rows of a file that have a target and an input, with the model's columns and classes.

    A class may have no row. The id, group, weight and count columns of training are used where the file has them.
    """
    fields, source = _read(path, model, given, (), "target")
    options = model.read_options
    class_labels, finds_codes = options.get("class_labels", {}), options.get("target_codes", True)
    meaning = TargetMeaning(model.outcome, model.target_names, model.classes, class_labels, finds_codes)
    meaning = meaning._replace(event_codes=options.get("event_codes"))
    part = labelled_part(expanded(fields, source.count), model.columns, meaning)
    data = assemble(table_name(path), [part], model.columns, meaning, source)
    if source.weight not in (None, options.get("weight")) and source.count is None and not source.sampling_weights:
        refuse_counts_as_weights(data, str(source.weight), fields.table.label)
    data = replace(data, file_columns=model.file_columns, read_options=model.read_options)
    data = replace(data, summary=summary(data, origin_of(fields)))
    return Labelled(data, gather_tags([part], list(fields.texts), source), source)


@dataclass(frozen=True)
class Unlabelled:
    """The rows of a file that have an input, whatever is known of their target."""

    inputs: np.ndarray  # a level that training had not is one position past its column's categories
    new_levels: dict[str, list[str]]  # by input, the commonest first
    tags: Tags
    source: DataSource
    absent_targets: list[str]  # those without a column, or with an empty one
    positive: int | None
    notices: tuple[str, ...]

    def of_rows(self, rows: np.ndarray) -> "Unlabelled":
        return replace(self, inputs=self.inputs[rows], tags={name: cells[rows] for name, cells in self.tags.items()})

    def inputs_with_gaps(self, columns: Sequence[Column]) -> np.ndarray:
        """As a Dataset has them, in which a new level is a gap."""
        levels = [np.nan if column.categories is None else len(column.categories) for column in columns]
        return np.where(self.inputs == levels, np.nan, self.inputs) if self.new_levels else self.inputs


def read_unlabelled(path: Path, model: Trained, given: DataSource | None = None) -> Unlabelled:
    fields, source = _read(path, model, given, (), "tags")
    fields, label, classes = expanded(fields, source.count), fields.table.label, model.classes or ()
    inputs, has_input, notices = input_matrix(model.columns, fields, np.arange(len(fields.lines)))
    if not has_input.any():
        raise InputError(f"No row of {label} has a known input. Check that it has the columns of the training table.")
    inputs, far = bounded(inputs, model.columns, label)
    new_levels = {}
    for index, column in enumerate(model.columns):
        if column.categories is not None:
            labels = labels_as_trained(fields, column.source, column.categories, dict(column.value_labels))
            is_new = (labels.positions_in(column.categories) < 0) & (labels.codes >= 0)
            inputs[is_new, index] = len(column.categories)
            if is_new.any():
                counts = np.bincount(labels.codes[is_new])
                commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
                new_levels[column.name] = [labels.names[code] for code in commonest.tolist()]

    def has_values(name: str) -> bool:
        return any(cell in classes or not fields.notation.is_missing(cell) for cell in fields.texts.get(name, ()))

    absent = [name for name in model.target_names if not has_values(name)]
    named = [name for name in (source.group, *fields.texts) if name is not None and name not in model.target_names]
    positive = None if source.positive is None else positive_position(source.positive, model.outcome, classes)
    tags, notices = {name: fields.tag(name) for name in named}, [*fields.table.notices, *notices, *far]
    if has_input.all():
        return Unlabelled(inputs, new_levels, tags, source, absent, positive, tuple(notices))
    notices.append(f"Left out {counted(np.sum(~has_input), 'row')} of {label} with no known input.")
    return Unlabelled(inputs, new_levels, tags, source, absent, positive, tuple(notices)).of_rows(has_input)


def known_inputs(table: Table, columns: Sequence[Column], missing: Sequence[str] = ()) -> tuple[np.ndarray, list[str]]:
    """A model's inputs from an open table with a column for each, and notices on all but ordinary gaps."""
    table = replace(table, names=tuple(column.source for column in columns))
    fields = read_like_training(table, columns, {}, DataSource(name=table.label, missing=tuple(missing)), ".")
    inputs, _, notices = input_matrix(columns, fields, np.arange(len(fields.lines)), tells_of_gaps=False)
    return inputs, notices


def _read(
    path: Path,
    model: Trained,
    given: DataSource | None,
    keep: Sequence[str],
    wanted: Literal["inputs", "tags", "target"],
) -> tuple[Fields, DataSource]:
    """The file's fields, and a source that names the id, group, weight and count columns which the file has.

    With the inputs may come the tags, and then any target as text; or the tags and a target that must be there.
    """
    options, with_target = model.read_options, wanted == "target"
    asked = {} if given is None else given.model_dump(exclude_unset=True)
    inherited = {key: options[key] for key in SAVED_KEYS if options.get(key) is not None}
    source = DataSource.model_validate(inherited | asked | {"path": path})
    asked_recodings = source.recodings
    marks, recode = (*options.get("missing", ()), *source.marks), merged(options.get("recode", {}), asked_recodings)
    asked_levels, new_levels = source.new_levels, (*options.get("new_levels", ()), *source.new_levels)
    source = source.model_copy(update={"missing": marks, "recode": recode, "new_levels": new_levels})
    if source.header is None and not source.transpose:
        source = source.model_copy(update={"header": _has_header(path, source, model)})
    kinds: dict[str, FieldKind] = {}
    if with_target:
        kinds = dict.fromkeys(model.target_names, "labels" if model.outcome.has_classes else "numbers")
        if options.get("event_codes"):
            kinds[model.target_names[1]] = "labels"
    needed = [*source_names(model.columns), *kinds]
    with open_table(path, source, model.file_columns or needed) as table:
        table = with_empty_rows(table) if wanted == "inputs" else table
        table = match_columns(table, needed, model.file_columns, () if with_target else model.target_names)
        named = (*keep, *asked_recodings, *asked_levels, *source.subgroups)
        for name in (*named, *filter(None, map(asked.get, ROLE_KEYS))):
            if name not in table.names:
                raise InputError(f"{table.label} has no column '{name}'. {suggest(name, table.names)}")
        absent = [key for key in ROLE_KEYS if getattr(source, key) not in table.names]
        source = source.model_copy(update=dict.fromkeys(absent))
        source = source.model_copy(update={"id": source.id or table.id})
        texts = [name for name in (source.id, *keep) if name is not None]
        if wanted == "tags":
            texts += [name for name in model.target_names if name in table.names]
        if wanted != "inputs":
            kinds |= source.role_kinds
            texts += [name for name in (source.time,) if name is not None]
            texts += [name for name in options.get(CASE_COLUMNS, ()) if name in table.names and name not in texts]
            texts += unused_tags(table, {*needed, *kinds, *texts})
            if "subgroups" not in asked:
                source = with_remembered(source, options.get("subgroups", {}), table)
            kinds = subgroup_kinds(table, source) | kinds
        return read_like_training(table, model.columns, kinds, source, options.get("decimal"), texts), source


def _has_header(path: Path, source: DataSource, model: Trained) -> bool | None:
    """What the model can tell where the reader cannot, if its columns have no names: a header is unlike any row."""
    if model.read_options.get("header", True):
        return None
    try:
        with open_table(path, source.model_copy(update={"header": False, "labels": None})) as table:
            top = [[clean(cell) for cell in as_text(cells[:2])] for cells in table.first.columns]
    except InputError:
        return None
    if table.has_header:  # a format that always has one
        return None
    first = [cells[0] for cells in top]
    if len(first) > 2 and first == [str(number) for number in range(len(first))]:
        return True  # pandas' names for the columns of an array
    labels = {*(model.classes or ()), *(label for each in model.columns for label in each.categories or each.answers)}
    is_foreign = [all(is_word(cell) and cell not in labels for cell in row if cell) for row in zip(*top, strict=True)]
    return is_foreign == [True, False]
