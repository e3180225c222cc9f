"""The conditional test: does an input say anything about the target that the other inputs do not?

On held-out rows, the model's residuals without the input are held against what is the input's own: the part that the
others do not predict. That is done in three directions, which share the level:

- the trend, the input itself, which has the power of a regression (Shah and Peters's generalised covariance measure);
- its square and its products with each other input, for curves and interactions that the model has not learnt;
- whatever use the model makes of the input (after Lundborg, Kim, Shah and Samworth's projected covariance measure).
"""

from collections.abc import Collection
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from nldacli.selection.elimination import Snapshot, Verdict
from nldacli.selection.methods.marginal import rank_by_marginal_test
from nldacli.selection.problem import Problem, TooFewCasesError
from nldacli.selection.scores.crossfit import CrossFit
from nldacli.selection.scores.expectation import Expectation, Predictors, donor_rows, similar_rows
from nldacli.selection.scores.features import features_of, principal_components
from nldacli.selection.scores.response import Response
from nldacli.selection.scores.statistic import Scores
from nldacli.selection.scores.summary import (
    Trend,
    correlation_spectrum,
    effect_details,
    trend_of,
    two_sided,
    verdict_of,
)

SHARES = {"trend": 0.75, "second_order": 0.15, "learned": 0.1}  # of the level

_SQUARE_SHARE = 1 / 3  # of the second order's; as one term among many products, a U-shaped effect would be missed
_DRAWS = 11
_PREDICTIONS_AN_INPUT = 8000  # on a larger table the model sees fewer of the draws
_FEWEST_MODEL_DRAWS = 2
_DETERMINED = 0.003  # an input with a smaller share of its variance to itself is a function of the others
_RELATED = 1.15  # the growth of that share, when the dropped inputs go, that makes it worth testing again
_ROWS_AN_INPUT, _FEWEST_SCREENED, _MOST_SCREENED = 5, 30, 200
_FEWEST_HELD_OUT = 4
_DRAWS_STREAM = 3001


def most_inputs(rows: int) -> int:
    """The model is given no more inputs than this. A table with more is screened."""
    return int(np.clip(rows // _ROWS_AN_INPUT, _FEWEST_SCREENED, _MOST_SCREENED))


class ConditionalTest:
    def __init__(self, problem: Problem) -> None:
        self._problem, self.kept = problem, list(range(len(problem.parts)))
        self._rng = np.random.default_rng([problem.seed, _DRAWS_STREAM])
        self._own_shares: dict[int, float] = {}

    def verdicts(self) -> list[Verdict]:
        held = _HeldOutRows(self._problem, self.kept)
        predictors, verdicts = held.predictors(held.screened), []
        self._own_shares = {}
        for part in self.kept:
            if part not in held.screened:
                verdicts.append(Verdict(0.0, 1.0, {"screened_out": True}))
            elif part not in predictors.mains:  # a constant
                verdicts.append(verdict_of(1.0, effect_details(held.response, np.zeros(len(held.rows)), 1.0, 0.0)))
            else:
                own = predictors.expectation(part, held.screened)
                self._own_shares[part] = own.own_share
                verdicts.append(self._verdict(part, own, held, predictors))
        return verdicts

    def droppable_together(self, parts: list[int]) -> list[int]:
        """All but the stand-ins: inputs that looked irrelevant only beside others that are going too.

        They are taken back one at a time, each when it adds to the inputs that stay, by Bonferroni's rule. The model
        is not refitted in between: each input is taken net of the stand-ins before it, which is enough for the test.
        """
        going, staying = set(parts), sorted(set(self.kept) - set(parts))
        related = [part for part in parts if self._own_shares.get(part, 1.0) * _RELATED < 1]
        if not related:
            return parts
        held = _HeldOutRows(self._problem, staying)
        predictors, scores = held.predictors([*staying, *related]), Scores(held.response, held.predictions)
        while related:
            p_values = {}
            for part in sorted(set(related) & set(predictors.mains)):
                own = predictors.expectation(part, staying)
                if own.own_share > max(_DETERMINED, _RELATED * self._own_shares[part]):
                    similar = similar_rows(own, held.response.groups, _DRAWS, self._rng)
                    trend, second_order = _test_without_model(scores, own, similar, predictors, staying)
                    p_values[part] = min(trend.p_value / SHARES["trend"], second_order / (1 - SHARES["trend"]))
            best = min(p_values, key=p_values.__getitem__, default=None)
            if best is None or p_values[best] * len(p_values) > self._problem.alpha:
                break
            going.remove(best)
            staying, related = sorted([*staying, best]), [part for part in p_values if part != best]
        return [part for part in parts if part in going]

    def drop(self, parts: list[int]) -> None:
        self.kept = sorted(set(self.kept) - set(parts))

    def snapshot(self) -> Snapshot:
        return Snapshot(self._problem.columns_of(self.kept), (), None, None)

    def _verdict(self, part: int, own: Expectation, held: "_HeldOutRows", predictors: Predictors) -> Verdict:
        response, cross_fit = held.response, held.cross_fit
        similar = similar_rows(own, response.groups, _DRAWS, self._rng)
        draws = max(_FEWEST_MODEL_DRAWS, _PREDICTIONS_AN_INPUT // len(held.rows))
        donors = held.rows[donor_rows(own, similar[:draws])]
        redrawn = cross_fit.redrawn(held.predictions, self._problem.parts[part], donors)
        predictions = np.concatenate([held.predictions[None], redrawn])
        p_values, trend = dict.fromkeys(SHARES, 1.0), Trend(1.0, 0.0, 0)
        if own.own_share > _DETERMINED:
            others = [other for other in held.screened if other != part]
            scores = Scores(response, redrawn.mean(axis=0))
            trend, p_values["second_order"] = _test_without_model(scores, own, similar, predictors, others)
            # This direction is made of the draws, so the true value must count as one of them on both sides.
            scores = Scores(response, predictions.mean(axis=0))
            learned = scores.z_of_drawn(np.log(predictions) if response.is_class else predictions)
            p_values |= {"trend": trend.p_value, "learned": float(ndtr(-learned / np.sqrt(cross_fit.inflation)))}
        losses = response.losses(predictions)
        rises = losses[1:].mean(axis=0) - losses[0]
        details = effect_details(response, rises, cross_fit.inflation, trend.most_rise(response, losses[0].mean()))
        details |= {f"p_{name}": p_value for name, p_value in p_values.items()}
        details["overlap"] = max(0.0, 1 - own.own_share)
        details["closest"] = None if own.closest is None else self._problem.names[own.closest]
        return verdict_of(min(p_values[name] / share for name, share in SHARES.items()), details)


class _HeldOutRows:
    """The held-out rows of a model of these parts, and its predictions for them."""

    def __init__(self, problem: Problem, parts: list[int]) -> None:
        self._problem, self.screened = problem, set(parts)
        if not parts:
            self.cross_fit, self.rows = CrossFit(problem, []), problem.rows
        else:
            self.cross_fit = self._cross_fit(parts)
            self.rows = self.cross_fit.rows
        if len(self.rows) < _FEWEST_HELD_OUT:
            raise TooFewCasesError(f"only {len(self.rows)} rows can be held out, which is too few to test inputs on")
        self.response = Response.of(problem.data, self.rows)

    @cached_property
    def predictions(self) -> np.ndarray:
        return self.cross_fit.predictions() if self.cross_fit.folds else self.response.constant

    def predictors(self, parts: Collection[int]) -> Predictors:
        problem, ordered = self._problem, sorted(parts)
        features = features_of(problem.data, self.rows, [problem.parts[part] for part in ordered])
        return Predictors(
            dict(zip(ordered, features, strict=True)), self.response, rank_by_marginal_test(problem, self.rows, ordered)
        )

    def _cross_fit(self, parts: list[int]) -> CrossFit:
        problem, most = self._problem, most_inputs(len(self._problem.rows))
        if len(parts) <= most:
            return CrossFit.of(problem, problem.columns_of(parts))
        self.screened = set()

        def screen(training: np.ndarray) -> tuple[int, ...]:
            best = rank_by_marginal_test(problem, training, parts)[:most]
            self.screened.update(best)
            return problem.columns_of(best)

        return CrossFit.by_refitting(problem, screen)


def _test_without_model(
    scores: Scores, own: Expectation, similar: np.ndarray, predictors: Predictors, others: Collection[int]
) -> tuple[Trend, float]:
    """The test of the trend, and the p-value of the best second-order term, corrected for their number."""
    draws = np.vstack([np.arange(len(own.main)), similar])
    spectrum = correlation_spectrum(scores.residuals[:, scores.response.tested_columns])
    residuals = scores.adjusted(own.residuals, principal_components(own.features - own.residuals, 1))
    trend = trend_of(scores.z(residuals, residuals[draws]), residuals, spectrum)

    def p_value(terms: np.ndarray) -> float:
        z = scores.z(terms[0], terms, most=2)
        return z.size * float(two_sided(np.abs(z).max(initial=0)))

    second_order = p_value(own.square[draws][..., None])
    if partners := [predictors.mains[other] for other in others if other in predictors.mains]:
        products = own.main[draws][..., None] * np.column_stack(partners)
        second_order = min(second_order / _SQUARE_SHARE, p_value(products) / (1 - _SQUARE_SHARE))
    return trend, min(1.0, second_order)
