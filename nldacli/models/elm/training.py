"""Training one network of random neurons and a committee of them, and correcting their left-out outputs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nldacli.models.elm.groups import independent_rows, merge_copies
from nldacli.models.elm.layer import HiddenLayer, draw_layer, merge_layers
from nldacli.models.elm.options import CommitteeOptions, ElmOptions
from nldacli.models.elm.pruning import fit_pruned
from nldacli.models.interface import Fit, HeldOut, Sample
from nldacli.models.steps import calibrate

# The ranking sees every row. With fewer rows a neuron, it would overfit without raising the leave-one-out error.
ROWS_PER_NEURON = 3
SHARE_VARIANCE = 0.01  # of the Gaussian prior on a member's share, which keeps a small table's committee near a mean
_FOLDS = 5
_TESTED_SHARE, _MOST_FLATTERY = 0.25, 2.0


@dataclass(frozen=True)
class ElmProblem:
    x: np.ndarray  # (rows, inputs), standardised
    target: np.ndarray  # (outputs, rows), centred and of order 1
    weights: np.ndarray | None  # (rows,) with mean 1
    groups: np.ndarray | None  # (rows,) numbered from 0

    @cached_property
    def independent_rows(self) -> float:
        return independent_rows(self.target, self.groups)

    @property
    def row_worth(self) -> float:
        """The share of an independent row that each row counts for."""
        return self.independent_rows / len(self.x)

    def error(self, outputs: np.ndarray) -> float:
        """The weighted mean squared error of outputs (outputs, rows)."""
        return float(np.average(np.mean((outputs - self.target) ** 2, axis=0), weights=self.weights))


@dataclass(frozen=True)
class Network:
    layer: HiddenLayer
    output_weights: np.ndarray  # (neurons, outputs)
    output_biases: np.ndarray  # (outputs,)
    left_out: np.ndarray  # (outputs, rows): each row's outputs from a fit without it and its group


@dataclass(frozen=True)
class CommitteeMember:
    network: Network
    error: float  # the mean squared error of its left-out outputs
    outputs: np.ndarray  # (outputs, rows): what a committee is fitted on


def train_members(problem: ElmProblem, options: ElmOptions, rng: np.random.Generator) -> list[CommitteeMember]:
    """The members of a committee, or the one network of another kind."""
    x, target, weights, groups = problem.x, problem.target, problem.weights, problem.groups
    intercept = options.preset != "paper"
    most = math.ceil(problem.independent_rows / ROWS_PER_NEURON) if options.prunes else None
    relevance = np.linalg.norm((target if weights is None else target * weights) @ x, axis=0) / len(x) + 1e-6

    def train() -> CommitteeMember:
        layer = draw_layer(x, groups, relevance, options, rng)
        fit = fit_pruned(
            lambda rows: layer.activations(x[rows]), target, weights, intercept=intercept, most=most, groups=groups
        )
        network = Network(layer.subset(fit.kept), fit.coefficients[fit.kept], fit.intercept, fit.left_out)
        return CommitteeMember(
            network, fit.errors[fit.kept.sum()], fit.left_out if options.preset == "default" else fit.fitted
        )

    return [train() for _ in range(options.members if isinstance(options, CommitteeOptions) else 1)]


def best_member(members: list[CommitteeMember]) -> CommitteeMember:
    return min(members, key=lambda member: member.error)


def combine(members: list[CommitteeMember], problem: ElmProblem, options: ElmOptions) -> tuple[Network, int]:
    """The committee Σ share_m · member_m as one network, and the number of members in it.

    A member has one share for all outputs, so each pair of an output and a row is a case of this second fit.
    """
    best, target = best_member(members), problem.target
    # The left-out output of a member with no neurons is the target times −1/(rows − 1), which the fit would exploit.
    members = [member for member in members if len(member.network.layer)]
    if not members:
        return best.network, 1
    outputs = np.stack([member.outputs.ravel() for member in members])
    weights, groups = (
        None if per_row is None else np.tile(per_row, len(target)) for per_row in (problem.weights, problem.groups)
    )
    fit = fit_pruned(
        lambda cases: outputs[:, cases],
        target.reshape(1, -1),
        weights,
        intercept=False,
        most=len(members),
        shrinkage=best.error / problem.row_worth / SHARE_VARIANCE if options.preset == "default" else 0.0,
        groups=groups,
    )
    if not fit.kept.any():
        return best.network, 1
    networks = [members[place].network for place in np.flatnonzero(fit.kept)]
    return weighted_sum(networks, fit.coefficients[fit.kept, 0]), len(networks)


def weighted_sum(networks: list[Network], shares: np.ndarray) -> Network:
    pairs = list(zip(shares, networks, strict=True))
    layer, output_weights = merge_layers(
        [network.layer for network in networks], [share * network.output_weights for share, network in pairs]
    )
    output_biases = np.sum([share * network.output_biases for share, network in pairs], axis=0)
    left_out = np.sum([share * network.left_out for share, network in pairs], axis=0)
    return Network(layer, output_weights, output_biases, left_out)


def with_honest_residuals(fit: Fit, refit: Callable[[Sample], Fit], sample: Sample, rng: np.random.Generator) -> Fit:
    """For a quantity: the left-out residuals are raised to the size of one refit's on rows that it has not seen."""
    is_held = sample.hold_out(_TESTED_SHARE, rng)
    if is_held.all() or not is_held.any():
        return fit
    held, inner = sample.subset(np.flatnonzero(is_held)), refit(merge_copies(sample.subset(np.flatnonzero(~is_held))))

    def raised(final: Fit, tested: Fit) -> Fit:
        assert final.held_out is not None
        residuals = sample.target - final.held_out.scores
        honest, flattered = (
            held.row_weights @ abs(each) for each in (held.target - tested.scores(held.x), residuals[is_held])
        )
        factors = np.divide(honest, flattered, out=np.ones_like(honest), where=flattered > 0).clip(1, _MOST_FLATTERY)
        return replace(final, held_out=HeldOut.of_each_row(sample.target - factors * residuals))

    best = fit.best_member and raised(fit.best_member, inner.best_member or inner)
    return replace(raised(fit, inner), best_member=best)


def calibrate_on_refits(fit: Fit, refit: Callable[[Sample], Fit], sample: Sample, rng: np.random.Generator) -> Fit:
    """The fit and its best member, each calibrated on rows that a whole fit of its kind had not seen.

    A pruned network's left-out outputs flatter it, since its neurons were chosen on every row.
    """
    folds = sample.folds(_FOLDS, rng)
    numbers = np.unique(folds[folds >= 0])
    if not len(numbers):
        return fit
    refits = [refit(merge_copies(sample.subset(np.flatnonzero(folds != number)))) for number in numbers]
    indicators = (sample.target == np.arange(len(sample.priors))[:, None]) - sample.priors[:, None]
    row_worth = independent_rows(indicators, sample.groups) / len(sample.x)
    held = np.flatnonzero(folds >= 0)

    def recalibrate(final: Fit, inner: list[Fit]) -> Fit:
        # A row that cannot be held out tells only how common its class is.
        estimates = np.tile(sample.priors, (len(sample.x), 1))
        for number, one in zip(numbers, inner, strict=True):
            estimates[folds == number] = one.model.scores(sample.x[folds == number])
        calibration = calibrate(estimates, sample.target, sample.weights, row_worth=row_worth)
        models = tuple(Fit(one.model, steps=(calibration,)) for one in inner)
        held_out = HeldOut(held, numbers.searchsorted(folds[held]), calibration.apply(estimates[held]), models)
        return replace(final, steps=(calibration,), held_out=held_out)

    best = fit.best_member and recalibrate(fit.best_member, [one.best_member or one for one in refits])
    return replace(recalibrate(fit, refits), best_member=best)
