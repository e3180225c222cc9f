"""The network part: hidden layers trained on Fisher's criterion, and an output fitted to the loss.

The criterion separates the strata. Where the loss is least squares, it is the correlation with the target itself.
"""

import time
from dataclasses import replace
from functools import partial

import numpy as np

from nldacli.errors import TrainingError
from nldacli.models.blend.members import Member, PartJob
from nldacli.models.interface import Sample
from nldacli.models.linear.folds import Folds, best_stages
from nldacli.models.linear.ridge import assess_stage, exact_solver, first_coefficients, fit_ridge, usual_curvatures
from nldacli.models.network.batch import class_scores
from nldacli.models.network.history import EpochCounter
from nldacli.models.network.minibatches import MinibatchTrainer, deal_batches
from nldacli.models.network.search import PenaltySearch, Stage
from nldacli.models.network.shape import Shape, on_inputs, row_basis
from nldacli.models.network.trainer import TrainedNetwork, Trainer, network_details
from nldacli.models.terms import Blend, Networks

_BATCHES_STREAM = 4000


def fit_networks(job: PartJob) -> list[Member]:
    basis = row_basis(job.all_rows.x)
    x = (job.rows.x if basis is None else job.rows.x @ basis).astype(np.float32)
    training, tested = _samples(job, x, basis)
    try:
        search = _prepare_search(job, training, tested)
        stages = _best_stages(search, job if basis is None else _without_history(job))
    except TrainingError:  # no input tells the strata's means apart, so that Fisher's criterion is undefined
        if job.options.parts is not None:
            raise
        return []
    folds, epochs = job.rows.folds, search.epochs
    members = [_member(stage.networks, job, folds, x, basis) for stage in stages]
    if not job.recipe.refits_networks or job.options.fixed_penalty is not None or search.is_out_of_time:
        return members

    def refit(networks: list[TrainedNetwork]) -> list[Blend]:
        """A stage more, on all rows."""
        trainer = Trainer.on(job.options, networks[0].shape, training, threads=job.context.threads)
        decays = [trainer.relevance_decay(network.weights, job.recipe.network_paths[0]) for network in networks]
        finished = [
            trainer.train(network.weights, network.penalty, decay=decay, epochs=epochs)
            for network, decay in zip(networks, decays, strict=True)
        ]
        return _member(finished, job, folds.whole(folds.trials), x, basis).models

    pairs = zip(members, stages, strict=True)
    return [replace(member, refit=partial(refit, stage.networks)) for member, stage in pairs]


def _without_history(job: PartJob) -> PartJob:
    """A network in the span of the rows cannot be tested on others as it trains."""
    return replace(job, context=replace(job.context, history=None))


def _memberships(target: np.ndarray) -> np.ndarray:
    """(rows, outputs + 1) shares of made-up classes, which are linear in (outputs, rows) of lengths up to 1.

    Fisher's criterion for them is the squared multiple correlation with the target, so the network fits least squares.
    """
    classes = len(target) + 1
    return (1 + target.T @ class_scores(np.full(classes, 1 / classes)).T / classes) / classes


def _samples(job: PartJob, sampled_x: np.ndarray, basis: np.ndarray | None) -> tuple[Sample, Sample]:
    """The rows to train on and those to test on, with the classes that the criterion is to separate."""
    x, folds = job.all_rows
    training, tested = folds.by_strata(x if basis is None else x @ basis), job.rows.folds.by_strata(sampled_x)
    target, sampled_target = folds.loss.least_squares_target, job.rows.folds.loss.least_squares_target
    if target is not None and sampled_target is not None and job.options.optimizer == "lbfgs":
        reach = float(np.linalg.norm(target, axis=0).max()) or 1.0
        training = replace(training, target=_memberships(target / reach))
        tested = replace(tested, target=_memberships(sampled_target / reach))
    return training, tested


def _prepare_search(job: PartJob, training: Sample, tested: Sample) -> PenaltySearch:
    options, recipe, folds = job.options, job.recipe, job.all_rows.folds
    shape = Shape((training.x.shape[1], *recipe.hidden), options.activation)
    epochs = options.epochs or max(1, round(options.usual_epochs * recipe.stage_share))
    usual_stages = 2 + sum(min(5, len(path.penalties) + 1) for path in recipe.network_paths)
    counter = EpochCounter(job.progress, epochs * folds.trials * usual_stages)
    trainers = [replace(_trainer(job, shape, training, trial), counter=counter) for trial in range(folds.trials)]
    held = [np.flatnonzero(job.rows.folds.fold_of_row == trial) for trial in range(folds.trials)]
    deadline = options.max_seconds and time.perf_counter() + options.max_seconds
    return PenaltySearch(trainers, tested, held, job.context.seed, epochs, deadline)


def _trainer(job: PartJob, shape: Shape, sample: Sample, trial: int) -> Trainer:
    options, threads, rows = job.options, job.context.threads, np.flatnonzero(job.all_rows.folds.fold_of_row != trial)
    if not job.recipe.trains_in_batches:
        return Trainer.on(options, shape, sample, rows, threads)
    rng = np.random.default_rng([job.context.seed, _BATCHES_STREAM, trial])
    return MinibatchTrainer.over(options, shape, deal_batches(sample, rows, options.chosen_precision, rng), threads)


def _best_stages(search: PenaltySearch, job: PartJob) -> list[Stage]:
    recipe, history = job.recipe, job.context.history
    if job.options.fixed_penalty is not None:
        return [search.at_fixed_penalty(job.options.fixed_penalty, history)]
    first, *others = (path.scaled(min(1, job.dispersion / recipe.quiet_noise)) for path in recipe.network_paths)
    patience = len(first.penalties) if recipe.trains_in_batches else 1  # their path is short, and its steps are long
    stages = best_stages(search.follow(first, history), recipe.stages_kept if others else 1, patience)
    if history is not None:
        del history.rows[stages[0].history_length :]
    if search.is_out_of_time:
        return stages
    for path in others:
        stages += best_stages(search.follow(path), recipe.stages_kept, patience=1)
    stages.sort(key=lambda stage: stage.loss)
    for _ in range(recipe.most_extensions):
        longer = search.extend(stages[0], first)
        gain = 1 - longer.loss / (stages[0].loss or 1)
        stages[0] = longer if gain > 0 else stages[0]
        if gain < recipe.gain_worth_extending or not stages[0].loss:
            break
    return stages


def _member(
    networks: list[TrainedNetwork], job: PartJob, folds: Folds, x: np.ndarray, basis: np.ndarray | None
) -> Member:
    """The output is fitted on the principal components of the last layer, on which it converges quickly."""
    recipe = job.recipe
    features = np.ones((folds.trials, recipe.hidden[-1] + 1, len(x)), np.float32)
    rotations = []
    for network, components in zip(networks, features[:, 1:], strict=True):
        units = network.units(x)
        means = units.mean(axis=0, dtype=float)
        units -= means
        axes = np.linalg.eigh(units.T @ units)[1]
        np.matmul(axes.T, units.T, out=components)
        rotations.append((means, axes))
    penalty = max(networks[0].penalty, recipe.least_network_penalty * job.dispersion)
    if solve := exact_solver(features, folds):
        ridge = recipe.exact_output_share * penalty
        coefficients = solve(ridge)
    else:
        ridge = recipe.output_penalty_share * penalty
        start, curvatures = first_coefficients(folds, features.shape[1]), usual_curvatures(features, folds)
        coefficients = fit_ridge(features, folds, start, ridge, curvatures, recipe.output_iterations)
    models = []
    for network, (means, axes), own in zip(networks, rotations, coefficients, strict=True):
        table = folds.loss.to_scores(own)
        slopes = axes @ table[1:]
        shape, weights = on_inputs(network.shape, network.weights, basis)
        models.append(Blend(table[0] - means @ slopes, (Networks(slopes[None], shape, weights[None]),)))
    return Member(assess_stage(features, folds, ridge, coefficients).held_outputs, models, network_details(networks))
