"""Which rows of a table are one independent case. Every split, test and interval takes it from here."""

from dataclasses import dataclass, replace

import numpy as np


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
        the next one. No group lies in two blocks.
    gap
        In a series, the time that must pass between the last training row and the first test row.
    noun
        What one case is, for a sentence such as "A case is a row".
    """

    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    blocks: np.ndarray | None = None
    gap: float = 0.0
    noun: str = "a row"

    @property
    def units(self) -> np.ndarray | None:
        """The case of each row: what inner folds keep whole, and what variances are formed over."""
        return self.groups if self.blocks is None else self.blocks

    def count(self, rows: np.ndarray) -> int:
        """How many cases these row numbers belong to."""
        return len(rows) if self.units is None else int(np.count_nonzero(np.bincount(self.units[rows])))

    def of_rows(self, rows: np.ndarray) -> "Cases":
        groups, times, blocks = (
            None if each is None else each[rows] for each in (self.groups, self.times, self.blocks)
        )
        return replace(self, groups=groups, times=times, blocks=blocks)
