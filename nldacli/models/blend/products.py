"""The product part, for thresholds and their interactions: a ridge fit on products of up to four ramps.

As in Friedman's MARS, terms are added greedily, each one an earlier gate times a new ramp, and all coefficients are
then fitted again. A gate is 1, or the rising or the falling side of an earlier term.
"""

from collections.abc import Iterator

import numpy as np

from nldacli.kernels.ramps import BINS, LANES, grow_terms
from nldacli.models.blend.curves import knots_of
from nldacli.models.blend.members import Job, Member
from nldacli.models.blend.model import Blend
from nldacli.models.linear.folds import best_stages
from nldacli.models.linear.ridge import RidgeStage, assess_stage, first_coefficients, fit_ridge, outputs_of
from nldacli.models.terms import Ramps

_SEARCH_STREAM = 2000


class _Search:
    """Every trial's terms so far. A term's feature is gate · (ramp − centre), nearly orthogonal to its gate."""

    def __init__(self, job: Job) -> None:
        self._job, self._recipe, (self._x, self._folds) = job, job.recipe, job.rows
        self._rng = np.random.default_rng([job.context.seed, _SEARCH_STREAM])
        rows, inputs = self._x.shape
        self._knots, self._knot_counts = np.zeros((inputs, BINS)), np.zeros(inputs, np.int64)
        self._columns, self._bins = np.ascontiguousarray(self._x.T), np.empty((inputs, rows), np.uint8)
        for column, values in enumerate(self._columns):
            knots = knots_of(np.sort(values), BINS - 1)
            self._knots[column, : len(knots)], self._knot_counts[column] = knots, len(knots)
            self._bins[column] = np.searchsorted((knots[1:] + knots[:-1]) / 2, values)
        size = (self._folds.trials, 1 + job.recipe.product_rounds[-1] * job.recipe.products_per_round)
        self._features = np.zeros((*size, rows), np.float32)
        self._features[:, 0] = 1
        self._terms = np.zeros((*size, 4), np.int64)  # gate within the round, column, first knot, last knot
        self._centres, self._curvatures = np.zeros(size), np.zeros(size)

    def stages(self) -> Iterator[RidgeStage]:
        folds, recipe, done = self._folds, self._recipe, 0
        coefficients = first_coefficients(folds, 1)
        for rounds, penalty in zip(recipe.product_rounds, recipe.product_penalties, strict=True):
            while done < rounds:
                self._add_round(coefficients, penalty)
                done += 1
                coefficients = np.pad(coefficients, ((0, 0), (0, 0), (0, recipe.products_per_round)))
                features, curvatures = self._features[:, : coefficients.shape[2]], self._curvatures[:, None]
                iterations = recipe.iterations_per_round * (2 if done == rounds else 1)
                curvatures = curvatures[:, :, : coefficients.shape[2]]
                coefficients = fit_ridge(features, folds, coefficients, penalty, curvatures, iterations)
            self._job.progress((done / recipe.product_rounds[-1]) ** 2)
            yield assess_stage(features, folds, penalty, coefficients)

    def _add_round(self, coefficients: np.ndarray, penalty: float) -> None:
        folds, count, inputs = self._folds, coefficients.shape[2], len(self._columns)
        recipe, outputs = self._recipe, outputs_of(coefficients, self._features[:, :count])
        curvatures = folds.loss.curvature(outputs, folds.training_weights).mean(axis=1)
        folds.loss.evaluate(outputs, folds.training_weights)
        residuals = -outputs
        if folds.loss.outputs >= LANES:  # a few random contrasts of the outputs stand for all of them
            contrasts = np.linalg.qr(self._rng.normal(size=(folds.loss.outputs, LANES - 1)))[0]
            residuals = contrasts.T.astype(np.float32) @ residuals
        slopes = np.zeros((folds.trials, len(folds.weights), LANES), np.float32)
        slopes[:, :, 0] = (curvatures + 1e-6) * folds.training_weights[:, 0]
        slopes[:, :, 1 : 1 + residuals.shape[1]] = (residuals * folds.training_weights).swapaxes(1, 2)
        self._curvatures[:, 0] = slopes[:, :, 0].sum(axis=1)
        searched = self._rng.random((folds.trials, 2 * recipe.products_per_round, inputs)) < recipe.searched_share
        new = slice(count, count + recipe.products_per_round)
        table = (self._columns, self._bins, self._knots, self._knot_counts)
        for trial in range(folds.trials):
            results = (array[trial, new] for array in (self._features, self._terms, self._centres, self._curvatures))
            grow_terms(
                *table, slopes[trial], residuals.shape[1], searched[trial], penalty, recipe.most_factors, *results
            )

    def models(self, trial: int, stages: list[RidgeStage]) -> list[Blend]:
        """The stages of one trial. Term t's rising ramp is number t, and its falling one t + count."""
        recipe, to_scores = self._recipe, self._folds.loss.to_scores
        count = max(stage.coefficients.shape[2] for stage in stages) - 1
        gates, columns, first, last = self._terms[trial, 1 : count + 1].T
        low, high = self._knots[columns, first], self._knots[columns, last]
        exists = last > first  # a round can run out of terms worth adding
        lengths = np.where(exists, high - low, 1.0)
        factors = np.full((count, recipe.most_factors), 2 * count)
        # Each gate, and so each feature, as a sum of 1 and of the products gate · rising ramp.
        products, gate_sums = np.eye(count + 1)[1:], np.zeros((count, count + 1))
        for term in np.flatnonzero(exists):
            if gates[term] == 0:
                factors[term, 0], gate_sums[term, 0] = term, 1
                continue
            parent = term - term % recipe.products_per_round + (gates[term] - 1) // 2
            factors[term] = [term, *factors[parent, :-1]]
            if gates[term] % 2 == 1:
                gate_sums[term] = products[parent]
            else:
                factors[term, 1] += count
                gate_sums[term] = gate_sums[parent] - products[parent]
        features = np.vstack([np.eye(1, count + 1), products - self._centres[trial, 1 : count + 1, None] * gate_sums])
        ramps = np.tile(columns, 2), np.append(low, high), np.append(lengths, -lengths), factors
        tables = [features[: stage.coefficients.shape[2]].T @ to_scores(stage.coefficients[trial]) for stage in stages]
        return [Blend(table[0], (Ramps(table[1:], *ramps),)) for table in tables]


def fit_products(job: Job) -> list[Member]:
    search = _Search(job)
    stages = best_stages(search.stages(), job.recipe.stages_kept, patience=1)
    by_trial = [search.models(trial, stages) for trial in range(job.rows.folds.trials)]
    return [Member(stage.held_outputs, [models[place] for models in by_trial]) for place, stage in enumerate(stages)]
