"""Tables with a sample in each column, as laboratories keep them: turning one, and noticing one."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import dropwhile

import numpy as np

from nldacli.data.columns.decimals import detect_decimal
from nldacli.data.notation import Notation, clean, is_blank, is_number, is_word
from nldacli.data.readers.joining import key_column
from nldacli.data.readers.layout import check_size
from nldacli.data.readers.table import MAX_COLUMNS, Block, Cells, Table, as_text
from nldacli.data.source import DataSource
from nldacli.errors import InputError, quoted

_EXAMINED = 100  # rows, and columns
_MOST_CLASSES = 20
_FEWEST_SAMPLES = 10  # fewer columns of an upright table may well be alike
_HEADING_OF_INPUTS = re.compile(
    r"#?\s*(id_ref|(gene|probe|probe_?set|transcript|protein|feature|metabolite|otu|asv|taxon|mirna|snp|variable|"
    r"ensembl(_gene)?|hugo|entrez(_gene)?)s?[ ._]?(id|name|symbol)?|symbol)",
    re.IGNORECASE,
)
_ABOUT_INPUTS = {"description", "chr", "start", "end", "strand", "length"}  # as in GCT and featureCounts files
# HTSeq and STAR list these among the genes. They tell of the sequencing run, and so often of the batch.
_UNASSIGNED_READS = {"__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned", "__alignment_not_unique"}
_UNASSIGNED_READS |= {"N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"}
_NAME_OF_SAMPLE = re.compile(r"(gsm|[sed]rr|tcga|gtex|sample|patient|subject)[ ._-]?\d.*|tcga.*", re.IGNORECASE)
_REMEDY = "Set data.transpose to true if each column is a sample, or to false if each row is."


def transpose(table: Table, source: DataSource, labels: Table | None) -> Table:
    """The first column names the inputs, and the header names the samples."""
    positions = _sample_positions(table)
    fractional = [name for name in table.names[1:] if is_number(name) and not name.isdigit()]
    if source.header is None and len(fractional) > len(positions) / 2:
        raise InputError(
            f"{table.label}: {quoted(fractional, 3)} could be the samples' names or a row of data. "
            "Set data.header to true or false."
        )
    names: list[str] = []
    columns: list[Cells] = []
    for block in _blocks(table, positions, source):
        names += (" ".join(clean(name).split()) for name in as_text(block.columns[0]))
        if len(names) > MAX_COLUMNS:
            raise InputError(
                f"{table.label} has more than {MAX_COLUMNS} rows, which is the limit for inputs (data.transpose). "
                "Keep fewer of them, chosen without a look at the target."
            )
        check_size(table.label, len(positions), len(names))
        columns += _rows([block.columns[position] for position in positions])
    id_name = _id_name(table, names, source, labels) if table.has_header else None
    if id_name is not None:
        names.insert(0, id_name)
        columns.insert(0, [table.names[position] for position in positions])
    notices = list(table.notices)
    if left_out := [table.names[at] for at in sorted(set(range(1, len(table.names))).difference(positions))]:
        notices.append(f"Left out {quoted(left_out)} of {table.label}: about the inputs, and no sample.")
    unused_id = {id_name} if id_name is not None and source.id not in (None, id_name) else set()
    return Table(
        table.label,
        f"{table.form}, transposed",
        tuple(names),
        Block(range(1, len(positions) + 1), columns),
        row_word="sample",
        delimiter=table.delimiter,
        ignored=(table.ignored | _UNASSIGNED_READS).intersection(names) | unused_id,
        id=id_name,
        notices=tuple(notices),
    )


def _sample_positions(table: Table) -> list[int]:
    """The columns after those that describe the inputs, less any of words among numbers."""

    def is_about_inputs(position: int) -> bool:
        name = table.names[position]
        return name.lower() in _ABOUT_INPUTS or _HEADING_OF_INPUTS.fullmatch(name) is not None

    positions = list(dropwhile(is_about_inputs, range(1, len(table.names))))
    shares = {position: _shares(table.first.columns[position]) for position in positions}
    if sum(numbers > 0.8 for numbers, _ in shares.values()) > len(positions) / 2:
        positions = [position for position in positions if shares[position][1] < 0.8]
    if not positions:
        raise InputError(f"{table.label} has only one column, and so no samples. Check data.delimiter.")
    samples = [table.names[position] for position in positions]
    if len(set(samples)) < len(samples):
        repeated = next(name for name in samples if samples.count(name) > 1)
        raise InputError(
            f"{table.label}: more than one sample is called '{repeated}'. Rename them or, if the first row holds "
            "values such as the classes, set data.header to false."
        )
    return positions


def _shares(cells: Cells) -> tuple[float, float]:
    """The shares of numbers and of words among the first filled cells."""
    if isinstance(cells, np.ndarray):
        return 1.0, 0.0
    filled = [text for text in map(clean, cells[:_EXAMINED]) if not is_blank(text)]
    numbers = sum(map(is_number, filled))
    return (numbers / len(filled), 1 - numbers / len(filled)) if filled else (1.0, 0.0)


def _blocks(table: Table, positions: Sequence[int], source: DataSource) -> Iterator[Block]:
    """Later blocks come as numbers where they can. That needs the decimal mark before the table is turned."""
    yield table.first
    examined = {table.names[position]: table.first.columns[position] for position in positions[:_EXAMINED]}
    yield from table.rest(Notation(decimal=source.decimal or detect_decimal(table, examined, (), None)), set(positions))


def _rows(columns: Sequence[Cells]) -> list[Cells]:
    if all(isinstance(cells, np.ndarray) for cells in columns):
        return list(np.stack(columns, axis=1))
    return list(zip(*map(as_text, columns), strict=True))


def _id_name(table: Table, inputs: Collection[str], source: DataSource, labels: Table | None) -> str:
    """What to call the column of the samples' names: as data.id or the labels do, where that is free."""
    key, others = None, set(inputs)
    if labels is not None:
        key = key_column(labels, set(table.names))
        others.update(name for name in labels.names if name != key)
        key = key if labels.has_header and not key.startswith("Unnamed: ") else None
    name = next((name for name in (source.id, key) if name is not None and name not in others), "sample")
    while name in others:
        name += "_"
    return name


def check_target_row(table: Table) -> None:
    """The last row of a transposed table is the target only if it looks like classes. Mostly it is one more gene."""
    last = max((at for at, name in enumerate(table.names) if name not in table.ignored), default=-1)
    cells = as_text(table.first.columns[last])
    if _shares(cells)[1] > 0.5 or (_holds_classes(cells) and not _holds_classes(table.first.columns[last - 1])):
        return
    characteristics = sorted(table.ignored - _UNASSIGNED_READS)
    about = f" The samples' characteristics are {quoted(characteristics)}." if characteristics else ""
    raise InputError(
        f"{table.label}: the last row, '{table.names[last]}', seems to be an input like the others. Name the target's "
        f"row in data.target, or give a table of the samples and their target in data.labels.{about}"
    )


def _holds_classes(cells: Cells) -> bool:
    values = {text for text in map(clean, as_text(cells[:1000])) if not is_blank(text)}
    is_whole = all(re.fullmatch(r"[-+]?\d+([.,]0+)?", text) for text in values)
    return is_whole and len(values) <= min(_MOST_CLASSES, max(2, len(cells) / 2))


def check_upright(table: Table, source: DataSource, expected: Collection[str], labels: Table | None) -> None:
    """Refuse a table whose samples seem to be its columns. A column that is found by its name settles the matter."""
    if len(table.names) < 3:
        return
    first_column = list(map(clean, as_text(table.first.columns[0][:MAX_COLUMNS])))
    if len(set(first_column)) < 0.8 * len(first_column):
        return
    header, wanted = set(table.names[1:]), set(expected)
    if labels is not None:
        samples = set(map(clean, as_text(labels.column(key_column(labels, header)))))
        if table.has_header and len(samples & header) > max(len(header) / 2, len(samples.intersection(first_column))):
            raise InputError(f"{table.label} looks sideways: its header has the samples of {labels.label}. {_REMEDY}")
        return
    in_rows = [name for name in first_column if name in wanted and is_word(name)]
    if len(in_rows) > len(wanted.intersection(table.names)):
        raise InputError(f"{table.label} looks sideways: its first column has {quoted(in_rows, 3)}. {_REMEDY}")
    is_new_table = not wanted <= set(source.named_columns)
    if not is_new_table and header.isdisjoint(source.target) and table.has_header and _looks_sideways(table):
        raise InputError(
            f"{table.label} looks sideways: its rows are called {quoted(first_column[:2])}, …, and its last column, "
            f"'{table.names[-1]}', is like the others and no target. {_REMEDY} A table of the samples and their target "
            "goes in data.labels."
        )


def _looks_sideways(table: Table) -> bool:
    """Named rows of numbers, under headings that suggest samples, with a last column that is like the rest."""
    if table.target or table.categorical or len(table.names) < 4:
        return False
    *others, last = table.names[1:]
    columns = table.first.columns[1:][-_EXAMINED:]
    numeric = [cells for cells in columns if _shares(cells)[0] > 0.7]
    if _shares(columns[-1])[0] <= 0.7 or len(numeric) < len(columns) - 3:
        return False
    if all(map(_NAME_OF_SAMPLE.fullmatch, table.names[-3:])):
        return True
    names_inputs = _HEADING_OF_INPUTS.fullmatch(table.names[0]) is not None
    is_in_series = re.sub(r"\d+", "0", last) in {re.sub(r"\d+", "0", name) for name in others}
    if _holds_classes(columns[-1]) and not (names_inputs and is_in_series):
        return False
    has_row_names = _shares(table.first.columns[0])[1] > 0.9
    is_matrix = not table.names[0] and len(others) >= _FEWEST_SAMPLES  # as R and pandas write one
    return (names_inputs or (has_row_names and (is_in_series or is_matrix))) and _are_alike(numeric)


def _are_alike(columns: Sequence[Cells]) -> bool:
    """Whether the last column, and most others, cover much of the same range, outliers aside."""
    ranges = []
    for cells in columns:
        notation = Notation(decimal="," if "," in "".join(as_text(cells[:_EXAMINED])) else ".")
        values = np.array([notation.number(clean(cell)) for cell in as_text(cells[:_EXAMINED])], np.float64)
        values = values[np.isfinite(values)]
        ranges.append(np.quantile(values, [0.1, 0.9]) if values.size else np.zeros(2))
    lows, highs = np.array(ranges).T
    low, high = np.median(lows), np.median(highs)
    shared = np.minimum(highs, high) - np.maximum(lows, low)
    is_alike = shared >= 0.25 * (np.maximum(highs, high) - np.minimum(lows, low))
    return bool(is_alike[-1] and is_alike.mean() > 0.8)
