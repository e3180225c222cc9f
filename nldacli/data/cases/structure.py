"""Which rows of a table are one independent case. Every split, test and interval takes it from here."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class SubjectKey:
    """Where a row's subject is written."""

    column: str
    part: str | None = None  # a pattern whose first group is the subject, where that is not the whole cell
    # Named by the user; seen to repeat; or a name that each row had to itself, which a later table may repeat.
    certainty: Literal["declared", "found", "possible"] = "found"
    others: tuple[str, ...] = ()  # inputs that stay the same too, and name the subject only together with `column`

    def read(self, values: np.ndarray) -> np.ndarray:
        """The subjects of the rows that have these values in the column."""
        if self.part is None:
            return values
        matches = map(re.compile(self.part, re.DOTALL).fullmatch, values.tolist())
        return np.array([match[1] if match else text for match, text in zip(matches, values, strict=True)], object)


@dataclass(frozen=True)
class Cases:
    """Without groups or blocks, each row is a case of its own.

    Attributes
    ----------
    groups
        A number for each row. The rows of a group, such as a patient's visits, are never on both sides of a split.
    times
        A number for each row that rises with time. Test rows are then later than training rows.
    blocks
        In a series, a number for each row that rises with time. A block is a stretch so long that it says little about
        the next one. A group lies in one block, unless the groups last through much of the series.
    gap
        In a series, the time that must pass between the last training row and the first test row.
    noun
        What one case is, for a sentence such as "A case is a row".
    key, names
        The column by which a later table's subjects can be recognised, and each row's cell in it.
    clock
        In a series, the column that holds the times.
    """

    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    blocks: np.ndarray | None = None
    gap: float = 0.0
    noun: str = "a row"
    key: SubjectKey | None = None
    names: np.ndarray | None = None
    clock: str | None = None

    @property
    def units(self) -> np.ndarray | None:
        """The case of each row: what inner folds keep whole, and what variances are formed over."""
        return self.groups if self.blocks is None else self.blocks

    def count(self, rows: np.ndarray) -> int:
        """How many cases these row numbers belong to."""
        return len(rows) if self.units is None else int(np.count_nonzero(np.bincount(self.units[rows])))

    def of_rows(self, rows: np.ndarray) -> "Cases":
        by_row = {name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return Cases(**vars(self) | by_row)
