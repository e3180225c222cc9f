"""A whole fit of a lone network: its penalty chosen on held-out rows, several members averaged, and calibration."""

from dataclasses import replace

import numpy as np

from nldacli.models.interface import Fit, FitContext, Recorder, Sample
from nldacli.models.linear.discriminant import Discriminant, fisher_step, moments_of, unit_columns
from nldacli.models.linear.folds import Folds, best_stages
from nldacli.models.network.history import EpochCounter
from nldacli.models.network.options import MlpOptions, NldaOptions
from nldacli.models.network.search import PenaltySearch, Stage
from nldacli.models.network.shape import Shape, on_inputs, row_basis
from nldacli.models.network.trainer import TrainedNetwork, Trainer, network_details
from nldacli.models.recipe import FoldPlan, PenaltyPath
from nldacli.models.steps import Calibration, calibrate
from nldacli.targets.classes import softmax

_PATH = PenaltyPath((0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0), relevance_power=1, relevance_floor=0.1)
_STAGES_MIXED = 3  # held-out rows cannot tell neighbouring penalties apart, so members cycle through the best three
_STAGE_SHARE = 2 / 15  # of an optimiser's usual epochs
_USUAL_STAGES = 6
_MATCHING_ROUNDS = 5
_FOLDS_STREAM, _VALIDATION_STREAM = 1000, 1001  # beside the members' streams of random numbers


def _plan_folds(rows: int) -> FoldPlan:
    """As many members are usual as there are trials."""
    return FoldPlan(5, 5) if rows <= 10_000 else FoldPlan(10, 2 if rows <= 100_000 else 1)


def search_penalty(
    options: NldaOptions | MlpOptions,
    shape: Shape,
    sample: Sample,
    context: FitContext,
    counter: EpochCounter | None = None,
) -> tuple[list[Stage], np.ndarray]:
    """The best stages, best first, and the rows that they were tested on."""
    plan = _plan_folds(len(sample.x))
    folds = Folds.of(sample, np.random.default_rng([context.seed, _FOLDS_STREAM]), plan)
    is_held = [folds.fold_of_row == trial for trial in range(folds.trials)]
    trainers = [
        Trainer.on(options, shape, sample, np.flatnonzero(~mask), context.threads, counter=counter) for mask in is_held
    ]
    held = [np.flatnonzero(mask) for mask in is_held]
    search = PenaltySearch(trainers, sample, held, context.seed, stage_epochs(options))
    if options.fixed_penalty is not None:
        return [search.at_fixed_penalty(options.fixed_penalty)], np.concatenate(held)
    patience = 2 if plan.trials == plan.folds else 1  # a large table's errors are less noisy
    return best_stages(search.follow(_PATH, context.history), _STAGES_MIXED, patience), np.concatenate(held)


def stage_epochs(options: NldaOptions | MlpOptions) -> int:
    return options.epochs or round(options.usual_epochs * _STAGE_SHARE)


def fit_network(options: NldaOptions | MlpOptions, sample: Sample, context: FitContext) -> Fit:
    basis = None if options.is_plain or options.optimizer != "lbfgs" else row_basis(sample.x)
    if basis is None:
        return _fit_network(options, sample, context)
    fit = _fit_network(options, replace(sample, x=sample.x @ basis), replace(context, history=None))
    shapes, weights = zip(*(on_inputs(fit.model.shape, member, basis) for member in fit.model.weights), strict=True)
    return replace(fit, model=replace(fit.model, shape=shapes[0], weights=np.array(weights)))


def _expected_epochs(options: NldaOptions | MlpOptions, rows: int) -> int:
    epochs, trials = options.epochs or options.usual_epochs, _plan_folds(rows).trials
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
        fit = trainer.plain_fit(members[0].weights, 0.0)
        return replace(fit, details=network_details(members), history=history.rows if history else [])

    stages, held_rows = search_penalty(options, shape, sample, context, counter)
    count = options.members or (1 if options.fixed_penalty == 0 else len(stages[0].networks))
    del stages[count:]
    if history is not None:
        del history.rows[stages[0].history_length :]
    trainer = Trainer.on(options, shape, sample, threads=threads, validation=validation, counter=counter)
    members = [_member(trainer, stages[i % len(stages)], seed, i, None if i else history) for i in range(count)]
    del trainer
    held_estimates = np.mean([stage.estimates for stage in stages], axis=0)
    calibration = _calibration(held_estimates, sample, held_rows)
    return Fit(
        _averaged(members, sample), network_details(members), history.rows if history else [], steps=(calibration,)
    )


def _member(trainer: Trainer, stage: Stage, seed: int, index: int, history: Recorder | None) -> TrainedNetwork:
    """A member, trained on all rows. With a chosen penalty it goes on from a fold's network, while there is one."""
    penalty, epochs = stage.networks[0].penalty, stage_epochs(trainer.options)
    if trainer.options.fixed_penalty is not None:
        return trainer.train(trainer.first_weights(seed, index), penalty, history=history)
    if index < len(stage.networks):
        start = stage.networks[index].weights
    else:
        start = trainer.train(trainer.first_weights(seed, index), penalty, epochs=2 * epochs).weights
    return trainer.train(start, penalty, decay=trainer.relevance_decay(start, _PATH), epochs=epochs, history=history)


def _calibration(estimates: np.ndarray, sample: Sample, rows: np.ndarray) -> Calibration:
    """A class that was never held out has nothing to be fitted to, so its mean probability is set to its share."""
    priors, labels = sample.priors, sample.target[rows]
    unseen = np.bincount(labels, minlength=len(priors)) == 0
    calibration = Calibration.neutral(len(priors))
    if np.sum(~unseen) >= 2:
        calibration = calibrate(estimates, labels, sample.weights_of(rows), absent_logit=0.0)
    for _ in range(_MATCHING_ROUNDS if unseen.any() and len(rows) else 0):
        means = softmax(calibration.apply(estimates)).mean(axis=0)
        calibration.offsets[unseen] += np.log(priors[unseen] / means[unseen])
    return calibration


def _averaged(members: list[TrainedNetwork], sample: Sample) -> Discriminant:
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
    return Discriminant(shape, weights, vectors, class_means, slopes, intercepts)
