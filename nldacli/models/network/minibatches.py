"""Training a network on a large table, by Adam on one part of its rows at a time.

On some thousands of rows the criterion's gradient is already precise, so a pass over the table buys many steps where
L-BFGS would take one.
"""

import math
import time
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Self

import numpy as np

from nldacli.errors import TrainingError
from nldacli.models.interface import Recorder, Sample
from nldacli.models.network.batch import Batch, Passes
from nldacli.models.network.options import NldaOptions
from nldacli.models.network.shape import Shape
from nldacli.models.network.trainer import ProfiledCriterion, TrainedNetwork, Trainer
from nldacli.models.recipe import BATCHING

_MOMENTUM, _SQUARES_MOMENTUM = 0.9, 0.99
_WARM_UP_STEPS = 20


def deal_batches(sample: Sample, rows: np.ndarray, dtype: str, rng: np.random.Generator) -> list[Batch]:
    """Each has its share of every class. A class too small to share out is in all of them, at a share of its weight."""
    count = max(1, len(rows) // BATCHING.rows)
    labels = sample.target if sample.target.ndim == 1 else np.zeros(len(sample.target), int)
    is_rare = (np.bincount(labels[rows]) < count)[labels]
    rare, dealt = rows[is_rare[rows]], rng.permutation(rows[~is_rare[rows]])
    dealt = dealt[np.argsort(labels[dealt], kind="stable")]
    weights = np.where(is_rare, sample.row_weights / count, sample.row_weights)
    parts = (np.sort(np.append(dealt[first::count], rare)) for first in range(count))
    return [Batch.of(sample.x, sample.target, weights, part, dtype) for part in parts]


@dataclass(frozen=True)
class MinibatchTrainer(Trainer):
    """`passes` are over the first batch, which is enough to read a network out. An epoch is a few steps."""

    batches: tuple[Passes, ...] = ()

    @classmethod
    def over(cls, options: NldaOptions, shape: Shape, batches: list[Batch], threads: int) -> Self:
        passes = Passes(batches[0], shape, threads)
        return cls(options, passes, batches=tuple(map(passes.over, batches)))

    def train(
        self,
        weights: np.ndarray,
        penalty: float,
        *,
        decay: np.ndarray | None = None,
        epochs: int | None = None,
        history: Recorder | None = None,
        alive: np.ndarray | None = None,
    ) -> TrainedNetwork:
        """The rate falls to 0 over the epochs, which averages out the batches' noise."""
        assert epochs is not None and alive is None
        share, deadline = penalty / len(self.batches), time.perf_counter() + (self.options.max_seconds or math.inf)
        criteria = cycle([ProfiledCriterion(passes, "J3", share, decay) for passes in self.batches])
        steps = max(BATCHING.steps_per_epoch, round(BATCHING.least_share_per_epoch * len(self.batches)))
        rate = BATCHING.rate * min(1, math.sqrt(BATCHING.inputs_at_full_rate / self.passes.shape.widths[0]))
        adam = _Adam(weights, rate, epochs * steps)
        for epoch in range(1, epochs + 1):
            values = [adam.step(criterion) for criterion in islice(criteria, steps)]
            value = float(np.mean(values))
            if history is not None and epoch == 1:
                history.record(0, values[0], lambda: self.plain_fit(weights, share))
            if history is not None and (epoch == epochs or history.is_due(epoch)):
                history.record(epoch, value, lambda: self.plain_fit(adam.weights, share))
            if self.counter is not None:
                self.counter.count()
            if time.perf_counter() >= deadline:
                break
        network, reason = self.read_out(adam.weights, share), "epochs" if epoch == epochs else "time"
        return network._replace(penalty=penalty, criterion_value=value, epochs=epoch, reason=reason)


class _Adam:
    def __init__(self, weights: np.ndarray, rate: float, steps: int) -> None:
        self.weights, self._rate, self._steps, self._done = weights, rate, steps, 0
        self._mean, self._squares = np.zeros_like(weights), np.zeros_like(weights)

    def step(self, criterion: ProfiledCriterion) -> float:
        """Returns the criterion before the step."""
        point = criterion.evaluate(self.weights)
        if not math.isfinite(point.value):
            raise TrainingError("the criterion is undefined: the hidden units do not separate the class means")
        rate = self._rate * min((self._done + 1) / _WARM_UP_STEPS, 1) * (1 - self._done / self._steps)
        self._done += 1
        self._mean += (1 - _MOMENTUM) * (point.gradient - self._mean)
        self._squares += (1 - _SQUARES_MOMENTUM) * (point.gradient**2 - self._squares)
        sizes = np.sqrt(self._squares / (1 - _SQUARES_MOMENTUM**self._done))
        self.weights = self.weights - rate * self._mean / (sizes + 1e-12)
        return criterion.criterion(point)
