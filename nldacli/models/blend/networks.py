"""The network part: hidden layers that separate the strata by Fisher's criterion, and an output fitted to the loss."""

import time
from dataclasses import replace

import numpy as np

from nldacli.errors import TrainingError
from nldacli.models.blend.members import Job, Member
from nldacli.models.blend.model import Blend
from nldacli.models.linear.folds import best_stages
from nldacli.models.linear.ridge import assess_stage, first_coefficients, fit_ridge, usual_curvatures
from nldacli.models.network.history import EpochCounter
from nldacli.models.network.search import PenaltySearch, Stage
from nldacli.models.network.shape import Shape, on_inputs, row_basis
from nldacli.models.network.trainer import TrainedNetwork, Trainer, network_details
from nldacli.models.terms import Networks


def fit_networks(job: Job) -> list[Member]:
    basis = row_basis(job.all_rows.x)
    x = (job.rows.x if basis is None else job.rows.x @ basis).astype(np.float32)
    try:
        stages = _best_stages(_prepare_search(job, x, basis), job if basis is None else _without_history(job))
    except TrainingError:  # no input tells the strata's means apart, so that Fisher's criterion is undefined
        if job.options.parts is not None:
            raise
        return []
    return [_member(stage.networks, job, x, basis) for stage in stages]


def _without_history(job: Job) -> Job:
    """A network in the span of the rows cannot be tested on others as it trains."""
    return replace(job, context=replace(job.context, history=None))


def _prepare_search(job: Job, sampled_x: np.ndarray, basis: np.ndarray | None) -> PenaltySearch:
    options, recipe, (x, folds) = job.options, job.recipe, job.all_rows
    training = folds.by_strata(x if basis is None else x @ basis)
    shape = Shape((training.x.shape[1], *recipe.hidden), options.activation)
    epochs = options.epochs or max(1, round(options.usual_epochs * recipe.stage_share))
    usual_stages = 2 + 5 * len(recipe.network_paths)
    counter = EpochCounter(job.progress, epochs * folds.trials * usual_stages)
    trainers = [
        Trainer.on(
            options, shape, training, np.flatnonzero(folds.fold_of_row != trial), job.context.threads, counter=counter
        )
        for trial in range(folds.trials)
    ]
    held = [np.flatnonzero(job.rows.folds.fold_of_row == trial) for trial in range(folds.trials)]
    deadline = options.max_seconds and time.perf_counter() + options.max_seconds
    return PenaltySearch(trainers, job.rows.folds.by_strata(sampled_x), held, job.context.seed, epochs, deadline)


def _best_stages(search: PenaltySearch, job: Job) -> list[Stage]:
    recipe, history = job.recipe, job.context.history
    if job.options.fixed_penalty is not None:
        return [search.at_fixed_penalty(job.options.fixed_penalty, history)]
    first, *others = recipe.network_paths
    stages = best_stages(search.follow(first, history), recipe.stages_kept if others else 1, patience=1)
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


def _member(networks: list[TrainedNetwork], job: Job, x: np.ndarray, basis: np.ndarray | None) -> Member:
    """The output is fitted on the principal components of the last layer, on which it converges quickly."""
    folds, recipe = job.rows.folds, job.recipe
    features = np.ones((folds.trials, recipe.hidden[-1] + 1, len(x)), np.float32)
    rotations = []
    for network, components in zip(networks, features[:, 1:], strict=True):
        units = network.units(x)
        means = units.mean(axis=0, dtype=float)
        units -= means
        axes = np.linalg.eigh(units.T @ units)[1]
        np.matmul(axes.T, units.T, out=components)
        rotations.append((means, axes))
    start, curvatures = first_coefficients(folds, features.shape[1]), usual_curvatures(features, folds)
    ridge = recipe.output_penalty_share * max(networks[0].penalty, recipe.least_network_penalty)
    coefficients = fit_ridge(features, folds, start, ridge, curvatures, recipe.output_iterations)
    models = []
    for network, (means, axes), own in zip(networks, rotations, coefficients, strict=True):
        table = folds.loss.to_scores(own)
        slopes = axes @ table[1:]
        shape, weights = on_inputs(network.shape, network.weights, basis)
        models.append(Blend(table[0] - means @ slopes, (Networks(slopes[None], shape, weights[None]),)))
    return Member(assess_stage(features, folds, ridge, coefficients).held_outputs, models, network_details(networks))
