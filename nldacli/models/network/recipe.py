"""A whole fit of a network: its penalty chosen on held-out rows, several members averaged, and calibration."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nldacli.models.calibration import Calibration, calibrate
from nldacli.models.interface import Fit, FitContext, FitDetails, Recorder, Sample
from nldacli.models.linear.discriminant import Discriminant, fisher_step, moments_of, unit_columns
from nldacli.models.network.history import EpochCounter
from nldacli.models.network.optimizers import usual_length
from nldacli.models.network.options import MlpOptions, NldaOptions
from nldacli.models.network.shape import Shape, row_blocks
from nldacli.models.network.sizing import trial_plan
from nldacli.models.network.span import on_inputs, row_basis
from nldacli.models.network.trainer import TrainedNetwork, Trainer, brier_score

PENALTIES = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
_STAGES_MIXED = 3  # held-out rows cannot tell neighbouring penalties apart, so members cycle through the best three
_STAGE_SHARE = 2 / 15  # of an optimiser's usual epochs
_USUAL_STAGES = 6
_MATCHING_ROUNDS = 5
_FOLDS_STREAM, _VALIDATION_STREAM = 1000, 1001  # beside the members' streams of random numbers


class Stage(NamedTuple):
    """The folds' networks at one penalty, and how they did on the rows that they had not seen."""

    error: float
    networks: list[TrainedNetwork]
    estimates: np.ndarray
    history_length: int


class Trials:
    """One network for each of some folds, trained without that fold."""

    def __init__(
        self,
        options: NldaOptions | MlpOptions,
        shape: Shape,
        sample: Sample,
        seed: int,
        threads: int = 1,
        counter: EpochCounter | None = None,
    ) -> None:
        self._options, self._sample, self._seed = options, sample, seed
        plan = trial_plan(len(sample.x))
        count = sample.possible_folds(plan.folds)
        self.plan = plan._replace(folds=count, trials=min(plan.trials, count))
        folds = sample.folds(self.plan.folds, np.random.default_rng([seed, _FOLDS_STREAM]))
        self.held = [np.flatnonzero(folds == fold) for fold in range(self.plan.trials)]
        self.trainers = [
            Trainer.on(options, shape, sample, np.flatnonzero(folds != fold), threads, counter=counter)
            for fold in range(self.plan.trials)
        ]
        self.rows = np.concatenate(self.held)

    def ranked_stages(self, history: Recorder | None = None) -> list[Stage]:
        """Best first. Each stage raises the penalty and starts from the last, until the error stops improving."""
        options = self._options
        starts = [trainer.first_weights(self._seed, fold) for fold, trainer in enumerate(self.trainers)]
        if options.fixed_penalty is not None:
            return [self.stage(starts, options.fixed_penalty, None, None, reweigh=False)]
        epochs = stage_epochs(options)
        stages = [self.stage(starts, PENALTIES[0], 2 * epochs, history, reweigh=False)]
        for penalty in PENALTIES[1:]:
            starts = [network.weights for network in stages[-1].networks]
            stages.append(self.stage(starts, penalty, epochs, history, reweigh=True))
            if len(stages) - 1 - np.argmin([stage.error for stage in stages]) >= self.plan.patience:
                break
        return sorted(stages, key=lambda stage: stage.error)

    def stage(
        self, starts: list[np.ndarray], penalty: float, epochs: int | None, history: Recorder | None, reweigh: bool
    ) -> Stage:
        sample, networks = self._sample, []
        for fold, (trainer, start) in enumerate(zip(self.trainers, starts, strict=True)):
            decay = trainer.relevance_decay(start) if reweigh else None
            networks.append(
                trainer.train(start, penalty, decay=decay, epochs=epochs, history=None if fold else history)
            )
        length = len(history.rows) if history else 0
        if not len(self.rows):
            return Stage(0.0, networks, np.empty((0, len(sample.priors))), length)
        estimates = np.vstack(
            [
                network.estimates(sample.x[rows[part]])
                for network, rows in zip(networks, self.held, strict=True)
                for part in row_blocks(len(rows))
            ]
        )
        error = brier_score(estimates, sample.target[self.rows], sample.weights_of(self.rows))
        return Stage(error, networks, estimates, length)


def stage_epochs(options: NldaOptions | MlpOptions) -> int:
    return options.epochs or round(usual_length(options)[0] * _STAGE_SHARE)


def fit_network(options: NldaOptions | MlpOptions, sample: Sample, context: FitContext) -> Fit:
    basis = None if options.is_plain or options.optimizer != "lbfgs" else row_basis(sample.x)
    if basis is None:
        return _fit_network(options, sample, context)
    fit = _fit_network(options, replace(sample, x=sample.x @ basis), replace(context, history=None))
    shapes, weights = zip(*(on_inputs(fit.model.shape, member, basis) for member in fit.model.weights), strict=True)
    return replace(fit, model=replace(fit.model, shape=shapes[0], weights=np.array(weights)))


def _expected_epochs(options: NldaOptions | MlpOptions, rows: int) -> int:
    epochs, trials = options.epochs or usual_length(options)[0], trial_plan(rows).trials
    if options.is_plain:
        return epochs
    if options.fixed_penalty is not None:
        return epochs * (trials + (options.members or trials))
    return stage_epochs(options) * (_USUAL_STAGES * trials + (options.members or trials))


def _fit_network(options: NldaOptions | MlpOptions, sample: Sample, context: FitContext) -> Fit:
    seed, threads, history = context.seed, context.threads, context.history
    counter = EpochCounter(context.progress, _expected_epochs(options, len(sample.x))) if context.progress else None
    shape, validation = options.shape(len(sample.x), sample.x.shape[1], len(sample.priors)), None
    if options.validation_share is not None:
        held = sample.hold_out(options.validation_share, np.random.default_rng([seed, _VALIDATION_STREAM]))
        sample, validation = sample.subset(np.flatnonzero(~held)), sample.subset(np.flatnonzero(held))
    if options.is_plain:
        trainer = Trainer.on(options, shape, sample, threads=threads, validation=validation, counter=counter)
        members = [trainer.train_unpenalised(trainer.first_weights(seed, 0), history)]
        return Fit(
            trainer.plain_model(members[0].weights, 0.0), network_details(members), history.rows if history else []
        )

    trials = Trials(options, shape, sample, seed, threads, counter)
    count = options.members or (1 if options.fixed_penalty == 0 else trials.plan.trials)
    stages, held_rows = trials.ranked_stages(history)[: min(count, _STAGES_MIXED)], trials.rows
    del trials  # its copies of the table
    if history is not None:
        del history.rows[stages[0].history_length :]
    trainer = Trainer.on(options, shape, sample, threads=threads, validation=validation, counter=counter)
    members = [_member(trainer, stages[i % len(stages)], seed, i, None if i else history) for i in range(count)]
    del trainer
    held_estimates = np.mean([stage.estimates for stage in stages], axis=0)
    calibration = _calibration(held_estimates, sample, held_rows)
    return Fit(_averaged(members, sample, calibration), network_details(members), history.rows if history else [])


def _member(trainer: Trainer, stage: Stage, seed: int, index: int, history: Recorder | None) -> TrainedNetwork:
    """A member, trained on all rows. With a chosen penalty it goes on from a fold's network, while there is one."""
    penalty, epochs = stage.networks[0].penalty, stage_epochs(trainer.options)
    if trainer.options.fixed_penalty is not None:
        return trainer.train(trainer.first_weights(seed, index), penalty, history=history)
    if index < len(stage.networks):
        start = stage.networks[index].weights
    else:
        start = trainer.train(trainer.first_weights(seed, index), penalty, epochs=2 * epochs).weights
    return trainer.train(start, penalty, decay=trainer.relevance_decay(start), epochs=epochs, history=history)


def _calibration(estimates: np.ndarray, sample: Sample, rows: np.ndarray) -> Calibration:
    """A class that was never held out has nothing to be fitted to, so its mean probability is set to its share."""
    priors, labels = sample.priors, sample.target[rows]
    unseen = np.bincount(labels, minlength=len(priors)) == 0
    calibration = Calibration.neutral(len(priors))
    if np.sum(~unseen) >= 2:
        calibration = calibrate(estimates, labels, sample.weights_of(rows), absent_logit=0.0)
    for _ in range(_MATCHING_ROUNDS if unseen.any() and len(rows) else 0):
        means = calibration.probabilities(estimates).mean(axis=0)
        calibration.offsets[unseen] += np.log(priors[unseen] / means[unseen])
    return calibration


def _averaged(members: list[TrainedNetwork], sample: Sample, calibration: Calibration) -> Discriminant:
    """The mean of the members' estimates, and Fisher's projection of that."""
    shape, weights = members[0].shape, np.array([member.hidden_weights for member in members])
    slopes = np.vstack([member.slopes for member in members]) / len(members)
    intercepts = np.mean([member.intercepts for member in members], axis=0)
    # The last estimate is 1 less the others.
    moments = moments_of(sample, lambda x: shape.side_by_side(weights, x) @ slopes[:, :-1])
    within = np.zeros((len(intercepts) - 1,) * 2)
    found = fisher_step(moments, sample.priors)[0]
    within[:, : found.shape[1]] = found
    lengths = np.linalg.norm(slopes[:, :-1] @ within, axis=0)
    class_means = (moments[len(within) : -1] + moments[-1]) @ within / np.where(lengths > 0, lengths, 1)
    vectors = unit_columns(slopes[:, :-1] @ within)
    return Discriminant(shape, weights, vectors, class_means, slopes, intercepts, calibration)


def network_details(members: list[TrainedNetwork]) -> FitDetails:
    first = members[0]
    return {
        "criterion_value": float(np.mean([member.criterion_value for member in members])),
        "hidden": "x".join(map(str, first.shape.widths[1:])),
        "penalty": first.penalty,
        "members": len(members),
        "epochs": first.epochs,
        "stop_reason": first.reason,
    }
