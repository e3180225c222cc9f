"""A whole fit of the blend: every part on the same inner folds, their weights, and the mean over folds."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from nldacli.models.blend.curves import fit_additive, fit_linear
from nldacli.models.blend.members import Member, Part, PartJob, Rows
from nldacli.models.blend.radial import fit_radial
from nldacli.models.blend.thinning import at_most, thin_commonest_stratum
from nldacli.models.interface import Fit, FitContext, FitDetails, HeldOut, Sample
from nldacli.models.linear.discriminant import fisher_step, moments_of, unit_columns
from nldacli.models.linear.folds import Folds
from nldacli.models.recipe import BATCHING, SAMPLING, Recipe, TableShape, make_recipe, plan_for_few_events
from nldacli.models.terms import Blend
from nldacli.optim.non_negative import minimise_non_negative

if TYPE_CHECKING:
    from nldacli.models.network.options import NldaOptions

_FOLDS_STREAM = 1000


def _fit_trees(job: PartJob) -> list[Member]:
    from nldacli.models.blend.trees import fit_trees  # brings in Numba, which prediction does without

    return fit_trees(job)


def _fit_networks(job: PartJob) -> list[Member]:
    from nldacli.models.blend.networks import fit_networks

    return fit_networks(job)


PARTS = {
    "linear": Part(fit_linear, usual_weight=0.8, usual_time=0.03),
    "additive": Part(fit_additive, usual_weight=0.15, usual_time=0.07),
    "radial": Part(fit_radial, usual_weight=0.15, usual_time=0.04),
    "network": Part(_fit_networks, usual_weight=0.3, usual_time=0.7),
    "trees": Part(_fit_trees, usual_weight=0.4, usual_time=0.2),
}


def fit_blend(options: "NldaOptions", sample: Sample, context: FitContext) -> Fit:
    rng = np.random.default_rng([context.seed, _FOLDS_STREAM])
    events = sample.outcome.count_events(sample.target, None, None) if sample.outcome.horizons else None
    plan = None if events is None else plan_for_few_events(events, sample.x.shape[1])
    table = Rows(sample.x, Folds.of(sample, rng, plan))
    job = plan_job(options, table, context, rng)
    if plan is not None:
        job = replace(job, recipe=job.recipe.for_few_events(options.parts is None))
    folds, members = job.rows.folds, _fit_parts(job)
    parts = np.array([part for part, found in members.items() for _ in found])
    flat = [member for found in members.values() for member in found]
    held_outputs = np.array([member.held_outputs for member in flat])
    usual = np.array([PARTS[part].usual_weight / len(members[part]) for part in parts])
    usual *= _trust(held_outputs, folds, job.recipe)
    weights = _weigh_members(held_outputs, folds, usual / usual.sum(), job.recipe)

    rest = (1 - weights.sum()) * folds.constant  # of the weight, which goes to the model that knows no input
    constant, trials = (1.0, Blend(folds.loss.to_scores(rest) + folds.loss.origin)), range(folds.trials)
    kept = [(float(weight), member) for weight, member in zip(weights, flat, strict=True) if weight]
    final = [(weight / len(trials), one) for weight, member in kept for one in member.final_models()]
    model = Blend.weighted_sum([constant, *final])
    fold_models = tuple(
        Blend.weighted_sum([constant, *((weight, member.models[trial]) for weight, member in kept)]) for trial in trials
    )
    held, held_folds = table.folds.held, table.folds.fold_of_row[table.folds.held]
    if job.rows is table:
        scores = folds.loss.to_scores(np.tensordot(weights, held_outputs, 1) + rest[:, None]) + folds.loss.origin
    else:
        scores = np.empty((len(held), len(model.intercepts)))
        for trial, fold_model in enumerate(fold_models):
            scores[held_folds == trial] = fold_model.scores(sample.x[held[held_folds == trial]])

    details = _network_details(members, flat, weights) | _shares(parts, weights if weights.any() else usual)
    details["recipe"] = job.recipe.describe()
    if sample.outcome.has_classes:
        projected = at_most(job.all_rows, SAMPLING.rows_for_projection, rng)
        model = _with_projection(model, projected, sample.outcome.contrasts)
    history = context.history.rows if context.history else []
    return Fit(model, details, history, held_out=HeldOut(held, held_folds, scores, fold_models))


def plan_job(options: "NldaOptions", table: Rows, context: FitContext, rng: np.random.Generator) -> PartJob:
    """The rows that the parts are fitted to, and the recipe for so many."""
    all_rows = thin_commonest_stratum(table, rng)
    rows = at_most(all_rows, SAMPLING.most_rows, rng)
    (count, inputs), folds = all_rows.x.shape, rows.folds
    is_squared = folds.loss.least_squares_target is not None
    in_batches = count > BATCHING.least_table and options.leaves_training_open
    shape = TableShape(
        count, len(rows.x), inputs, folds.loss.outputs, folds.trials, folds.tests_every_row, is_squared, in_batches
    )
    classes = folds.loss.outputs + 1 if is_squared else folds.strata_count
    network = options.shape(count, min(inputs, count), classes)  # it trains in the span of the rows
    parts = [name for name in PARTS if name in options.chosen_parts]
    return PartJob(options, make_recipe(shape, network, parts, options.parts is None), context, all_rows, rows)


def _fit_parts(job: PartJob) -> dict[str, list[Member]]:
    chosen = {name: PARTS[name] for name in job.recipe.parts}
    whole, done = sum(part.usual_time for part in chosen.values()), 0.0
    members: dict[str, list[Member]] = {}

    def loss_of(member: Member) -> float:
        return job.rows.folds.held_out_loss(member.held_outputs)

    for name, part in chosen.items():

        def progress(share: float, start: float = done, length: float = part.usual_time) -> None:
            if job.context.progress is not None:
                job.context.progress((start + share * length) / whole)

        earlier = (member for found in members.values() for member in found)
        members[name] = part.fit(replace(job, leader=min(earlier, key=loss_of, default=None), progress=progress))
        progress(1.0)
        done += part.usual_time
    return members


def _trust(held_outputs: np.ndarray, folds: Folds, recipe: Recipe) -> np.ndarray:
    """From 1 for the best member down. A few hard rows cannot fix the weights, but they do show the weak members."""
    losses = np.array([folds.held_out_loss(outputs) for outputs in held_outputs])
    doubts = (losses - losses.min()) / folds.dispersion(losses.min()) / recipe.loss_to_doubt
    return np.exp(-doubts.clip(max=recipe.most_doubt))


def _weigh_members(held_outputs: np.ndarray, folds: Folds, usual: np.ndarray, recipe: Recipe) -> np.ndarray:
    """Non-negative w for which constant + Σ w · (member − constant) has the least penalised loss on held-out rows.

    `held_outputs` is (members, outputs, held-out rows), and the penalty pulls the weights towards `usual`. All of them
    are 0 where the members know nothing.
    """
    constant, weights = folds.constant[:, None], folds.weights[folds.held]
    departures = (held_outputs - constant).reshape(len(usual), -1)
    least_loss = min(folds.held_out_loss(outputs) for outputs in held_outputs)
    dispersion = folds.dispersion(least_loss)
    precision = recipe.weight_pull * (1 + (recipe.small_loss / (1 + least_loss / dispersion)) ** 2)
    weights = weights / dispersion

    def loss_and_gradient(members: np.ndarray, theirs: np.ndarray) -> tuple[float, np.ndarray]:
        trial = np.bincount(members, theirs, len(usual))
        errors = constant + (trial @ departures).reshape(held_outputs.shape[1:])
        pull = precision * (trial - usual - recipe.free_share * (trial - usual).mean())
        loss = folds.loss_of_held.evaluate(errors, weights) + pull @ (trial - usual) / 2
        return loss, (departures @ (errors * weights).ravel() + pull)[members]

    def solve(start: np.ndarray) -> np.ndarray:
        """A member that starts without weight gets none."""
        members = np.flatnonzero(start)
        theirs = minimise_non_negative(partial(loss_and_gradient, members), start[members])
        return np.bincount(members, theirs, len(usual))

    found = solve(usual)
    kept = np.where(found >= recipe.least_weight, found, 0.0)
    return solve(kept) if kept.any() and (kept != found).any() else kept


def _network_details(members: dict[str, list[Member]], flat: list[Member], weights: np.ndarray) -> FitDetails:
    """Those of the best network, and how many networks the blend keeps."""
    if not (networks := members.get("network")):
        return {}
    kept = {id(member) for member, weight in zip(flat, weights, strict=True) if weight}
    return networks[0].details | {"members": sum(len(member.models) for member in networks if id(member) in kept)}


def _shares(parts: np.ndarray, weights: np.ndarray) -> FitDetails:
    return {f"weight_{name}": float(weights[parts == name].sum() / weights.sum()) for name in reversed(PARTS)}


def _with_projection(model: Blend, rows: Rows, contrasts: np.ndarray) -> Blend:
    """Fisher's vectors for the blend's scores on its training rows."""
    sample, count = rows.folds.by_strata(rows.x), contrasts.shape[1]
    moments = moments_of(sample, lambda block: model.scores(block) @ contrasts)
    found = fisher_step(moments, sample.priors)[0]
    vectors = unit_columns(np.pad(found, ((0, 0), (0, count - found.shape[1]))))
    return replace(model, vectors=contrasts @ vectors, class_means=(moments[count:-1] + moments[-1]) @ vectors)
