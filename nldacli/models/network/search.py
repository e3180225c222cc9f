"""The search for a network's penalty, on rows that are held out in turn. A lone network and the blend share it."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nldacli.models.interface import Recorder, Sample
from nldacli.models.network.shape import row_blocks
from nldacli.models.network.trainer import TrainedNetwork, Trainer, brier_score
from nldacli.models.recipe import PenaltyPath

_STREAMS_PER_STAGE = 10  # of random numbers, one for each trial


class Stage(NamedTuple):
    """The trials' networks at one penalty, and how they did on the rows that they had not seen."""

    loss: float  # the Brier score of the least-squares output, which costs nothing to fit
    networks: list[TrainedNetwork]
    estimates: np.ndarray
    history_length: int


@dataclass(frozen=True)
class PenaltySearch:
    trainers: list[Trainer]  # one for each trial, on the rows that it does not hold out
    sample: Sample
    held: list[np.ndarray]  # each trial's held-out rows of `sample`
    seed: int
    epochs: int  # of a stage
    deadline: float | None = None  # by time.perf_counter, for the whole search

    @property
    def is_out_of_time(self) -> bool:
        return self.deadline is not None and time.perf_counter() >= self.deadline

    def at_fixed_penalty(self, penalty: float, history: Recorder | None = None) -> Stage:
        return self._train(self._first_weights(), penalty, None, history)

    def follow(self, path: PenaltyPath, history: Recorder | None = None) -> Iterator[Stage]:
        """Without fresh weights at later stages, the first is twice as long."""
        starts = self._first_weights(1 if path.fresh_share else 0)
        stage = self._train(starts, path.penalties[0], self.epochs if path.fresh_share else 2 * self.epochs, history)
        yield stage
        for number, penalty in enumerate(path.penalties[1:], 2):
            if self.is_out_of_time:
                return
            starts = [network.weights for network in stage.networks]
            if path.fresh_share:
                fresh = self._first_weights(number)
                starts = [old + path.fresh_share * new for old, new in zip(starts, fresh, strict=True)]
            stage = self._train(starts, penalty, self.epochs, history, self._decays(stage, path))
            yield stage

    def extend(self, stage: Stage, path: PenaltyPath) -> Stage:
        """A long stage more at the same penalty."""
        starts = [network.weights for network in stage.networks]
        return self._train(starts, stage.networks[0].penalty, 2 * self.epochs, None, self._decays(stage, path))

    def _first_weights(self, stage: int = 0) -> list[np.ndarray]:
        streams = enumerate(self.trainers, _STREAMS_PER_STAGE * stage)
        return [trainer.first_weights(self.seed, stream) for stream, trainer in streams]

    def _decays(self, stage: Stage, path: PenaltyPath) -> list[np.ndarray]:
        pairs = zip(self.trainers, stage.networks, strict=True)
        return [trainer.relevance_decay(network.weights, path) for trainer, network in pairs]

    def _train(
        self,
        starts: list[np.ndarray],
        penalty: float,
        epochs: int | None,
        history: Recorder | None,
        decays: Sequence[np.ndarray] = (),
    ) -> Stage:
        networks = []
        for trial, (trainer, start) in enumerate(zip(self.trainers, starts, strict=True)):
            decay, recorder = decays[trial] if decays else None, None if trial else history
            if self.deadline is not None:  # the trials that are left share the time that is left
                trainer = trainer.within((self.deadline - time.perf_counter()) / (len(starts) - trial))
            networks.append(trainer.train(start, penalty, decay=decay, epochs=epochs, history=recorder))
        return Stage(*self._test(networks), len(history.rows) if history else 0)

    def _test(self, networks: list[TrainedNetwork]) -> tuple[float, list[TrainedNetwork], np.ndarray]:
        sample, rows = self.sample, np.concatenate(self.held)
        if not len(rows):
            return 0.0, networks, np.empty((0, len(sample.priors)))
        estimates = np.vstack(
            [
                network.estimates(sample.x[held[part]])
                for network, held in zip(networks, self.held, strict=True)
                for part in row_blocks(len(held))
            ]
        )
        return brier_score(estimates, sample.target[rows], sample.weights_of(rows)), networks, estimates
