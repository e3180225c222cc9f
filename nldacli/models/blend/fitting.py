"""A whole fit of the committee: every part on the same inner folds, their weights, and the mean over folds."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nldacli.models.blend.curves import fit_additive, fit_linear
from nldacli.models.blend.members import Job, Member, Rows
from nldacli.models.blend.model import Blend
from nldacli.models.blend.networks import fit_networks
from nldacli.models.blend.products import fit_products
from nldacli.models.blend.radial import fit_radial
from nldacli.models.blend.thinning import at_most, thin_commonest_class
from nldacli.models.blend.weighting import committee_weights
from nldacli.models.interface import Fit, FitContext, FitDetails, HeldOut, Sample
from nldacli.models.linear.discriminant import fisher_step, moments_of, softmax, unit_columns
from nldacli.models.linear.folds import Folds, by_class
from nldacli.models.network.options import NldaOptions


class _Part(NamedTuple):
    fit: Callable[[Job], list[Member]]
    usual_weight: float  # what the committee gives it before it has seen any held-out row
    usual_time: float


_PARTS = {
    "linear": _Part(fit_linear, 0.8, 0.03),
    "additive": _Part(fit_additive, 0.15, 0.07),
    "radial": _Part(fit_radial, 0.15, 0.04),
    "products": _Part(fit_products, 0.15, 0.2),
    "network": _Part(fit_networks, 0.3, 0.7),
}
_MOST_SAMPLED_ROWS = 60_000  # the parts with few coefficients gain little from more
_ROWS_FOR_PROJECTION = 10_000
_FOLDS_STREAM = 1000


def fit_blend(options: NldaOptions, sample: Sample, context: FitContext) -> Fit:
    rng = np.random.default_rng([context.seed, _FOLDS_STREAM])
    table = Rows(sample.x, Folds.of(sample, rng))
    all_rows = thin_commonest_class(table, rng)
    rows = at_most(all_rows, _MOST_SAMPLED_ROWS, rng)
    members = _members_by_part(Job(options, context, all_rows, rows, lambda share: None))
    parts = [part for part, found in members.items() for _ in found]
    flat = [member for found in members.values() for member in found]
    usual = np.array([_PARTS[part].usual_weight / len(members[part]) for part in parts])
    held_odds = np.array([member.held_odds for member in flat])
    weights = committee_weights(held_odds, rows.folds, usual / usual.sum())

    prior, trials = (1 - weights.sum(), Blend(by_class(rows.folds.prior_odds))), range(rows.folds.trials)
    kept = [(float(weight), member.models) for weight, member in zip(weights, flat, strict=True) if weight]
    model = Blend.weighted_sum([prior, *((weight / len(trials), one) for weight, models in kept for one in models)])
    fold_models = tuple(
        Blend.weighted_sum([prior, *((weight, models[trial]) for weight, models in kept)]) for trial in trials
    )
    held, held_folds = table.folds.held, table.folds.fold_of_row[table.folds.held]
    if rows is table:
        odds = np.tensordot(weights, held_odds, 1) + prior[0] * rows.folds.prior_odds[:, None]
        probabilities = softmax(by_class(odds))
    else:
        probabilities = np.empty((len(held), rows.folds.classes))
        for trial, fold_model in enumerate(fold_models):
            probabilities[held_folds == trial] = fold_model.probabilities(sample.x[held[held_folds == trial]])
    details = _details(members, parts, weights if weights.any() else usual, model)
    model = _with_projection(model, at_most(all_rows, _ROWS_FOR_PROJECTION, rng))
    history = context.history.rows if context.history else []
    return Fit(model, details, history, held_out=HeldOut(held, held_folds, probabilities, fold_models))


def _members_by_part(job: Job) -> dict[str, list[Member]]:
    chosen = {name: part for name, part in _PARTS.items() if name in job.options.chosen_parts}
    whole, done, members = sum(part.usual_time for part in chosen.values()), 0.0, {}
    for name, part in chosen.items():

        def progress(share: float, start: float = done, length: float = part.usual_time) -> None:
            if job.context.progress is not None:
                job.context.progress((start + share * length) / whole)

        members[name] = part.fit(replace(job, progress=progress))
        progress(1.0)
        done += part.usual_time
    return members


def _details(members: dict[str, list[Member]], parts: list[str], weights: np.ndarray, model: Blend) -> FitDetails:
    """The best network's details, and each part's share of the weight."""
    shares = {
        f"weight_{name}": float(weights[np.array(parts) == name].sum() / weights.sum()) for name in reversed(_PARTS)
    }
    if not members.get("network"):
        return shares
    return members["network"][0].details | {"members": len(model.networks)} | shares


def _with_projection(model: Blend, rows: Rows) -> Blend:
    """Fisher's vectors for the committee's log-odds on its training rows."""
    x, folds = rows
    sample, count = Sample(x, folds.labels, folds.classes, folds.weights), folds.classes - 1
    contrasts = np.linalg.qr(np.ones((folds.classes, 1)), mode="complete")[0][:, 1:]
    moments = moments_of(sample, lambda block: model.log_odds(block) @ contrasts)
    found = fisher_step(moments, sample.priors)[0]
    vectors = unit_columns(np.pad(found, ((0, 0), (0, count - found.shape[1]))))
    return replace(model, vectors=contrasts @ vectors, class_means=(moments[count:-1] + moments[-1]) @ vectors)
