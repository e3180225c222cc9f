"""Matching the columns of a second file, for testing or prediction, with those of the training table."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from nldacli.data.columns.fields import Fields, Kind, read_fields
from nldacli.data.dataset import Column
from nldacli.data.notation import clean
from nldacli.data.readers.layout import positions
from nldacli.data.readers.table import Table, counted, quoted
from nldacli.data.source import DataSource
from nldacli.errors import InputError, suggest


def read_like_training(
    table: Table,
    columns: Sequence[Column],
    others: Mapping[str, Kind],
    source: DataSource,
    decimal: str | None,
    texts: Sequence[str] = (),
) -> Fields:
    """The inputs as the numbers or categories that they were in training, where the decimal mark was `decimal`."""
    kinds: dict[str, Kind] = {column.name: "numbers" if column.categories is None else "labels" for column in columns}
    return read_fields(table, {**others, **kinds}, source, texts, columns, decimal)


def match_columns(table: Table, needed: Sequence[str], trained: Sequence[str], optional: Sequence[str]) -> Table:
    """The table with its columns called as in training, where `trained` were all and `optional` the targets."""
    numbered = tuple(trained) == positions(len(trained))
    table = replace(table, names=respelt(table.names, {*needed, *trained}))
    present = set(table.names)
    absent = [name for name in needed if name not in present]
    if table.has_header and not absent:
        return table
    if table.has_header and not numbered:
        raise InputError(
            f"{table.label} lacks {quoted(absent)}, which the model needs. Add or rename the column. "
            + suggest(absent[0], present.difference(needed) or table.names)
        )
    without_target = [name for name in trained if name not in optional]
    for names in (trained, without_target, needed):
        if len(names) == len(table.names):
            notice = f"{table.label} has no header, so its columns are taken to be {quoted(names)}, in this order."
            return replace(table, names=tuple(names), notices=table.notices if numbered else (*table.notices, notice))
    raise InputError(
        f"{table.label} has {counted(len(table.names), 'column')} and no names to match them by; the training table "
        f"had {len(trained)}. Give the same columns in the same order: {quoted(trained)}."
    )


def respelt(names: Sequence[str], trained: Collection[str]) -> tuple[str, ...]:
    """A name may differ from training's in case or spacing, if each table has only one that is spelt that way."""
    present, wanted = (Counter(map(_folded, each)) for each in (names, trained))
    spellings = {key: name for name in trained if present[key := _folded(name)] == wanted[key] == 1}
    return tuple(spellings.get(_folded(name), name) for name in names)


def _folded(name: str) -> str:
    return " ".join(clean(name).casefold().split())
