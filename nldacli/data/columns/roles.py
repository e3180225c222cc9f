"""Which column of a table is for what."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from nldacli.data.cases.follow_up import is_time_name
from nldacli.data.cases.tags import holds_dates
from nldacli.data.columns.fields import FieldKind
from nldacli.data.dataset import Column
from nldacli.data.readers.table import Table, as_text
from nldacli.data.source import DataSource
from nldacli.errors import InputError, quoted, suggest
from nldacli.targets.survival import Survival

_MANY_COLUMNS = 25
_COLUMN_KEYS = ("target", "event", "features", "drop", "keep", "categorical", "numeric", "several_answers", "subgroups")


@dataclass(frozen=True)
class Roles:
    target: tuple[str, ...]
    inputs: tuple[str, ...]  # in the table's order
    kinds: dict[str, FieldKind]  # how to read each column that has a role


def assign_roles(table: Table, source: DataSource) -> Roles:
    _check_names(table, source)
    special = set(source.role_columns.values())
    if source.time in source.features:
        special.remove(source.time)
    asked_for = source.model_copy(update={"subgroups": {}}).named_columns  # to be a subgroup makes no column an input
    dropped = set(source.drop) | table.ignored.difference(asked_for, table.target)
    remaining = [name for name in table.names if name not in special and name not in dropped]
    target = tuple(dict.fromkeys(source.target or table.target or remaining[-1:]))
    if source.event is not None:
        target = (_time_followed(table, source, remaining), source.event)
    elif source.horizons or source.task == Survival.task:
        raise InputError(
            f"{table.label}: a time to an event, with its horizons, needs the column that says whether the event "
            "happened. Name it with --event or data.event."
        )
    if clash := [name for name in target if name in special or name in dropped or name in source.features]:
        raise InputError(
            f"{table.label}: the target {quoted(clash)} is also in data.features, data.drop, data.id, "
            "data.time, data.weight, data.count or data.group. Take it out there, or set data.target to another column."
        )
    for one, other in combinations(("weight", "count", "group"), 2):
        if (name := getattr(source, one)) is not None and name == getattr(source, other):
            raise InputError(f"{table.label}: data.{one} and data.{other} both name '{name}'. Change one.")
    if clash := [name for name in source.features if name in special]:
        raise InputError(
            f"{table.label}: {quoted(clash)} is an id, a weight, a count or a group. Take it out of data.features."
        )
    chosen = set(source.features or remaining).difference(target)
    inputs = tuple(name for name in remaining if name in chosen)
    if not inputs:
        raise InputError(
            f"{table.label} has no input beside the target; its columns are {quoted(table.names)}. "
            "Check data.delimiter, data.features and data.drop."
        )
    declared: dict[str, FieldKind] = dict.fromkeys(table.numeric.intersection(inputs), "numbers")
    declared |= dict.fromkeys(table.categorical | table.textual | table.dates, "labels")
    declared |= dict.fromkeys(source.numeric, "numbers")
    declared |= dict.fromkeys((*source.categorical, *source.several_answers), "labels")
    kinds = {name: declared.get(name, "input") for name in inputs}
    kinds |= {name: declared.get(name, "target") for name in target}
    if source.event is not None:
        kinds |= {target[0]: "numbers", source.event: "labels"}
    return Roles(target, inputs, kinds | source.role_kinds)


def _time_followed(table: Table, source: DataSource, remaining: Sequence[str]) -> str:
    if source.task not in (None, Survival.task):
        raise InputError(f"{table.label}: data.event is for a time to an event, and data.task is {source.task}.")
    names = source.target or [name for name in remaining if name != source.event and is_time_name(name)]
    if len(names) != 1 or names[0] == source.event:
        mistaken = " data.time is for the date of a row, and splits by it." if source.time else ""
        raise InputError(
            f"{table.label}: beside the event '{source.event}', the target is the time for which each row was "
            f"followed. Name that one column with --target or data.target.{mistaken}"
        )
    cells = as_text(table.first.columns[table.names.index(names[0])][:50])
    if holds_dates(np.array(cells, object)):
        raise InputError(
            f"{table.label}: '{names[0]}' holds dates, and the target must be how long each row was followed. Add a "
            "column with that date less the date of entry."
        )
    return names[0]


def without_flag_names(source: DataSource, table: Table) -> DataSource:
    """With the table's own columns where the keys name a flag, such as history=Gout. See `chosen_flags`."""
    known = set(table.names)

    def column_of(name: str) -> str:
        starts = [name[:place] for place, character in enumerate(name) if character == "="]
        return next((each for each in (name, *reversed(starts)) if each in known), name)

    features, keep = (tuple(map(column_of, names)) for names in (source.features, source.keep))
    drop = tuple(name for name in source.drop if column_of(name) == name)
    return source.model_copy(update={"features": features, "keep": keep, "drop": drop})


def chosen_flags(columns: Sequence[Column], source: DataSource, table: Table) -> set[str]:
    """The inputs that stay. Where data.features names some flags of a column, its others are left out."""
    names = {column.name for column in columns}
    for key in ("features", "drop", "keep"):
        if unknown := sorted(set(getattr(source, key)).difference(names, table.names)):
            raise InputError(f"{table.label} gives no flag '{unknown[0]}' (data.{key}). {suggest(unknown[0], names)}")
    features = set(source.features)
    named_singly = {column.source for column in columns if column.name != column.source and column.name in features}
    kept = {column.name for column in columns if column.name in features or column.source not in named_singly}
    if not kept.difference(source.drop):
        raise InputError(f"{table.label} has no input left. Check data.drop.")
    return kept.difference(source.drop)


def _check_names(table: Table, source: DataSource) -> None:
    known = set(table.names)
    named = {key: getattr(source, key) for key in (*_COLUMN_KEYS, *source.role_columns)}
    named |= {"recode": source.recode, "missing": source.missing_by_column, "new_levels": source.new_levels}
    named["target"] = source.target or table.target
    for key, names in named.items():
        for name in [names] if isinstance(names, str) else names or ():
            if name not in known:
                remedy = suggest(name, table.names)
                if not table.has_header:
                    remedy = f"It has no header (data.header), so its columns are called 1 to {len(table.names)}."
                elif key == "target" and len(table.names) > _MANY_COLUMNS:
                    remedy += " If each case is a column, as in many gene tables, set data.transpose."
                raise InputError(f"{table.label} has no column '{name}' (data.{key}). {remedy}")
