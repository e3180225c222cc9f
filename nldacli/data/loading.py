"""From a spec's `data:` mapping to a Dataset."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nldacli.data.builtin.catalogue import open_built_in
from nldacli.data.builtin.openml import open_openml
from nldacli.data.cases.finding import find_cases
from nldacli.data.cases.structure import Cases
from nldacli.data.cases.tags import Tags, unused_tags
from nldacli.data.columns.aggregates import expanded, refuse_counts_as_weights
from nldacli.data.columns.dates import DateError, read_times
from nldacli.data.columns.events import EventCodes, read_new_follow_up, read_training_follow_up, reading_words
from nldacli.data.columns.fields import Fields, Labels, read_fields
from nldacli.data.columns.gap_codes import find_gap_codes
from nldacli.data.columns.inputs import ChosenColumns, choose_columns, input_matrix, redundancy_notices
from nldacli.data.columns.matching import match_columns, read_like_training
from nldacli.data.columns.order import asked_task, put_in_order
from nldacli.data.columns.ranges import bounded, with_ranges
from nldacli.data.columns.recoding import merged, remembered_recodings
from nldacli.data.columns.roles import Roles, assign_roles, chosen_flags, without_flag_names
from nldacli.data.columns.targets import Target, infer_task, read_target, without_target_gaps
from nldacli.data.dataset import Column, Dataset, Task, source_names
from nldacli.data.notation import Notation, clean, format_number
from nldacli.data.readers.formats import open_table
from nldacli.data.readers.table import Table
from nldacli.data.source import SAVED_KEYS, DataSource, table_name
from nldacli.data.subgroups import remembered_subgroups, subgroup_kinds, with_subgroups
from nldacli.errors import InputError, counted, quoted, suggest
from nldacli.targets.interface import Outcome
from nldacli.targets.table import OUTCOMES


class TablePart(NamedTuple):
    """The rows that one file gives to a data set."""

    fields: Fields
    target: Target
    inputs: np.ndarray
    notices: list[str]  # on the inputs


def load_dataset(given: DataSource, default_task: Task | None = None) -> Dataset:
    """`default_task` settles a target of whole numbers that could be classes or a quantity."""
    data, tags, origin = _read_dataset(given, default_task)  # which frees the cells, since they are as large again
    data = find_cases(data, tags, given)
    return replace(data, summary=summary(data, origin))


def _read_dataset(given: DataSource, default_task: Task | None) -> tuple[Dataset, Tags, str]:
    with _open(given) as (name, table, own_task):
        asks_about_weights = given.weight is not None and given.count is None and not given.sampling_weights
        given = given.model_copy(update={"weight": given.weight or table.weight, "id": given.id or table.id})
        source = without_flag_names(given, table)
        roles = assign_roles(table, source)
        unused = unused_tags(table, {*roles.kinds, *_text_columns(source)})
        fields = read_fields(
            table, subgroup_kinds(table, source) | roles.kinds, source, texts=[*_text_columns(source), *unused]
        )
    if roles.kinds[roles.target[0]] == "labels":
        own_task = "classification"
    elif roles.target != table.names[-1:]:
        own_task = None
    finds_codes = source.gap_codes and {*source.numeric, *source.categorical}.isdisjoint(roles.target)
    fields = expanded(fields, source.count)
    undeclared = [name for name in roles.target if name not in (*source.categorical, source.event)]
    levels = source.order or table.orders.get(roles.target[0], ())
    fields, target_codes = without_target_gaps(fields, undeclared, finds_codes, named=levels)
    codes: EventCodes | None = None
    if source.event is None:
        task = asked_task(source) or own_task or infer_task(fields, roles.target, default_task)
        target = read_target(fields, roles.target, OUTCOMES[task].has_classes, named=levels)
        target, task = put_in_order(target, task, table, roles.target[0], source)
        outcome = OUTCOMES[task].of(target.values, target.classes or ())
    else:
        target, outcome, codes = read_training_follow_up(fields, roles.target, source)
    test_start = None
    if table.test_start is not None:
        test_start = int(np.searchsorted(fields.file_rows(target.rows), table.test_start))
    inputs, choice = _training_inputs(fields, roles.inputs, target.rows, given, test_start)
    columns, tag_names = choice.columns, [*choice.left_out, *unused]
    notices = [*choice.notices, *redundancy_notices(inputs[:test_start], columns)]
    if ignored := [name for name in table.names if name in table.ignored and name not in roles.kinds]:
        notices.append(f"Left out {quoted(ignored)}: no input, as the data itself says (data.keep keeps a column).")
    parts = [TablePart(fields, target, inputs, notices)]
    recodings = merged(target_codes, remembered_recodings(table, source))
    labelled = table.value_labels.get(roles.target[0], {}) if target.classes else {}
    meaning = TargetMeaning(outcome, roles.target, target.classes, labelled, finds_codes, codes)
    if source.test_path is not None:
        for_test = source.model_copy(update={"recode": recodings})
        test_fields = _read_test_file(source.test_path, for_test, fields, roles, columns, tag_names)
        parts.append(labelled_part(expanded(test_fields, source.count), columns, meaning))
        test_start = len(target.rows)
    data = assemble(name, parts, columns, meaning, source, test_start)
    if len(source.order) == 2 and source.positive is None:
        data = replace(data, positive=1)
    if asks_about_weights:
        refuse_counts_as_weights(data, str(source.weight), table.label)
    options = {key: getattr(source, key) for key in SAVED_KEYS} | {
        "header": table.has_header,
        "target": list(roles.target),
        "missing": _portable_marks(fields.notation),
        "decimal": fields.notation.decimal,
        "positive": data.positive_name,
        "recode": {name: pairs for name, pairs in recodings.items() if name not in roles.inputs},
        "class_labels": dict(labelled),
        "target_codes": finds_codes,
        "event_codes": codes,
        "subgroups": remembered_subgroups(data),
    }
    data = replace(data, file_columns=table.names, read_options=options)
    data = replace(data, warnings=tuple(outcome.doubts(data.target[test_start:])))
    return data, gather_tags(parts, tag_names, source), origin_of(fields)


def _training_inputs(
    fields: Fields, names: Sequence[str], rows: np.ndarray, given: DataSource, test_start: int | None = None
) -> tuple[np.ndarray, ChosenColumns]:
    """The inputs that these columns give. The rows from `test_start` on have no say in their codes and ranges."""
    source = without_flag_names(given, fields.table)
    choice = choose_columns(fields, names, rows, source)
    inputs, _, notices = input_matrix(choice.columns, fields, rows)
    exempt = set(source.numeric if source.gap_codes else names)
    inputs, columns, changes = find_gap_codes(inputs, choice.columns, exempt, test_start)
    chosen = chosen_flags(columns, given, fields.table)
    if len(chosen) < len(columns):
        inputs = inputs.compress([column.name in chosen for column in columns], axis=1)
        columns = tuple(column for column in columns if column.name in chosen)
    columns = with_ranges(columns, inputs[:test_start])
    return inputs, ChosenColumns(columns, choice.left_out, [*choice.notices, *notices, *changes])


class TargetMeaning(NamedTuple):
    """What training has settled about the target."""

    outcome: Outcome
    names: tuple[str, ...]
    classes: tuple[str, ...] | None
    class_labels: Mapping[str, str]  # by code, from SPSS, Stata or SAS
    finds_codes: bool
    event_codes: EventCodes | None = None  # for a time to an event


def labelled_part(fields: Fields, columns: Sequence[Column], meaning: TargetMeaning) -> TablePart:
    """The rows of a second table that have a target and some known input."""
    label = fields.table.label
    known = (*meaning.classes, *meaning.class_labels) if meaning.classes else ()
    if meaning.event_codes is None:
        fields, _ = without_target_gaps(fields, meaning.names, meaning.finds_codes, known)
        target = read_target(fields, meaning.names, meaning.outcome.has_classes, meaning.classes, meaning.class_labels)
    else:
        fields, _ = without_target_gaps(fields, meaning.names[:1], meaning.finds_codes)
        target = read_new_follow_up(fields, meaning.names, meaning.event_codes)
    inputs, has_input, notices = input_matrix(columns, fields, target.rows)
    inputs, far = bounded(inputs, columns, label)
    if not has_input.any():
        raise InputError(f"No row of {label} has a known input. Check that it has the columns of the training table.")
    if not has_input.all():
        first = f"{fields.table.row_word} {fields.lines[target.rows[np.argmin(has_input)]]}"
        notices.append(f"Left out {counted(np.sum(~has_input), 'row')} of {label} with no known input, first {first}.")
        inputs, target = (
            inputs[has_input],
            replace(target, rows=target.rows[has_input], values=target.values[has_input]),
        )
    return TablePart(fields, target, inputs, [*notices, *far])


def _portable_marks(notation: Notation) -> list[str]:
    """The marks for a gap, spelt so that they also hold in a table with another decimal mark."""
    numbers = map(format_number, notation.missing_numbers) if notation.decimal == "," else ()
    return list(dict.fromkeys([*notation.missing, *numbers]))


def gather_tags(parts: Sequence[TablePart], names: Sequence[str], source: DataSource) -> Tags:
    """Those of these columns, the id and the group that every part has."""
    tags = {}
    for name in filter(None, (source.group, source.id, *names)):
        if all(fields.has(name) for fields, *_ in parts):
            tags[name] = np.concatenate([fields.tag(name)[target.rows] for fields, target, *_ in parts])
    return tags


def assemble(
    name: str,
    parts: Sequence[TablePart],
    columns: tuple[Column, ...],
    meaning: TargetMeaning,
    source: DataSource,
    test_start: int | None = None,
) -> Dataset:
    """The rows of the parts, one after another."""
    data = Dataset(
        name=name,
        inputs=parts[0].inputs if len(parts) == 1 else np.concatenate([part.inputs for part in parts]),
        columns=columns,
        target=np.concatenate([part.target.values for part in parts]),
        target_names=meaning.names,
        classes=meaning.classes,
        stated_outcome=meaning.outcome,
        test_start=test_start,
        weights=None if source.weight is None else _weights(parts, source.weight),
        cases=Cases(
            groups=None if source.group is None else _groups(parts, source.group),
            times=None if source.time is None else _times(parts, source.time, source.date_order),
        ),
        notices=tuple(
            text for part in parts for text in (*part.fields.table.notices, *part.target.notices, *part.notices)
        ),
        id_name=source.id,
        ids=None if source.id is None else np.concatenate([f.texts[source.id][target.rows] for f, target, *_ in parts]),
        row_numbers=np.concatenate([part.fields.file_rows(part.target.rows) for part in parts]) + 1,
        positive=None
        if source.positive is None or meaning.event_codes
        else positive_position(source.positive, meaning.outcome, meaning.classes or ()),
    )
    return with_subgroups(data, [(part.fields, part.target.rows) for part in parts], source)


def choose_inputs(table: Table) -> tuple[np.ndarray, ChosenColumns, Tags]:
    """The inputs of a table whose target is given apart from it, read as `load_dataset` reads them."""
    source = DataSource(name=table.label)
    fields = read_fields(
        table, {name: "labels" if name in table.categorical else "input" for name in table.names}, source
    )
    inputs, choice = _training_inputs(fields, table.names, np.arange(len(fields.lines)), source)
    return inputs, choice, {name: fields.tag(name) for name in choice.left_out}


@contextmanager
def _open(source: DataSource) -> Iterator[tuple[str, Table, Task | None]]:
    """The data's name, its table and, for a built-in set, the task of its last column."""
    if source.name is not None:
        with open_built_in(source.name) as (entry, table):
            yield entry.name, table, entry.task
    elif source.openml is not None:
        with open_openml(source.openml, source) as table:
            yield f"openml-{source.openml}", table, None
    elif source.path is not None:
        with open_table(source.path, source, source.named_columns) as table:
            yield table_name(source.path), table, None


def _read_test_file(
    path: Path, source: DataSource, train: Fields, roles: Roles, columns: Sequence[Column], tags: Sequence[str]
) -> Fields:
    others = subgroup_kinds(train.table, source)
    others |= {name: kind for name, kind in roles.kinds.items() if name not in roles.inputs}
    texts = _text_columns(source)
    with open_table(path, source, train.table.names) as table:
        if source.weight is not None and source.weight == train.table.weight and table.weight is None:
            del others[source.weight]  # in ARFF, a row without a weight has the weight 1
        table = match_columns(table, [*others, *source_names(columns), *texts], train.table.names, ())
        texts += [name for name in tags if name in table.names]
        return read_like_training(table, columns, others, source, train.notation.decimal, texts)


def _text_columns(source: DataSource) -> list[str]:
    return [name for name in (source.id, source.time) if name is not None]


def _times(parts: Sequence[TablePart], name: str, order: str | None) -> np.ndarray:
    times: list[float] = []
    for fields, target, *_ in parts:
        cells = fields.texts[name][target.rows].tolist()
        distinct = list(dict.fromkeys(cells))
        texts = list(map(clean, distinct))
        try:
            for position, text in enumerate(texts):
                if fields.notation.is_missing(text):
                    raise DateError(position, "the row has no time (data.time). Give it one, or delete the row.")
            time_of = dict(zip(distinct, read_times(texts, fields.notation.decimal, order).tolist(), strict=True))
        except DateError as error:
            row = target.rows[cells.index(distinct[error.position])]
            raise InputError(f"{fields.place(row, name)}: {error}") from None
        times += map(time_of.__getitem__, cells)
    return np.array(times)


def positive_position(label: str, outcome: Outcome, classes: Sequence[str]) -> int:
    if not outcome.has_classes:
        raise InputError(f"data.positive names a class, but the target is {outcome.noun}. Remove it, or set data.task.")
    position = int(Labels((clean(label),), np.zeros(1, int)).positions_in(classes)[0])
    if position < 0:
        raise InputError(f"There is no class '{label}' (data.positive). {suggest(label, classes)}")
    return position


def _weights(parts: Sequence[TablePart], name: str) -> np.ndarray:
    weights = []
    for fields, target, *_ in parts:
        values = fields.numbers(name)[target.rows] if name in fields.gathered else np.ones(len(target.rows))
        if not (values > 0).all():
            place = fields.place(target.rows[np.argmin(values > 0)], name)
            raise InputError(
                f"{place}: a weight (data.weight) must be above zero. Correct it, or delete the row. "
                "Numbers of cases go in data.count."
            )
        weights.append(values)
    return np.concatenate(weights)


def _groups(parts: Sequence[TablePart], name: str) -> np.ndarray:
    selected = [fields.labels(name).select(target.rows) for fields, target, *_ in parts]
    for (fields, target, *_), labels in zip(parts, selected, strict=True):
        if (labels.codes < 0).any():
            place = fields.place(target.rows[np.argmin(labels.codes)], name)
            raise InputError(f"{place}: the row has no group (data.group). Give it one, or delete the row.")
    names = list(dict.fromkeys(name for labels in selected for name in labels.names))
    return np.concatenate([labels.positions_in(names) for labels in selected])


def origin_of(fields: Fields) -> str:
    form = fields.table.form + (", decimal commas" if fields.notation.decimal == "," else "")
    return f"{fields.table.label} ({form})"


def summary(data: Dataset, origin: str) -> str:
    rows = counted(len(data.inputs), "row")
    if data.test_start is not None:
        rows = f"{data.test_start} training and {len(data.inputs) - data.test_start} test rows"
    inputs = counted(len(data.columns), "input")
    if categorical := sum(column.categories is not None for column in data.columns):
        inputs += f" ({categorical} categorical)"
    classes = f", {len(data.classes)} classes" if data.classes else ""
    if data.outcome.is_ordered:
        classes += f" from {quoted((data.classes or ())[:1])} up to {quoted((data.classes or ())[-1:])}"
    target = f"Target {quoted(data.target_names)}: {data.outcome.task}{classes}"
    if codes := data.read_options.get("event_codes"):
        target = f"Target '{data.target_names[0]}': time until {reading_words(data.target_names[1], codes)}"
    return f"{origin}: {rows}, {inputs}\n{target}"
