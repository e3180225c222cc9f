"""Matching the columns of a second file, for testing or prediction, with those of the training table."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from nldacli.data.columns.answers import read_answers
from nldacli.data.columns.fields import FieldKind, Fields, Labels, read_fields
from nldacli.data.columns.recoding import merged
from nldacli.data.dataset import Column
from nldacli.data.notation import clean, format_number, is_blank, is_number, parse_number, truth_of
from nldacli.data.readers.layout import positions
from nldacli.data.readers.table import Table
from nldacli.data.source import DataSource
from nldacli.errors import InputError, counted, quoted, suggest

_FEW_LEVELS = 20
_ENOUGH_ROWS = 10
_PAIRS_OF_CODES = {(0, 1), (1, 2), (-1, 0), (-1, 1)}


def read_like_training(
    table: Table,
    columns: Sequence[Column],
    others: Mapping[str, FieldKind],
    source: DataSource,
    decimal: str | None,
    texts: Sequence[str] = (),
) -> Fields:
    """The inputs as the numbers or categories that they were in training, where the decimal mark was `decimal`."""
    by_source = {column.source: column for column in reversed(columns)}
    kinds: dict[str, FieldKind] = {
        name: "labels" if each.reads_labels else "numbers" for name, each in by_source.items()
    }
    remembered = {name: dict(column.recoded) for name, column in by_source.items() if column.recoded}
    source = source.model_copy(update={"recode": merged(remembered, source.recodings)})
    fields = read_fields(table, {**others, **dict(reversed(kinds.items()))}, source, texts, columns, decimal)
    for name, column in by_source.items():
        if name in source.new_levels:
            continue
        if column.reads_labels:
            _check_some_are_known(fields, column, is_file=source.path is not None)
        if source.path is not None and column.flag_of is None:
            _check_not_ticks(fields, column)
            _check_same_codes(fields, column)
    return fields


def labels_as_trained(fields: Fields, name: str, known: Sequence[str], trained_labels: Mapping[str, str]) -> Labels:
    """A column of SPSS, Stata or SAS has codes and their labels, and one table may give what the other does not."""
    labels, own_labels = fields.labels(name), fields.table.value_labels.get(name, {})
    if own_labels and not trained_labels and all(map(is_number, known)):
        other = labels.renamed({label.strip(): code for code, label in own_labels.items()})
    elif trained_labels and not own_labels:
        other = labels.renamed({code: label.strip() for code, label in trained_labels.items()})
    else:
        return labels
    if not any(map(is_number, (own_labels or trained_labels).values())):
        return other
    # The labels are numbers too, such as 0 for the code 1, so only the cells can tell which are meant.
    as_given, as_other = labels.positions_in(known), other.positions_in(known)
    lead = np.count_nonzero(as_other >= 0) - np.count_nonzero(as_given >= 0)
    if lead == 0 and (as_given != as_other).any():
        raise InputError(
            f"{fields.table.label}: the numbers in '{name}' could be codes or their labels, which are numbers too. "
            "Save the table in the format of the training table."
        )
    return other if lead > 0 else labels


def _check_some_are_known(fields: Fields, column: Column, is_file: bool) -> None:
    """A few rows may all have new levels by chance. A column that is spelt in another way would be lost whole.

    A frame may be one fold of a cross-validation by site, so there only the spelling counts.
    """
    known = column.categories or column.answers
    labels = labels_as_trained(fields, column.source, known, dict(column.value_labels))
    given = {label: count for label, count in labels.counts().items() if not is_blank(label)}
    if not given or not known:
        return
    if column.categories is not None:
        is_any_known = bool((Labels(tuple(given), np.arange(len(given))).positions_in(known) >= 0).any())
    else:
        flags, unknown = read_answers(list(given), column)
        is_any_known = bool((flags == 1).any()) or not all(unknown)
    if is_any_known:
        return
    new = list(given)[:_FEW_LEVELS]
    is_other_type = {*map(is_number, known)}.isdisjoint(map(is_number, given))
    is_abbreviated = all(any(_abbreviates(label, level) for level in known[:_FEW_LEVELS]) for label in new)
    is_beyond_chance = sum(given.values()) >= _ENOUGH_ROWS or (len(given) > 1 and len(known) <= _FEW_LEVELS)
    if is_other_type or is_abbreviated or (is_file and is_beyond_chance):
        raise InputError(
            f"{fields.table.label}: no value of '{column.source}' is known to the model. It has "
            f"{quoted(sorted(given))}, and training had {quoted(known)}. Match them with data.recode, as in "
            f"{{{column.source}: {{{min(given)}: LABEL}}}}. If they are all truly new, name the column in "
            "data.new_levels."
        )


def _check_not_ticks(fields: Fields, column: Column) -> None:
    """Where training had yes and no, a table of yes and empty cells would have its every no imputed."""
    levels = column.categories or (("0", "1") if column.range == (0, 1) else ())
    noes = [level for level in levels if truth_of(level) is False or is_blank(level)]
    if len(levels) != 2 or len(noes) != 1:
        return
    if column.categories is None:
        values = fields.numbers(column.source)
        is_yes, is_gap = values == 1, np.isnan(values)
    else:
        labels = labels_as_trained(fields, column.source, levels, dict(column.value_labels))
        labels = labels.without([name for name in labels.names if is_blank(name) and name not in levels])
        places = labels.positions_in(levels)
        is_yes, is_gap = places == 1 - levels.index(noes[0]), labels.codes < 0
    # A group in which all say yes may have a few gaps.
    if is_yes.any() and (is_yes | is_gap).all() and is_gap.sum() >= max(_ENOUGH_ROWS, len(is_gap) / 10):
        raise InputError(
            f"{fields.table.label}: '{column.source}' has one value and gaps, as a column of ticks has, and training "
            f"had {quoted(levels)}. If an empty cell means '{noes[0]}', set data.recode={{{column.source}: "
            f"{{'': '{noes[0]}'}}}}. If it is a gap, name the column in data.new_levels."
        )


def _check_same_codes(fields: Fields, column: Column) -> None:
    """With sex as 1 and 2, where training had 0 and 1, every row would be misread."""
    if column.range is None or column.range not in _PAIRS_OF_CODES:
        return
    values = fields.numbers(column.source)
    codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    is_outside = (codes < column.range[0]) | (codes > column.range[1])
    if tuple(codes) in _PAIRS_OF_CODES and is_outside.any() and counts.sum() >= _ENOUGH_ROWS:
        (low, high), (old_low, old_high) = (map(format_number, pair) for pair in (codes.tolist(), column.range))
        raise InputError(
            f"{fields.table.label}: '{column.source}' has the codes {low} and {high}, and training had {old_low} and "
            f"{old_high}. Match them with data.recode, as in {{{column.source}: {{{low}: CODE, {high}: CODE}}}}. If "
            "they mean what they say, name the column in data.new_levels."
        )


def _abbreviates(one: str, other: str) -> bool:
    short, long = sorted((one.casefold().rstrip("."), other.casefold().rstrip(".")), key=len)
    return short.isalpha() and long.isalpha() and long.startswith(short)


def match_columns(table: Table, needed: Sequence[str], trained: Sequence[str], optional: Sequence[str]) -> Table:
    """The table with its columns called as in training, where `trained` were all and `optional` the targets."""
    numbered = tuple(trained) == positions(len(trained))
    table = table.renamed(respelt(table.names, {*needed, *trained}))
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
            return replace(table.renamed(names), notices=table.notices if numbered else (*table.notices, notice))
    raise InputError(
        f"{table.label} has {counted(len(table.names), 'column')} and no names to match them by; the training table "
        f"had {len(trained)}. Give the same columns in the same order: {quoted(trained)}."
    )


def respelt(names: Sequence[str], trained: Collection[str]) -> tuple[str, ...]:
    """A name may differ from training's in case or spacing, or as 900 from 900.0, if each table has only one such."""
    present, wanted = (Counter(map(_folded, each)) for each in (names, trained))
    spellings = {key: name for name in trained if present[key := _folded(name)] == wanted[key] == 1}
    return tuple(spellings.get(_folded(name), name) for name in names)


def _folded(name: str) -> str:
    number = parse_number(clean(name).replace(",", "."), ".")
    return " ".join(clean(name).casefold().split()) if number is None else repr(number)
