"""Survey answers that become flags: a tick or an empty cell, and several answers in one cell."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from nldacli.data.dataset import Column
from nldacli.data.notation import clean, is_blank, is_number, label_meaning, sort_labels, truth_of

MOST_ANSWERS = 200
SEPARATORS = (";#", ";", "|", "┋", "\n", ",", "，", "、")  # ;# is SharePoint's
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


def _pieces(cell: str, separator: str) -> list[str]:
    """A separator within brackets is part of an answer. Brackets around the whole cell are those of a list."""
    if cell[:1] + cell[-1:] in ("[]", "{}"):
        cell = cell[1:-1]
    if "(" in cell:
        mark = re.escape(separator)
        pieces = re.findall(rf"(?s){mark}((?:\([^()]*\)|(?!{mark}).)*+)", separator + cell)
    else:
        pieces = cell.split(separator)
    return [piece for piece in pieces if not is_blank(clean(piece))]


@lru_cache(4096)
def _meaning(answer: str) -> object:
    """A cut within a quoted answer leaves a quote on each piece."""
    return label_meaning(answer.strip().strip("'\"").strip())


def _answer_lists(cells: Iterable[str], separator: str) -> list[list[str]]:
    """The answers in each cell of a training table."""
    lists = [_pieces(cell, separator) for cell in cells]
    bound = _bound_pairs(lists) if separator == "," else set()
    for pieces in lists if bound else ():
        meanings = list(map(_meaning, pieces))
        for place in reversed(range(1, len(pieces))):
            if (meanings[place - 1], meanings[place]) in bound:
                pieces[place - 1] += separator + pieces.pop(place)
    return [list(map(clean, pieces)) for pieces in lists]


def _bound_pairs(lists: Iterable[list[str]]) -> set[tuple[object, object]]:
    """Neighbours that are one answer, since forms do not mark a comma within one.

    Either all that follows the first occurs nowhere else, as in "Yes, at home" and "Yes, at work", or the reverse.
    """
    after, before = defaultdict(set), defaultdict(set)
    for pieces in lists:
        for first, second in pairwise([None, *map(_meaning, pieces), None]):
            after[first].add(second)
            before[second].add(first)
    # Only words are bound, or the 1 and 2 of a rare "1,2" would be.
    words = {each for each in after if isinstance(each, str)}
    heads = {word for word in words if all(each is not None and before[each] == {word} for each in after[word])}
    tails = {word for word in words if all(each is not None and after[each] == {word} for each in before[word])}
    return {(head, each) for head in heads for each in after[head]} | {
        (each, tail) for tail in tails for each in before[tail]
    }


def find_separator(cells: Sequence[str], candidates: Sequence[str] = (*SEPARATORS, *_COMMON_IN_LABELS)) -> str | None:
    """What sets the answers apart, if these distinct cells are lists of a few answers."""
    cells = cells[:_CELLS_EXAMINED]
    text = "".join(cells)
    for separator in candidates:
        if separator in text:
            lists = {tuple(map(_meaning, answers)) for answers in _answer_lists(cells, separator) if answers}
            if lists and _combine_freely(lists, separator in _COMMON_IN_LABELS):
                return separator
    return None


def _combine_freely(lists: Collection[tuple[object, ...]], needs_more: bool) -> bool:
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
    return len(mentions) < 0.9 * len(lists) or len(free) >= max(3, len(mentions) / 2)


def answer_flags(name: str, counts: Mapping[str, int], separator: str) -> list[Column]:
    """A flag for each answer in these cells. Spellings that differ only in case are one answer."""
    rows: Counter[object] = Counter()
    spelling: dict[object, str] = {}
    cells = sorted(cell for cell in counts if counts[cell])
    for cell, listed in zip(cells, _answer_lists(cells, separator), strict=True):
        for answer in listed:
            meaning = _meaning(answer)
            spelling[meaning] = min(spelling.get(meaning, answer), answer, key=len)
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
    place_of = {_meaning(answer): place for place, answer in enumerate(column.answers)}
    longest = 1 + max((answer.count(",") for answer in column.answers), default=0)
    unknown: list[list[str]] = []
    for index, cell in enumerate(cells):
        if column.separator:
            answers = _known_split(cell, column.separator, place_of, longest)
            places = [place_of.get(_meaning(answer)) for answer in answers]
            flags[index, [place for place in places if place is not None]] = 1
            unknown.append([answer for answer, place in zip(answers, places, strict=True) if place is None])
        else:
            flags[index] = _tick(cell, column.answers[0])
            unknown.append([cell] if np.isnan(flags[index, 0]) else [])
    return flags, unknown


def _known_split(cell: str, separator: str, known: Collection[object], longest: int) -> list[str]:
    """A new table may have another separator than the training table. `longest` is the most pieces of an answer."""

    def split_at(mark: str) -> list[str]:
        pieces, answers = _pieces(cell, mark), []
        while pieces:
            sizes = (size for size in range(longest, 1, -1) if _meaning(mark.join(pieces[:size])) in known)
            size = next(sizes, 1)
            answers.append(clean(mark.join(pieces[:size])))
            del pieces[:size]
        return answers

    def count_known(answers: list[str]) -> int:
        return sum(_meaning(answer) in known for answer in answers)

    usual = split_at(separator)
    if count_known(usual) == len(usual):
        return usual
    others = [split_at(mark) for mark in SEPARATORS if mark in cell]
    if count_known(usual):  # then the rest is likelier to be written-in text
        others = [answers for answers in others if count_known(answers) == len(answers)]
    return max([usual, *others], key=count_known)


def _tick(cell: str, mark: str) -> float:
    """A new table may say yes and no, or 1 and 0, where training had a mark and an empty cell."""
    if is_blank(cell) or label_meaning(cell) == label_meaning(mark):
        return float(not is_blank(cell))
    truth, truth_of_mark = truth_of(cell), truth_of(mark)
    if truth is None or (truth and truth_of_mark is None and is_number(mark)):
        return np.nan
    return float(truth == (truth_of_mark is not False))
