"""Subjects that the table names: by a repeated id, by a part of each row's name, or by inputs that stay the same."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from nldacli.data.cases.copies import row_hashes
from nldacli.data.cases.giveaways import SortedInputs
from nldacli.data.cases.likeness import ComparedTarget, spread_over
from nldacli.data.cases.structure import SubjectKey
from nldacli.data.cases.tags import TIME_NAME, Tags, codes_of, holds_dates
from nldacli.data.columns.identifiers import IDENTIFIER_NAME, PERSON, PERSON_IDENTIFIER_NAME
from nldacli.data.dataset import Dataset

_ROWS_SAMPLED = 20_000
_COLUMNS_COMPARED = 40
_MOST_CANDIDATES = 12  # among the inputs
_FEWEST_PAIRS = 8
_FEWEST_SUBJECTS = 15  # a column with fewer values is a site or a batch, unless its name says otherwise
_FEWEST_LARGE_SUBJECTS = 6
_MOST_ROWS_EACH = 40  # on average; the same holds for a column with more
_ONE_TARGET = 0.85  # the likeness of rows whose subject all but fixes their target
_FEWEST_CHANGES = 6  # of the target along an input; a threshold gives one or two
_FIELD, _BREAK = r"[^\W_]+", r"[\W_]+"
# Where a subject may stand in a name such as P7_v2, 12b, left-P7 or TCGA-02-0001-01C. The first group is the subject.
_NAME_PARTS = (
    *(rf"((?:{_FIELD}{_BREAK}){{{before}}}{_FIELD}){_BREAK}.+" for before in range(4)),
    rf"(.*[^\W_]){_BREAK}{_FIELD}",
    rf"{_FIELD}{_BREAK}(.+)",
    *(rf"\W*(?:{_FIELD}{_BREAK}){{{before}}}({_FIELD}){_BREAK}.+" for before in range(1, 9)),
    r"(\D*\d+)\D.*",
    r"(\D*\d+\D+\d+)\D.*",
    r"(.*\D)\d+",
    r"(.+).",
)


class Subjects(NamedTuple):
    groups: np.ndarray
    noun: str
    key: SubjectKey | None = None
    is_an_id: bool = True  # or else the key's columns are fair inputs


class Likeness(NamedTuple):
    """Of rows that share a value: 1 where they are equal, 0 where they differ as much as rows that do not share it."""

    pairs: int
    target: float
    typical_input: float
    mean_input: float
    inputs: int = 1  # that were compared

    @property
    def shows_in_inputs(self) -> bool:
        if self.pairs < _FEWEST_PAIRS:
            return False
        # The standard error of one input's likeness is 2 / √pairs. Nine inputs count as much as any more.
        error = 2 / np.sqrt(self.pairs * min(self.inputs, 9))
        return self.mean_input > np.clip(3 * error, 0.15, 0.9)


def names_a_person(name: str) -> bool:
    return bool(PERSON_IDENTIFIER_NAME.fullmatch(name) or PERSON.fullmatch(name))


def name_parts(names: np.ndarray) -> list[str]:
    """The patterns that find a part in the first of these names."""
    first = names[:50]
    return [part for part in _NAME_PARTS if names.dtype == object and (SubjectKey("", part).read(first) != first).any()]


def likeliest_name(tags: Tags, id_name: str | None) -> str | None:
    """Of a table with one row for each subject, the column by which a later table may name them again."""
    named = [name for name in tags if IDENTIFIER_NAME.fullmatch(name)]
    texts = [name for name, values in tags.items() if values.dtype == object and not holds_dates(values)]
    distinct = [name for name in texts if len(set(tags[name][:100].tolist())) == len(tags[name][:100])]
    return next(filter(tags.__contains__, [*filter(names_a_person, tags), id_name, *named, *distinct]), None)


def find_subjects(data: Dataset, tags: Tags, sorted_inputs: SortedInputs, kept: Collection[str]) -> list[Subjects]:
    """Each way in which the table names its subjects. Inputs in `kept` are taken for what the user says they are."""
    named = list(named_as_people(data, tags, kept))
    if named:
        return named
    rows = np.random.default_rng(0).permutation(sorted_inputs.candidates)[:_ROWS_SAMPLED]
    comparison = _Comparison(data, rows)
    found = _best_tag(tags, comparison) or _best_input(data, sorted_inputs, comparison, kept)
    return [] if found is None else [found]


def named_as_people(data: Dataset, tags: Tags, kept: Collection[str]) -> Iterator[Subjects]:
    columns = {name: values for name, values in tags.items() if names_a_person(name)}
    for column, values in zip(data.columns, data.inputs.T, strict=True):
        if names_a_person(column.name) and column.name not in kept and not (values % 1 > 0).any():
            # A 'subject' may be history, and a 'student' yes or no.
            are_codes = all(any(map(str.isdigit, level)) for level in (column.categories or ())[:50])
            levels = len(np.unique(values))
            fewest = 3 if PERSON_IDENTIFIER_NAME.fullmatch(column.name) else 5 if are_codes else _FEWEST_SUBJECTS
            if levels >= fewest:
                columns[column.name] = values
    for name, values in columns.items():
        groups = codes_of(values)
        if 2 < groups.max() + 1 < len(groups):
            yield Subjects(groups, f"the rows of one '{name}'", SubjectKey(name))


class _Comparison:
    """Some rows in random order, with which to judge whether those that share a value are alike."""

    def __init__(self, data: Dataset, rows: np.ndarray) -> None:
        self.rows, self.compared = rows, ComparedTarget.of(data.target[rows])
        self.classes = len(data.classes or ())
        self.columns = spread_over(len(data.columns), _COLUMNS_COMPARED)
        self.inputs = data.inputs[np.ix_(rows, self.columns)]
        self.is_category = np.array([data.columns[index].categories is not None for index in self.columns])

    def likeness(self, codes: np.ndarray, own: Collection[int] = (), is_ordered: bool = False) -> Likeness:
        """`own` are the inputs that the codes come from.

        Rows with equal values of a measurement are alike, but so are rows with adjacent values, and those are the
        standard. Otherwise the standard is two rows with one target, since a class is alike in itself.
        """
        order = np.argsort(codes, kind="stable")
        is_tied = np.diff(codes[order]) == 0
        tied = np.array([order[:-1], order[1:]])[:, is_tied]
        tied = tied[:, spread_over(tied.shape[1], 2000)]
        if not is_ordered:
            order = np.argsort(self.compared.values, kind="stable")
            is_tied = np.diff(codes[order]) == 0
        untied = np.array([order[:-1], order[1:]])[:, ~is_tied]
        untied = untied[:, spread_over(untied.shape[1], 2000)]
        if not tied.size or not untied.size:
            return Likeness(0, 0, 0, 0)
        within, between = self._mean_differences(*tied), self._mean_differences(*untied)
        is_compared = (between > 0) & ~np.isin(self.columns, list(own))
        inputs = 1 - np.minimum(within[is_compared] / between[is_compared], 1.5) ** 2 if is_compared.any() else [0.0]
        # Against the rows that are tied, which may all be of one class, as the smallest values often are.
        target = self.compared.of_rows(tied.ravel()).likeness(*np.arange(tied.size).reshape(2, -1))
        target -= max(self.compared.likeness(*untied), 0) if is_ordered else 0
        return Likeness(tied.shape[1], target, float(np.median(inputs)), float(np.mean(inputs)), len(inputs))

    def follows_the_order(self, codes: np.ndarray, own: int) -> bool:
        """Whether the rows of adjacent numbers are alike, as those of grades are and those of subjects are not."""
        (rows, following), unrelated = _with_next_code(codes), spread_over(len(codes), 2000)
        adjacent, usual = (self._mean_differences(rows, others) for others in (following, unrelated))
        is_compared = (usual > 0) & (self.columns != own)
        return not is_compared.any() or bool(np.mean(adjacent[is_compared] / usual[is_compared]) < 0.85)

    def needs_equality(self, codes: np.ndarray) -> bool:
        """Whether rows share their target only where their codes are equal, and not where they are merely close."""
        rows, following = _with_next_code(codes)
        order = np.argsort(codes, kind="stable")
        tied = np.array([order[:-1], order[1:]])[:, np.diff(codes[order]) == 0]
        within, between = (self.compared.differences(*pairs) for pairs in (tied, (rows, following)))
        return within.mean() < between.mean() / 3 and len(np.unique(codes[rows[between > 0]])) >= _FEWEST_CHANGES

    def _mean_differences(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        differences = np.abs(self.inputs[first] - self.inputs[second])
        differences[:, self.is_category] = np.sign(differences[:, self.is_category])
        return np.nansum(differences, axis=0) / np.maximum(np.isfinite(differences).sum(axis=0), 1)

    def has_small_groups(self, codes: np.ndarray, most_rows: float = _MOST_ROWS_EACH) -> bool:
        sizes = np.bincount(codes)
        return len(sizes) >= _FEWEST_SUBJECTS and len(codes) / len(sizes) <= most_rows and sizes.max() < len(codes) / 4


def _with_next_code(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Some rows, and for each a row with a slightly higher code."""
    order, places = np.argsort(codes, kind="stable"), spread_over(len(codes), 2000)
    return order[places], order[(places + np.bincount(codes)[codes[order[places]]]) % len(order)]


def _best_tag(tags: Tags, comparison: _Comparison) -> Subjects | None:
    """A column that is no input loses nothing by being an id, so likeness in the inputs is proof enough."""
    passed = []
    for name, values in tags.items():
        if holds_dates(values) or TIME_NAME.fullmatch(name):
            continue
        sample = values[comparison.rows]
        is_name = values.dtype == object and len(set(sample.tolist())) > len(sample) / 2
        for part in (None, *(name_parts(sample) if is_name else ())):
            key = SubjectKey(name, part)
            codes = codes_of(key.read(sample))
            is_id = is_name or IDENTIFIER_NAME.fullmatch(name)
            if codes.max() + 1 < max(_FEWEST_LARGE_SUBJECTS, 3 * comparison.classes):
                continue
            likeness = comparison.likeness(codes)
            is_small = comparison.has_small_groups(codes, np.inf if is_id else _MOST_ROWS_EACH)
            if (
                likeness.shows_in_inputs
                and (is_small or likeness.target > 0.9)
                and (is_id or likeness.typical_input > 0.3)
            ):
                passed.append((likeness, key))
    if not passed:
        return None
    # Of a patient and a patient's visit, which are about as alike within themselves, the patient is the case.
    best = max(likeness.mean_input for likeness, _ in passed)
    key = max((each for each in passed if each[0].mean_input > 0.6 * best), key=lambda each: each[0].pairs)[1]
    values = tags[key.column]
    subjects = key.read(values)
    noun = f"the rows of one '{key.column}'"
    if key.part is not None:
        row = int(np.argmax(subjects != values))
        noun = f"the rows that share a part of '{key.column}', as '{subjects[row]}' in '{values[row]}'"
    return Subjects(codes_of(subjects), noun, key)


def _best_input(
    data: Dataset, by_value: SortedInputs, comparison: _Comparison, kept: Collection[str]
) -> Subjects | None:
    """An airport says something about a flight, and is met again. A patient's id says nearly all, and is not."""
    is_category = np.array([column.categories is not None for column in data.columns])
    is_named = np.array([bool(IDENTIFIER_NAME.fullmatch(column.name)) for column in data.columns])
    is_possible = (by_value.levels >= _FEWEST_LARGE_SUBJECTS) & (by_value.tied_pairs >= _FEWEST_PAIRS)
    is_possible &= np.array([column.name not in kept for column in data.columns])
    errors = 1 / np.sqrt(np.maximum(by_value.tied_pairs, 1) * by_value.usual_difference)
    is_possible &= is_category | is_named | (by_value.tied_likeness > 2 * errors)
    ranked = np.argsort(-by_value.tied_likeness - is_named, kind="stable")
    steady = _steady_inputs(data, by_value, ranked[(is_possible & ~is_category)[ranked]], errors, comparison)
    for index in ranked[is_possible[ranked]][:_MOST_CANDIDATES].tolist():
        column, values = data.columns[index], data.inputs[comparison.rows, index]
        codes = codes_of(values)
        is_shared = steady is not None and by_value.tied_likeness[index] < _ONE_TARGET  # as an age is, by several
        is_numbering = is_named[index] or (_is_numbering(data.inputs[:, index]) and not is_shared)
        if not (is_category[index] or (is_numbering and not (values % 1 > 0).any())):
            continue
        is_label = is_category[index] or by_value.levels[index] < _FEWEST_SUBJECTS
        if is_label and not is_category[index] and comparison.follows_the_order(codes, index):
            continue
        found = comparison.likeness(codes, [index], is_ordered=not is_label)
        is_code = is_named[index] or all(any(map(str.isdigit, level)) for level in (column.categories or ("",))[:50])
        shares_target = by_value.tied_likeness[index] > max(0.25, 2 * errors[index])
        is_alike = found.shows_in_inputs and found.typical_input > (0.25 if is_code and shares_target else 0.5)
        fixes_target = found.target > 0.9 and errors[index] < 0.3 and (is_label or is_named[index])
        is_subject = fixes_target or (is_alike and (is_code or shares_target))
        if not comparison.has_small_groups(codes):  # a few donors, say, with many cells each
            is_subject = fixes_target and found.shows_in_inputs and codes.max() >= 3 * comparison.classes
        if is_subject:
            noun = f"the rows of one '{column.name}'"
            return Subjects(codes_of(data.inputs[:, index]), noun, SubjectKey(column.name))
    return steady


def _is_numbering(values: np.ndarray) -> bool:
    """Whether the low, middle and high numbers are used about equally, as those of a measurement are not."""
    sizes = np.histogram(values[~np.isnan(values)], 5)[0]
    return bool(sizes.max() < 3 * sizes.min())


def _steady_inputs(
    data: Dataset, by_value: SortedInputs, numbers: np.ndarray, errors: np.ndarray, comparison: _Comparison
) -> Subjects | None:
    """Height and age at entry, repeated on every visit, name a patient as well as an id does.

    `numbers` are the inputs that may do so, the likeliest first.
    """
    excess = by_value.tied_likeness - np.maximum(by_value.untied_likeness, 0)
    is_steady = excess > 2.5 * errors * np.sqrt(1 + by_value.tied_pairs / by_value.levels / 8)
    numbers = numbers[by_value.levels[numbers] >= _FEWEST_SUBJECTS]
    sure, others = (numbers[is_steady[numbers] == wanted][:_MOST_CANDIDATES].tolist() for wanted in (True, False))
    if not sure:
        return None
    # A few subjects share the values of the sure inputs by chance, and one more input may tell them apart.
    for columns in (sure, *([*sure, other] for other in others[:3])):
        groups = np.unique(row_hashes(data.inputs[:, columns]), return_inverse=True)[1]
        values = np.nan_to_num(data.inputs[np.ix_(comparison.rows, columns)], nan=np.inf)
        codes = np.unique(values, axis=0, return_inverse=True)[1].ravel()
        is_widespread = np.mean(np.bincount(groups)[groups] > 1) > 0.6
        if not (is_widespread and comparison.has_small_groups(codes)):
            continue
        if comparison.likeness(codes).target > _ONE_TARGET and comparison.needs_equality(codes):
            names = [data.columns[index].name for index in sorted(columns)]
            listed = " and ".join(f"'{name}'" for name in names[:3]) + " and more" * (len(names) > 3)
            key = SubjectKey(names[0], others=tuple(names[1:]))
            return Subjects(groups, f"the rows with the same {listed}", key, is_an_id=False)
    return None
