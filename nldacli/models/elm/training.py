"""Training one network of random neurons, and a committee of them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nldacli.models.elm.groups import independent_rows
from nldacli.models.elm.layer import HiddenLayer, draw_layer, merge_layers
from nldacli.models.elm.options import CommitteeOptions, ElmOptions
from nldacli.models.elm.pruning import fit_pruned

# The ranking sees every row. With fewer rows a neuron, it would overfit without raising the leave-one-out error.
ROWS_PER_NEURON = 3
SHARE_VARIANCE = 0.01  # of the Gaussian prior on a member's share, which keeps a small table's committee near a mean


@dataclass(frozen=True)
class Problem:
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
class Member:
    network: Network
    error: float  # the mean squared error of its left-out outputs
    outputs: np.ndarray  # (outputs, rows): what a committee is fitted on


def train_members(problem: Problem, options: ElmOptions, rng: np.random.Generator) -> list[Member]:
    """The members of a committee, or the one network of another kind."""
    x, target, weights, groups = problem.x, problem.target, problem.weights, problem.groups
    intercept = options.preset != "paper"
    most = math.ceil(problem.independent_rows / ROWS_PER_NEURON) if options.prunes else None
    relevance = np.linalg.norm((target if weights is None else target * weights) @ x, axis=0) / len(x) + 1e-6

    def train() -> Member:
        layer = draw_layer(x, groups, relevance, options, rng)
        fit = fit_pruned(
            lambda rows: layer.activations(x[rows]), target, weights, intercept=intercept, most=most, groups=groups
        )
        network = Network(layer.subset(fit.kept), fit.coefficients[fit.kept], fit.intercept, fit.left_out)
        return Member(network, fit.errors[fit.kept.sum()], fit.left_out if options.preset == "default" else fit.fitted)

    return [train() for _ in range(options.members if isinstance(options, CommitteeOptions) else 1)]


def best_member(members: list[Member]) -> Member:
    return min(members, key=lambda member: member.error)


def combine(members: list[Member], problem: Problem, options: ElmOptions) -> tuple[Network, int]:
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
