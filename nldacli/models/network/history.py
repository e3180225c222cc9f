"""The course of one network's training."""

import time
from collections.abc import Callable
from typing import Annotated

from pydantic import WrapValidator

from nldacli.data.settings import AS_IT_IS, Count, Settings, auto_or
from nldacli.models.interface import Fit, FitDetails


class HistoryOptions(Settings):
    every: Annotated[Count, WrapValidator(auto_or), AS_IT_IS] = 1
    accuracy: bool = False
    seconds: bool = False


class History:
    """Epochs are counted on through the stages of a fit. Time spent on testing is not counted."""

    def __init__(self, options: HistoryOptions, test_accuracy: Callable[[Fit], float] | None = None) -> None:
        self._options, self._test_accuracy = options, test_accuracy if options.accuracy else None
        self.rows: list[FitDetails] = []
        self._offset, self._started = 0, time.perf_counter()

    def is_due(self, epoch: int) -> bool:
        """`auto` suits a logarithmic axis: every epoch up to 20, every tenth up to 200, and so on."""
        every = self._options.every
        return epoch % (10 ** (len(str(epoch // 2)) - 1) if isinstance(every, str) else every) == 0

    def record(self, epoch: int, value: float, fit: Callable[[], Fit]) -> None:
        now = time.perf_counter()
        if epoch == 0 and self.rows:
            self._offset = self.rows[-1]["epoch"]
            return
        if epoch == 0:
            self._started = now
        row: FitDetails = {"epoch": self._offset + epoch, "criterion_value": value}
        if self._options.seconds:
            row["seconds"] = now - self._started
        if self._test_accuracy is not None:
            row["accuracy"] = self._test_accuracy(fit())
            self._started += time.perf_counter() - now
        self.rows.append(row)


class EpochCounter:
    """Turns the epochs of all of a fit's networks into the share of the fit that is done."""

    def __init__(self, progress: Callable[[float], None] | None, expected: int) -> None:
        self._progress, self._expected, self._done = progress, expected, 0

    def count(self) -> None:
        self._done += 1
        if self._progress is not None and self._done % (1 + self._expected // 100) == 0:
            self._progress(min(self._done / self._expected, 0.99))
