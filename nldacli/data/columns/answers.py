"""Survey answers that become flags: a tick or an empty cell, and several answers in one cell."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from nldacli.data.dataset import Column
from nldacli.data.notation import clean, is_blank, is_number, label_meaning, sort_labels, truth_of

MOST_ANSWERS = 200
SEPARATORS = (";", "|", "\n", ",")
_COMMON_IN_LABELS = ("/", "+", " ")  # these set answers apart only on stronger evidence
_FEW_ANSWERS = 30  # of more, those that only one row gives are taken for written-in text
_CELLS_EXAMINED = 5000


def tick_flag(name: str, counts: Mapping[str, int]) -> Column | None:
    """The flag for a column that has empty cells and these labels, if they are all one."""
    marks = [label for label, count in counts.items() if count]
    # Beside empty cells, a written `None` or `NA` may mean something else, which a flag would lose.
    if not marks or len(marks) > 4 or len(set(map(label_meaning, marks))) > 1 or any(map(is_blank, marks)):
        return None
    mark = min(marks)
    return Column(f"{name}={mark}" if truth_of(mark) is False else name, flag_of=name, answer=mark, answers=(mark,))


def split_answers(cell: str, separator: str) -> list[str]:
    """A separator within brackets is part of an answer. Brackets around the whole cell are those of a list."""
    if cell[:1] + cell[-1:] in ("[]", "{}"):
        cell = cell[1:-1]
    parts = re.split(rf"{re.escape(separator)}(?![^(]*\))", cell)
    return [answer for answer in map(clean, parts) if not is_blank(answer)]


def find_separator(cells: Sequence[str], candidates: Sequence[str] = (*SEPARATORS, *_COMMON_IN_LABELS)) -> str | None:
    """What sets the answers apart, if these distinct cells are lists of a few answers."""
    cells = cells[:_CELLS_EXAMINED]
    text = "".join(cells)
    for separator in candidates:
        if separator in text:
            lists = [answers for cell in cells if (answers := split_answers(cell, separator))]
            if lists and _combine_freely(lists, separator in _COMMON_IN_LABELS):
                return separator
    return None


def _combine_freely(lists: Sequence[list[str]], needs_more: bool) -> bool:
    """An answer stands alone or in different places. The parts of "Yes, often" and "Portland, OR" keep theirs."""
    mentions = Counter(answer for answers in lists for answer in answers)
    alone = {answers[0] for answers in lists if len(answers) == 1}
    places = defaultdict(set)
    for answers in lists:
        for place, answer in enumerate(answers if len(answers) > 1 else ()):
            places[answer].add(place)
    free = {answer for answer in places if answer in alone or len(places[answer]) > 1}
    if len(free) < 2 or sum(mentions[answer] for answer in free | alone) < 0.7 * mentions.total():
        return False
    if sum(len(set(answers)) < len(answers) for answers in lists) > len(lists) / 20:
        return False
    if len(set(map(len, lists))) == 1 and len(set(map(frozenset, lists))) < len(lists):
        return False  # pairs whose order matters, such as routes
    if needs_more:
        is_mostly_alone = len(alone) >= 0.7 * len(mentions)
        return is_mostly_alone and max(map(len, lists)) > 2 and len(lists) >= len(mentions) + 3
    return len(mentions) < len(lists) or len(free) >= max(3, len(mentions) / 2)


def answer_flags(name: str, counts: Mapping[str, int], separator: str) -> list[Column]:
    """A flag for each answer in these cells. Spellings that differ only in case are one answer."""
    rows: Counter[object] = Counter()
    spelling: dict[object, str] = {}
    for cell in sorted(cell for cell in counts if counts[cell]):
        for answer in split_answers(cell, separator):
            meaning = label_meaning(answer)
            spelling.setdefault(meaning, answer)
            rows[meaning] += counts[cell]
    common = [meaning for meaning, count in rows.most_common(MOST_ANSWERS) if count > 1 or len(rows) <= _FEW_ANSWERS]
    answers = sort_labels(spelling[meaning] for meaning in common)
    return [
        Column(f"{name}={each}", flag_of=name, answer=each, answers=answers, separator=separator) for each in answers
    ]


def read_answers(cells: Sequence[str], column: Column) -> tuple[np.ndarray, list[list[str]]]:
    """For each distinct cell, a flag for each of the column's answers, and its answers that the column lacks.

    A last row of flags is for an empty cell.
    """
    flags = np.zeros((len(cells) + 1, len(column.answers)), np.float32)
    place_of = {label_meaning(answer): place for place, answer in enumerate(column.answers)}
    unknown: list[list[str]] = []
    for index, cell in enumerate(cells):
        if column.separator:
            answers = _known_split(cell, column.separator, place_of)
            places = [place_of.get(label_meaning(answer)) for answer in answers]
            flags[index, [place for place in places if place is not None]] = 1
            unknown.append([answer for answer, place in zip(answers, places, strict=True) if place is None])
        else:
            flags[index] = _tick(cell, column.answers[0])
            unknown.append([cell] if np.isnan(flags[index, 0]) else [])
    return flags, unknown


def _known_split(cell: str, separator: str, known: Mapping[object, int]) -> list[str]:
    """A new table may have another separator than the training table."""
    usual = split_answers(cell, separator)
    if not any(label_meaning(answer) in known for answer in usual):
        for other in SEPARATORS:
            answers = split_answers(cell, other)
            if any(label_meaning(answer) in known for answer in answers):
                return answers
    return usual


def _tick(cell: str, mark: str) -> float:
    """A new table may say yes and no, or 1 and 0, where training had a mark and an empty cell."""
    if is_blank(cell) or label_meaning(cell) == label_meaning(mark):
        return float(not is_blank(cell))
    truth, truth_of_mark = truth_of(cell), truth_of(mark)
    if truth is None or (truth and truth_of_mark is None and is_number(mark)):
        return np.nan
    return float(truth == (truth_of_mark is not False))
