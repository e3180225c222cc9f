"""The product part, for thresholds and their interactions: a ridge logistic fit on products of up to four ramps.

As in Friedman's MARS, terms are added greedily, each one an earlier gate times a new ramp, and all coefficients are
then fitted again. A gate is 1, or the rising or the falling side of an earlier term.
"""

from collections.abc import Iterator

import numpy as np

from nldacli.kernels.ramps import BINS, LANES, grow_terms
from nldacli.models.blend.curves import knots_of
from nldacli.models.blend.members import STAGES_KEPT, Job, Member
from nldacli.models.blend.model import Blend, Ramps, RampSum
from nldacli.models.linear.folds import best_stages, by_class, log_loss
from nldacli.models.linear.ridge import RidgeStage, first_coefficients, fit_ridge, judged, log_odds

# Rounds in all by the end of a stage, and its penalty.
_STAGES = ((3, 100.0), (6, 30.0), (10, 10.0), (15, 3.0), (21, 1.0), (28, 0.3), (36, 0.1))
_TERMS_PER_ROUND, _MOST_FACTORS = 6, 4
_ITERATIONS_PER_ROUND = 3
_SEARCHED_SHARE, _MOST_SEARCHED = 0.5, 300  # of the inputs, drawn anew for each gate, so that the trials differ


class _Search:
    """Every trial's terms so far. A term's feature is gate · (ramp − centre), nearly orthogonal to its gate."""

    def __init__(self, job: Job) -> None:
        self._job, (self._x, self._folds) = job, job.rows
        self._rng = np.random.default_rng([job.context.seed, 2000])
        rows, inputs = self._x.shape
        self._knots, self._knot_counts = np.zeros((inputs, BINS)), np.zeros(inputs, np.int64)
        self._columns, self._bins = np.ascontiguousarray(self._x.T), np.empty((inputs, rows), np.uint8)
        for column, values in enumerate(self._columns):
            knots = knots_of(np.sort(values), BINS - 1)
            self._knots[column, : len(knots)], self._knot_counts[column] = knots, len(knots)
            self._bins[column] = np.searchsorted((knots[1:] + knots[:-1]) / 2, values)
        size = (self._folds.trials, 1 + _STAGES[-1][0] * _TERMS_PER_ROUND)
        self._features = np.zeros((*size, rows), np.float32)
        self._features[:, 0] = 1
        self._terms = np.zeros((*size, 4), np.int64)  # gate within the round, column, first knot, last knot
        self._centres, self._curvatures = np.zeros(size), np.zeros(size)

    def stages(self) -> Iterator[RidgeStage]:
        folds, done = self._folds, 0
        coefficients = first_coefficients(folds, 1)
        for rounds, penalty in _STAGES:
            while done < rounds:
                self._add_round(coefficients, penalty)
                done += 1
                coefficients = np.pad(coefficients, ((0, 0), (0, 0), (0, _TERMS_PER_ROUND)))
                features, curvatures = self._features[:, : coefficients.shape[2]], self._curvatures[:, None]
                iterations = _ITERATIONS_PER_ROUND * (2 if done == rounds else 1)
                curvatures = curvatures[:, :, : coefficients.shape[2]]
                coefficients = fit_ridge(features, folds, coefficients, penalty, curvatures, iterations)
            self._job.progress((done / _STAGES[-1][0]) ** 2)
            yield judged(features, folds, penalty, coefficients)

    def _add_round(self, coefficients: np.ndarray, penalty: float) -> None:
        folds, count, inputs = self._folds, coefficients.shape[2], len(self._columns)
        probabilities = log_odds(coefficients, self._features[:, :count])
        log_loss(probabilities, folds.indicators, folds.training_weights)
        residuals = folds.indicators - probabilities
        if folds.outputs >= LANES:  # a few random contrasts of the classes stand for all of them
            contrasts = np.linalg.qr(self._rng.normal(size=(folds.outputs, LANES - 1)))[0]
            residuals = contrasts.T.astype(np.float32) @ residuals
        slopes = np.zeros((folds.trials, len(folds.labels), LANES), np.float32)
        slopes[:, :, 0] = ((probabilities * (1 - probabilities)).mean(axis=1) + 1e-6) * folds.training_weights[:, 0]
        slopes[:, :, 1 : 1 + residuals.shape[1]] = (residuals * folds.training_weights).swapaxes(1, 2)
        self._curvatures[:, 0] = slopes[:, :, 0].sum(axis=1)
        share = min(_SEARCHED_SHARE, _MOST_SEARCHED / inputs) if inputs > _MOST_FACTORS else 1.0
        searched, new = (
            self._rng.random((folds.trials, 2 * _TERMS_PER_ROUND, inputs)) < share,
            slice(count, count + _TERMS_PER_ROUND),
        )
        table = (self._columns, self._bins, self._knots, self._knot_counts)
        for trial in range(folds.trials):
            results = (array[trial, new] for array in (self._features, self._terms, self._centres, self._curvatures))
            grow_terms(*table, slopes[trial], residuals.shape[1], searched[trial], penalty, _MOST_FACTORS, *results)

    def models(self, trial: int, stages: list[RidgeStage]) -> list[Blend]:
        """The stages of one trial. Term t's rising ramp is number t, and its falling one t + count."""
        count = max(stage.coefficients.shape[2] for stage in stages) - 1
        gates, columns, first, last = self._terms[trial, 1 : count + 1].T
        low, high = self._knots[columns, first], self._knots[columns, last]
        exists = last > first  # a round can run out of terms worth adding
        lengths = np.where(exists, high - low, 1.0)
        factors = np.full((count, _MOST_FACTORS), 2 * count)
        # Each gate, and so each feature, as a sum of 1 and of the products gate · rising ramp.
        products, gate_sums = np.eye(count + 1)[1:], np.zeros((count, count + 1))
        for term in np.flatnonzero(exists):
            if gates[term] == 0:
                factors[term, 0], gate_sums[term, 0] = term, 1
                continue
            parent = term - term % _TERMS_PER_ROUND + (gates[term] - 1) // 2
            factors[term] = [term, *factors[parent, :-1]]
            if gates[term] % 2 == 1:
                gate_sums[term] = products[parent]
            else:
                factors[term, 1] += count
                gate_sums[term] = gate_sums[parent] - products[parent]
        features = np.vstack([np.eye(1, count + 1), products - self._centres[trial, 1 : count + 1, None] * gate_sums])
        ramps = Ramps(np.tile(columns, 2), np.append(low, high), np.append(lengths, -lengths), factors)
        tables = [features[: stage.coefficients.shape[2]].T @ by_class(stage.coefficients[trial]) for stage in stages]
        return [Blend(table[0], ramp_sums=(RampSum(ramps, table[1:]),)) for table in tables]


def fit_products(job: Job) -> list[Member]:
    search = _Search(job)
    stages = best_stages(search.stages(), STAGES_KEPT, patience=1)
    by_trial = [search.models(trial, stages) for trial in range(job.rows.folds.trials)]
    return [Member(stage.held_odds, [models[place] for models in by_trial]) for place, stage in enumerate(stages)]
