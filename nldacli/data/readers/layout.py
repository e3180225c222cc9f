"""Finding the table among the rows of a text file or a sheet: titles, the header, the width."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain, repeat, zip_longest

from nldacli.data.notation import SUMMARY_CAPTION, bare_number, clean, is_blank, is_number, is_word, parse_number
from nldacli.data.readers.table import MAX_CELLS, MAX_COLUMNS, MAX_ROWS, Block, Table
from nldacli.data.source import DataSource
from nldacli.errors import InputError, counted, quoted

Record = tuple[int, list[str]]  # the line number and the cells

_ROWS_EXAMINED = 200
_CELLS_EXAMINED = 100_000
_MOST_EXTRA_HEADERS = 3
_COMMENT_MARKS = ("#", "!series_matrix_table_end")
_SURVEY_MONKEY_WORDS = ("Response", "Open-Ended Response")
# Orange's second and third header rows give each column's type and role.
_CATEGORY_TYPES, _OTHER_TYPES = {"discrete", "d"}, {"continuous", "c", "string", "s", "text", "time", "t"}
_TARGET_ROLES, _IGNORED_ROLES = {"class", "c"}, {"meta", "m", "ignore", "i"}


def find_layout(label: str, rows: Sequence[Record], source: DataSource, expected: Collection[str]) -> Table:
    """Split non-blank rows into a title, a header and data. `expected` are names that a header would hold."""
    if not rows:
        raise InputError(f"{label} is empty. Give a table with one row for each case.")
    widest = max(len(cells) for _, cells in rows)
    check_width(label, widest)
    examined = min(_ROWS_EXAMINED, 20 + _CELLS_EXAMINED // widest)
    top = [[clean(cell) for cell in cells] for _, cells in rows[:examined]]
    length = most_common([len(cells) for cells in top])
    # In a sideways table the rows are inputs: one of words is no heading, and MAX is a gene.
    is_sideways = bool(source.transpose)
    survey_rows = 0 if is_sideways or source.header is False else _count_survey_headers(top)
    start = 0 if survey_rows else _first_table_row(top, length, is_sideways)
    first = _with_options(top[0], top[1]) if survey_rows else top[start]
    header = True if (is_sideways or survey_rows) and source.header is None else source.header
    if header is None:
        header = _is_header(first, [cells for _, cells in rows[start + 1 :]], expected, examined)
    if header is None:
        raise InputError(
            f"{label}, line {rows[start][0]}: {quoted(first)} could be column names or a row of data. "
            "Set data.header to true or false."
        )
    width = max(_extent(cells) for _, cells in rows[start:] if len(cells) <= max(length, len(first)))
    data = rows[start + header :]
    if header and len(first) == width - 1 and (is_sideways or _are_row_names([cells[0] for _, cells in data])):
        first = ["", *first]  # R gives them no heading
    if header and len(first) < width:
        raise InputError(
            f"{label}, line {rows[start][0]}: the header has {counted(len(first), 'name')} for {width} columns. "
            "Name every column, or set data.delimiter or data.skip_rows."
        )
    names = tuple(" ".join(name.split()) for name in first[:width]) if header else positions(width)
    notices = [f"Skipped {counted(start, 'line')} above the table in {label}."] if start else []
    names = (names[0].removeprefix("# "), *names[1:])
    extra = top[1:survey_rows]
    if header and not is_sideways and not survey_rows:
        extra = _extra_headers([[clean(cell) for cell in cells] for _, cells in data[:examined]])
    end = len(data) - (0 if is_sideways else _count_summaries(data))
    lines = [line for line, _ in data]
    data = [row for row in data[len(extra) : end] if not header or row[1] != rows[start][1]]
    if left_out := sorted(set(lines).difference(line for line, _ in data)):
        notices.append(
            f"Left out {counted(len(left_out), 'row')} of {label} with more headings or with totals, not cases: "
            f"line{'s' if len(left_out) > 1 else ''} {', '.join(map(str, left_out[:10]))}."
        )
    types, roles = (dict(zip(names, cells, strict=False)) for cells in [*extra, [], []][:2])
    if not set(types.values()) & (_CATEGORY_TYPES | _OTHER_TYPES):
        types = roles = {}
    return Table(
        label,
        "with a header" if header else "no header",
        names,
        to_block(label, data, width),
        has_header=header,
        header_line=rows[start][0] if header else 0,
        categorical=frozenset(name for name, kind in types.items() if kind in _CATEGORY_TYPES),
        ignored=frozenset(name for name, role in roles.items() if role in _IGNORED_ROLES),
        target=tuple(name for name, role in roles.items() if role in _TARGET_ROLES),
        notices=tuple(notices),
    )


def positions(width: int) -> tuple[str, ...]:
    return tuple(str(position) for position in range(1, width + 1))


def most_common(lengths: Sequence[int]) -> int:
    counts = Counter(lengths)
    return max(counts, key=lambda length: (counts[length], length))


def check_width(label: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{label} has {width} columns; the limit is {MAX_COLUMNS}. Give one row for each case.")


def check_size(label: str, rows: int, width: int, used: int | None = None) -> None:
    """`used` of the `width` columns are kept in memory."""
    check_width(label, width)
    if rows > MAX_ROWS or rows * (used or width) > MAX_CELLS:
        raise InputError(
            f"{label} is beyond the limit of {MAX_ROWS} rows or {MAX_CELLS} cells. "
            "Use a sample of its rows, or fewer columns with data.features."
        )


def to_block(label: str, rows: Sequence[Record], width: int) -> Block:
    """Turn rows into columns. Comments are passed over, and any other row of the wrong width is refused."""
    kept = []
    for line, cells in rows:
        if len(cells) == width or (len(cells) > width and _extent(cells) <= width):
            kept.append((line, cells))
        elif not cells[0].lstrip().startswith(_COMMENT_MARKS):
            raise InputError(
                f"{label}, line {line} has {counted(len(cells), 'cell')} where the table has {width}: "
                f"{quoted(cells)}. Correct or delete the line, or set data.delimiter or data.skip_rows."
            )
    columns = list(zip(*(cells for _, cells in kept), strict=False))[:width]
    return Block([line for line, _ in kept], columns or [()] * width)


def _extent(cells: Sequence[str]) -> int:
    """The number of cells up to the last one that is filled."""
    extent = len(cells)
    while extent and not cells[extent - 1].strip():
        extent -= 1
    return extent


def _count_survey_headers(top: Sequence[list[str]]) -> int:
    """The rows of headings in an export of Qualtrics or SurveyMonkey, which their words tell. Otherwise 0."""
    if len(top) > 2 and top[2][0].startswith('{"ImportId"'):
        return 3
    if len(top) < 2 or any(map(is_number, top[1])):
        return 0
    has_options = any(option and not question for question, option in zip(top[0][1:], top[1][1:], strict=False))
    # "Response" could also be a class, or the name of a column under a title.
    marked = [question for question, option in zip(*top[:2], strict=False) if option in _SURVEY_MONKEY_WORDS]
    return 2 if marked and all(marked) and (has_options or _SURVEY_MONKEY_WORDS[1] in top[1]) else 0


def _with_options(questions: list[str], options: list[str]) -> list[str]:
    """A question that spans several columns is named only above the first, and each has its option below."""
    names, question = [], ""
    for name, following, option in zip(questions, [*questions[1:], None], chain(options, repeat("")), strict=False):
        question = name or question
        names.append(f"{question} - {option}" if question and option and "" in (name, following) else name)
    return names


def _first_table_row(top: Sequence[list[str]], length: int, is_sideways: bool) -> int:
    extent = most_common([_extent(cells) for cells in top])
    comments = sum(cells[0].startswith("#") for cells in top)
    # Comments as wide as the table describe its columns, as in cBioPortal's files. A single one is the header itself.
    is_described = 2 < comments < len(top) - 1 and all(cells[0].startswith("#") for cells in top[:comments])
    if is_described and len(top[comments - 1]) == len(top[0]) == length and all(map(is_word, top[comments])):
        return comments
    for index, cells in enumerate(top):
        filled = [cell for cell in cells if cell]
        if len(cells) != length and cells[0].startswith("#"):
            continue
        spans_table = (_extent(cells) >= extent and len(filled) > extent / 2) or len(filled) >= max(extent - 1, 3)
        lacks_one_name = length > 2 and len(cells) == len(filled) == length - 1 and not any(map(is_number, cells))
        if lacks_one_name and index + 1 < len(top):
            below = top[index + 1]
            spans_table = any(map(is_number, below)) or (is_sideways and len(set(below)) < len(below))
        if spans_table or sum(map(is_number, filled)) > len(filled) / 2:
            return index
    return 0


def _is_header(first: list[str], body: Sequence[list[str]], expected: Collection[str], examined: int) -> bool | None:
    """Compare the first row with the columns below it. None where the evidence is divided."""
    named = set(expected) - set(positions(len(first)))
    if any(cell in named for cell in first if not is_number(cell)):
        return True
    if named and _are_named_by_numbers(first, expected):
        return True
    if not body:
        return not expected and all(map(is_word, first))
    if len(first) < len(body[0]) and all(map(is_word, first)):
        return True
    words = unseen = seen = 0
    numbers = []
    for cell, column in zip(first, zip_longest(*body, fillvalue=""), strict=False):
        below = [text for text in map(clean, column[:examined]) if not is_blank(text)]
        if is_blank(cell) or not below:
            continue
        if sum(map(is_number, below)) > len(below) / 2:
            if is_number(cell):
                numbers.append(cell)
            else:
                words += 1
        elif cell in (labels := set(map(clean, set(column)))):
            seen += 1
        elif len(labels) <= len(column) / 2:
            unseen += 1
    if len(numbers) > 2 and numbers == [str(number) for number in range(len(numbers))] and not seen:
        return True  # pandas' names for the columns of an array
    if not numbers:
        return words + unseen >= seen
    if words >= len(numbers) or (words and unseen) or named.intersection(first):
        return not seen or None
    return False if seen or not (words or unseen) else None


def _are_named_by_numbers(cells: Sequence[str], expected: Collection[str]) -> bool:
    """Whether a row has the numbers, such as wavelengths, that name the expected columns, however they are spelt."""

    def numbers(texts: Collection[str]) -> set[float | None]:
        return {parse_number(text.replace(",", "."), ".") for text in texts} - {None}

    wanted = numbers(expected)
    return len(wanted) > 1 and len(wanted & numbers(cells)) >= max(2, 0.8 * sum(map(is_number, cells)))


def _are_row_names(cells: Sequence[str]) -> bool:
    return len(set(cells)) == len(cells) and all(text.isdigit() or is_word(text) for text in map(clean, cells))


def _extra_headers(rows: Sequence[list[str]]) -> list[list[str]]:
    """Rows under the header that give units, types or questions: each of their cells is foreign to its column."""
    below = rows[_MOST_EXTRA_HEADERS:]
    extra: list[list[str]] = []
    for cells in rows[:_MOST_EXTRA_HEADERS] if len(below) >= 5 else ():
        if any(map(is_number, cells)):
            break
        foreign = 0
        for cell, column in zip(cells, zip_longest(*below, fillvalue=""), strict=False):
            if is_blank(cell):
                continue
            if cell in column or is_number(bare_number(cell)):
                return extra
            if sum(map(is_number, column)) > len(column) / 2 or len(set(column)) <= min(20, len(column) / 2):
                foreign += 1
        # One such cell could be a rare category, in a row of gaps.
        if foreign < (1 if extra and set(cells) <= {"", *_TARGET_ROLES, *_IGNORED_ROLES} else 2):
            break
        extra.append(cells)
    return extra


def _count_summaries(rows: Sequence[Record]) -> int:
    """Last rows that begin with a caption such as Total, which would be an error in a column of numbers."""
    count = 0
    for _, (caption, *others) in reversed(rows[2:][-10:]):
        if not SUMMARY_CAPTION.fullmatch(clean(caption)) or any(is_word(clean(cell)) for cell in others):
            break
        if sum(cells[0] == caption for _, cells in rows) > 1:
            break
        count += 1
    return count
