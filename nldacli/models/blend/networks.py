"""The network part: hidden layers trained on Fisher's criterion, and a logistic output fitted on top of them.

The penalty is searched for twice. Falling from a strong one keeps a weak signal from being drowned in memorised rows.
Rising from a weak one finds pure interactions, which a strong penalty never lets begin.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nldacli.errors import TrainingError
from nldacli.models.blend.members import STAGES_KEPT, Job, Member
from nldacli.models.blend.model import Blend, NetworkSum
from nldacli.models.interface import Sample
from nldacli.models.linear.folds import best_stages, by_class
from nldacli.models.linear.ridge import first_coefficients, fit_ridge, judged, usual_curvatures
from nldacli.models.network.history import EpochCounter
from nldacli.models.network.optimizers import usual_length
from nldacli.models.network.recipe import network_details
from nldacli.models.network.span import on_inputs, row_basis
from nldacli.models.network.trainer import TrainedNetwork, Trainer, brier_score

_RISING, _FALLING = (0.2, 1.0, 4.0, 16.0, 64.0), (100.0, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1)
_STAGE_SHARE = 0.1  # of an optimiser's usual epochs
_RELEVANCE_POWER, _RELEVANCE_FLOOR = 2, 0.05
_EXTENSIONS, _GAIN_WORTH_EXTENDING = 3, 0.02  # the most further stages at the best penalty
_FRESH_SHARE = 0.3  # of new random weights at each falling stage; without them, units that were zeroed stay dead
_WORK_FOR_TWO_SEARCHES = 1e8  # rows × weights × trials
_OUTPUT_PENALTY, _OUTPUT_ITERATIONS = 0.02, 30  # the penalty is a share of the network's


class _Stage(NamedTuple):
    loss: float  # the held-out Brier score of the least-squares output, which costs nothing to fit
    networks: list[TrainedNetwork]
    history_length: int


class _Search:
    def __init__(self, job: Job) -> None:
        self._job, options, (x, folds) = job, job.options, job.all_rows
        self._basis = row_basis(x)
        x = x if self._basis is None else x @ self._basis
        self._x = (job.rows.x if self._basis is None else job.rows.x @ self._basis).astype(np.float32)
        self._shape = options.shape(len(x), x.shape[1], folds.classes)
        sample = Sample(x, folds.labels, folds.classes, folds.weights)
        self._epochs = options.epochs or max(1, round(usual_length(options)[0] * _STAGE_SHARE))
        self._searches_twice = len(x) * self._shape.size * folds.trials <= _WORK_FOR_TWO_SEARCHES
        counter = EpochCounter(job.progress, self._epochs * folds.trials * (12 if self._searches_twice else 7))
        self._trainers = [
            Trainer.on(options, self._shape, sample, rows, job.context.threads, counter=counter)
            for rows in (np.flatnonzero(folds.fold_of_row != trial) for trial in range(folds.trials))
        ]
        self._history = job.context.history

    def best(self) -> list[_Stage]:
        job, searches_twice = self._job, self._searches_twice
        if job.options.fixed_penalty is not None:
            return list(self._stages((job.options.fixed_penalty,)))
        stages = best_stages(self._stages(_RISING), STAGES_KEPT if searches_twice else 1, patience=1)
        if self._history is not None:
            del self._history.rows[stages[0].history_length :]
        self._history = None
        if searches_twice:
            stages += best_stages(self._stages(_FALLING), STAGES_KEPT, patience=1)
        stages.sort(key=lambda stage: stage.loss)
        for _ in range(_EXTENSIONS):
            (longer,) = self._stages((stages[0].networks[0].penalty,), stages[0].networks)
            gain = 1 - longer.loss / (stages[0].loss or 1)
            stages[0] = longer if gain > 0 else stages[0]
            if gain < _GAIN_WORTH_EXTENDING or not stages[0].loss:
                break
        return stages

    def _stages(self, penalties: tuple[float, ...], networks: Sequence[TrainedNetwork] = ()) -> Iterator[_Stage]:
        """Each stage starts from the last, and shifts the penalty towards the inputs that were little used."""
        options, seed, falls = self._job.options, self._job.context.seed, penalties[0] > penalties[-1]
        epochs = self._epochs
        for step, penalty in enumerate(penalties):
            earlier, networks = networks, []
            for trial, trainer in enumerate(self._trainers):
                start = trainer.first_weights(seed, trial + (10 * (step + 1) if falls else 0))
                length, decay = (epochs if falls else 2 * epochs) if options.fixed_penalty is None else None, None
                if earlier:
                    start = earlier[trial].weights + _FRESH_SHARE * start if falls else earlier[trial].weights
                    decay = trainer.relevance_decay(earlier[trial].weights, _RELEVANCE_POWER, _RELEVANCE_FLOOR)
                    length = epochs if len(penalties) > 1 else 2 * epochs
                history = self._history if trial == 0 and self._basis is None else None
                networks.append(trainer.train(start, penalty, decay=decay, epochs=length, history=history))
            yield _Stage(self._held_out_error(networks), networks, len(self._history.rows) if self._history else 0)

    def _held_out_error(self, networks: list[TrainedNetwork]) -> float:
        folds, error = self._job.rows.folds, 0.0
        for trial, network in enumerate(networks):
            if len(rows := np.flatnonzero(folds.fold_of_row == trial)):
                weights = folds.weights[rows]
                error += weights.sum() * brier_score(network.estimates(self._x[rows]), folds.labels[rows], weights)
        return error

    def members(self, stages: list[_Stage]) -> list[Member]:
        self._trainers = []  # their copies of the table
        return [self._member(stage.networks) for stage in stages]

    def _member(self, networks: list[TrainedNetwork]) -> Member:
        """The output is fitted on the principal components of the last layer, on which it converges quickly."""
        folds, x, penalty = self._job.rows.folds, self._x, networks[0].penalty
        features = np.ones((folds.trials, self._shape.widths[-1] + 1, len(x)), np.float32)
        rotations = []
        for network, components in zip(networks, features[:, 1:], strict=True):
            units = network.units(x)
            means = units.mean(axis=0, dtype=float)
            units -= means
            axes = np.linalg.eigh(units.T @ units)[1]
            np.matmul(axes.T, units.T, out=components)
            rotations.append((means, axes))
        start, curvatures = first_coefficients(folds, features.shape[1]), usual_curvatures(features, folds)
        ridge = _OUTPUT_PENALTY * max(penalty, _FALLING[-1])
        coefficients = fit_ridge(features, folds, start, ridge, curvatures, _OUTPUT_ITERATIONS)
        models = []
        for network, (means, axes), table in zip(networks, rotations, map(by_class, coefficients), strict=True):
            slopes = axes @ table[1:]
            part = NetworkSum(*on_inputs(self._shape, network.weights, self._basis), slopes)
            models.append(Blend(table[0] - means @ slopes, networks=(part,)))
        return Member(judged(features, folds, ridge, coefficients).held_odds, models, network_details(networks))


def fit_networks(job: Job) -> list[Member]:
    search = _Search(job)
    try:
        return search.members(search.best())
    except TrainingError:  # no input tells the class means apart, so that Fisher's criterion is undefined
        if job.options.parts is not None:
            raise
        return []
