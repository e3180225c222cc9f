"""From a spec's `data:` mapping to a Dataset, and from a file to the inputs of a trained model."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nldacli.data.builtin.catalogue import open_built_in
from nldacli.data.builtin.downloads import openml_file
from nldacli.data.columns.fields import Fields, Kind, read_fields
from nldacli.data.columns.inputs import choose_columns, fill_inputs, redundancy_notices
from nldacli.data.columns.matching import match_columns
from nldacli.data.columns.roles import Roles, assign_roles
from nldacli.data.columns.targets import Target, infer_task, read_target
from nldacli.data.dataset import Column, Dataset, Task
from nldacli.data.readers.formats import open_table
from nldacli.data.readers.table import Table, counted, quoted
from nldacli.data.source import DataSource
from nldacli.errors import InputError

Part = tuple[Fields, Target]  # one file's share of a data set


def load_dataset(source: DataSource, default_task: Task | None = None) -> Dataset:
    """`default_task` settles a target of whole numbers that could be classes or a quantity."""
    with _open(source) as (name, table, own_task):
        roles = assign_roles(table, source)
        fields = read_fields(table, roles.kinds, source)
    if roles.kinds[roles.target[0]] == "labels":
        own_task = "classification"
    elif roles.target != table.names[-1:]:
        own_task = None
    task = source.task or own_task or infer_task(fields, roles.target, default_task)
    target = read_target(fields, roles.target, task)
    columns, notices = choose_columns(fields, roles.inputs, target.rows, source)
    parts = [(fields, target)]
    test_start = None if table.test_start is None else int(np.searchsorted(target.rows, table.test_start))
    if source.test_path is not None:
        test_fields = _read_test_file(source.test_path, source, fields, roles, columns)
        parts.append((test_fields, read_target(test_fields, roles.target, task, target.classes)))
        test_start = len(target.rows)

    inputs = np.empty((sum(len(part.rows) for _, part in parts), len(columns)))
    for (part_fields, part), rows in zip(parts, np.split(inputs, [len(target.rows)]), strict=False):
        notices += [*part_fields.table.notices, *part.notices, *fill_inputs(rows, part_fields, columns, part.rows)]
    data = Dataset(
        name=name,
        inputs=inputs,
        columns=columns,
        target=np.concatenate([part.values for _, part in parts]),
        target_names=roles.target,
        classes=target.classes,
        test_start=test_start,
        weights=None if source.weight is None else _weights(parts, source.weight),
        groups=None if source.group is None else _groups(parts, source.group),
        notices=(*notices, *redundancy_notices(inputs[:test_start], columns)),
        file_columns=table.names,
        read_options={
            "header": table.has_header,
            "target": list(roles.target),
            "missing": list(source.missing),
            "encoding": source.encoding,
            "decimal": fields.notation.decimal,
        },
    )
    return replace(data, summary=_summary(data, fields))


def load_inputs(
    path: Path,
    columns: tuple[Column, ...],
    file_columns: tuple[str, ...],
    options: Mapping[str, Any],
    given: DataSource | None = None,
) -> tuple[np.ndarray, tuple[str, ...]]:
    """A model's inputs from every data row of a file, and notices.

    `file_columns` and `options` are the Dataset's. The keys that are set in `given` come before those of training.
    """
    source = DataSource(path=path, missing=options.get("missing", ()), encoding=options.get("encoding"))
    names = [column.name for column in columns]
    if not options.get("header", True):
        source = source.model_copy(update={"header": False})
    if given is not None:
        source = source.model_copy(
            update=given.model_dump(exclude_unset=True) | {"missing": (*source.missing, *given.missing)}
        )
    with open_table(path, source, file_columns or names) as table:
        table = match_columns(table, names, file_columns, options.get("target", ()))
        fields = read_fields(table, _kinds(columns), source, options.get("decimal"))
    inputs = np.empty((len(fields.lines), len(columns)))
    notices = fill_inputs(inputs, fields, columns, np.arange(len(inputs)))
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
    return inputs, (*table.notices, *notices)


def table_inputs(table: Table, columns: tuple[Column, ...] | None = None) -> tuple[np.ndarray, tuple[Column, ...]]:
    """The inputs of a table that has no target. `columns` are those of a fitted model."""
    source = DataSource(name=table.label, features=table.names)
    kinds: dict[str, Kind] = {name: "labels" if name in table.categorical else "numbers" for name in table.names}
    fields = read_fields(table, kinds if columns is None else _kinds(columns), source)
    rows = np.arange(len(fields.lines))
    columns = columns or tuple(
        Column(name, fields.labels(name).select(rows).names or None if name in table.categorical else None)
        for name in table.names
    )
    inputs = np.empty((len(rows), len(columns)))
    fill_inputs(inputs, fields, columns, rows)
    return inputs, columns


@contextmanager
def _open(source: DataSource) -> Iterator[tuple[str, Table, Task | None]]:
    """The data's name, its table and, for a built-in set, the task of its last column."""
    if source.name is not None:
        with open_built_in(source.name) as (entry, table):
            yield entry.name, table, entry.task
    elif source.openml is not None:
        with open_table(openml_file(source.openml), source) as table:
            yield f"openml-{source.openml}", replace(table, label=f"OpenML {source.openml}", form="downloaded"), None
    elif source.path is not None:
        with open_table(source.path, source, source.named_columns) as table:
            yield Path(source.path.name.removesuffix(".gz")).stem, table, None


def _kinds(columns: Sequence[Column]) -> dict[str, Kind]:
    return {column.name: "numbers" if column.categories is None else "labels" for column in columns}


def _read_test_file(path: Path, source: DataSource, train: Fields, roles: Roles, columns: Sequence[Column]) -> Fields:
    kinds = {name: kind for name, kind in roles.kinds.items() if name not in roles.inputs} | _kinds(columns)
    with open_table(path, source, train.table.names) as table:
        table = match_columns(table, list(kinds), train.table.names, ())
        return read_fields(table, kinds, source, train.notation.decimal)


def _weights(parts: Sequence[Part], name: str) -> np.ndarray:
    weights = []
    for fields, target in parts:
        values = fields.numbers(name)[target.rows]
        if not (values > 0).all():
            place = fields.place(target.rows[np.argmin(values > 0)], name)
            raise InputError(f"{place}: a weight (data.weight) must be above zero. Correct it, or delete the row.")
        weights.append(values)
    return np.concatenate(weights)


def _groups(parts: Sequence[Part], name: str) -> np.ndarray:
    selected = [fields.labels(name).select(target.rows) for fields, target in parts]
    for (fields, target), labels in zip(parts, selected, strict=True):
        if (labels.codes < 0).any():
            place = fields.place(target.rows[np.argmin(labels.codes)], name)
            raise InputError(f"{place}: the row has no group (data.group). Give it one, or delete the row.")
    names = list(dict.fromkeys(name for labels in selected for name in labels.names))
    return np.concatenate([labels.positions_in(names) for labels in selected])


def _summary(data: Dataset, fields: Fields) -> str:
    form = fields.table.form + (", decimal commas" if fields.notation.decimal == "," else "")
    rows = counted(len(data.inputs), "row")
    if data.test_start is not None:
        rows = f"{data.test_start} training and {len(data.inputs) - data.test_start} test rows"
    inputs = counted(len(data.columns), "input")
    if categorical := sum(column.categories is not None for column in data.columns):
        inputs += f" ({categorical} categorical)"
    classes = f", {len(data.classes)} classes" if data.classes else ""
    return f"{fields.table.label} ({form}): {rows}, {inputs}\nTarget {quoted(data.target_names)}: {data.task}{classes}"
