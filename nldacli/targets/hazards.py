"""The two losses for a time to an event. A score is the logarithm of the cumulative hazard within a step of time."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from nldacli.targets.follow_up import FollowUp, sums_from
from nldacli.targets.interface import Loss

_LEAST_HAZARD = 1e-12  # of a step without events
_MOST_OUTPUT = 15.0


def _log_by_step(times: np.ndarray, hazards: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Step k ends at edges[k], which it includes."""
    return np.log(np.bincount(edges.searchsorted(times), hazards, len(edges) + 1)[:-1].clip(_LEAST_HAZARD))


@dataclass(frozen=True)
class HazardLoss(Loss):
    """Minus the log-likelihood of hazards that are Kaplan–Meier's times exp(basis @ outputs) in each step.

    The basis lets an effect change over time, and its intercepts adapt the baseline. A row's loss is the hazard that
    it survived, less the log-chance of its event, in Kalbfleisch and Prentice's form, which is exact for tied times.
    Unlike a partial likelihood it is a sum over rows, so rows can be sampled, and models of other folds compared.

    The target's lines are the Kaplan–Meier hazard that a row survived in each step, the basis at its event, that
    hazard's jump at its event, and whether it had one.
    """

    basis: np.ndarray  # (steps, outputs)
    log_hazards: np.ndarray  # (steps,) Kaplan–Meier's

    @classmethod
    def of(cls, follow_up: FollowUp, edges: np.ndarray, basis: np.ndarray) -> Self:
        chances, places = follow_up.timeline.hazards, follow_up.places
        # If the last rows all have the event, its hazard is infinite whatever their inputs, and tells nothing.
        is_finite = chances < 1 - 1e-9
        jumps = -np.log1p(-np.where(is_finite, chances, 1 - 1 / np.e))
        has_event, cumulative = follow_up.has_event & is_finite[places], np.append(0, np.cumsum(jumps * is_finite))
        survived = cumulative[places + ~has_event]
        ends = cumulative[follow_up.passed(edges), None]
        exposures = np.diff(np.minimum(survived, ends), axis=0, prepend=0)
        steps = edges.searchsorted(follow_up.times)[places]
        has_event &= steps < len(edges)  # new rows can be followed for longer than a model reaches
        lines = [exposures, basis.take(steps, axis=0, mode="clip").T, np.where(has_event, jumps[places], 1), has_event]
        return cls(np.vstack(lines), basis, _log_by_step(follow_up.times, jumps, edges))

    @property
    def outputs(self) -> int:
        return self.basis.shape[1]

    def best_constant(self, weights: np.ndarray) -> np.ndarray:
        return np.zeros(self.outputs)

    def evaluate(self, outputs: np.ndarray, weights: np.ndarray) -> float:
        basis, own_basis, has_event, survived, jumps = self._hazards(outputs)
        chances = -np.expm1(-jumps)
        losses = survived.sum(axis=-2, keepdims=True) - has_event * np.log(chances)
        np.matmul(basis.T, survived, out=outputs)
        outputs -= own_basis * (has_event * jumps * (1 - chances) / chances)
        return float((losses * weights).sum(dtype=float))

    def curvature(self, outputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
        basis, own_basis, has_event, survived, jumps = self._hazards(outputs)
        ratios = jumps / -np.expm1(-jumps)
        return basis.T**2 @ survived + own_basis**2 * (has_event * (ratios - jumps) * (ratios - 1)).clip(0)

    def to_scores(self, values: np.ndarray) -> np.ndarray:
        return super().to_scores(values) @ self.basis.T

    @property
    def origin(self) -> np.ndarray:
        return self.log_hazards

    def _hazards(self, outputs: np.ndarray) -> tuple[np.ndarray, ...]:
        """In the outputs' precision: the basis, that at each row's event, whether it has one, and its two hazards."""
        target = self._single_target if outputs.dtype == np.float32 else self.target
        basis, steps = self.basis.astype(outputs.dtype), len(self.basis)
        bounded, own_basis = outputs.clip(-_MOST_OUTPUT, _MOST_OUTPUT), target[steps:-2]
        survived = basis @ bounded
        np.exp(survived, out=survived)
        survived *= target[:steps]
        jumps = target[-2] * np.exp((own_basis * bounded).sum(axis=-2, keepdims=True))
        return basis, own_basis, target[-1], survived, jumps.clip(max=50)

    @cached_property
    def _single_target(self) -> np.ndarray:
        return self.target.astype(np.float32)


class _RiskSets(NamedTuple):
    """In order of time, (…, 1, rows). The rows of d tied events each stand for one of Efron's d terms."""

    hazards: np.ndarray  # each row's, relative
    shares: np.ndarray  # the term's weight, which is the mean of the tied events' weights; 0 for a row that has none
    totals: np.ndarray  # the weighted hazard of the term's risk set
    gone: np.ndarray  # the share of the tied events that has left that set


@dataclass(frozen=True)
class PartialLikelihood(Loss):
    """Minus the logarithm of Cox's partial likelihood, with Efron's rule for ties. The target is times and events."""

    steps: int

    @property
    def outputs(self) -> int:
        return 1

    def best_constant(self, weights: np.ndarray) -> np.ndarray:
        return np.zeros(1)

    def evaluate(self, outputs: np.ndarray, weights: np.ndarray) -> float:
        sets, has_event = self._risk_sets(outputs, weights), self.target[1, self._order]
        own = weights[..., self._order] * has_event * np.log(sets.hazards)
        # In units of the mean weight, so that the loss is proportional to the weights, and positive.
        value = (sets.shares * np.log(sets.totals / weights.mean())).sum() - own.sum()
        outputs[..., self._order] = sets.hazards * self._summed_over_terms(sets, 1) - has_event
        return float(value)

    def curvature(self, outputs: np.ndarray, weights: np.ndarray) -> np.ndarray:
        sets, curvature = self._risk_sets(outputs, weights), np.empty_like(outputs)
        squares = weights[..., self._order] * sets.hazards * self._summed_over_terms(sets, 2)
        curvature[..., self._order] = sets.hazards * (self._summed_over_terms(sets, 1) - squares)
        return curvature

    def to_scores(self, values: np.ndarray) -> np.ndarray:
        return super().to_scores(values).repeat(self.steps, axis=-1)

    def baseline(self, outputs: np.ndarray, weights: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """The scores of a row whose output is 0, given the fitted outputs (rows,)."""
        sets = self._risk_sets(outputs, weights)
        return _log_by_step(self.target[0, self._order], sets.shares / sets.totals, edges) - outputs.max()

    def influences(self, outputs: np.ndarray, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
        """(rows, inputs): the derivative of the gradient by each row's weight, times that weight.

        A row also changes the mean input of every risk set that it is in, which its own gradient does not show.
        """
        sets, order = self._risk_sets(outputs, weights), self._order
        has_event, weights, inputs = self.target[1, order], weights[order], x[order].T
        means = self._mean_inputs(sets, weights, inputs)
        own = has_event * (inputs - self._of_tied(means * has_event) / self._of_tied(has_event).clip(1))
        expected = inputs * self._summed_over_terms(sets, 1)
        expected -= self._summed_over_terms(sets._replace(shares=sets.shares * means), 1)
        return (weights * (sets.hazards * expected - own)).T[np.argsort(order)]

    def information(self, outputs: np.ndarray, weights: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The Hessian by the slopes of `x`: the sum of the covariances of the inputs in the risk sets."""
        sets, inputs = self._risk_sets(outputs, weights), x[self._order].T
        weights = weights[self._order]
        means = self._mean_inputs(sets, weights, inputs)
        squares = (inputs * (weights * sets.hazards * self._summed_over_terms(sets, 1))) @ inputs.T
        return squares - (means * sets.shares) @ means.T

    def _mean_inputs(self, sets: _RiskSets, weights: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """(inputs, rows): in each term's risk set. All are in order of time."""
        weighted = weights * sets.hazards * inputs
        tied = self._of_tied(weighted * self.target[1, self._order])
        return (sums_from(weighted)[:, self._first] - sets.gone * tied) / sets.totals

    def _risk_sets(self, outputs: np.ndarray, weights: np.ndarray) -> _RiskSets:
        outputs, weights = outputs[..., self._order].astype(float), weights[..., self._order].astype(float)
        hazards = np.exp((outputs - outputs.max(axis=-1, keepdims=True)).clip(-200))
        is_term = self.target[1, self._order] * (weights > 0)
        tied, earlier = self._of_tied(is_term).clip(1), np.cumsum(is_term, axis=-1) - is_term
        gone = (earlier - earlier[..., self._first]) / tied
        totals = sums_from(weights * hazards)[..., self._first] - gone * self._of_tied(weights * hazards * is_term)
        return _RiskSets(hazards, is_term * self._of_tied(weights * is_term) / tied, np.where(is_term, totals, 1), gone)

    def _summed_over_terms(self, sets: _RiskSets, power: int) -> np.ndarray:
        """For each row, Σ share · (the part of the row that is in the term's risk set / total) ** power."""
        terms = sets.shares / sets.totals**power
        missed = self.target[1, self._order] * self._of_tied(terms * (1 - (1 - sets.gone) ** power))
        return np.cumsum(terms, axis=-1)[..., self._last] - missed

    def _of_tied(self, values: np.ndarray) -> np.ndarray:
        """For each row, the sum over the rows of its time."""
        starts, sizes = self._ties
        return np.add.reduceat(values, starts, axis=-1).repeat(sizes, axis=-1)

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(self.target[0], kind="stable")

    @cached_property
    def _ties(self) -> tuple[np.ndarray, np.ndarray]:
        _, starts, sizes = np.unique(self.target[0, self._order], return_index=True, return_counts=True)
        return starts, sizes

    @cached_property
    def _first(self) -> np.ndarray:
        """For each row, the first of its time."""
        return np.repeat(*self._ties)

    @cached_property
    def _last(self) -> np.ndarray:
        starts, sizes = self._ties
        return np.repeat(starts + sizes - 1, sizes)
