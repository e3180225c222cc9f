"""Joining a second table, of the samples' target and other columns, by the samples' names."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from nldacli.data.columns.decimals import detect_decimal, holds_choices
from nldacli.data.notation import Notation, clean, is_number, is_word, without_zero_fraction
from nldacli.data.readers.table import Block, Cells, Table, as_text
from nldacli.data.source import DataSource
from nldacli.errors import InputError, counted, quoted

_MOST_LISTED = 20


def join_labels(table: Table, labels: Table, source: DataSource, elsewhere: Callable[[str], set[str]]) -> Table:
    """The table with the other columns of `labels`, which is one block, after its own.

    Given the column of the samples' names, `elsewhere` gives the samples of the study's other file.
    """
    if source.transpose and table.id is None:
        raise InputError(f"{table.label} has no header (data.header), so data.labels has no samples' names to match.")
    key = table.id or (source.id if source.id in table.names else None) or _likeliest_key(table, labels)
    key_position = table.names.index(key)
    own_key = key_column(labels, set(_names(table.first.columns[key_position])), key)
    added = [name for name in labels.names if name != own_key and not _numbers_rows(labels, name)]
    if not added:
        raise InputError(f"{labels.label} (data.labels) has no column beside the samples' names. Add the target.")
    if twice := [name for name in added if name in table.names and name not in table.ignored]:
        raise InputError(f"{table.label} and {labels.label} (data.labels) both have {quoted(twice)}. Rename one.")
    row_of = _rows_by_sample(labels, own_key)
    added_columns = _with_own_decimals(labels, added, source)
    # A column that the table does not mean as an input gives way to one of the same name in the labels.
    kept = [position for position, name in enumerate(table.names) if name not in added]

    def check_samples(samples: Collection[str]) -> None:
        unlabelled = [name for name in samples if name not in row_of]
        unmeasured = [name for name in row_of if name not in samples]
        if unmeasured and source.test_path is not None:
            in_other_file = elsewhere(key)
            unmeasured = [name for name in unmeasured if name not in in_other_file]
        if unlabelled or unmeasured:
            raise _mismatch(table.label, key, labels.label, unlabelled, unmeasured)

    def joined(block: Block) -> Block:
        rows = [row_of.get(name, 0) for name in _names(block.columns[key_position])]
        columns = [block.columns[position] for position in kept]
        return Block(block.lines, [*columns, *(_take(cells, rows) for cells in added_columns)])

    def rest(notation: Notation, numeric: set[int]) -> Iterator[Block]:
        samples = dict.fromkeys(_names(table.first.columns[key_position]))
        for block in table.rest(notation, {kept[at] for at in numeric if at < len(kept)} - {key_position}):
            samples.update(dict.fromkeys(_names(block.columns[key_position])))
            yield joined(block)
        check_samples(samples)  # only now are all known, so that the error can list them

    first_samples = _names(table.first.columns[key_position])
    if not all(name in row_of for name in first_samples):
        check_samples(dict.fromkeys(_all_names(table, key)))
    notice = f"Joined {quoted(added)} from {labels.label}, by the samples' names in '{own_key}'."
    is_unused = source.id not in (None, key)
    return replace(
        table,
        names=(*(table.names[position] for position in kept), *added),
        first=joined(table.first),
        rest=rest,
        categorical=table.categorical | labels.categorical.intersection(added),
        numeric=table.numeric | labels.numeric.intersection(added),
        textual=table.textual | labels.textual.intersection(added),
        dates=table.dates | labels.dates.intersection(added),
        fractions=table.fractions | labels.fractions.intersection(added),
        ignored=table.ignored.difference(added) | ({key} if is_unused else set()),
        value_labels={**table.value_labels, **labels.value_labels},
        orders={**table.orders, **labels.orders},
        gap_codes={**table.gap_codes, **labels.gap_codes},
        target=labels.target,
        id=key,
        notices=(*table.notices, *labels.notices, notice),
    )


def _likeliest_key(table: Table, labels: Table) -> str:
    """A column that both have or, failing that, the first. Of several shared ones, that with most values."""
    names = [name for name in table.names if not _numbers_rows(table, name)]
    shared = [name for name in names if name in labels.names and table.has_header]
    if shared:
        return max(shared, key=lambda name: len(set(_names(labels.column(name)))))
    in_labels = {cell for cells in labels.first.columns for cell in _names(cells)}
    is_known = names and in_labels.issuperset(_names(table.column(names[0])))
    return names[0] if is_known else table.names[0]


def _numbers_rows(table: Table, name: str) -> bool:
    """R and pandas number the rows of each file that they write, and to join by those would pair rows by position."""
    return name in ("", "Unnamed: 0") and all(map(str.isdigit, _names(table.column(name))))


def key_column(labels: Table, samples: set[str], called: str | None = None) -> str:
    """The column of the labels with most of these samples' names. Of equals, the one so `called`, or the first."""
    wanted = set(_names(list(samples)))

    def merit(name: str) -> tuple[int, bool, bool]:
        return len(wanted.intersection(_names(labels.column(name)))), not _numbers_rows(labels, name), name == called

    return max(labels.names, key=merit)


def _with_own_decimals(labels: Table, names: Sequence[str], source: DataSource) -> list[Cells]:
    """The columns, as numbers where a point or comma matters: the main table may have another decimal mark."""
    columns = {name: labels.column(name) for name in names}
    declared = {*source.categorical, *source.several_answers, *source.role_columns.values(), *labels.categorical}
    texts = {
        name: list(map(clean, cells))
        for name, cells in columns.items()
        if name not in declared and not isinstance(cells, np.ndarray) and not holds_choices(cells)
    }
    texts = {name: cells for name, cells in texts.items() if not any(map(is_word, set(cells) - set(source.marks)))}
    try:
        notation = Notation(detect_decimal(labels, texts, (), None), source.marks)
    except InputError:
        return list(columns.values())  # the main table or data.decimal may settle it
    for name, cells in texts.items():
        has_marks = not {".", ","}.isdisjoint("".join(without_zero_fraction(cell) for cell in cells if is_number(cell)))
        if has_marks and None not in (numbers := list(map(notation.number, cells))):
            columns[name] = np.array(numbers)
    return list(columns.values())


def sample_names(table: Table, key: str) -> set[str]:
    return set(_all_names(table, key))


def _all_names(table: Table, key: str) -> Iterator[str]:
    position = table.names.index(key)
    for block in chain([table.first], table.rest(Notation(), set())):
        yield from _names(block.columns[position])


def _names(cells: Cells) -> list[str]:
    return [without_zero_fraction(" ".join(clean(cell).split())) for cell in as_text(cells)]


def _rows_by_sample(labels: Table, key: str) -> dict[str, int]:
    names = _names(labels.column(key))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"{labels.label} (data.labels) has more than one row for {quoted(repeated)} in '{key}'. "
            "Give one row for each sample."
        )
    return {name: row for row, name in enumerate(names)}


def _take(cells: Cells, rows: list[int]) -> Cells:
    return cells[rows] if isinstance(cells, np.ndarray) else [cells[row] for row in rows]


def _mismatch(table: str, key: str, labels: str, unlabelled: Sequence[str], unmeasured: Sequence[str]) -> InputError:
    lacks = [
        f"{file} lacks {counted(len(samples), 'sample')}: {quoted(samples, _MOST_LISTED)}."
        for file, samples in ((labels, unlabelled), (table, unmeasured))
        if samples
    ]
    return InputError(
        f"The samples of {table} ('{key}') and of {labels} (data.labels) differ. {' '.join(lacks)} Give both the same "
        "samples. To leave one out, give it an empty target."
    )
