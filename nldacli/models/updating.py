"""Adjusting a fitted model to new rows: a recalibration, other priors, and another decision."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from nldacli.models.cutoffs import ScoredRows, choose_cutoff
from nldacli.models.decisions import Decision
from nldacli.models.interface import Sample
from nldacli.models.options import DecisionOptions
from nldacli.models.predictor import Predictor
from nldacli.models.spread import conformal_quantiles
from nldacli.models.steps import PriorShift, Recalibration, Step, apply_steps, prior_ratios

_LEAST_SLOPE = 0.01  # a recalibration never turns the order of the rows round
_STEEPENING_PENALTY = 0.1  # too weak to show, unless the scores separate the rows and the slope would have no end
_INTERCEPT_PENALTY = 0.5  # about half an event's worth


def recalibrate(sample: Sample, with_slope: bool) -> Recalibration:
    """The line that gives the least loss, where `sample.x` are a model's scores.

    Scores of events, such as classes, share one slope, and each quantity has its own. There is an intercept for each
    output of the outcome's loss. Several are drawn a little towards 0, so that a class without rows stays possible.
    """
    from scipy.optimize import minimize  # slow to import, and not needed for prediction

    outcome, weights = sample.outcome, sample.row_weights / sample.row_weights.mean()
    loss, usual = outcome.loss_of_scores(sample.target, weights), outcome.loss(sample.target, weights)
    to_scores = loss.to_scores(np.eye(loss.outputs))  # (outputs, scores)
    # (intercepts, outputs). Where they are a level and then a shape, few events can pay for the level alone.
    directions = usual.to_scores(np.eye(usual.outputs)) @ np.linalg.pinv(to_scores)
    directions = directions[:1] if usual.outputs < loss.outputs and not with_slope else directions
    directions, count = directions / abs(directions).max(axis=1, keepdims=True), len(directions)
    outputs = np.ascontiguousarray(((sample.x - loss.origin) @ np.linalg.pinv(to_scores)).T)
    centres = np.average(outputs, axis=1, weights=weights)
    centred = outputs - centres[:, None]
    # (outputs, slopes). A slope's parameter is what it adds to an output that lies one standard deviation out.
    owners = np.ones((loss.outputs, 1)) if outcome.events else np.eye(loss.outputs)
    spreads = np.sqrt(np.average(centred**2, axis=1, weights=weights) @ owners / owners.sum(axis=0))
    is_free = with_slope & (spreads > 1e-9)
    units = np.where(is_free, spreads, 1)
    pull = _INTERCEPT_PENALTY if outcome.events and count > 1 else 0.0

    def loss_and_gradient(line: np.ndarray) -> tuple[float, np.ndarray]:
        intercepts, gains = line[:count], line[count:]
        moved = outputs + (intercepts @ directions)[:, None] + (owners @ (gains / units))[:, None] * centred
        steepening = gains.clip(0)
        value = loss.evaluate(moved, weights)
        value += (pull * intercepts @ intercepts + _STEEPENING_PENALTY * steepening @ steepening) / 2
        by_shifts, by_gains = moved @ weights, (moved * centred) @ weights @ owners / units
        gradient = [directions @ by_shifts + pull * intercepts, by_gains + _STEEPENING_PENALTY * steepening]
        return value / len(weights), np.concatenate(gradient) / len(weights)

    limits = [((_LEAST_SLOPE - 1) * unit, None) if free else (0, 0) for unit, free in zip(units, is_free, strict=True)]
    bounds = [(None, None)] * count + limits
    precision = {"ftol": 1e-14, "gtol": 1e-9}
    found = minimize(
        loss_and_gradient, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds, options=precision
    )
    shifts, slopes = found.x[:count] @ directions, 1 + found.x[count:] / units
    intercepts = (shifts + (1 - owners @ slopes) * centres) @ to_scores + (1 - slopes) * loss.origin
    return Recalibration(np.broadcast_to(slopes, intercepts.shape).copy(), intercepts)


def is_flattened(step: Recalibration) -> bool:
    """Whether the rows would have had a slope of 0 or less."""
    return bool(step.slopes.min() < 1.001 * _LEAST_SLOPE)


def _with_new_intervals(predictor: Predictor, sample: Sample, fitted: int) -> Predictor:
    """Their widths keep their pattern, and get the quantiles of these rows' errors, after so many parameters."""
    spreads, rows = [], len(sample.x)
    for output, spread in enumerate(predictor.spreads):
        actual, predicted = sample.target[:, output], predictor.expected(sample.x)[:, [output]]
        ratios = (actual - predicted[:, 0]) / spread.size(sample.x, predicted)[:, 0]
        ratios *= np.sqrt((rows + fitted) / max(rows - fitted, 1))  # a new row's error is larger than a fitted one's
        ratios, log_odds = conformal_quantiles(ratios, sample.row_weights, sample.groups)
        floor = spread.floor if actual.min() >= 0 else None
        spreads.append(replace(spread, ratios=ratios, log_odds=log_odds, floor=floor))
    return replace(predictor, spreads=tuple(spreads))


class Adjusted(NamedTuple):
    predictor: Predictor
    shares: np.ndarray | None  # as a SavedModel has them
    attainable_share: float | None = None  # as a Cutoff has it


@dataclass(frozen=True)
class Adjustment:
    """What an update does. It is settled once, and then fitted to all rows and to the rows outside each fold.

    Attributes
    ----------
    options
        Those that are to hold afterwards.
    recalibration
        What is fitted.
    shifts_priors
        Whether the probabilities are to be moved to `options.priors` or, without any, back to where they were.
    keeps_costs
        Whether the decision stays as it is, but for its cut-off. Otherwise it is made anew from the options.
    cutoff
        `chosen` on the rows, for the goal; `given` as a threshold; or `carried`, so that the same rows are flagged.
    """

    start: Adjusted
    classes: tuple[str, ...]
    positive: int | None
    options: DecisionOptions
    recalibration: Literal["intercept", "line"] | None
    shifts_priors: bool = False
    keeps_costs: bool = True
    cutoff: Literal["chosen", "given", "carried"] | None = None

    @property
    def needs_outcomes(self) -> bool:
        return self.recalibration is not None or self.cutoff == "chosen"

    def fit(self, sample: Sample) -> Adjusted:
        """`sample.x` are encoded as the model's inputs."""
        old, shares = self.start.predictor, self.start.shares
        x, sample = sample.x, replace(sample, x=old.scores(sample.x))
        steps: list[Step] = [recalibrate(sample, self.recalibration == "line")] if self.recalibration else []
        if old.decision is None:
            new = replace(old, steps=(*old.steps, *steps))
            return Adjusted(_with_new_intervals(new, replace(sample, x=x), 1 + (self.recalibration == "line")), None)
        expected = old.outcome.expected(apply_steps(steps, sample.x))
        population = np.average(expected, axis=0, weights=sample.weights).clip(1e-12)
        if steps:
            shares = population
        elif shares is not None:
            population = shares * prior_ratios(old.steps)
        if self.shifts_priors:
            wanted = self.options.expected_shares(self.classes, population / prior_ratios((*old.steps, *steps)))
            steps.append(PriorShift(wanted / population))
            population = wanted
        decision = old.decision if self.keeps_costs else self.options.decision(self.classes, population)
        assert decision is not None
        decision, attainable = self._with_cutoff(decision, steps, sample, population)
        return Adjusted(replace(old, steps=(*old.steps, *steps), decision=decision), shares, attainable)

    def _with_cutoff(
        self, decision: Decision, steps: list[Step], sample: Sample, population: np.ndarray
    ) -> tuple[Decision, float | None]:
        outcome, goal, positive, old = sample.outcome, self.options.cutoff_goal, self.positive, self.start.predictor
        if self.cutoff is None:
            return decision, None
        if self.cutoff == "carried":
            assert old.decision is not None and old.decision.cutoff is not None
            # A row at the old cut-off. Of more than two classes, the others share the rest as they do on average.
            positive, row = old.decision.positive, outcome.expected(sample.x).mean(axis=0).clip(1e-12)
            row[positive], cutoff = 0, np.clip(old.decision.cutoff, 1e-300, 1 - 1e-16)
            row *= (1 - cutoff) / row.sum()
            row[positive] = cutoff
            carried = float(outcome.expected(apply_steps(steps, np.log(row)[None]))[0, positive])
            return replace(decision, positive=positive, cutoff=carried), None
        assert goal is not None
        if self.cutoff == "given":
            return replace(decision, positive=positive, cutoff=goal.value), None
        risks, weights = outcome.expected(apply_steps(steps, sample.x))[:, positive], sample.row_weights
        if self.options.priors:
            weights = weights * population[sample.target] / np.bincount(sample.target, weights)[sample.target]
        folds = np.zeros(len(risks), int)
        chosen = choose_cutoff(goal, ScoredRows(risks, risks, folds, sample.groups, weights, sample.target == positive))
        return replace(decision, positive=positive, cutoff=chosen.probability), chosen.attainable_share
