"""Finding out, once for a table, what an independent case is, and leaving out what would pass for a new one."""

from dataclasses import replace

import numpy as np

from nldacli.data.cases.copies import find_copies, joined_groups, row_hashes
from nldacli.data.cases.follow_up import other_endpoints, refuse_periods, refuse_unread_follow_up
from nldacli.data.cases.giveaways import SortedInputs, running_numbers, target_copies
from nldacli.data.cases.likeness import Axes, ComparedTarget
from nldacli.data.cases.near_copies import find_near_copies
from nldacli.data.cases.overlap import TRAINING_ROWS, SeenRows, without_seen_rows
from nldacli.data.cases.series import Series, blocks_and_gap, find_series, memory_in_order, stretches
from nldacli.data.cases.structure import Cases, SubjectKey
from nldacli.data.cases.subjects import Subjects, find_subjects, likeliest_name, named_as_people, names_a_person
from nldacli.data.cases.synthetic import find_synthetic_rows
from nldacli.data.cases.tags import CASE_COLUMNS, Tags, as_typed, codes_of, subject_names
from nldacli.data.dataset import Column, Dataset
from nldacli.data.source import DataSource
from nldacli.errors import InputError, counted, quoted

_OR_INDEPENDENT = "If the rows are independent, set data.independent=true."


def find_cases(data: Dataset, tags: Tags, source: DataSource) -> Dataset:
    """A table that is to be split: with its cases, and without the rows and inputs that would flatter a model."""
    search = CaseSearch(refuse_unread_follow_up(data, source) if source.event is None else data, tags, source)
    search.find_cases()
    if source.event is not None:
        search.check_follow_up()
    search.leave_out_running_numbers()
    if copies := search.target_copies():
        raise InputError(
            f"{data.name}: {quoted(copies)} restates the target {quoted(data.target_names)}, so a model would only "
            f"read the answer off. Leave it out with data.drop={copies[0]}. If it is really known before the outcome, "
            f"set data.keep={copies[0]}."
        )
    data, cases = search.data, search.data.cases
    if telling := [name for name in (cases.key and cases.key.column, cases.clock) if name in search.left_out]:
        data = replace(data, read_options={**data.read_options, CASE_COLUMNS: telling})
    if data.test_start is not None and not source.independent:
        seen = SeenRows.of(data.of_rows(np.arange(data.test_start)))
        data = without_seen_rows(data, search.tags, {TRAINING_ROWS: seen}, data.test_start)
    return data


def named_cases(inputs: np.ndarray, columns: tuple[Column, ...], tags: Tags, source: DataSource) -> Cases:
    """Of rows without a target. There are no groups unless the table says whose each row is."""
    rows = np.arange(len(inputs))
    if source.independent:
        return Cases(rows)
    if source.group is not None:
        return Cases(codes_of(tags[source.group]))
    # With noise for a target, only their names and the likeness of their inputs can show subjects.
    data = Dataset("", inputs, columns, np.random.default_rng(0).random((len(rows), 1)), ("",), None)
    kept = [column.name for column in columns]
    if found := find_subjects(data, tags, SortedInputs.of(data, rows), kept):
        return Cases(min((subjects.groups for subjects in found), key=np.max))
    people = [codes_of(values) for name, values in tags.items() if names_a_person(name)]
    return Cases(rows if any(codes.max() == rows[-1] for codes in people) else None)


def case_line(data: Dataset) -> str:
    count = data.cases.count(np.arange(len(data.inputs)))
    return f"A case is {data.cases.noun}: {counted(count, 'independent case')}."


class CaseSearch:
    """A table, as each step of the search has left it."""

    def __init__(self, data: Dataset, tags: Tags, source: DataSource) -> None:
        self.data, self.tags, self._source = data, dict(tags), source
        self.left_out: list[str] = []
        self._insisted = {*source.features, *source.categorical, *source.numeric, *source.keep}
        self._distinct = np.arange(len(data.inputs))  # the rows that are no copies of earlier ones
        self._sorted: tuple[tuple[str, ...], SortedInputs] | None = None
        self._has_subjects = data.cases.groups is not None
        if source.group is not None:
            self._set(noun=f"the rows of one '{source.group}'")
            self._name_rows(SubjectKey(source.group, certainty="declared"))

    def find_cases(self) -> None:
        if self._source.independent:
            self._leave_out_identifiers()
            return
        self._leave_out_synthetic_rows()
        self.leave_out_running_numbers()  # which would make the copies differ
        self._join_copies()
        if self._has_subjects:
            self._leave_out_identifiers()
        else:
            self._join_named_subjects()
        self.leave_out_running_numbers()
        series = find_series(self.data, self.tags, self._source.time, self._has_subjects, self._distinct)
        if series is None and not self._has_subjects:
            series = self._join_hidden_subjects()
        if series is not None:
            self._follow(series)
        if self.data.cases.key is None and (name := likeliest_name(self.tags, self._source.id)):
            self._name_rows(SubjectKey(name, certainty="possible"))

    def leave_out_running_numbers(self) -> None:
        groups, rows = self.data.cases.groups, self._distinct
        names = running_numbers(self.data, rows)
        if groups is not None and self.data.cases.key is not None:  # the subjects may have a second number
            first, group_of_row = np.unique(groups, return_index=True, return_inverse=True)[1:]
            names += [
                name
                for name in running_numbers(self.data, np.sort(first))
                if name not in names and np.array_equal(self._input(name), self._input(name)[first][group_of_row])
            ]
        self._leave_out(names, "a running number")

    def check_follow_up(self) -> None:
        """For a time to an event."""
        refuse_periods(self.data, self.data.file_columns, self._source)
        self._leave_out(other_endpoints(self.data), "the time and status of another event")

    def target_copies(self) -> list[str]:
        exempt = {*self._source.features, *self._source.keep}
        copies = target_copies(self.data, self._sorted_inputs())
        strata = self.data.outcome.split_strata(self.data.target)
        if not self.data.classes and strata.any():  # such as whether the event happened, which a cause of death tells
            as_classes = replace(self.data, target=strata)
            copies += target_copies(as_classes, SortedInputs.of(as_classes, self._distinct))
        return [name for name in dict.fromkeys(copies) if name not in exempt]

    def _leave_out_identifiers(self) -> None:
        """Where the user has said what a case is, a column that names people is still no input."""
        people = named_as_people(self.data, {}, self._source.keep)
        self._leave_out([each.key.column for each in people if each.key], "an identifier")

    def _leave_out_synthetic_rows(self) -> None:
        is_made_up = find_synthetic_rows(self.data)
        if not is_made_up.any():
            return
        rows = np.flatnonzero(~is_made_up)
        self._note(
            f"Left out {counted(int(is_made_up.sum()), 'row')} that oversampling, such as SMOTE, has made up: each "
            "lies on the line between two others of its class. A rare class needs no oversampling here "
            "(data.independent=true keeps them)."
        )
        self.data, self._distinct = self.data.of_rows(rows), np.arange(len(rows))
        self.tags = {name: values[rows] for name, values in self.tags.items()}

    def _join_copies(self) -> None:
        originals = find_copies(self.data.inputs, self.data.target, row_hashes(self.data.inputs))
        if originals is None:
            return
        self._distinct = np.flatnonzero(originals == np.arange(len(originals)))
        training = originals[: self.data.test_start]
        if copies := np.count_nonzero(training != np.arange(len(training))):
            self._note(
                f"Copies of other rows: {copies} of {counted(len(training), 'row')}. A row and its copies stay on one "
                "side of every split."
            )
        self._set(groups=joined_groups(self.data.cases.groups, originals))
        if not self._has_subjects:
            self._set(noun="a row with its copies")

    def _join_named_subjects(self) -> None:
        found = find_subjects(self.data, self.tags, self._sorted_inputs(), self._source.keep)
        for subjects in sorted(found, key=lambda each: -each.groups.max()):  # the coarsest names the case
            self._join(subjects)
            if subjects.key is not None:
                self._name_rows(subjects.key)
                self._leave_out([subjects.key.column] if subjects.is_an_id else [], "an identifier")
        groups = self.data.cases.groups
        if len(found) > 1 and groups is not None and np.bincount(groups).max() > len(groups) / 2:
            names = [each.key.column for each in found if each.key]
            raise InputError(
                f"{self.data.name}: {quoted(names)} each name someone with several rows, and together they link most "
                f"of the table. Set data.group to the one that will be new when the model is used. {_OR_INDEPENDENT}"
            )
        if found:
            self._has_subjects = True
            self._note(
                f"Rows that belong together stay on one side of every split: {self.data.cases.noun}. data.group "
                f"names another column. {_OR_INDEPENDENT}"
            )

    def _join_hidden_subjects(self) -> Series | None:
        """Rows that are alike may be replicates. Or they follow one another in a series, which is then returned."""
        data, rows = self.data, self._distinct
        points = Axes.of(data).points(data.inputs)
        groups = find_near_copies(points, ComparedTarget.of(data.target))
        points[np.isnan(points)] = 0
        if data.cases.times is None and (series := self._numbered_series(points)):
            return series
        memory = memory_in_order(data, rows, points) if data.cases.times is None else 0.0
        if memory and (groups is None or _runs_on_across(points, groups)):
            if _can_be_tested_forward(data.target):
                return Series(np.arange(len(points), dtype=float), None, memory)
            groups = stretches(points, memory, len(data.classes or ()))
            noun = "a stretch of rows that follow one another and are alike"
        elif groups is None:
            return None
        else:
            noun = "a set of nearly equal rows"
        self._join(Subjects(groups, noun))
        self._note(
            "Many rows are far more like a few others than chance allows, as repeated measurements are. Such rows stay "
            f"on one side of every split. If a column names their subject, set data.group. {_OR_INDEPENDENT}"
        )
        return None

    def _numbered_series(self, points: np.ndarray) -> Series | None:
        """A series that was shuffled, but whose rows have kept their numbers."""
        for name, values in self.tags.items():
            if values.dtype != object and (np.diff(values) < 0).any() and np.isfinite(values).all():
                order = self._distinct[np.argsort(values[self._distinct], kind="stable")]
                memory = memory_in_order(self.data, order, points)
                if memory and _can_be_tested_forward(self.data.target[order]):
                    return Series(values, name, memory)
        return None

    def _follow(self, series: Series) -> None:
        blocks, gap = blocks_and_gap(series, self.data.cases.groups)
        if self.data.cases.times is None:
            clock = "the order of the rows" if series.column is None else f"'{series.column}'"
            self._note(
                f"The target and the inputs change slowly with {clock}, so the table is a series, and is tested "
                f"forward in time. data.time names another column. {_OR_INDEPENDENT}"
            )
        length = round(len(blocks) / (blocks.max() + 1))
        noun = f"a stretch of about {counted(length, 'row')} in time"
        self._set(times=series.times, blocks=blocks, gap=gap, noun=noun, clock=series.column)
        self._leave_out([series.column] if series.column else [], "the time of each row")

    def _join(self, subjects: Subjects) -> None:
        groups = joined_groups(self.data.cases.groups, codes_of(subjects.groups))
        self._set(groups=groups, noun=subjects.noun)

    def _name_rows(self, key: SubjectKey) -> None:
        if (names := subject_names(key, self.data, self.tags)) is not None:
            self._set(key=key, names=names)

    def _leave_out(self, names: list[str], reason: str) -> None:
        """These inputs become tags, unless the user asked for them or no other is left."""
        names = [name for name in names if name in self._names() and name not in self._insisted]
        if names and len(names) < len(self.data.columns):
            self.left_out += names
            self.tags |= {name: as_typed(self.data, name) for name in names}
            self.data = self.data.keeping(set(self._names()).difference(names))
            self._note(f"Left out {quoted(names)}: {reason} (data.keep keeps a column).")

    def _sorted_inputs(self) -> SortedInputs:
        if self._sorted is None or self._sorted[0] != self._names():
            self._sorted = self._names(), SortedInputs.of(self.data, self._distinct)
        return self._sorted[1]

    def _names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.data.columns)

    def _input(self, name: str) -> np.ndarray:
        return self.data.inputs[:, self._names().index(name)]

    def _set(self, **about_cases: object) -> None:
        self.data = replace(self.data, cases=replace(self.data.cases, **about_cases))  # type: ignore[arg-type]

    def _note(self, text: str) -> None:
        self.data = replace(self.data, notices=(*self.data.notices, text))


def _runs_on_across(points: np.ndarray, groups: np.ndarray) -> bool:
    """Whether a row is like the one above even where that is of another group. A new subject starts afresh."""
    borders = np.flatnonzero(np.diff(groups))
    return bool(np.mean((points[borders] - points[borders + 1]) ** 2) < 0.6 * 2 * points.var(axis=0).mean())


def _can_be_tested_forward(target: np.ndarray) -> bool:
    """A file that is sorted by class cannot."""
    if target.ndim > 1:
        return True
    early, late = (len(np.unique(half)) for half in np.array_split(target, 2))
    changes = int(np.count_nonzero(np.diff(target)))
    return early == len(np.unique(target)) and late > 1 and changes > 2 * early
