"""How much of the work is done. Runs are weighted by how long their model has taken so far."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from nldacli.results.store import RunResult


class Listener(NamedTuple):
    """What is told about each job, by its key."""

    advance: Callable[[str, float], None]  # the share of the job that is done: 0 as it starts
    finish: Callable[[str, RunResult], None]


class Progress:
    def __init__(self, models: Mapping[str, str], clock: Callable[[], float] = time.monotonic) -> None:
        """`models` says, for the key of each job, which model it fits."""
        self._models, self._clock, self._lock = models, clock, threading.Lock()
        self._runs = Counter(models.values())
        self._done: dict[str, float] = defaultdict(float)  # for each model, in runs, whole or part
        self._seconds: dict[str, float] = defaultdict(float)
        self._latest: dict[str, tuple[float, float]] = {}  # for each job that has begun, a time and its share then
        self.total, self.finished = len(models), 0

    def advance(self, key: str, share: float) -> None:
        with self._lock:
            now = self._clock()
            then, earlier = self._latest.get(key, (now, 0.0))
            share = min(share, 1.0)
            if share > earlier or key not in self._latest:
                self._done[self._models[key]] += share - earlier
                self._seconds[self._models[key]] += now - then
                self._latest[key] = now, share

    def finish(self, key: str) -> None:
        self.advance(key, 1.0)
        with self._lock:
            self.finished += 1

    @property
    def share(self) -> float:
        """Of the whole time. A model that has not been timed yet is taken to be as quick as the quickest."""
        with self._lock:
            costs = {model: seconds / self._done[model] for model, seconds in self._seconds.items() if seconds > 0}
            least = min(costs.values(), default=1.0)
            done = sum(runs * costs.get(model, least) for model, runs in self._done.items())
            return done / sum(runs * costs.get(model, least) for model, runs in self._runs.items())


class Display:
    """Where notes and progress go. This one shows nothing."""

    def notify(self, text: str) -> None:
        pass

    def showing(self, progress: Progress) -> AbstractContextManager[object]:
        return nullcontext()
