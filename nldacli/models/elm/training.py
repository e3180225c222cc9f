"""Training one network of random neurons, and a committee of them, on a centred target of order 1."""

import math
from dataclasses import dataclass

import numpy as np

from nldacli.models.elm.layer import HiddenLayer, draw_layer, merge_layers
from nldacli.models.elm.options import CommitteeOptions, ElmOptions
from nldacli.models.elm.pruning import fit_pruned

ROWS_PER_NEURON = 3  # the ranking sees every row, so a longer prefix earns its leave-one-out error by selection alone
SHARE_VARIANCE = 0.01  # of the Gaussian prior on a member's share, which keeps a small table's committee near a mean


@dataclass(frozen=True)
class Network:
    layer: HiddenLayer
    output_weights: np.ndarray  # (neurons, outputs)
    output_biases: np.ndarray  # (outputs,)
    left_out: np.ndarray  # (outputs, rows): leave-one-out outputs


@dataclass(frozen=True)
class Member:
    network: Network
    error: float  # of its leave-one-out outputs
    votes: np.ndarray  # (outputs, rows): the outputs that a committee is fitted on


def train_members(
    x: np.ndarray, target: np.ndarray, weights: np.ndarray | None, options: ElmOptions, rng: np.random.Generator
) -> list[Member]:
    """The members of a committee, or the one network of another kind. x is (rows, inputs), target (outputs, rows)."""
    paper = options.preset == "paper"
    most = math.ceil(len(x) / ROWS_PER_NEURON) if options.prunes else None
    relevance = np.linalg.norm((target if weights is None else target * weights) @ x, axis=0) / len(x) + 1e-6

    def train() -> Member:
        layer = draw_layer(x, relevance, options, rng)
        fit = fit_pruned(lambda rows: layer.activations(x[rows]), target, weights, intercept=not paper, most=most)
        network = Network(layer.keeping(fit.kept), fit.coefficients[fit.kept], fit.intercept, fit.left_out)
        return Member(network, fit.errors[fit.kept.sum()], fit.fitted if paper else fit.left_out)

    return [train() for _ in range(options.members if isinstance(options, CommitteeOptions) else 1)]


def best_member(members: list[Member]) -> Member:
    return min(members, key=lambda member: member.error)


def combine(
    members: list[Member], target: np.ndarray, weights: np.ndarray | None, options: ElmOptions
) -> tuple[Network, int]:
    """The committee Σ share_m · member_m as one network, and the number of members in it.

    A member has one share for all outputs, so each pair of an output and a row is a case of the second fit.
    """
    best = best_member(members)
    # The leave-one-out output of a member with no neurons is the target times −1/(rows − 1), which a fit would find.
    members = [member for member in members if len(member.network.layer)]
    if not members:
        return best.network, 1
    votes = np.stack([member.votes.ravel() for member in members])
    case_weights = None if weights is None else np.tile(weights, len(target))
    fit = fit_pruned(
        lambda cases: votes[:, cases],
        target.reshape(1, -1),
        case_weights,
        intercept=False,
        most=len(members),
        shrinkage=0.0 if options.preset == "paper" else best.error / SHARE_VARIANCE,
    )
    if not fit.kept.any():
        return best.network, 1
    kept = [(fit.coefficients[place, 0], members[place].network) for place in np.flatnonzero(fit.kept)]
    layer, output_weights = merge_layers(
        [network.layer for _, network in kept], [share * network.output_weights for share, network in kept]
    )
    output_biases = np.sum([share * network.output_biases for share, network in kept], axis=0)
    left_out = np.sum([share * network.left_out for share, network in kept], axis=0)
    return Network(layer, output_weights, output_biases, left_out), len(kept)
