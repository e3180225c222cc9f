"""A table once it has been read: numbers, with the names that belong to them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from nldacli.data.cases.structure import Cases
from nldacli.data.notation import affirmative_label
from nldacli.targets.interface import Outcome
from nldacli.targets.table import OUTCOMES, plain_outcome

if TYPE_CHECKING:
    Task = str
else:
    Task = Literal[tuple(OUTCOMES)]
Row = dict[str, Any]  # of a table of results, by the columns' names


@dataclass(frozen=True)
class Column:
    """One input. A category column holds positions in `categories`; a numeric one has None."""

    name: str
    categories: tuple[str, ...] | None = None
    # The least and the greatest number in the training table. Models of format 1 have none.
    range: tuple[float, float] | None = field(default=None, compare=False)
    sign: str = field(default="", compare=False)  # the % or currency sign that its numbers were written with
    # Pairs of a cell and what it is read as: by `data.recode`, and by the value labels of SPSS, Stata or SAS.
    recoded: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    value_labels: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    gap_codes: tuple[float, ...] = field(default=(), compare=False)  # numbers, such as −999, that are no quantity
    expects_codes: bool = field(default=False, compare=False)  # a usual code far outside `range` is a gap too
    # A flag is a numeric input made from the table's column `flag_of`. It is 1 where that holds `answer`, which is one
    # of `answers`, with `separator` between several. Without an answer, it is 1 where that holds one of `gap_codes`.
    flag_of: str | None = None
    answer: str | None = None
    answers: tuple[str, ...] = field(default=(), compare=False)
    separator: str = field(default="", compare=False)

    @property
    def source(self) -> str:
        """The table's column that this input is read from. Several flags can share one."""
        return self.name if self.flag_of is None else self.flag_of

    @property
    def reads_labels(self) -> bool:
        return self.categories is not None or self.answer is not None


def source_names(columns: Iterable[Column]) -> list[str]:
    """The columns that a table needs for these inputs, each once."""
    return list(dict.fromkeys(column.source for column in columns))


@dataclass(frozen=True)
class Subgrouping:
    """A column for whose levels the figures are also given."""

    name: str
    levels: tuple[str, ...]  # the last is for a gap
    cuts: tuple[float, ...] = ()  # between the bands of a number


@dataclass(frozen=True)
class Dataset:
    name: str
    inputs: np.ndarray  # (rows, columns) float64; NaN where a value is missing
    columns: tuple[Column, ...]
    target: np.ndarray  # (rows,) int64 positions in `classes`, or (rows, outputs) float64
    target_names: tuple[str, ...]
    classes: tuple[str, ...] | None  # None for an outcome that has none
    test_start: int | None = None  # the data's own test rows are those from here on
    weights: np.ndarray | None = None  # (rows,) float64, positive
    cases: Cases = field(default_factory=Cases)
    summary: str = ""  # how the table was read
    notices: tuple[str, ...] = ()
    file_columns: tuple[str, ...] = ()  # every column of the table, in order
    read_options: Mapping[str, Any] = field(default_factory=dict)  # JSON-able; helps to read a table at prediction
    warnings: tuple[str, ...] = ()  # reasons to doubt the results, to be repeated beside them
    id_name: str | None = None
    ids: np.ndarray | None = None  # (rows,) str objects, as typed
    # (rows,) int64: each row's position among the data rows of its own file, from 1
    row_numbers: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    positive: int | None = None  # a position in `classes`; of two, by default the one that says yes, or the rarer
    stated_outcome: Outcome | None = None  # where it is not said, the target is plain classes or quantities
    subgroupings: tuple[Subgrouping, ...] = ()
    subgroup_levels: np.ndarray | None = None  # (rows, subgroupings) int64 positions in their levels

    def __post_init__(self) -> None:
        if len(self.row_numbers) != len(self.inputs):
            object.__setattr__(self, "row_numbers", np.arange(1, len(self.inputs) + 1))
        if self.positive is None and self.classes and len(self.classes) == 2:
            affirmative = affirmative_label(*self.classes)
            object.__setattr__(self, "positive", self._rarer_class() if affirmative is None else affirmative)

    def _rarer_class(self) -> int:
        """By weight, or by rows where the weights balance the classes. Of two equal classes, the second."""
        is_second = self.target[: self.test_start] == 1
        share = np.average(is_second, weights=None if self.weights is None else self.weights[: self.test_start])
        if abs(share - 0.5) < 0.01:
            share = is_second.mean()
        return 1 if share <= 0.5 else 0

    @property
    def outcome(self) -> Outcome:
        return self.stated_outcome or plain_outcome(self.target, self.classes or ())

    @property
    def positive_name(self) -> str | None:
        return None if self.positive is None else (self.classes or ())[self.positive]

    @property
    def training_count(self) -> int:
        """How many rows come before the data's own test rows."""
        return len(self.inputs[: self.test_start])

    @property
    def parameter_count(self) -> int:
        """The slopes of a line through the inputs: one for a number, and one for each level but the first."""
        return sum(len(column.categories) - 1 if column.categories else 1 for column in self.columns)

    def target_summary(self, rows: slice = slice(None)) -> dict[str, float]:
        return self.outcome.summarise(self.target[rows], self.target_names, self.classes or ())

    def of_rows(self, rows: np.ndarray) -> "Dataset":
        """With these rows alone, whose numbers must not fall. A row that is named twice is there twice."""
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        by_row: dict[str, Any] = {name: value[rows] for name, value in values.items() if isinstance(value, np.ndarray)}
        test_start = None if self.test_start is None else int(np.searchsorted(rows, self.test_start))
        return replace(self, **by_row, cases=self.cases.of_rows(rows), test_start=test_start)

    def keeping(self, names: Collection[str]) -> "Dataset":
        """With these inputs alone, in the table's order."""
        kept = [index for index, column in enumerate(self.columns) if column.name in names]
        return replace(self, inputs=self.inputs[:, kept], columns=tuple(self.columns[index] for index in kept))
